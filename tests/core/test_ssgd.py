"""SSGD's steps, against a direct reading of the paper's equations."""

from itertools import product

import numpy as np
import pytest
from scenes import discs, nuclei, pixels_of, random_scene, scene_of
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from napari_superpixels.core import ssgd
from napari_superpixels.core.methods.ssgd.assignment import Weights, assign, gradient_sums
from napari_superpixels.core.methods.ssgd.clustering import window_reach
from napari_superpixels.core.methods.ssgd.texture import Filter, bilateral, smooth_texture
from napari_superpixels.core.methods.ssgd.update import centres_at, update_centres


def path_costs(levels, source):
    index = np.arange(levels.size).reshape(levels.shape)
    a = np.concatenate([np.delete(index, 0, axis).ravel() for axis in range(3)])
    b = np.concatenate([np.delete(index, -1, axis).ravel() for axis in range(3)])
    a, b = np.append(a, b), np.append(b, a)
    z, y, _ = np.indices(levels.shape).reshape(3, -1)
    away = abs(z - source[0]) + abs(y - source[1])
    a, b = a[away[b] >= away[a]], b[away[b] >= away[a]]  # never back towards the source's row
    costs = (levels.ravel()[a] + levels.ravel()[b]) / 2 + 1e-12  # scipy drops edges of 0
    graph = sparse.csr_matrix((costs, (a, b)), shape=(levels.size,) * 2)
    return dijkstra(graph, indices=index[source]).reshape(levels.shape)


@pytest.mark.parametrize("shape", [(1, 23, 31), (7, 9, 11), (1, 250, 300)])
def test_the_distance_is_that_of_equations_8_and_9(shape, small_tasks):
    scene, _, _ = random_scene(shape)
    scene.features[:] /= 4  # so that the 8-bit gradient does not saturate
    grid, gradient, pitch = scene.grid, gradient_sums(scene), scene.pitch(20)
    centres = centres_at(scene, pixels_of(scene, 20))
    weight, scale = 0.3, 15**2 / pitch**2

    expected = np.full((20, *grid.padded), np.inf)
    reach = window_reach(grid, pitch)
    windows = grid.boxes(centres.pixels, reach)
    for k, (low, high) in enumerate(windows):
        window = tuple(map(slice, low, high))
        g = np.diff(gradient)[: grid.end].reshape(grid.padded)[window].astype(float)
        source = tuple(centres.positions[k].astype(int) - low)
        cost = path_costs(g, source)
        eta = np.exp((cost - cost.min()) / np.ptp(cost) + np.abs(g - g[source]) / 255)
        places = np.moveaxis(np.mgrid[window], 0, -1)
        d_s = np.linalg.norm((places - centres.positions[k]) * grid.spacing, axis=-1)
        colours = np.moveaxis(scene.features[:, : grid.end].reshape(-1, *grid.padded), 0, -1)[
            window
        ]
        d_c = np.linalg.norm(colours - centres.colours[k], axis=-1)
        expected[k][window] = d_c + scale * (weight * d_s + (1 - weight) * eta * d_s)
    expected = expected.reshape(20, -1)[:, np.flatnonzero(scene.usable)]

    weights = Weights(scale * weight, scale * (1 - weight))
    labels, found = assign(scene, gradient, centres, windows, reach, weights)
    np.testing.assert_allclose(found[scene.usable], expected.min(axis=0), rtol=1e-3, atol=1e-4)
    reached = np.isfinite(expected).any(axis=0)
    chosen = expected[labels[scene.usable][reached] - 1, np.flatnonzero(reached)]
    np.testing.assert_allclose(chosen, expected.min(axis=0)[reached], rtol=2e-3)
    assert (labels[scene.usable][~reached] == 21).all()


def test_the_filter_is_that_of_equations_4_to_7(shape):
    scene, features, usable = random_scene(shape, spacing=(2, 1, 1))
    found = scene.grid.inner(bilateral(scene, scene.usable, Filter(0, 5, 60.0, 2.0)))
    places = np.argwhere(usable)
    values = features[:, *places.T].T
    for place, value in zip(places, values, strict=True):
        apart = np.linalg.norm((places - place) * (2, 1, 1), axis=1)
        unlike = np.linalg.norm(values - value, axis=1) * 2.55
        weights = np.exp(-((apart / 2) ** 2) / 2 - (unlike / 60) ** 2 / 2) * (apart <= 2)
        np.testing.assert_allclose(found[:, *place], np.average(values, 0, weights), atol=0.05)


def test_only_windows_with_enough_grey_levels_are_filtered():
    image = np.arange(1800).reshape(1, 1, 30, 60) * 7 % np.repeat([99, 100], 30) / 2.55
    scene = scene_of(image)
    windows = np.array([[[0, 1, 1], [1, 31, 31]], [[0, 1, 31], [1, 31, 61]]])
    scene = smooth_texture(scene, windows, Filter(100, 5, 40.0, 10.0))
    changed = np.abs(scene.grid.inner(scene.features) - image) > 1e-4
    assert not changed[..., :30].any()
    assert changed[..., 30:].mean() > 0.8  # on an even slope the filter changes nothing


def test_centres_follow_the_three_sigma_rule(shape):
    scene, _, usable = random_scene(shape)
    labels = scene.grid.embed(np.random.default_rng(1).integers(1, 4, shape) * usable, np.int32)
    old = centres_at(scene, np.array([np.argmax(labels == label) for label in (1, 2, 3)]))
    old = old._replace(spreads=np.array([8.0, 12.0, np.inf]))
    new = update_centres(scene, labels, scene.grid.boxes(old.pixels, np.full((1, 3), 99)), old)
    for k in range(3):
        pixels = np.flatnonzero(labels == k + 1)
        colours = scene.features[:, pixels].T
        reliable = np.linalg.norm(colours - old.colours[k], axis=1) <= 3 * old.spreads[k]
        assert reliable.all() == (k == 2)
        np.testing.assert_allclose(new.colours[k], colours[reliable].mean(axis=0), rtol=1e-4)
        np.testing.assert_allclose(
            new.positions[k], scene.grid.coordinates(pixels[reliable]).mean(0), atol=1e-4
        )
        np.testing.assert_allclose(new.spreads[k], np.sqrt(colours.var(axis=0).sum()), rtol=1e-4)


def test_each_option_takes_effect():
    image, base = nuclei(discs()) + np.arange(160) * 2, {"texture_threshold": 0}
    changes = {"euclidean_weight": 1, "texture_threshold": 257, "filter_size": 9}
    changes |= {"sigma_color": 2, "sigma_spatial": 0.5}
    for (name, value), usual in product(changes.items(), [ssgd(image, 40, **base)]):
        assert not np.array_equal(ssgd(image, 40, **base | {name: value}), usual), name
