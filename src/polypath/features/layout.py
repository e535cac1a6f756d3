"""PolyPath's own feature file: TRIDENT's layout, stamped with all that shaped it."""

import io
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from polypath.errors import FeatureError
from polypath.features.vectors import EncoderSettings, FeatureSpace, SlideFeatures
from polypath.files import atomic

FORMAT = 1
FORMAT_KEY, STAMP_KEY = "polypath_format", "polypath_stamp"


class Stamp(BaseModel):
    """How a slide's features were made. It holds nothing from the slide's header but its scale."""

    model_config = ConfigDict(frozen=True)

    key: str  # digest of the slide's bytes, the regions, the given mpp, the encoder and the two versions
    settings: EncoderSettings
    grid_version: int
    encoding_version: int
    patch_um: float
    patch_px: int
    crop_px: int
    crops: int  # a patch
    colour: str
    mpp: float
    mpp_given: bool
    regions_given: bool
    runtime: str  # with the precision; recorded, but makes nothing stale


def write_features(path: Path, vectors: NDArray[np.float32], coords: NDArray[np.int64], stamp: Stamp) -> None:
    """Write a feature file atomically."""
    content = io.BytesIO()  # HDF5 does not recover from a full disk, so it never meets one
    with h5py.File(content, "w") as file:
        file.attrs.update({FORMAT_KEY: FORMAT, STAMP_KEY: stamp.model_dump_json()})
        file.create_dataset("features", data=vectors).attrs["encoder"] = Path(stamp.settings.encoder).name
        file.create_dataset("coords", data=coords).attrs.update(
            patch_size=stamp.patch_px,
            patch_size_level0=round(stamp.patch_um / stamp.mpp),
            level0_magnification=10 / stamp.mpp,
            target_magnification=10 * stamp.patch_px / stamp.patch_um,
            overlap=0,
        )
    with atomic(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def read_stamp(file: h5py.File) -> Stamp:
    """Read the stamp of one of our files."""
    refuse_newer(int(file.attrs[FORMAT_KEY]), file.filename)
    return Stamp.model_validate_json(file.attrs[STAMP_KEY])


def refuse_newer(version: int, name: object) -> None:
    """Refuse what a later PolyPath wrote."""
    if version > FORMAT:
        raise FeatureError(f"{name} has format {version}, and this PolyPath reads format {FORMAT}. Upgrade PolyPath.")


def read_ours(file: h5py.File) -> SlideFeatures:
    """Read one of our files."""
    stamp, vectors = read_stamp(file), file["features"][()]
    settings = stamp.settings
    space = FeatureSpace(width=vectors.shape[1], encoder=settings.encoder, patch_um=stamp.patch_um, settings=settings)
    return SlideFeatures(vectors, file["coords"][()], stamp.patch_um / stamp.mpp, space)
