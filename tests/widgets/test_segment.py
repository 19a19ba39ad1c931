"""The Segment widget, driven through its controls."""

import functools
import gc
import logging
import shlex
import threading

import numpy as np
import pytest
import tifffile
from made_up_scenes import scene
from qtpy.QtWidgets import QApplication
from skimage import data
from typer.testing import CliRunner

from napari_superpixels import add_superpixels, core, files
from napari_superpixels.cli import app
from napari_superpixels.widgets.segment.demo import show_demo
from napari_superpixels.widgets.segment.widget import SegmentWidget

RGB = data.astronaut()[::8, ::6]
MOVIE = np.stack([np.roll(RGB[..., 0], t, axis=1) for t in range(5)])


@pytest.fixture
def widget(viewer, qtbot):
    widget = SegmentWidget(viewer)
    qtbot.addWidget(widget.native)
    widget.how.n_segments.value = 20
    return widget


@pytest.fixture
def run(widget, finish):
    def press():
        widget.run_button.native.click()
        message = finish(widget.job)
        finish(widget.live.job)
        return message

    return press


@pytest.fixture
def held(monkeypatch):
    """Makes imslic wait at its start, once it has let `held.allowed` calls through."""

    class Held:
        allowed = 0
        reached, released, ended = threading.Event(), threading.Event(), threading.Event()

    @functools.wraps(core.imslic)
    def method(image, n_segments, *, progress, **options):
        Held.allowed -= 1
        if Held.allowed < 0:
            Held.reached.set()
            Held.released.wait(60)
        try:
            return core.imslic(image, n_segments, progress=progress, **options)
        finally:
            if Held.allowed < 0:
                Held.ended.set()

    monkeypatch.setitem(core.METHODS, "imslic", method)
    yield Held
    Held.released.set()


def names(viewer):
    return [layer.name for layer in viewer.layers]


def test_run_without_an_image_says_what_to_do(widget, run):
    assert "Open Sample" in run()


def test_running_again_replaces_the_result_and_its_extras(viewer, widget, run):
    viewer.add_image(RGB, name="a")
    for name in ("mean", "centres", "density"):
        widget.how.extras[name].value = True
    assert run().startswith("Done")
    assert names(viewer) == ["a", "a mean", "a density", "a superpixels", "a centres"]
    widget.how.n_segments.value = 30
    widget.how.editors["compactness"].value = 3
    widget.how.extras["density"].value = False
    run()
    assert names(viewer) == ["a", "a mean", "a superpixels", "a centres"]
    np.testing.assert_array_equal(viewer.layers[2].data, core.imslic(RGB, 30, compactness=3))
    assert len(viewer.layers[3].data) == 30


@pytest.mark.parametrize(
    "edit",
    [
        lambda layer: layer.paint((5, 5), 99),
        lambda layer: layer.data.__setitem__((5, 5), 99),
        lambda layer: setattr(layer, "data", layer.data + 1),
        lambda layer: setattr(layer, "name", "keep"),
        lambda layer: setattr(layer, "features", {"class": [1, 2]}),
    ],
)
def test_an_edited_result_is_kept(viewer, widget, run, edit):
    viewer.add_image(RGB)
    run()
    first = viewer.layers[-1]
    edit(first)
    before = first.data.copy()
    widget.how.n_segments.value = 30
    run()
    assert list(viewer.layers)[1:-1] == [first]
    np.testing.assert_array_equal(first.data, before)
    assert viewer.layers[-1].data.max() == 30


def test_another_images_result_is_kept(viewer, run):
    for name in "ab":
        viewer.add_image(RGB, name=name)
        run()
    assert names(viewer) == ["a", "a superpixels", "b", "b superpixels"]


@pytest.mark.parametrize("how", ["cancel", "delete", "close"])
def test_a_stopped_run_leaves_nothing(viewer, widget, held, qtbot, how):
    viewer.add_image(RGB)
    widget.run_button.native.click()
    qtbot.waitUntil(held.reached.is_set)
    stops = {"cancel": widget.job.cancel_button.native.click, "delete": viewer.layers.pop}
    stops.get(how, widget.native.close)()
    assert not widget.job.running
    held.released.set()
    qtbot.waitUntil(held.ended.is_set)
    qtbot.wait(60)
    assert len(viewer.layers) == (how != "delete")
    assert widget.run_button.enabled


def test_frames_appear_as_they_finish_and_cancel_keeps_them(viewer, widget, qtbot, monkeypatch):
    release, whole = threading.Event(), core.segment_sequence

    def two_then_wait(*arguments, **options):
        for number, labels in enumerate(whole(*arguments, **options)):
            if number == 2:
                release.wait(60)
            yield labels

    monkeypatch.setattr(core, "segment_sequence", two_then_wait)
    viewer.add_image(MOVIE)
    assert [box.value for box in widget.source.axes] == ["space"] * 3
    widget.source.axes[0].value = "time"
    widget.how.extras["centres"].value = True
    widget.run_button.native.click()
    qtbot.waitUntil(lambda: widget.job.message.startswith("2 of 5"), timeout=120_000)
    labels = viewer.layers[-1]
    widget.job.cancel_button.native.click()
    release.set()
    assert labels.data.all(axis=(1, 2)).tolist() == [True, True, False, False, False]
    assert labels.metadata["superpixels"]["frames_done"] == 2
    assert viewer.layers[-1].data.shape == (40, 4)


def test_a_run_on_the_current_slice_leaves_the_other_frames(viewer, widget, run):
    viewer.add_image(MOVIE, axis_labels=tuple("tyx"), name="a")
    widget.how.extras["mean"].value = widget.how.extras["centres"].value = True
    run()
    before = {name: viewer.layers[f"a {name}"].data.copy() for name in ("superpixels", "mean")}
    viewer.dims.set_point(0, 3)
    widget.source.current_slice.value, widget.how.n_segments.value = True, 7
    run()
    for name, old in before.items():
        is_same = (viewer.layers[f"a {name}"].data == old).all(axis=(1, 2))
        assert is_same.tolist() == [True, True, True, False, True]
    assert viewer.layers["a superpixels"].data[3].max() == 7
    assert len(viewer.layers["a centres"].data) == 4 * 20 + 7


def test_each_centre_lies_in_its_superpixel(viewer, widget, run):
    viewer.add_image(data.astronaut()[::2, ::2])
    widget.how.method.value, widget.how.n_segments.value = "adaptive", 300
    widget.how.extras["centres"].value = True
    run()
    labels, points = viewer.layers[1:]
    at_points = labels.data[*np.rint(points.data).astype(int).T]
    np.testing.assert_array_equal(at_points, points.features["label"])


def test_filled_depth_is_an_extra_layer(viewer, widget, run):
    viewer.add_image(RGB, name="a")
    widget.how.extras["depth"].value = True
    assert "needs a depth map" in run()
    depth = 1000 + 9 * np.indices(RGB.shape[:2], np.uint16)[0]
    depth[20:30, 20:30] = 0
    viewer.add_image(depth, name="a depth")
    run()
    np.testing.assert_array_equal(viewer.layers["a filled depth"].data, core.fill_depth(RGB, depth))


def test_holes_at_the_top_of_an_integer_type_are_holes(viewer, widget, run):
    image, depth, _ = scene((64, 80), 1)
    viewer.add_image(image, name="a")
    holed = viewer.add_image(depth.copy(), name="a depth").data
    holed[5:15, 5:15] = np.iinfo(depth.dtype).max
    widget.how.extras["depth"].value = True
    run()
    assert viewer.layers["a filled depth"].data.max() <= 1.05 * depth.max()
    holed[5:15, 5:15] = 0
    np.testing.assert_array_equal(viewer.layers[-1].data, core.imslic(image, 20, depth=holed))


def test_a_smaller_depth_map_is_found_and_enlarged(viewer, widget, run):
    image, depth, _ = scene((64, 80), 1)
    viewer.add_image(image, name="a")
    viewer.add_image(depth[1::4, 1::4], name="a depth")
    widget.how.extras["depth"].value = True
    assert run().startswith("Done")
    assert np.mean(np.abs(viewer.layers["a filled depth"].data / depth - 1) < 0.02) > 0.97


def test_the_published_variant_has_a_fold_of_its_own(viewer, widget, run):
    viewer.add_image(RGB)
    how = widget.how
    assert how.editors["centroid"] not in list(how.more)
    how.editors["init"].value = "random"
    run()
    np.testing.assert_array_equal(viewer.layers[-1].data, core.imslic(RGB, 20, init="random"))
    how.method.value = "adaptive"
    assert how.published.native.isHidden()


def test_the_user_is_told_of_compiling(viewer, widget, held, qtbot):
    viewer.add_image(RGB)
    widget.run_button.native.click()
    warn = logging.getLogger("napari_superpixels.compile").warning
    threading.Thread(target=warn, args=["Compiling now"]).start()
    qtbot.waitUntil(lambda: widget.job.message == "Compiling now")
    widget.job.cancel()


def test_the_fourth_channel_is_shown_and_can_be_changed(viewer, widget, run):
    depth = 1000 + 9 * np.indices(RGB.shape[:2], np.uint16)[0]
    image = viewer.add_image(np.dstack([RGB, depth]))
    assert widget.source.fourth.value == "depth"
    run()
    colour = viewer.layers[1]
    np.testing.assert_array_equal(colour.data, RGB)
    assert colour.contrast_limits == [0, 255]
    widget.source.fourth.value = "channel"
    run()
    expected = core.imslic(image.data, 20, convert2lab=False)
    np.testing.assert_array_equal(viewer.layers[-1].data, expected)


@pytest.mark.usefixtures("plugins")
def test_the_rgbd_sample_brings_its_depth_and_the_next_image_drops_it(viewer, widget):
    viewer.open_sample("napari-superpixels", "rgbd")
    assert "colour, depth from motorcycle depth" in widget.summary.value
    viewer.open_sample("napari-superpixels", "histology")
    assert widget.summary.value.startswith("512 × 512, colour.")


def test_diameter_starts_at_the_size_of_the_count(viewer, widget, run):
    viewer.add_image(RGB, scale=(0.01, 0.01), units="um")
    widget.how.size_by.value = "diameter"
    assert widget.how.diameter.native.suffix() == " µm"
    run()
    assert viewer.layers[-1].data.max() == 20


def test_the_slider_redraws_while_dragged_and_refines_on_release(viewer, widget, run, qtbot):
    viewer.add_image(RGB)
    widget.how.method.value = "adaptive"
    assert not widget.live.slider.enabled
    run()
    labels, handle, tree = viewer.layers[-1], widget.live.handle, core.hierarchy(RGB, 80)
    handle.setSliderDown(True)
    for position, count in ((handle.maximum(), 80), (4, 5)):
        handle.setSliderPosition(position)
        qtbot.waitUntil(lambda count=count: labels.data.max() == count)
        np.testing.assert_array_equal(labels.data, tree.cut(count, refine=False))
        assert widget.how.n_segments.value == count
    handle.setSliderDown(False)
    qtbot.waitUntil(lambda: np.array_equal(labels.data, tree.cut(5)), timeout=60_000)
    assert labels.metadata["superpixels"]["n_segments"] == 5
    assert len(viewer.layers) == 2
    widget.how.editors["compactness"].value = 3
    assert not widget.live.slider.enabled


@pytest.mark.usefixtures("plugins")
def test_the_copied_call_and_command_give_the_same_labels(
    viewer, widget, run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    stack = np.stack([MOVIE, MOVIE[:, ::-1], MOVIE[:, :, ::-1]], axis=1)
    metadata = {"axes": "ZCYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite("it's a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    viewer.open(tmp_path / "it's a.tif")
    assert "pixels of 3 × 0.5 × 0.5 µm" in widget.summary.value
    widget.how.editors["refine"].value = True
    widget.how.editors["compactness"].value = 4
    widget.how.weights.value = "1, 0.5, 2"
    run()
    expected = viewer.layers[-1].data

    widget.export.copy_python.native.click()
    exec(QApplication.clipboard().text(), {"viewer": viewer})
    assert len(viewer.layers) == 3
    np.testing.assert_array_equal(viewer.layers[-1].data, expected)

    widget.export.copy_command.native.click()
    assert "--spacing" not in QApplication.clipboard().text()
    result = CliRunner().invoke(app, shlex.split(QApplication.clipboard().text())[1:])
    assert result.exit_code == 0, result.output
    [path] = (tmp_path / "superpixels").iterdir()
    np.testing.assert_array_equal(files.read_image(path).data, expected[:, 0])


@pytest.mark.filterwarnings("ignore:Contours are not displayed")  # napari hears of 3-D first
def test_a_volume_turns_see_through_in_3d_and_back(viewer, run):
    viewer.add_image(MOVIE)
    run()
    labels = viewer.layers[-1]
    viewer.dims.ndisplay = 3
    assert (labels.contour, labels.opacity < 0.5) == (0, True)
    viewer.dims.ndisplay = 2
    assert (labels.contour, labels.opacity < 0.5) == (1, False)


def test_in_a_real_window_outlines_show_over_the_image(window_viewer, finish):
    _, widget = window_viewer.window.add_plugin_dock_widget("napari-superpixels", "Segment")
    window_viewer.add_image(MOVIE[0])
    widget.how.n_segments.value = 6
    widget.run_button.native.click()
    finish(widget.job)
    picture = window_viewer.export_figure(flash=False)[..., :3]
    assert 0.02 < (np.ptp(picture, axis=-1) > 50).mean() < 0.4


def test_in_a_real_window_running_again_replaces_every_layer(window_viewer, finish):
    _, widget = window_viewer.window.add_plugin_dock_widget("napari-superpixels", "Segment")
    window_viewer.add_image(RGB, name="a")
    widget.how.extras["mean"].value = widget.how.extras["centres"].value = True
    for _ in range(3):
        widget.run_button.native.click()
        gc.collect()
        finish(widget.job)
    assert names(window_viewer) == ["a", "a mean", "a superpixels", "a centres"]
    assert widget.source.channels.choices == (window_viewer.layers["a"],)


def test_outlines_are_one_pixel_wide_also_after_painting(window_viewer):
    image = window_viewer.add_image(np.zeros((40, 60)), contrast_limits=(0, 1))
    layer = add_superpixels(window_viewer, image, n_segments=2)
    layer.data = np.where(np.indices((40, 60))[1] < 30, 1, 2).astype(np.int32)

    def lit_columns():
        picture = window_viewer.export_figure(scale_factor=1, flash=False)[..., :3]
        return np.flatnonzero(picture[10:30].max(axis=-1).min(axis=0) > 50).tolist()

    assert lit_columns() == [29]
    layer.data_setitem(np.nonzero(np.indices((40, 60))[1] == 30), 1)
    assert lit_columns() == [30]


def test_outlines_keep_to_a_pixel_of_the_screen_unless_the_user_sets_their_width(viewer):
    layer = add_superpixels(viewer, viewer.add_image(RGB, scale=(2, 2)), n_segments=4)
    for zoom, width in ((0.125, 4), (3, 1)):
        viewer.scene.camera.zoom = zoom
        assert layer.contour == width
    layer.contour, viewer.scene.camera.zoom = 2, 0.125
    assert layer.contour == 2


def test_the_demos_window(window_viewer, finish, tmp_path):
    files.write_labels(tmp_path / "a.tif", core.imslic(data.coffee(), 9))
    widget = show_demo(window_viewer, tmp_path / "a.tif")
    assert window_viewer.layers[-1].data.max() == 9
    widget.run_button.native.click()
    finish(widget.job)
    assert [layer.data.max() for layer in window_viewer.layers[1:]] == [300]
