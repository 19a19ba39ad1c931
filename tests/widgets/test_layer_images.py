"""Which layers are one image, in every dock, and what they are asked."""

import shlex

import numpy as np
import pytest
import tifffile
from napari.layers import Labels
from npe2 import PluginManager
from PIL import Image
from scanner_files import noise

from napari_superpixels import add_superpixels, files, open_image
from napari_superpixels.pipeline import Reading, Recipe, open_picture, segment_to_file
from napari_superpixels.widgets.common.compiling import prepare_drawing
from napari_superpixels.widgets.evaluate import EvaluateWidget
from napari_superpixels.widgets.layers import looks, writer
from napari_superpixels.widgets.layers.families import open_images
from napari_superpixels.widgets.layers.pictures import read_layers
from napari_superpixels.widgets.regions import RegionsWidget
from napari_superpixels.widgets.segment.export import command_line
from napari_superpixels.widgets.segment.widget import SegmentWidget

pytestmark = pytest.mark.usefixtures("plugins")

OURS, PATTERN = "napari-superpixels", "{well}_s{site}_w{channel}"


@pytest.fixture
def dock(viewer, qtbot):
    def make(kind):
        widget = kind(viewer)
        qtbot.addWidget(widget.native)
        return widget

    return make


@pytest.fixture
def plate(tmp_path):
    (folder := tmp_path / "plate").mkdir()
    for i, name in enumerate(f"{well}_s1_w{w}" for well in ("A01", "B02") for w in (1, 2, 3)):
        pixels = np.roll(noise(24, 30, dtype=np.uint16), i)
        tifffile.imwrite(folder / f"{name}.tif", pixels, resolution=(2e4, 2e4), resolutionunit=3)
    return folder


def assert_as_from_files(image, path, **reading):
    ours, theirs = read_layers(image)[0], open_picture(path, Reading(**reading))
    np.testing.assert_array_equal(ours.pixels, theirs.pixels)
    for name in ("name", "axes", "channel_names", "colour", "spacing", "unit", "inputs", "reading"):
        assert getattr(ours, name) == getattr(theirs, name), name


@pytest.mark.parametrize("reader", ["napari", OURS])
def test_files_that_differ_by_channel_are_one_image(viewer, dock, plate, tmp_path, reader):
    segment = dock(SegmentWidget)
    names = ["B02_s1_w1", "A01_s1_w3", "A01_s1_w1", "A01_s1_w2"]
    other, third, first, second = (viewer.open(plate / f"{x}.tif", plugin=reader)[0] for x in names)
    alone, image = open_images(viewer)
    assert (alone.layers, image.layers) == ([other], [first, second, third])
    assert_as_from_files(alone, plate / "B02_s1_w1.tif")
    assert_as_from_files(image, plate / "A01_s1_w1.tif", pattern=PATTERN)
    assert segment.request().image.layers == image.layers
    assert PATTERN in segment.summary.value

    first.name, third.name = "dna", "foci"
    channels = {"1": "dna", "3": "foci"}
    assert_as_from_files(image, plate / "A01_s1_w1.tif", pattern=PATTERN, channels=channels)
    assert "(dna, 2, foci)" in segment.summary.value
    words = shlex.split(command_line(segment.request())[0])
    assert words[2:5] == [str(plate / f"A01_s1_w{w}.tif") for w in (1, 2, 3)]
    assert words[-4:] == ["--pattern", PATTERN, "--channels", "1=dna,3=foci"]
    labels = add_superpixels(viewer, ["foci", "dna", second], n_segments=9, extras=["mean"])
    picture = open_picture(plate / "A01_s1_w1.tif", Reading(pattern=PATTERN, channels=channels))
    segment_to_file(picture, Recipe(n_segments=9), tmp_path / "out.tif")
    stored = files.read_image(tmp_path / "out.tif")
    np.testing.assert_array_equal(labels.data, stored.data)
    assert labels.metadata["superpixels"] == stored.options
    assert dock(RegionsWidget).source.frames().picture.channel_names == ("dna", "2", "foci")


def test_a_folder_opens_field_by_field_and_a_stack_channel_by_channel(viewer, plate):
    layers = viewer.open(plate, plugin=OURS)
    assert [layer.visible for layer in layers] == [True] * 3 + [False] * 3
    for image, well in zip(open_images(viewer), ("A01", "B02"), strict=True):
        assert_as_from_files(image, plate / f"{well}_s1_w1.tif", pattern=PATTERN)
    viewer.layers.clear()
    viewer.open(paths := sorted(plate.iterdir()), plugin=OURS, stack=True)
    [movie] = open_images(viewer)
    for layer in movie.layers:
        layer.axis_labels = tuple("tyx")
    assert_as_from_files(movie, paths, pattern=PATTERN)


def test_a_pattern_and_names_from_the_console(viewer, tmp_path):
    for stain, tint in (("left", (1, 0, 0)), ("right", (0, 1, 0))):
        Image.fromarray(noise(24, 30, 1) * np.uint8(tint)).save(tmp_path / f"a-{stain}.png")
    said = {"pattern": "{dish}-{channel}", "channels": {"left": "dna"}}
    layers = open_image(viewer, tmp_path / "a-right.png", **said)
    assert [layer.name for layer in layers] == ["dna", "a-right"]
    assert_as_from_files(open_images(viewer)[0], tmp_path / "a-left.png", **said)
    add_superpixels(viewer, layers, n_segments=4, extras=["mean"])
    assert viewer.layers["a-right mean"].data.shape == (24, 30)
    count = len(viewer.layers)
    with pytest.raises(ValueError, match="no channel up"):
        open_image(viewer, tmp_path / "a-left.png", pattern=said["pattern"], channels={"up": "x"})
    assert len(viewer.layers) == count


def test_renaming_the_channels_of_one_file(viewer, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(2, 24, 30), imagej=True)
    for _ in range(2):
        layers = viewer.open(path, plugin=OURS)
    layers[1].name = "protein"
    before, image = open_images(viewer)
    assert_as_from_files(before, path)
    assert_as_from_files(image, path, channels={"2": "protein"})


@pytest.mark.parametrize("by_folder", [False, True])
@pytest.mark.parametrize("docks_first", [False, True])
def test_an_image_with_its_depth_and_truth(viewer, dock, tmp_path, docks_first, by_folder):
    kinds = (SegmentWidget, RegionsWidget, EvaluateWidget)
    docks = [dock(kind) for kind in kinds if docks_first]
    for name, shape in (("images", (40, 50, 3)), ("depth", (40, 50)), ("truth", (40, 50))):
        path = tmp_path / name / "1.png" if by_folder else tmp_path / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(noise(*shape)).save(path)
        viewer.open(path, plugin="napari")
    segment, regions, evaluate = docks or map(dock, kinds)
    image, depth, truth = viewer.layers
    taken = [segment.request().image, regions.source.image, evaluate.reference.image]
    for each in (*taken, *open_images(viewer)):
        assert (each.layers, each.depth) == ([image], depth)
    assert evaluate.reference.truth.value is truth


def test_axes_in_doubt_are_asked_for_once(viewer, dock, finish):
    layer = viewer.add_image(noise(3, 24, 30))
    segment, evaluate = dock(SegmentWidget), dock(EvaluateWidget)
    compare, rows = evaluate.compare, evaluate.reference.axes
    with pytest.raises(ValueError, match=r"axes=\('channel', 'space', 'space'\)"):
        add_superpixels(viewer, layer)
    for button, job in ((segment.run_button, segment.job), (compare.run, compare.job)):
        button.native.click()
        assert "Say which" in finish(job)
    assert [box.value for box in rows] == ["", "space", "space"]
    assert len(viewer.layers) == 1
    for answer, axes in (("channel", "YX"), ("time", "TYX")):
        rows[0].value = answer
        assert segment.request().picture.axes == read_layers(open_images(viewer)[0])[0].axes == axes


@pytest.mark.parametrize("ours_last", [False, True])
def test_any_tiff_of_labels_keeps_its_pixel_size(viewer, tmp_path, ours_last):
    writers = PluginManager.instance()._contrib._writers
    writers.sort(key=lambda entry: entry[-1].command.startswith(OURS) == ours_last)
    image = viewer.add_image(noise(24, 30), scale=(2, 3), units="um")
    add_superpixels(viewer, image, n_segments=4).save(str(tmp_path / "a.tif"))
    many = viewer.add_labels(noise(2, 2, 2, 5, 6), scale=(1, 1, 4, 2, 3), units="um")
    many.save(str(tmp_path / "b.tif"))
    for name in ("a.tif", "b.tif"):
        saved = files.read_image(tmp_path / name, series=0)
        assert (saved.spacing[-2:], saved.unit) == ((2, 3), "µm")


@pytest.mark.parametrize("change", ["gone", "another call"])
def test_naparis_private_parts_may_change(viewer, monkeypatch, change):
    labels = add_superpixels(viewer, viewer.add_image(noise(24, 30)), n_segments=4)
    assert "_calculate_contour" in vars(labels)
    plain = viewer.add_labels(labels.data)
    if change == "gone":
        monkeypatch.delattr(Labels, "_calculate_contour")
    else:
        monkeypatch.setattr(Labels, "_calculate_contour", lambda self, labels, data_slice, width: 0)
    looks.draw_outlines(plain, both_sides=True)
    assert "_calculate_contour" not in vars(plain)
    monkeypatch.undo()
    monkeypatch.delattr(
        "napari.utils.colormaps._accelerated_cmap._zero_preserving_modulo_inner_loop"
    )
    monkeypatch.setattr(writer, "PluginManager", None)
    prepare_drawing.__wrapped__()
    writer.prefer_our_writer()
