"""Regions as Gaussians with full covariance: their fitted form, and what merging two costs."""

from typing import NamedTuple

import numpy as np

from ...grid.jit import Array, inline, kernel, unrolled
from ...grid.neighbours import Contacts
from ...grid.pool import Pool

_PIXELS_FOR_A_MODEL = 16  # factoring a covariance takes about as long as this many pixels' work


class Regions(NamedTuple):
    """Regions while they are merged. Rows count from label 0."""

    moments: Array
    energies: Array  # n log det Σ
    parent: Array
    pinned: Array  # whether the region holds one of the caller's seeds
    ridge: float
    channels: int
    unrolled: tuple[int, ...]


class Prices(NamedTuple):
    """The weights in a merge's cost."""

    spread: float  # of the rise in squared distances from the centre
    pixel_volume: float
    is_volume: bool
    toll: float  # for each pair of pixels across a certain boundary


def fit_models(moments: Array, channels: int, ridge: float, pool: Pool) -> Array:
    """For each region: log det Σ, its centre, its mean, and the triangle L⁻¹ where LLᵀ = Σ.

    `ridge` is added to each variance, so that smaller differences count for little.
    """
    models = np.zeros(moments.shape, np.float32)

    def fit(low: int, high: int) -> None:
        _fit(moments, unrolled(channels), ridge, low, high, np.empty((channels,) * 2), models)

    pool.split(fit, 1, len(moments), _PIXELS_FOR_A_MODEL * len(moments))
    return models


def start_regions(
    moments: Array, channels: int, ridge: float, pinned: Array, pool: Pool
) -> Regions:
    """Each row of moments as a region of its own."""
    energies = moments[:, 0] * fit_models(moments, channels, ridge, pool)[:, 0]
    parent = np.arange(len(moments), dtype=np.int32)
    return Regions(moments, energies, parent, pinned, ridge, channels, unrolled(channels))


def merge_costs(regions: Regions, contacts: Contacts, prices: Prices, pool: Pool) -> Array:
    """What merging each pair would cost; infinity where both hold a seed."""
    costs = np.empty(len(contacts.pairs), np.float32)

    def price(low: int, high: int) -> None:
        lower = np.empty((regions.channels, regions.channels))
        _costs(regions, contacts, prices, low, high, lower, costs)

    pool.split(price, 0, len(costs), _PIXELS_FOR_A_MODEL * len(costs))
    return costs


def merge_pairs(
    regions: Regions, contacts: Contacts, prices: Prices, order: Array, limit: float, most: int
) -> Array:
    """Merge these contacts in turn, up to `most`, where that still costs at most `limit`.

    Returns the merges made, as (kept, absorbed), and leaves every absorbed region's parent a root.
    """
    merges = np.empty((min(most, len(order)), 2), np.int32)
    lower = np.empty((regions.channels, regions.channels))
    return merges[: _merge(regions, contacts, prices, order, limit, lower, merges)]


@inline
def _cholesky(one: Array, other: Array, channels: int, ridge: float, lower: Array) -> float:
    """Factor the covariance of two rows of moments taken together as LDLᵀ; returns log det Σ.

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
    return np.log(determinant)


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
        model[0] = _cholesky(sums, sums, channels, ridge, lower)
        for column in range(1, 4 + channels):
            model[column] = sums[column] / sums[0]
        inverse = model[4 + channels :]
        for i in range(channels):
            for j in range(i + 1):
                entry = 1.0 if j == i else 0.0
                for m in range(j, i):
                    entry -= lower[i, m] * np.sqrt(lower[m, m]) * inverse[m * (m + 1) // 2 + j]
                inverse[i * (i + 1) // 2 + j] = entry / np.sqrt(lower[i, i])


@inline
def _cost(
    regions: Regions, a: int, b: int, amounts: Array, prices: Prices, lower: Array
) -> tuple[float, float]:
    """The cost of a merge, and the merged region's energy."""
    one, other = regions.moments[np.uint32(a)], regions.moments[np.uint32(b)]
    size = one[0] + other[0]
    energy = size * _cholesky(one, other, len(regions.unrolled) or len(lower), regions.ridge, lower)
    apart = 0.0
    for axis in range(1, 4):
        apart += (one[axis] * other[0] - other[axis] * one[0]) ** 2
    # The contact is the shared border over one side of the smaller region, were that a cube.
    volume = min(one[0], other[0]) * prices.pixel_volume
    side = np.cbrt(np.float32(volume * volume)) if prices.is_volume else np.sqrt(np.float32(volume))
    rise = max(energy - regions.energies[a] - regions.energies[b], 0)
    narrow = np.sqrt(side / amounts[0])
    rise *= narrow if prices.is_volume else narrow * np.sqrt(narrow)
    spread = prices.spread * apart / (one[0] * other[0] * size)
    return rise + spread + prices.toll * amounts[1], energy


@kernel
def _costs(
    regions: Regions,
    contacts: Contacts,
    prices: Prices,
    low: int,
    high: int,
    lower: Array,
    costs: Array,
) -> None:
    for i in range(low, high):
        a, b = contacts.pairs[i, 0], contacts.pairs[i, 1]
        cost, _ = _cost(regions, a, b, contacts.amounts[i], prices, lower)
        costs[i] = np.inf if regions.pinned[a] and regions.pinned[b] else cost


@inline
def _root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _merge(
    regions: Regions,
    contacts: Contacts,
    prices: Prices,
    order: Array,
    limit: float,
    lower: Array,
    merges: Array,
) -> int:
    moments, energies, parent, pinned = (
        regions.moments,
        regions.energies,
        regions.parent,
        regions.pinned,
    )
    made = 0
    for i in order:
        a, b = _root(parent, contacts.pairs[i, 0]), _root(parent, contacts.pairs[i, 1])
        if a == b or (pinned[a] and pinned[b]):
            continue
        cost, energy = _cost(regions, a, b, contacts.amounts[i], prices, lower)
        if made and np.float32(cost) > limit:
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
    for i in range(made - 1, -1, -1):
        parent[merges[i, 1]] = parent[merges[i, 0]]
    return made
