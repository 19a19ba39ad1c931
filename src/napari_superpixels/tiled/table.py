"""The region table of labels that do not fit in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import core
from ..core.grid.jit import Array
from ..core.image.axes import ChannelAxis
from ..core.image.limits import fits_in_memory
from ..core.labels import check_spacing, match_channel_axis
from ..core.methods.job import Progress
from ..files.lazy import as_dask
from .inputs import as_array
from .layout import Box, extent, plan_layout
from .runs import pack

_TILE_PIXELS = 2**24
_STRIPED_TILE = (2**9, 2**15)  # as many, in a shape that decodes a strip seldom


def region_table(
    labels: Any,
    image: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    depth: Any = None,
    spacing: Sequence[float] | None = None,
    tile: int | tuple[int, ...] | None = None,
    progress: Progress | None = None,
) -> dict[str, Array]:
    """`core.region_table` for stored labels and a lazy image, read a few regions at a time.

    Parameters
    ----------
    labels : array
        From `store`: ids 1 to K. Each region must fit in memory.
    image, channel_axis, channel_names, depth, spacing, progress
        As in `core.region_table`. The arrays may be lazy.
    tile : int or tuple of int, optional
        Regions that start in one tile of this size are measured together.
    """
    labels, image = as_array("labels", labels), as_array("image", image)
    shape = tuple(labels.shape)
    depth = None if depth is None else as_array("depth", depth, shape)
    axis = match_channel_axis(tuple(image.shape), shape, channel_axis)
    sizes = check_spacing(spacing, len(shape))
    report = progress or (lambda fraction: None)
    if tile is None and len(shape) == 2 and _is_striped(image, axis):
        tile = _STRIPED_TILE
    layout = plan_layout(shape, (1,) * len(shape), _TILE_PIXELS, tile)
    ids, low, high, homes = _bounds(labels, list(layout.boxes().values()), report)

    parts = []
    order = np.argsort(homes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)
    for group in groups:
        # One pixel more shows each region its neighbours.
        start = (low[group].min(axis=0, initial=max(shape)) - 1).clip(0, np.subtract(shape, 1))
        stop = (high[group].max(axis=0, initial=0) + 1).clip(start + 1, shape)
        box = tuple(zip(start.tolist(), stop.tolist(), strict=True))
        if not fits_in_memory(extent(box), 1 if axis is None else image.shape[axis], 8):
            raise ValueError("the regions are too large to measure in memory: make more of them")
        key = tuple(slice(*span) for span in box)
        table = core.region_table(
            np.asarray(labels[key]),
            np.asarray(image[key if axis is None else (*key[:axis], slice(None), *key[axis:])]),
            channel_axis=axis,
            channel_names=channel_names,
            depth=None if depth is None else np.asarray(depth[key]),
            spacing=sizes,
        )
        for letter, shift in zip("zyx"[-len(shape) :], start * sizes, strict=True):
            table[f"centre_{letter}"] += shift
        whole = np.isin(table["label"], ids[group])
        parts.append({name: column[whole] for name, column in table.items()})
        report(0.1 + 0.9 * len(parts) / len(groups))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(columns["label"])
    return {name: column[order] for name, column in columns.items()}


def _is_striped(image: Any, channel_axis: int | None) -> bool:
    if not getattr(image, "chunks", None):
        return False
    height, width = (n for i, n in enumerate(as_dask(image).chunksize) if i != channel_axis)
    return bool(width > 8 * height)


def _bounds(labels: Any, boxes: list[Box], report: Progress) -> tuple[Array, ...]:
    """The ids; each one's lowest corner, and one past its highest; and its first tile."""
    found = []
    for number, box in enumerate(boxes):
        runs = pack(np.asarray(labels[tuple(slice(*span) for span in box)]), box)
        starts = np.unravel_index(runs.starts(), extent(box))
        low = np.column_stack(starts) + [start for start, _ in box]
        high = low + 1
        high[:, -1] += runs.lengths - 1
        # Negated, a highest value is a lowest one too.
        rows = np.column_stack([low, -high, np.full(len(low), number)])
        found.append(_lowest(runs.ids[runs.ids > 0], rows[runs.ids > 0]))
        report(0.1 * (number + 1) / len(boxes))
    ids, rows = _lowest(*map(np.concatenate, zip(*found, strict=True)))
    low, high = np.split(rows[:, :-1], 2, axis=1)
    return ids, low, -high, rows[:, -1]


def _lowest(ids: Array, rows: Array) -> tuple[Array, Array]:
    order = np.argsort(ids)
    distinct, firsts = np.unique(ids[order], return_index=True)
    return distinct, np.minimum.reduceat(rows[order], firsts)
