"""Labels as runs along their rows: a small fraction of the memory, while they wait their turn."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core.grid.jit import Array, kernel
from .checkpoint import Entry
from .layout import Box, extent, overlap

_LONGEST = 2**16 - 1


class Runs(NamedTuple):
    """The labels in a box."""

    box: Box
    ids: Array  # int32
    lengths: Array  # uint16

    @classmethod
    def of(cls, entry: Entry) -> "Runs":
        """The inverse of `as_entry`."""
        return cls(tuple(map(tuple, entry["box"].tolist())), entry["ids"], entry["lengths"])

    def as_entry(self) -> Entry:
        return {"box": np.array(self.box), "ids": self.ids, "lengths": self.lengths}

    def starts(self) -> Array:
        """Each run's flat index in the box."""
        return np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    def unpack(self) -> Array:
        return paint(self.box, [self])

    def renumbered(self, new_ids: Array) -> "Runs":
        return self._replace(ids=new_ids[self.ids])


def pack(labels: Array, box: Box) -> Runs:
    """The runs of the labels that fill a box."""
    rows = np.require(labels, np.int32, ["C", "W"]).reshape(-1, labels.shape[-1])
    most = _count_changes(rows) + len(rows) * (1 + rows.shape[1] // _LONGEST)
    ids, lengths = np.empty(most, np.int32), np.empty(most, np.uint16)
    count = _pack(rows, ids, lengths)
    return Runs(box, ids[:count], lengths[:count])


def paint(box: Box, layers: Iterable[Runs]) -> Array:
    """The labels in a box, where each layer covers those before it, but for its label 0."""
    labels = np.zeros(extent(box), np.int32)
    flat = (1,) * (3 - len(box))
    for layer in layers:
        if overlap(box, layer.box):
            offsets = [own - start for (own, _), (start, _) in zip(layer.box, box, strict=True)]
            _paint(
                np.require(layer.ids, np.int32, ["C", "W"]),
                np.require(layer.lengths, np.uint16, ["C", "W"]),
                flat + extent(layer.box),
                (0,) * len(flat) + tuple(offsets),
                labels.reshape(flat + labels.shape),
            )
    return labels


@kernel
def _count_changes(rows: Array) -> int:
    count = 0
    for y in range(len(rows)):
        left, right = rows[y], rows[y, 1:]
        for x in range(len(right)):
            count += left[x] != right[x]
    return count


@kernel
def _pack(rows: Array, ids: Array, lengths: Array) -> int:
    count = 0
    for y in range(len(rows)):
        for first in range(0, rows.shape[1], _LONGEST):
            row = rows[y, first : first + _LONGEST]
            start, label = 0, row[0]
            for x in range(len(row)):
                if row[x] != label:
                    ids[count], lengths[count] = label, x - start
                    start, label, count = x, row[x], count + 1
            ids[count], lengths[count] = label, len(row) - start
            count += 1
    return count


@kernel
def _paint(
    ids: Array, lengths: Array, shape: tuple[int, ...], offsets: tuple[int, ...], labels: Array
) -> None:
    run = 0
    depth, height, width = labels.shape
    for z in range(offsets[0], min(offsets[0] + shape[0], depth)):
        for y in range(offsets[1], offsets[1] + shape[1]):
            x, seen = offsets[2], z >= 0 and 0 <= y < height
            while x < offsets[2] + shape[2]:
                stop, label = x + int(lengths[run]), ids[run]
                if seen and label and stop > 0:
                    part = labels[z, y, max(x, 0) : min(stop, width)]
                    for i in range(len(part)):
                        part[i] = label
                x, run = stop, run + 1
