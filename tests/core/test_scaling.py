"""Padding and debris do not set the intensity scale."""

import numpy as np
import pytest
from scenes import dice, discs, nuclei
from scipy import ndimage

from napari_superpixels.core import fit_scaling, imslic
from napari_superpixels.core.grid.pool import Pool
from napari_superpixels.core.image.scene import raw_scene
from napari_superpixels.core.image.source import open_source

OFFSET = 30_000


def specimen(kind):
    """An image on an offset with its channels last, and its truth."""
    truth = discs((40, 60, 60)) if kind == "volume" else discs((200, 200), 16)
    soft = ndimage.gaussian_filter(truth * 1.0, 1.5) if kind == "blurred" else truth
    channels = {"colour": 3, "stains": 2, "bands": 12}.get(kind, 1)
    image = np.stack([nuclei(soft, seed) for seed in range(channels)], axis=-1)
    return (100 + 300 * truth[..., None] if kind == "drawing" else image) + float(OFFSET), truth


def padded(image, value, share):
    widths = [(0, 0)] * image.ndim
    widths[-2] = 0, round(image.shape[-2] * share / (1 - share))
    return np.pad(image, widths, constant_values=value)


def with_debris(image, level, share, blur=0):
    side = round((share * image[..., 0].size) ** (1 / (image.ndim - 1)))
    patch = np.zeros(image.shape[:-1])
    patch[(slice(3, 3 + side),) * patch.ndim] = 1
    patch = ndimage.gaussian_filter(patch, blur)[..., None]
    grain = np.random.default_rng(0).normal(level, 200, image.shape)
    return image + patch * (grain - image), patch[..., 0] < 1e-3


KINDS = ["grey", "blurred", "drawing", "colour", "stains", "bands", "volume"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("value", "share"), [(0, 0.25), (65_535, 0.03), (OFFSET + 250, 0.25)])
def test_padding_costs_no_accuracy(method, kind, value, share):
    image, truth = specimen(kind)
    labels = method(padded(image, value, share), 150, channel_axis=-1)[..., : truth.shape[-1]]
    assert dice(labels, truth) > dice(method(image, 150, channel_axis=-1), truth) - 0.03


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "drawing"])
@pytest.mark.parametrize("value", [0, OFFSET + 100, -1e30])
@pytest.mark.parametrize("share", [0.02, 0.6, 0.98])
def test_any_share_of_padding_leaves_the_scaling_as_it_was(kind, value, share):
    image, _ = specimen(kind)
    clean, found = (fit_scaling(i, channel_axis=-1) for i in (image, padded(image, value, share)))
    np.testing.assert_allclose(found.span, clean.span, rtol=0.1)
    np.testing.assert_allclose(found.low, clean.low, atol=0.1 * clean.span.max())
    assert found.noise == pytest.approx(clean.noise, rel=0.25)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("level", "share", "blur"), [(60_000, 0.02, 0), (1000, 0.06, 0), (60_000, 0.02, 2)]
)
def test_debris_costs_no_accuracy(method, kind, level, share, blur):
    image, truth = specimen(kind)
    dirty, clear = with_debris(image, level, share, blur)
    found, clean = (method(i, 150, channel_axis=-1)[clear] for i in (dirty, image))
    assert dice(found, truth[clear]) > dice(clean, truth[clear]) - 0.03


def test_a_mosaic_of_patches_gives_the_scaling_of_the_clean_image():
    image, _ = specimen("grey")
    whole = padded(with_debris(image, 60_000, 0.02)[0], 0, 0.5)[..., 0]
    corners = np.random.default_rng(0).integers(0, np.subtract(whole.shape, (4, 32)), (500, 2))
    mosaic = np.concatenate([whole[y : y + 4, x : x + 32] for y, x in corners])
    assert fit_scaling(mosaic).span == pytest.approx(fit_scaling(image).span, rel=0.1)


@pytest.mark.parametrize("brightness", [60, 300, 30_000])
@pytest.mark.parametrize("count", [2, 10])
def test_sparse_objects_are_outlined_however_bright(method, brightness, count):
    truth = discs((300, 300), count, radius=9)
    image = np.random.default_rng(0).poisson(100 + brightness * truth)
    assert dice(method(image, 400), truth) > 0.93


def test_the_range_of_a_lone_object_does_not_depend_on_the_noise_drawn():
    spans = [fit_scaling(nuclei(discs((128, 160), 1, 20), seed)).span for seed in range(200)]
    assert np.ptp(spans) < 0.1 * np.mean(spans)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_bend_is_a_square_root_around_the_background(sign):
    truth = discs()
    image = sign * nuclei(truth).astype(int)
    source, scaling = open_source(image, None), fit_scaling(image)
    plain, bent = (
        source.grid.inner(raw_scene(source, Pool(), scaling, each).features)[0, 0]
        for each in (False, True)
    )
    assert scaling.background == pytest.approx(np.median(plain[~truth]), abs=2)
    away, knee = plain - scaling.background, 1 / scaling.bend
    rise = (np.sqrt(abs(away) + knee) - knee**0.5) / (np.sqrt(100 + knee) - knee**0.5)
    np.testing.assert_allclose(bent, scaling.background + 100 * np.sign(away) * rise, atol=1e-3)


def test_the_zeros_between_single_photons_are_not_padding():
    truth = discs((300, 300), 6, radius=20)
    image = np.random.default_rng(0).poisson(0.02 + 1.0 * truth)
    assert fit_scaling(image).low == 0
    assert dice(imslic(image, 400), truth) > 0.85
