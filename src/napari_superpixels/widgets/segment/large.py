"""Images too large for memory: tiles into a zarr folder, and coarser levels to look at it by."""

import itertools
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.methods.job import Progress, stage
from .layout import Index
from .lazy import LazyFrame, blank
from .plan import Plan

_LONGEST_SIDE = 2048  # of the coarsest level, which napari reads whole
_MOST_SLICES = 256
_BLOCK = (8, 2048, 2048)


def compute_large(plan: Plan, progress: Progress) -> tuple[list[Any], dict[str, Any]]:
    """The levels of the result, finest first, and what to add to its record."""
    from ... import tiled  # dask is slow to import, and most runs never need it

    layout = plan.layout
    frames = [frame for series in layout.series() for frame in series]
    name = re.sub(r"[^\w-]+", "_", plan.name)[:50]
    if plan.folder is not None:
        plan.folder.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"superpixels-{name}-", dir=plan.folder))
    levels = Pyramid(layout.result_shape, [layout.kept.index(axis) for axis in layout.space])
    try:
        for number, frame in enumerate(frames):
            report = stage(progress, number / len(frames), (number + 1) / len(frames))
            arrays: dict[str, Any] = {
                key: LazyFrame(plan, key, frame) for key in plan.pixel_arguments
            }
            pixels = math.prod(layout.spatial_shape)
            if plan.diameter is not None and "mask" in arrays:
                windows = _blocks(layout.spatial_shape, stage(report, 0, 0.05))
                pixels = sum(int(arrays["mask"][window].sum()) for window in windows)
            labels = tiled.segment(
                arrays.pop("image"), plan.count(pixels), plan.method, **arrays, **plan.options,
                progress=stage(report, 0.05, 0.25),
            )  # fmt: skip
            place = "".join(f"_{entry}" for entry in frame if not isinstance(entry, slice))
            path = folder / f"labels{place}.ome.zarr"
            stored = tiled.store(
                labels, path, spacing=layout.spacing, unit=layout.unit, options=plan.record,
                workers=plan.options.get("workers"), progress=stage(report, 0.25, 0.9),
            )  # fmt: skip
            levels.add(stored, layout.target(frame), stage(report, 0.9, 1))
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
    return levels.arrays, {"path": str(path if len(frames) == 1 else folder)}


class Pyramid:
    """Labels at halving sizes. napari would read a whole plane of an array that has no levels.

    A frame that is the whole result serves as the finest level. All else is kept compressed.
    """

    def __init__(self, shape: tuple[int, ...], space: Sequence[int]) -> None:
        self._shape, self._space = shape, list(space)
        self._steps = [np.ones(len(shape), int)]
        while max((sides := self._sides(self._steps[-1]))[self._space[-2:]]) > _LONGEST_SIDE:
            steps = self._steps[-1].copy()
            steps[[i for i in space if i in space[-2:] or sides[i] > _MOST_SLICES]] *= 2
            self._steps.append(steps)
        self.arrays: list[Any] = []

    def _sides(self, steps: Any) -> Any:
        return -(-np.array(self._shape) // steps)

    def add(self, labels: Any, target: Index, progress: Progress) -> None:
        """Copy a frame, a block at a time, to its place in each level."""
        self.arrays = self.arrays or [
            blank(tuple(self._sides(steps).tolist()), labels.dtype, compressed=True)
            for steps in self._steps
        ]
        is_whole = tuple(labels.shape) == self._shape
        if is_whole:
            self.arrays[0] = labels
        levels = list(zip(self.arrays, self._steps, strict=True))[is_whole:]
        for window in _blocks(labels.shape, progress) if levels else ():
            block = np.asarray(labels[window])
            for array, steps in levels:
                index, picks = list(target), []
                for axis, part in zip(self._space, window, strict=True):
                    step = int(steps[axis])
                    index[axis] = slice(-(-part.start // step), -(-part.stop // step))
                    picks.append(slice(-part.start % step, None, step))
                if (values := block[tuple(picks)]).size:
                    array[tuple(index)] = values


def _blocks(shape: Sequence[int], progress: Progress) -> Iterator[tuple[slice, ...]]:
    sides = ((1,) * len(shape) + _BLOCK)[-len(shape) :]
    spans = [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, sides, strict=True)
    ]
    for done, window in enumerate(itertools.product(*spans)):
        progress(done / math.prod(map(len, spans)))
        yield window
