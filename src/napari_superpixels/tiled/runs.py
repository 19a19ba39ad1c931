"""Labels as runs along their rows: a small fraction of the memory, while they wait their turn."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core.grid import scratch
from ..core.grid.jit import kernel
from ..core.grid.lanes import LANES, spread, store
from ..core.labels import run_starts
from ..core.typing import Array
from .graph import NamedArrays
from .layout import Box, extent, overlap


class Runs(NamedTuple):
    """The labels in a box."""

    box: Box
    ids: Array  # int32
    lengths: Array  # of the least type that holds a whole row

    @classmethod
    def of(cls, entry: NamedArrays) -> "Runs":
        """The inverse of `as_entry`."""
        return cls(tuple(map(tuple, entry["box"].tolist())), entry["ids"], entry["lengths"])

    def as_entry(self) -> NamedArrays:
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
    starts = run_starts(labels)
    lengths = np.diff(starts, append=labels.size).astype(np.min_scalar_type(labels.shape[-1]))
    return Runs(box, labels.take(starts).astype(np.int32), lengths)


def paint(box: Box, layers: Iterable[Runs]) -> Array:
    """The labels in a box, where each layer covers those before it, but for its label 0."""
    labels = scratch.zeros(extent(box), np.int32)
    flat = (1,) * (3 - len(box))
    for layer in layers:
        if overlap(box, layer.box):
            offsets = [first - start for (first, _), (start, _) in zip(layer.box, box, strict=True)]
            _paint(
                np.require(layer.ids, np.int32, ["C", "W"]),
                np.require(layer.lengths, np.int32, ["C", "W"]),
                flat + extent(layer.box),
                (0,) * len(flat) + tuple(offsets),
                labels.reshape(flat + labels.shape),
            )
    return labels


@kernel
def _paint(
    ids: Array, lengths: Array, shape: tuple[int, ...], offsets: tuple[int, ...], labels: Array
) -> None:
    run = 0
    depth, height, width = labels.shape
    for z in range(offsets[0], min(offsets[0] + shape[0], depth)):
        for y in range(offsets[1], offsets[1] + shape[1]):
            x, is_inside = offsets[2], z >= 0 and 0 <= y < height
            while x < offsets[2] + shape[2]:
                stop, label = x + int(lengths[run]), ids[run]
                if is_inside and label and stop > 0:
                    for at in range(max(x, 0), min(stop, width), LANES):
                        store(labels[z, y], at, spread(label), min(stop, width) - at)
                x, run = stop, run + 1
