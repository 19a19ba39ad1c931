"""Every way through the core on images so small that it also runs with numba switched off."""

import numpy as np
import pytest
from skimage import measure

from napari_superpixels import core

pytestmark = pytest.mark.tiny


def halves(shape, channels=(), noise=3):
    """An image with one straight edge, and the side of each pixel."""
    side = np.indices(shape)[-1] > 0.4 * shape[-1]
    image = np.multiply.outer(40 + 150 * side, np.ones(channels))
    image = image + np.random.default_rng(0).normal(0, noise, image.shape)
    return image.clip(0, 255).astype(np.uint8), side


def check(labels, side, count=6):
    assert measure.label(labels, connectivity=1).max() == labels.max() == count
    assert core.metrics.asa(labels, side, background=0) > 0.93


@pytest.mark.parametrize(
    ("shape", "channels", "spacing"), [((20, 26), (3,), None), ((4, 10, 12), (), (2, 1, 1))]
)
def test_each_method(method, shape, channels, spacing):
    image, side = halves(shape, channels)
    check(method(image, 6, spacing=spacing, channel_axis=-1 if channels else None), side)


def test_masks_depth_and_noise(method):
    image, side = halves((20, 26), noise=15)
    mask = np.indices(side.shape)[0] != 9
    check(method(image, 6, mask=mask, depth=(1.0 + side) * (image != 40)), side)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("imslic", {"init": "random", "centroid": "lmds", "search": "window"}),
        ("imslic", {"init": "grid", "refine": True}),
        ("ssgd", {"texture_threshold": 0}),
        ("adaptive", {"boundaries": np.eye(20, 26)}),
    ],
)
def test_variants(name, options):
    image, side = halves((20, 26))
    check(core.METHODS[name](image, 6, **options), side)


def test_regions_large_enough_for_a_coarse_grid(method):
    image, side = halves((64, 66))
    check(method(image, 4, max_num_iter=2), side, 4)


def test_a_hierarchy_and_a_sequence():
    image, side = halves((20, 26))
    check(core.hierarchy(image, max_segments=12).cut(6), side)
    for labels in core.segment_sequence([image, np.roll(image, 1, 0)], 6):
        check(labels, side)
