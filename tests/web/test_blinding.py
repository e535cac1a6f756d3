import random
from collections import Counter

import pytest

from polypath.web.study.blinding import disguise, shuffled
from polypath.web.study.store import SampledPart


@pytest.mark.parametrize(
    "text",
    [
        "tubular adenoma (low-grade), 2 fragments. no carcinoma.",
        "TUBULAR ADENOMA (LOW-GRADE), 2 FRAGMENTS.  NO CARCINOMA",
        "- Tubular adenoma ( low\u2013grade ) , 2 fragments\r\n- No carcinoma;",
        "\u2022Tubular\xa0adenoma (low-grade),\n2 fragments.\n\n\u2022No carcinoma .",
        "1. Tubular adenoma (low-grade),2 fragments.\n2. No carcinoma",
        "--Tubular adenoma(low-grade), 2 fragments.\n--No carcinoma",
        "tubular adenoma (low-grade), 2 fragments. - no carcinoma.",
    ],
)
def test_ways_of_typing_one_finding_look_the_same(text):
    assert disguise(text) == "Tubular adenoma (low-grade), 2 fragments. No carcinoma."


@pytest.mark.parametrize(
    "text",
    [
        "Er+, pr-, her2 -.",
        "2.5 cm, .5 mm from the margin, 1,200 µm deep.",
        "1½ cm³, 10³ cells at 3:00.",
        "Gleason 3+4=7 in 2/12 cores.",
        "H. pylori, e.g. in the antrum; polyp(s).",
        "-ve margins?",
        "Grade 2 - 3.",
    ],
)
def test_what_a_text_says_is_kept(text):
    assert disguise(text) == text


@pytest.mark.parametrize(
    ("wrapped", "plain"),
    [("size\n2.5 cm", "Size 2.5 cm."), ("carcinoma, grade\n2. Margins free", None)],
)
def test_a_wrapped_line_loses_no_number(wrapped, plain):
    assert disguise(wrapped) == (plain or "Carcinoma, grade 2. Margins free.")


@pytest.mark.parametrize("text", ["", " \n", ".", "- "])
def test_a_text_with_no_word_is_empty(text):
    assert disguise(text) == ""


def test_every_text_and_part_comes_first_about_as_often(monkeypatch):
    chance = random.Random(0)
    monkeypatch.setattr(random, "SystemRandom", lambda: chance)
    texts = {"original": "a", "model": "b", "twin": "b", "rival": "c", "declined": ""}
    orders = [shuffled([SampledPart(None, "", texts, texts)] * 3) for _ in range(3000)]
    assert all(sorted(shown) == ["a", "b", "c"] for order in orders for _, shown in order)
    for firsts in Counter(order[0][0] for order in orders), Counter(order[0][1][0] for order in orders):
        assert len(firsts) == 3 and min(firsts.values()) > 800  # 7.7 standard deviations below 1000
