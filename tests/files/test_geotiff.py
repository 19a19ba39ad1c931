import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from scanner_files import noise

from napari_superpixels.files import read_image, read_raw, write_labels

NORTH_UP = Affine(30, 0, 500_000, 0, -20, 4_000_000)
TURNED = Affine(24, 12, 500_000, 18, -16, 4_000_000)


def save(path, bands, transform=NORTH_UP, crs="EPSG:32633", kind="Area", **options):
    count, height, width = bands.shape
    size = (width, height, count, crs, transform, bands.dtype)
    file = rasterio.open(path, "w", "GTiff", *size, **options)
    file.write(bands)
    file.update_tags(AREA_OR_POINT=kind)
    return file


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_bands_scaling_and_overviews(tmp_path, read_both, interleave):
    bands = noise(3, 64, 96, dtype=np.uint16)
    bands[:, :5] = 0
    with save(tmp_path / "a.tif", bands, nodata=0, interleave=interleave, compress="lzw") as file:
        file.descriptions = ("red edge", "nir", "swir")
        file.scales, file.offsets = (1e-4, 1e-4, 2), (0, -0.1, 0)
        file.build_overviews([2, 4])
    true = np.where(bands, bands, np.nan).transpose(1, 2, 0) * (1e-4, 1e-4, 2) + (0, -0.1, 0)
    np.testing.assert_allclose(read_both(tmp_path / "a.tif").data, true, atol=1e-6)
    image = read_image(tmp_path / "a.tif")
    assert (image.axes, image.channel_names) == ("YXC", ("red edge", "nir", "swir"))
    assert (image.spacing, image.unit, image.origin) == ((20, 30), "m", (-3_999_990, 500_015))
    assert [level.shape for level in image.levels] == [(32, 48, 3), (16, 24, 3)]


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("f4", -9999), ("f4", np.finfo("f4").min), ("i2", -32768), ("u1", 255)]
)
def test_nodata(tmp_path, dtype, nodata):
    band = np.ones((1, 8, 9), dtype)
    band[0, 2] = nodata
    save(tmp_path / "a.tif", band, nodata=nodata).close()
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data == image.nodata, band[0] != 1)


def test_nodata_in_a_palette_is_transparent(tmp_path, read_both):
    with save(tmp_path / "a.tif", noise(1, 8, 9) % 3, nodata=2, photometric="palette") as file:
        file.write_colormap(1, {0: (255, 0, 0), 1: (0, 0, 255), 2: (9, 9, 9)})
    raw = read_both(tmp_path / "a.tif")
    assert (raw.alpha, raw.nodata) == (True, None)
    np.testing.assert_array_equal(raw.data[..., 3] == 0, noise(8, 9) % 3 == 2)


@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize("kind", ["Area", "Point"])
@pytest.mark.parametrize(
    ("transform", "crs", "unit"),
    [
        (NORTH_UP, "EPSG:32633", "m"),
        (TURNED, "EPSG:32633", "m"),
        (Affine(1e-3, 0, 11, 0, -1e-3, 48), "EPSG:4326", "degree"),
    ],
)
def test_labels_lie_on_the_map(tmp_path, transform, crs, unit, kind, step):
    save(tmp_path / "a.tif", noise(2, 16, 24), transform, crs, kind).close()
    image, labels = read_image(tmp_path / "a.tif"), noise(16 // step, 24 // step)
    spacing = np.multiply(image.spacing, step)
    origin = image.origin + (spacing - image.spacing) / 2
    place = {"spacing": spacing, "unit": image.unit, "origin": origin}
    write_labels(tmp_path / "b.tif", labels, like=read_raw(image.path), options={"n": 1}, **place)
    with rasterio.open(tmp_path / "b.tif") as file:
        np.testing.assert_array_equal(file.read(1), labels)
        assert file.crs == crs
        expected = np.reshape(transform[:6], (2, 3)) * (step, step, 1)
        np.testing.assert_allclose(file.transform[:6], expected.ravel(), rtol=1e-9)
    back = read_image(tmp_path / "b.tif")
    assert (back.unit, back.options) == (unit, {"n": 1})
    np.testing.assert_allclose([back.spacing, back.origin], [spacing, origin])
