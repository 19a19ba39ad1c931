from itertools import product

import numpy as np
import pytest
from scenes import assert_guarantees, dice, discs, nuclei, random_scene, scene_of
from scipy.spatial.distance import cdist, pdist

from napari_superpixels.core import content_density, imslic, options
from napari_superpixels.core.grid.sweeps import sweep_cells
from napari_superpixels.core.methods.imslic.landmarks import landmark_centroids, landmark_map
from napari_superpixels.core.methods.imslic.lloyd import search_windows
from napari_superpixels.core.methods.manifold import paper_graph
from napari_superpixels.core.methods.seeding import random_seeds, stratified_seeds

VARIANTS = [
    {"init": init, "centroid": centroid, "search": search}
    for init, centroid, search in product(
        options.INIT.choices, options.CENTROID.choices, options.SEARCH.choices
    )
]


@pytest.mark.parametrize("ndim", [2, 3])
def test_landmark_mds_recovers_a_flat_patch(ndim):
    points = np.random.default_rng(0).random((40, ndim))
    squared = cdist(points[: ndim + 1], points, "sqeuclidean")
    flattened = (landmark_map(squared[None, :, : ndim + 1])[0] @ squared).T
    np.testing.assert_allclose(pdist(flattened), pdist(points), atol=1e-8)


@pytest.mark.parametrize(
    ("shape", "trusted"), [((1, 21, 31), True), ((11, 13, 15), True), ((1, 1, 31), False)]
)
def test_the_landmark_centroid_of_a_flat_cell_is_its_middle_unless_it_is_thin(shape, trusted):
    scene = scene_of(np.zeros((1, *shape)))
    grid, graph, seeds = scene.grid, paper_graph(scene, 1.0), np.array([scene.grid.first + 3])
    labels, distances = sweep_cells(graph, seeds, 9.0, rounds=3)
    central, good = landmark_centroids(graph, labels, distances, np.float32(scene.usable), seeds)
    assert good[0] == trusted
    assert np.abs(grid.coordinates(central) - grid.border - np.array(shape) // 2).max() <= 1


@pytest.mark.parametrize("stratified", [True, False])
def test_seeds_fall_in_proportion_to_area(stratified):
    scene = scene_of(np.zeros((1, 1, 200, 200)))
    areas = scene.grid.embed(np.tile(np.repeat([1, 3], 100), (200, 1)), np.float32)
    rng = np.random.default_rng(0)
    seeds = stratified_seeds(scene, areas, 400) if stratified else random_seeds(areas, 400, rng)
    assert (areas[seeds] == 3).sum() == pytest.approx(300, abs=5 if stratified else 25)


def test_stratified_seeds_are_distinct_and_usable_at_every_count(shape):
    scene, _, _ = random_scene(shape, holes=0.7)
    for count in range(1, scene.pixels + 1):
        seeds = stratified_seeds(scene, scene.features[0] ** 4, count)
        assert scene.usable[seeds].all()
        assert len(set(seeds)) == count


def test_stratified_seeds_are_the_same_when_cut_as_many_tasks(shape, monkeypatch):
    scene, _, _ = random_scene(shape, holes=0.3)
    areas, count = scene.features[0] ** 4, scene.pixels // 2
    as_one_task = stratified_seeds(scene, areas, count)
    monkeypatch.setattr("napari_superpixels.core.grid.pool.PIXELS_PER_TASK", 100)
    np.testing.assert_array_equal(stratified_seeds(scene, areas, count), as_one_task)


def test_a_window_holds_four_cells_of_area():
    scene = scene_of(np.zeros((1, 1, 400, 400)))
    grid = scene.grid
    areas = grid.embed(np.tile(np.repeat([1, 9], 200), (400, 1)), np.float32)
    seeds = np.array([[0, 200, 100], [0, 200, 300]] * 100) @ grid.strides
    for low, high in search_windows(grid, areas, seeds, scene.pitch(200))[:2]:
        held = areas[: grid.end].reshape(grid.padded)[0, low[1] : high[1], low[2] : high[2]].sum()
        assert held == pytest.approx(4 * areas.sum() / 200, rel=0.12)


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(variant.values()))
@pytest.mark.parametrize("shape", [(120, 120), (30, 40, 40)])
def test_every_variant_follows_objects(variant, shape):
    truth = discs(shape, 6, 9)
    labels = imslic(nuclei(truth), 120, **variant)
    assert_guarantees(labels, 120)
    assert dice(labels, truth) > 0.9


def test_regions_are_smaller_where_the_image_is_busy():
    image = np.zeros((120, 240))
    image[:, 120:] = np.sin(np.arange(120) / 3) * np.sin(np.arange(120) / 3)[:, None]
    labels, density = imslic(image, 100), content_density(image, 100)
    assert len(np.unique(labels[:, 125:])) > 3 * len(np.unique(labels[:, :115]))
    assert (density[:, :110] == 1).all()
    assert density[:, 125:].mean() > 3


def test_the_random_seed_matters_only_to_random_seeding():
    image = nuclei(discs())
    assert np.array_equal(imslic(image, 50, rng=1), imslic(image, 50, rng=2))
    one, again, other = (imslic(image, 50, init="random", rng=rng) for rng in (1, 1, 2))
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)


def test_iterations_stop_once_the_seeds_settle():
    fractions = []
    imslic(np.zeros((90, 90)), 9, max_num_iter=1000, progress=fractions.append)
    assert len(fractions) < 20
