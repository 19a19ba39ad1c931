import csv

import numpy as np
import pytest

from napari_superpixels.core import metrics
from napari_superpixels.widgets.evaluate import EvaluateWidget
from napari_superpixels.widgets.layers.metadata import AXES, ROLE

LABELS = np.arange(1, 17).reshape(4, 4).repeat(10, 0).repeat(10, 1)
TRUTH = (np.indices(LABELS.shape)[1] >= 24).astype(np.uint8)
IMAGE = TRUTH + np.random.default_rng(0).normal(0, 0.05, TRUTH.shape)


@pytest.fixture
def dock(viewer, qtbot):
    dock = EvaluateWidget(viewer)
    qtbot.addWidget(dock.native)
    return dock


@pytest.fixture
def evaluate(dock, finish):
    def run():
        dock.evaluate.run.native.click()
        return finish(dock.evaluate.job)

    return run


def test_scores_layers_and_csv(viewer, dock, evaluate, tmp_path):
    assert "no superpixels" in evaluate()
    viewer.add_image(IMAGE, scale=(2, 3))
    viewer.add_labels(LABELS, scale=(2, 3))
    assert "Choose a ground truth" in evaluate()
    assert dock.evaluate.scores == metrics.evaluate(LABELS, image=IMAGE, spacing=(2, 3))

    viewer.add_labels(TRUTH, name="ground truth")
    evaluate()
    evaluate()
    assert dock.evaluate.scores == metrics.evaluate(LABELS, TRUTH, IMAGE, spacing=(2, 3))
    assert "Higher is better" in dock.evaluate.table.item(1, 0).toolTip()
    leaks, missed = viewer.layers[3:]
    assert set(leaks.data.nonzero()[1]) == {20, 21, 22, 23}
    assert set(missed.data.nonzero()[1]) == {23, 24}
    assert tuple(leaks.scale) == (2, 3)

    dock.evaluate.save(tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as file:
        rows = {row["key"]: row for row in csv.DictReader(file)}
    assert (rows["asa"]["value"], rows["asa"]["better"]) == ("0.9", "higher")


@pytest.mark.parametrize(
    ("labels", "metadata", "count"),
    [
        (LABELS - 1, {}, 16),  # a tool that counts from 0
        (LABELS - 1, {ROLE: "superpixels"}, 15),  # ours, with a small mask
        (LABELS * (LABELS > 8), {}, 8),  # masked, from a file
        (np.where(np.isin(LABELS, [1, 16]), 0, LABELS), {}, 14),
    ],
)
def test_label_zero_is_read_rightly(viewer, dock, evaluate, labels, metadata, count):
    viewer.add_labels(labels, metadata=metadata)
    assert "abel 0" in evaluate()
    assert dock.evaluate.scores["count"] == count
    dock.evaluate.zero.value = "no superpixel"
    evaluate()
    assert dock.evaluate.scores["count"] == len(np.unique(labels)) - 1


def test_a_truth_opened_as_a_colour_image_is_no_channel(viewer, dock, evaluate):
    viewer.add_image(IMAGE)
    viewer.add_labels(LABELS)
    dock.reference.truth.value = viewer.add_image(np.dstack([TRUTH * 0, TRUTH, TRUTH]), rgb=True)
    evaluate()
    assert dock.evaluate.scores == metrics.evaluate(LABELS, TRUTH, IMAGE)
    dock.reference.unlabelled.value = True
    evaluate()
    assert dock.evaluate.scores["asa"] == 1


@pytest.mark.parametrize("one_frame", [False, True])
def test_the_scores_are_those_of_the_frame_shown(viewer, dock, evaluate, finish, one_frame):
    viewer.add_labels(np.stack([LABELS, TRUTH + 1]), metadata={AXES: "TYX"})
    viewer.add_labels(TRUTH, name="gt")
    viewer.dims.set_point(0, 1)
    dock.reference.one_frame.value = one_frame
    evaluate()
    assert dock.evaluate.scores["asa"] == 1
    viewer.dims.set_point(0, 0)
    finish(dock.evaluate.job)
    assert dock.evaluate.scores["asa"] == 0.9
    table = dock.evaluate.table
    shown = [table.item(1, column).text() for column in range(1, table.columnCount())]
    assert shown == (["0.9000"] if one_frame else ["0.9000", "0.9500"])


def test_frames_without_superpixels_or_truth_are_left_out(viewer, dock, evaluate):
    viewer.add_labels(np.stack([LABELS, 0 * LABELS, LABELS, LABELS]), metadata={AXES: "TYX"})
    viewer.add_labels(np.stack([TRUTH, TRUTH, 0 * TRUTH, TRUTH]), name="gt")
    dock.reference.unlabelled.value = True
    assert "2 of 4 frames" in evaluate()
    assert [row["image"] for row in dock.evaluate.scored.rows] == ["frame 0", "frame 3"]
    dock.evaluate.frame_table.cellClicked.emit(1, 0)
    assert viewer.dims.point[0] == 3


def test_an_edit_outdates_the_scores_and_a_misfit_is_named(viewer, dock, evaluate):
    layer = viewer.add_labels(LABELS.copy())
    evaluate()
    layer.contour = 2
    assert dock.evaluate.export.enabled
    layer.paint((5, 5), 3)
    assert "out of date" in dock.evaluate.job.message
    assert not dock.evaluate.export.enabled
    viewer.add_labels(TRUTH[1:], name="truth")
    assert "truth has shape (39, 40)" in evaluate()


def test_labels_that_keep_a_channel_axis(viewer, dock, evaluate):
    image = np.stack([np.stack([IMAGE, -IMAGE])] * 3)  # Z, C, Y, X
    labels = np.stack([LABELS] * 3)
    viewer.add_image(image)
    viewer.add_labels(labels[:, None], metadata={AXES: "ZCYX"})
    evaluate()
    assert dock.evaluate.scores == metrics.evaluate(labels, image=image, channel_axis=1)


def test_the_dock_opens_on_layers_that_are_already_there(viewer, qtbot):
    viewer.add_image(IMAGE[1:])
    image, labels = viewer.add_image(IMAGE), viewer.add_labels(LABELS)
    truth = viewer.add_labels(TRUTH, name="truth")
    dock = EvaluateWidget(viewer)
    qtbot.addWidget(dock.native)
    assert (dock.reference.image.layers, dock.reference.truth.value) == ([image], truth)
    assert dock.evaluate.picker.value is labels
