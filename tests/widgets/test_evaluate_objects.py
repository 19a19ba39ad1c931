import csv

import numpy as np
import pytest

from napari_superpixels.core import metrics
from napari_superpixels.widgets.evaluate import EvaluateWidget
from napari_superpixels.widgets.layers.metadata import AXES, ROLE

TRUTH = np.array([[1, 1, 0, 2, 2, 0, 0, 0, 0]]).repeat(6, 0)
FOUND = np.array([[7, 7, 0, 0, 0, 0, 8, 8, 0]]).repeat(6, 0)


@pytest.fixture
def dock(viewer, qtbot):
    dock = EvaluateWidget(viewer)
    qtbot.addWidget(dock.native)
    return dock


@pytest.fixture
def score(dock, finish):
    def run():
        dock.objects.run.native.click()
        return finish(dock.objects.job)

    return run


def test_scores_errors_legend_and_csv(viewer, dock, score, tmp_path):
    assert "no objects" in score()
    found = viewer.add_labels(FOUND.copy(), scale=(2, 3))
    assert "Choose the true objects" in score()
    viewer.add_labels(TRUTH, name="truth")
    score()
    score()
    assert dock.objects.scores == metrics.evaluate_objects(FOUND, TRUTH)
    [errors] = viewer.layers[2:]
    np.testing.assert_array_equal(errors.data, metrics.object_errors(FOUND, TRUTH))
    assert tuple(errors.scale) == (2, 3)
    assert "missed" in str(errors.get_status((0, 9), world=True))
    assert all(outcome.colour in dock.objects.legend.text() for outcome in metrics.Outcome)
    dock.objects.save(tmp_path / "scores.csv")
    rows = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert {row["key"]: float(row["value"]) for row in rows} == dock.objects.scores

    found.paint((0, 3), 9)
    assert "out of date" in dock.objects.job.message and not errors.visible


def test_a_stack_as_a_volume_or_as_frames(viewer, dock, score, tmp_path):
    viewer.add_labels(np.stack([TRUTH] * 3), name="truth")  # it is not taken for the objects
    viewer.add_labels(np.stack([FOUND, TRUTH, TRUTH]))
    viewer.dims.set_current_step(0, 0)
    seen = []
    for by_slice, one_frame in [(False, False), (True, True), (True, False)]:
        dock.objects.by_slice.value, dock.reference.one_frame.value = by_slice, one_frame
        score()
        seen.append([dock.objects.scored.summary[key] for key in ("matched", "true_count")])
    assert seen == [[2, 2], [1, 2], [5, 6]]
    assert (viewer.layers["object errors"].data[2] == (TRUTH > 0)).all()
    dock.objects.save(tmp_path / "scores.csv")
    rows = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert [row["matched"] for row in rows] == ["1", "2", "2", "5"]


def test_a_movie_with_the_truth_of_one_frame(viewer, dock, score, finish):
    viewer.add_labels(np.stack([FOUND, TRUTH]), metadata={AXES: "TYX", ROLE: "objects"})
    viewer.add_labels(TRUTH, name="truth")
    viewer.dims.set_current_step(0, 1)
    dock.reference.one_frame.value = True
    score()
    assert dock.objects.scores["f1"] == 1
    viewer.dims.set_current_step(0, 0)
    finish(dock.objects.job)
    assert dock.objects.scores["f1"] == 0.5
    dock.reference.one_frame.value = False
    assert "lacks some frames" in score()


def test_a_plain_mask_and_a_partial_truth(viewer, dock, score):
    viewer.add_labels(FOUND)
    viewer.add_image(255 * (TRUTH > 0).astype(np.uint8), name="truth")
    assert "plain mask" in score()
    assert dock.objects.scores == metrics.evaluate_objects(FOUND, TRUTH)
    dock.reference.unlabelled.value = True
    score()
    assert (dock.objects.scores["invented"], dock.objects.scores["precision"]) == (0, 1)
