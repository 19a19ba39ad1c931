import numpy as np
import pytest

from napari_superpixels.core import metrics

GOOD = np.arange(12).reshape(3, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"truth": GOOD.T}, ValueError, r"truth has shape \(4, 3\).*\(3, 4\)"),
        ({"truth": [GOOD, GOOD[:2]]}, ValueError, r"truth\[1\] has shape"),
        ({"truth": np.dstack([GOOD] * 3)}, ValueError, "no colour axis"),
        ({"truth": []}, ValueError, "truth is an empty list"),
        ({"truth": GOOD / 2}, ValueError, "truth must hold whole numbers, but has 0.5"),
        ({"labels": np.full((3, 4), np.nan)}, ValueError, "labels must hold whole numbers"),
        ({"labels": np.full((3, 4), np.inf)}, ValueError, "labels must hold whole numbers"),
        ({"labels": GOOD * 1j}, TypeError, "labels must hold whole numbers"),
        ({"labels": GOOD[0]}, ValueError, "labels must be a 2-D or 3-D"),
        ({"labels": GOOD[:0]}, ValueError, "labels must be a 2-D or 3-D"),
        ({"labels": GOOD * 0, "background": 0}, ValueError, "only background"),
        ({"background": True}, TypeError, "background must be a label"),
        ({"image": GOOD.T}, ValueError, "image has shape"),
        ({"image": np.ones((3, 4, 2)), "channel_axis": 0}, ValueError, "channel_axis=0"),
        ({"mask": GOOD.T}, ValueError, "mask has shape"),
        ({"mask": GOOD < 0}, ValueError, "mask leaves no pixel"),
        ({"tolerance": -1}, ValueError, "tolerance"),
        ({"tolerance": 1.5}, ValueError, "tolerance"),
        ({"spacing": (1, 0)}, ValueError, "spacing"),
        ({"spacing": (1, 1, 1)}, ValueError, "spacing"),
    ],
)
def test_evaluate_names_the_bad_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        metrics.evaluate(**{"labels": GOOD, "truth": GOOD} | arguments)


@pytest.mark.parametrize(
    ("labels", "truth", "message"),
    [
        ([GOOD, GOOD], [GOOD], "truth ends first"),
        ([GOOD], [GOOD, GOOD], "labels ends first"),
        ([GOOD], [GOOD.T], "frame 0 of truth has shape"),
        ([GOOD], [None], "truth has no labelled pixel"),
        ([], None, "labels holds no superpixel"),
    ],
)
def test_a_sequence_must_match_its_truth(labels, truth, message):
    with pytest.raises(ValueError, match=message):
        metrics.evaluate_sequence(labels, truth)
