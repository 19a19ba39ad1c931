"""The values of one channel, grouped by region, and their statistics."""

from typing import NamedTuple

import numpy as np

from ..grid.jit import inline, kernel, summing_kernel
from ..labels import number
from ..typing import Array, Scalar
from .runs import find_runs


class ValueSums(NamedTuple):
    """One channel's finite values, summed for each region. A region with none has NaN extremes."""

    counts: Array
    sums: Array
    scatter: Array  # the sum of squared deviations from the mean
    low: Array
    high: Array
    medians: Array


class RegionPixels:
    """The regions of a block of labels, in ascending order, and where their pixels are."""

    def __init__(self, labels: Array, corner: tuple[int, ...] = ()) -> None:
        self.runs = runs = find_runs(labels, corner)
        self.rows, self.labels = number(runs.labels)  # the row of each run, the label of each row
        self.pixels = self.total(runs.lengths).astype(np.int64)
        self._inside = labels != 0

    def total(self, values: Array, runs: Array | slice = slice(None)) -> Array:
        """For each region, the sum of `values`, of which each of `runs` has one."""
        return np.bincount(self.rows[runs], values, len(self.labels))

    def grouped(self, channel: Array) -> tuple[Array, Array, Array]:
        """The channel's finite values, and where those of each region start and stop in them."""
        values = channel[self._inside].astype(float, copy=False)
        starts = np.cumsum(self.pixels) - self.pixels
        stops, grouped = starts.copy(), np.empty_like(values)
        _group(values, self.rows, self.runs.lengths, stops, grouped)
        return grouped, starts, stops

    def sum_values(self, channel: Array, with_medians: bool) -> ValueSums:
        """The sums of a channel of the block. Medians take longest, and are NaN unless wanted."""
        values, starts, stops = self.grouped(channel)
        found = np.full((5, len(starts)), np.nan)
        _sum(values, starts, stops, found)
        if with_medians:
            _medians(values, starts, stops, np.empty(self.pixels.max(initial=0)), found[4])
        return ValueSums(stops - starts, *found)


@kernel
def _group(values: Array, rows: Array, lengths: Array, stops: Array, grouped: Array) -> None:
    start = 0
    for run in range(len(rows)):
        stop = stops[rows[run]]
        for value in values[start : start + lengths[run]]:
            grouped[np.uint64(stop)] = value
            stop += np.isfinite(value)
        stops[rows[run]] = stop
        start += lengths[run]


@summing_kernel
def _sum(values: Array, starts: Array, stops: Array, found: Array) -> None:
    for row in range(len(starts)):
        region = values[starts[row] : stops[row]]
        total = scatter = 0.0
        if len(region):
            low = high = region[0]
            for value in region:
                total, low, high = total + value, min(low, value), max(high, value)
            # A second pass: E[x²] − E[x]² loses a faint signal on a large offset.
            mean = total / len(region)
            for i in range(len(region)):
                scatter += (region[i] - mean) ** 2
            found[2, row], found[3, row] = low, high
        found[0, row], found[1, row] = total, scatter


@kernel
def _medians(values: Array, starts: Array, stops: Array, spare: Array, medians: Array) -> None:
    for row in range(len(starts)):
        if stops[row] > starts[row]:
            medians[row] = _median(values[starts[row] : stops[row]], spare)


@inline
def _median(values: Array, spare: Array) -> Scalar:
    """Quickselect, with no branch on the values. Both arrays are overwritten."""
    rank, even = len(values) // 2, len(values) % 2 == 0
    before = -np.inf  # the highest value that was dropped below
    chance = 1
    while True:
        chance = chance * 48271 % 2147483647  # any fixed place is a bad pivot for some pattern
        pivot = values[chance % len(values)]
        lower = higher = 0
        for i in range(len(values)):
            value = values[i]
            values[np.uint64(lower)] = spare[np.uint64(higher)] = value
            lower += value < pivot
            higher += value > pivot
        others = len(values) - higher
        if rank < lower:
            values = values[:lower]
        elif rank >= others:
            values, spare, rank, before = spare[:higher], values, rank - others, pivot
        elif not even or rank > lower:
            return pivot
        else:
            for i in range(lower):
                before = max(before, values[i])
            return before / 2 + pivot / 2
