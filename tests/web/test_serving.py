"""What the study's server gives, and to whom."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin, urlsplit

import pytest

import polypath
from polypath.errors import PolyPathError, StudyError
from polypath.web.server import address, running
from tests.web.studies import PARTS, TELLTALES, ask

PICTURES = ("parts/0/slides/0", "parts/0/slides/0/thumbnail.jpg", "parts/0/slides/0/0/0/0.jpg")
PATHS = ("", "session", "static/main.js", *PICTURES)


def test_a_wrong_or_missing_link_gets_nothing(links, study):
    server, secret, _ = links["one"].rsplit("/", 2)
    assert {ask(links["one"] + path).status for path in PATHS} == {200}
    for wrong in ("", f"{secret[:-1]}/", f"{secret}0/", "0" * 32 + "/", "%C3%A9/"):
        answers = [ask(f"{server}/{wrong}{path}") for path in (*PATHS, "docs", "openapi.json")]
        answers.append(ask(f"{server}/{wrong}parts/0/texts/0", {"score": 1}))
        assert {(answer.status, answer.body[:23]) for answer in answers} == {(404, b"This link is not valid.")}
    assert polypath.read_ratings(study).score.isna().all()


def test_a_link_reaches_no_more_than_its_pages(links):
    outside = ("static/../site.py", "static/..%2Fsite.py", "docs", "parts/-1/slides/0", "parts/0/slides/2")
    assert {ask(links["one"] + path).status for path in outside} == {404}
    assert ask(links["one"] + "parts/0/slides/0/0/-1/0.jpg").status == 422
    assert ask(links["one"] + "parts/0", {"severity": "mild"}).status == 404
    assert ask(links["owner"] + "parts/0/texts/0", {"score": 1}).status == 404
    assert ask(links["one"]).headers["Referrer-Policy"] == "no-referrer"


def test_no_answer_names_a_file_or_a_source_even_when_slides_break(links, archive, caplog):
    answers = [ask(links["one"] + path) for path in PATHS]
    for slide in archive.glob("slides/*"):
        slide.unlink()
    failures = [ask(links["one"] + path.replace("parts/0", "parts/1")) for path in PICTURES]
    assert {failure.status for failure in failures} == {503}
    everything = "".join(f"{answer.headers}{answer.body.decode('latin-1')}" for answer in answers + failures)
    assert not [word for word in TELLTALES if word in everything]
    assert caplog.text.count(".svs") == 1  # the owner's terminal does say which


def test_each_part_comes_with_its_own_slides_and_no_empty_or_twin_text(links):
    heights = {label: 700 + 100 * index for index, (label, *_) in enumerate(PARTS.values())}
    for rater in ("one", "two"):
        parts = ask(links[rater] + "session").json()["parts"]
        for position, part in enumerate(parts):
            assert ask(f"{links[rater]}parts/{position}/slides/1").json()["height"] == heights[part["label"]]
        [colon] = (part for part in parts if part["label"] == "colon, biopsy")
        assert [text["text"] for text in colon["texts"]] == ["Tubular adenoma."]


def test_raters_see_their_own_ratings_alone(links):
    before = ask(links["two"] + "session").body
    assert ask(links["one"] + "parts/0/texts/0", {"score": 2, "comment": "mine"}).json() == {"saved": True}
    ask(links["one"] + "parts/0/texts/0", {"need_more_information": True})  # leaves the rest alone
    text = ask(links["one"] + "session").json()["parts"][0]["texts"][0]
    assert (text["score"], text["comment"], text["need_more_information"]) == (2, "mine", True)
    assert ask(links["two"] + "session").body == before
    assert b"mine" not in ask(links["owner"] + "session").body


def test_raters_who_save_at_once_each_keep_one_rating_a_text(links, study):
    saves = [
        (f"{links[rater]}parts/{i}/texts/{j}", {"score": score})
        for rater, score in (("one", 5), ("two", 2))
        for i, part in enumerate(ask(links[rater] + "session").json()["parts"])
        for j in range(len(part["texts"]))
    ]
    with ThreadPoolExecutor(8) as pool:
        assert {answer.status for answer in pool.map(lambda save: ask(*save), saves * 2)} == {200}
    ratings = polypath.read_ratings(study).query("not declined")
    assert ratings.groupby("rater").score.agg(list).to_dict() == {"one": [5] * 8, "two": [2] * 8}


def test_what_cannot_be_kept_is_never_called_saved(links, study):
    text = links["one"] + "parts/0/texts/0"
    wrong = [{}, {"score": 0}, {"score": 6}, {"score": True}, {"comment": "x" * 5001}, {"rater": "two"}]
    assert {ask(text, changes).status for changes in wrong} == {422}
    assert ask(text, {"comment": "x" * 100_001}).status == 413
    assert ask(links["one"] + "parts/0/texts/9", {"score": 3}).status == 404
    assert ask(links["owner"] + "parts/0", {"severity": "grave"}).status == 422
    study.unlink()
    assert ask(text, {"score": 3}).status == 503
    assert not study.exists()


def test_links_work_under_any_prefix(links):
    server, secret, _ = links["one"].rsplit("/", 2)
    assert ask(f"{server}/lab/study/{secret}/session").body == ask(links["one"] + "session").body
    moved = ask(f"{server}/{secret}").headers["Location"]  # as from a proxy that strips its prefix
    assert urljoin(f"https://lab.example/study/{secret}", moved) == f"https://lab.example/study/{secret}/"
    assert "127.0.0.1" not in json.dumps(ask(links["one"] + "session").json())


def test_addresses_and_their_faults(links, study):
    assert address("::1", 80) == "http://[::1]:80"
    assert polypath.study_links(study, "https://lab.example/study/")["two"].startswith("https://lab.example/study/")
    with pytest.raises(StudyError, match="https://"):
        polypath.serve_study(study, port=0, url="lab.example/study")
    with pytest.raises(PolyPathError, match="another --port"), running({}, port=urlsplit(links["one"]).port):
        pass
