import gc

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from polypath.cohort.parts import SlideSource
from polypath.slides.slide import Slide
from polypath.web.tiles import Pictures
from tests.web.studies import pattern


@pytest.fixture
def source(drawn_archive):
    return SlideSource(drawn_archive / "slides/S24-gastritis-1.svs")  # 1300 x 900


@pytest.mark.parametrize(("level", "columns", "rows"), [(0, 3, 2), (1, 2, 1), (2, 1, 1)])
def test_a_levels_tiles_join_into_the_slide(source, level, columns, rows):
    pictures = Pictures()
    tiles = [[pictures.jpeg(source, "tile", level, i, j) for i in range(columns)] for j in range(rows)]
    joined = np.vstack([np.hstack([imagecodecs.jpeg8_decode(tile) for tile in row]) for row in tiles])
    expected = np.asarray(Image.fromarray(pattern()).reduce(2**level))
    assert joined.shape == expected.shape
    assert np.abs(joined.astype(int) - expected).mean() < 1.5
    assert pictures.jpeg(source, "tile", level, columns, 0) is None
    assert pictures.jpeg(source, "tile", level, 0, rows) is None


def test_there_is_no_level_past_the_one_that_fits_a_tile(source):
    assert Pictures().jpeg(source, "tile", 3, 0, 0) is None
    assert Pictures().jpeg(source, "tile", 10**12, 0, 0) is None


def test_open_slides_are_bounded_and_one_in_use_stays_open(source, monkeypatch):
    gc.collect()
    closed, close = [], Slide.close
    monkeypatch.setattr(Slide, "close", lambda slide: (closed.append(slide.mpp), close(slide)))
    pictures = Pictures()
    in_use = pictures.pyramid(source)
    for number in range(100):
        pictures.pyramid(SlideSource(source.path, mpp=0.6 + number / 1000))
    assert len(closed) == 100 - 64
    assert in_use.tile(0, 0, 0).shape == (512, 512, 3)
