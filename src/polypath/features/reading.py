"""Reading any feature file."""

from pathlib import Path
from zipfile import BadZipFile

import h5py
import numpy as np

from polypath.cohort.paths import FEATURE_SUFFIXES
from polypath.errors import FeatureError
from polypath.features import foreign, layout
from polypath.features.vectors import SlideFeatures
from polypath.files import StrPath


def is_feature_file(path: Path) -> bool:
    """Tell a feature file from a slide, by its name."""
    return path.suffix.lower() in FEATURE_SUFFIXES


def read_features(path: StrPath, mpp: float | None = None) -> SlideFeatures:
    """Read a feature file, ours or another tool's. The slide's `mpp` places coordinates that are given in µm."""
    path = Path(path)
    if not path.is_file():
        raise FeatureError(f"{path}: there is no such file. Check the path.")
    try:
        if path.suffix.lower() in (".pt", ".npz"):
            features = foreign.as_patches(foreign.read_array(path), mpp)
        else:
            with h5py.File(path, locking=False) as file:  # network file systems may have no locks
                ours = layout.FORMAT_KEY in file.attrs
                features = layout.read_ours(file) if ours else foreign.as_patches(foreign.read_hdf5(file), mpp)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError, BadZipFile) as error:
        raise FeatureError(f"{path}: cannot be read as features: {error}. Make the file again.") from error
    if not np.isfinite(features.vectors).all():
        raise FeatureError(f"{path}: its features hold NaN or infinity. Make the file again.")
    return features
