import numpy as np
import pytest

from napari_superpixels.tiled.runs import pack, paint


def random_labels(shape, mean_run):
    rng = np.random.default_rng(0)
    return ((rng.random(shape) < 1 / mean_run).cumsum(axis=-1) % 4).astype(np.int32)


@pytest.mark.parametrize("shape", [(3, 1), (5, 16), (5, 17), (2, 3, 50), (2, 140_000)])
@pytest.mark.parametrize("mean_run", [1, 9, 10**5])
def test_runs_hold_the_labels_of_each_row(shape, mean_run):
    labels = random_labels(shape, mean_run)
    runs = pack(labels, tuple((0, length) for length in shape))
    assert np.array_equal(np.repeat(runs.ids, runs.lengths), labels.ravel())
    assert np.array_equal(runs.unpack(), labels)
    rows_and_cuts = labels[..., :: 2**16 - 1].size
    assert len(runs.ids) <= np.count_nonzero(np.diff(labels)) + rows_and_cuts


def test_a_layer_covers_those_before_it_but_for_its_zeros():
    under, over = random_labels((20, 90), 25) + 5, random_labels((9, 60), 12)
    expected = under.copy()
    np.copyto(expected[4:13, 7:67], over, where=over > 0)
    layers = pack(under, ((0, 20), (0, 90))), pack(over, ((4, 13), (7, 67)))
    assert np.array_equal(paint(((6, 18), (11, 50)), layers), expected[6:18, 11:50])
