import threading

import numpy as np
import pytest
from magicgui.widgets import Container
from napari.layers import Image, Labels
from napari.settings import get_settings

from napari_superpixels.widgets.common import BackgroundTask, compiling, jobs
from napari_superpixels.widgets.common.jobs import on_close
from napari_superpixels.widgets.common.pickers import LayerPicker, LayersPicker
from napari_superpixels.widgets.layers.geometry import full_resolution, pixel_size, transforms_of
from napari_superpixels.widgets.layers.label_frames import label_letters
from napari_superpixels.widgets.layers.live import LiveLayer
from napari_superpixels.widgets.layers.metadata import ROLE

PIXELS = np.zeros((8, 8), np.uint8)


def test_pickers_follow_the_viewer_and_keep_their_choice(viewer):
    one, many, heard = LayerPicker(viewer, Image), LayersPicker(viewer, Image), []
    one.changed.connect(heard.append)
    assert one.value is None
    first, second = viewer.add_image(PIXELS), viewer.add_image(PIXELS)
    viewer.add_labels(PIXELS)
    many.value = [first, second]
    first.name = "renamed"
    viewer.layers.move(0, 2)
    assert (one.value, one.current_choice, heard) == (first, "renamed", [first])
    assert many.value == [second, first]
    viewer.layers.remove(first)
    assert (one.value, many.value) == (second, [second])
    viewer.layers.clear()
    assert heard == [first, second, None]


def test_an_optional_picker_takes_only_what_it_prefers(viewer):
    picker = LayerPicker(viewer, Labels, optional=True, prefer=lambda layer: layer.name == "yes")
    viewer.add_labels(PIXELS, name="none")
    assert picker.value is None
    assert viewer.add_labels(PIXELS, name="yes") is picker.value


@pytest.mark.filterwarnings("ignore:Non-orthogonal slicing")
@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2), (0, 2)])
@pytest.mark.parametrize("shear", [(0.1, 0.2, 0.3), [[1, 0, 0], [0.2, 1, 0], [0, 0.3, 1]]])
def test_a_result_lies_on_its_source(axes, shear):
    affine = np.diag([1.0, 2, -1, 1])
    affine[1, 3] = 7
    source = Image(
        np.zeros((5, 6, 7)),
        scale=(3, 0.5, 2),
        translate=(1, 2, 3),
        rotate=(30, 10, 5),
        shear=shear,
        affine=affine,
        units="um",
        axis_labels=("z", "y", "x"),
    )
    point = np.array([2, 3, 4]) * np.isin(range(3), axes)
    result = Labels(np.zeros((4,) * len(axes), int), **transforms_of(source, axes))
    expected = np.take(source.data_to_world(point), axes)
    np.testing.assert_allclose(result.data_to_world(point.take(axes)), expected)
    assert result.axis_labels == tuple("zyx"[axis] for axis in axes)
    assert result.units[0] == source.units[0]


def test_multiscale_layers():
    layer = Image([PIXELS, PIXELS[::2, ::2]], scale=(2, 2))
    assert full_resolution(layer) is PIXELS
    coarse = Labels(PIXELS[::2, ::2], **transforms_of(layer, zoom=2))
    np.testing.assert_allclose(coarse.data_to_world((1, 1)), layer.data_to_world((2.5, 2.5)))


def test_pixel_size_is_in_one_unit():
    layer = Image(np.zeros((5, 5, 5)), scale=(2, 100, -50), units=("um", "nm", "nm"))
    assert pixel_size(layer) == (pytest.approx((2000, 100, 50)), "nanometer")


def test_the_axes_of_labels():
    assert label_letters(Labels(np.zeros((2, 2, 2), int))) == "ZYX"
    assert label_letters(Labels(np.zeros((2, 2, 2), int), axis_labels=tuple("TYX"))) == "TYX"
    assert label_letters(Labels(np.zeros((2, 2, 2, 2), int))) == "TZYX"


def test_a_live_layer_is_reused_until_it_is_painted_on(viewer):
    live, image = LiveLayer(viewer), viewer.add_image(PIXELS)
    first = live.show("labels", PIXELS + 1, image, {ROLE: "test"})
    assert live.show("labels", PIXELS + 2, image, {ROLE: "test"}) is first
    first.paint((0, 0), 9)
    assert live.show("labels", PIXELS + 3, image, {ROLE: "test"}) is not first
    assert first.data[0, 0] == 9


def test_work_runs_off_the_gui_thread_and_generators_stream(viewer, finish):
    job, heard = BackgroundTask(viewer), []

    def work(progress):
        yield threading.current_thread() is threading.main_thread()
        yield 2

    job.start(work, heard.append, on_end=lambda: heard.append("end"))
    assert finish(job) == ""
    assert heard == [False, 2, "end"]


def test_an_error_shows_as_plain_text(viewer, finish):
    job = BackgroundTask(viewer)
    job.start(lambda _: int("<b>"), pytest.fail)
    assert "'<b>'" in finish(job)


@pytest.mark.parametrize("how", ["button", "delete", "close"])
def test_cancelling_stops_the_thread(viewer, qtbot, how):
    job, layer, stopped = BackgroundTask(viewer), viewer.add_image(PIXELS), threading.Event()
    panel = Container(widgets=[job])
    on_close(panel, job.cancel)

    def work(progress):
        try:
            while not stopped.wait(0.005):
                progress(0.5)
        finally:
            stopped.set()

    job.start(work, pytest.fail, layers=[layer])
    actions = {"button": job.cancel_button.native.click, "delete": viewer.layers.clear}
    actions.get(how, panel.close)()
    qtbot.waitUntil(stopped.is_set)
    assert not job.running
    assert job.message.startswith("Cancelled")


def test_the_tests_leave_the_users_napari_settings_alone():
    assert get_settings().config_path is None


def test_showing_a_dock_starts_the_compiling_which_waits_for_the_users_work(
    viewer, qtbot, monkeypatch
):
    done, release = [], threading.Event()
    monkeypatch.setattr(compiling, "_steps", lambda: [lambda: done.append("compiled")])
    monkeypatch.setattr(jobs, "start_compiling", compiling.start_compiling.__wrapped__)
    job = BackgroundTask(viewer)
    dock = Container(widgets=[job])
    qtbot.addWidget(dock.native)
    on_close(dock, job.cancel)
    job.start(lambda _: release.wait(60) and done.append("worked"), lambda _: None)
    dock.show()
    release.set()
    qtbot.waitUntil(lambda: done == ["worked", "compiled"], timeout=60_000)


def test_every_step_of_the_compiling_runs(qapp):
    results = [step() for step in compiling._steps()]
    assert results[0].max() == results[-1].max() == 9
