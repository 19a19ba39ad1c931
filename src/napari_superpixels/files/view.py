"""Choosing and ordering an array's axes by letter, without reading it."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class AxesView:
    """`data`, whose axes are `axes`, as an array with the axes `wanted`.

    A wanted axis that `data` lacks has length 1. Any other is held at its place in `at`, or at 0.
    """

    def __init__(
        self, data: Any, axes: str, wanted: str, at: Mapping[str, int] | None = None
    ) -> None:
        self.data, self.axes, self.wanted, self.at = data, axes, wanted, at or {}
        self.shape, self.ndim, self.dtype = self._arranged(data.shape), len(wanted), data.dtype
        self.chunks = self._arranged(data.chunks) if getattr(data, "chunks", None) else None

    def __getitem__(self, key: Any) -> np.ndarray:
        """The pixels under whole numbers and slices."""
        key = key if isinstance(key, tuple) else (key,)
        asked = dict(zip(self.wanted, key + (slice(None),) * (self.ndim - len(key)), strict=True))
        places = [asked.get(axis, self.at.get(axis, 0)) for axis in self.axes]
        block = np.asarray(self.data[tuple(places)])
        kept = [axis for axis in self.wanted if isinstance(asked[axis], slice)]
        order = [a for a in self.axes if a in kept] + [a for a in kept if a not in self.axes]
        block = block.reshape(block.shape + (1,) * (len(order) - block.ndim))
        return block.transpose([order.index(axis) for axis in kept])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[()], dtype, copy=copy)

    def _arranged(self, sides: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sides[self.axes.index(a)] if a in self.axes else 1 for a in self.wanted)
