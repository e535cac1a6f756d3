"""The study in real Chromium."""

import csv
from itertools import repeat
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse, JSONResponse, Response

import polypath
from tests.web.studies import MARKUP, TELLTALES, expect_slide

SCORES = {"Melanoma": 5, "Nevus": 1, "Seborrheic": 2, "Tubular": 4, "Chronic": 5, "<img": 1, "Normal": 3}


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def begin(page):
    """Close the instructions, and go to the part with the skin's three texts."""
    page.click("#help [data-close]")
    press(page, "l")
    page.click("#index button:has-text('skin')")
    return page


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def loaded(page):
    page.wait_for_selector("main[data-state=loaded]")


def texts(page):
    expect(page.locator(".card").first).to_be_visible()
    return page.locator(".card .text").all_text_contents()


def chosen(page):
    return page.locator(".score[aria-pressed=true]")


def scores(study):
    return sorted(polypath.read_ratings(study).score.dropna())


def test_two_raters_and_the_owner_complete_a_study(visit, links, study, tmp_path):
    one, two = visit(links["one"]), visit(links["two"])
    for page in one, two:
        expect(page.locator("#help")).to_contain_text("How to rate")
        press(page, "Escape")

    for _ in range(3):  # the first by keyboard, the second by mouse and one point lower
        loaded(one), loaded(two)
        press(one, "s", "e", *(str(SCORES[text.split()[0].rstrip(".")]) for text in texts(one)))
        if "<img" in one.inner_text("#panel h1").lower():
            one.click(".card:has-text('<img') .text")
            press(one, "m", "c")
            one.keyboard.type(f"=1+2 {MARKUP}")  # its digits and letters are no commands
            press(one, "Enter")
        for card, text in zip(two.locator(".card").all(), texts(two), strict=True):
            card.locator(".score").nth(max(SCORES[text.split()[0].rstrip(".")] - 2, 0)).click()
        assert not [word for word in TELLTALES if word in one.content() + two.content()]
        press(one, "Enter")
        two.click("#panel .primary")
    for page in one, two:
        expect(page.locator("#index")).to_contain_text("Every part is done")
        expect(page.locator("#progress")).to_have_text("3 of 3 done")
        saved(page)

    one.click("#index button:has-text('stomach')")
    one.reload()
    expect(one.locator("textarea:visible")).to_have_value(f"=1+2 {MARKUP}")
    assert MARKUP + "." in texts(one)
    assert one.locator("#panel img, #panel b").count() == 0
    one.click(".card:has-text('Normal') .score:text('2')")  # going back to revise
    saved(one)

    owner = visit(links["owner"])
    expect(owner.locator(".raters")).to_have_text("one3 of 3two3 of 3")
    press(owner, "2", "Enter", "2", "Enter", "3")
    saved(owner)

    for page in one, two, owner:
        assert page.errors == []
        assert page.evaluate("window.hacked") is None
        assert not [word for word in TELLTALES if word in " ".join(page.addresses)]
    ratings = polypath.read_ratings(study).sort_values(["rater", "case", "method"])
    assert ratings.score.fillna(0).to_numpy().reshape(2, 3, 3).tolist() == [
        [[4, 0, 4], [5, 2, 1], [5, 2, 1]],  # adenoma, gastritis, melanoma; in each: original, rival, secret
        [[3, 0, 3], [4, 2, 1], [4, 1, 1]],
    ]
    assert ratings[ratings.need_more_information].text.tolist() == [MARKUP]
    assert sorted(ratings.drop_duplicates("case").severity) == ["mild", "mild", "significant"]

    polypath.analyze_study(study, tmp_path / "results")
    cells = [c for file in (tmp_path / "results").rglob("*.csv") for row in csv.reader(file.open()) for c in row]
    comments = [cell for cell in cells if "=1+2" in cell]
    assert comments and not any(cell.startswith("=") for cell in comments)


def test_double_clicks_held_keys_and_a_reload_leave_one_rating_a_text(visit, links, study):
    server, secret, _ = links["one"].rsplit("/", 2)
    page = begin(visit(f"{server}/lab/study/{secret}"))  # as behind a proxy that keeps its prefix
    order = texts(page)
    page.locator(".card").nth(0).locator(".score").nth(3).dblclick()
    page.locator(".card").nth(1).locator(".need").dblclick()
    for _ in range(3):
        page.keyboard.down("2")
    page.keyboard.up("2")
    press(page, "Enter")  # the third text has no answer, so this stays
    saved(page)

    page.reload()
    assert texts(page) == order
    expect(chosen(page)).to_have_text(["4", "2"])
    expect(page.locator(".need[aria-pressed=true]")).to_have_count(1)
    expect(page.locator("#panel footer")).to_contain_text("1 text to rate1 slide not opened yet")
    assert scores(study) == [2, 4]
    assert all("/lab/study/" in address for address in page.addresses if address.endswith((".jpg", ".js")))


def test_a_server_killed_in_the_middle_of_a_part_loses_nothing(visit, start_polypath, study):
    server, link = start_polypath("study", "serve", study, "--port", 0)
    page = begin(visit(link))
    press(page, "5")
    saved(page)
    server.kill()
    server.wait()
    assert scores(study) == [5]

    press(page, "3", "1")
    expect(page.locator("#saved")).to_contain_text("Not saved: 2 changes")
    page.goto("about:blank")  # the rater gives up, and comes back later
    assert start_polypath("study", "serve", study, "--port", urlsplit(link).port)[1] == link
    page.goto(link)
    saved(page)
    assert scores(study) == [1, 3, 5]


@pytest.mark.parametrize("answer", [HTMLResponse("<html>Sign in</html>"), JSONResponse({}, 502)])
def test_only_the_server_can_say_saved(visit, proxy, links, study, answer):
    proxy.faults["/texts/"] = repeat(answer)
    page = begin(visit(links["one"]))
    press(page, "4", "k", "2")
    expect(page.locator("#saved")).to_contain_text("Not saved: 1 change ")
    assert scores(study) == []
    press(page, "l")  # the list covers the header, and is the last thing that a rater sees
    expect(page.locator("#unsaved")).to_be_visible()
    proxy.faults.clear()
    saved(page)
    expect(page.locator("#unsaved")).to_be_hidden()
    assert scores(study) == [2]


def hatched(pixels):
    return (np.abs(pixels - [0x4A, 0x51, 0x5C]).max(axis=2) < 3).mean()


def test_a_tile_is_retried_and_one_that_keeps_failing_is_marked(visit, proxy, links):
    proxy.faults["slides/0/0/0/0.jpg"] = iter([Response(status_code=503)])
    proxy.faults["slides/1/0/0/0.jpg"] = repeat(Response(status_code=503))
    page = visit(links["one"])
    page.click("#help [data-close]")
    loaded(page)
    assert sum(address.endswith("slides/0/0/0/0.jpg") for address in page.addresses) == 2
    expect(page.locator("#trouble")).to_be_hidden()
    expect_slide(page, lambda pixels: hatched(pixels) < 0.001)

    press(page, "s")
    expect(page.locator("#trouble")).to_contain_text("could not be loaded")
    loaded(page)
    expect_slide(page, lambda pixels: hatched(pixels) > 0.05)

    proxy.faults.clear()
    expect(page.locator("#trouble")).to_be_hidden()  # by itself
    loaded(page)
    expect_slide(page, lambda pixels: hatched(pixels) < 0.001)
