"""Kernels that take the short way through the compiler do what plain Python does."""

import gc

import numpy as np
import pytest

from napari_superpixels.core.grid.caching import PRIVATE_OPTIONS
from napari_superpixels.core.grid.jit import inline, kernel


@kernel
def copy_elements(source, places, target):
    for i in range(len(places)):
        z, y, x = places[i, 0], places[i, 1], places[i, 2]
        target[z, y, x] = source[-1 - z, np.uint8(abs(y)), x]
    target[0, -1, 1] = source[1][2, -3]


@pytest.mark.parametrize(("old", "new"), [(bool, bool), ("u1", "f8"), ("f4", "i2")])
@pytest.mark.parametrize("order", "CF")
def test_elements_are_found_from_either_end_in_any_layout(old, new, order):
    rng = np.random.default_rng(0)
    source = np.asarray(rng.integers(0, 3, (3, 5, 7)), old, order=order)
    places = rng.integers((0, -4, -7), (3, 5, 7), (60, 3))
    fast, slow = np.zeros((2, *source.shape), new)
    copy_elements(source, places, fast)
    copy_elements.py_func(source, places, slow)
    assert slow.any()
    assert np.array_equal(fast, slow)


@kernel
def builtins(one, other, out):
    out[0], out[1], out[2] = min(one, other), max(one, other), int(one)
    out[3], out[4] = min(one, 2), max(one, other, -1)


@pytest.mark.parametrize(
    "pair",
    [(-2.7, 5), (2.7, np.nan), (np.uint32(2**32 - 1), np.uint32(3)), (np.int8(-3), np.uint8(200))],
)
def test_min_max_and_int_are_pythons(pair):
    fast, slow = np.zeros((2, 5))
    builtins(*pair, fast)
    builtins.py_func(*pair, slow)
    assert np.array_equal(fast, slow)


@pytest.mark.parametrize("collecting", [True, False])
def test_a_piece_compiles_once_for_all_constants_and_leaves_the_collector_as_it_was(collecting):
    assert "pipeline_class" in PRIVATE_OPTIONS
    piece = inline(lambda value: 2 * value)
    whole = kernel(lambda value: piece(1) + piece(-3) + piece(value))
    try:
        gc.enable() if collecting else gc.disable()
        assert whole(10) == 16
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
    assert len(piece.form.signatures) <= 1
