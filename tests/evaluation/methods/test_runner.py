from dataclasses import replace
from pathlib import Path

import h5py
import pytest

from polypath.cohort.cohort import read_cohort
from polypath.cohort.parts import Part, SlideSource
from polypath.errors import PolyPathError
from polypath.evaluation.methods import controls, picker
from polypath.evaluation.methods.drafter import Drafter
from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.runner import Runner
from polypath.evaluation.predictions import failures
from polypath.metrics.text import rouge_l
from tests.evaluation.cohorts import FINDINGS, Reader, runner_and_drafter, write_slide


@pytest.fixture
def asked(monkeypatch):
    """Stands in for the picker: takes the last note, and records what it was shown."""
    questions = []

    class Last:
        def __init__(self, name, examples, memory, merge):
            self.examples, self.merge = examples, merge

        def answer(self, notes):
            questions.append((self.examples, notes))
            return " ".join(notes) if self.merge else list(notes)[-1]

    monkeypatch.setattr(picker, "Picker", Last)
    return questions


def right(table):
    return (table["prediction"] == table["reference"]).mean()


def test_each_slide_is_drafted_once_for_all_the_single_slide_methods(cohort, asked):
    runner, drafter = runner_and_drafter(cohort)
    tables = {method: runner.run(method, drafter) for method in ("ss-random", "ss-severe", "ss-llm", "ss-merge")}
    slides = [part.slides for part in drafter.model.drafted]
    assert len(slides) == len(set(slides))
    assert {len(one) for one in slides} == {1}
    assert right(tables["ss-severe"]) == right(tables["ss-llm"]) == 1 > right(tables["ss-random"]) > 0.8
    assert f"{FINDINGS[0]} {FINDINGS[2]}" in set(tables["ss-merge"]["prediction"])


def test_the_picker_is_asked_only_where_texts_differ_and_learns_from_validation_alone(cohort, asked):
    runner, drafter = runner_and_drafter(cohort)
    runner.run("ss-llm", drafter)
    assert len(asked) == sum(len(part.slides) > 1 and part.finding != FINDINGS[0] for part in runner.parts)
    examples = asked[0][0]
    assert sorted(answer for _, answer in examples) == sorted([FINDINGS[1], FINDINGS[1], FINDINGS[2]])
    assert all(answer in notes for notes, answer in examples)


@pytest.mark.parametrize(("splits", "examples"), [({"validation"}, 20), ({"train", "validation", "test"}, 0)])
def test_the_picker_is_never_shown_the_reference_of_a_part_that_it_predicts(cohort, asked, splits, examples):
    runner, drafter = runner_and_drafter(cohort)
    parts = [replace(part, finding=part.case) for part in runner.cohort]
    Runner(parts, [part for part in parts if part.split in splits]).run("ss-merge", drafter)
    assert [answer.partition("-")[0] for _, answer in asked[0][0]] == ["train"] * examples


def test_ss_random_follows_its_seed_and_drafts_one_slide_a_part(cohort):
    picks = []
    for seed in 0, 0, 1:
        runner, drafter = runner_and_drafter(cohort, seed=seed)
        runner.run("ss-random", drafter)
        picks.append([part.slides for part in drafter.model.drafted])
    assert picks[0] == picks[1] != picks[2]
    assert len(picks[0]) == len(runner.parts)


@pytest.mark.parametrize("method", ["polypath", "ss-random", "ss-llm", "ss-merge", "ss-severe", "retrieval"])
def test_a_part_that_lost_a_slide_gets_no_finding(small_cohort, method, asked):
    (small_cohort.parent / "test-2-0.h5").unlink()
    runner, drafter = runner_and_drafter(small_cohort)
    table = runner.run(method, drafter)
    assert len(table) == 10
    assert failures(table)[["case", "reason"]].to_numpy().tolist() == [["test-2", "test-2-0.h5 is missing."]]


def test_blank_slides_are_passed_over_and_unfamiliar_ones_stay_declined(small_cohort):
    for name in "test-4-0", "test-0-0":
        write_slide(small_cohort.parent / f"{name}.h5", 0, patches=0)
    write_slide(small_cohort.parent / "test-3-0.h5", 3)
    runner, drafter = runner_and_drafter(small_cohort)
    table = runner.run("ss-random", drafter).set_index("case")
    assert table.loc["test-4", "prediction"] == FINDINGS[1]
    assert "tissue" in table.loc["test-0", "reason"]
    assert table.loc["test-3", ["prediction", "withheld"]].tolist() == ["", "melanoma."]


def test_a_second_run_drafts_only_what_changed(small_cohort):
    def drafted():
        runner, drafter = runner_and_drafter(small_cohort, memory=Memory(small_cohort.parent / "drafts.sqlite"))
        runner.run("polypath", drafter)
        runner.run("shuffled", drafter)
        return [part.case for part in drafter.model.drafted]

    assert len(drafted()) == 10  # `shuffled` costs nothing
    assert drafted() == []
    write_slide(small_cohort.parent / "test-3-0.h5", 2, patches=5)
    assert drafted() == ["test-3"]
    (small_cohort.parent / "model/weights.safetensors").write_text("new")
    assert len(drafted()) == 10


@pytest.mark.parametrize("people", ["abcdef", "aabbcc", "aaaaab", "aaabcd"])
def test_shuffled_takes_another_patients_slides_of_the_same_tissue(people):
    parts = [
        Part(f"{tissue}{number}", "A", (SlideSource(Path(tissue, person, str(number))),), tissue, patient=person)
        for tissue in ("colon", "skin")
        for number, person in enumerate(people)
    ]
    parts.append(Part("alone", "A", (SlideSource(Path("liver/z/0")),), "liver", patient="z"))
    for part in controls.with_other_slides(parts, 0, given_label=True):
        tissue, person, _ = part.slides[0].path.parts
        assert person != part.patient
        assert tissue == part.label or part.case == "alone"


def test_label_only_falls_back_from_the_label_to_the_tissue_to_everything():
    def parts(label, finding, count):
        return [Part("1", "A", (), label, finding)] * count

    training = (
        parts("Colon, biopsy", "polyp", 100) + parts("colon, resection", "cancer", 120) + parts("skin", "nevus", 2)
    )
    asked = [replace(training[0], label=label) for label in ("colon,  biopsy", "colon, other", "skin, shave", "eye")]
    assert [draft.finding for draft in controls.label_only(asked, training)] == ["polyp", "cancer", "nevus", "cancer"]


def test_retrieval_refuses_another_encoders_features(small_cohort):
    with h5py.File(small_cohort.parent / "test-3-0.h5", "w") as file:
        file["features"] = [[1.0] * 5] * 3
    runner, drafter = runner_and_drafter(small_cohort)
    with pytest.raises(PolyPathError, match=r"test-3-0\.h5"):
        runner.run("retrieval", drafter)


def test_methods_that_cannot_run_are_refused(cohort):
    runner, _ = runner_and_drafter(cohort)
    with pytest.raises(PolyPathError, match="needs pixels"):
        runner.check("zero-shot")
    with pytest.raises(PolyPathError, match="training parts"):
        replace(runner, cohort=runner.parts).check("retrieval")


def test_controls_match_the_baselines_on_tcga(public_data, tmp_path):
    parts = read_cohort(public_data / "tcga/cohort.csv")
    runner = Runner(parts, [part for part in parts if part.split == "test"])
    for method, expected in {"label-only": 0.497, "retrieval": 0.550}.items():
        table = runner.run(method, Drafter(Reader(), tmp_path, None, Memory()))
        assert sum(map(rouge_l, table["reference"], table["prediction"])) / 522 == pytest.approx(expected, abs=0.005)
