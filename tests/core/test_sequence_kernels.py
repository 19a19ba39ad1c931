"""The kernels of sequences, against slow and obvious versions."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.registration import optical_flow_tvl1

from napari_superpixels import core
from napari_superpixels.core.grid.pool import Pool
from napari_superpixels.core.image.scene import raw_scene
from napari_superpixels.core.image.source import open_source
from napari_superpixels.core.sequence import change, flow
from napari_superpixels.core.sequence.motion import origins
from napari_superpixels.core.sequence.turnover import fit_regions

SHAPES = [(31, 40), (9, 14, 17)]


def scene_and_labels(shape):
    rng = np.random.default_rng(0)
    image, mask = rng.random((*shape, 2)), rng.random(shape) < 0.9
    source = open_source(image, -1, mask, spacing=(2, 1.5, 1)[: len(shape)])
    scene = raw_scene(source, Pool(1), core.fit_scaling(image))
    return scene, scene.grid.embed(core.imslic(image, 12, mask=mask), np.int32)


@pytest.mark.parametrize("shape", SHAPES)
def test_origins_follow_the_enlarged_flow(shape):
    scene, _ = scene_and_labels(shape)
    grid, block = scene.grid, np.array([len(shape) - 1, 3, 4])
    small = np.zeros(-(-np.array(grid.shape) // block))
    shifts = np.random.default_rng(1).normal(0, 20, (len(shape), *small.squeeze().shape))
    found = origins(scene, small, small, block, lambda *_: shifts)

    steps, places = block[-len(shape) :], np.indices(shape)
    at = [(place + 0.5) / step - 0.5 for place, step in zip(places, steps, strict=True)]
    expected = grid.first
    for axis, stride in enumerate(grid.strides[-len(shape) :]):
        shift = steps[axis] * ndimage.map_coordinates(shifts[axis], at, order=1, mode="nearest")
        expected += stride * np.clip(places[axis] + np.rint(shift), 0, shape[axis] - 1)
    np.testing.assert_array_equal(grid.inner(found).reshape(shape), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_seeds_are_the_most_typical_pixels(shape):
    scene, labels = scene_and_labels(shape)
    labels[labels == 3] = 0
    looks, last = scene.features[::-1].copy(), labels.max()
    fit = fit_regions(scene, labels, looks, last, 12)
    assert fit.sizes[3] == 0
    for label in np.unique(labels)[1:]:
        pixels = np.flatnonzero(labels == label)
        places = scene.grid.coordinates(pixels) * scene.grid.spacing * 10 / scene.pitch(12)
        now, before = (np.hstack([places, each[:, pixels].T]) for each in (scene.features, looks))
        assert fit.sizes[label] == len(pixels)
        np.testing.assert_allclose(fit.means[label], now.mean(axis=0), rtol=1e-5)
        assert fit.seeds[label] == pixels[((now - before.mean(axis=0)) ** 2).sum(axis=1).argmin()]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_sums_of_change(shape):
    scene, labels = scene_and_labels(shape)
    (now, before), known = scene.features, labels > 0
    assert change._moments(now, known) == pytest.approx((now[known].mean(), now[known].std()))

    ordinary = known.copy()
    change._drop_outliers(9 * now - 400, ordinary)
    np.testing.assert_array_equal(ordinary, known & (np.abs(9 * now - 450) < 200))

    squares, products, roughness = np.zeros((3, len(now)), np.float32)
    gain, offset = np.array([[1.5], [3]])
    change._compare(now[None], before[None], gain, offset, squares, products, roughness)
    sums = np.zeros((labels.max() + 1, 3))
    change._sum_by_label(labels, products, roughness, sums)
    difference = now - 1.5 * before - 3
    np.testing.assert_allclose(squares[known], difference[known] ** 2, rtol=1e-4, atol=1e-3)
    columns = (None, difference[:-1] * difference[1:], np.diff(now) ** 2)
    expected = [np.bincount(labels[:-1] * known[1:], each, len(sums)) for each in columns]
    np.testing.assert_allclose(sums[1:], np.transpose(expected)[1:], rtol=1e-3)


@pytest.mark.parametrize(("shape", "shift"), [((70, 90), (2.5, -4)), ((16, 24, 22), (1, 0, -0.5))])
def test_the_flow_is_that_of_scikit_image(shape, shift):
    reference = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    reference /= np.ptp(reference)
    moving = ndimage.shift(reference, shift, mode="nearest")
    found, slow = (
        flow.default_flow(reference, moving),
        optical_flow_tvl1(reference, moving, num_warp=4, num_iter=15),
    )
    assert np.median(found.reshape(len(shape), -1), axis=1) == pytest.approx(shift, abs=0.1)
    # With a single level, the steps are the same.
    assert np.abs(found - slow).mean() < (0.05 if min(shape) > 32 else 1e-4)
