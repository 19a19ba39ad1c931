import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from napari_superpixels import tiled
from napari_superpixels.core.grid import scratch
from napari_superpixels.core.grid.layout import Grid


@pytest.fixture
def held(monkeypatch):
    """A function that gives the bytes which are in use, of those taken since the test began."""
    monkeypatch.setattr(scratch, "_spare", [])
    tracemalloc.start()
    yield lambda: (gc.collect(), tracemalloc.get_traced_memory()[0])[1]
    tracemalloc.stop()


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    view = scratch.zeros((300, 400), np.int32)[5:].T
    others = [scratch.empty((300, 400), np.int32) for _ in range(20)]
    assert not any(np.shares_memory(view, other) for other in others)
    view[...], address = 7, view.ctypes.data - 5 * 400 * 4
    del view
    again = scratch.zeros((400, 300), np.float32)
    assert again.ctypes.data == address
    assert not again.any()


def test_threads_never_get_the_same_memory():
    def keeps_its_own(number):
        arrays = [scratch.empty(20_000 + 999 * i, np.int32) for i in range(number % 7 + 1)]
        for array in arrays:
            array.fill(number)
        return all((array == number).all() for array in arrays)

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(keeps_its_own, range(1500)))


def test_at_most_64_mib_are_kept(held):
    with scratch.for_threads(2):
        arrays = [scratch.empty(2**20 * size, np.uint8) for size in (70, 1, 40, 30, 20, 9)]
        del arrays
        assert held() > 2**26
    assert 2**20 < held() < 2**26 + 2**16


@pytest.mark.parametrize("in_tiles", [False, True])
def test_a_method_keeps_no_more_than_the_bound(method, in_tiles, request, monkeypatch):
    image = np.random.default_rng(0).integers(0, 255, (600, 700), np.uint8)

    def segment():
        return tiled.segment(image, 200, method, tile=400).compute() if in_tiles else method(image)

    segment()  # compiling takes memory of its own
    monkeypatch.setattr(scratch, "KEPT_BYTES", 2**21)
    held = request.getfixturevalue("held")
    segment()
    assert held() < 2**21 + 2**19


def test_a_framed_array_has_a_border_of_zeros(shape):
    grid = Grid(np.multiply(shape, (1, 20, 20)))
    scratch.empty((2, grid.size), np.float32).fill(np.nan)
    flat = grid.framed(2)
    grid.inner(flat)[...] = 0
    assert not flat.any()
