import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent

from napari_superpixels import core
from napari_superpixels.widgets.evaluate import EvaluateWidget

TRUTH = (np.hypot(*(np.indices((40, 48)) - 20)) < 12).astype(np.uint8)
IMAGE = TRUTH + np.random.default_rng(0).normal(0, 0.05, TRUTH.shape)


@pytest.fixture
def tab(viewer, qtbot):
    dock = EvaluateWidget(viewer)
    qtbot.addWidget(dock.native)
    dock.compare.counts.value = "20 10"
    dock.compare.methods["ssgd"].value = dock.compare.methods["adaptive"].value = False
    return dock.compare


def run(tab, finish):
    tab.run.native.click()
    return finish(tab.job)


def click(plot, line, point):
    plot.draw()
    (axes,) = plot.figure.axes
    x, y = axes.transData.transform(axes.lines[line].get_xydata()[point])
    plot.callbacks.process("button_press_event", MouseEvent("button_press_event", plot, x, y, 1))


def test_a_click_shows_the_run_and_keeps_what_was_painted(viewer, tab, finish, tmp_path):
    viewer.add_image(IMAGE, scale=(2, 1))
    viewer.add_labels(TRUTH, name="truth")
    assert "Click a point" in run(tab, finish)
    assert [row["method"] for row in tab.rows] == ["imslic", "slic:compactness=0.1"] * 2
    assert tab.metric.value == "asa"
    tab.metric.value = "seconds"
    click(tab.plot, 0, 0)
    click(tab.plot, 0, 1)
    (layer,) = viewer.layers[2:]
    np.testing.assert_equal(layer.data, core.imslic(IMAGE, 20, spacing=(2, 1)))
    assert tuple(layer.scale) == (2, 1)
    layer.paint((5, 5), 99)
    click(tab.plot, 0, 0)
    assert [x.name for x in viewer.layers[2:]] == ["imslic 20", "imslic 10"]

    tab.save(tmp_path / "runs.csv")
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 5
    for suffix, start in (("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")):
        tab.save_plots(tmp_path / f"runs.{suffix}")
        assert (tmp_path / f"runs.{suffix}").read_bytes().startswith(start)


def test_channel_layers_with_holes_in_a_time_lapse(viewer, tab, finish):
    frame = np.stack([IMAGE, IMAGE[::-1], IMAGE[:, ::-1]])
    frame[0, :3, :3] = np.nan
    viewer.add_image(np.stack([frame * 0, frame]), channel_axis=1, axis_labels=("t", "y", "x"))
    viewer.dims.set_point(0, 1)
    assert "mean of 2 frames" in run(tab, finish)
    assert tab.metric.value == "explained_variation"
    tab.choose(tab.rows[0])
    np.testing.assert_equal(viewer.layers[-1].data[1], core.imslic(frame, 10, channel_axis=0))


def test_bad_choices_are_named(viewer, tab, finish):
    assert "Select the image" in run(tab, finish)
    viewer.add_image(IMAGE)
    for text in ("", "0", "1.5", "ten"):
        tab.counts.value = text
        assert "Counts must be" in run(tab, finish)


def test_cancel(viewer, tab):
    viewer.add_image(IMAGE)
    tab.run.native.click()
    tab.job.cancel_button.native.click()
    assert (tab.job.running, tab.job.message, tab.rows) == (False, "Cancelled.", [])
