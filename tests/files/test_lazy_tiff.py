import pickle

import dask.array as da
import numpy as np
import pytest
import tifffile

from napari_superpixels.files import read_image
from napari_superpixels.files.formats import reading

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
    monkeypatch.setattr(reading, "LAZY_ABOVE_BYTES", 71)
    assert not isinstance(read_image(tmp_path / "a.tif").data, np.ndarray)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_jpeg_pyramid_gives_its_finest_level_in_rgb(tmp_path, lazy):
    data = np.full((64, 96, 3), (200, 30, 90), np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(data, subifds=1, tile=(32, 32), compression="jpeg")
        file.write(data[::2, ::2], subfiletype=1, tile=(32, 32), compression="jpeg")
    image = read_image(tmp_path / "a.ome.tif", lazy=lazy)
    assert image.rgb
    np.testing.assert_allclose(np.asarray(image.data), data, atol=3)
