"""Finding marker ink: strokes of a colour deeper than stains give, and smoother, since ink lies out of focus."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polypath.slides.appearance import Appearance
from polypath.slides.masks import Mask, Pieces, grow, wider_than

GRAINY = 4  # grey levels of grain; from here, a deep blue, green or red is a stain (trichrome, silver, blood)
ROUGH = 8  # from here, even black is pigment
NARROWEST_UM, WIDEST_UM = 100, 3_000  # of a stroke
HALO_UM = 100  # how far a stroke's blur reaches
FLECK_UM2, TAIL_UM2 = 100_000, 5_000_000


@dataclass(frozen=True)
class Ink:
    """One pen's marks."""

    strokes: Mask  # with their blur
    thinned: Mask  # pixels of the colour that this ink has where it runs thin

    def tails(self, pieces: Pieces, found: Mask, look: Appearance) -> NDArray[np.bool_]:
        """Which pieces are only where a stroke runs thin: small, joined to it, of its colour, and not rough."""
        area = pieces.count(found)
        rim = grow(self.strokes, HALO_UM / look.mpp)
        matches = pieces.count(found & (self.thinned | (rim & (look.shade < 30)))) > 0.7 * area
        is_smooth = 2 * pieces.count(found & look.has_grain(ROUGH)) < area
        return (pieces.count(rim) > 0) & matches & (area * look.mpp**2 < np.where(is_smooth, TAIL_UM2, FLECK_UM2))


def find_inks(look: Appearance) -> Iterator[Ink]:
    """Find the black, blue, green and red strokes. A black border counts as one."""
    for deep, thinned, grain in _colours(look):
        if deep.any():
            yield Ink(_strokes(deep, grain, look), thinned)


def _colours(look: Appearance) -> Iterator[tuple[Mask, Mask, int]]:
    """For each ink: where it may lie thick, where it may lie thin, and the grain that it never has."""
    red, green, blue, tint, shade = look.red, look.green, look.blue, look.tint, look.shade
    # Black ink may lean to plum, but not to haematoxylin's blue or to an immunostain's brown.
    black = (tint * 3 < shade) & (green - blue < 8) & (blue - red < 4 + shade // 12)
    yield black & (shade - tint > 145) & (tint < 45), black, ROUGH
    cold = green > red + tint // 8
    yield (red < 110) & (blue - red > 60) & (green >= red - 5), cold, GRAINY
    yield (green - red > 40) & (green >= blue - 10), cold, GRAINY
    yield (red - green > 120) & (green < 60) & (blue < 80), (red > green) & (abs(blue - green) < tint // 5), GRAINY


def _strokes(deep: Mask, grain: int, look: Appearance) -> Mask:
    deep = deep & ~wider_than(deep & (look.tint > 15), WIDEST_UM / look.mpp)
    smooth = deep & ~look.has_grain(grain)
    # A stroke is judged whole, since ink that dries unevenly is grainy in places.
    pieces = Pieces(deep)
    is_smooth = 2 * pieces.count(smooth) > pieces.count(deep)
    is_wide = pieces.count(wider_than(deep, NARROWEST_UM / look.mpp)) > 0
    return grow(pieces.select(is_smooth & is_wide) | wider_than(smooth, NARROWEST_UM / look.mpp), HALO_UM / look.mpp)
