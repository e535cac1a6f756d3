import json
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from polypath.errors import PolyPathError, SlideError
from polypath.model.draft import NOTICE, Draft, Evidence, Statement
from polypath.web.server import running
from polypath.web.viewer import read_drafts, viewer_site
from tests.web.studies import MARKUP, PATIENCE, ask, expect_slide, pattern


def draft_of(slides, **fields):
    places = [(slides[1], 900, 300), (slides[0], 100, 100)]
    evidence = [Evidence(slide=slide, patch=0, x=x, y=y, size=200, score=0.9) for slide, x, y in places]
    statements = [Statement(text=MARKUP, evidence=evidence), Statement(text="no carcinoma", evidence=[])]
    return Draft(**{"label": "skin", "finding": MARKUP, "statements": statements, **fields}, slides=slides, patches=2)


@pytest.fixture
def slides(archive):
    return sorted(archive.glob("slides/*gastritis*"))


def expect_centre(page, colour):
    expect_slide(page, lambda pixels: np.abs(pixels[len(pixels) // 2, pixels.shape[1] // 2] - colour).max() <= 4)


def test_a_statement_flies_to_its_evidence(visit, slides):
    declined = draft_of(slides, finding=None, statements=[], reason="Unfamiliar tissue.", withheld="melanoma")
    with running({"secret": viewer_site([draft_of(slides), declined])}) as url:
        page = visit(f"{url}/secret/")
        expect(page.locator(".finding")).to_have_text(MARKUP)
        expect(page.locator("#panel footer")).to_have_text(NOTICE)
        page.wait_for_selector("main[data-state=loaded]")
        fitted = page.locator("#slide").bounding_box()["width"] / (1300 * 0.5) * 10
        assert float(page.inner_text("#objectives output")[:-1]) == pytest.approx(fitted, rel=0.1)

        for number, (x, y) in (2, (1000, 400)), (1, (200, 200)):  # a second click goes on to the next patch
            page.click(".claim")
            expect(page.locator("#caption")).to_contain_text(f"Slide {number} of 2")
            expect(page.locator(".outline.chosen")).to_be_visible()
            expect_centre(page, pattern()[y, x])

        # The outline is 200 px of 0.5 µm, so it measures the scale bar and the objectives.
        for key, power, bar, um in ("q", 2, "500 µm", 500), ("w", 10, "100 µm", 100), ("r", 40, "20 µm", 20):
            page.keyboard.press(key)
            expect(page.locator("#objectives [aria-current=true]")).to_contain_text(f"{power}X")
            expect(page.locator("#scale")).to_have_text(bar)
            pixels_per_um = page.locator(".outline.chosen").bounding_box()["width"] / 100
            assert pixels_per_um == pytest.approx(power / 10, rel=0.02)
            assert page.locator("#scale div").bounding_box()["width"] == pytest.approx(um * pixels_per_um, rel=0.02)

        page.keyboard.press("n")
        expect(page.locator("#panel")).to_contain_text("Unfamiliar tissue.")
        assert b"melanoma" not in ask(f"{url}/secret/session").body
        assert page.errors == []
        assert page.evaluate("window.hacked") is None


def test_the_command_shows_slides_and_marks_a_broken_one(visit, start_polypath, slides):
    slides[1].write_bytes(b"not a slide")
    server, link = start_polypath("view", *slides)
    assert link.startswith("http://127.0.0.1:")
    page = visit(link)
    expect(page.locator("#strip button")).to_contain_text([slide.name for slide in slides])
    page.wait_for_selector("main[data-state=loaded]")
    expect(page.locator("#panel")).to_be_hidden()
    page.keyboard.press("s")
    expect(page.locator("#trouble")).to_contain_text("could not be opened")
    expect_centre(page, 0xE7)  # not the slide before it
    server.send_signal(signal.SIGINT)
    assert server.wait(PATIENCE) == 0


@pytest.mark.parametrize("is_case", [False, True])
def test_a_draft_file_finds_the_slides_beside_it(archive, slides, is_case):
    fields = draft_of([slide.relative_to(archive) for slide in slides]).model_dump(mode="json")
    (archive / "draft.json").write_text(json.dumps([fields, fields] if is_case else fields, indent=1))
    assert read_drafts(archive / "draft.json") == [draft_of(slides)] * (1 + is_case)


def test_a_draft_whose_slide_could_be_two_files_is_refused(archive, slides, drawn_archive, monkeypatch):
    (archive / "draft.json").write_text(draft_of([slide.relative_to(archive) for slide in slides]).model_dump_json())
    monkeypatch.chdir(drawn_archive)
    with pytest.raises(PolyPathError, match="may mean"):
        read_drafts(archive / "draft.json")


@pytest.mark.parametrize("text", ["", "{", '{"finding": "x"}', "[1]"])
def test_other_json_is_refused_by_name(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(PolyPathError, match=r"other\.json is not what `polypath report --json` prints"):
        viewer_site(tmp_path / "other.json")


def test_a_newer_draft_is_refused(tmp_path):
    (tmp_path / "draft.json").write_text('[{"format": 2}]')
    with pytest.raises(PolyPathError, match="Upgrade"):
        read_drafts(tmp_path / "draft.json")


def test_nothing_to_show_is_refused(tmp_path, slides):
    with pytest.raises(SlideError, match=r"(?s)no slide to show.*missing\.svs"):
        viewer_site(tmp_path / "missing.svs")
    with pytest.raises(PolyPathError, match="one or the other"):
        viewer_site([draft_of(slides), slides[0]])
