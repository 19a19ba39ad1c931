"""The only table layout."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import core
from ..core.methods.job import Progress, stage
from ..files.units import UNITS
from .picture import Picture, sliceable
from .run import fits, ignore

Table = dict[str, np.ndarray]


def measure(picture: Picture, labels: Any, progress: Progress = ignore) -> Table:
    """One row for each region of each frame. `labels` has the picture's shape, and may be lazy."""
    return join_frames(picture, frame_tables(picture, labels, region_table, progress))


def frame_tables(
    picture: Picture, labels: Any, table: Callable[..., Table], progress: Progress
) -> list[Table]:
    """`table(frame, labels, progress)` of each frame."""
    if tuple(labels.shape) != picture.shape or picture.frames() != [()]:
        labels = sliceable(labels).reshape(picture.shape)
    count = picture.frame_count
    return [
        table(
            picture.frame(index),
            labels[index] if index else labels,
            stage(progress, number / count, (number + 1) / count),
        )
        for number, index in enumerate(picture.frames())
    ]


def region_table(
    frame: Picture, labels: Any, progress: Progress = ignore, function: Any = None
) -> Table:
    """The table of one frame, a part at a time if it does not fit in memory.

    A `function` that takes lazy arrays may stand in for `core.region_table`.
    """
    if function is None and fits(frame):
        frame, labels, function = frame.loaded(), np.asarray(labels[...]), core.region_table
    elif function is None:
        from .. import tiled

        function = tiled.region_table
    clash = frame.depth is not None
    table = function(
        labels,
        frame.pixels,
        channel_axis=-1,
        channel_names=[x + " channel" * (clash and x == "depth") for x in frame.channel_names],
        depth=frame.depth,
        spacing=frame.spacing,
        progress=progress,
    )
    for axis, size, zoom in zip(frame.space, frame.spacing or (), frame.zoom or (), strict=False):
        table[f"centre_{axis.lower()}"] += size * (1 - 1 / zoom) / 2  # as in the full image
    return table


def neighbour_table(frame: Picture, labels: Any, progress: Progress = ignore) -> Table:
    """One row for each pair of regions of a frame that touch."""
    progress(0)
    pairs, lengths = core.adjacency(np.asarray(labels), spacing=frame.spacing)
    return {"label": pairs[:, 0], "neighbour": pairs[:, 1], "border": lengths}


def join_frames(picture: Picture, tables: Sequence[Table]) -> Table:
    """The frames' tables as one, with the frame of each row and the unit of length."""
    rows = [len(table["label"]) for table in tables]
    places = np.array(picture.frames()).reshape(len(tables), -1)
    long = [axis for axis in range(places.shape[1]) if picture.shape[axis] > 1]
    columns = {
        "frame" if len(long) == 1 else f"frame_axis_{axis}": np.repeat(places[:, axis], rows)
        for axis in long
    }
    columns |= {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return {**columns, "unit": np.full(sum(rows), unit_name(picture))}


def unit_name(picture: Picture) -> str:
    """The unit of a table's lengths, in full."""
    if picture.unit in UNITS:
        return UNITS[picture.unit][0]
    full_size = np.divide(picture.spacing or 1, picture.zoom or 1)
    return picture.unit or ("pixel" if np.allclose(full_size, 1) else "unknown")
