"""Each rule for light, on a camera or a specimen that needs it."""

import numpy as np
import pytest
from fields import discs, overlap, photo, scribbles, strokes
from scipy import ndimage
from skimage.color import hed2rgb

from napari_superpixels import classify

CELLS = discs(40 * np.argwhere(np.ones((4, 4))) + 20)
INSIDE, POSITIVE = CELLS > 0, CELLS % 2 == 1
NOWHERE = np.zeros(CELLS.shape, bool)


def smooth(values):
    return ndimage.gaussian_filter(1.0 * values, 1)


def counting_camera(light, gain=1, offset=2000):
    """Its noise is that of the photons."""
    return gain * np.random.default_rng(1).poisson(smooth(light)) + offset


def noisy_camera(light, offset=2000):
    """Its noise is its own, whatever the light."""
    return np.random.default_rng(1).normal(smooth(light) + offset, 12)


def marker(positive):
    return 300 + 200 * INSIDE + 1200 * positive


def slide(blue, brown=0, lamp=240):
    amounts = np.dstack([smooth(blue), 0 * CELLS, smooth(brown + 0 * CELLS)])
    return np.random.default_rng(0).normal(lamp * hed2rgb(amounts), 2).clip(0, 255).astype(np.uint8)


def teach_two_kinds(*images):
    marks = strokes(np.select([POSITIVE, INSIDE], [1, 2], 3))
    return classify.train(images, [marks] * len(images), names={3: "background"}, rough=True)


def teach_cells(image, truth=CELLS):
    return classify.train([image], [scribbles(truth)], rough=True)


def counts(model, image):
    result = model.predict(image)
    return [result.objects(value).max() for value in model.classes if value != model.background]


@pytest.mark.parametrize(("exposure", "gain"), [(0.4, 1), (6, 1), (1, 4), (3, 2)])
@pytest.mark.parametrize("offset", [0, 2000])
def test_exposure_and_camera_gain_are_told_apart(exposure, gain, offset):
    read_noise = np.random.default_rng(3).normal(0, 10, CELLS.shape)
    model = teach_two_kinds(counting_camera(marker(POSITIVE), offset=offset) + read_noise)
    for positive, wanted in ((NOWHERE, [0, 16]), (INSIDE, [16, 0])):
        image = counting_camera(exposure * marker(positive), gain, offset) + gain * read_noise
        assert counts(model, image) == wanted


@pytest.mark.parametrize("exposure", [0.3, 5])
def test_a_stain_of_all_cells_shows_the_exposure_where_noise_does_not(exposure):
    def field(positive, exposure):
        lights = {"dna": 300 + 700 * INSIDE, "marker": marker(positive)}
        return {name: noisy_camera(exposure * light) for name, light in lights.items()}

    model = teach_two_kinds(field(POSITIVE, 1))
    assert counts(model, field(POSITIVE, exposure)) == [8, 8]
    assert counts(model, field(NOWHERE, exposure)) == [0, 16]


@pytest.mark.parametrize("exposure", [0.3, 5])
def test_the_level_of_the_background_shows_the_exposure_where_noise_does_not(exposure):
    model = teach_two_kinds(noisy_camera(marker(POSITIVE), offset=0))
    assert counts(model, noisy_camera(exposure * marker(POSITIVE), offset=0)) == [8, 8]


def test_an_offset_is_no_brighter_lamp():
    image = noisy_camera(2000 - marker(POSITIVE), offset=0)
    assert counts(teach_two_kinds(image), image + 8000) == [8, 8]


def test_a_stain_may_vary_as_it_did_between_the_taught_images():
    def field(stain):
        return noisy_camera(stain * (400 * INSIDE + 600 * POSITIVE))

    model = teach_two_kinds(field(1), field(3))
    assert counts(model, field(2)) == [8, 8]
    weak, strong = (model.levels_of(classify.prepare(field(x))).span[0] for x in (1.2, 2.4))
    assert strong / weak == pytest.approx(2, rel=0.1)


def test_faint_things_that_nobody_marked_do_not_count_in_a_control():
    marks = scribbles(CELLS)
    marks[ndimage.binary_dilation(INSIDE & ~POSITIVE, iterations=4)] = 0
    image = counting_camera(100 + 80 * INSIDE + 1200 * POSITIVE)
    model = classify.train([image], [marks], rough=True)
    assert counts(model, counting_camera(100 + 80 * INSIDE)) == [0]


def test_outlines_do_not_teach_that_exposure_counts():
    image = noisy_camera(60 * INSIDE + 1200 * POSITIVE)
    model = classify.train([image], outlines=[CELLS * POSITIVE], outlined=True, rough=True)
    assert counts(model, noisy_camera(20 * INSIDE + 400 * POSITIVE)) == [8]


def test_pale_tissue_on_a_slide_is_no_nucleus():
    model = teach_cells(slide(0.005 + 0.08 * INSIDE))
    assert counts(model, slide(0.005 + 0.012 * INSIDE)) == [0]


@pytest.mark.parametrize("strength", [0.7, 2.4, 3])
def test_the_counterstain_of_a_slide_may_vary(strength):
    tissue = np.indices(CELLS.shape)[1] > 40
    blue = tissue * (0.02 + 0.03 * INSIDE)
    classes = teach_cells(slide(blue), CELLS * tissue).predict(slide(strength * blue)).classes
    assert overlap(classes == 1, CELLS * tissue) > 0.8


def test_brown_tissue_with_no_glass_in_view_is_no_brown_lamp():
    model = teach_two_kinds(slide(0.01 + 0.04 * INSIDE, 0.06 * POSITIVE))
    classes = model.predict(slide(0.01 + 0.04 * INSIDE, 0.08 + 0.02 * INSIDE)).classes
    assert (classes[INSIDE] == 1).mean() > 0.8


@pytest.mark.parametrize("contrast", [20, 30, 45])
def test_a_smudge_is_not_magnified_into_a_cell(contrast):
    model = teach_cells(photo(CELLS, contrast=2000))
    assert counts(model, photo(discs([(80, 80)], 12), contrast=contrast, blur=3)) == [0]


def test_contours_of_rounding_are_no_edges():
    shading = 20 + 3 * np.hypot(*np.indices(CELLS.shape) - 80) / 80
    image = np.rint(np.random.default_rng(0).normal(shading, 0.15))
    assert counts(teach_cells(photo(CELLS)), image) == [0]


def test_a_full_field_may_have_a_texture():
    grain = (
        60 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=CELLS.shape), 2) / 0.14
    )
    model = teach_cells(noisy_camera(INSIDE * (1500 + grain)))
    assert (model.predict(noisy_camera(1500 + grain)).classes == 1).mean() > 0.95


def test_an_empty_field_with_an_offset_is_not_full():
    model = teach_cells(counting_camera(400 + 280 * INSIDE))
    assert not (model.predict(counting_camera(400 + 0 * CELLS, offset=2224)).classes == 1).any()


def test_a_field_with_no_edges_is_not_empty_if_only_its_grain_tells_the_classes_apart():
    rng, half = np.random.default_rng(0), np.indices(CELLS.shape)[1] > 80
    model = teach_cells(rng.normal(500, np.where(half, 25, 15)), half)
    classes = model.predict(rng.normal(500, np.where(half.T, 25, 15))).classes
    assert overlap(classes == 1, half.T) > 0.9
