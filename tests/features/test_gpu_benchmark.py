import pytest
import torch

from benchmarks import gpu_encoders


def test_the_script_runs_at_a_tiny_size():
    results = gpu_encoders.main(tiny=True)
    assert list(results) == ["pathology", "medgemma"]
    assert all(rate > 0 and share > 0 for rate, share in results.values())


def test_its_full_sizes_are_those_of_the_published_encoders():
    with torch.device("meta"):
        towers = gpu_encoders.midnight(tiny=False), gpu_encoders.medgemma(tiny=False).model.vision_tower
    assert [tower.num_parameters() / 1e6 for tower in towers] == pytest.approx([1136, 417], abs=1)
