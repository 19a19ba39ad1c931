import imagecodecs
import imageio.v3 as iio  # napari's reader
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from skimage.color import hsv2rgb
from skimage.data import immunohistochemistry

from napari_superpixels.files import image_stem, list_images, read_image


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def test_imagej_hyperstack(tmp_path):
    data = noise(5, 2, 8, 9, dtype=np.uint16)
    metadata = {"axes": "ZCYX", "spacing": 2.5, "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 2), metadata=metadata)
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data, data)
    assert (image.axes, image.channel_axis, image.spatial_shape) == ("ZCYX", 1, (5, 8, 9))
    assert (image.spacing, image.unit, image.rgb) == ((2.5, 0.5, 0.25), "µm", False)
    as_movie = read_image(tmp_path / "a.tif", "tcyx")
    assert (as_movie.time_axis, as_movie.label_axes, as_movie.spacing) == (0, "TYX", (0.5, 0.25))


@pytest.mark.parametrize(
    ("unit", "dots", "spacing"),
    [*((unit, 4, (1, 0.25, 0.25)) for unit in ("um", "mm", "inch", "pc")), ("inch", 300, None)],
)
def test_imagej_stack_with_no_slice_spacing(tmp_path, unit, dots, spacing):
    metadata = {"axes": "ZYX", "unit": unit}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(5, 8, 9), imagej=True, resolution=(dots, dots), metadata=metadata)
    assert read_image(path).spacing == spacing


def test_imagej_composite_tagged_rgb_is_three_stains(tmp_path):
    description = "ImageJ=1.54f\nchannels=3\nmode=composite\n"
    data = noise(8, 9, 3, dtype=np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", data, description=description, metadata=None)
    image = read_image(tmp_path / "a.tif")
    assert (image.axes, image.rgb, image.convert2lab) == ("YXC", False, False)


def test_ome_names_and_mixed_units(tmp_path):
    metadata = {
        "axes": "CZYX",
        "Channel": {"Name": ["DAPI", "GFP", "GFP"]},
        "PhysicalSizeZ": 500,
        "PhysicalSizeZUnit": "nm",
        "PhysicalSizeY": 0.2,
        "PhysicalSizeX": 0.1,
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(3, 5, 8, 9), metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    assert image.channel_names == ("DAPI", "GFP 1", "GFP 2")
    assert (image.spacing, image.unit) == (pytest.approx((0.5, 0.2, 0.1)), "µm")


@pytest.mark.parametrize(
    ("dots", "spacing"), [((300, 300), None), ((200, 100), (2, 1)), ((50800, 50800), (0.5, 0.5))]
)
def test_print_resolution_is_no_pixel_size(tmp_path, dots, spacing):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), resolution=dots, resolutionunit="inch")
    assert read_image(tmp_path / "a.tif").spacing == pytest.approx(spacing)


def test_orientation_is_ignored_as_in_napari(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(noise(8, 16, 3)).save(tmp_path / "a.jpg", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 16, 3), extratags=[(274, "H", 1, 6, True)])
    for path in list_images(tmp_path):
        np.testing.assert_array_equal(read_image(path).data, iio.imread(path))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_palette_becomes_colours(tmp_path, name):
    palette, indices = noise(256, 3), noise(8, 9)
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(tmp_path / name, transparency=bytes(range(256)))
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image.data, palette[indices])
    assert (image.axes, image.rgb, image.channel_names) == ("YXC", True, ("red", "green", "blue"))


GREY = np.arange(256)[:, None].repeat(3, axis=1)
RAMPS = {
    "grey": GREY,
    "inverted": GREY[::-1],
    "green": GREY * [0, 1, 0],
    "fire": (3 * GREY - [0, 255, 510]).clip(0, 255),
    "rainbow": 255 * hsv2rgb(np.column_stack([GREY[:, 0] / 255, np.ones((256, 2))])),
    "stretched": (4 * GREY).clip(0, 255),
    "with marked ends": np.vstack([(0, 0, 255), GREY[1:-1], (255, 0, 0)]),
}


@pytest.mark.parametrize("ramp", RAMPS)
def test_a_ramp_keeps_the_measurement(tmp_path, ramp):
    colours, picture = np.uint8(RAMPS[ramp]), Image.fromarray(noise(8, 9))
    picture.putpalette(colours.tobytes())
    picture.save(tmp_path / "a.png")
    picture.save(tmp_path / "b.tif")
    tifffile.imwrite(
        tmp_path / "c.tif", noise(8, 9), imagej=True, colormap=colours.T * np.uint16(257)
    )
    for path in list_images(tmp_path):
        np.testing.assert_array_equal(read_image(path).data, noise(8, 9), strict=True)


@pytest.mark.parametrize("count", [4, 32, 256])
def test_a_pale_photograph_in_a_palette_stays_colour(tmp_path, count):
    Image.fromarray(200 + immunohistochemistry()[:128] // 8).quantize(count).save(
        tmp_path / "a.png"
    )
    assert read_image(tmp_path / "a.png").rgb


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_becomes_rgb(tmp_path, name):
    Image.new("CMYK", (16, 8), (0, 255, 51, 55)).save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.rgb
    np.testing.assert_allclose(image.data, np.broadcast_to((200, 0, 160), (8, 16, 3)), atol=2)


def test_planar_rgb_has_its_colours_last(tmp_path):
    data = noise(3, 8, 9)
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw"}
    tifffile.imwrite(tmp_path / "a.tif", data, **options)
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data, np.moveaxis(data, 0, -1))
    assert (image.axes, image.rgb) == ("YXC", True)


@pytest.mark.parametrize("shape", [(8, 9), (8, 9, 2), (8, 9, 3), (8, 9, 4)])
def test_png_keeps_16_bits(tmp_path, shape):
    data = noise(*shape, dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(data))
    image = read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(image.data, data)
    assert image.rgb == (shape[2:] >= (3,))


def test_animated_png_is_a_time_series(tmp_path):
    first, *rest = map(Image.fromarray, noise(3, 8, 9))
    first.save(tmp_path / "a.png", save_all=True, append_images=rest)
    image = read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(image.data, noise(3, 8, 9))
    assert image.axes == "TYX"


def save_bare(path, data):
    if path.suffix == ".npy":
        np.save(path, data)
    elif path.suffix == ".zarr":
        zarr.create_array(path, data=data)
    else:
        tifffile.imwrite(path, data, photometric="minisblack")
    return path


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.zarr"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((8, 9), "YX"),
        ((8, 9, 2), "YXC"),
        ((8, 9, 3), "YXC"),
        ((5, 8, 9), "ZYX"),
        ((5, 8, 9, 2), "ZYXC"),
    ],
)
def test_unlabelled_axes_are_guessed(tmp_path, name, shape, axes):
    image = read_image(save_bare(tmp_path / name, noise(*shape)))
    np.testing.assert_array_equal(image.data[...], noise(*shape))
    rgb = shape[-1] == 3 and name != "a.tif"  # which says that it is grey
    assert (image.axes, image.spacing, image.rgb) == (axes, None, rgb)


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.zarr"])
@pytest.mark.parametrize(("shape", "axes"), [((3, 8, 9), "CYX"), ((5, 2, 8, 9), "ZCYX")])
def test_ambiguous_axes_name_the_option_and_the_readings(tmp_path, name, shape, axes):
    path = save_bare(tmp_path / name, noise(*shape))
    with pytest.raises(ValueError, match=f"{name}.*{axes}.*axes=.*--axes"):
        read_image(path)
    assert read_image(path, axes).axes == axes


@pytest.mark.parametrize("axes", ["YX", "YYX", "QYX", "TZC"])
def test_axes_that_do_not_fit(tmp_path, axes):
    with pytest.raises(ValueError, match="--axes"):
        read_image(save_bare(tmp_path / "a.npy", noise(5, 8, 9)), axes)


def test_colour_stack_needs_no_c_in_axes(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 8, 9, 3), photometric="rgb")
    assert read_image(tmp_path / "a.tif").axes == "TYXC"
    assert read_image(tmp_path / "a.tif", "ZYX").axes == "ZYXC"


def test_further_images_in_a_tiff_are_not_dropped_silently(tmp_path):
    for _ in range(3):
        tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), append=True)
    with pytest.warns(UserWarning, match="3 separate images"):
        assert read_image(tmp_path / "a.tif").axes == "YX"


def test_npy_is_mapped_read_only(tmp_path):
    data = read_image(save_bare(tmp_path / "a.npy", noise(8, 9))).data
    assert isinstance(data, np.memmap)
    assert not data.flags.writeable


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr(tmp_path, version):
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    pyramid = {
        "axes": [{"name": "stain", "type": "channel"}, {"name": "z", "type": "space"}, *space],
        "datasets": [
            {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 2, 3]}]}
        ],
        "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 10, 10]}],
    }
    ome = {"multiscales": [pyramid], "omero": {"channels": [{"label": "a"}, {"label": "b"}]}}
    group = zarr.create_group(
        tmp_path / "a.ome.zarr",
        zarr_format=2 if version == "0.4" else 3,
        attributes=ome if version == "0.4" else {"ome": {"version": version, **ome}},
    )
    group.create_array("s0", data=noise(2, 1, 8, 9))
    image = read_image(tmp_path / "a.ome.zarr")
    assert isinstance(image.data, zarr.Array)
    np.testing.assert_array_equal(image.data[...], noise(2, 1, 8, 9))
    assert (image.axes, image.channel_names) == ("CZYX", ("a", "b"))
    assert (image.spacing, image.unit) == ((30, 20, 30), "nm")


def test_zarr_group_of_several_images_says_what_it_holds(tmp_path):
    zarr.create_group(tmp_path / "plate.zarr").create_group("well_A")
    with pytest.raises(ValueError, match=r"plate\.zarr.*well_A"):
        read_image(tmp_path / "plate.zarr")


def test_list_images(tmp_path):
    for name in ["b10.tif", "b2.TIF", "a.png", ".hidden.tif", "._a.png", "notes.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "folder.tif").mkdir()
    store = save_bare(tmp_path / "c.ome.zarr", noise(8, 9))
    assert [image_stem(path) for path in list_images(tmp_path)] == ["a", "b2", "b10", "c"]
    assert list_images(store) == [store]
    assert image_stem("x/a.1.OME.TIF") == "a.1"
