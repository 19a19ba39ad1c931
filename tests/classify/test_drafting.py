"""What the marks are completed to, before the networks learn from it."""

import numpy as np
import pytest
from fields import discs, overlap, photo, scribbles
from scipy import ndimage

from napari_superpixels import classify
from napari_superpixels.classify.learn import fine
from napari_superpixels.classify.learn.joins import central_strokes

CELLS = discs(32 * np.argwhere(np.ones((5, 5))) + 16)


@pytest.fixture
def completed_classes(monkeypatch):
    """A function that teaches on one image of the cells."""
    completed, teach_networks = [], fine.teach_networks

    def record(rough, frames, known, *others):
        completed.extend(known)
        return teach_networks(rough, frames, known, *others)

    def teach(*marks):
        classify.train([photo(CELLS)], *([each] for each in marks))
        return completed[-1].classes[0]

    monkeypatch.setattr(fine, "teach_networks", record)
    return teach


def test_a_stroke_of_background_through_a_false_object_speaks_for_all_of_it(completed_classes):
    marks = scribbles(CELLS) * (CELLS != 13)
    marks[79, 74:86] = 2
    classes = completed_classes(marks)
    assert (classes[CELLS == 13] == 2).all()
    assert overlap(classes == 1, CELLS * (CELLS != 13)) > 0.9


def test_a_deleted_object_that_looks_like_all_others_does_not_teach(completed_classes):
    deleted = np.isin(CELLS, [2, 9, 13])
    marks = scribbles(CELLS) * ~ndimage.binary_dilation(deleted, iterations=2)
    classes = completed_classes(marks, 0 * CELLS, deleted)
    assert (classes[deleted] == 1).mean() > 0.9


def test_only_a_long_stroke_through_the_middle_stands_for_its_object():
    cell, strokes = discs([(40, 40)], 20, (80, 80)), np.zeros((80, 80), int)
    strokes[40, 28:52] = 1
    strokes[36, 39:42] = 2  # a dab
    strokes[24, 31:50] = 3  # along the rim
    depths, places = ndimage.distance_transform_edt(cell), np.flatnonzero(strokes)
    numbers, sizes = strokes.take(places), np.array([np.inf, 1, 1])
    is_central = central_strokes(cell[None], depths[None], sizes, places, numbers)
    np.testing.assert_array_equal(is_central, numbers == 1)
