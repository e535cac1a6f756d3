"""Other tools' feature files: TRIDENT, CLAM, STAMP, AtlasPatch and slide2vec."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from polypath.features.vectors import FeatureSpace, SlideFeatures
from polypath.slides.patches import PATCH_UM

UM_PER_PX_AT_1X = 10  # TRIDENT records magnifications only: 20X is 0.5 µm/px
_TRIDENT_GEOMETRY = "patch_size_level0", "patch_size", "target_magnification"


@dataclass(frozen=True)
class Tiles:
    """One vector a tile, as another tool wrote them."""

    vectors: NDArray[Any]
    corners: NDArray[Any] | None = None  # x and y of each tile's top-left corner
    encoder: str | None = None
    side: float | None = None  # of a tile, in the unit of the corners
    side_um: float | None = None
    corners_in_um: bool = False  # otherwise level-0 pixels


def read_hdf5(file: h5py.File) -> Tiles:
    """Read whichever HDF5 layout the file has."""
    if "feats" in file:
        return _stamp(file)
    if (features := file.get("features")) is None:
        raise ValueError("it has no dataset called 'features' or 'feats'")
    return _atlaspatch(file) if isinstance(features, h5py.Group) else _trident_or_clam(features, file.get("coords"))


def _trident_or_clam(features: h5py.Dataset, coords: h5py.Dataset | None) -> Tiles:
    encoder = _text(features.attrs.get("encoder"))
    if coords is None:
        return Tiles(features[()], encoder=encoder)
    side, pixels, power = (_number(coords.attrs.get(key)) for key in _TRIDENT_GEOMETRY)
    side_um = pixels * UM_PER_PX_AT_1X / power if side and pixels and power else None
    return Tiles(features[()], coords[()], encoder, side, side_um)


def _stamp(file: h5py.File) -> Tiles:
    side_um = _number(file.attrs.get("tile_size_um", file.attrs.get("tile_size")))
    corners = file["coords"][()] if "coords" in file else None
    side = side_um if _text(file.attrs.get("unit")) == "um" else None  # early versions used other units
    return Tiles(file["feats"][()], corners, _text(file.attrs.get("extractor")), side, side_um, corners_in_um=True)


def _atlaspatch(file: h5py.File) -> Tiles:
    encoders = list(file["features"])
    if len(encoders) != 1:
        raise ValueError(f"it holds the features of {len(encoders)} encoders {encoders}, and must hold exactly one")
    side, mpp = _number(file.attrs.get("patch_size_level0")), _number(file.attrs.get("mpp"))
    corners = file["coords"][()].reshape(-1, 5)[:, :2]
    return Tiles(file["features"][encoders[0]][()], corners, encoders[0], side, side * mpp if side and mpp else None)


def read_array(path: Path) -> Tiles:
    """Read CLAM's bare tensor, or slide2vec's tensor or array with the files that describe it."""
    vectors = _tensor(path) if path.suffix.lower() == ".pt" else _arrays(path, "features")[0]
    described = path.with_suffix(".meta.json")
    meta = json.loads(described.read_bytes()) if described.is_file() else {}
    corners = None
    if listed := _coordinates_file(path, meta.get("coordinates_npz_path")):
        corners = np.stack(_arrays(listed, "x", "y"), axis=1)
    side = _number(meta.get("tile_size_lv0"))
    spacing = _number(meta.get("requested_spacing_um"))
    pixels = _number(meta.get("requested_tile_size_px"))
    return Tiles(vectors, corners, meta.get("encoder_name"), side, spacing * pixels if spacing and pixels else None)


def _coordinates_file(path: Path, recorded: str | None) -> Path | None:
    """Look beside the features first, as the recorded path is that of the machine that wrote them."""
    name = f"{path.stem}.coordinates.npz"
    places = [path.with_name(name)]
    if recorded:
        places += [path.parent.parent / Path(recorded).parent.name / name, path.parent / recorded]
    found = next((place for place in places if place.is_file()), None)
    if recorded and not found:
        raise ValueError(f"its coordinates are missing; put {name} beside it")
    return found


def _arrays(path: Path, *names: str) -> list[NDArray[Any]]:
    with np.load(path, allow_pickle=False) as arrays:
        return [arrays[name] for name in names]


def _tensor(path: Path) -> NDArray[Any]:
    import pickle

    import torch

    try:
        tensor = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:  # torch's own message advises loading it unsafely
        tensor = None
    if not isinstance(tensor, torch.Tensor):
        raise ValueError("it holds something other than one tensor, and Python objects are never loaded")
    return tensor.detach().float().numpy()


def _text(value: object) -> str | None:
    return None if value is None else value.decode() if isinstance(value, bytes) else str(value)


def _number(value: Any) -> float | None:
    number = float("nan") if value is None else float(np.asarray(value).flat[0])
    return number if 0 < number < float("inf") else None


def as_patches(tiles: Tiles, mpp: float | None) -> SlideFeatures:
    """Put tiles in row-major order and, where their size is known and smaller, pool them into patches."""
    vectors, corners = _checked(tiles)
    side, patch_um, tile_um = tiles.side, tiles.side_um, None
    if side and mpp and not patch_um:
        patch_um = side * mpp
    if corners is not None and side and patch_um and patch_um < 0.9 * PATCH_UM:
        patch_side = side * PATCH_UM / patch_um
        vectors, cells = _pool(vectors, (corners + side / 2) // patch_side)
        corners, side, patch_um, tile_um = cells * patch_side, patch_side, PATCH_UM, patch_um
    elif corners is not None:
        order = np.lexsort(corners.T)
        vectors, corners = vectors[order], corners[order]
    if tiles.corners_in_um:
        corners, side = (corners / mpp, side / mpp) if corners is not None and side and mpp else (None, None)
    space = FeatureSpace(width=vectors.shape[1], encoder=tiles.encoder, patch_um=patch_um, tile_um=tile_um)
    return SlideFeatures(vectors, None if corners is None else corners.round().astype(np.int64), side, space)


def _checked(tiles: Tiles) -> tuple[NDArray[np.float32], NDArray[np.float64] | None]:
    vectors = np.asarray(tiles.vectors, np.float32)
    if vectors.shape == (0,):
        return vectors.reshape(0, 0), np.empty((0, 2))
    if vectors.ndim != 2 or not vectors.shape[1]:
        raise ValueError(f"its features have shape {vectors.shape}, not one row a tile")
    if tiles.corners is None:
        return vectors, None
    corners = np.asarray(tiles.corners, np.float64)
    if corners.shape != (len(vectors), 2) or not np.isfinite(corners).all():
        raise ValueError(f"its coordinates, of shape {corners.shape}, do not place its {len(vectors)} vectors")
    return vectors, corners


def _pool(vectors: NDArray[np.float32], cells: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Average the vectors of each grid cell; cells come out in row-major order."""
    if not len(vectors):
        return vectors, cells
    order = np.lexsort(cells.T)
    groups = np.split(order, np.flatnonzero(np.diff(cells[order], axis=0).any(axis=1)) + 1)
    return np.stack([vectors[group].mean(axis=0) for group in groups]), cells[[group[0] for group in groups]]
