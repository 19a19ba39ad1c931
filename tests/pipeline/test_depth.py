"""Depth maps as cameras and phones save them."""

import numpy as np
import pytest
import tifffile

from napari_superpixels import pipeline
from napari_superpixels.core.image.depth import is_known

SHAPE, STEP = (48, 64), 30  # the near, red surface ends at this column


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("colour.tif", colour())


def colour():
    is_near = np.indices(SHAPE)[1, ..., None] < STEP
    return np.where(is_near, (200, 40, 40), (40, 40, 200)).astype(np.uint8)


def depth(hole=65_535):
    values = np.where(np.indices(SHAPE)[1] < STEP, 1000, 3000).astype(np.uint16)
    values[8:16, 8:16] = hole
    return values


def test_a_small_map_is_enlarged_along_the_edge_and_keeps_its_holes():
    tifffile.imwrite("small.tif", depth()[2::4, 2::4])
    picture = pipeline.open_picture("colour.tif", depth="small.tif")
    np.testing.assert_allclose(picture.depth, depth(hole=0), rtol=0.01)


def test_each_frame_of_a_movie_is_enlarged():
    small = depth()[2::4, 2::4]
    frames, depths = np.stack([colour()] * 3), np.stack([small, 0 * small, small // 1000])
    enlarged = pipeline.as_picture(frames, axes="TYXC", depth=depths).loaded().depth
    np.testing.assert_allclose(enlarged[:, 40, STEP], [3000, 0, 3], rtol=0.01)


@pytest.mark.parametrize(("pixel_size", "shrunk"), [(2, 1), (2, 4), (8, 4)])
def test_depth_fits_an_image_that_is_read_at_a_coarser_size(pixel_size, shrunk):
    tifffile.imwrite("depth.tif", depth()[::shrunk, ::shrunk])
    reading = pipeline.Reading(pixel_size=pixel_size)
    values = np.asarray(pipeline.open_picture("colour.tif", reading, depth="depth.tif").depth)
    assert values.shape == (48 // pixel_size, 64 // pixel_size)
    assert set(values[is_known(values)].round(-2)) == {1000, 3000}


@pytest.mark.parametrize("shape", [(12, 12), (16, 12), (96, 128)])
def test_a_map_of_another_view_is_refused(shape):
    with pytest.raises(ValueError, match="same ratio of height to width"):
        pipeline.as_picture(colour(), depth=np.ones(shape))


@pytest.mark.parametrize("pixel_size", [None, 3])
@pytest.mark.parametrize("nodata", [None, "7"])
@pytest.mark.parametrize("as_channel", [False, True])
def test_holes_at_the_top_of_the_type_stay_holes(pixel_size, nodata, as_channel):
    tags = [(42113, "s", 0, nodata, False)] if nodata else []
    values = np.dstack([colour(), depth()]) if as_channel else depth()
    tifffile.imwrite("depth.tif", values, extratags=tags, photometric="rgb" if as_channel else None)
    reading = pipeline.Reading(pixel_size=pixel_size)
    if as_channel:
        picture = pipeline.open_picture("depth.tif", reading)
    else:
        picture = pipeline.open_picture("colour.tif", reading, depth="depth.tif")
    table = pipeline.measure(picture, np.ones(picture.shape, int))
    assert (table["min_depth"], table["max_depth"]) == (1000, 3000)
