"""Exact geodesics within a window or a cell, by threshold label correcting (IMSLIC §5.3).

Waiting pixels sit in one of two first-in-first-out buckets: those at or below a threshold, and
the rest. When the near bucket runs dry the threshold rises and refills it. A pixel may come back
when a shorter path turns up, but taking the next one costs O(1).
"""

from threading import Lock
from typing import NamedTuple

import numpy as np

from ..typing import Array
from .edges import PixelGraph
from .jit import inline, kernel
from .pool import Pool

UNREACHED = 1 << 30


class _Buckets(NamedTuple):
    near: Array  # a ring
    far: Array
    waiting: Array  # for each pixel, whether it is in a bucket


def search_windows(
    graph: PixelGraph, usable: Array, seeds: Array, boxes: Array, pool: Pool
) -> tuple[Array, Array]:
    """Labels and distances like `sweep_cells`, where each seed reaches only into its own box.

    `boxes` is (n, 2, 3): the first and one past the last coordinate.
    """
    grid, lengths = graph.grid, graph.keep()
    # A key holds the distance above the label, so that one minimum settles both.
    keys = np.full(grid.size, (UNREACHED << 32) + len(seeds) + 1)
    order = np.argsort(seeds)
    lock = Lock()

    def search(low: int, high: int) -> None:
        # Each task works on its own stretch of the flat arrays, since windows overlap.
        chosen = order[low:high]
        corners = boxes[chosen]
        start = int((corners[:, 0] @ grid.strides).min()) - grid.first
        stop = int(((corners[:, 1] - 1) @ grid.strides).max()) + grid.first + 1
        buckets = _buckets(int((corners[:, 1] - corners[:, 0]).prod(axis=1).max()), stop - start)
        found = np.full(stop - start, np.iinfo(np.int64).max)
        owner, distance = np.zeros((2, stop - start), np.int32)
        _search_windows(
            lengths, grid.offsets, grid.strides, usable, seeds, boxes, chosen,
            start, owner, distance, buckets, found,
        )  # fmt: skip
        with lock:
            np.minimum(keys[start:stop], found, out=keys[start:stop])

    pool.split(search, 0, len(seeds), grid.size)
    return keys.astype(np.int32) * usable, (keys >> 32).astype(np.int32)


def search_cells(
    graph: PixelGraph, labels: Array, sizes: Array, sources: Array, pool: Pool
) -> Array:
    """Each pixel's distance from the source in its own cell, by paths inside that cell."""
    grid, lengths = graph.grid, graph.keep()
    distance = np.full(grid.size, UNREACHED, np.int32)
    waiting = grid.zeros(np.bool_)

    def search(low: int, high: int) -> None:
        buckets = _buckets(int(sizes[low:high].max()), 0)._replace(waiting=waiting)
        _search_cells(lengths, grid.offsets, labels, sources[low:high], distance, buckets)

    pool.split(search, 0, len(sources), grid.size)
    return distance


def _buckets(capacity: int, pixels: int) -> _Buckets:
    near, far = np.empty((2, 1 << capacity.bit_length()), np.int32)
    return _Buckets(near, far, np.zeros(pixels, np.bool_))


@kernel
def _search_cells(
    lengths: Array,
    offsets: Array,
    labels: Array,
    sources: Array,
    distance: Array,
    buckets: _Buckets,
) -> None:
    for source in sources:
        _search(lengths, offsets, 0, labels, source, distance, buckets)


@kernel
def _search_windows(
    lengths: Array,
    offsets: Array,
    strides: Array,
    usable: Array,
    seeds: Array,
    boxes: Array,
    chosen: Array,
    origin: int,
    owner: Array,
    distance: Array,
    buckets: _Buckets,
    keys: Array,
) -> None:
    for seed in chosen:
        low, high = boxes[seed, 0], boxes[seed, 1]
        for opening in (True, False):
            for z in range(low[0], high[0]):
                for y in range(low[1], high[1]):
                    start = z * strides[0] + y * strides[1] - origin
                    for p in range(start + low[2], start + high[2]):
                        if opening:
                            owner[p] = (seed + 1) * usable[p + origin]
                            distance[p] = UNREACHED
                        elif distance[p] < UNREACHED:
                            keys[p] = min(keys[p], (np.int64(distance[p]) << 32) + seed + 1)
            if opening:
                _search(lengths, offsets, origin, owner, seeds[seed] - origin, distance, buckets)


@inline
def _search(
    lengths: Array,
    offsets: Array,
    origin: int,
    owner: Array,
    source: int,
    distance: Array,
    buckets: _Buckets,
) -> None:
    """Fill `distance` among the pixels with the source's owner. Arrays start at `origin`."""
    near, far, waiting = buckets
    ring = len(near) - 1
    distance[source] = 0
    far[0], far_count = source, 1
    while far_count:
        least, total = UNREACHED, 0
        for i in range(far_count):
            least = min(least, distance[far[i]])
            total += distance[far[i]]
        threshold = (least + total // far_count) // 2
        head = tail = kept = 0
        for i in range(far_count):
            if distance[far[i]] <= threshold:
                near[tail] = far[i]
                tail += 1
            else:
                far[kept] = far[i]
                kept += 1
        far_count = kept
        while head < tail:
            p = near[head & ring]
            head += 1
            waiting[p] = False
            for move in range(2 * len(offsets)):
                edge = move >> 1
                q = p + offsets[edge] if move & 1 else p - offsets[edge]
                if owner[q] != owner[source]:
                    continue
                through = distance[p] + lengths[edge, max(p, q) + origin]
                if through < distance[q]:
                    distance[q] = through
                    if waiting[q]:
                        continue
                    waiting[q] = True
                    if through <= threshold:
                        near[tail & ring] = q
                        tail += 1
                    else:
                        far[far_count] = q
                        far_count += 1
