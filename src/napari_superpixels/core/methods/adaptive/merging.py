"""Merges neighbouring cells, the cheapest first, in rounds."""

import numpy as np

from ...grid.jit import Array, kernel
from ...grid.pool import Pool
from ...image.scene import Scene
from ..job import Job, Progress
from .gaussians import merge_costs, merge_pairs, start_regions
from .moments import T, region_moments

_BOUNDARY_TOLL = 200.0  # for each pair of pixels across a certain boundary


def merge_order(job: Job, cells: Array, count: int, least: int, aim: int, report: Progress) -> Array:
    """The merges, as (kept, absorbed), that take `count` cells down to `least` regions.

    Shapes are weighed for `aim` regions until there are fewer than that. The first cells hold
    the caller's seeds, and never merge with each other.
    """
    scene, channels = job.scene, len(job.scene.features)
    pinned = np.zeros(count + 1, bool)
    if job.seeds is not None:
        pinned[1 : job.count + 1] = True
    regions = start_regions(region_moments(scene, cells, count), channels, pinned, scene.pool)
    keys, tolls = touching(scene, cells, job.boundaries)
    rounds, left = [np.zeros((0, 2), np.int32)], count
    while left > least:
        pairs = np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.int32)
        ward = T["ward"] * job.roundness / scene.pitch(min(left, aim)) ** 2
        costs = merge_costs(regions, pairs, channels, ward, scene.pool) + tolls
        if job.seeds is not None:
            costs[pinned[pairs].all(axis=1)] = np.inf
        # Costs are brought up to date, and neighbours found anew, between rounds.
        cheap = np.argpartition(costs, int(T["q"] * len(costs)))[: int(T["q"] * len(costs)) + 1]
        cheap = cheap[np.argsort(costs[cheap])]
        merges = merge_pairs(
            regions, pairs[cheap], tolls[cheap], costs[cheap[-1]], channels, ward, left - least
        )
        rounds.append(merges)
        left -= len(merges)
        keys, tolls = _distinct(keys[: _renumber(regions.parent, merges, keys, tolls)], tolls)
        report((count - left) / (count - least))
    return np.concatenate(rounds)


def replay(cells: Array, count: int, merges: Array, pool: Pool) -> Array:
    """Labels from 1 after these merges, in the order of each region's first cell."""
    table = np.arange(count + 1, dtype=np.int32)
    table[merges[:, 1]] = merges[:, 0]
    _number(table)
    labels = np.empty_like(cells)
    flat, out = cells.reshape(-1), labels.reshape(-1)
    pool.split(lambda low, high: _look_up(table, flat[low:], out[low:high]), 0, len(flat))
    return labels


def touching(scene: Scene, cells: Array, boundaries: Array | None) -> tuple[Array, Array]:
    """Pairs of neighbours, packed into keys, and the boundary's toll along each one's border."""
    grid = scene.grid
    strengths = np.zeros(0, np.float32) if boundaries is None else boundaries

    def find(low: int, high: int) -> tuple[Array, Array]:
        keys, tolls = np.empty(grid.ndim * (high - low), np.int64), np.empty(grid.ndim * (high - low), np.float32)
        found = _border_pairs(cells, strengths, grid.faces, low, high, np.full(4096, -1), keys, tolls)
        return keys[:found].copy(), tolls[:found].copy()

    keys, tolls = zip(*scene.pool.split(find, grid.first, grid.last), strict=True)
    return _distinct(np.concatenate(keys), np.concatenate(tolls) * _BOUNDARY_TOLL)


def _distinct(keys: Array, tolls: Array) -> tuple[Array, Array]:
    if tolls.any():
        keys, index = np.unique(keys, return_inverse=True)
        return keys, np.bincount(index, tolls[: len(index)]).astype(np.float32)
    keys = np.sort(keys)
    keys = keys[np.diff(keys, prepend=0) > 0]
    return keys, tolls[: len(keys)]


@kernel
def _border_pairs(
    cells: Array,
    strengths: Array,
    faces: Array,
    low: int,
    high: int,
    recent: Array,
    keys: Array,
    tolls: Array,
) -> int:
    """`recent` is a hash table that forgets: it drops most repeats, and `_distinct` the rest."""
    found = 0
    here = cells[low:high]
    for face in faces:
        there = cells[low + face :]
        listed = np.uint64(found)
        for i in range(len(here)):  # first list the border pixels, with no branch to mispredict
            keys[listed] = i
            listed += np.uint64(here[i] != there[i])
        for entry in range(found, np.int64(listed)):
            i = np.uint64(keys[entry])
            a, b = np.int64(min(here[i], there[i])), np.int64(max(here[i], there[i]))
            if a == 0:
                continue
            key, slot = a << 32 | b, np.uint64((a * 61 + b) & (len(recent) - 1))
            if recent[slot] < 0 or keys[recent[slot]] != key:
                recent[slot], keys[found], tolls[found] = found, key, 0
                found += 1
            if len(strengths):
                p = low + np.int64(i)
                tolls[recent[slot]] += max(strengths[p], strengths[p + face])
    return found


@kernel
def _renumber(parent: Array, merges: Array, keys: Array, tolls: Array) -> int:
    """Rewrite the pairs after a round of merges, and drop those within one region."""
    for i in range(len(merges) - 1, -1, -1):
        parent[merges[i, 1]] = parent[merges[i, 0]]
    kept = 0
    for i in range(len(keys)):
        a, b = np.int64(parent[keys[i] >> 32]), np.int64(parent[keys[i] & 0xFFFFFFFF])
        keys[kept], tolls[kept] = min(a, b) << 32 | max(a, b), tolls[i]
        kept += a != b
    return kept


@kernel
def _number(table: Array) -> None:
    regions = 0
    for cell in range(1, len(table)):
        regions += table[cell] == cell
        table[cell] = regions if table[cell] == cell else table[table[cell]]


@kernel
def _look_up(table: Array, cells: Array, labels: Array) -> None:
    for i in range(len(labels)):
        labels[i] = table[np.uint32(cells[i])]
