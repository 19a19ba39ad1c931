"""Runs, overlaps and majorities of labels, against plain counting."""

from collections import Counter

import numpy as np
import pytest

from napari_superpixels.core.labels import count_pairs, majority, run_starts


def test_a_run_starts_with_each_row_and_where_any_image_changes():
    one, other = np.array([[5, 5, 5], [5, 0, 0]]), np.array([[1, 1, 2], [2, 2, 2]])
    assert run_starts(one).tolist() == [0, 3, 4]
    assert run_starts(one, other).tolist() == [0, 2, 3, 4]


@pytest.mark.parametrize("ids", [[0, 1, 2, 3], [-7, 0, 2**40, 2**62]])
@pytest.mark.parametrize("weighted", [False, True])
def test_pairs_and_majorities_are_those_of_a_counter(ids, weighted):
    rng = np.random.default_rng(0)
    groups, values = rng.choice(ids, (2, 5, 6))
    weights = rng.integers(1, 4, (5, 6)) if weighted else np.ones((5, 6), int)
    counter = Counter()
    for group, value, weight in zip(groups.flat, values.flat, weights.flat, strict=True):
        counter[group, value] += weight
    rows = sorted((*pair, count) for pair, count in counter.items())
    given = groups, values, weights if weighted else None
    assert list(zip(*count_pairs(*given), strict=True)) == rows
    winners = [max((row for row in rows if row[0] == group), key=lambda x: x[2]) for group in ids]
    assert list(zip(*majority(*given), strict=True)) == winners


def test_no_pixels_have_no_majority():
    assert [len(column) for column in majority(*np.zeros((2, 0), int))] == [0, 0, 0]
