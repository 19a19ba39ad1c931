"""Each kernel against a slow, obvious version."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from napari_superpixels.classify.features import filters
from napari_superpixels.classify.features.description import Described
from napari_superpixels.classify.model import pixel_classes as borders
from napari_superpixels.classify.model.learner import Examples, fit_learner
from napari_superpixels.classify.objects import basins
from napari_superpixels.core.grid.pool import Pool

SHAPES = pytest.mark.parametrize("shape", [(1, 23, 31), (7, 9, 12), (1, 1, 9), (2, 3, 1)])


def noise(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@SHAPES
def test_blur(shape):
    expected = ndimage.gaussian_filter(noise(shape), (0.8, 2, 3), truncate=3)[:, ::2, ::4]
    np.testing.assert_allclose(
        filters.blur(noise(shape), (0.8, 2, 3), (1, 2, 4)), expected, 0, 1e-5
    )


@SHAPES
def test_extremes(shape):
    values = noise(shape)
    low, high = filters.extremes(values, values, (0, 1, 2), (1, 2, 3))
    np.testing.assert_equal(low, ndimage.minimum_filter(values, (1, 3, 5))[:, ::2, ::3])
    np.testing.assert_equal(high, ndimage.maximum_filter(values, (1, 3, 5))[:, ::2, ::3])


def test_shapes_of_a_quadratic():
    z, y, x = np.indices((5, 5, 5)) - 2.0
    values = (7 + 2 * z + 3 * y + 6 * x + 4 * z * z + y * y + 3 * x * y - 2 * x * x).astype("f")
    table = filters.shape_table(filters.Level(values, np.ones(3, int), np.full(3, 2.0)))
    low, high = np.linalg.eigvalsh([[2, 3], [3, -4]])
    np.testing.assert_allclose(table[2, 2, 2], [7, 2 * 7, 4 * high, 4 * low, 4 * 8], 1e-5)


def test_region_sums():
    rows = np.random.default_rng(0).integers(5, size=(3, 8, 7), dtype=np.int32)
    table, expected = noise((3, 4, 2, 2)), np.zeros((5, 2))
    for z, y, x in np.ndindex(rows.shape):
        expected[rows[z, y, x]] += table[z, min(int(y / 2 + 0.5), 3), min(int(x / 4 + 0.5), 1)]
    np.testing.assert_allclose(filters.region_sums(rows, 5, table, (1, 2, 4)), expected)


@SHAPES
def test_distances(shape):
    mask, sizes = noise(shape) > -1.3, np.array([3, 0.7, 1])
    mask.flat[0] = False
    expected = ndimage.distance_transform_edt(mask, sizes)
    np.testing.assert_allclose(basins.distances(mask, sizes), expected, 1e-5)


@SHAPES
def test_hills(shape):
    heights = np.maximum(noise(shape) + 1, 0)
    labels, peaks, pairs, passes = basins.hills(heights, np.ones(3))
    expected = {}
    for here in map(tuple, np.argwhere(heights)):
        steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
        around = [tuple(p) for p in here + steps if (p >= 0).all() and (p < shape).all()]
        higher = [labels[there] for there in around if heights[there] > heights[here]]
        assert labels[here] in higher if higher else heights[here] == peaks[labels[here]]
        for there in around:
            if labels[here] < labels[there]:
                pair = (labels[here], labels[there])
                expected[pair] = max(expected.get(pair, 0), min(heights[here], heights[there]))
    assert dict(zip(map(tuple, pairs), passes, strict=True)) == expected
    assert (np.diff(passes) <= 0).all()


@pytest.mark.parametrize("count", [2, 3])
def test_the_learner_is_scikit_learns(count):
    features, classes = noise((600, 6)), np.arange(120) % count
    features[:120, 0] += classes
    known = features[:120]
    learner = fit_learner(Examples(known, classes, np.ones(120)))
    forest = ExtraTreesClassifier(50, max_features=0.3, random_state=0).fit(known, classes)
    standard = (features - known.mean(axis=0)) / known.std(axis=0)
    line = LogisticRegression(C=0.05).fit(standard[:120], classes)
    expected = 0.6 * forest.predict_proba(features) + 0.4 * line.predict_proba(standard)
    np.testing.assert_allclose(learner.probabilities(features, Pool()), expected, atol=1e-3)


def test_borders_move_from_the_regions_onto_the_edge():
    x = np.indices((1, 30, 40))[2]
    guide = (x < 21).astype(np.float32)
    described = Described(1 + (x >= 20), None, [guide], np.array([np.inf, 1, 1]), None, False)
    probabilities = np.array([[0, 1], [0.8, 0.2], [0.2, 0.8]], np.float32)
    columns, doubt = borders.pixel_classes(described, probabilities, 1, 1.0, Pool())
    np.testing.assert_equal(columns == 0, x < 21)
    np.testing.assert_allclose(doubt[..., [0, -1]], 1 - (0.8 - 0.2), atol=1e-5)
