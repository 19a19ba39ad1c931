"""Kernels on labels and features, against slow, obvious versions."""

from collections import Counter

import numpy as np
import pytest
from scenes import assert_guarantees, pixels_of, random_scene, scene_of
from scipy import ndimage
from skimage import color, measure

from napari_superpixels.core.grid.centres import mean_positions, move_anchors
from napari_superpixels.core.grid.connectivity import label_pieces
from napari_superpixels.core.grid.derivatives import area_elements, gradient_magnitude
from napari_superpixels.core.grid.members import find_members, member_sizes
from napari_superpixels.core.grid.neighbours import find_contacts
from napari_superpixels.core.grid.pool import Pool
from napari_superpixels.core.image.coarse import coarsen
from napari_superpixels.core.image.denoise import diffuse
from napari_superpixels.core.image.features import srgb_to_lab
from napari_superpixels.core.image.scene import ONE_ISLAND
from napari_superpixels.core.methods.adaptive.cells import Tessellation
from napari_superpixels.core.methods.adaptive.gaussians import region_moments
from napari_superpixels.core.methods.adaptive.halving import enlarge

pytestmark = pytest.mark.tiny


@pytest.fixture(params=[(1, 23, 31), (7, 9, 11), (1, 260, 300)])
def labelled(request, small_tasks):
    scene, _, usable = random_scene(request.param)
    values = np.random.default_rng(1).integers(1, 5, request.param) * usable
    return scene, scene.grid.embed(values, np.int32)


def test_members_list_each_labels_pixels(labelled):
    scene, labels = labelled
    members = find_members(scene.grid, labels, 4, scene.pool)
    expected = [np.flatnonzero(labels == label) for label in (1, 2, 3, 4)]
    runs = map(np.arange, members.starts, members.stops)
    assert np.array_equal(np.concatenate(list(runs)), np.concatenate(expected))
    assert member_sizes(members).tolist() == [len(pixels) for pixels in expected]


def test_anchors_move_to_the_member_nearest_the_weighted_mean(labelled):
    scene, labels = labelled
    grid, means = scene.grid, mean_positions(scene.grid, labels, scene.features[0], 4)
    targets, old = np.rint(means), np.array([np.argmax(labels == label) for label in (1, 2, 3, 4)])
    anchors, shift = move_anchors(grid, labels, ONE_ISLAND, targets, old)
    assert shift == pytest.approx(
        grid.mean_length(grid.coordinates(anchors) - grid.coordinates(old))
    )
    for k in range(4):
        pixels = np.flatnonzero(labels == k + 1)
        places = grid.coordinates(pixels)
        np.testing.assert_allclose(means[k], np.average(places, 0, scene.features[0, pixels]))
        gaps = np.linalg.norm((places - targets[k]) * grid.spacing, axis=1)
        assert gaps[pixels == anchors[k]] == gaps.min()


def test_pieces_are_those_of_scikit_image(labelled):
    scene, labels = labelled
    before = labels.copy()
    owners = label_pieces(scene.grid, labels, 4, scene.pool)
    expected = measure.label(scene.grid.inner(before), connectivity=1)
    pairs = np.stack([scene.grid.inner(labels).ravel(), expected.ravel()])
    assert len(owners) == expected.max() == np.unique(pairs, axis=1).shape[1] - 1
    assert np.array_equal(np.append(0, owners)[labels], before)


def test_connecting_keeps_each_largest_piece_and_the_count(shape):
    scene, _, _ = random_scene(shape, holes=0)
    labels = scene.grid.embed(np.random.default_rng(2).integers(1, 6, shape), np.int32)
    anchors = pixels_of(scene, 4)
    labels[anchors] = 1, 2, 3, 4
    before = scene.grid.inner(labels).copy()
    scene.connect(labels, anchors)
    after = scene.grid.inner(labels)
    assert_guarantees(after, 4)
    for label in (1, 2, 3, 4):
        largest = np.bincount(ndimage.label(before == label)[0].ravel())[1:].max()
        kept = np.bincount(ndimage.label((before == label) & (after == label))[0].ravel())
        assert kept[1:].max() == largest


def test_an_orphan_joins_the_neighbour_that_it_resembles():
    scene = scene_of(np.array([0, 0, 0, 0, 0, 80, 90, 90, 90], float).reshape(1, 1, 1, -1))
    labels = scene.grid.embed(np.array([1, 1, 1, 2, 2, 1, 3, 3, 3]), np.int32)
    scene.connect(labels, scene.grid.first + np.array([0, 3, 6]))
    assert scene.grid.inner(labels).ravel().tolist() == [1, 1, 1, 2, 2, 3, 3, 3, 3]


def test_contacts_are_those_of_a_walk_over_the_pixels(shape):
    scene, _, usable = random_scene(shape)
    grid = scene.grid
    labels = grid.embed(np.random.default_rng(3).integers(1, 90, shape) * usable, np.int32)
    sizes, sums = Counter(), Counter()
    for p in np.flatnonzero(labels):
        for face, step in zip(grid.faces, grid.spacing[::-1], strict=False):
            if labels[p + face] not in (0, labels[p]):
                pair = tuple(sorted(labels[[p, p + face]].tolist()))
                size, sides = (
                    grid.spacing[-grid.ndim :].prod() / step,
                    scene.features[:, [p, p + face]],
                )
                sizes[pair] += size
                sums[pair] += size * np.array([sides[0].max(), np.linalg.norm(np.diff(sides))])
    contacts = find_contacts(grid, labels, scene.features[0], scene.pool, scene.features)
    pairs = [tuple(pair) for pair in contacts.pairs.tolist()]
    assert sorted(pairs) == sorted(sizes)
    np.testing.assert_allclose(contacts.amounts, [(sizes[p], *sums[p]) for p in pairs], rtol=1e-5)


def test_areas_match_the_closed_form_on_a_ramp(shape):
    slopes = np.array([[0.5 * (shape[0] > 1), 2, -1], [0, 1, 3]])
    spacing, stretch = np.array([2, 1.5, 1]), 0.7
    scene = scene_of(np.einsum("ca,azyx->czyx", slopes, np.indices(shape)), spacing=spacing)
    jacobian = np.vstack([np.eye(3), slopes / (stretch * spacing)])
    areas = scene.grid.inner(
        area_elements(scene.grid, scene.features, scene.usable, stretch, Pool())
    )
    inside = areas[shape[0] // 2, 1:-1, 1:-1]
    np.testing.assert_allclose(inside, np.sqrt(np.linalg.det(jacobian.T @ jacobian)), rtol=1e-4)


def test_the_gradient_is_sobels(shape):
    scene, features, _ = random_scene(shape, holes=0, spacing=(1, 1, 1))
    found = scene.grid.inner(gradient_magnitude(scene.grid, scene.features, scene.usable, Pool()))
    squares = sum(ndimage.sobel(channel, axis) ** 2 for channel in features for axis in range(3))
    middle = np.s_[shape[0] // 2, 1:-1, 1:-1]
    np.testing.assert_allclose(found[middle], np.sqrt(squares[middle]) / 32, rtol=1e-4)


def test_lab_is_scikit_images():
    rgb = np.random.default_rng(0).random((5000, 3)) ** 2
    planes, usable = np.empty((3, 5000), np.float32), np.ones(5000, bool)
    srgb_to_lab(np.float32(rgb).reshape(1, 1, -1), np.zeros(3), np.ones(3), usable, 0, 0, planes)
    np.testing.assert_allclose(planes.T, color.rgb2lab(rgb), atol=0.15)


def test_a_step_of_diffusion_follows_perona_and_malik(shape):
    scene, _, _ = random_scene(shape, spacing=(1, 1, 1))
    grid, before = scene.grid, scene.features.astype(float)
    p, expected = np.flatnonzero(scene.usable), before.copy()
    for offset in (*grid.faces, *-grid.faces):
        rise = (before[:, p + offset] - before[:, p]) * scene.usable[p + offset]
        expected[:, p] += 0.4 / grid.ndim * rise / (1 + (rise**2).sum(axis=0) / 20**2)
    found = diffuse(grid, scene.features, scene.usable, 1, 20.0, scene.pool)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_coarse_pixels_are_block_means_and_lead_back_to_the_most_typical_pixel(shape):
    scene, features, usable = random_scene(shape, holes=0.5)
    coarse = coarsen(scene, 4)
    small, block = coarse.scene, tuple(coarse.block)
    counts = measure.block_reduce(usable, block)
    means = measure.block_reduce(features, (1, *block)) / np.maximum(counts, 1)
    assert np.array_equal(small.grid.inner(small.usable), counts > 0)
    np.testing.assert_allclose(small.grid.inner(small.features), means, atol=1e-3)

    blocks, pixels = np.flatnonzero(small.usable), np.flatnonzero(scene.usable)
    homes = coarse.from_full(pixels)
    gaps = ((scene.features[:, pixels] - small.features[:, homes]) ** 2).sum(axis=0)
    for block, pixel in zip(blocks, coarse.to_full(blocks), strict=True):
        assert gaps[(homes == block) & (pixels == pixel)] <= gaps[homes == block].min() + 0.02


@pytest.mark.parametrize("holes", [0, 0.1])
def test_enlarged_labels_are_those_of_their_blocks(shape, holes):
    scene, _, usable = random_scene(shape, holes=holes, spacing=(1, 1, 1), seed=1)
    coarse = coarsen(scene, 2)
    small = coarse.scene.grid
    stripes = small.embed(np.indices(small.shape)[2] // 3 + 1, np.int32) * coarse.scene.usable
    regions = Tessellation(stripes, region_moments(coarse.scene, stripes, stripes.max()))
    found = scene.grid.inner(enlarge(coarse, regions).labels)
    assert_guarantees(found, stripes.max(), usable)
    assert (found == (np.indices(shape)[2] // 6 + 1) * usable).mean() > (0.98 if holes else 0.9999)


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Pool(3).map(lambda item: 1 / (item - 5), range(9))
