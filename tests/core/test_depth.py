"""Depth as geometry: planes and holes draw no borders, and holes are filled along the image."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixels import core
from napari_superpixels.core.grid.layout import Grid
from napari_superpixels.core.grid.pool import Pool
from napari_superpixels.core.image.depth import _FADING, _integrate, add_depth_steps
from napari_superpixels.core.methods.filling import holes as filling

Y, X = np.indices((120, 160))
BOX = (Y >= 30) & (Y < 90) & (X >= 81) & (X < 127)
WALL = np.random.default_rng(0).normal(150, 3, (120, 160, 3)).astype(np.uint8)
SCENE = np.where(BOX[..., None], np.uint8([60, 90, 170]), WALL)
FLOOR = 1 / (1 / 3000 + 6e-6 * Y + 1e-6 * X)
DEPTH = np.where(BOX, 700, FLOOR)


def shadow(width):
    return np.roll(BOX, -width, axis=1) & ~BOX


def elongation(labels):
    table = core.region_table(labels)
    return np.average(table["elongation"], weights=table["pixels"])


def border_length(labels, where):
    return sum(((np.roll(labels, 1, axis) != labels) & where).sum() for axis in (0, 1))


def wrong_share(filled, truth):
    return np.mean(np.abs(filled / truth - 1) > 0.02)


FLOORS = {
    "exact": FLOOR,
    "with a hole": FLOOR * ~shadow(9),
    "in stairs of 1 mm": 1000 + Y // 8,
    "up to the horizon": 1e5 / (1 + Y),
}


@pytest.mark.parametrize("name", FLOORS)
def test_a_tilted_plane_does_not_stretch_the_regions(method, name):
    floor = FLOORS[name]
    assert elongation(method(WALL, 80, depth=floor)) < 1.12 * elongation(method(WALL, 80))


@pytest.mark.parametrize("width", [12, 40])
def test_a_shadow_draws_no_borders(method, width):
    inside = shadow(width) & np.roll(shadow(width), 1, axis=1)
    whole, holed = (method(SCENE, 150, depth=x) for x in (DEPTH, DEPTH * ~shadow(width)))
    assert border_length(holed, inside) < 1.25 * border_length(whole, inside)


def test_a_step_on_a_tilted_plane_is_a_border_though_a_thin_hole_hides_it(method):
    gap = shadow(2)
    with_depth, without = (method(WALL, 80, depth=depth) for depth in (DEPTH * ~gap, None))
    errors = [1 - core.metrics.asa(labels, BOX, mask=~gap) for labels in (with_depth, without)]
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize("shape", [(1, 60, 80), (1, 59, 81), (24, 30, 40)])
@pytest.mark.parametrize("edge", [20, 21])
def test_the_feature_is_level_on_planes_with_holes_and_rises_at_a_step(shape, edge):
    grid, (z, y, x) = Grid(shape), np.indices(shape)
    far = x >= edge
    depth = 1 / (1 + 0.01 * z + 0.02 * y - 0.3 * far)
    depth[:, 8:14, 5:12] = np.nan
    usable = grid.embed(np.ones(shape), bool)
    features = grid.zeros("f4", 2)
    add_depth_steps(grid, features, usable, depth, 0.0, 200.0, Pool(1))
    steps = grid.inner(features[1])
    assert steps[far].min() - steps[~far].max() > 10 * max(np.ptp(steps[far]), np.ptp(steps[~far]))


@pytest.mark.parametrize("shape", [(1, 1, 9), (1, 40, 1), (1, 200, 37), (5, 6, 7)])
def test_integration_solves_the_screened_poisson_equation(shape):
    exact = np.random.default_rng(0).normal(size=shape)
    divergence = ndimage.laplace(exact, mode="nearest") - exact / _FADING**2
    found = _integrate(divergence.astype("f4"))
    np.testing.assert_allclose(found - found.mean(), exact - exact.mean(), atol=0.01)


@pytest.mark.parametrize("image", [SCENE, SCENE[..., 0], np.dstack([SCENE, SCENE]) * 1e-3])
@pytest.mark.parametrize("unit", [1, 1e-3])
def test_holes_get_the_plane_of_their_own_surface(image, unit):
    holes = shadow(20) | (np.hypot(Y - 85, X - 120) < 14) | (Y < 8)
    given = DEPTH * unit * ~holes
    filled = core.fill_depth(image, given, channel_axis=-1 if image.ndim == 3 else None)
    assert np.array_equal(filled[~holes], given[~holes])
    assert not given[holes].any()
    assert wrong_share(filled[holes], DEPTH[holes] * unit) < 0.02


def test_a_gap_in_a_fence_shows_the_wall_behind_it():
    gap = (abs(Y - 60) < 10) & (abs(X - 100) < 5)
    image = np.where(gap[..., None], WALL, SCENE)
    assert wrong_share(core.fill_depth(image, DEPTH * ~gap)[gap], FLOOR[gap]) < 0.1


@pytest.mark.parametrize("hole", [np.nan, np.inf, np.uint16(65_535)])
def test_all_kinds_of_hole_and_any_workers_give_one_result(hole):
    depth = DEPTH.astype(np.uint16)
    filled = core.fill_depth(SCENE, np.where(shadow(9), hole, depth), workers=3)
    np.testing.assert_allclose(filled, core.fill_depth(SCENE, depth * ~shadow(9), workers=1), 1e-6)


@pytest.mark.parametrize("factor", [3, 4, 8])
def test_a_small_map_is_enlarged_with_its_steps_on_the_edges(factor):
    centres = np.s_[factor // 2 :: factor, factor // 2 :: factor]
    filled = core.fill_depth(SCENE, (DEPTH * ~shadow(9))[centres])
    assert wrong_share(filled, DEPTH) < 0.003
    assert np.isin(DEPTH[centres][~shadow(9)[centres]], filled).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (7, 5)])
def test_one_known_pixel_fills_any_image(shape):
    depth = np.zeros(shape, np.uint8)
    depth[-1, 0] = 40
    image = np.where(depth, 1, np.nan)
    np.testing.assert_allclose(core.fill_depth(image, depth), np.full(shape, 40), 1e-6)


@pytest.mark.parametrize(
    ("image", "depth", "message"),
    [
        (SCENE, 0 * DEPTH, "no known pixel"),
        (SCENE, DEPTH[:60], "same ratio of height to width"),
        (SCENE[::2, ::2], DEPTH, "depth has shape"),
        (SCENE, SCENE, "depth has shape"),
        (SCENE, -DEPTH, "negative"),
        (np.ones((5, 6, 7)), np.ones((5, 6, 7)), "one frame at a time"),
    ],
)
def test_bad_depth_is_refused(image, depth, message):
    with pytest.raises(ValueError, match=message):
        core.fill_depth(image, depth)


@pytest.mark.parametrize("offset", [1, -1, 13, -13, 14, -12])
def test_rays_end_where_a_plain_walk_does(offset):
    rng, grid = np.random.default_rng(0), Grid((1, 9, 11))
    nearness = grid.embed(rng.choice([0, 0, 1, 2], grid.shape), float)
    usable, edges = grid.embed(np.ones(grid.shape), bool), rng.integers(1, 9, grid.size, np.uint16)
    hits = filling._Hits(*map(grid.zeros, ("i4", "f4") * 2))
    filling._cast(nearness, usable, edges, 1.0, offset, 1.0, hits)
    for start in np.flatnonzero(usable & (nearness == 0)):
        path = [start]
        while usable[path[-1] + offset]:
            path.append(path[-1] + offset)
        known = [p for p in path if nearness[p]]
        beyond = [q for p, q in pairwise(known) if nearness[q] < nearness[p]]
        assert (hits.first[start], hits.behind[start]) == ([*known, 0][0], [*beyond, 0][0])
        if known:
            walked = path[: path.index(known[0]) + 1]
            assert hits.first_lengths[start] == sum(edges[max(pair)] for pair in pairwise(walked))
        if beyond:
            assert hits.behind_lengths[start] == path.index(beyond[0])


def test_the_median_of_five_is_numpys():
    values, medians = np.random.default_rng(0).integers(1, 9, 300).astype(float), np.empty(296)
    filling._median_of_five(values, np.arange(2, 298), 1, medians)
    assert medians.tolist() == [np.median(values[i : i + 5]) for i in range(296)]
