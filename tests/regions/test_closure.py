from itertools import product

import numpy as np
import pytest
from scipy import sparse
from skimage.segmentation import slic

from napari_superpixels.core.regions import closures
from napari_superpixels.core.regions.closure import nested_sets


def brute_force(gaps, areas):
    """Walk the lower convex hull of (area, gap) over every set."""
    sets = np.array([(False, *s) for s in product([False, True], repeat=len(areas) - 1)])
    gap, area = np.einsum("si,ij,sj->s", sets, gaps, ~sets), sets @ areas
    at, hull = 0, []
    while len(larger := np.flatnonzero(area > area[at])):
        at = larger[np.argmin((gap[larger] - gap[at]) / (area[larger] - area[at]))]
        hull.append(sets[at])
    return hull


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_cuts_match_brute_force(scale):
    rng, lengths = np.random.default_rng(0), set()
    for _ in range(40):
        count = rng.integers(2, 12)
        gaps = np.triu(rng.random((count, count)) ** 4 * (rng.random((count, count)) < 0.4), 1)
        gaps[0, 1:] = rng.random(count - 1) ** 2
        gaps, areas = scale * (gaps + gaps.T), rng.uniform(1, 100, count)
        expected = brute_force(gaps, areas)
        np.testing.assert_equal(list(nested_sets(sparse.csr_array(gaps), areas)), expected)
        lengths.add(len(expected))
    assert max(lengths) >= 5


def ball(shape):
    inside = sum((grid - 24) ** 2 for grid in np.indices(shape)) < 14**2
    image = inside + np.random.default_rng(0).normal(0, 0.05, shape)
    return image, slic(image, 80, compactness=0.1, channel_axis=None), inside


@pytest.mark.parametrize(
    "dress",
    [
        lambda x: x,
        lambda x: x * 1e-6,
        lambda x: (x * 500 + 32000).astype(">u2"),
        lambda x: np.stack([(x + 1) * 80, 150 - x * 70, x * 0 + 9], -1).astype(np.uint8),
        lambda x: np.stack([x * 0, x]),
        lambda x: np.where(np.random.default_rng(1).random(x.shape) < 0.002, 65535, x),
        lambda x: np.stack([x * (i % 7 - 3) * 10.0 ** (i % 3) for i in range(200)], -1),
        lambda x: {"blank": x * 0, "dim": x / 1000},
        lambda x: np.where(np.eye(*x.shape), np.nan, x),
    ],
)
def test_the_best_figure_is_the_disc(dress):
    image, labels, inside = ball((48, 60))
    figures = closures(dress(image), labels, 3)
    assert figures.dtype == bool
    assert 1 <= len(figures) <= 3
    assert (figures[0] == inside).mean() > 0.98
    assert (figures[1:] >= figures[:-1]).all()


def test_depth_alone_outlines_a_figure():
    _, labels, inside = ball((48, 60))
    depth = np.where(inside, 900, 1000) * (1 - np.eye(48, 60))
    assert (closures(np.ones((48, 60, 3)), labels, depth=depth)[0] == inside).mean() > 0.98


def test_a_volume():
    image, labels, inside = ball((48, 48, 48))
    assert (closures(image, labels)[0] == inside).mean() > 0.98


@pytest.mark.parametrize("top", [1, 255])
def test_an_edge_map_replaces_the_image(top):
    labels = np.arange(1, 17).reshape(4, 4).repeat(5, 0).repeat(5, 1)
    edges = np.zeros((20, 20))
    edges[[5, 14], 5:15] = edges[5:15, [5, 14]] = top
    np.testing.assert_equal(closures(None, labels, edges=edges)[0], np.isin(labels, [6, 7, 10, 11]))


@pytest.mark.parametrize("colour", [1, [[[200, 90, 10]]]])
def test_a_blank_image_has_no_figure(colour):
    assert closures(np.ones((4, 4, 1)) * colour, np.arange(1, 17).reshape(4, 4)).shape == (0, 4, 4)


@pytest.mark.parametrize(
    "options", [{"n_solutions": 0}, {"n_solutions": 1.5}, {"edges": [[1]]}, {"edges": [[-1, 0]]}]
)
def test_bad_input_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        closures([[0, 1]], [[1, 2]], **options)
