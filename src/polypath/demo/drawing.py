"""Draw fragments of mucosa that look like H&E at 1 µm/px.

A fragment is painted as amounts of haematoxylin and eosin, which `stain` then turns into colour.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Dye = tuple[int, int]  # haematoxylin and eosin, from 0 to 255

SIDE = 768  # a fragment lies within one patch
RADIUS = 345  # at most, which leaves glass all round
GLASS = (243, 242, 244)
ABSORBANCE = np.array([[2.0, 0.22], [2.7, 1.9], [1.05, 0.72]])  # of red, green and blue, by each dye

STROMA, FIBRE, CLEFT, BLOOD = (13, 56), (12, 100), (4, 20), (0, 235)
CYTOPLASM, MUCIN, LUMEN, PARIETAL = (34, 74), (12, 12), (2, 4), (12, 135)
NUCLEUS, LYMPHOCYTE, TUMOUR = (150, 70), (200, 30), (52, 78)


def draw_fragment(rng: np.random.Generator, organ: str, lesion: str | None = None) -> NDArray[np.uint8]:
    """Paint one fragment of an organ in `ORGANS`, healthy or filled by a lesion in `LESIONS`."""
    fragment = _Fragment(rng)
    _stroma(fragment)
    if lesion:
        LESIONS[lesion](fragment)
    else:
        ORGANS[organ](fragment)
    _surface(fragment)
    return fragment.finish()


def stain(dyes: NDArray[np.uint8], strength: Array) -> NDArray[np.uint8]:
    """Turn a painted fragment into RGB, with each dye scaled by its `strength` in this slide's batch."""
    deepest = 4.0  # the absorbance that 255 stands for
    light = np.exp(-np.linspace(0, deepest, 256))[:, None, None] * GLASS
    absorbed = cv2.transform(dyes, ABSORBANCE * strength / deepest)
    return np.asarray(cv2.LUT(absorbed, light.round().astype(np.uint8)), np.uint8)


class _Fragment:
    """A canvas of dyes, the outline that it will be cut to, and the strokes that all tissues are made of."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.dyes = np.zeros((SIDE, SIDE, 2), np.uint8)
        angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, 360, endpoint=False)
        waves = sum(size * np.sin(k * angles + rng.uniform(0, 7)) for k, size in enumerate((7, 6, 4, 2, 1, 1, 1), 2))
        radii = RADIUS + 2.2 * (waves - np.max(waves))
        self.outward = _unit(angles)
        self.outline = SIDE / 2 + radii[:, None] * self.outward
        self.inside = np.zeros((SIDE, SIDE), np.uint8)
        cv2.fillPoly(self.inside, [_pixels(self.outline)], 255)

    def scatter(self, n: int, where: Array | None = None) -> Array:
        """Throw n points at the canvas, and keep those that land on the mask."""
        points = self.rng.integers(SIDE, size=(n, 2))
        return points[(self.inside if where is None else where)[points[:, 1], points[:, 0]] > 0]

    def lattice(self, spacing: float, margin: float) -> Array:
        """Give a shaken honeycomb of points, at least `margin` from the outline."""
        column, row = np.mgrid[-12:13, -12:13].reshape(2, -1)
        points = (column + row * np.exp(1j * np.pi / 3)) * spacing * np.exp(1j * self.rng.uniform(0, 7))
        shaken = SIDE / 2 + np.stack([points.real, points.imag], -1) + self.rng.normal(0, spacing / 20, (len(row), 2))
        outline = _pixels(self.outline[::6])
        return np.array([point for point in shaken if cv2.pointPolygonTest(outline, tuple(point), True) > margin])

    def spokes(self, centres: Array, radius: float, n: int) -> Array:
        """Give n vectors from each centre to the rim of its gland; all glands are cut at about the same slant."""
        angles = np.linspace(0, 2 * np.pi, n, endpoint=False) + self.rng.uniform(0, 7, (len(centres), 1))
        slant = self.rng.normal(self.rng.uniform(0, 7), 0.8, (len(centres), 1))
        sizes = radius * self.rng.uniform(0.8, 1.05, (len(centres), 1)) * (1 + 0.12 * np.cos(2 * angles + slant))
        return np.asarray(sizes[..., None] * _unit(angles))

    def field(self, grain: int) -> Array:
        """Give smooth noise whose hills are about `grain` pixels apart."""
        coarse = self.rng.standard_normal((SIDE // grain, SIDE // grain), np.float32)
        return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)

    def fill(self, polygons: Array, dye: Dye) -> None:
        for polygon in _pixels(polygons):
            cv2.fillPoly(self.dyes, [polygon], dye)

    def wash(self, mask: Array, dye: Dye) -> None:
        self.dyes.view(np.uint16)[..., 0][mask] = np.array(dye, np.uint8).view(np.uint16)[0]  # both dyes in one pass

    def strokes(self, centres: Array, halves: Array | float, width: int, dye: Dye) -> None:
        """Draw round-ended strokes, in three shades. A number for `halves` points them at random."""
        if not isinstance(halves, np.ndarray):
            halves = self.rng.normal(0, halves, centres.shape)
        ends = _pixels(np.stack([centres - halves, centres + halves], -2).reshape(-1, 2, 2))
        for shade, some in zip((0.75, 1.0, 1.2), np.array_split(self.rng.permutation(ends), 3), strict=True):
            cv2.polylines(self.dyes, list(some), False, (dye[0] * shade, dye[1] * shade), width)

    def finish(self) -> NDArray[np.uint8]:
        x, y = self.rng.integers(SIDE, size=2)
        grainy = cv2.multiply(self.dyes, _grain()[y : y + SIDE, x : x + SIDE], scale=1 / 128)
        return np.asarray(cv2.GaussianBlur(cv2.copyTo(grainy, self.inside), (3, 3), 0.7), np.uint8)


def _stroma(fragment: _Fragment) -> None:
    """Loose connective tissue: collagen that flows, with fibroblasts, a few lymphocytes and capillaries."""
    fragment.fill(fragment.outline[None], STROMA)
    flow = fragment.field(190)
    for n, half, width, dye in ((1500, 11, 2, FIBRE), (900, 7, 1, CLEFT), (700, 3, 2, NUCLEUS)):
        points = fragment.scatter(n)
        along = _unit(flow[points[:, 1], points[:, 0]] + fragment.rng.normal(0, 0.2, len(points)))
        fragment.strokes(points, half * along, width, dye)
    fragment.strokes(fragment.scatter(700), 0.4, 3, LYMPHOCYTE)
    _capillaries(fragment, 30)


def _capillaries(fragment: _Fragment, n: int) -> None:
    vessels = fragment.scatter(n)[:, None]
    fragment.strokes(vessels, 2.0, 13, CLEFT)
    fragment.strokes(vessels + fragment.rng.normal(0, 2.5, (len(vessels), 5, 2)), 0.5, 3, BLOOD)


def _glands(fragment: _Fragment, centres: Array, radius: float, cells: int, apex: Dye, apex_width: int) -> None:
    """Rings of columnar cells: nuclei at the base, the cell's product at the apex, and a lumen."""
    spokes, centres = fragment.spokes(centres, radius, cells), centres[:, None]
    fragment.fill(centres + 1.08 * spokes, CLEFT)
    fragment.fill(centres + spokes, CYTOPLASM)
    filled = spokes[:, ::3] * fragment.rng.uniform(0.85, 1.1, (*spokes[:, ::3].shape[:2], 1))
    fragment.strokes(centres + 0.52 * filled, 0.11 * filled, apex_width, apex)
    fragment.strokes(centres + 0.87 * spokes, 0.05 * spokes, 3, NUCLEUS)
    fragment.fill(centres + 0.2 * spokes, LUMEN)


def _colon(fragment: _Fragment) -> None:
    """Evenly spaced crypts, full of goblet cells."""
    _glands(fragment, fragment.lattice(98, margin=58), radius=40, cells=33, apex=MUCIN, apex_width=9)


def _stomach(fragment: _Fragment) -> None:
    """Small, crowded glands, pink with parietal cells."""
    _glands(fragment, fragment.lattice(64, margin=46), radius=28, cells=18, apex=PARIETAL, apex_width=9)


def _inflammation(fragment: _Fragment) -> None:
    """A sheet of lymphocytes, with follicles and congested vessels."""
    fragment.wash(fragment.field(60) > -1.2, (30, 28))
    fragment.strokes(fragment.scatter(9000), 0.3, 3, LYMPHOCYTE)
    _capillaries(fragment, 70)
    for centre in fragment.rng.permutation(fragment.lattice(230, margin=90))[:3]:
        rim = fragment.spokes(centre[None], 62, 400)[0]
        fragment.fill((centre + rim)[None], (22, 28))
        fragment.strokes(centre + rim * np.sqrt(fragment.rng.random((400, 1))), 0.6, 3, (95, 30))
        fragment.strokes(centre + rim * fragment.rng.uniform(1, 1.5, (3, 400, 1)), 0.3, 3, LYMPHOCYTE)


def _carcinoma(fragment: _Fragment) -> None:
    """Fused, angular glands of large dark cells, with necrotic debris in their lumina."""
    height = fragment.field(42)
    fragment.wash(height > -0.32, CLEFT)
    fragment.wash(height > -0.2, TUMOUR)
    wall = (height > -0.08) & (height < 0.6)
    for n, width in ((7000, 4), (900, 7)):
        fragment.strokes(fragment.scatter(n, wall), 1.6, width, NUCLEUS)
    fragment.wash(height > 0.85, LUMEN)
    fragment.strokes(fragment.scatter(9000, height > 1.35), 1.5, 3, FIBRE)


def _surface(fragment: _Fragment) -> None:
    """Columnar epithelium along most of the outline; the rest is where the forceps cut."""
    edge, outward = fragment.outline[:250], fragment.outward[:250]
    fragment.fill(np.concatenate([edge + 2 * outward, (edge - 24 * outward)[::-1]])[None], CYTOPLASM)
    fragment.strokes((edge - 7 * outward)[::4], 2 * outward[::4], 6, MUCIN)
    fragment.strokes(edge - fragment.rng.normal(18, 1, (250, 1)) * outward, 2.5 * outward, 3, NUCLEUS)


ORGANS: dict[str, Callable[[_Fragment], None]] = {"colon": _colon, "stomach": _stomach}
LESIONS: dict[str, Callable[[_Fragment], None]] = {"carcinoma": _carcinoma, "inflammation": _inflammation}


@cache
def _grain() -> NDArray[np.uint8]:
    """Uneven uptake of dye, around 128. Fragments cut their own windows from one sheet, as noise is slow to make."""
    rng = np.random.default_rng(0)
    scales = [rng.normal(0, size, (2 * SIDE // grain,) * 2 + (2,)) for grain, size in ((2, 18), (6, 12), (96, 9))]
    noise = sum(cv2.resize(scale, (2 * SIDE, 2 * SIDE), interpolation=cv2.INTER_CUBIC) for scale in scales)
    return np.asarray(np.clip(128 + noise, 0, 255), np.uint8)


def _unit(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], -1)


def _pixels(points: Array) -> NDArray[np.int32]:
    return np.asarray(points.round(), np.int32)
