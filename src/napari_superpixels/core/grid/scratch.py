"""Work arrays that reuse the memory of those before them.

Between calls the system takes freed memory back, and fetching it again page by page is a third of
the time for a photograph. Larger arrays come in huge pages, and are not kept.
"""

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .jit import Array

_POWERS = range(17, 23)  # of two: the blocks' sizes in bytes
_KEPT_BYTES = 2**23  # of each size

_spare: dict[int, list[Array]] = {power: [] for power in _POWERS}


def empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `np.empty`. Its memory is used again once it and all its views have gone."""
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    power = int(count * np.dtype(dtype).itemsize - 1).bit_length()
    if power not in _spare:
        return np.empty(shape, dtype)
    try:
        block = _spare[power].pop()
    except IndexError:
        block = np.empty(1 << power, np.uint8)
    array: Any = np.frombuffer(block.data, dtype, count)  # views keep this alive, not the block
    weakref.finalize(array, _keep, power, block).atexit = False
    return array.reshape(shape)


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `np.zeros`."""
    if math.prod(shape) * np.dtype(dtype).itemsize > 1 << _POWERS[-1]:
        return np.zeros(shape, dtype)
    array = empty(shape, dtype)
    array.fill(0)
    return array


def _keep(power: int, block: Array) -> None:
    if len(_spare[power]) << power < _KEPT_BYTES:
        _spare[power].append(block)
