import random

import pytest
from nltk.translate.meteor_score import single_meteor_score
from rouge_score import rouge_scorer, tokenize

from polypath.errors import PolyPathError
from polypath.metrics import text, wordnet

VOCABULARY = "No carcinoma carcinomas, ER+ 3+4=7 tumor tumour neoplasm of the a (0/1). high-grade big large é İ \n"


@pytest.fixture(scope="module")
def pairs():
    draw = random.Random(0)
    texts = [" ".join(draw.choices(VOCABULARY.split(" "), k=draw.choice([0, 1, 5, 20, 70]))) for _ in range(4000)]
    return list(zip(texts[::2], texts[1::2], strict=True))


def test_rouge_l_equals_rouge_score(pairs):
    scorer = rouge_scorer.RougeScorer(["rougeL"])
    expected = [scorer.score(*pair)["rougeL"].fmeasure for pair in pairs]
    assert [text.rouge_l(*pair) for pair in pairs] == pytest.approx(expected, abs=1e-12)
    assert text.rouge_l_matrix(*zip(*pairs[:50], strict=True)).diagonal() == pytest.approx(expected[:50], abs=1e-12)


def test_meteor_equals_nltk(pairs):
    if not text.has_wordnet():
        pytest.skip("needs WordNet")
    reader = wordnet.load_wordnet()
    expected = [
        single_meteor_score(*(tokenize.tokenize(side, None) for side in pair), wordnet=reader) for pair in pairs
    ]
    assert [text.meteor(*pair) for pair in pairs] == expected
    assert text.meteor("a tumor", "a neoplasm") == 1 - 0.5 / 2**3  # a synonym


def test_meteor_is_refused_without_wordnet(monkeypatch):
    monkeypatch.setattr(wordnet, "load_meteor", lambda: None)
    with pytest.raises(PolyPathError, match="WordNet"):
        text.meteor("never scored", "before")
    assert text.selection_score("a b", "a c") == 0.5


def test_consensus_is_the_text_nearest_to_all():
    texts = ["invasive carcinoma", "invasive ductal carcinoma", "ductal carcinoma", "cyst"]
    assert text.consensus(texts) == "invasive ductal carcinoma"
    assert text.consensus(texts + ["cyst"] * 4) == "cyst"
    assert text.consensus(["рак", "киста", "киста"]) == "киста"
