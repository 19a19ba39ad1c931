"""A model taught on one field meets the others that a folder holds."""

import numpy as np
import pytest
from fields import ELSEWHERE, discs, overlap, photo, scribbles, strokes
from scipy import ndimage

from napari_superpixels import classify

TRUTH = discs(ELSEWHERE)
IMAGE = photo(TRUTH, 1)
RNG = np.random.default_rng(5)
Y, X = np.indices(TRUTH.shape) / 80 - 1


def assert_found(result, truth=TRUTH, least=0.85):
    assert overlap(result.classes == 1, truth) > least
    assert result.objects(1).max() == len(np.unique(truth)) - 1


def with_value(image, where, value):
    image = image.copy()
    image[where] = value
    return image


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        IMAGE.astype(">u2"),
        IMAGE * 1e-9,
        IMAGE.astype(float) + 1e9,
        -5000 + IMAGE.astype(np.int64),
        photo(TRUTH, 1, contrast=60),
        photo(TRUTH, 1, contrast=8000),
        photo(TRUTH, 1, noise=0),
        IMAGE + 300 * X,
        IMAGE - 200 * (X**2 + Y**2),
        with_value(IMAGE, RNG.random(IMAGE.shape) < 0.001, 65535),
    ],
    ids=[
        "plain",
        "big-endian",
        "faint",
        "offset",
        "negative",
        "short",
        "long",
        "clean",
        "ramp",
        "vignette",
        "hot",
    ],
)
def test_exposure_and_type_do_not_matter(model, image):
    assert_found(model.predict(image))


EMPTY = photo(0 * TRUTH, 2)
EMPTY_FIELDS = {
    "noise": EMPTY,
    "constant": np.zeros(TRUTH.shape),
    "large": photo(np.zeros((700, 700))),
    "vignette": EMPTY - 150 * (X**2 + Y**2),
    "ramp": EMPTY + 100 * X,
    "smooth noise": ndimage.gaussian_filter(EMPTY, 1),
    "mottled": np.rint(9 + (EMPTY - 500) / 50 + ndimage.gaussian_filter(EMPTY - 500, 5) / 2),
    "photons": RNG.poisson(0.05, TRUTH.shape),
    "hot": with_value(EMPTY, RNG.random(IMAGE.shape) < 0.001, 65535),
    "smudge": photo(discs([(80, 80)], 15), contrast=15, blur=4),
    "padded": with_value(EMPTY, np.s_[:, :40], 0),
}


@pytest.mark.parametrize("name", EMPTY_FIELDS)
def test_an_empty_field_has_no_objects(model, name):
    assert model.predict(EMPTY_FIELDS[name]).objects(1).max() == 0


@pytest.mark.parametrize("side", [64, 160, 900])
@pytest.mark.parametrize("contrast", [80, 400])
@pytest.mark.parametrize("shading", [0, 40, 100])
def test_one_cell_is_one_object(model, side, contrast, shading):
    truth = discs([(30, 35)], shape=(side, side))
    image = photo(truth, contrast=contrast) + np.linspace(0, shading * side / 900, side)
    assert_found(model.predict(image), truth, 0.8)


def test_dark_cells_on_a_bright_field_with_the_background_as_class_1():
    marks = strokes(np.where(discs() > 0, 2, 1))
    model = classify.train([photo(discs(), contrast=-300)], [marks])
    assert model.background == 1
    for truth in (TRUTH, discs([(50, 50)]), 0 * TRUTH):
        assert model.predict(photo(truth, contrast=-150)).objects(2).max() == truth.max()


def test_cells_as_faint_as_the_noise():
    model = classify.train([photo(discs(), contrast=22)], [scribbles(discs())])
    assert_found(model.predict(photo(TRUTH, 1, contrast=22)), least=0.7)
    assert model.predict(EMPTY).objects(1).max() == 0


def test_an_empty_field_may_be_taught_too():
    model = classify.train([EMPTY, photo(discs())], [scribbles(0 * TRUTH), scribbles(discs())])
    assert_found(model.predict(IMAGE))


@pytest.mark.parametrize("value", [0, 65535])
@pytest.mark.parametrize("widths", [((0, 0), (60, 0)), ((30, 30), (30, 30))])
def test_padding_is_background(model, value, widths):
    result = model.predict(np.pad(IMAGE + 30000, widths, constant_values=value))
    assert_found(result, np.pad(TRUTH, widths))
    assert result.classes[0, 0] == 2


def test_the_corners_of_a_rotated_image_are_background(model):
    image, truth = (ndimage.rotate(each, 20, order=0) for each in (IMAGE + 30000, TRUTH))
    assert_found(model.predict(image), truth, 0.8)


def test_a_background_set_to_zero_is_no_padding():
    model = classify.train([photo(discs()) * (discs() > 0)], [scribbles(discs())])
    assert_found(model.predict(IMAGE * (TRUTH > 0)))


def test_debris_hides_no_cell(model):
    classes = model.predict(with_value(IMAGE, np.s_[130:153, 10:33], 60000)).classes
    assert overlap(with_value(classes == 1, np.s_[122:, :42], False), TRUTH) > 0.85


def test_masked_pixels_get_0_and_have_no_say(model):
    mask = X < 0.2
    result = model.predict(with_value(IMAGE, ~mask, 1e30), mask=mask)
    assert_found(result, TRUTH * mask)
    np.testing.assert_equal(result.classes == 0, ~mask)
    for same in (with_value(IMAGE, ~mask, np.nan), np.ma.array(IMAGE, mask=~mask)):
        np.testing.assert_equal(model.predict(same).classes, result.classes)
    assert not model.predict(IMAGE * np.nan).classes.any()


def test_scattered_nan(model):
    holes = RNG.random(IMAGE.shape) < 0.02
    assert_found(model.predict(with_value(IMAGE, holes, np.nan)), TRUTH * ~holes)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (5, 5)])
def test_tiny_images(model, shape):
    result = model.predict(photo(np.zeros(shape)))
    assert result.classes.shape == result.objects(1).shape == shape
    assert result.classes.all()
