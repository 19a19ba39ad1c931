import numpy as np
import pytest
from scenes import assert_guarantees, dice, discs
from scipy import ndimage
from skimage import data, feature, filters, measure, segmentation

from napari_superpixels import tiled
from napari_superpixels.core import adaptive, hierarchy, metrics, refine_borders
from napari_superpixels.core.image.boundaries import SUREST, WALL, boundary_strengths
from napari_superpixels.core.image.source import open_source

PHOTO = data.astronaut()[:256, 100:356]


def faint_cells(seed=0, shape=(256, 256)):
    """Cells that a blotchy texture all but hides, their truth, and a detector's map of them."""
    rng = np.random.default_rng(seed)
    outside = rng.random(shape) > 24 / np.prod(shape)
    nearest = ndimage.distance_transform_edt(outside, return_indices=True)[1]
    truth = measure.label(np.ravel_multi_index(nearest, shape) + 1)
    blotches = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    image = rng.normal(0, 1.5, truth.max() + 1)[truth] + blotches / blotches.std()
    edges = ndimage.gaussian_filter(segmentation.find_boundaries(truth) * 1.0, 1.2)
    return image, truth, edges * rng.uniform(0.8, 1, shape) + 0.02 * rng.random(shape)


def error(labels, truth):
    return 1 - metrics.asa(labels, truth)


def leaks(labels, wall):
    """How many regions lie on both sides of a wall."""
    sides = measure.label(~wall, connectivity=1)
    return len(set(zip(labels[~wall], sides[~wall], strict=True))) - len(set(labels[~wall]))


FORMS = {
    "as it is": lambda edges: edges,
    "a tenth": lambda edges: edges / 10,
    "squared": lambda edges: edges**2,
    "8-bit": lambda edges: (255 * edges).astype(np.uint8),
    "blurred": lambda edges: ndimage.gaussian_filter(edges, 1.5),
    "thinned": lambda edges: edges * (edges > 0.4),
    "on a floor": lambda edges: 0.5 + edges / 3,
    "saturated": lambda edges: np.minimum(4 * edges, 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_good_map_helps_in_any_form(form):
    image, truth, edges = faint_cells()
    labels = adaptive(image, 80, boundaries=FORMS[form](edges))
    assert_guarantees(labels, 80)
    assert error(labels, truth) < 0.6 * error(adaptive(image, 80), truth)


def test_a_good_map_helps_in_a_volume_in_a_hierarchy_and_in_refining():
    image, truth, edges = faint_cells(shape=(48, 64, 64))
    rough = adaptive(image, 100)
    for run in (
        lambda **given: adaptive(image, 100, **given),
        lambda **given: hierarchy(image, 200, **given).cut(100),
        lambda **given: refine_borders(image, rough, **given),
    ):
        assert error(run(boundaries=edges), truth) < error(run(), truth)


def test_a_maps_gain_and_floor_do_not_change_its_strengths():
    image, _, edges = faint_cells()
    source = open_source(image, None)
    (one, weight), (other, _) = (boundary_strengths(e, source) for e in (edges, 7 + 1e-3 * edges))
    assert weight == 1
    assert one.max() == np.float32(SUREST)
    np.testing.assert_allclose(one, other, atol=1e-4)


USELESS = {
    "zeros": lambda rng: np.zeros((256, 256)),
    "ones": lambda rng: np.ones((256, 256)),
    "unknown": lambda rng: np.full((256, 256), np.nan),
    "noise": lambda rng: rng.random((256, 256)),
    "8-bit noise": lambda rng: rng.integers(0, 256, (256, 256), np.uint8),
    "specks": lambda rng: rng.random((256, 256)) < 0.03,
    "another image's": lambda rng: faint_cells()[2],
    "inverted": lambda rng: 1 - faint_cells()[2] / 2,
    "the gradient": lambda rng: filters.sobel(PHOTO.mean(axis=2)),
    "a smooth gradient": lambda rng: ndimage.gaussian_gradient_magnitude(PHOTO.mean(axis=2), 1),
}


@pytest.mark.parametrize("kind", USELESS)
def test_a_useless_map_changes_nothing(kind):
    edges = USELESS[kind](np.random.default_rng(0))
    np.testing.assert_array_equal(adaptive(PHOTO, 100, boundaries=edges), adaptive(PHOTO, 100))


def test_thresholded_texture_is_not_taken_for_walls():
    image = data.gravel()[:256, :256] + np.random.default_rng(0).normal(0, 9, (256, 256))
    strengths, _ = boundary_strengths(feature.canny(image), open_source(image, None))
    assert strengths is None or strengths.max() < WALL


@pytest.mark.parametrize(
    "form", [lambda x: x, lambda x: x * 255, lambda x: x * 0.1, filters.gaussian]
)
def test_regions_keep_to_a_map_where_the_image_shows_nothing(form):
    truth = discs(count=5, radius=20)
    outline = truth ^ ndimage.binary_erosion(truth)
    image = np.random.default_rng(0).normal(size=truth.shape)
    assert dice(adaptive(image, 30), truth) < 0.8
    assert dice(adaptive(image, 30, boundaries=form(outline)), truth) > 0.94


@pytest.mark.parametrize("under", [0, 0.1, 0.9])
@pytest.mark.parametrize("n_segments", [30, 300])
def test_a_drawn_wall_holds_against_the_image(n_segments, under):
    image, _, edges = faint_cells()
    y, x = np.indices(image.shape)
    wall = y == 60 + x // 2
    assert leaks(adaptive(image, n_segments), wall) > 3
    assert leaks(adaptive(image, n_segments, boundaries=np.maximum(wall, under * edges)), wall) == 0


def test_a_map_outside_the_mask_has_no_say():
    image, _, edges = faint_cells()
    mask = discs(image.shape, 6, 60)
    wild = np.where(mask, edges, np.resize([np.nan, -5, 1e30, np.inf], edges.shape))
    results = [adaptive(image, 50, mask=mask, boundaries=each) for each in (edges, wild)]
    assert_guarantees(results[0], 50, mask)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (5, 5), (2, 3, 9)])
def test_maps_of_tiny_images(shape):
    image, edges = np.random.default_rng(0).random((2, *shape))
    assert_guarantees(adaptive(image, 3, boundaries=edges, channel_axis=None), 3)


def test_a_map_means_the_same_in_every_tile():
    image, truth, edges = faint_cells()
    edges[:, 128:] *= 0.25  # by itself, this half would be stretched
    given = []

    def spy(image, n_segments, boundaries, **options):
        given.append(boundaries)
        return adaptive(image, n_segments, boundaries=boundaries, **options)

    labels = tiled.segment(image, 200, spy, tile=128, boundaries=edges).compute()
    assert_guarantees(labels, 200)
    assert error(labels, truth) < 0.7 * error(adaptive(image, 200), truth)
    tops = sorted(float(each.max()) for each in given if each.shape == (128, 128))
    assert tops[0] < 0.7 * SUREST < tops[-1]
    assert len({each.weight for each in given[1:]}) == 1
