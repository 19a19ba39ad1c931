"""Each kernel against a slow, obvious version."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage, special
from sklearn.linear_model import LogisticRegression

from napari_superpixels.classify import filters
from napari_superpixels.classify.features import pixels
from napari_superpixels.classify.features.edges import SIDES, Edges
from napari_superpixels.classify.learn import classifier, joins, network
from napari_superpixels.classify.learn.forest import grow_forest
from napari_superpixels.classify.learn.regions import fit_regression
from napari_superpixels.classify.objects import basins
from napari_superpixels.classify.objects.parts import Parts
from napari_superpixels.classify.objects.splitting import JoinWeights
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
    np.testing.assert_allclose(table[:, 2, 2, 2], [7, 2 * 7, 4 * high, 4 * low, 4 * 8], 1e-5)


def test_region_means():
    rows = np.random.default_rng(0).integers(5, size=(3, 8, 7), dtype=np.int32)
    table, expected = noise((3, 4, 2, 2)), np.zeros((5, 2))
    for z, y, x in np.ndindex(rows.shape):
        expected[rows[z, y, x]] += table[z, min(int(y / 2 + 0.5), 3), min(int(x / 4 + 0.5), 1)]
    found = filters.RegionMeans(rows).table(np.moveaxis(table, -1, 0).copy(), np.array([1, 2, 4]))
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
    ids = [1, 2, 3, 4]
    for found, expected in (
        (parts.areas, ndimage.sum(np.full(shape, sides.prod()), labels, ids)),
        (parts.peaks, ndimage.maximum(heights, labels, ids)),
        (parts.tones, ndimage.mean(tone, labels, ids)),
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
    odds = fit_regression(features, classes, np.ones(120, "f"), stiffness=20).log_odds(features)
    np.testing.assert_allclose(special.softmax(odds, axis=1), expected, atol=5e-3)


def test_means_in_windows():
    edges, inside = Edges([noise((1, 40, 50))], FLAT), noise((1, 40, 50)) > 0.3
    windows = edges.windows(edges.values, inside)
    for found, values in zip(windows, (inside, inside * edges.values[0]), strict=True):
        cells = values[0].reshape(20, 2, 25, 2).mean(axis=(1, 3))
        expected = ndimage.gaussian_filter(cells, SIDES / 2, truncate=3)
        np.testing.assert_allclose(found[0], expected, atol=1e-5)


@pytest.mark.parametrize("border", [20, 22])
def test_borders_move_from_the_regions_onto_the_edge(border):
    x = np.indices((1, 30, 40))[2]
    margins = filters.blur(np.where(x < border, 0.6, -0.6), (0, 1, 1))
    Edges([1.0 * (x < 21)], FLAT).pull(margins, x < border)
    np.testing.assert_equal(margins > 0, x < 21)
    np.testing.assert_allclose(margins[0, :, [0, -1]].T, [[0.6, -0.6]] * 30, atol=1e-3)


@SHAPES
@pytest.mark.parametrize("steps", [(1, 1, 1), (2, 4, 2)])
def test_a_coarse_table_is_interpolated_linearly(shape, steps):
    table = noise((2, *-(-np.array(shape) // steps)))
    places = np.indices(shape) / np.reshape(steps, (3, 1, 1, 1))
    expected = [ndimage.map_coordinates(x, places, order=1, mode="nearest") for x in table]
    for z, top in product(range(shape[0]), (0, shape[1] // 2)):
        out = np.zeros((2, (shape[1] - top) * shape[2]), np.float32)
        pixels._Table(table, np.array(steps)).write(filters.Strip(z, top, shape[1]), shape[2], out)
        np.testing.assert_allclose(out, np.array(expected)[:, z, top:].reshape(2, -1), atol=1e-5)


def test_gradients_are_summed_by_the_cell():
    values, sums = noise((4, 6, 8)), np.zeros((3, 2, 3, 2), np.float32)
    pixels._add_gradients(values, np.array([2, 2, 4]), sums)
    y, x = (ndimage.correlate1d(values, [-1, 0, 1], axis, mode="nearest") for axis in (1, 2))
    expected = np.reshape([y * y, y * x, x * x], (3, 2, 2, 3, 2, 2, 4)).sum(axis=(2, 4, 6))
    np.testing.assert_allclose(sums, expected, atol=1e-4)


def test_values_are_set_against_the_first():
    raw = noise((13, 20))
    raw[9] = raw[8] + abs(raw[9])
    found, expected = raw.copy(), raw.copy()
    pixels._relate(found, 4, 8, 4)
    expected[[4, 10, 11]] -= raw[0]
    expected[8], expected[9] = (raw[0] - raw[8]) / (raw[9] - raw[8] + 0.05), raw[9] - raw[8]
    np.testing.assert_allclose(found, expected, 1e-4)


def test_a_network_answers_as_its_layers_say_and_learns_what_no_line_can():
    features = noise((4000, 5))
    wanted = np.column_stack([features[:, 0] * features[:, 1] > 0, features[:, 2] > 0])
    schedule = network.Schedule(400, decay=0, noise=0)
    fitted = network.fit_network(features, wanted, np.ones(wanted.shape), schedule)
    values = (features - fitted.centre) / fitted.spread
    for layer in (fitted.first, fitted.second):
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    expected = special.expit(values @ fitted.third[:-1] + fitted.third[-1])
    np.testing.assert_allclose(fitted.of_rows(features).T, expected, atol=1e-4)
    assert ((expected[:, :2] > 0.5) == wanted).mean(axis=0).min() > 0.95


def test_a_step_of_adam():
    inputs, slopes = noise((3, 256)), noise((2, 256))[::-1] * 0.1
    layer, moments = noise((4, 2)), abs(noise((2, 4, 2)))
    gradient = np.vstack([inputs @ slopes.T + 0.5 * layer[:-1], slopes.sum(axis=1)])
    mean, square = 0.9 * moments[0] + 0.1 * gradient, 0.99 * moments[1] + 0.01 * gradient**2
    expected = layer - 0.01 * mean / np.sqrt(square)
    network._descend(inputs, slopes, 0.01, 0.5, moments, layer)
    np.testing.assert_allclose(layer, expected, 1e-4)


def test_many_cases_of_joins_outweigh_the_default_and_none_leave_it():
    true = np.array([1, -1, 0.5, 0, 1, -0.5, 0])
    measures = noise((20000, 7)).astype(float)
    answers = np.random.default_rng(1).random(20000) < special.expit(measures @ true)
    cases = joins.JoinCases(None, measures, answers, np.ones(20000), None)
    np.testing.assert_allclose(joins.fit_joins(cases, JoinWeights()), true, atol=0.1)
    assert joins.fit_joins(joins.JoinCases.none(), JoinWeights()) == JoinWeights()


def test_ranks():
    margins, winners = noise((4, 50)), np.zeros(50, np.uint8)
    best, second = margins[0].copy(), np.full(50, -np.inf, np.float32)
    for column in (1, 2, 3):
        classifier._rank(margins[column], column, winners, best, second)
    np.testing.assert_equal((winners, second, best), (margins.argmax(0), *np.sort(margins, 0)[2:]))
