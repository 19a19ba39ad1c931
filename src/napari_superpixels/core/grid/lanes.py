"""Sixteen neighbouring values as one, for kernels whose rows are too short to vectorise unaided.

Each function here is plain numpy, which says what it does and serves when numba is switched off.
`simd.py` gives each a compiled form, along with arithmetic and comparisons. There, a number
beside lanes takes their dtype, and lanes of two dtypes do not mix.
"""

from typing import Any

import numpy as np

LANES = 16
Lanes = Any


def load(array: Any, start: Any) -> Lanes:
    """The values from `start` on. All must lie inside the array: a grid's has room to spare."""
    return array[np.arange(LANES) + int(start)]


def store(array: Any, start: Any, values: Lanes, count: Any) -> None:
    """Write the first `count` values, or all of them if `count` is greater."""
    array[np.arange(min(count, LANES)) + int(start)] = values[:count]


def spread(value: Any) -> Lanes:
    """One value in every lane."""
    return np.full(LANES, value)


def steps() -> Lanes:
    """0 to 15, as int32."""
    return np.arange(LANES, dtype=np.int32)


def cast(values: Lanes, dtype: Any) -> Lanes:
    """As `astype`, but never to bool."""
    return values.astype(dtype)


def where(condition: Lanes, values: Lanes, otherwise: Lanes) -> Lanes:
    """As `numpy.where`. `otherwise` may be a number."""
    return np.asarray(np.where(condition, values, otherwise), values.dtype)


def lesser(values: Lanes, others: Lanes) -> Lanes:
    """The lower of each pair. `others` may be a number."""
    return where(values < others, values, others)


def greater(values: Lanes, others: Lanes) -> Lanes:
    """The higher of each pair. `others` may be a number."""
    return where(values > others, values, others)


def root(values: Lanes) -> Lanes:
    """The square roots of float32 values."""
    return np.sqrt(values)


def shift(values: Lanes, by: int, fill: Any) -> Lanes:
    """Move to higher lanes by 1, 2, 4 or 8, or to lower ones by the negatives of those."""
    padded = np.pad(values, LANES, constant_values=fill)
    return padded[LANES - by : 2 * LANES - by]


def lane(values: Lanes, index: int) -> Any:
    """One of the values."""
    return values[index]


def total(values: Lanes) -> Any:
    """The sum, in the values' dtype."""
    return values.sum(dtype=values.dtype)


def highest(values: Lanes) -> Any:
    """The greatest value."""
    return values.max()


def any_true(condition: Lanes) -> bool:
    """Whether any lane is true."""
    return bool(condition.any())


def list_where(condition: Lanes, start: Any, listed: Any, count: Any) -> int:
    """Append `start` plus each true lane's index to `listed[:count]`; returns the new count.

    The 16 entries from `count` on must exist, and may all be overwritten.
    """
    found = np.flatnonzero(condition)
    listed[count : count + len(found)] = found + int(start)
    return int(count + len(found))
