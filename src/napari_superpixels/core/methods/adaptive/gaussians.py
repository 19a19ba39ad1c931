"""Regions as Gaussians with full covariance, fitted from their moments."""

import numpy as np

from ...grid.jit import inline, kernel, unrolled
from ...grid.pool import Pool
from ...typing import Array

_PIXELS_FOR_A_MODEL = 16  # factoring a covariance takes about as long as this many pixels' work


def fit_models(moments: Array, channels: int, ridge: float, pool: Pool) -> Array:
    """For each region: log det Σ, its centre, its mean, and the triangle L⁻¹ where LLᵀ = Σ.

    `ridge` is added to each variance, so that smaller differences count for little.
    """
    models = np.zeros(moments.shape, np.float32)

    def fit(low: int, high: int) -> None:
        _fit(moments, unrolled(channels), ridge, low, high, np.empty((channels,) * 2), models)

    pool.split(fit, 1, len(moments), _PIXELS_FOR_A_MODEL * len(moments))
    return models


def log_determinants(
    moments: Array, pairs: Array, channels: int, ridge: float, pool: Pool
) -> Array:
    """log det Σ of each pair of regions taken together. A region may be paired with itself."""
    found = np.empty(len(pairs))

    def factor(low: int, high: int) -> None:
        lower = np.empty((channels, channels))
        _determinants(moments, unrolled(channels), ridge, pairs[low:high], lower, found[low:high])

    pool.split(factor, 0, len(pairs), _PIXELS_FOR_A_MODEL * len(pairs))
    return np.log(found, out=found)


@inline
def _cholesky(one: Array, other: Array, channels: int, ridge: float, lower: Array) -> float:
    """Factor the covariance of two rows of moments taken together as LDLᵀ; returns det Σ.

    `lower` gets L below its diagonal and D on it. A row taken with itself gives its own covariance.
    """
    per_pixel = 1 / (one[0] + other[0])
    column, determinant = 4 + channels, 1.0
    for i in range(channels):
        mean = (one[4 + i] + other[4 + i]) * per_pixel
        for j in range(i + 1):
            entry = (one[column] + other[column] - mean * (one[4 + j] + other[4 + j])) * per_pixel
            column += 1
            for k in range(j):
                entry -= lower[i, k] * lower[j, k] * lower[k, k]
            if j < i:
                lower[i, j] = entry / lower[j, j]
            else:
                entry = max(entry, 0) + ridge
                determinant *= entry
                lower[i, i] = entry
    return determinant


@kernel
def _fit(
    moments: Array,
    unrolled: tuple[int, ...],
    ridge: float,
    low: int,
    high: int,
    lower: Array,
    models: Array,
) -> None:
    channels = len(unrolled) or len(lower)
    for k in range(low, high):
        sums, model = moments[k], models[k]
        model[0] = np.log(_cholesky(sums, sums, channels, ridge, lower))
        for column in range(1, 4 + channels):
            model[column] = sums[column] / sums[0]
        inverse = model[4 + channels :]
        for i in range(channels):
            for j in range(i + 1):
                entry = 1.0 if j == i else 0.0
                for m in range(j, i):
                    entry -= lower[i, m] * np.sqrt(lower[m, m]) * inverse[m * (m + 1) // 2 + j]
                inverse[i * (i + 1) // 2 + j] = entry / np.sqrt(lower[i, i])


@kernel
def _determinants(
    moments: Array,
    unrolled: tuple[int, ...],
    ridge: float,
    pairs: Array,
    lower: Array,
    found: Array,
) -> None:
    for i in range(len(pairs)):
        one, other = moments[np.uint32(pairs[i, 0])], moments[np.uint32(pairs[i, 1])]
        found[i] = _cholesky(one, other, len(unrolled) or len(lower), ridge, lower)
