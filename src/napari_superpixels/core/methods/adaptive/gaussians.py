"""Regions as Gaussians with full covariance, fitted from their moments, which add up in a merge.

A row of moments holds the size, the sums of physical z, y and x, the sum of each feature, and the
sums of products of features (the lower triangle, row by row).
"""

import numpy as np

from ...grid.jit import inline, kernel, unrolled
from ...grid.lanes import LANES, load, spread, store, total
from ...grid.members import Members, find_members
from ...grid.pixels import place
from ...grid.pool import Pool
from ...image.scene import Scene
from ...typing import Array

_BATCH = 1024

_PIXELS_FOR_A_MODEL = 16  # factoring a covariance takes about as long as this many pixels' work


def region_moments(scene: Scene, labels: Array, count: int) -> Array:
    """One row for each label from 0, whose own row is empty."""
    grid, channels = scene.grid, len(scene.features)
    members = find_members(grid, labels, count, scene.pool)
    moments = np.zeros((count + 1, 4 + channels * (channels + 3) // 2))

    def gather(low: int, high: int) -> None:
        values = np.empty((channels, _BATCH + grid.row + 2 * LANES), np.float32)
        _gather(
            scene.features, unrolled(channels), members, grid.plane, grid.row, grid.spacing, low,
            high, values, moments,
        )  # fmt: skip

    scene.pool.split(gather, 0, count, grid.size)
    return moments


@kernel
def _gather(
    features: Array,
    channels: tuple[int, ...],
    members: Members,
    plane: int,
    row: int,
    spacing: Array,
    low: int,
    high: int,
    values: Array,
    moments: Array,
) -> None:
    # Runs are short, so a batch of them is copied together and summed in long loops.
    count = len(channels) or len(features)
    for k in range(low, high):
        sums, held, end = moments[k + 1], 0, np.uint64(members.first[k + 1])
        size = sum_z = sum_y = twice_x = np.int64(0)
        for run in range(np.uint64(members.first[k]), end):
            start = np.int64(members.starts[run])
            length = members.stops[run] - start
            z, y, x = place(start, plane, row)
            size += length
            sum_z += length * z
            sum_y += length * y
            twice_x += length * (2 * x + length - 1)
            for i in range(0, length, LANES):
                for channel in range(count):
                    store(values[channel], held + i, load(features[channel], start + i), LANES)
            held += length
            if held >= _BATCH or run + np.uint64(1) == end:
                _add_batch(values, count, held, sums[4:])
                held = 0
        sums[0], sums[1] = size, sum_z * spacing[0]
        sums[2], sums[3] = sum_y * spacing[1], twice_x * spacing[2] / 2


@inline
def _add_batch(values: Array, count: int, held: int, sums: Array) -> None:
    zeros, column = spread(np.float32(0)), count
    for one in range(count):
        store(values[one], held, zeros, LANES)
    for one in range(count):
        added = zeros
        for i in range(0, held, LANES):
            added = added + load(values[one], i)
        sums[one] += total(added)
        for other in range(one + 1):
            added = zeros
            for i in range(0, held, LANES):
                added = added + load(values[one], i) * load(values[other], i)
            sums[column] += total(added)
            column += 1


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
    known_count: tuple[int, ...],
    ridge: float,
    low: int,
    high: int,
    lower: Array,
    models: Array,
) -> None:
    channels = len(known_count) or len(lower)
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
    known_count: tuple[int, ...],
    ridge: float,
    pairs: Array,
    lower: Array,
    found: Array,
) -> None:
    for i in range(len(pairs)):
        one, other = moments[np.uint32(pairs[i, 0])], moments[np.uint32(pairs[i, 1])]
        found[i] = _cholesky(one, other, len(known_count) or len(lower), ridge, lower)
