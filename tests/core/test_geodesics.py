"""The graph and its three solvers, against the formula and scipy's Dijkstra."""

import numpy as np
import pytest
from scenes import pixels_of, random_scene
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from napari_superpixels.core.grid.buckets import UNREACHED, search_cells, search_windows
from napari_superpixels.core.grid.edges import WALL, add_tolls, build_graph
from napari_superpixels.core.grid.sweeps import key_labels, sweep_keys
from napari_superpixels.core.methods.imslic.windows import search_boxes


def graph_of(scene, stretch=1.5):
    return build_graph(scene.grid, scene.features, scene.usable, stretch, scene.pool)


def distances(graph, allowed, sources):
    ends = np.flatnonzero(allowed)
    rows, columns, lengths = [], [], []
    for edge, offset in enumerate(graph.grid.offsets):
        kept = ends[allowed[ends - offset]]
        rows += [kept]
        columns += [kept - offset]
        lengths += [graph.lengths[edge, kept].astype(float)]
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
        np.testing.assert_allclose(graph.lengths[edge, p], expected, atol=0.51)


def test_tolls_lengthen_edges_but_open_no_wall(shape):
    scene, _, _ = random_scene(shape)
    plain, tolled = graph_of(scene), graph_of(scene)
    add_tolls(tolled, np.full(scene.grid.size, 2, np.float32), scene.pool)
    before, after = plain.lengths[:, scene.usable], tolled.lengths[:, scene.usable]
    assert np.array_equal(after, np.where(before == WALL, WALL, before + 2 * plain.units))


@pytest.mark.parametrize("shape", [(1, 23, 31), (7, 9, 11), (1, 300, 400), (24, 70, 90)])
def test_sweeps_converge_to_dijkstra(shape):
    scene, _, _ = random_scene(shape, holes=0)
    graph, seeds = graph_of(scene), pixels_of(scene, 3)
    keys = sweep_keys(graph, seeds, 4.0, 40, scene.pool)
    exact = distances(graph, scene.usable, seeds)[:, scene.usable]
    assert np.array_equal(keys[scene.usable] >> 32, exact.min(axis=0))
    labels = key_labels(keys, scene.usable, scene.pool)
    assert np.array_equal(labels[scene.usable], exact.argmin(axis=0) + 1)


def test_two_rounds_of_sweeps_give_nearly_every_pixel_its_exact_label():
    scene, _, _ = random_scene((1, 150, 200), holes=0)
    graph, seeds = graph_of(scene), pixels_of(scene, 60)
    labels = key_labels(sweep_keys(graph, seeds, 22.0, 2, scene.pool), scene.usable, scene.pool)
    exact = distances(graph, scene.usable, seeds).argmin(axis=0) + 1
    assert (labels == exact)[scene.usable].mean() > 0.97


def test_window_search_is_dijkstra_within_each_window(shape):
    scene, _, _ = random_scene(shape)
    grid, graph, seeds = scene.grid, graph_of(scene), pixels_of(scene, 9)
    boxes = search_boxes(grid, scene.usable.astype(np.float32), seeds, scene.pitch(30))
    places = grid.coordinates(np.arange(grid.size))
    exact = np.array([
        distances(graph, scene.usable & ((places >= low) & (places < high)).all(axis=1), seed)
        for seed, (low, high) in zip(seeds, boxes, strict=True)
    ])  # fmt: skip
    keys = search_windows(graph, scene.usable, seeds, boxes, scene.pool)
    reached = np.isfinite(exact).any(axis=0)
    assert np.array_equal(keys >> 32, np.where(reached, exact.min(axis=0), UNREACHED))
    assert np.array_equal(keys & 0xFFFFFFFF, np.where(reached, exact.argmin(axis=0) + 1, 10))


def test_cell_search_is_dijkstra_within_each_cell(shape):
    scene, _, _ = random_scene(shape)
    graph, seeds = graph_of(scene), pixels_of(scene, 4)
    labels = key_labels(sweep_keys(graph, seeds, 9.0, 2, scene.pool), scene.usable, scene.pool)
    found = search_cells(graph, labels, np.bincount(labels)[1:], seeds, scene.pool)
    for label, seed in enumerate(seeds, 1):
        exact = np.minimum(distances(graph, labels == label, seed), UNREACHED)
        assert np.array_equal(found[labels == label], exact[labels == label])
