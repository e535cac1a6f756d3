"""Drawn at 16 µm/px, so a patch is 48 px, and a slide is 10 by 8 patches."""

import cv2
import numpy as np
import pytest
import tifffile

from polypath.errors import SlideError
from polypath.slides.patches import find_patches
from polypath.slides.slide import open_slide
from tests.slides.drawing import GLASS, PINK, PURPLE, blank, stain

BLOCK = np.s_[144:240, 192:288]
BLOCK_PATCHES = {(4, 3), (5, 3), (4, 4), (5, 4)}
EVERY_PATCH = {(column, row) for column in range(10) for row in range(8)}
INKS = {
    "black": (25, 20, 30),
    "plum": (65, 40, 65),
    "blue": (25, 60, 180),
    "green": (40, 160, 125),
    "red": (200, 20, 35),
}
STAINS = {
    "faint": (238, 233, 240),
    "pale blue": (200, 210, 230),
    "grey counterstain": (215, 215, 219),
    "dark brown": (85, 50, 25),
    "lymphoid": (60, 35, 105),
    "underexposed": (100, 86, 112),
    "melanin": (55, 45, 40),
    "trichrome": (70, 110, 190),
    "silver on green": (110, 185, 150),
    "blood": (205, 45, 70),
}


@pytest.fixture
def kept(tmp_path):
    def patches(picture):
        tifffile.imwrite(tmp_path / "a.tif", picture, tile=(128, 128))
        with open_slide(tmp_path / "a.tif", 16) as slide:
            return {(x // 48, y // 48) for x, y in find_patches(slide).coords.tolist()}

    return patches


def glass(colour=GLASS):
    return blank(480, 384, colour)


def with_noise(picture, sigma):
    return (picture + np.random.default_rng(1).normal(0, sigma, picture.shape)).clip(0, 255).astype(np.uint8)


def under_ink(picture, colour, draw):
    strokes = np.zeros(picture.shape[:2], np.uint8)
    draw(strokes)
    depth = cv2.GaussianBlur(strokes, (0, 0), 1.5)[..., None] / 255
    return (picture * (np.array(colour) / GLASS) ** depth).astype(np.uint8)


@pytest.mark.parametrize("name", STAINS)
def test_every_stain_is_kept(kept, name):
    assert kept(stain(glass(), BLOCK, STAINS[name], grain=4 if name == "faint" else 15)) == BLOCK_PATCHES


@pytest.mark.parametrize("grain", [0, 8])
def test_dark_brown_does_not_hide_pale_blue(kept, grain):
    picture = stain(glass(), np.s_[144:240, 192:240], STAINS["dark brown"], grain)
    assert kept(stain(picture, np.s_[144:240, 240:288], STAINS["pale blue"], grain)) == BLOCK_PATCHES


@pytest.mark.parametrize(
    ("space", "wall", "colour"), [(90, 2, (225, 170, 205)), (280, 8, PINK)], ids=["fat", "alveoli"]
)
def test_tissue_that_is_mostly_space_is_kept(kept, space, wall, colour):
    net, microns = blank(1536, 1536), np.arange(1536)
    net[microns % space < wall] = net[:, microns % space < wall] = colour
    picture = glass()
    picture[BLOCK] = cv2.resize(net, (96, 96), interpolation=cv2.INTER_AREA)
    assert kept(picture) == BLOCK_PATCHES


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("name", INKS)
def test_a_pen_ring_and_handwriting_are_dropped_and_the_tissue_within_is_kept(kept, name, noise):
    def draw(strokes):
        cv2.circle(strokes, (240, 192), 120, 255, 30)
        cv2.polylines(strokes, [np.array([(20, 110), (40, 20), (60, 110), (90, 20)])], False, 255, 12)

    assert kept(with_noise(under_ink(stain(glass(), BLOCK), INKS[name], draw), noise)) == BLOCK_PATCHES


@pytest.mark.parametrize("name", INKS)
def test_tissue_under_a_broad_stroke_is_kept(kept, name):
    picture = stain(glass(), np.s_[144:240, 96:336])
    found = kept(under_ink(picture, INKS[name], lambda strokes: cv2.line(strokes, (216, 0), (216, 384), 255, 64)))
    assert {(column, row) for column in range(2, 7) for row in (3, 4)} <= found
    assert not found & {(4, 0), (4, 1), (4, 6), (4, 7)}


def test_a_fragment_wholly_under_clear_ink_is_kept(kept):
    picture = stain(glass(), np.s_[155:185, 200:230], grain=25)
    assert kept(under_ink(picture, INKS["green"], lambda ink: cv2.line(ink, (216, 0), (216, 384), 255, 80))) == {(4, 3)}


@pytest.mark.parametrize("name", ["faint", "pale blue", "dark brown", "lymphoid"])
def test_a_fragment_that_touches_an_ink_dot_is_kept(kept, name):
    picture = stain(glass(), np.s_[155:185, 200:230], STAINS[name], grain=5)
    assert (4, 3) in kept(under_ink(picture, INKS["black"], lambda ink: cv2.circle(ink, (175, 170), 25, 255, -1)))


def test_a_black_border_a_coverslip_edge_and_dust_are_dropped(kept):
    picture = stain(glass(), BLOCK)
    picture[:40] = picture[:, -60:] = 0
    cv2.line(picture, (30, 40), (45, 384), (120, 122, 118), 3, cv2.LINE_AA)
    cv2.circle(picture, (120, 310), 40, (150, 150, 150), 2, cv2.LINE_AA)  # a bubble
    for centre, radius, colour in ((300, 310), 6, (90, 90, 90)), ((350, 100), 1, PURPLE):
        cv2.circle(picture, centre, radius, colour, -1)
    assert kept(picture) == BLOCK_PATCHES


@pytest.mark.parametrize("around", [None, 0, 255])
@pytest.mark.parametrize("colour", [(190, 190, 190), (236, 232, 238), (240, 238, 225)])
def test_grey_or_tinted_glass_is_dropped_whatever_the_unscanned_canvas_is(kept, colour, around):
    scan = (stain(glass(), BLOCK) * (np.array(colour) / GLASS)).astype(np.uint8)
    picture = scan if around is None else glass((around,) * 3)
    picture[100:280, 150:330] = scan[100:280, 150:330]
    assert kept(picture) == BLOCK_PATCHES


def test_spaces_in_tissue_that_are_brighter_than_the_glass_are_not_taken_for_it(kept):
    picture = stain(glass((235, 235, 235)), BLOCK)
    assert kept(stain(picture, np.s_[150:234, 198:282], (245, 252, 240), grain=2)) == BLOCK_PATCHES


@pytest.mark.parametrize("colour", [PURPLE, STAINS["pale blue"]])
def test_a_small_fragment_on_a_corner_is_kept(kept, colour):
    fragment = cv2.circle(np.zeros((384, 480), np.uint8), (240, 192), 12, 1, -1) > 0  # 0.4 mm
    assert kept(stain(glass(), fragment, colour)) == BLOCK_PATCHES


@pytest.mark.parametrize("half_width", [9, 1])
def test_a_narrow_core_along_a_grid_line_is_kept(kept, half_width):
    found = kept(stain(glass(), np.s_[192 - half_width : 192 + half_width, 96:384]))
    assert {row for _, row in found} <= {3, 4}
    assert {column for column, _ in found} == set(range(2, 8))


@pytest.mark.parametrize("grain", [0, 10])
@pytest.mark.parametrize("colour", [PINK, (236, 222, 235), (205, 205, 228), STAINS["dark brown"], STAINS["lymphoid"]])
def test_tissue_from_edge_to_edge_gives_every_patch(kept, colour, grain):
    assert kept(stain(glass(), np.s_[:], colour, grain)) == EVERY_PATCH


@pytest.mark.parametrize("sigma", [0, 1, 3, 8])
@pytest.mark.parametrize("colour", [GLASS, (250, 250, 250), (200, 200, 200), (238, 234, 240)])
def test_noisy_unevenly_lit_glass_gives_no_patch(kept, colour, sigma):
    assert not kept(with_noise(glass(colour) * np.linspace(1, 0.93, 480)[:, None], sigma))


@pytest.mark.parametrize("colour", [(0, 0, 0), (20, 200, 30), (30, 30, 160)])
def test_fluorescence_is_refused(kept, colour):
    with pytest.raises(SlideError, match="not a brightfield"):
        kept(stain(glass((4, 4, 4)), np.s_[50:330, 50:400], colour))
