"""Labels as runs along their rows: a small fraction of the memory, while they wait their turn."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core.grid.jit import Array
from .layout import Box, extent, overlap, within


class Runs(NamedTuple):
    """The labels in a box."""

    box: Box
    ids: Array
    lengths: Array

    def unpack(self) -> Array:
        return np.repeat(self.ids, self.lengths).reshape(extent(self.box))

    def renumbered(self, new_ids: Array) -> "Runs":
        return self._replace(ids=new_ids[self.ids])


def pack(labels: Array, box: Box) -> Runs:
    """The runs of the labels that fill a box."""
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=begins[..., 1:])
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=labels.size).astype(np.int32)
    return Runs(box, labels.ravel()[starts], lengths)


def paint(box: Box, layers: Iterable[Runs]) -> Array:
    """The labels in a box, where each layer covers those before it."""
    labels = np.zeros(extent(box), np.int32)
    for layer in layers:
        if shared := overlap(box, layer.box):
            labels[within(shared, box)] = layer.unpack()[within(shared, layer.box)]
    return labels
