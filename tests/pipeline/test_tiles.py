"""Work in tiles gives what it gives on the whole frame."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

from napari_superpixels.pipeline import as_picture, tiles
from napari_superpixels.pipeline.tiles import Resources


@pytest.fixture(params=[(70, 90), (20, 30, 25)])
def mask(request):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=request.param), 1.5) > 0.03


def test_each_tile_sees_its_halo(mask):
    def widened(part, more):
        return ndimage.maximum_filter(part.pixels[..., 0] + more, 5).astype(np.int32)

    frame, more = as_picture(mask, channel_axis=None), 2 * np.flip(mask)
    lazy = tiles.map_frame(widened, frame, (2,) * mask.ndim, Resources(tile=[16]), more=more)
    np.testing.assert_array_equal(lazy, widened(frame, more))


def test_pieces_are_counted_and_numbered_once(mask, monkeypatch, tmp_path):
    monkeypatch.setattr(tiles, "TILE_PIXELS", 12**3)
    expected, count = ndimage.label(mask)
    assert tiles.count_pieces(da.from_array(mask)) == tiles.count_pieces(mask) == count
    frame, resources = as_picture(mask, channel_axis=None), Resources(checkpoint=tmp_path)
    lazy, found = tiles.label_frame(
        lambda _, x: ndimage.label(x)[0], frame, mask, (1,), resources, bool
    )
    assert lazy.npartitions > 1
    assert found == count == np.unique([expected[mask], lazy.compute()[mask]], axis=1).shape[1]
