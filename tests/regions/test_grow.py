import numpy as np
import pytest
from scipy import ndimage
from skimage import measure
from skimage.segmentation import find_boundaries

from napari_superpixels.core import fit_scaling, grow
from napari_superpixels.core.grid.nearest import nearest_pixels

pytestmark = pytest.mark.tiny

SPACINGS = [(1, 1), (0.3, 0.7), (1, 1, 1), (2, 0.5, 0.5)]


def blobs(spacing, seed=0, shape=None, share=0.04):
    shape = shape or ((60, 70) if len(spacing) == 2 else (10, 24, 26))
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.5)
    return ndimage.label(smooth < np.quantile(smooth, share))[0]


def distances_from_each(objects, spacing):
    ids = range(1, objects.max() + 1)
    return np.array([ndimage.distance_transform_edt(objects != i, spacing) for i in ids])


def membrane(at=40):
    """Two objects, and a noisy image with a dark line far from half way between them."""
    objects, image = np.zeros((40, 60), int), np.random.default_rng(0).normal(150, 5, (40, 60))
    objects[18:22, 4:8], objects[18:22, 48:52] = 1, 2
    image[:, at - 1 : at + 1] -= 100
    return objects, image


@pytest.mark.parametrize("reach", [np.inf, 2.6])
@pytest.mark.parametrize("spacing", SPACINGS)
def test_nearest_pixels_match_scipy(spacing, reach):
    marked = blobs(spacing) > 0
    squares, nearest = nearest_pixels(marked, np.array(spacing, float), reach)
    expected = ndimage.distance_transform_edt(~marked, spacing)
    near = expected <= reach
    np.testing.assert_allclose(np.sqrt(squares), np.where(near, expected, np.inf), rtol=1e-6)
    away = np.subtract(np.unravel_index(nearest[near], marked.shape), np.nonzero(near))
    np.testing.assert_allclose(np.linalg.norm(away.T * spacing, axis=1), expected[near])
    assert marked.flat[nearest[near]].all()


@pytest.mark.parametrize("distance", [0, 1, 3.5, 7])
@pytest.mark.parametrize("spacing", SPACINGS)
def test_a_lone_objects_ring_is_exact(spacing, distance):
    objects = blobs(spacing) > 0
    expected = ndimage.distance_transform_edt(~objects, spacing) <= distance + 1e-9
    np.testing.assert_array_equal(grow(objects, distance=distance, spacing=spacing), expected)


@pytest.mark.parametrize("spacing", SPACINGS)
def test_pixels_go_to_the_nearest_object(spacing):
    objects = blobs(spacing)
    cells, away = grow(objects, spacing=spacing), distances_from_each(objects, spacing)
    extra = np.take_along_axis(away, cells[None] - 1, 0)[0] - away.min(axis=0)
    assert cells.all()
    assert (extra > 0.01).mean() < 0.005  # the nearest may be in touch at a corner only


@pytest.mark.parametrize("distance", [None, 3])
@pytest.mark.parametrize("with_image", [False, True])
@pytest.mark.parametrize("spacing", SPACINGS)
def test_cells_hold_their_objects_and_are_one_piece(spacing, with_image, distance):
    objects = blobs(spacing, 1)
    rng = np.random.default_rng(0)
    mask, image = rng.random(objects.shape) > 0.3, rng.random(objects.shape)
    image[rng.random(objects.shape) < 0.02] = np.nan
    usable = mask & np.isfinite(image) if with_image else mask
    for array in (objects, mask, image):
        array.flags.writeable = False
    cells = grow(objects, image if with_image else None, distance, mask, spacing)
    np.testing.assert_array_equal(cells[objects > 0], objects[objects > 0])
    assert measure.label(cells, connectivity=1).max() == objects.max()
    if distance is None:
        np.testing.assert_array_equal(
            cells > 0, ndimage.binary_propagation(objects > 0, mask=usable)
        )
    else:
        assert usable[cells != objects].all() and (cells != objects).any()
        for label, away in enumerate(distances_from_each(objects, spacing), 1):
            assert away[cells == label].max() <= distance + 1e-5


def test_a_ring_neither_jumps_the_mask_nor_goes_far_round_it():
    objects, mask = np.zeros((9, 60), int), np.ones((9, 60), bool)
    objects[2], mask[4, 1:] = 1, False
    cells = grow(objects, distance=4, mask=mask)
    assert cells[:4].all() and cells[5, 0] and not cells[4:, 15:].any()


@pytest.mark.parametrize("ids", [np.array([0, 2**63 + 1, 5], "u8"), np.array([0, -3, 100], ">i2")])
def test_ids_are_kept(ids):
    objects, image = membrane()
    cells = grow(ids[objects], image)
    assert cells.dtype == ids.dtype.newbyteorder("=")
    np.testing.assert_array_equal(cells, ids[grow(objects, image)])


@pytest.mark.parametrize(
    "changed",
    [
        lambda image: image,
        lambda image: 1e6 - image / 1000,
        lambda image: image.astype(np.uint8),
        lambda image: np.dstack([0 * image, 255 - image, image]).astype(np.uint8),
        lambda image: {"noise": np.random.default_rng(1).random(image.shape), "line": image},
        lambda image: np.where(np.arange(60) < 40, 10, 11) + 0 * image,
    ],
)
def test_borders_follow_the_image(changed):
    objects, image = membrane()
    cells = grow(objects, changed(image))
    assert (cells[:, :38] == 1).all() and (cells[:, 42:] == 2).all()


def test_borders_follow_a_membrane_across_slices():
    objects, image = (np.stack([plane.T] * 6, axis=1) for plane in membrane())
    cells = grow(objects, image, spacing=(2, 1, 1))
    assert (cells[:38] == 1).all() and (cells[42:] == 2).all()


def test_a_bright_nucleus_does_not_hold_back_its_cell():
    objects, image = membrane(at=28)
    image += ndimage.gaussian_filter(400.0 * (objects == 1), 0.8)
    assert (grow(objects, image)[:, :25] == 1).all()


def test_no_cell_runs_along_the_membranes():
    truth = np.arange(1, 10).reshape(3, 3).repeat(30, 0).repeat(30, 1)
    objects = np.zeros_like(truth)
    objects[12::30, 12::30] = objects[13::30, 12::30] = truth[::30, ::30]
    objects[12, 13:28] = 1  # reaches the foot of a membrane
    image = ndimage.gaussian_filter(200.0 - 100 * find_boundaries(truth), 1)
    cells = grow(objects, np.random.default_rng(0).poisson(image))
    assert (cells != truth).mean() < 0.02


def test_cytoplasm_that_fades_stays_with_its_bright_cell():
    objects, image = membrane(at=30)
    away = ndimage.distance_transform_edt(objects != 1)
    image = image / 3 + np.where(np.arange(60) < 29, 100 * np.exp(-away / 15), 0)
    assert (grow(objects, image)[:, :27] == 1).all()


@pytest.mark.parametrize("with_image", [False, True])
def test_a_crop_with_a_halo_gives_the_same_cells(with_image):
    objects = blobs((1, 1), shape=(150, 150))
    rng = np.random.default_rng(0)
    image, mask = rng.random(objects.shape), rng.random(objects.shape) > 0.1
    scaling = fit_scaling(image, convert2lab=False)

    def cells(box):
        return grow(objects[box], image[box] if with_image else None, 4, mask[box], scaling=scaling)

    np.testing.assert_array_equal(cells(np.s_[31:, :117])[24:, :-24], cells(np.s_[:])[55:, :93])


def test_unit_and_memory_layout_change_nothing():
    objects = blobs((1, 1, 1))
    image = np.random.default_rng(0).random(objects.shape)
    expected = grow(objects, image, 6, spacing=(3, 1, 1))
    again = grow(*map(np.asfortranarray, (objects, image)), 0.6, spacing=(0.3, 0.1, 0.1))
    np.testing.assert_array_equal(again, expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (1, 5, 7), (5, 1, 7), (5, 7, 1)])
def test_thin_and_empty_images(shape):
    objects, spacing = np.zeros(shape, np.uint8), (3, 2, 1)[-len(shape) :]
    assert not grow(objects, objects).any()
    objects.flat[0] = 9
    expected = 9 * (ndimage.distance_transform_edt(objects == 0, spacing) <= 4)
    np.testing.assert_array_equal(grow(objects, objects, 4, spacing=spacing), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"objects": [[0.5, 1]]},
        {"objects": [1, 2]},
        {"image": np.ones((3, 3))},
        {"image": {}},
        {"distance": -1},
        {"distance": np.nan},
        {"distance": "4"},
        {"distance": np.array([1, 2])},
        {"mask": [[True]]},
        {"spacing": (1, 0)},
        {"scaling": 1, "image": [[1, 2]]},
    ],
)
def test_bad_input_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        grow(**{"objects": [[1, 0]], **options})
