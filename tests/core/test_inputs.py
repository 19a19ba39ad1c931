"""Images as scientists have them give the right result with default options."""

import numpy as np
import pytest
import xarray
from scenes import assert_guarantees, dice, discs, nuclei
from scipy import ndimage
from skimage import data

from napari_superpixels.core import fit_scaling, imslic

TRUTH = discs()
IMAGE = nuclei(TRUTH)


def with_hot_pixels(image):
    image = image.copy()
    image.flat[::5003] = 65_535
    return image


@pytest.mark.parametrize("shape", [(160, 160), (40, 60, 60)])
@pytest.mark.parametrize(
    "change",
    [
        np.asarray,
        with_hot_pixels,
        lambda image: image.astype(np.int64) + 2**50,
        lambda image: image.astype(np.float16),
        lambda image: image.astype(np.float32) * 1e-6,
        lambda image: image * 1e200,
        lambda image: image + 32_000,
        lambda image: -image.astype(np.int16),
        lambda image: image.astype(">u2"),
    ],
)
def test_nuclei_are_outlined_in_any_dtype_and_range(method, shape, change):
    truth = discs(shape)
    assert dice(method(change(nuclei(truth)), 150), truth) > 0.97


@pytest.mark.parametrize("noisy", [True, False])
@pytest.mark.parametrize("colour", [True, False])
def test_objects_under_a_thousandth_of_the_image_survive(method, noisy, colour):
    truth = discs((640, 640), count=3, radius=6, seed=1)
    assert truth.mean() < 0.001
    image = nuclei(truth) if noisy else truth * np.uint16(900)
    image = np.dstack([image] * 3) if colour else image
    assert dice(method(image, 1500), truth) > 0.8


def test_a_channel_a_hundred_times_dimmer_counts_too(method):
    other = discs(seed=5)
    labels = method(np.dstack([IMAGE * 100.0, nuclei(other, 1)]), 200)
    assert min(dice(labels, TRUTH), dice(labels, other)) > 0.95


def test_channel_weights_choose_what_is_outlined(method):
    image = np.dstack([IMAGE, nuclei(discs(seed=5), 1)])
    assert np.array_equal(method(image, 60, channel_weights=[3, 0]), method(IMAGE, 60))


def test_hundreds_of_bands_are_reduced_and_outlined(method):
    rng = np.random.default_rng(0)
    bands = rng.normal(0, 1, (200, 160, 160)) + rng.normal(0, 1, (200, 1, 1)) * TRUTH
    assert len(fit_scaling(bands, channel_axis=0).mixing) == 8
    assert dice(method(bands, 150, channel_axis=0), TRUTH) > 0.97


@pytest.mark.parametrize(
    "change",
    [
        lambda rgb: rgb / 255,
        lambda rgb: rgb.astype(np.float32),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: rgb.astype(np.uint16) * 16 + 32_000,
        lambda rgb: np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
    ],
)
def test_rgb_gives_the_same_borders_however_it_is_stored(method, change):
    rgb = data.coffee()
    assert fit_scaling(change(rgb)).colour

    def misfit(labels):
        means = [
            ndimage.mean(channel, labels, np.arange(1, 601)) for channel in rgb.transpose(2, 0, 1)
        ]
        return np.abs(np.transpose(means)[labels - 1] - rgb).mean()

    assert misfit(method(change(rgb), 600)) == pytest.approx(misfit(method(rgb, 600)), rel=0.02)


@pytest.mark.parametrize("count", [1, 2, 37, 900])
@pytest.mark.parametrize("levels", [1, 2, 1000])
def test_constant_binary_and_noise_images_give_the_count(method, levels, count):
    image = np.random.default_rng(0).integers(0, levels, (30, 30))
    assert_guarantees(method(image.astype(bool) if levels == 2 else image, count), count)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (5, 5), (9, 1, 9), (1, 9, 9)])
@pytest.mark.parametrize("count", [3, 500])
def test_tiny_images(method, shape, count):
    labels = method(np.random.default_rng(0).random(shape), count)
    assert labels.shape == shape
    assert_guarantees(labels, count)


def test_a_tiny_island_has_an_id_of_its_own(method):
    mask = np.zeros(IMAGE.shape, bool)
    mask[:100] = mask[130:132, 20:22] = True
    labels = method(IMAGE, 20, mask=mask)
    assert_guarantees(labels, 20, mask)
    assert (labels == labels[130, 20]).sum() == 4


@pytest.mark.parametrize("outside", [1e300, np.nan, -np.inf])
def test_what_lies_outside_the_mask_has_no_influence(method, outside):
    mask, depth = discs(count=4, radius=45, seed=3), 1000.0 + 100 * discs(seed=7)
    spoiled = method(
        np.where(mask, IMAGE, outside), 40, mask=mask, depth=np.where(mask, depth, outside)
    )
    assert np.array_equal(spoiled, method(IMAGE * 1.0, 40, mask=mask, depth=depth))


def test_a_masked_array_is_an_image_with_a_mask(method):
    hidden = discs(seed=4)
    assert np.array_equal(
        method(np.ma.array(IMAGE, mask=hidden), 40), method(IMAGE, 40, mask=~hidden)
    )


@pytest.mark.parametrize("texture", [0, 1000])
def test_spacing_makes_regions_round_in_any_unit(method, texture):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).random((12, 120, 120)), (0, 1, 1))
    volume = nuclei(texture * grain / 300)
    labels = method(volume, 30, spacing=(1.3, 0.13, 0.13))
    assert np.array_equal(labels, method(volume, 30, spacing=(1300, 130, 130)))
    spreads = [np.argwhere(labels == label).std(axis=0) * (10, 1, 1) for label in range(1, 31)]
    z, y, x = np.mean(spreads, axis=0)
    assert 0.7 < z / y < 1.4
    assert 0.7 < x / y < 1.4


@pytest.mark.parametrize("wall", [np.full((160, 160, 3), 255, np.uint8), np.zeros((160, 160))])
@pytest.mark.parametrize("unit", [1, 1e-3])
@pytest.mark.parametrize("step", [30, 1000])
def test_a_step_in_depth_on_a_flat_wall_is_a_border(method, wall, unit, step):
    assert dice(method(wall, 100, depth=(2000 - step * TRUTH) * unit), TRUTH) > 0.98


@pytest.mark.parametrize("hole", [0, np.nan, np.inf, np.uint16(65_535), np.int32(2**31 - 1)])
def test_holes_in_depth_are_labelled_from_colour_and_attract_nothing(method, hole):
    holes = discs(count=3, radius=25, seed=9) | (np.random.default_rng(0).random(TRUTH.shape) < 0.1)
    labels = method(IMAGE, 100, depth=np.where(holes, hole, 1500))
    assert_guarantees(labels, 100)
    assert np.array_equal(labels, method(IMAGE, 100, depth=np.full(IMAGE.shape, 1500.0)))
    assert dice(labels, TRUTH) > 0.97


def test_every_memory_layout_gives_the_labels_of_a_plain_copy(method, tmp_path):
    np.save(tmp_path / "image.npy", IMAGE)
    mapped = np.load(tmp_path / "image.npy", mmap_mode="r")
    for view in (IMAGE[::-1, ::-2], IMAGE.T, mapped, xarray.DataArray(IMAGE), IMAGE.tolist()):
        assert np.array_equal(method(view, 30), method(np.array(view, order="C"), 30))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_segments": 0}, "n_segments"),
        ({"n_segments": -1}, "n_segments"),
        ({"n_segments": 10.5}, "n_segments"),
        ({"n_segments": "9"}, "n_segments"),
        ({"image": np.zeros((0, 5))}, "image is empty"),
        ({"image": np.zeros(9)}, "image .* spatial axes"),
        ({"image": np.zeros((5, 5, 5, 5))}, "4 spatial axes"),
        ({"image": IMAGE * 1j}, "image is complex"),
        ({"image": [["a"]]}, "image must be .* real"),
        ({"image": np.zeros((3, 20, 20))}, "channel_axis=0 .* channel_axis=None"),
        ({"channel_axis": 2}, "channel_axis"),
        ({"mask": TRUTH[1:]}, "mask has shape"),
        ({"start_label": 2}, "start_label"),
        ({"depth": TRUTH[1:]}, "depth has shape"),
        ({"depth": -1.0 * TRUTH}, "depth has negative"),
        ({"seeds": [[5, 160]]}, r"seeds\[0\].*outside"),
        ({"seeds": [[5, np.nan]]}, r"seeds\[0\].*outside"),
        ({"seeds": [[5, 5], [5.2, 5]]}, r"seeds\[1\].*same pixel"),
        ({"seeds": [[0, 0]], "mask": TRUTH}, r"seeds\[0\].*masked"),
        ({"seeds": [5, 5]}, "seeds must be"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"compactness": np.nan}, "compactness"),
        ({"channel_weights": [1, 1]}, "channel_weights"),
        ({"convert2lab": True}, "convert2lab"),
        ({"max_num_iter": 0}, "max_num_iter"),
        ({"workers": 0}, "workers"),
        ({"progress": True}, "progress"),
        ({"scaling": 2}, "scaling"),
        ({"scaling": fit_scaling(np.zeros((4, 4, 2)))}, "scaling was fitted to 2"),
    ],
)
def test_bad_input_is_named(method, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(**{"image": IMAGE} | arguments)


def test_an_unknown_variant_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"init must be one of .*stratified"):
        imslic(IMAGE, init="hexagons")


def test_an_oversized_image_is_refused_with_the_memory_it_needs(method):
    huge = np.broadcast_to(np.uint8(0), (100_000, 100_000))
    with pytest.raises(ValueError, match=r"need about 330\.0 GB.*tiled\.segment"):
        method(huge)


@pytest.mark.parametrize("mask", [None, discs(count=4, radius=45, seed=3), 0 * TRUTH])
def test_with_start_label_0_every_id_is_one_less(method, mask):
    from_0, from_1 = (method(IMAGE, 40, mask=mask, start_label=first) for first in (0, 1))
    assert from_0.dtype == np.int32
    assert np.array_equal(from_0, from_1 - 1)
