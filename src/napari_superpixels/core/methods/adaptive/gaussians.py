"""Regions as Gaussians with full covariance: their fitted form, and what merging two costs."""

from typing import NamedTuple

import numpy as np

from ...grid.jit import Array, inline, kernel
from ...grid.pool import Pool
from .moments import T


class Regions(NamedTuple):
    """Regions while they are merged. Rows count from label 0."""

    moments: Array
    energies: Array  # n log det Σ
    parent: Array
    pinned: Array  # whether the region holds one of the caller's seeds


def fit_models(moments: Array, channels: int, pool: Pool) -> Array:
    """For each region: log det Σ, its centre, its mean, and the triangle L⁻¹ where LLᵀ = Σ."""
    models = np.zeros(moments.shape, np.float32)
    pool.split(
        lambda low, high: _fit(moments, T["ridge"], T["ld"], low, high, np.empty((channels, channels)), models),
        1,
        len(moments),
        32 * len(moments),
    )
    return models


def start_regions(moments: Array, channels: int, pinned: Array, pool: Pool) -> Regions:
    """Each row of moments as a region of its own."""
    energies = np.zeros(len(moments))
    pool.split(
        lambda low, high: _energies(moments, T["mridge"], low, high, np.empty((channels, channels)), energies),
        1,
        len(moments),
        32 * len(moments),
    )
    return Regions(moments, energies, np.arange(len(moments), dtype=np.int32), pinned)


def merge_costs(regions: Regions, pairs: Array, channels: int, ward: float, pool: Pool) -> Array:
    """For each pair, the rise in n log det Σ plus `ward` times that in squared distances."""
    costs = np.empty(len(pairs))

    def run(low: int, high: int) -> None:
        work = np.empty((channels, channels))
        _costs(regions, pairs[low:high], ward, T["mridge"], T["pw"], work, costs[low:high])

    pool.split(run, 0, len(pairs), 32 * len(pairs))
    return costs


def merge_pairs(
    regions: Regions, pairs: Array, tolls: Array, limit: float, channels: int, ward: float, most: int
) -> Array:
    """Merge pairs in turn, up to `most`, if they still cost at most `limit`.

    Returns the merges made, as (kept, absorbed).
    """
    merges = np.empty((min(most, len(pairs)), 2), np.int32)
    work = np.empty((channels, channels))
    return merges[: _merge(regions, pairs, tolls, limit, ward, T["mridge"], T["pw"], work, merges)]


@inline
def _cholesky(one: Array, other: Array, ridge: float, lower: Array) -> float:
    """Factor the covariance of two rows of moments taken together; returns log det Σ.

    The diagonal of `lower` holds reciprocals. A row taken with itself gives its own covariance.
    """
    channels = len(lower)
    per_pixel = 1 / (one[0] + other[0])
    column, determinant = 4 + channels, 1.0
    for i in range(channels):
        mean = (one[4 + i] + other[4 + i]) * per_pixel
        for j in range(i + 1):
            entry = (one[column] + other[column] - mean * (one[4 + j] + other[4 + j])) * per_pixel
            column += 1
            for k in range(j):
                entry -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = entry * lower[j, j]
            else:
                entry = max(entry, -ridge / 2) + ridge
                determinant *= entry
                lower[i, i] = 1 / np.sqrt(entry)
    return np.log(determinant)


@kernel
def _fit(moments: Array, ridge: float, ld: float, low: int, high: int, lower: Array, models: Array) -> None:
    channels = len(lower)
    for k in range(low, high):
        sums, model = moments[k], models[k]
        model[0] = ld * _cholesky(sums, sums, ridge, lower)
        for column in range(1, 4 + channels):
            model[column] = sums[column] / sums[0]
        inverse = model[4 + channels :]
        for i in range(channels):
            for j in range(i + 1):
                entry = 1.0 if j == i else 0.0
                for m in range(j, i):
                    entry -= lower[i, m] * inverse[m * (m + 1) // 2 + j]
                inverse[i * (i + 1) // 2 + j] = entry * lower[i, i]


@kernel
def _energies(moments: Array, ridge: float, low: int, high: int, lower: Array, energies: Array) -> None:
    for k in range(low, high):
        energies[k] = moments[k, 0] * _cholesky(moments[k], moments[k], ridge, lower)


@inline
def _cost(regions: Regions, a: int, b: int, ward: float, ridge: float, pw: float, lower: Array) -> tuple[float, float]:
    """The cost of a merge, and the merged region's energy."""
    one, other = regions.moments[a], regions.moments[b]
    size = one[0] + other[0]
    energy = size * _cholesky(one, other, ridge, lower)
    apart = 0.0
    for axis in range(1, 4):
        apart += (one[axis] * other[0] - other[axis] * one[0]) ** 2
    spread = apart / (one[0] * other[0] * size)
    return (energy - regions.energies[a] - regions.energies[b]) * (ward * one[0] * other[0] / size) ** (pw - 1) + ward * spread, energy


@kernel
def _costs(regions: Regions, pairs: Array, ward: float, ridge: float, pw: float, lower: Array, costs: Array) -> None:
    for i in range(len(pairs)):
        costs[i] = _cost(regions, pairs[i, 0], pairs[i, 1], ward, ridge, pw, lower)[0]


@inline
def _root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _merge(
    regions: Regions,
    pairs: Array,
    tolls: Array,
    limit: float,
    ward: float,
    ridge: float,
    pw: float,
    lower: Array,
    merges: Array,
) -> int:
    moments, energies, parent, pinned = regions
    made = 0
    for i in range(len(pairs)):
        a, b = _root(parent, pairs[i, 0]), _root(parent, pairs[i, 1])
        if a == b or (pinned[a] and pinned[b]):
            continue
        cost, energy = _cost(regions, a, b, ward, ridge, pw, lower)
        if made and cost + tolls[i] > limit:
            continue
        kept, absorbed = min(a, b), max(a, b)
        parent[absorbed], energies[kept] = kept, energy
        pinned[kept] |= pinned[absorbed]
        for column in range(moments.shape[1]):
            moments[kept, column] += moments[absorbed, column]
        merges[made, 0], merges[made, 1] = kept, absorbed
        made += 1
        if made == len(merges):
            break
    return made
