"""Arrays that are never whole in memory: inputs read on demand, and results filled in parts."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import zarr

from ...core.grid.jit import Array
from ...core.image.limits import memory_limit
from .layout import Index
from .plan import Plan


def blank(shape: tuple[int, ...], dtype: Any, *, compressed: bool = False) -> Any:
    """Zeros to fill frame by frame. What memory might not hold is kept compressed."""
    if not compressed and math.prod(shape) * np.dtype(dtype).itemsize < min(
        memory_limit() / 8, 2**33
    ):
        return np.zeros(shape, dtype)
    wide = [axis for axis, length in enumerate(shape) if length > 4][-2:]
    chunks = [min(n, 1024) if axis in wide else 1 for axis, n in enumerate(shape)]
    return zarr.create_array({}, shape=shape, chunks=tuple(chunks), dtype=dtype, fill_value=0)


class FrameSeries:
    """One of a plan's `pixel_arguments` through time."""

    def __init__(self, plan: Plan, name: str, frames: list[Index]) -> None:
        self._plan, self._name, self._frames = plan, name, frames
        one = LazyFrame(plan, name, frames[0])
        self.shape, self.dtype, self.ndim = (len(frames), *one.shape), one.dtype, one.ndim + 1

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, number: int) -> Array:
        return self._plan.read(self._name, self._frames[number])

    def __iter__(self) -> Iterator[Array]:
        return (self[number] for number in range(len(self)))


class LazyFrame:
    """One of a plan's `pixel_arguments` on one frame, as an array that takes plain slices."""

    def __init__(self, plan: Plan, name: str, frame: Index) -> None:
        self._plan, self._name, self._frame = plan, name, frame
        self._lengths = plan.layout.spatial_shape
        corner = self._read([slice(0, 1)] * len(self._lengths))
        self.shape = (*self._lengths, *corner.shape[len(self._lengths) :])
        self.dtype, self.ndim = corner.dtype, corner.ndim

    def _read(self, window: list[slice]) -> Array:
        return self._plan.read(self._name, self._plan.layout.within(self._frame, window))

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        spans = [range(length)[entry] for length, entry in zip(self.shape, key, strict=True)]
        if any(isinstance(span, range) and not span for span in spans):
            return np.zeros([len(span) for span in spans if isinstance(span, range)], self.dtype)
        space = spans[: len(self._lengths)]
        window = [
            slice(x[0], x[-1] + 1) if isinstance(x, range) else slice(x, x + 1) for x in space
        ]
        steps = [slice(None, None, x.step) if isinstance(x, range) else 0 for x in space]
        return self._read(window)[(*steps, *key[len(space) :])]
