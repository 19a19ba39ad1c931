"""The table of overlaps between superpixels and true segments, and the figures read from it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..labels import PairCounts, count_pairs, majority, number, run_starts
from ..typing import Array


class Overlap:
    """One entry for each superpixel and true segment that share pixels.

    Entry i says that superpixel ``region[i]`` has ``shared[i]`` pixels in the segment whose label
    is ``classes[segment[i]]``. There are never more entries than pixels.
    """

    def __init__(self, regions: Array, truth: Array, pixels: Array | None = None) -> None:
        """Count each distinct pair of labels in two arrays, or add up its `pixels`."""
        ids, classes, self.shared = count_pairs(regions, truth, pixels)
        self.region, self.ids = number(ids)
        self.segment, self.classes = number(classes)
        self.region_size = np.bincount(self.region, self.shared)
        self.segment_size = np.bincount(self.segment, self.shared)
        self.total = int(self.shared.sum())

    @classmethod
    def of_images(cls, labels: Array, truth: Array, scored: Array | None = None) -> Self:
        """Of two label images, within `scored`, which must hold a pixel."""
        if scored is None or scored.all():
            return cls(labels, truth)
        return cls(labels[scored], truth[scored])

    @classmethod
    def pooled(cls, parts: Iterable["Overlap"]) -> Self:
        """Of all the parts together, such as tiles or frames, in which labels mean the same."""
        entries = [(x.ids[x.region], x.classes[x.segment], x.shared) for x in parts]
        return cls(*map(np.concatenate, zip(*entries, strict=True)))

    @cached_property
    def majority(self) -> PairCounts:
        """Each superpixel's largest segment, and the pixels that they share."""
        return majority(self.region, self.segment, self.shared)

    def asa(self) -> float:
        return float(self.majority.counts.sum() / self.total)

    def mean_segment_accuracy(self) -> float:
        kept = np.bincount(self.majority.values, self.majority.counts, len(self.classes))
        return float(np.mean(kept / self.segment_size))

    def undersegmentation_error(self, percent: int = 5) -> float:
        size = self.region_size[self.region]
        reach = np.bincount(self.segment, size * (100 * self.shared > percent * size))
        return float(np.mean(reach / self.segment_size - 1))

    def neubert_protzel_error(self) -> float:
        outside = self.region_size[self.region] - self.shared
        return float(np.minimum(self.shared, outside).sum() / self.total)

    def best_dice(self) -> NDArray[np.float64]:
        """The highest Dice of any union of superpixels, for each of `classes`.

        Adding a superpixel raises Dice exactly when its purity is above half the current Dice,
        so the best union is a prefix of the superpixels in order of falling purity.
        """
        size = self.region_size[self.region]
        order = np.lexsort((-self.shared / size, self.segment))
        segment = self.segment[order]
        starts = run_starts(segment)

        def running_total(values: Array) -> Array:
            totals = np.cumsum(values)
            return totals - (totals - values)[starts][segment]

        hits, chosen = running_total(self.shared[order]), running_total(size[order])
        return np.maximum.reduceat(2 * hits / (chosen + self.segment_size[segment]), starts)
