import numpy as np
import pytest

from polypath.cohort.parts import Part, SlideSource
from polypath.demo.svs import write_svs
from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.zero_shot import ZeroShot, spread
from polypath.hub import cached_folder

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.mark.parametrize(("total", "count"), [(1, 5), (7, 7), (10, 3), (41_000, 125)])
def test_the_sample_is_evenly_spread(total, count):
    for seed in 0, 5, 2**100:
        chosen = spread(total, count, seed)
        steps = np.diff([*chosen, chosen[0] + total])
        assert len(set(chosen)) == min(total, count)
        assert chosen.max() < total
        assert steps.max() - steps.min() <= 1


def test_it_says_how_much_tissue_it_saw_and_gives_no_finding_for_a_lost_slide(tmp_path):
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

    if (real := cached_folder(SMOLVLM)) is None:
        pytest.skip(f"needs the processor of {SMOLVLM}")
    config = AutoConfig.from_pretrained(real)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config.vision_config.update(sizes)
    config.text_config.update(sizes | {"num_key_value_heads": 1, "max_position_embeddings": 470})  # two patches
    AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "model")
    AutoProcessor.from_pretrained(real).save_pretrained(tmp_path / "model")
    cells = np.random.default_rng(0).normal((200, 130, 190), 25, (192, 192, 3)).clip(0, 255).astype(np.uint8)
    write_svs(tmp_path / "a.svs", cells.repeat(8, axis=0).repeat(8, axis=1), 1.0)
    slide, lost = SlideSource(tmp_path / "a.svs"), SlideSource(tmp_path / "lost.svs")
    parts = [Part("1", "A", (slide, slide), "colon"), Part("2", "A", (slide, lost), "colon")]
    seen, failed = ZeroShot(str(tmp_path / "model"), 125, 0, Memory()).draft(parts)
    assert (seen.patches, seen.tissue_seen) == (2, 0.25)
    assert failed.finding is None
    assert "lost.svs" in failed.reason
