"""Work arrays that reuse the memory of those before them.

The system takes freed memory back. Fetching it again is a third of the time for a photograph, and
in a virtual machine it can take longer than all the work on a large image.
"""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..typing import Array

KEPT_BYTES = 2**26  # at most, once no array uses them
_LEAST_BYTES = 2**16  # the system's allocator reuses smaller blocks by itself
_CACHE_LINE = 64  # lanes that start on one are read and written twice as fast

# Arrays die in any thread and at any moment, so these change only in single steps, with no lock.
_spare: list[memoryview] = []  # the latest first
_lent: dict[int, tuple[Any, memoryview]] = {}
_shares = [1]  # of `KEPT_BYTES`: the usual one, and those of each `for_threads`


def empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `np.empty`. Its memory is used again once it and all its views have gone."""
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    size = count * np.dtype(dtype).itemsize
    if size < _LEAST_BYTES:
        return np.empty(shape, dtype)
    block = _take(size)
    array: Any = np.frombuffer(block, dtype, count)  # views keep this alive
    watch = weakref.ref(array, _give_back)
    _lent[id(watch)] = watch, block
    return array.reshape(shape)


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `np.zeros`."""
    array = empty(shape, dtype)
    array.fill(0)
    return array


@contextmanager
def for_threads(count: int) -> Iterator[None]:
    """Within this block, keep as much again for each thread that works through tiles."""
    _shares.append(count)
    try:
        yield
    finally:
        _shares.remove(count)
        _trim()


def _take(size: int) -> memoryview:
    for index, block in enumerate(_spare):
        if size <= len(block) <= 1.25 * size:
            try:
                block = _spare.pop(index)
            except IndexError:
                break
            if len(block) >= size:  # unless another thread came between
                return block
    fresh = np.empty(size + _CACHE_LINE, np.uint8)
    start = -fresh.ctypes.data % _CACHE_LINE
    return fresh.data[start : start + size]


def _give_back(watch: Any) -> None:
    _, block = _lent.pop(id(watch))
    if len(block) <= KEPT_BYTES:
        _spare.insert(0, block)
        _trim()


def _trim() -> None:
    while sum(map(len, _spare)) > sum(_shares) * KEPT_BYTES:
        del _spare[-1:]
