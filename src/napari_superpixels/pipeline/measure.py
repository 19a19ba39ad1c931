"""The table of a picture's regions, with the same columns for every way in."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import core
from ..core.progress import Progress, ignore
from ..core.regions.sums import STATISTICS
from ..files.units import UNITS
from .picture import Picture, sliceable
from .tiles import Resources, fits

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
    return [
        table(picture.frame(index), labels[index] if index else labels, report)
        for index, _, report in Resources().each_frame(picture, progress)
    ]


def region_table(
    frame: Picture,
    labels: Any,
    progress: Progress = ignore,
    *,
    in_tiles: bool = False,
    workers: int | None = None,
    statistics: Sequence[str] = STATISTICS,
    geometry: bool = True,
) -> Table:
    """The table of one frame, in tiles if it does not fit in memory.

    `statistics` and `geometry` choose the columns, as in `core.region_table`.
    """
    function: Any = partial(_in_tiles, workers=workers)
    if fits(frame) and not in_tiles:
        frame = frame.loaded()
        labels = np.asarray(labels[...])
        function = core.region_table
    names = list(frame.channel_names)
    if frame.depth is not None and "depth" in names:  # the depth map's columns have that name
        names[names.index("depth")] = "depth channel"
    table = function(
        labels,
        frame.pixels,
        channel_axis=-1,
        channel_names=names,
        depth=frame.depth,
        mask=frame.mask,
        spacing=frame.spacing,
        statistics=statistics,
        geometry=geometry,
        progress=progress,
    )
    if geometry and frame.spacing and frame.zoom:
        for axis, size, zoom in zip(frame.space, frame.spacing, frame.zoom, strict=False):
            table[f"centre_{axis.lower()}"] += size * (1 - 1 / zoom) / 2  # as in the full image
    return table


def _in_tiles(*arguments: Any, **options: Any) -> Table:
    import dask.config

    from .. import tiled

    with dask.config.set(scheduler="threads"):  # a cluster's workers need not see the labels' file
        return tiled.region_table(*arguments, **options)


def neighbour_table(frame: Picture, labels: Any, progress: Progress = ignore) -> Table:
    """One row for each pair of regions of a frame that touch."""
    progress(0)
    pairs, lengths = core.adjacency(np.asarray(labels), spacing=frame.spacing)
    return {"label": pairs[:, 0], "neighbour": pairs[:, 1], "border": lengths}


def join_frames(picture: Picture, tables: Sequence[Table]) -> Table:
    """The frames' tables as one, with the frame of each row and the unit of length."""
    rows = [len(next(iter(table.values()))) for table in tables]
    places = np.array(picture.frames()).reshape(len(tables), -1)
    long = [axis for axis in range(places.shape[1]) if picture.shape[axis] > 1]
    columns = {
        "frame" if len(long) == 1 else f"frame_axis_{axis}": np.repeat(places[:, axis], rows)
        for axis in long
    }
    columns |= concatenate_tables(tables)
    return {**columns, "unit": np.full(sum(rows), unit_name(picture))}


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Tables with the same columns, one under the other."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def unit_name(picture: Picture) -> str:
    """The unit of a table's lengths, in full."""
    if picture.unit in UNITS:
        return UNITS[picture.unit][0]
    full_size = np.divide(picture.spacing or 1, picture.zoom or 1)
    return picture.unit or ("pixel" if np.allclose(full_size, 1) else "unknown")
