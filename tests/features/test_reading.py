import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from polypath.errors import FeatureError
from polypath.features.reading import read_features
from polypath.features.vectors import EncoderSettings, FeatureSpace

FORMAT_1 = Path(__file__).parents[1] / "fixtures/features-v1.h5"

# Tiles of 128 µm (256 px at 20X), column by column, over 2 x 2 patches. A tile's vector is its patch's number.
CORNERS = np.array([(x, y) for x in range(0, 3072, 256) for y in range(0, 3072, 256)])
VECTORS = np.stack([CORNERS[:, 1] // 1536 * 2 + CORNERS[:, 0] // 1536, CORNERS[:, 0] % 1536 / 256], axis=1)


def write(path, datasets, attributes=None):
    with h5py.File(path, "w") as file:
        for name, data in datasets.items():
            file[name] = data
        for name, values in (attributes or {}).items():
            file[name].attrs.update(values)
    return path


def trident(folder):
    geometry = {"patch_size": 256, "patch_size_level0": 256, "level0_magnification": 20, "target_magnification": 20}
    attributes = {"features": {"encoder": "uni"}, "coords": geometry}
    return write(folder / "a.h5", {"features": VECTORS, "coords": CORNERS}, attributes)


def stamp(folder):
    attributes = {"/": {"extractor": "uni", "unit": "um", "tile_size_um": 128.0, "tile_size_px": 224}}
    return write(folder / "a.h5", {"feats": VECTORS.astype("f2"), "coords": CORNERS / 2}, attributes)


def atlaspatch(folder):
    coords = np.hstack([CORNERS, np.tile([256, 256, 0], (len(CORNERS), 1))])
    attributes = {"/": {"patch_size_level0": 256, "mpp": 0.5}}
    return write(folder / "a.h5", {"features/uni": VECTORS, "coords": coords}, attributes)


def slide2vec(folder):
    for name in ("tiles", "tile_embeddings"):
        (folder / name).mkdir()
    np.savez(folder / "tile_embeddings/S.1.npz", features=VECTORS)
    np.savez(folder / "tiles/S.1.coordinates.npz", x=CORNERS[:, 0], y=CORNERS[:, 1])
    meta = {"encoder_name": "uni", "requested_spacing_um": 0.5, "requested_tile_size_px": 256, "tile_size_lv0": 256}
    meta["coordinates_npz_path"] = "/another/machine/tiles/S.1.coordinates.npz"
    (folder / "tile_embeddings/S.1.meta.json").write_text(json.dumps(meta))
    return folder / "tile_embeddings/S.1.npz"


@pytest.mark.parametrize("tool", [trident, stamp, atlaspatch, slide2vec])
def test_small_tiles_are_pooled_into_patches_in_row_major_order(tmp_path, tool):
    features = read_features(tool(tmp_path), mpp=0.5)
    assert features.vectors.tolist() == [[0, 2.5], [1, 2.5], [2, 2.5], [3, 2.5]]
    assert features.coords.tolist() == [[0, 0], [1536, 0], [0, 1536], [1536, 1536]]
    assert features.patch_size_level0 == 1536
    assert features.space == FeatureSpace(width=2, encoder="uni", patch_um=768, tile_um=128)


def test_microns_are_never_passed_off_as_pixels(tmp_path):
    features = read_features(stamp(tmp_path))
    assert (features.coords, len(features.vectors)) == (None, 4)


def test_tiles_of_unknown_size_are_only_sorted(tmp_path):
    features = read_features(write(tmp_path / "clam.h5", {"features": CORNERS, "coords": CORNERS}))
    assert features.coords[:2].tolist() == [[0, 0], [256, 0]]
    assert features.vectors.tolist() == features.coords.tolist()
    assert features.space == FeatureSpace(width=2)


def test_a_tensor_is_read_and_an_object_is_not(tmp_path):
    import torch

    torch.save(torch.ones(3, 4, dtype=torch.bfloat16), tmp_path / "a.pt")
    assert read_features(tmp_path / "a.pt").vectors.tolist() == [[1] * 4] * 3
    torch.save(Path("an object"), tmp_path / "b.pt")
    with pytest.raises(FeatureError, match="objects are never loaded"):
        read_features(tmp_path / "b.pt")


def test_a_blank_slide_of_trident_fits_any_model(tmp_path):
    features = read_features(write(tmp_path / "a.h5", {"features": np.empty(0), "coords": np.empty(0)}))
    assert len(features.vectors) == 0
    FeatureSpace(width=8, encoder="uni").require(features.space, "a.h5")


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        ({"features": [[1, np.nan]]}, "NaN"),
        ({"features": [1.0, 2.0]}, "one row a tile"),
        ({"features": VECTORS, "coords": CORNERS[1:]}, "do not place"),
        ({"coords": CORNERS}, "no dataset"),
        ({"features/uni": VECTORS, "features/conch": VECTORS}, "2 encoders"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, datasets, cause):
    with pytest.raises(FeatureError, match=rf"bad\.h5.*{cause}"):
        read_features(write(tmp_path / "bad.h5", datasets))


def test_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    features = read_features(FORMAT_1)
    assert features.vectors.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert features.coords.tolist() == [[0, 0], [1536, 0]]
    assert (features.patch_size_level0, features.space.settings.encoder) == (1536, "example/encoder")
    with h5py.File(shutil.copy(FORMAT_1, tmp_path / "a.h5"), "r+") as file:
        file.attrs["polypath_format"] = 2
    with pytest.raises(FeatureError, match="Upgrade"):
        read_features(tmp_path / "a.h5")


def test_public_features_with_no_coordinates(public_data):
    features = read_features(min((public_data / "tcga/features").iterdir()))
    assert (features.coords, features.space.width, features.vectors.dtype) == (None, 192, np.float32)


def ours(**changes):
    settings = EncoderSettings(**{"encoder": "a/b", "weights": "1" * 32, **changes})
    return FeatureSpace(width=8, encoder=settings.encoder, patch_um=768, settings=settings)


def theirs(**changes):
    return FeatureSpace(**{"width": 8, "encoder": "uni", "patch_um": 768, "tile_um": 128, **changes})


@pytest.mark.parametrize(
    ("model", "file", "difference"),
    [
        (theirs(), theirs(encoder="conch"), "'conch', not .*'uni'"),
        (theirs(), theirs(encoder=None), "unnamed encoder"),
        (theirs(), theirs(width=9), "width 9, not 8"),
        (theirs(), theirs(tile_um=256), "256 µm .* not .*128 µm"),
        (ours(), ours(int8=True), "int8"),
        (ours(), ours(weights="2" * 32), "22222222.*11111111"),
        (ours(), theirs(encoder="a/b", tile_um=None), "another tool"),
    ],
)
def test_features_from_another_space_are_refused_with_what_differs(model, file, difference):
    with pytest.raises(FeatureError, match=rf"x\.h5.*{difference}"):
        model.require(file, "x.h5")


def test_a_moved_encoder_and_another_scanner_are_the_same_space():
    ours().require(ours(encoder="/models/b"), "x.h5")
    theirs().require(theirs(tile_um=119), "x.h5")
