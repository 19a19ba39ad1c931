import gc

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scanner_files import noise

from napari_superpixels.files import (
    image_stem,
    list_images,
    read_image,
    read_raw,
    source_files,
    write_labels,
)
from napari_superpixels.files.formats import reading

DRAWN = noise(8, 9) > 128


@pytest.mark.parametrize(
    ("shape", "options", "axes", "rgb"),
    [
        ((5, 8, 9), {"metadata": None}, "?YX", False),
        ((5, 8, 9, 3), {"photometric": "rgb"}, "?YXC", True),
        ((8, 9, 4), {"photometric": "rgb"}, "YXC", True),
        ((8, 9, 3), {"photometric": "minisblack", "planarconfig": "contig"}, "YXC", False),
        ((8, 9, 3), {"photometric": "minisblack"}, "???", False),
    ],
)
def test_a_tiff_says_only_so_much(tmp_path, read_both, shape, options, axes, rgb):
    tifffile.imwrite(tmp_path / "a.tif", noise(*shape), **options)
    raw = read_both(tmp_path / "a.tif")
    assert (raw.axes, raw.rgb, raw.alpha, raw.samples) == (axes, rgb, False, None)


@pytest.mark.parametrize("order", "CF")
def test_a_bare_array_says_nothing(tmp_path, read_both, order):
    np.save(tmp_path / "a.npy", np.asarray(noise(40, 50, 3, dtype=np.uint16), order=order))
    raw = read_both(tmp_path / "a.npy")
    assert (raw.axes, raw.rgb, raw.series_names) == ("???", None, ("",))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_png_alpha(tmp_path, read_both, channels, dtype):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(noise(8, 9, channels, dtype=dtype)))
    raw = read_both(tmp_path / "a.png")
    assert (raw.alpha, raw.rgb) == (channels != 3, channels > 2)


def test_an_inverted_mask_looks_the_same_in_every_format(tmp_path, read_both):
    stored, ramp = DRAWN * np.uint8(255), np.arange(255, -1, -1, dtype=np.uint8)
    picture = Image.fromarray(stored)
    picture.putpalette(ramp.repeat(3).tobytes())
    picture.save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "b.tif", stored, photometric="miniswhite")
    tifffile.imwrite(tmp_path / "c.tif", DRAWN, photometric="miniswhite")
    colours = np.tile(ramp * np.uint16(257), (3, 1))
    tifffile.imwrite(tmp_path / "d.tif", stored, imagej=True, colormap=colours)
    for path in list_images(tmp_path):
        raw = read_both(path)
        np.testing.assert_array_equal(raw.samples != 0, DRAWN)
        np.testing.assert_array_equal(raw.palette[raw.samples.astype(int), 0], 255 - stored)


@pytest.mark.parametrize(("mode", "clear"), [("P", 1), ("P", b"\xff\0"), ("L", 1)])
def test_a_transparent_value(tmp_path, read_both, mode, clear):
    picture = Image.fromarray(DRAWN.astype(np.uint8))
    if mode == "P":
        picture.putpalette([255, 0, 0, 0, 0, 255])
    picture.save(tmp_path / "a.png", transparency=clear)
    raw = read_both(tmp_path / "a.png")
    np.testing.assert_array_equal(raw.palette[raw.samples, 3] == 0, DRAWN)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_keeps_its_inks(tmp_path, read_both, name):
    Image.new("CMYK", (16, 8), (0, 255, 51, 55)).save(tmp_path / name)
    np.testing.assert_allclose(read_both(tmp_path / name).samples[3, 4], (0, 255, 51, 55), atol=2)


@pytest.mark.parametrize(
    ("dtype", "calibration", "true"),
    [
        (np.uint16, {"cf": 0, "c0": -32768.0, "c1": 1.0}, lambda x: x - 32768),
        (np.int16, {"cf": 0, "c0": -32768.0, "c1": 1.0}, lambda x: x),
        (np.int16, {"cf": 0, "c0": 1.0, "c1": 2.0}, lambda x: 1 + 2 * (x + 32768)),
        (np.uint8, {"cf": 0, "c0": 10, "c1": -0.5}, lambda x: 10 - x / 2),
        (np.uint8, {"cf": 1, "c0": 1, "c1": 2, "c2": 3}, lambda x: 1 + 2 * x + 3 * x * x),
    ],
)
def test_imagej_calibration(tmp_path, read_both, dtype, calibration, true):
    stored = noise(5, 8, 9, dtype=f"u{np.dtype(dtype).itemsize}").view(dtype)
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata=calibration)
    raw = read_both(tmp_path / "a.tif")
    np.testing.assert_array_equal(raw.data, true(stored.astype(float)))
    np.testing.assert_array_equal(raw.data if raw.samples is None else raw.samples, stored)


def test_an_unknown_calibration_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), imagej=True, metadata={"cf": 8, "c0": 1})
    with pytest.raises(ValueError, match=r"calibration.*32-bit"):
        read_raw(tmp_path / "a.tif")


@pytest.mark.parametrize(("more", "step"), [({}, (3, "s")), ({"tunit": "min"}, (3, "min"))])
def test_imagej_origin_and_interval(tmp_path, more, step):
    metadata = {"axes": "TYX", "unit": "mm", "xorigin": 8, "yorigin": -4, "finterval": 3, **more}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(5, 8, 9), imagej=True, resolution=(4, 4), metadata=metadata)
    image = read_image(path)
    assert (image.origin, image.time_step) == ((1, -2), step)


def test_series_of_any_shapes(tmp_path, read_both):
    images = [("a/b", "ZYX", noise(5, 8, 9)), ("", "YX", noise(20, 7)), ("a/b", "YX", noise(6, 6))]
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for size, (name, axes, data) in enumerate(images, 1):
            file.write(data, metadata={"axes": axes, "Name": name, "PhysicalSizeX": size})
    for i, (_, axes, data) in enumerate(images):
        raw = read_both(path, i)
        np.testing.assert_array_equal(raw.data, data)
        assert (raw.axes, raw.lengths[data.ndim - 1]) == (axes, (i + 1, "µm"))
        assert read_raw(path, series=raw.series_names[i]).series == i
    assert raw.series_names[::2] == ("a_b_0", "a_b_2")
    for missing in (3, -1, "a/b"):
        with pytest.raises(ValueError, match=r"no series.*a_b_0"):
            read_raw(path, series=missing)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_stage_positions_are_series(tmp_path, read_both, compression):
    data, metadata = noise(5, 2, 8, 9), {"axes": "TRYX"}
    tifffile.imwrite(tmp_path / "a.tif", data, metadata=metadata, compression=compression)
    raw = read_both(tmp_path / "a.tif", "R1")
    np.testing.assert_array_equal(raw.data, data[:, 1])
    assert (raw.axes, raw.series_names) == ("TYX", ("R0", "R1"))


def test_an_ome_set_is_listed_once(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}"><UUID FileName="{c}.ome.tif">{c}</UUID></TiffData>' for c in (0, 1)
    )
    for c in (0, 1):
        xml = f'<?xml version="1.0"?><OME UUID="{c}"><Image><Pixels>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", noise(8, 9), description=xml, metadata=None)
    (tmp_path / "b.1.nii.gz").touch()
    assert [image_stem(path) for path in list_images(tmp_path)] == ["0", "b.1"]
    assert source_files(tmp_path / "1.ome.tif") == [tmp_path / f"{c}.ome.tif" for c in (0, 1)]


def test_impossible_sizes_name_the_limit(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**9, 10**9), chunks=(512, 512), dtype="u1")
    tifffile.imwrite(ome := tmp_path / "b.ome.tif", noise(8, 9))
    tifffile.tiffcomment(ome, tifffile.tiffcomment(ome).replace('SizeZ="1"', f'SizeZ="{10**8}"'))
    claim = f"ImageJ=1.54f\nimages={10**8}\nslices={10**8}\n"
    tifffile.imwrite(tmp_path / "c.tif", noise(8, 9), description=claim, metadata=None)
    for path in list_images(tmp_path):
        with pytest.raises(ValueError, match=f"{path.name}.*limit of"):
            read_raw(path)


def test_few_lazy_files_stay_open(tmp_path):
    frames = []
    for i in range(40):
        tifffile.imwrite(tmp_path / f"{i}.tif", noise(8, 9) + i, compression="zlib")
        frames.append(read_raw(tmp_path / f"{i}.tif", lazy=True).data)
    for i, frame in [*enumerate(frames)] * 2:
        np.testing.assert_array_equal(frame[...], noise(8, 9) + i)
    gc.collect()
    assert sum(type(each) is reading._Handle for each in gc.get_objects()) <= 16


@pytest.mark.parametrize("name", ["a.tif", "a.ome.zarr"])
@pytest.mark.parametrize("unit", ["nm", "furlong", None])
def test_labels_keep_their_origin_and_time_step(tmp_path, name, unit):
    place = {"spacing": (2, 1, 3), "unit": unit, "origin": (5, -6.5, 0), "time_step": (40, "ms")}
    write_labels(tmp_path / name, noise(2, 3, 8, 9), **place)
    back = read_image(tmp_path / name)
    assert {key: getattr(back, key) for key in place} == place
    assert read_raw(tmp_path / name).is_labels


@pytest.mark.parametrize("bad", [{"origin": (1,)}, {"time_step": 3}, {"time_step": (3, "µm")}])
def test_bad_origin_or_time_step(tmp_path, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        write_labels(tmp_path / "a.tif", noise(8, 9), **bad)
