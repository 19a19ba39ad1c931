"""A few marked regions give their classes to all others."""

import numpy as np
import pytest
from skimage.segmentation import slic

from napari_superpixels.core.regions import similarity_graph, spread_classes


def boxes(shape, side):
    """Labels in a grid of boxes, with gaps between their ids."""
    places = np.indices(shape) // side
    return 3 * np.ravel_multi_index(tuple(places), places.reshape(len(shape), -1).max(1) + 1) + 5


def noisy(values):
    return values + np.random.default_rng(0).normal(0, 2, values.shape)


@pytest.mark.parametrize("shape", [(40, 60), (12, 40, 60)])
def test_one_click_for_each_class_fills_its_part(shape):
    truth = np.full(shape, 2, np.int8)
    truth[..., 8:24, 8:32], truth[..., 44:] = -1, 9
    marks = np.zeros_like(truth)
    for value in (2, -1, 9):
        marks[*np.argwhere(truth == value)[0]] = value
    given = marks.copy()
    filled = spread_classes(similarity_graph(boxes(shape, 4), noisy(20.0 * truth)), marks)
    assert filled.dtype == marks.dtype
    assert np.array_equal(filled, truth)
    assert np.array_equal(marks, given)


def test_a_class_reaches_objects_that_look_alike_and_do_not_touch():
    truth = np.ones((40, 80), np.uint8)
    truth[8:16, 8:20] = truth[24:32, 60:72] = 2
    marks = np.zeros_like(truth)
    marks[0, 40], marks[10, 10] = 1, 2
    graph = similarity_graph(boxes(truth.shape, 4), noisy(50.0 * truth))
    assert np.array_equal(spread_classes(graph, marks), truth)


def test_the_classes_are_those_of_the_exact_random_walker():
    rng = np.random.default_rng(1)
    image = rng.normal(size=(60, 60, 3)).cumsum(axis=0).cumsum(axis=1)
    labels = slic(image, 120, convert2lab=False, compactness=0.3)
    graph = similarity_graph(labels, image)
    known = np.zeros(labels.max() + 1, int)
    known[rng.choice(labels.max(), 9, replace=False) + 1] = [1, 2, 3] * 3
    links, free = graph.links.toarray(), np.flatnonzero(known == 0)[1:]
    laplacian = np.diag(links.sum(axis=1)) - links
    inflow = links[free] @ (known[:, None] == [1, 2, 3])
    expected = known.copy()
    expected[free] = np.linalg.solve(laplacian[np.ix_(free, free)], inflow).argmax(axis=1) + 1
    assert np.array_equal(spread_classes(graph, known[labels]), expected[labels])


def test_marked_pixels_stay_and_label_0_is_not_filled():
    labels = np.array([[1, 1, 1, 1, 2, 0, 0, 3, 4]])
    image = np.array([[9, 9, 9, 9, 9, 5, np.nan, 1, 1]])
    filled = spread_classes(similarity_graph(labels, image), [[1, 1, 2, 0, 0, 3, 0, 0, 2]])
    assert filled.tolist() == [[1, 1, 2, 1, 1, 3, 0, 2, 2]]


@pytest.mark.parametrize("labels", [[[0, 0, 0]], [[1, 1, 1]], [[1, 2, 3]], [[1, 0, 2]]])
@pytest.mark.parametrize("marks", [[[0, 0, 0]], [[4, 0, 0]], [[4, 5, 4]]])
def test_with_one_class_or_nothing_left_to_fill_the_marks_come_back(labels, marks):
    assert spread_classes(similarity_graph(labels, [[7, 7, 7]]), marks).tolist() == marks


def test_marks_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="marks has shape"):
        spread_classes(similarity_graph([[1, 2]], [[1, 2]]), [[1, 2, 3]])
