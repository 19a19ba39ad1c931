import pickle

import dask.array as da
import numpy as np
import pytest
import tifffile

from napari_superpixels.files import read_image, tiff

PALETTE = np.random.default_rng(0).integers(0, 65535, (3, 256), np.uint16)
LAYOUTS = {
    "stack": ((5, 40, 37), {}),
    "planar": ((2, 3, 40, 37), {"photometric": "rgb", "planarconfig": "separate"}),
    "cmyk": ((40, 37, 4), {"photometric": "separated"}),
    "palette": ((40, 37), {"colormap": PALETTE}),
}
KEYS = [
    ...,
    -1,
    np.s_[1:30:3, 2],
    np.s_[..., 1],
    np.s_[::-2, ..., :2],
    np.s_[0, 0, 0],
    np.s_[0:0],
    np.s_[:, 30:99],
]


@pytest.mark.parametrize("storage", [{}, {"compression": "zlib", "tile": (16, 16)}])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_slices_match_the_whole_image(tmp_path, layout, storage):
    shape, options = LAYOUTS[layout]
    data = np.random.default_rng(0).integers(0, 255, shape, "u1" if layout == "palette" else "u2")
    tifffile.imwrite(tmp_path / "a.tif", data, byteorder=">", **options, **storage)
    whole, lazy = (read_image(tmp_path / "a.tif", lazy=flag).data for flag in (False, True))
    assert (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
    for key in KEYS:
        np.testing.assert_array_equal(lazy[key], whole[key], strict=True)
    copy = pickle.loads(pickle.dumps(lazy))
    np.testing.assert_array_equal(da.from_array(copy, chunks=16).compute(), whole)


def test_large_files_are_lazy_by_default(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 9), np.uint8))
    assert isinstance(read_image(tmp_path / "a.tif").data, np.ndarray)
    monkeypatch.setattr(tiff, "LAZY_ABOVE_BYTES", 71)
    assert not isinstance(read_image(tmp_path / "a.tif").data, np.ndarray)
