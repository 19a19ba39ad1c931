import subprocess
import sys

import numpy as np
import pytest
import tifffile
from pylibCZIrw.czi import create_czi
from scanner_files import noise, slide, write_lif, write_nd2, write_ndpi, write_svs

from napari_superpixels.files import read_image, read_raw


def write_ome_slide(path, picture):
    tiled = {"tile": (128, 128), "compression": "jpeg"}
    with tifffile.TiffWriter(path) as file:
        size = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        file.write(picture, subifds=1, metadata=size, **tiled)
        file.write(picture[::4, ::4], subfiletype=1, **tiled)
        for name in ("label image", "macro image", "thumbnail"):
            file.write(noise(30, 50, 3), metadata={"Name": name})


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.svs", write_svs), ("a.ndpi", write_ndpi), ("a.ome.tif", write_ome_slide)],
)
def test_a_slide_is_one_image_with_levels(tmp_path, read_both, name, write):
    write(tmp_path / name, slide())
    read_both(tmp_path / name)
    image = read_image(tmp_path / name, lazy=True)
    assert (image.axes, image.rgb, image.series_names, image.unit) == ("YXC", True, ("",), "µm")
    assert image.spacing == pytest.approx((0.5, 0.5), rel=0.01)
    np.testing.assert_allclose(image.data[100:300, 50:99], slide()[100:300, 50:99], atol=6)
    (level,) = image.levels
    np.testing.assert_allclose(level[:, :180], slide()[::4, :720:4], atol=8)


def test_czi_scenes_and_mosaics(tmp_path, read_both):
    data = noise(2, 2, 3, 20, 60, dtype=np.uint16)
    with create_czi(str(tmp_path / "a.czi")) as file:
        for t, c, z in np.ndindex(data.shape[:3]):
            plane = {"T": t, "C": c, "Z": z}
            file.write(data[t, c, z, :9, :8].copy(), (0, 0), plane, scene=0)
            for x in (0, 30):
                file.write(data[t, c, z, :, x : x + 30].copy(), (100 + x, -40), plane, scene=1)
        names = {0: "DAPI", 1: "GFP"}
        file.write_metadata(channel_names=names, scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)
    np.testing.assert_array_equal(read_both(tmp_path / "a.czi").data, data[..., :9, :8])
    np.testing.assert_array_equal(read_both(tmp_path / "a.czi", 1).data, data, strict=True)
    image = read_image(tmp_path / "a.czi", series="scene1")
    assert (image.axes, image.channel_names) == ("TCZYX", ("DAPI", "GFP"))
    assert (image.spacing, image.unit, image.origin) == ((1, 0.2, 0.2), "µm", (0, -8, 20))


def test_a_czi_slide_is_rgb_and_has_levels(tmp_path, read_both):
    picture = slide(101, 4203)
    with create_czi(str(tmp_path / "a.czi")) as file:
        file.write(picture[..., ::-1].copy(), (-7, 3))
    raw = read_both(tmp_path / "a.czi")
    np.testing.assert_array_equal(raw.data, picture)
    assert (raw.axes, raw.rgb, raw.lengths, len(raw.levels)) == ("YXC", True, {}, 2)
    np.testing.assert_allclose(raw.levels[1][3:, 5:], picture[14:100:4, 22:4200:4], atol=6)


def test_nd2_positions_are_series(tmp_path, read_both):
    data = noise(2, 3, 4, 9, 11, 2, dtype=np.uint16)
    write_nd2(tmp_path / "a.nd2", data, ["DAPI", "GFP"])
    raw = read_both(tmp_path / "a.nd2", 2)
    np.testing.assert_array_equal(raw.data, np.moveaxis(data[:, 2], -1, 2))
    assert raw.series_names == ("well_0", "well_1", "well_2")
    image = read_image(tmp_path / "a.nd2", series="well 2")
    assert (image.axes, image.channel_names) == ("TZCYX", ("DAPI", "GFP"))
    assert (image.spacing, image.unit, image.time_step) == ((2, 0.25, 0.25), "µm", (1.5, "s"))
    assert image.origin == (0, 49, 198.75)


def test_nd2_colour(tmp_path, read_both):
    data = noise(1, 1, 1, 9, 12, 3)
    write_nd2(tmp_path / "a.nd2", data, ["brightfield"])
    raw = read_both(tmp_path / "a.nd2")
    np.testing.assert_array_equal(raw.data, data[0, 0, 0, ..., ::-1])
    assert (raw.axes, raw.rgb) == ("YXC", True)


def test_lif_images_and_tiles_are_series(tmp_path, read_both):
    stack, tiles, photo = noise(2, 4, 2, 9, 11, dtype=np.uint16), noise(2, 8, 7), noise(6, 8, 3)
    images = {"Stack 1": ("TZCYX", stack), "Tiles": ("MYX", tiles), "Photo": ("YXS", photo)}
    write_lif(path := tmp_path / "a.lif", images)
    content = path.read_bytes()
    for series, data in enumerate([stack, *tiles, photo[..., ::-1]]):
        np.testing.assert_array_equal(read_both(path, series).data, data)
    assert path.read_bytes() == content
    image = read_image(path, series=0)
    assert image.series_names == ("Stack_1", "Tiles_M0", "Tiles_M1", "Photo")
    assert (image.axes, image.channel_names) == ("TZCYX", ("DAPI", "Green"))
    assert (image.spacing, image.unit, image.time_step) == ((2, 0.25, 0.25), "µm", (3, "s"))
    assert image.origin == pytest.approx((8, 1, 1))
    assert read_raw(path, series="Photo").rgb


def write_czi(path):
    with create_czi(str(path)) as file:
        file.write(noise(90, 90))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.czi", write_czi),
        ("a.lif", lambda path: write_lif(path, {"a": ("ZYX", noise(5, 40, 40))})),
        ("a.nd2", lambda path: write_nd2(path, noise(2, 2, 2, 8, 8, 1), ["a"])),
        ("a.svs", lambda path: write_svs(path, slide())),
    ],
)
def test_a_cut_file_is_refused_by_name(tmp_path, name, write):
    write(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=name):
        read_raw(path)


def test_libraries_load_on_demand_and_a_missing_one_names_the_cure(tmp_path):
    (tmp_path / "a.nd2").touch()
    code = (
        "import sys; sys.modules['nd2'] = None; import napari_superpixels.files as files\n"
        "assert not {'nibabel', 'pydicom', 'mrcfile', 'liffile', 'pylibCZIrw'} & set(sys.modules)\n"
        "files.read_raw(sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "a.nd2"], capture_output=True)
    assert b'pip install "napari-superpixels[formats]"' in run.stderr.splitlines()[-1]
