"""Sums over tiles give the table of the whole image."""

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
    table = tiled.region_table(labels, image, **options, tile=16)
    expected = core.region_table(labels, image, **options)
    assert list(table) == list(expected)
    for name, values in expected.items():
        assert table[name].dtype.kind == values.dtype.kind or not share
        np.testing.assert_allclose(table[name], values, rtol=1e-7, atol=1e-8, err_msg=name)
