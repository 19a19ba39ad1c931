"""The same picture and options give the same labels, record and table, by every way in."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scipy import ndimage
from skimage import data
from typer.testing import CliRunner

from napari_superpixels import add_superpixels, core, files, open_labels
from napari_superpixels.cli import app
from napari_superpixels.widgets.layers.writer import saving
from napari_superpixels.widgets.regions import RegionsWidget
from napari_superpixels.widgets.segment.widget import SegmentWidget

pytestmark = pytest.mark.usefixtures("plugins")

RGB = data.astronaut()[::8, ::6].copy()
ROWS, COLUMNS = np.indices(RGB.shape[:2])
DEPTH = np.where(ROWS + COLUMNS > 70, 3000, 900 + ROWS).astype(np.uint16)
FRAMES = np.stack([np.roll(RGB, t, axis=1) for t in range(5)])
COLOURS = ["red", "green", "blue"]
NUMBERED = ["channel 0", "channel 1", "channel 2"]
STAINS = ["GFP", "RFP", "Cy5", "DAPI"]


def blobs(*shape, top=250):
    rng = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), 3, axes=(-2, -1))
    return rng.poisson(top * (0.1 + 0.5 * (smooth > 0.05))).astype(np.uint16)


def tiff(array, **options):
    return "a.tif", lambda path: tifffile.imwrite(path, array, **options)


def imagej(array, axes, **metadata):
    metadata = {"axes": axes, "spacing": 2, "unit": "um", **metadata}
    return tiff(array, imagej=True, resolution=(1 / 0.3, 1 / 0.3), metadata=metadata)


def png(array, mode=None):
    return "a.png", lambda path: Image.fromarray(array).convert(mode).save(path)


def green_ramp(path):
    picture = Image.fromarray(RGB[..., 0])
    picture.putpalette(np.uint8(np.outer(np.arange(256), [0, 1, 0])).tobytes())
    picture.save(path)


def masked(path):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB, metadata=None)
        file.write(ROWS > 9, photometric="mask", subfiletype=4, metadata=None)


def folder(path):
    path.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(path / f"t{number + 8}.png")


def ome_zarr(path):
    axes = [{"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in ("row", "column")]
    steps = [{"type": "scale", "scale": [1, 0.5, 0.25]}]
    steps += [{"type": "translation", "translation": [0, 7, 9]}]
    pyramid = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    group = zarr.create_group(
        path, attributes={"ome": {"version": "0.5", "multiscales": [pyramid]}}
    )
    group.create_array("0", data=blobs(5, 40, 50))


def padded_zarr(path):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 2, 3, 3]}],
    }
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    zarr.create_group(path, attributes={"ome": ome}).create_array("0", data=blobs(1, 2, 1, 40, 50))


STACK = blobs(4, 64, 86) * np.uint16([1, 1, 1, 40])[:, None, None]
RGBD = np.dstack([RGB, DEPTH])
SIGNED = imagej(blobs(40, 50) + 31768, "YX", cf=0, c0=-32768, c1=1)
NODATA = np.where(ROWS < 9, -9999.0, RGB[..., 0]).astype(np.float32)
# name: the file, then what it must be read as: axes, channels, and any unit.
CASES = {
    "grey": (png(RGB[..., 0]), "YX", ["intensity"]),
    "colour": (png(RGB), "YX", COLOURS),
    "half transparent": (png(np.dstack([RGB, np.uint8(255 * (ROWS > 31))])), "YX", COLOURS),
    "palette PNG": (png(RGB, "P"), "YX", COLOURS),
    "palette TIFF": (("a.tif", png(RGB, "P")[1]), "YX", COLOURS),
    "ramp PNG": (("a.png", green_ramp), "YX", ["intensity"]),
    "ramp TIFF": (("a.tif", green_ramp), "YX", ["intensity"]),
    "planar colour": (tiff(np.moveaxis(RGB, -1, 0), photometric="rgb"), "YX", COLOURS),
    "RGB-D": (tiff(RGBD, photometric="rgb"), "YX", [*COLOURS, "depth"]),
    "RGB-D planes": (
        imagej(np.moveaxis(RGBD, -1, 0), "CYX"),
        "YX",
        [*COLOURS, "depth"],
        "micrometer",
    ),
    "named stains": (
        tiff(STACK, ome=True, metadata={"axes": "CYX", "Channel": {"Name": STAINS}}),
        "YX",
        STAINS,
    ),
    "four stains": (imagej(STACK, "CYX"), "YX", [*NUMBERED, "channel 3"], "micrometer"),
    "stains last": (tiff(RGB, photometric="minisblack", planarconfig="contig"), "YX", NUMBERED),
    "colour frames": (tiff(FRAMES, photometric="rgb"), "TYX", COLOURS),
    "folder": (("a", folder), "TYX", COLOURS),
    "volume": (imagej(blobs(6, 40, 50), "ZYX"), "ZYX", ["intensity"], "micrometer"),
    "hyperstack": (imagej(blobs(6, 3, 40, 50), "ZCYX"), "ZYX", NUMBERED, "micrometer"),
    "movie": (imagej(blobs(3, 2, 40, 50), "TCYX", finterval=5), "TYX", NUMBERED[:2], "micrometer"),
    "signed": (SIGNED, "YX", ["intensity"], "micrometer"),
    "no data": (tiff(NODATA, extratags=[(42113, "s", 0, "-9999")]), "YX", ["intensity"]),
    "mask page": (("a.tif", masked), "YX", COLOURS),
    "OME-Zarr": (("a.ome.zarr", ome_zarr), "YX", [f"channel {i}" for i in range(5)], "micrometer"),
    "axes of length 1": (("a.ome.zarr", padded_zarr), "YX", NUMBERED[:2], "micrometer"),
    "NumPy": (("a.npy", lambda path: np.save(path, RGBD)), "YX", [*COLOURS, "depth"]),
}  # fmt: skip


def command(*words):
    result = CliRunner().invoke(app, ["segment", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("reader", ["napari", "napari-superpixels"])
@pytest.mark.parametrize("case", CASES)
def test_widget_console_and_command_agree(viewer, qtbot, finish, tmp_path, case, reader):
    (name, write), axes, channels, *unit = CASES[case]
    path, out = tmp_path / name, tmp_path / "out"
    write(path)
    flags = [path, "-o", out, "-n", 12, *["--movie"] * (case == "folder")]
    command(*flags, "--table")
    stored, table = files.read_image(out / "a_labels.tif"), (out / "a_table.csv").read_bytes()
    header, *rows = [line.split(",") for line in table.decode("utf-8-sig").splitlines()]
    assert stored.axes == axes
    assert [x.removeprefix("mean_") for x in header if x.startswith("mean_")] == channels
    assert rows[0][-1] == (*unit, "pixel")[0]
    assert (stored.data == 0).any() == (case in ("half transparent", "no data", "mask page"))

    segment, regions = SegmentWidget(viewer), RegionsWidget(viewer)
    qtbot.addWidget(segment.native), qtbot.addWidget(regions.native)
    layers = viewer.open(path, plugin=reader)
    segment.how.n_segments.value = 12
    segment.run_button.native.click()
    assert finish(segment.job).startswith("Done")
    for labels in (viewer.layers[-1], add_superpixels(viewer, layers, n_segments=12)):
        np.testing.assert_array_equal(labels.data.squeeze(), stored.data)
        assert labels.metadata["superpixels"] == stored.options
    regions.measure.save(tmp_path / "widget.csv")
    finish(regions.measure.job)
    assert (tmp_path / "widget.csv").read_bytes() == table

    opened = open_labels(viewer, out / "a_labels.tif")
    np.testing.assert_array_equal(opened.data, labels.data)
    np.testing.assert_allclose(opened.extent.world, labels.extent.world)

    for seen_by in (viewer, None):
        saving(seen_by, labels, out / "a_labels.tif")(lambda fraction: None)
        saved = files.read_image(out / "a_labels.tif")
        for field in ("axes", "spacing", "unit", "origin", "time_step"):
            assert getattr(saved, field) == getattr(stored, field), field
        assert "already done" in command(*flags, "--resume")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("-d 3 -m ssgd --compactness 4", {"diameter": 3, "method": "ssgd", "compactness": 4}),
        ("-n 9 --pixel-size 0.6", {"n_segments": 9, "pixel_size": 0.6}),
        ("-n 9 --tissue", {"n_segments": 9, "tissue": True}),
        ("-n 9 --per-frame", {"n_segments": 9, "axes": ("each", "space", "space")}),
        ("-n 9 --no-flow", {"n_segments": 9, "flow": False}),
        ("-n 9 --mask m.png --depth d.png", {"n_segments": 9, "mask": "m", "depth": "d"}),
        ("--seeds s.csv", {"seeds": "s"}),
    ],
)
def test_options_mean_the_same(viewer, tmp_path, monkeypatch, flags, options):
    monkeypatch.chdir(tmp_path)
    imagej(blobs(3, 64, 86), "TYX")[1]("a.tif")
    mask = Image.fromarray(np.uint8(255 * (ROWS > 20)))
    mask.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())  # as ImageJ's
    mask.save("m.png")
    Image.fromarray(DEPTH).save("d.png")
    Path("s.csv").write_text("index,axis-0,axis-1\n0,5,6\n1,30,70\n")
    viewer.open([tmp_path / name for name in ("a.tif", "m.png", "d.png", "s.csv")])
    command("a.tif", "-o", "out.tif", *flags.split())
    stored, labels = files.read_image("out.tif"), add_superpixels(viewer, "a", **options)
    np.testing.assert_array_equal(labels.data, stored.data)
    assert labels.metadata["superpixels"] == stored.options
    assert "mask" not in options or np.array_equal(stored.data[0] > 0, ROWS > 20)


@pytest.mark.parametrize("from_file", [False, True])
def test_split_channels_are_one_image_and_a_second_file_is_another(
    viewer, qtbot, tmp_path, from_file
):
    widget = SegmentWidget(viewer)
    qtbot.addWidget(widget.native)
    for name, stack in (("a.tif", blobs(3, 40, 50)), ("b.tif", blobs(3, 40, 50)[:, ::-1])):
        imagej(stack, "CYX")[1](tmp_path / name)
        opening = (viewer.open, tmp_path / name) if from_file else (viewer.add_image, stack)
        layers = opening[0](opening[1], channel_axis=0)
        request = widget.request()
        assert request.image.layers == layers
        np.testing.assert_array_equal(request.picture.pixels, np.moveaxis(stack, 0, -1))
    alone = viewer.add_image(stack[0])
    assert widget.request().image.layers == [alone]


def test_results_follow_their_image(viewer):
    image = viewer.add_image(blobs(6, 2, 20, 24), axis_labels=tuple("zcyx"))
    labels = add_superpixels(viewer, image, n_segments=5, extras=["mean"])
    image.scale, image.translate, image.units = (3, 1, 0.5, 0.5), (1, 0, 2, 3), ("um",) * 4
    for layer in (labels, viewer.layers["Image mean"]):
        corners = [np.delete(x.extent.world, 1, axis=1) for x in (layer, image)]
        np.testing.assert_allclose(*corners)
        assert layer.units == image.units


@pytest.mark.parametrize("reader", ["napari", "napari-superpixels"])
def test_objects_saved_by_napari_come_back_in_place(window_viewer, finish, tmp_path, reader):
    viewer = window_viewer
    imagej(blobs(6, 2, 40, 50), "ZCYX")[1](tmp_path / "a.tif")
    layers = viewer.open(tmp_path / "a.tif", plugin=reader)
    labels = add_superpixels(viewer, layers, n_segments=7)
    regions = viewer.window.add_plugin_dock_widget("napari-superpixels", "Regions")[1]
    objects = regions.source.add_labels(labels.data % 3, labels, "objects")
    objects.save(str(tmp_path / "objects.tif"), plugin="napari-superpixels")
    assert files.read_image(tmp_path / "objects.tif").spacing == pytest.approx((2, 0.3, 0.3))
    [again] = viewer.open(tmp_path / "objects.tif", plugin="napari-superpixels")
    np.testing.assert_array_equal(again.data, objects.data)
    np.testing.assert_allclose(again.extent.world, objects.extent.world)
    regions.measure.run.native.click()
    finish(regions.measure.job)
    expected = core.region_table(objects.data.squeeze(), spacing=(2, 0.3, 0.3))["volume"]
    np.testing.assert_allclose(again.features["volume"][1:], expected)
