"""All ratings here are made up. The expected figures are worked out in the comments, without the product's code."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polypath
from polypath.cohort.parts import Part
from polypath.cohort.tables import read_table, write_table
from polypath.errors import PolyPathError, StudyError, TableError
from polypath.web.analysis import statistics
from polypath.web.analysis.exclusions import apply_exclusions
from polypath.web.analysis.ratings import load_ratings
from polypath.web.analysis.report import analyze_study
from polypath.web.study.store import SampledPart, Study, write_study

COMMENT = "=1+1 <script>alert(1)</script>"
EXAMPLE = {  # case: severity, then the model's and the original's scores, each from Ann and from Bob
    "1": ("normal", (5, 4), (5, 5)),
    "2": ("normal", (5, 5), (4, 3)),
    "3": ("mild", (4, 2), (4, 5)),
    "4": ("mild", (3, 4), (3, 4)),  # Ann finds both poor
    "5": ("significant", ("declined", "declined"), (5, 3)),
    "6": ("significant", (2, 3), (5, 5)),
    "7": ("mild", (5, "need more information"), (5, 5)),
    "8": ("mild", (5, None), (5, None)),
}
HEADER = "rater,case,part,method,score"


def example():
    return pd.DataFrame(
        {"rater": rater, "case": case, "part": "A", "method": method, "score": None if score == "declined" else score}
        | {"declined": score == "declined", "severity": severity, "text": "" if score == "declined" else text}
        | {"comment": COMMENT if score == "need more information" else ""}
        for case, (severity, model, original) in EXAMPLE.items()
        for method, text, scores in (("model", "tubular adenoma", model), ("original", "a villous adenoma", original))
        for rater, score in zip(("Ann", "Bob"), scores, strict=True)
    )


def saved(folder, table):
    path = folder / "ratings.csv"
    if isinstance(table, str):
        path.write_text(table, encoding="utf-8")
    else:
        write_table(table, path)
    return path


def sample_of(folder, **scores):
    """A sample from each method's scores: a list of parts, each with a list of its raters' scores."""
    rows = [
        f"r{rater},{case},A,{method},{score}"
        for method, parts in scores.items()
        for case, part in enumerate(parts)
        for rater, score in enumerate(part)
    ]
    return apply_exclusions(load_ratings(saved(folder, "\n".join([HEADER, *rows]))))


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysis")
    return polypath.analyze_study(saved(folder, example()), folder / "out")


def written(analysis, name):
    return read_table(analysis.report.parent / "tables" / f"{name}.csv")


def test_all_25_pairs_fall_in_the_papers_categories():
    method, ok_method, same, ok_original, original, errors = statistics.PREFERENCES
    expected = [  # rows: the method's score, 1 to 5; columns: the original's
        [errors, errors, errors, original, original],
        [errors, errors, errors, original, original],
        [errors, errors, errors, original, original],
        [method, method, method, same, ok_original],
        [method, method, method, ok_method, same],
    ]
    assert [[statistics.preference(row, column) for column in range(1, 6)] for row in range(1, 6)] == expected


def test_exclusions_are_counted_and_named(analysis):
    # Could not score: 7. Unfinished: 8. Both poor: 4. Original below 4: Bob on 2 and 5, and Ann on 4.
    assert analysis.exclusions[["count", "of"]].values.tolist() == [[1, 8], [1, 8], [1, 6], [3, 12]]
    assert written(analysis, "excluded-parts")[["case", "method"]].values.tolist() == [
        ["7", ""],
        ["8", ""],
        ["4", "model"],
    ]


def test_means_and_their_interval(analysis):
    means = analysis.means.set_index(["group", "method"])
    model = [4.5, 5, 3, 3.5, 1, 2.5]  # the declined part counts as 1
    assert means.loc[("all", "model"), "mean"] == pytest.approx(19.5 / 6)
    assert means.loc[("all", "original"), "mean"] == pytest.approx(25.5 / 6)
    assert means.loc[("Ann", "model"), "mean"] == pytest.approx(20 / 6)
    assert means.loc[("significant", "model"), "mean"] == pytest.approx(1.75)
    every_resample = np.mean(list(product(model, repeat=6)), axis=1)
    interval = means.loc[("all", "model"), ["mean_low", "mean_high"]].tolist()
    assert interval == pytest.approx(np.percentile(every_resample, [2.5, 97.5]), abs=1 / 11)


def test_wilcoxon(analysis):
    # The differences -0.5, +1.5, -1.5, -2.5 and -3 rank 1, 2.5, 2.5, 4 and 5; one more is 0. Of the 32 ways to sign
    # them, 4 have positive ranks that sum to 2.5 or less, so p is 2 x 4/32.
    [test] = analysis.tests.to_dict("records")
    assert (test["higher"], test["same"], test["lower"], test["difference"]) == (1, 1, 4, -1)
    assert (test["statistic"], test["p"]) == pytest.approx((2.5, 0.25))


def test_preferences_both_ways(analysis):
    rows = analysis.preferences.set_index("group")
    # Case 5 was declined: Ann's read prefers the original, and in Bob's both have errors. It is not excluded.
    assert rows.loc["all", list(statistics.PREFERENCES)].tolist() == [1, 1, 2, 1, 4, 1]
    assert rows["strict"].to_dict() == {
        "all": 0.4,
        "normal": 0.75,
        "mild": 0.5,
        "significant": 0,
        "Ann": 0.6,
        "Bob": 0.2,
    }
    assert rows["lenient"].to_dict() == {"all": 0.5, "normal": 1, "mild": 0.5, "significant": 0, "Ann": 0.6, "Bob": 0.4}
    every_resample = np.mean(list(product([0.5, 1, 0.5, 0, 0], repeat=5)), axis=1)  # of parts, not of reads
    assert rows.loc["all", ["strict_low", "strict_high"]].tolist() == pytest.approx(
        np.percentile(every_resample, [2.5, 97.5]), abs=0.101
    )


def test_agreement_and_distributions_keep_a_declined_part_apart(analysis):
    # Ann's 5, 5, 4, 3, 2 and Bob's 4, 5, 2, 4, 3 are 1 apart on average, and 31/25 by chance; squared, 7/5 and 61/25.
    row = written(analysis, "agreement").iloc[0][["texts", "same", "kappa_linear", "kappa_quadratic"]]
    assert row.astype(float).tolist() == pytest.approx([5, 0.2, 6 / 31, 26 / 61])
    assert written(analysis, "confusion").iloc[3].tolist() == ["Ann", "Bob", "model", "4", "0", "1", "0", "0", "0"]
    assert written(analysis, "distributions").iloc[0].tolist()[2:] == ["model", "2", "0", "2", "2", "3", "3"]


def test_text_scores_need_an_acceptable_original(analysis):
    scores = written(analysis, "text-scores")
    assert sorted(scores["case"] + scores["rater"]) == ["1Ann", "1Bob", "2Ann", "3Ann", "3Bob", "4Bob", "6Ann", "6Bob"]
    assert set(scores["rouge_l"]) == {"0.4"}  # one word in common, of two and of three


def test_the_report_has_every_figure_and_keeps_a_comment_as_text(analysis):
    page, folder = analysis.report.read_text(encoding="utf-8"), analysis.report.parent
    assert page.count("<img") == len(list(folder.glob("figures/*.svg"))) == 8
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert f"'{COMMENT}" in (folder / "tables/ratings.csv").read_text(encoding="utf-8")


def test_a_study_and_its_exported_ratings_read_alike(analysis, tmp_path):
    sample = []
    for case, (severity, model, _) in EXAMPLE.items():
        texts = {"model": "" if "declined" in model else "tubular adenoma", "original": "a villous adenoma"}
        sample.append(SampledPart(Part(case, "A", ()), severity, texts, texts))
    order = [(index, [text for text in part.shown.values() if text]) for index, part in enumerate(sample)]
    write_study(tmp_path / "study", sample, {"Ann": order, "Bob": order})
    study = Study(tmp_path / "study")
    for (index, (_, model, original)), (turn, rater) in product(enumerate(EXAMPLE.values()), enumerate(["Ann", "Bob"])):
        for position, score in enumerate(each[turn] for each in (model, original) if each[turn] != "declined"):
            unable = {"need_more_information": True, "comment": COMMENT}
            study.rate(rater, index, position, unable if isinstance(score, str) else {"score": score})
    ratings = load_ratings(tmp_path / "study")
    exported = load_ratings(analysis.report.parent / "tables/ratings.csv")
    pd.testing.assert_frame_equal(ratings, exported.sort_values(["rater", "case"], ignore_index=True, kind="stable"))
    pd.testing.assert_frame_equal(statistics.preferences(apply_exclusions(ratings)), analysis.preferences)


def test_thirds_that_tie_share_a_rank(tmp_path):
    # +1/3 and -1/3 tie at rank 1.5, though 5 - 14/3 and 4/3 - 1 differ as floats.
    sample = sample_of(tmp_path, model=[[5, 5, 5], [1, 1, 1], [5, 5, 5]], original=[[5, 5, 4], [2, 1, 1], [4, 4, 4]])
    assert statistics.paired_tests(sample)["statistic"].tolist() == [1.5]


def test_holm_allows_for_the_number_of_tests(tmp_path):
    tests = statistics.paired_tests(sample_of(tmp_path, a=[[5]] * 6, b=[[3]] * 6, original=[[5]] * 6))
    assert tests["p"].tolist() == pytest.approx([2 / 64, 1, 2 / 64])
    assert tests["p_holm"].tolist() == pytest.approx([6 / 64, 1, 6 / 64])


def test_a_poor_pair_leaves_one_methods_preferences_only(tmp_path):
    sample = sample_of(tmp_path, a=[[3, 5], [4, 4]], b=[[4, 3], [4, 4]], original=[[3, 5], [5, 5]])
    assert statistics.preferences(sample).query("by == 'all'")["parts"].tolist() == [1, 2]


def test_a_rater_who_never_began_excludes_nothing(tmp_path):
    sample = sample_of(tmp_path, model=[[4, ""], [5, ""]], original=[[5, ""], [5, ""]])
    assert (sample.idle_raters, sample.raters, len(sample.scored)) == (["r1"], ["r0"], 4)


def test_a_missing_row_makes_its_part_unfinished(tmp_path):
    sample = sample_of(tmp_path, model=[[4, 4], [5]], original=[[5, 5], [5, 5]])
    assert sample.left_out.values.tolist() == [["1", "A", "", "a rater has not rated every text"]]


def test_a_score_counts_even_if_more_information_is_wanted(tmp_path):
    table = f"{HEADER},need more info\nAnn,1,A,model,4,yes\nAnn,1,A,original,5,"
    assert len(apply_exclusions(load_ratings(saved(tmp_path, table))).scored) == 2


def test_a_table_as_people_type_it(tmp_path):
    clean = f"{HEADER},severity,declined\nAnn,7,A,m,4,mild,\nAnn,7,A,original,5,mild,\nAnn,007,A,m,,,true"
    expected = load_ratings(saved(tmp_path, clean))
    typed = (
        "Ratings, March\n\nRater;Case ID;Part;Model;Rating;Severity;Declined\n"
        "Ann;7;A;m;4,0;Mild;NO\n;;;;;;\n ann ;7;a;Original.;\uff15;;\nAnn;7;A;M;4;;\nAnn;007;A;m;N/A;;x\n"
    )
    pd.testing.assert_frame_equal(load_ratings(saved(tmp_path, typed)), expected)


def test_every_problem_of_a_table_is_listed_with_its_row(tmp_path):
    rows = {
        "Ann,1,A,m,4,mild,": "",
        "Ann,1,A,m,5,,": "row 2 has another rating",
        "Ann,2,A,m,4.5,,": "the score '4.5'",
        "Ann,1,A,original,5,normal,": "its severity differs from that of row 2",
        "Ann,3,A,m,4,bad,": "the severity 'bad'",
        ",3,A,m,4,,": "it names no rater",
        "Ann,4,A,m,4,,yes": "it has a score, yet the method declined",
        "Ann,4,A,original,,,yes": "the original is marked as declined",
        "Ann,5,A,m,,,maybe": "declined is 'maybe'",
    }
    with pytest.raises(TableError, match="has 8 problems") as error:
        load_ratings(saved(tmp_path, "\n".join([f"{HEADER},severity,declined", *rows])))
    for number, problem in list(enumerate(rows.values(), 2))[1:]:
        assert f"row {number}: {problem}" in str(error.value)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has ratings of nothing"),
        (["Ann,1,A,m,4", "Ann,1,A,truth,5"], "under the method 'original'"),
        (["Ann,1,A,m,", "Ann,1,A,original,"], "has no part whose texts all have a score"),
        (["Ann,1,A,m,4", "Ann,1,A,original,5", "Ann,2,A,mm,4", "Ann,2,A,original,5"], "m 1, mm 1, original 2"),
        ([f"Ann,1,A,m{n},4" for n in range(21)], "21 methods, and the limit is 20"),
    ],
)
def test_ratings_that_cannot_be_analysed_write_nothing(tmp_path, rows, message):
    with pytest.raises(PolyPathError, match=message):
        analyze_study(saved(tmp_path, "\n".join([HEADER, *rows])), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_ratings_are_never_overwritten(analysis):
    with pytest.raises(StudyError, match="another folder"):
        analyze_study(analysis.report.parent / "tables/ratings.csv", analysis.report.parent)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_many_raters_of_one_score_throughout(tmp_path):
    rows = [f"r{rater},{case},A,{method},2" for rater in range(4) for case in "12" for method in ("m", "original")]
    analysis = analyze_study(saved(tmp_path, "\n".join([HEADER, *rows[:-2]])), tmp_path)
    assert analysis.summary.values.tolist()[0] == ["m", "2.00 [2.00, 2.00]", 0, "n/a", "n/a"]
    assert set(written(analysis, "agreement")["kappa_linear"]) == {""}
    assert [path.name for path in tmp_path.glob("figures/confusion*")] == ["confusion-1.svg"]
    assert "Not every rater has rows for every part" in analysis.report.read_text(encoding="utf-8")


def test_the_command_on_one_rater_and_one_part(tmp_path, polypath_command):
    source = saved(tmp_path, f"{HEADER}\nAnn,1,A,model,4\nAnn,1,A,original,5")
    result = polypath_command("study", "analyze", source, "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[1].split() == ["model", "4.00", "0", "0%", "100%"]
    assert Path(result.stdout.split("Report: ")[1].strip()).is_file()
    assert result.stderr == "Analysing 1 part of 1, 1 rater.\n"
