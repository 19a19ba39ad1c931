"""The graph and its solvers, against the formula and scipy's Dijkstra."""

import numpy as np
import pytest
from scenes import pixels_of, random_scene
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from napari_superpixels.core.grid.blur import Blur, blur_taps
from napari_superpixels.core.grid.edges import WALL, EdgeMetric, PixelGraph, add_tolls
from napari_superpixels.core.grid.sweeps import FAR, search_boxes, sweep_cells
from napari_superpixels.core.methods.imslic.lloyd import search_windows


def graph_of(scene, **metric):
    metric = EdgeMetric(1.5, **metric)
    return PixelGraph(scene.grid, scene.features, scene.usable, metric, scene.pool)


def distances(graph, allowed, sources):
    ends = np.flatnonzero(allowed)
    rows, columns, lengths = [], [], []
    for edge, offset in enumerate(graph.grid.offsets):
        kept = ends[allowed[ends - offset]]
        rows += [kept]
        columns += [kept - offset]
        lengths += [graph.keep()[edge, kept].astype(float)]
    matrix = sparse.csr_matrix(
        (np.concatenate(lengths), (np.concatenate(rows), np.concatenate(columns))),
        shape=(len(allowed),) * 2,
    )
    return dijkstra(matrix, directed=False, indices=sources)


def test_edges_have_the_length_of_the_stretching_map(shape):
    scene, _, _ = random_scene(shape)
    grid, graph = scene.grid, graph_of(scene)
    assert len(grid.offsets) == (4 if shape[0] == 1 else 13)
    p = np.flatnonzero(scene.usable)
    for edge, offset in enumerate(grid.offsets):
        q = p - offset
        apart = 1.5 * (grid.coordinates(p) - grid.coordinates(q)) * grid.spacing
        exact = np.linalg.norm(
            np.hstack([apart, (scene.features[:, p] - scene.features[:, q]).T]), axis=1
        )
        expected = np.where(scene.usable[q], exact * graph.units, WALL)
        np.testing.assert_allclose(graph.keep()[edge, p], expected, atol=0.51)


@pytest.mark.parametrize("shape", [(1, 23, 31), (7, 9, 11), (1, 300, 400), (20, 70, 90)])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_edges_with_a_contrast_grow_with_the_square_of_the_blurred_difference(shape, channels):
    scene, features, usable = random_scene(shape, channels=channels, holes=0.1 * (channels != 3))
    grid, metric = scene.grid, EdgeMetric(1.5, 2.0, Blur(2.1, 0.2))
    sums = np.concatenate([features, usable[None]])
    for axis, taps in enumerate(blur_taps(metric.blur, grid), 1):
        sums = ndimage.convolve1d(sums, taps, axis, mode="constant")
    blurred = 0.2 * features + 0.8 * sums[:-1] / np.maximum(sums[-1], 1e-9)
    blurred = np.array([grid.embed(channel, float) for channel in blurred])
    graph = PixelGraph(grid, scene.features, scene.usable, metric, scene.pool)
    p = np.flatnonzero(scene.usable)
    for edge, (offset, move) in enumerate(zip(grid.offsets, grid.moves, strict=True)):
        squares = ((blurred[:, p] - blurred[:, p - offset]) ** 2).sum(axis=0)
        exact = (1.5 * np.linalg.norm(move * grid.spacing) + squares / 2) * graph.units
        expected = np.where(scene.usable[p - offset], np.minimum(exact, 60_000), WALL)
        np.testing.assert_allclose(graph.keep()[edge, p], expected, atol=0.6)


def test_tolls_lengthen_edges_but_open_no_wall(shape):
    scene, _, _ = random_scene(shape)
    plain, tolled = graph_of(scene), graph_of(scene)
    add_tolls(tolled, np.full(scene.grid.size, 2, np.float32), scene.pool)
    before, after = plain.keep()[:, scene.usable], tolled.keep()[:, scene.usable]
    assert np.array_equal(after, np.where(before == WALL, WALL, before + 2 * plain.units))


@pytest.mark.parametrize("shape", [(1, 23, 31), (7, 9, 11), (1, 300, 400), (24, 70, 90)])
def test_sweeps_converge_to_dijkstra(shape, small_tasks):
    scene, _, _ = random_scene(shape, holes=0)
    graph, seeds = graph_of(scene), pixels_of(scene, 3)
    labels, found = sweep_cells(graph, seeds, 4.0, rounds=150)
    exact = distances(graph, scene.usable, seeds)[:, scene.usable]
    assert np.array_equal(found[scene.usable], exact.min(axis=0))
    assert np.array_equal(exact[labels[scene.usable] - 1, range(scene.pixels)], exact.min(axis=0))
    assert not labels[~scene.usable].any()


@pytest.mark.parametrize("shape", [(1, 23, 31), (7, 9, 11), (1, 300, 400), (24, 70, 90)])
@pytest.mark.parametrize("sigma", [0, 1.5])
def test_lengths_measured_tile_by_tile_give_the_same_cells(shape, sigma, small_tasks, monkeypatch):
    scene, _, _ = random_scene(shape)
    metric, seeds = {"contrast": 2.0, "blur": Blur(sigma)}, pixels_of(scene, 30)
    expected = sweep_cells(graph_of(scene, **metric), seeds, 4.0)
    monkeypatch.setattr("napari_superpixels.core.grid.edges._KEPT_BYTES", 0)
    graph = graph_of(scene, **metric)
    assert graph.around(scene.grid.whole) is not graph.around(scene.grid.whole)
    assert np.array_equal(sweep_cells(graph, seeds, 4.0), expected)


def test_one_round_of_sweeps_gives_most_pixels_their_exact_label():
    scene, _, _ = random_scene((1, 150, 200), holes=0)
    graph, seeds = graph_of(scene), pixels_of(scene, 60)
    labels = sweep_cells(graph, seeds, 22.0)[0]
    exact = distances(graph, scene.usable, seeds).argmin(axis=0) + 1
    assert (labels == exact)[scene.usable].mean() > 0.85


def test_window_search_is_dijkstra_within_each_window(shape):
    scene, _, _ = random_scene(shape)
    grid, graph, seeds = scene.grid, graph_of(scene), pixels_of(scene, 9)
    boxes = search_windows(grid, scene.usable.astype(np.float32), seeds, scene.pitch(30))
    places = grid.coordinates(np.arange(grid.size))
    exact = np.array([
        distances(graph, scene.usable & ((places >= low) & (places < high)).all(axis=1), seed)
        for seed, (low, high) in zip(seeds, boxes, strict=True)
    ])  # fmt: skip
    labels, found = search_boxes(graph, scene.usable.astype(np.int32), seeds, boxes)
    reached = np.isfinite(exact).any(axis=0)
    assert np.array_equal(found, np.where(reached, exact.min(axis=0), FAR))
    assert np.array_equal(labels, np.where(reached, exact.argmin(axis=0) + 1, 10 * scene.usable))


def test_cell_search_is_dijkstra_within_each_cell(shape):
    scene, _, _ = random_scene(shape)
    graph, seeds = graph_of(scene), pixels_of(scene, 4)
    labels = sweep_cells(graph, seeds, 9.0)[0]
    boxes = scene.grid.boxes(seeds, np.full((1, 3), 99))
    found = search_boxes(graph, labels, seeds, boxes)[1]
    for label, seed in enumerate(seeds, 1):
        exact = np.minimum(distances(graph, labels == label, seed), FAR)
        assert np.array_equal(found[labels == label], exact[labels == label])
