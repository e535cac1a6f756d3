import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors.torch import load_file, save_file

import polypath
from polypath.errors import ModelError
from tests.model.tiny import BENIGN, LABEL, MALIGNANT, write_slide


@pytest.fixture(scope="module")
def model(trained):
    return polypath.load(trained)


@pytest.fixture
def slides(tmp_path):
    return [write_slide(tmp_path / "a.h5", seed=901), write_slide(tmp_path / "b.h5", lesion=4, seed=902)]


def test_a_lesion_on_one_slide_is_named_and_shown(model, slides):
    draft = model.report(slides, label="Colon,  Biopsy")
    top = draft.statements[0].evidence[0]
    assert (draft.finding, draft.patches, draft.warnings) == (MALIGNANT, 12, [])
    assert (top.slide, top.x, top.y, top.size) == (slides[1], 4 * 768, 0, 768)
    assert 0.5 < draft.confidence < 1
    assert model.report(slides[0], label=LABEL).finding == BENIGN


def test_no_patch_is_shown_for_an_absence(model, slides):
    assert [statement.evidence for statement in model.report(slides[0], label=LABEL).statements] == [[], []]


def test_one_odd_patch_among_40000_survives(model, tmp_path):
    paths = [write_slide(tmp_path / f"{n}.h5", 10_000, lesion=777 if n == 2 else None, seed=n) for n in range(4)]
    assert model.report(paths, label=LABEL).finding == MALIGNANT
    assert model.report(paths[:2], label=LABEL).finding == BENIGN


def test_the_order_of_slides_changes_nothing(model, slides):
    forward, backward = (
        model.report(order, label=LABEL).model_dump(exclude={"slides"}) for order in (slides, slides[::-1])
    )
    assert forward == backward


def test_the_label_is_written_when_it_is_not_given(model, slides):
    draft = model.report(slides)
    assert (draft.label, draft.finding) == (LABEL, MALIGNANT)


def test_a_label_that_the_model_never_saw_is_pointed_out(model, slides):
    assert "no label like 'skin, biopsy'" in model.report(slides, label="skin, biopsy").warnings[0]


@pytest.mark.parametrize("familiar", [0, 2])
def test_unfamiliar_tissue_is_declined_even_on_one_slide(model, slides, tmp_path, familiar):
    draft = model.report([*slides[:familiar], write_slide(tmp_path / "skin.h5", shift=3)], label=LABEL)
    assert (draft.finding, draft.confidence, draft.statements, draft.failed) == (None, None, [], False)
    assert "unfamiliar" in draft.reason
    assert ("skin.h5" in draft.reason) == bool(familiar)


def test_unfamiliar_tissue_is_given_no_label_either(model, tmp_path):
    draft = model.report(write_slide(tmp_path / "skin.h5", shift=3))
    assert (draft.label, draft.warnings) == ("", [])
    assert str(draft).startswith("Specimen: The model declined")


@pytest.mark.parametrize(
    ("made", "named"), [({"encoder": "other"}, "'other'"), ({"shift": np.nan}, "NaN"), ({"patch_px": 256}, "256 µm")]
)
def test_other_features_are_refused_by_name(model, slides, tmp_path, made, named):
    draft = model.report([*slides, write_slide(tmp_path / "odd.h5", **made)], label=LABEL)
    assert draft.failed
    assert "odd.h5" in draft.reason
    assert named in draft.reason


def test_a_part_that_lost_a_slide_gets_no_finding(model, slides, tmp_path):
    draft = model.report([*slides, tmp_path / "gone.h5"], label=LABEL)
    assert draft.failed
    assert "gone.h5" in draft.reason


def test_a_blank_slide_is_a_warning_and_only_blank_slides_no_finding(model, slides, tmp_path):
    with h5py.File(blank := tmp_path / "blank.h5", "w") as file:
        file["features"] = np.zeros(0)
    draft = model.report([blank, *slides], label=LABEL)
    assert (draft.finding, draft.warnings) == (MALIGNANT, ["blank.h5: no tissue was found on this slide."])
    assert draft.statements[0].evidence[0].slide == slides[1]
    assert "No tissue" in model.report(blank, label=LABEL).reason


def test_a_text_that_is_cut_off_is_withheld(trained, slides):
    model = polypath.load(trained)
    model.network.settings = model.settings.model_copy(update={"most_tokens": 1})
    draft = model.report(slides, label=LABEL)
    assert (draft.finding, draft.withheld) == (None, "invasive")
    assert "cut off" in draft.reason


@pytest.mark.parametrize("file", ["tissue.safetensors", "adapter_model.safetensors"])
def test_a_missing_tensor_is_an_error(trained, tmp_path, file):
    copy = shutil.copytree(trained, tmp_path / "copy")
    tensors = load_file(copy / file)
    save_file(dict(list(tensors.items())[1:]), copy / file)
    with pytest.raises(ModelError, match=f"{file} lacks the tensor"):
        polypath.load(copy)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "polypath.json").write_text(json.dumps({"format": 2, "new": True}))
    with pytest.raises(ModelError, match="newer"):
        polypath.load(tmp_path)


def test_other_base_weights_of_the_same_shape_are_refused(trained, language_model, tmp_path):
    copy, other = shutil.copytree(trained, tmp_path / "copy"), shutil.copytree(language_model, tmp_path / "other")
    weights = load_file(other / "model.safetensors")
    weights["model.norm.weight"] *= 1.1
    save_file(weights, other / "model.safetensors")
    settings = json.loads((copy / "polypath.json").read_text())
    (copy / "polypath.json").write_text(json.dumps(settings | {"language_model": str(other)}))
    with pytest.raises(ModelError, match="other are not those that this model was trained with"):
        polypath.load(copy)


def test_a_model_of_format_1_opens_though_its_base_has_moved(slides, monkeypatch):
    folder = Path(__file__).parents[1] / "fixtures/model-v1"
    with pytest.raises(ModelError, match="POLYPATH_MODELS to a folder that holds a copy named base"):
        polypath.load(folder)
    monkeypatch.setenv("POLYPATH_MODELS", str(folder))
    model = polypath.load(folder)
    assert [model.report(part, label=LABEL).finding for part in (slides, slides[0])] == [MALIGNANT, BENIGN]
