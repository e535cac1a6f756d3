"""Telling tissue from glass in a low-power picture, with nothing to tune.

Glass is neutral and smooth, so tissue is what has a stain's tint, or grain over some width. Nothing is thresholded
against the slide's other tissue, so a dark piece never hides a pale one. Every doubt is settled by keeping.
"""

import cv2
import numpy as np

from polypath.slides.appearance import Appearance
from polypath.slides.ink import GRAINY, find_inks
from polypath.slides.masks import Mask, Pieces, bridge, grow
from polypath.slides.pyramid import Pixels

# Grey levels
STRONG_TINT = 30  # a stain, whatever its hue
PLAIN_TINT = 9  # a stain, if it is pink, purple, blue or brown
FAINT_TINT = 3  # a stain, if it is pink or purple and has grain
GRAIN = 2
GREY_SHADE = 6  # tissue with no tint, if it has grain all through

SPECK_UM2 = 15_000  # a piece under about 0.14 mm across is dust
BROAD_UM = 270  # wider than dirt, a bubble's rim or the coverslip's edge
GAP_UM = 200  # strands this near are one piece: alveoli, fat
STROKE_UM = 1_600  # tissue on both sides of ink this wide goes on under it


def find_tissue(picture: Pixels, mpp: float) -> Mask:
    """Mark the tissue in a picture of about 16 µm/px."""
    look = Appearance(picture, mpp)
    inks = list(find_inks(look))
    inked = np.zeros(picture.shape[:2], bool)
    for ink in inks:
        inked |= ink.strokes
    found = (_stained(look) | _broad(look)) & ~inked
    pieces = Pieces(bridge(found, GAP_UM / mpp))
    is_tissue = pieces.count(found) * mpp**2 >= SPECK_UM2
    for ink in inks:
        is_tissue &= ~ink.tails(pieces, found, look)
    tissue = pieces.select(is_tissue)
    return tissue | (inked & (look.shade >= GREY_SHADE) & _goes_on(tissue, look))


def _goes_on(tissue: Mask, look: Appearance) -> Mask:
    """Where ink would hide tissue: between two pieces, beside one, and wherever grain shows through."""
    between, beside = bridge(tissue, STROKE_UM / look.mpp), grow(tissue, GAP_UM / look.mpp)
    return between | beside | _throughout(look.has_grain(GRAINY), BROAD_UM / look.mpp, 0.9)


def _stained(look: Appearance) -> Mask:
    """Where the tint is that of a common stain. These all take out green; yellowed mountant and glass do not."""
    tint = look.tint - round(look.noise)
    plain = (tint >= PLAIN_TINT) & (np.maximum(look.red, look.blue) - look.green >= look.tint // 3)
    faint = (tint >= FAINT_TINT) & (look.green < np.minimum(look.red, look.blue)) & look.has_sparse_grain(GRAIN)
    # JPEG smears a little of a strong colour onto the glass beside it.
    is_smear = look.tint < cv2.dilate(look.tint, np.ones((9, 9), np.uint8)) // 6
    is_dirt = look.tint <= look.shade // 6
    return np.asarray((plain | faint) & ~is_smear & ~is_dirt)


def _broad(look: Appearance) -> Mask:
    """Wide stretches of grain or of any strong colour: grey counterstains, pigment, green and yellow stains."""
    is_bottle_green = (look.green > np.maximum(look.red, look.blue)) & (look.tint < 2 * PLAIN_TINT)  # the glass's edge
    signs = (look.has_grain(GRAIN) & (look.shade >= GREY_SHADE) & ~is_bottle_green) | (look.tint >= STRONG_TINT)
    return _throughout(signs, BROAD_UM / look.mpp, 0.75)


def _throughout(signs: Mask, width: float, share: float) -> Mask:
    """The signs that fill this share of a square of this width."""
    side = round(width) | 1
    centres = cv2.blur(signs.view(np.uint8) * np.uint8(255), (side, side)) > share * 255
    return grow(centres, side // 2) & signs
