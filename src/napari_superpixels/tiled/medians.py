"""The exact median of regions that span tiles, without holding their values.

It lies between the medians of a region's pieces. Its tiles are read again and the values in that
range counted in 65,536 bins, each of which keeps its lowest and highest. That settles whole
numbers of 16 bits, and small regions. Otherwise the median's bin is the range of the next round.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.labels import number
from ..core.regions.sums import BlockSums, pool_range
from ..core.regions.values import RegionPixels
from ..core.typing import Array

_BINS = 2**16

Subject = tuple[str, int]  # a channel's name and a region's label
Ranges = dict[Subject, tuple[float, float]]


class Bins(NamedTuple):
    """The bins that hold any value, in ascending order."""

    low: Array
    high: Array
    counts: Array


Counted = dict[Subject, Bins]
# Calls `count_values` on the tiles of these numbers, and hands over each result.
Recount = Callable[[dict[int, Ranges], Callable[[Counted], None]], None]


def exact_medians(blocks: Sequence[BlockSums], recount: Recount) -> dict[str, Array]:
    """For each channel, the median of each region of the tiles, in ascending order of label."""
    rows, labels = number(np.concatenate([block.labels for block in blocks]))
    tiles = np.repeat(np.arange(len(blocks)), [len(block.labels) for block in blocks])
    medians, wanted = {}, dict[int, Ranges]()
    for name in blocks[0].channels:
        pieces = np.concatenate([block.channels[name].medians for block in blocks])
        low, high = pool_range(rows, len(labels), pieces, pieces)
        medians[name], is_open = low, (low < high)[rows] & np.isfinite(pieces)
        for tile, row in zip(tiles[is_open].tolist(), rows[is_open].tolist(), strict=True):
            wanted.setdefault(tile, {})[name, int(labels[row])] = low[row], high[row]
    while wanted:
        narrowed = _narrow(wanted, recount)
        for (name, label), (median, _) in narrowed.items():
            medians[name][labels.searchsorted(labels.dtype.type(label))] = median
        unsettled = {key: ends for key, ends in narrowed.items() if ends[0] < ends[1]}
        wanted = {
            tile: left
            for tile, ranges in wanted.items()
            if (left := {key: unsettled[key] for key in ranges if key in unsettled})
        }
    return medians


def count_values(labels: Array, channels: Mapping[str, Array], ranges: Ranges) -> Counted:
    """Bin the values of some regions of one tile."""
    regions, counted = RegionPixels(labels), {}
    rows = {label: row for row, label in enumerate(regions.labels.tolist())}
    for name in {name for name, _ in ranges}:
        values, starts, stops = regions.grouped(channels[name])
        for key in (key for key in ranges if key[0] == name):
            row = rows[key[1]]
            ascending = np.sort(values[starts[row] : stops[row]])
            counted[key] = _binned(
                Bins(ascending, ascending, np.ones(len(ascending), np.int64)), *ranges[key]
            )
    return counted


def _narrow(wanted: dict[int, Ranges], recount: Recount) -> Ranges:
    """One round. A region's bins are held only until its last tile is in."""
    ranges = {key: ends for in_tile in wanted.values() for key, ends in in_tile.items()}
    waiting = Counter(key for in_tile in wanted.values() for key in in_tile)
    held: Counted = {}

    def receive(counted: Counted) -> None:
        for key, bins in counted.items():
            if key in held:
                both = Bins(*map(np.concatenate, zip(held.pop(key), bins, strict=True)))
                order = np.argsort(both.low, kind="stable")
                bins = _binned(Bins(*(column[order] for column in both)), *ranges[key])
            waiting[key] -= 1
            if waiting[key]:
                held[key] = bins
            else:
                ranges[key] = _median_range(bins)

    recount(wanted, receive)
    return ranges


def _binned(parts: Bins, low: float, high: float) -> Bins:
    """Join the parts that share a bin. What lies below or above the range has a bin each."""
    with np.errstate(all="ignore"):
        place = np.floor((parts.low - low) / (high - low) * _BINS).clip(-1, _BINS + 1)
    starts = np.flatnonzero(np.concatenate([[True], place[1:] != place[:-1]]))
    return Bins(
        parts.low[starts],
        np.maximum.reduceat(parts.high, starts),
        np.add.reduceat(parts.counts, starts),
    )


def _median_range(bins: Bins) -> tuple[float, float]:
    """The range that holds the median. Its ends are equal once the median is known."""
    ends = np.cumsum(bins.counts)
    ranks = np.array([(ends[-1] - 1) // 2, ends[-1] // 2])
    which = ends.searchsorted(ranks, side="right")
    low, high = bins.low[which], bins.high[which]
    is_first, is_last = ranks == ends[which] - bins.counts[which], ranks == ends[which] - 1
    if not (is_first | is_last | (low == high)).all():
        return low[0], high[1]
    median = (np.where(is_last, high, low) / 2).sum()
    return median, median
