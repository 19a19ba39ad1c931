"""Cases small enough to work out on paper."""

import numpy as np
import pytest
from pytest import approx

from napari_superpixels.core import metrics

# Two superpixels of 20 pixels, and a true border one column to the right of theirs.
LABELS = np.tile([0] * 5 + [1] * 5, (4, 1))
TRUTH = np.tile([0] * 6 + [7] * 4, (4, 1))


def test_every_figure_of_a_shifted_border():
    assert metrics.evaluate(LABELS, TRUTH, TRUTH, tolerance=0) == approx(
        {
            "count": 2,
            "asa": 36 / 40,
            "undersegmentation_error": (16 / 24 + 4 / 16) / 2,
            "corrected_undersegmentation_error": 4 / 40,
            "neubert_protzel_error": 8 / 40,
            "best_dice": (40 / 44 + 32 / 36) / 2,
            "boundary_recall": 0.5,
            "boundary_precision": 0.5,
            "compactness": 4 * np.pi * 20 / 18**2,
            "contour_density": 8 / 40,
            "explained_variation": 0.16 / 0.24,
        }
    )


def test_with_no_truth_only_the_figures_that_need_none():
    assert list(metrics.evaluate(LABELS)) == ["count", "compactness", "contour_density"]


def test_the_glossary_and_the_functions_cover_the_same_keys():
    keys = {*metrics.evaluate(LABELS, TRUTH, TRUTH), *metrics.evaluate_sequence([LABELS], [TRUTH])}
    assert keys | {"f_measure"} == set(metrics.METRICS) <= set(metrics.__all__)


@pytest.mark.parametrize(("shift", "recall"), [(2, 1), (3, 0.5), (4, 0)])
def test_recall_allows_two_pixels(shift, recall):
    columns = np.arange(20)[np.newaxis]
    assert metrics.boundary_recall(columns < 8, columns < 8 + shift) == recall


@pytest.mark.parametrize(("stray", "error"), [(1, (-1 + 1 / 19) / 2), (2, (9 + 2 / 18) / 2)])
def test_an_overlap_counts_only_above_five_percent(stray, error):
    truth = np.arange(20)[np.newaxis] < stray
    assert metrics.undersegmentation_error(np.ones((1, 20)), truth) == approx(error)


def test_compactness_of_squares_and_cubes_in_physical_space():
    assert metrics.compactness(np.ones((6, 6))) == approx(np.pi / 4)
    assert metrics.compactness(np.ones((3, 3, 3))) == approx(np.pi / 6)
    assert metrics.compactness(np.ones((2, 8, 8)), spacing=(400, 100, 100)) == approx(np.pi / 6)


def test_best_dice_takes_a_superpixel_that_a_vote_would_not():
    assert metrics.best_dice_by_class([[1, 1, 1, 1]], [[0, 0, 0, 3]]) == approx({0: 6 / 7, 3: 0.4})


def test_a_scattered_label_counts_as_its_pieces():
    labels, truth = [[1, 2, 1]], [[1, 2, 3]]
    assert (metrics.count(labels), metrics.asa(labels, truth)) == (3, 1)
    assert metrics.asa(labels, truth, split_pieces=False) == approx(2 / 3)
    assert metrics.count(np.eye(4)) == 2


def test_background_is_left_out_of_every_figure():
    labels = np.pad(np.ones((2, 2), int), 2)
    truth = np.where(labels, 1, np.arange(36).reshape(6, 6) + 2)
    scores = metrics.evaluate(labels, truth, truth, background=0)
    assert (scores["count"], scores["asa"], scores["explained_variation"]) == (1, 1, 1)
    assert scores["compactness"] == approx(np.pi / 4)
    assert metrics.count(labels) == 2


def test_the_masks_show_what_the_figures_count():
    assert (metrics.leaking_pixels(LABELS, TRUTH) == (np.arange(10) == 5)).all()
    assert (metrics.missed_boundaries(LABELS, TRUTH, tolerance=0) == (np.arange(10) == 6)).all()
    assert not metrics.leaking_pixels(LABELS, TRUTH, mask=TRUTH != 0).any()


def test_explained_variation_leaves_out_nan_and_finds_the_channels():
    assert metrics.explained_variation([[1, 1, 2, 2]], [[0, np.nan, 3, 3]]) == approx(1)
    image = np.random.default_rng(0).random((4, 10, 7))
    last = metrics.explained_variation(LABELS, image)
    assert metrics.explained_variation(LABELS, np.moveaxis(image, -1, 0)) == approx(last)
    assert metrics.explained_variation(LABELS, np.full((4, 10), 0.1)) == 1


def test_f_measure():
    figure, truth = [[1, 1, 1, 0, 0]], [[0, 0, 255, 255, 0]]
    assert metrics.f_measure(figure, truth) == approx(2 * (1 / 3) * (1 / 2) / (1 / 3 + 1 / 2))
    assert metrics.f_measure(figure, [truth, figure]) == approx(0.7)
    assert metrics.f_measure(figure, truth, mask=[[0, 0, 1, 0, 1]]) == 1
    assert metrics.f_measure([[0, 0]], [[0, 1]]) == 0
    assert metrics.f_measure([[0, 0]], [[0, 0]]) == 1


def test_a_sequence():
    labels = np.array([[[1, 1, 2, 2]], [[1, 1, 1, 3]]])
    truth = np.array([[[5, 5, 6, 6]], [[5, 5, 6, 6]]])
    assert metrics.mean_lifetime(iter(labels)) == approx(4 / 3)
    assert metrics.mean_lifetime(labels, background=3) == approx(3 / 2)
    assert metrics.undersegmentation_error_3d(labels, truth) == approx((1 / 4 + 4 / 4) / 2)
    assert metrics.segmentation_accuracy_3d(labels, truth) == approx((1 + 3 / 4) / 2)
    assert metrics.segmentation_accuracy_3d(labels, [truth[0], None]) == 1
    assert metrics.undersegmentation_error_3d(labels, truth, unlabelled=6) == 0


def test_swapping_ids_costs_accuracy_though_each_frame_is_perfect():
    assert metrics.segmentation_accuracy_3d([LABELS, 1 - LABELS], [LABELS, LABELS]) == 0.5


@pytest.mark.parametrize(
    ("row", "background"),
    [([0, 1, 2], None), ([1, 2, 3], None), ([0, 1, 2, 0], 0), ([0] * 4 + [1, 2], 0), ([0, 1], 0)],
)
def test_zero_is_a_superpixel_only_if_it_looks_like_one(row, background):
    assert metrics.guess_background([row]) == background
