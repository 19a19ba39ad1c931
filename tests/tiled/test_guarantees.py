"""The guarantees of the methods hold for the whole of a tiled array."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

from napari_superpixels import core, tiled
from napari_superpixels.core.methods.specks import region_count


def blobs(shape, seed=0, sigma=3):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)


def assert_guarantees(labels, n_segments, usable=None):
    usable = np.ones(labels.shape, bool) if usable is None else usable
    count = region_count(n_segments, np.bincount(ndimage.label(usable)[0].ravel())[1:])
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels > 0, usable)
    np.testing.assert_array_equal(np.unique(labels[usable]), np.arange(1, count + 1))
    assert label(labels, connectivity=1).max() == count


@pytest.mark.parametrize("method", core.METHODS)
@pytest.mark.parametrize("n_segments", [1, 5, 400])
@pytest.mark.parametrize(("shape", "tile"), [((100, 130), 40), ((24, 30, 26), 14)])
def test_count_and_connectivity(method, n_segments, shape, tile):
    labels = tiled.segment(blobs(shape), n_segments, method, tile=tile)
    assert isinstance(labels, da.Array)
    assert min(labels.numblocks) > 1
    assert_guarantees(labels.compute(), n_segments)


@pytest.mark.parametrize("seed", range(40))
def test_random_masks_holes_and_tiles(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 20, 3) if seed % 3 == 0 else rng.integers(1, 80, 2))
    image = blobs(shape, seed)
    image[rng.random(shape) < rng.choice([0, 0.05])] = np.nan
    mask = blobs(shape, seed + 100, rng.choice([0, 1, 4])) > rng.choice([-9, -0.05, 0, 0.1])
    depth = rng.integers(0, 4, shape) if seed % 2 else None
    n_segments = int(rng.choice([1, 3, 30, 200, 10_000]))
    labels = tiled.segment(
        da.from_array(image, chunks=tuple(rng.integers(8, 30, len(shape)))),
        n_segments,
        list(core.METHODS)[rng.integers(3)],
        channel_axis=None,
        mask=mask,
        depth=depth,
        spacing=rng.choice([1, 1, 3.5], len(shape)),
        tile=tuple(np.array(shape) // rng.integers(1, 4, len(shape)) + 1),
    )
    assert_guarantees(labels.compute(), n_segments, mask & np.isfinite(image))


@pytest.mark.parametrize("n_segments", [1, 7, 31, 60])
def test_one_island_that_cuts_turn_into_slivers(n_segments):
    mask = np.zeros((60, 60), bool)
    mask[::2] = mask[:, 0] = True
    labels = tiled.segment(blobs(mask.shape), n_segments, mask=mask, tile=20)
    assert_guarantees(labels.compute(), n_segments, mask)


def test_nothing_usable():
    assert not tiled.segment(np.full((40, 40), np.nan), 9, tile=16).compute().any()


def test_masked_array():
    image = np.ma.masked_greater(blobs((60, 60)), 0.1)
    assert_guarantees(tiled.segment(image, 150, tile=30).compute(), 150, ~image.mask)


@pytest.mark.parametrize("n_segments", [6, 500])
def test_same_labels_for_any_workers_chunks_and_layout(n_segments):
    image = blobs((90, 100, 2))
    before = image.copy()
    labels = tiled.segment(image, n_segments, tile=32, workers=1).compute(scheduler="sync")
    other = da.from_array(np.asfortranarray(np.moveaxis(image, -1, 0)), chunks=(1, 17, 45))
    again = tiled.segment(other, n_segments, tile=32, channel_axis=0, workers=3)
    np.testing.assert_array_equal(again.compute(num_workers=4), labels)
    np.testing.assert_array_equal(image, before)


def test_a_random_start_is_drawn_once():
    labels = tiled.segment(blobs((64, 64)), 200, tile=32, init="random", rng=None)
    np.testing.assert_array_equal(labels.compute(), labels.compute())


@pytest.mark.parametrize("method", core.METHODS.values())
def test_one_tile_gives_the_untiled_labels(method):
    image = blobs((50, 60, 3))
    np.testing.assert_array_equal(tiled.segment(image, 20, method), method(image, 20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_segments": 0}, "n_segments"),
        ({"method": "slic"}, "method"),
        ({"tile": (8, 8, 8)}, "tile"),
        ({"tile": 1}, "at least 256 pixels"),
        ({"array": np.broadcast_to(1, (10**4, 10**4)), "tile": 16}, "100,000 tiles. Use a larger"),
        ({"array": np.broadcast_to(np.uint8(1), (10**9, 10**9)), "tile": None}, "100,000 tiles"),
        ({"checkpoint": True}, "checkpoint"),
        ({"mask": np.ones((3, 3))}, "mask"),
        ({"depth": -np.ones((40, 40))}, "depth"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"compactness": -1}, "compactness"),
        ({"seeds": [[1, 1]]}, "seeds"),
        ({"colour": True}, "colour"),
        ({"progress": 1}, "progress"),
        ({"array": np.ones((3, 40, 40))}, "channel_axis=0"),
        ({"array": np.ones((0, 40))}, "empty"),
        ({"array": np.ones((40, 40), complex)}, "complex"),
    ],
)
def test_bad_input_is_refused_at_the_call(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tiled.segment(**{"array": np.ones((40, 40)), "tile": 20} | options)


@pytest.mark.parametrize("kind", ["stray pixels", "holes"])
def test_specks_do_not_starve_the_main_part(kind):
    rng = np.random.default_rng(0)
    mask = rng.random((300, 300)) < (0.01 if kind == "stray pixels" else 0.75)
    if kind == "stray pixels":
        mask[40:260, 40:260] = True
    labels = tiled.segment(blobs(mask.shape), 100, mask=mask, tile=150).compute()
    assert_guarantees(labels, 100, mask)
    islands = ndimage.label(mask)[0]
    main = islands == np.bincount(islands[mask]).argmax()
    sizes = np.bincount(labels[main])
    assert np.count_nonzero(sizes > 0.1 * main.sum() / 100) >= 80
