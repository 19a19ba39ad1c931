"""Each kernel against a slow, obvious version."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage, special
from sklearn.linear_model import LogisticRegression

from napari_superpixels.classify.features import filters
from napari_superpixels.classify.features.exposure import measure_exposure
from napari_superpixels.classify.features.guides import SIDES, Guides
from napari_superpixels.classify.features.light import own_levels
from napari_superpixels.classify.features.spec import make_frame
from napari_superpixels.classify.learn import pixel_classes
from napari_superpixels.classify.learn.forest import grow_forest
from napari_superpixels.classify.learn.learner import fit_line
from napari_superpixels.classify.objects import basins
from napari_superpixels.classify.objects.parts import Parts
from napari_superpixels.core.grid.pool import Pool

FLAT = np.array([np.inf, 1, 1])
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


def test_region_means():
    rows = np.random.default_rng(0).integers(5, size=(3, 8, 7), dtype=np.int32)
    table, expected = noise((3, 4, 2, 2)), np.zeros((5, 2))
    for z, y, x in np.ndindex(rows.shape):
        expected[rows[z, y, x]] += table[z, min(int(y / 2 + 0.5), 3), min(int(x / 4 + 0.5), 1)]
    found = filters.RegionMeans(rows).table(table, np.array([1, 2, 4]))
    np.testing.assert_allclose(found, expected.T / np.bincount(rows.ravel()), atol=1e-6)


@SHAPES
def test_distances(shape):
    mask, sizes = noise(shape) > -1.3, np.array([3, 0.7, 1])
    mask.flat[0] = False
    expected = ndimage.distance_transform_edt(mask, sizes)
    np.testing.assert_allclose(basins.distances(mask, sizes), expected, 1e-5)


@SHAPES
def test_hills(shape):
    heights = np.maximum(noise(shape) + 1, 0)
    labels, steps = (
        basins.hills(heights, np.ones(3)),
        np.vstack([np.eye(3), -np.eye(3)]).astype(int),
    )
    peaks = []
    for here in map(tuple, np.argwhere(heights)):
        around = [tuple(p) for p in here + steps if (p >= 0).all() and (p < shape).all()]
        higher = [labels[there] for there in around if heights[there] > heights[here]]
        assert labels[here] in higher or not higher
        peaks += [] if higher else [labels[here]]
    assert sorted(peaks) == list(range(1, labels.max() + 1))
    np.testing.assert_equal(labels > 0, heights > 0)


@pytest.mark.parametrize("shape", [(1, 13, 17), (5, 6, 7)])
def test_parts_and_their_borders(shape):
    rng, sizes = np.random.default_rng(0), np.array([2 if shape[0] > 1 else np.inf, 1, 0.5])
    labels = rng.integers(5, size=shape, dtype=np.int32)
    heights, tone = rng.random((2, *shape), np.float32)
    parts, sides = Parts.of(labels, heights, tone, sizes), np.where(np.isinf(sizes), 1, sizes)
    ids, inner = [1, 2, 3, 4], np.zeros(shape, bool)
    inner[slice(1, -1) if shape[0] > 1 else 0, 1:-1, 1:-1] = True
    for found, expected in (
        (parts.areas, ndimage.sum(np.full(shape, sides.prod()), labels, ids)),
        (parts.peaks, ndimage.maximum(heights, labels, ids)),
        (parts.tones, ndimage.mean(tone, labels, ids)),
        (parts.textures, [tone[labels == i].std() for i in ids]),
        (parts.at_frame, ndimage.sum(~inner, labels, ids)),
    ):
        np.testing.assert_allclose(found[1:], expected, 1e-5)
    lengths, passes = np.zeros((2, 5, 5))
    for here, axis in product(np.ndindex(shape), range(3)):
        there = tuple(here + np.eye(3, dtype=int)[axis])
        if there[axis] < shape[axis] and labels[here] != labels[there]:
            pair = tuple(sorted((labels[here], labels[there])))
            lengths[pair] += sides.prod() / sides[axis]
            passes[pair] = max(passes[pair], min(heights[here], heights[there]))
    np.testing.assert_allclose(parts.borders[0], lengths[*parts.pairs])
    np.testing.assert_allclose(parts.passes, passes[*parts.pairs])
    assert len(parts.passes) == np.count_nonzero(lengths)


def test_an_ellipse_is_regular_and_a_square_less_so():
    y, x = np.indices((1, 90, 200))[1:] - 45.0
    labels = (np.hypot((x + y) / 50, (x - y) / 20) < 1) + 2 * ((abs(y) < 30) & (abs(x - 110) < 30))
    zeros = np.zeros(labels.shape, np.float32)
    parts = Parts.of(labels.astype(np.int32), zeros, zeros, FLAT)
    square = np.sqrt(np.log(np.pi / 3))
    np.testing.assert_allclose(parts.irregularity(np.array([1, 2])), [0, square], atol=0.05)


@pytest.mark.parametrize("count", [2, 3])
def test_the_trees_obey_their_examples_and_vote_as_they_are_written(count):
    features, classes = noise((600, 6)), np.arange(120) % count
    features[:120, 0] += classes
    forest = grow_forest(features[:120], classes, np.ones(120, "f"), np.ones(120), Pool())
    shares = forest.shares(features)
    np.testing.assert_equal(shares[:120], np.eye(count)[classes])

    def vote(row, node):
        while (column := forest.columns[node]) >= 0:
            node = forest.children[node, int(row[column] > forest.thresholds[node])]
        return forest.votes[node]

    for row, found in zip(features[120:200], shares[120:200], strict=True):
        votes = np.array([vote(row, root) for root in forest.roots])
        asked = votes[:12] if votes[:12].mean(axis=0).max() == 1 else votes
        np.testing.assert_allclose(found, asked.mean(axis=0), atol=1e-6)
    assert shares[features[:, 0] > 1.5, -1].mean() > shares[features[:, 0] < 0, -1].mean() + 0.2


def test_the_regression_is_scikit_learns():
    features, classes = noise((120, 6)), np.arange(120) % 3
    features[:, 0] += classes
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    expected = LogisticRegression(C=1 / 20).fit(standard, classes).predict_proba(standard)
    odds = fit_line(features, classes, np.ones(120, "f"), stiffness=20).log_odds(features)
    np.testing.assert_allclose(special.softmax(odds, axis=1), expected, atol=5e-3)


def guides_of(image):
    frame = make_frame([image], FLAT, None, None, colour=False)
    return Guides(frame, own_levels(measure_exposure([frame])))


def test_means_in_windows():
    guides, inside = guides_of(noise((40, 50))), noise((1, 40, 50)) > 0.3
    for found, values in zip(
        guides.around(inside), (inside, inside * guides.values[0]), strict=True
    ):
        cells = values[0].reshape(20, 2, 25, 2).mean(axis=(1, 3))
        expected = ndimage.gaussian_filter(cells, SIDES / 2, truncate=3)
        np.testing.assert_allclose(found[0], expected, atol=1e-5)


@pytest.mark.parametrize("border", [20, 22])
def test_borders_move_from_the_regions_onto_the_edge(border):
    x = np.indices((1, 30, 40))[2]
    shares = filters.blur(np.where(x < border, 0.8, 0.2), (0, 1, 1))
    lead = pixel_classes.plain_lead(guides_of(1.0 * (x[0] < 21)), x < border, shares, 1 - shares)
    np.testing.assert_equal(lead > 0, x < 21)
    np.testing.assert_allclose(lead[0, :, [0, -1]].T, [[0.6, -0.6]] * 30, atol=1e-3)


def test_ranks():
    leads, winners = noise((4, 50)), np.zeros(50, np.uint8)
    best, second = leads[0].copy(), np.full(50, -np.inf, np.float32)
    for column in (1, 2, 3):
        pixel_classes.rank(leads[column], column, winners, best, second)
    np.testing.assert_equal((winners, second, best), (leads.argmax(0), *np.sort(leads, 0)[2:]))
