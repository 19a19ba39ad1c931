"""Depth as a feature: its logarithm, which is free of units, with the holes filled smoothly."""

from itertools import product

import numpy as np

from ..typing import Array

_FARTHEST = 400  # in feature units, so that a stray reading does not overflow anything


def log_depth(depth: Array) -> Array:
    """ln(depth), which is not finite in holes."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(depth, dtype=float)


def depth_feature(depth: Array, usable: Array, low: float, gain: float) -> Array:
    """The feature for a (z, y, x) depth map. Holes hold no edge, so colour decides in them."""
    feature = np.empty(depth.shape, np.float32)
    np.subtract(log_depth(depth), low, out=feature, casting="unsafe")
    known = np.isfinite(feature) & usable
    feature[~known] = 0
    np.clip(feature * np.float32(gain), -_FARTHEST, _FARTHEST, out=feature)
    return _fill(feature, known.astype(np.float32)) * usable


def _fill(sums: Array, counts: Array) -> Array:
    """sums / counts, and where counts is 0, the same from a blurred copy of half the size."""
    means = sums / np.maximum(counts, 1)
    if counts.all() or counts.size == 1:
        return means
    wider = _fill(_halve(sums), _halve(counts))
    for axis, length in enumerate(sums.shape):
        if length > 1:
            index = np.arange(length)
            other = np.clip(index // 2 + index % 2 * 2 - 1, 0, wider.shape[axis] - 1)
            wider = 0.75 * wider.take(index // 2, axis) + 0.25 * wider.take(other, axis)
    return np.where(counts > 0, means, wider)


def _halve(values: Array) -> Array:
    halved = np.zeros([(length + 1) // 2 for length in values.shape], values.dtype)
    for z, y, x in product((0, 1), repeat=3):
        part = values[z::2, y::2, x::2]
        halved[: part.shape[0], : part.shape[1], : part.shape[2]] += part
    return halved
