"""The compiled lanes against their plain numpy forms."""

import numpy as np
import pytest

from napari_superpixels.core.grid import lanes
from napari_superpixels.core.grid.jit import kernel
from napari_superpixels.core.grid.lanes import LANES, cast, load, shift, store, where

pytestmark = pytest.mark.tiny


@kernel
def exercise(values, mask, small, count, out, listed):
    a, b = load(values, 1), load(values, 20)
    whole = cast(a * 100, np.int32) - lanes.steps()
    store(out[0], 2, (a + 1) * b / (2 - lanes.root(b * b)), count)
    store(out[1], 0, where((a < b) & load(mask, 3) | (whole == 5), a, 7), count)
    store(out[2], 0, lanes.lesser(a, b) + lanes.greater(a, 0.25), count)
    store(out[3], 0, shift(a, 1, 9) + shift(a, -4, 2) - shift(b, 8, 0) * shift(b, -2, 1), count)
    store(out[4], 0, cast(cast(load(small, 0), np.int32) + whole, np.float32), count)
    store(out[5], 0, lanes.spread(lanes.total(a)) + lanes.highest(b) * lanes.lane(a, 3), count)
    store(small, 20, cast(whole * whole, np.uint16), count)
    out[0, 0] = lanes.any_true(a > 2) + 2 * lanes.any_true(a == lanes.highest(a))
    return lanes.list_where((a > b) | (whole <= 0), 1000, listed, 2)


@pytest.mark.parametrize("count", [1, 7, LANES, 40])
def test_compiled_lanes_do_what_numpy_does(count):
    results = []
    for function in (getattr(exercise, "py_func", exercise), exercise):
        rng = np.random.default_rng(count)
        values, small = np.float32(rng.uniform(-1, 1, 40)), np.uint16(rng.integers(0, 2**16, 40))
        out, listed = np.full((6, 20), -5, np.float32), np.zeros(20, np.int32)
        found = function(values, rng.random(40) < 0.5, small, count, out, listed)
        results.append((out, small, listed[:found]))
    for plain, fast in zip(*results, strict=True):
        np.testing.assert_allclose(fast, plain, rtol=1e-4, atol=1e-6)
