import io
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

from napari_superpixels import comparison

# Image b scores 0.2 more than a, and each seed 0.01 more than the last.
ROWS = [
    {
        "method": f"slic:compactness={roundness}",
        "image": image,
        "scale": scale,
        "pixels": 100 * scale**2,
        "n_segments": asked,
        "seed": seed,
        "seconds": scale**2,
        "count": asked - 3,
        "asa": 0.5 + 0.2 * (image == "b") + 0.01 * seed,
        "corrected_undersegmentation_error": roundness / 100,
        "boundary_recall": 1 / roundness,
        "compactness": roundness / 50,
    }
    for roundness, image, scale, asked, seed in product((20, 5), "ab", (2, 1), (20, 10), range(3))
]


def test_the_spread_is_over_seeds_not_images():
    summary = comparison.summarise(ROWS)
    assert len(summary) == 8
    assert (summary[0]["asa"], summary[0]["asa_sd"], summary[0]["images"]) == approx(
        (0.61, 0.01, 2)
    )
    assert comparison.summarise(ROWS[:1])[0]["asa_sd"] is None


def test_metrics_are_plotted_against_the_count_returned():
    given = Figure()
    comparison.plot_against_count(ROWS, figure=given)
    accuracy, time = comparison.plot_against_count(ROWS, ["asa", "seconds"], given).axes
    assert accuracy.figure is given
    assert accuracy.lines[0].get_xydata() == approx(np.array([[7, 0.61], [17, 0.61]]))
    assert accuracy.collections[0].get_segments()[0] == approx(np.array([[7, 0.6], [7, 0.62]]))
    assert list(time.lines[0].get_ydata()) == [1, 1]


def test_time_against_size():
    (axes,) = comparison.plot_against_size(ROWS).axes
    assert axes.lines[0].get_xydata().tolist() == [[100, 1], [400, 4]]


def test_one_line_joins_a_sweep_of_compactness():
    _, recall = comparison.plot_against_compactness(ROWS).axes
    assert recall.lines[0].get_xydata() == approx(np.array([[0.1, 0.2], [0.4, 0.05]]))


def test_a_name_is_drawn_as_plain_text():
    name = r"slic:mode=$\nonsense$"
    figure = comparison.plot_against_count([ROWS[0] | {"method": name}], ["asa"])
    figure.savefig(io.BytesIO())
    assert figure.legends[0].get_texts()[0].get_text() == name


def test_nothing_to_plot():
    with pytest.raises(ValueError, match="rows is empty"):
        comparison.plot_against_count([])
    with pytest.raises(ValueError, match="cannot plot best_dice"):
        comparison.plot_against_count(ROWS, ["best_dice"])
