"""Sums over tiles give the table of the whole image."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixels import core, tiled


@pytest.mark.parametrize(
    ("shape", "spacing"), [((70, 90), None), ((70, 90), (3, 1)), ((20, 30, 40), (2.5, 0.5, 0.5))]
)
@pytest.mark.parametrize("share", [0, 0.6])
def test_the_table_from_sums_is_the_whole_images(shape, spacing, share):
    rng = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(rng.random(shape), 1.5)
    labels = ndimage.label(smooth < np.quantile(smooth, share))[0] * 3
    labels[..., 31:33] *= 2  # so that some touch
    image, depth = 1e6 + rng.random((*shape, 2)), rng.integers(0, 3, shape)
    image[labels == 3, 0] = image[5] = np.nan
    options = {"channel_axis": -1, "channel_names": ["a", "b"], "depth": depth, "spacing": spacing}
    options["mask"] = rng.random(shape) > 0.002
    table = tiled.region_table(labels, image, **options, tile=16)
    expected = core.region_table(labels, image, **options)
    assert list(table) == list(expected)
    for name, values in expected.items():
        assert table[name].dtype.kind == values.dtype.kind or not share
        np.testing.assert_allclose(table[name], values, rtol=1e-7, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("bins", [4, 2**16])
@pytest.mark.parametrize("kind", ["bytes", "floats", "decades", "extremes"])
def test_medians_are_exact_across_tiles(monkeypatch, kind, bins):
    monkeypatch.setattr("napari_superpixels.tiled.table._BINS", bins)
    rng, shape = np.random.default_rng(0), (40, 48)
    labels = rng.choice(np.array([0, 1, 2, 7, 2**63 + 1], np.uint64), shape)
    labels[:, :20] = np.arange(10, 30)
    image = {
        "bytes": rng.integers(0, 4, shape, np.uint8),
        "floats": rng.normal(size=shape) + np.arange(48),
        "decades": 10 ** rng.uniform(-30, 30, shape),
        "extremes": rng.choice([-1e150, 1e-310, 0, 1e150, np.nan], shape),
    }[kind]
    table = tiled.region_table(labels, image, statistics=["median"], geometry=False, tile=16)
    assert list(table) == ["label", "pixels", "median_intensity"]
    expected = [np.nanmedian(image[labels == label]) for label in table["label"]]
    np.testing.assert_allclose(table["median_intensity"], expected, rtol=1e-12)


def test_a_mask_that_ends_at_a_cut_is_seen_from_the_next_tile():
    labels, mask = np.zeros((32, 32), int), np.ones((32, 32), bool)
    labels[4:8, 12:16], labels[16:20, 4:8], labels[20:24, 20:24] = 1, 2, 3
    mask[5, 16] = mask[15, 5] = False
    table = tiled.region_table(labels, labels, mask=mask, tile=16)
    assert table["touches_frame"].tolist() == [1, 1, 0]


def test_the_median_of_a_huge_region_needs_little_memory(monkeypatch):
    monkeypatch.setattr("napari_superpixels.tiled.table._BINS", 2**10)
    image = np.random.default_rng(0).random((1024, 1024))
    labels = np.broadcast_to(1, image.shape)
    tiled.region_table(labels[:8], image[:8], tile=128)  # imports and compiles
    tracemalloc.start()
    try:
        table = tiled.region_table(labels, image, tile=128, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert table["median_intensity"] == np.median(image)
    assert peak < image.nbytes / 3
