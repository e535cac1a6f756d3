from dataclasses import replace

import peft
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from polypath import hardware
from polypath.errors import ModelError
from polypath.features.vectors import EncoderSettings, FeatureSpace, SlideFeatures
from polypath.model.adapters import merge_adapters, save_adapters
from polypath.model.decoding import _search, write
from polypath.model.language import load_language_model, ungroup_attention
from polypath.model.scout import Scout
from polypath.model.tissue import Tissue
from tests.features.tiny import VISION
from tests.model import tiny
from tests.model.tiny import LABEL, MALIGNANT, tiny_language_model, tiny_network, tissue


@pytest.fixture(scope="module", params=list(tiny.FAMILIES))
def network(request, tmp_path_factory):
    return tiny_network(tiny_language_model(tmp_path_factory.mktemp(request.param), request.param))


def lesson(network, patches):
    return network.lesson(tissue(patches, seed=patches), LABEL, MALIGNANT, hide_label=False)


def test_every_attention_and_feed_forward_layer_has_an_adapter_of_rank_16(network):
    shapes = {name.split(".")[-2]: w.shape[0] for name, w in network.named_parameters() if "lora_A" in name}
    assert shapes == {f"{name}_proj": 16 for name in ("q", "k", "v", "o", "gate", "up", "down")}


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "gpt2"])
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_adapters_act_as_pefts_do_from_the_same_file_merged_or_not(tmp_path, family):
    base, ids = tiny_language_model(tmp_path / "base", family), torch.tensor([[1, 7, 9]])
    ours, theirs = tiny_network(base).language, load_language_model(base, torch.float32)[0]
    assert not torch.allclose(ours(ids).logits, theirs(ids).logits, atol=1e-2)
    save_adapters(ours, base, tmp_path)
    expected = peft.PeftModel.from_pretrained(theirs, tmp_path)(ids).logits
    torch.testing.assert_close(ours(ids).logits, expected, atol=1e-4, rtol=1e-3)
    merge_adapters(ours)
    torch.testing.assert_close(ours(ids).logits, expected, atol=1e-4, rtol=1e-3)


def test_more_of_a_lesion_never_speaks_less_for_it():
    scout, part = Scout(tiny.WIDTH, ["carcinoma"], []), tissue(12)
    scout.peak.normal_()
    [slide] = part.slides
    lesion = slide.vectors[scout.patch_scores(part, torch.ones(1)).argmax()]
    throughout = Tissue.gather([replace(slide, vectors=lesion[None].repeat(12, 0))])
    assert scout(throughout, "").part >= scout(part, "").part - 1e-5


def test_lessons_in_one_row_do_not_see_each_other(network):
    lessons = [lesson(network, patches) for patches in (3, 40, 11)]
    assert network.loss(lessons).item() == pytest.approx(sum(network.loss([each]).item() for each in lessons), rel=1e-4)


def test_a_model_whose_layers_would_carry_one_lesson_into_the_next_is_refused(tmp_path):
    config = transformers.Lfm2Config(**tiny.text_config(layer_types=["conv", "full_attention"]))
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="recurrent or convolutional"):
        tiny_network(str(tmp_path))


def test_ungrouped_attention_gives_the_same_loss(network):
    other = tiny_network(network.settings.language_model)
    ungroup_attention(other.language)
    assert other.language.config._attn_implementation == "ungrouped"
    for sizes in ([30], [3, 40]):
        ours, theirs = (each.loss([lesson(each, size) for size in sizes]).item() for each in (other, network))
        assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("beams", [1, 3])
def test_parts_give_the_same_text_alone_and_in_one_batch(network, beams):
    with torch.inference_mode():
        sequences = [network.sequence(tissue(n), LABEL, network.encode(LABEL)) for n in (3, 40, 400)]
        together = _search(network, sequences, beams)
    alone = [write(network, [sequence], beams)[0] for sequence in sequences]
    assert [[c.tokens for c in each] for each in together] == [[c.tokens for c in each] for each in alone]


def test_one_beam_is_greedy_generation(network):
    sequence = network.sequence(tissue(20), LABEL, network.encode(LABEL))
    expected = network.language.generate(
        inputs_embeds=sequence.tokens[None], max_new_tokens=8, do_sample=False, eos_token_id=0
    )
    assert list(write(network, [sequence], 1)[0][0].tokens) == [token for token in expected[0].tolist() if token]


def test_patches_come_at_the_scale_of_text_and_the_first_still_counts(network):
    example = lesson(network, 100)
    example.tokens.retain_grad()
    network.loss([example]).backward()
    assert example.tokens.grad[1].abs().sum() > 0
    assert 0.1 < example.tokens[1:101].std() / example.tokens[101:].std() < 3


def test_half_precision_does_not_overflow(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "fast_dtype", lambda device: torch.bfloat16)
    network = tiny_network(tiny_language_model(tmp_path, "gemma3"), float32=False)
    exact = tiny_network(str(tmp_path))
    assert network.loss([lesson(network, 50)]).item() == pytest.approx(exact.loss([lesson(exact, 50)]).item(), rel=0.05)


def test_8000_patches_need_no_square_matrix_and_no_logits(language_model):
    largest = 0

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            nonlocal largest
            result = function(*args, **kwargs or {})
            largest = max([largest, *(leaf.numel() for leaf in tree_leaves(result) if torch.is_tensor(leaf))])
            return result

    network = tiny_network(language_model)
    with Watch():
        network.loss([lesson(network, 8000)]).backward()
        write(network, [network.sequence(tissue(8000), LABEL, [])], 1)
    assert 0 < largest < 8000 * 130  # the vocabulary has 320 tokens


def test_checkpointing_gives_the_same_gradients_and_the_base_gets_none(language_model):
    gradients = []
    for checkpointing in (False, True):
        network = tiny_network(language_model).train()
        if checkpointing:
            network.language.activation_checkpointing_enable({"use_reentrant": False})
        network.loss([lesson(network, 30)]).backward()
        gradients.append({name: w.grad for name, w in network.named_parameters() if w.grad is not None})
    torch.testing.assert_close(*gradients)
    assert all(gradient.any() for gradient in gradients[1].values())
    assert {"lora_" in name or name.split(".")[0] for name in gradients[1]} == {True, "projector"}


def test_only_the_papers_recipe_runs_out_of_context(tmp_path):
    small = tiny_language_model(tmp_path, context=128)
    with pytest.raises(ModelError, match=r"200 patches .* 128 tokens .* default recipe"):
        tiny_network(small).require_room(200, LABEL)
    network = tiny_network(small, "default")
    network.require_room(40_000, LABEL)
    assert len(network.sequence(tissue(20_000, 20_000), LABEL, []).tokens) == len(
        network.sequence(tissue(1), LABEL, []).tokens
    )


def test_text_that_looks_like_a_special_token_stays_text(network):
    assert network.encode("a <end> b").count(network.end) == 1


def test_a_multimodal_model_reads_its_own_connectors_vectors_as_they_are(tmp_path):
    config = transformers.Gemma3Config(
        text_config=tiny.text_config(),
        vision_config={**VISION, "image_size": 896, "patch_size": 224},
        mm_tokens_per_image=4,
    )
    whole = transformers.Gemma3ForConditionalGeneration(config).eval()
    whole.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    space = FeatureSpace(width=64, settings=EncoderSettings(encoder=str(tmp_path)))
    network, vectors = tiny_network(str(tmp_path), space=space), torch.randn(5, 64)
    sequence = network.sequence(Tissue.gather([SlideFeatures(vectors.numpy(), None, None, space)]), LABEL, [7])
    torch.testing.assert_close(sequence.tokens[1:6], vectors)
    ours = load_language_model(str(tmp_path), torch.float32)[0](inputs_embeds=network.embed([1, 7, 9])[None]).logits
    torch.testing.assert_close(ours, whole(input_ids=torch.tensor([[1, 7, 9]])).logits)


def test_the_papers_sample_of_50_slides_depends_on_the_seed_and_not_on_their_order():
    slides = tissue(*[2] * 60).slides
    first, again, other = Tissue.gather(slides, 50), Tissue.gather(slides[::-1], 50), Tissue.gather(slides, 50, seed=1)
    assert len(first.slides) == 50
    assert first.digest == again.digest != other.digest
