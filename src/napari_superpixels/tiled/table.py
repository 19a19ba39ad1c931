"""The region table from sums over tiles, for regions of any size: a tumour may span a slide."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.image.axes import ChannelAxis
from ..core.labels import as_labels, match_channel_axis
from ..core.progress import Progress, reporter, stage
from ..core.regions.inputs import named_channels
from ..core.regions.perimeter import crossing_steps
from ..core.regions.runs import find_runs
from ..core.regions.sums import (
    STATISTICS,
    BlockSums,
    pool_blocks,
    sum_block,
    table_spec,
    unusable_pixels,
)
from ..core.typing import Array
from .graph import TaskGraph
from .inputs import Pixels, as_array
from .layout import Box, plan_tiling, widened, within
from .medians import Counted, Ranges, count_values, exact_medians
from .reading import cut_into_tiles, read_box
from .running import gather, run

_TILE_PIXELS = 2**22


def region_table(
    labels: Any,
    image: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    depth: Any = None,
    mask: Any = None,
    spacing: Sequence[float] | None = None,
    statistics: Sequence[str] = STATISTICS,
    geometry: bool = True,
    tile: int | tuple[int, ...] | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Array]:
    """`core.region_table` for stored labels and a lazy image, in the memory of a few tiles.

    Parameters
    ----------
    labels : array
        Such as that from `store`. A region may be of any size.
    image, channel_axis, channel_names, depth, mask, spacing, statistics, geometry, progress
        As in `core.region_table`. The arrays may be lazy. For medians, the tiles of a region
        that spans several are read again.
    tile, workers
        As in `segment`.
    """
    labels, image, report = as_array("labels", labels), as_array("image", image), reporter(progress)
    shape = tuple(labels.shape)
    axis = match_channel_axis(tuple(image.shape), shape, channel_axis)
    spec, one = table_spec(shape, spacing, statistics, geometry), (1,) * len(shape)
    blank = np.zeros(one if axis is None else (*one, image.shape[axis]))
    names = list(named_channels(blank, one, None if axis is None else -1, channel_names))
    maps = {"depth": depth, "mask": mask if geometry else None}
    arrays = {name: as_array(name, x, shape) for name, x in maps.items() if x is not None}
    reach = tuple(np.abs(crossing_steps(spec.spacing)).max(axis=0).tolist())

    def channels_of(pixels: Pixels) -> dict[str, Array]:
        return named_channels(
            pixels["image"], pixels["image"].shape[:-1], -1, names, pixels.get("depth")
        )

    def sum_tile(pixels: Pixels, box: Box) -> BlockSums:
        window = widened(box, reach, shape) if geometry else box
        near, channels = as_labels(read_box(labels, window), "labels"), channels_of(pixels)
        in_tile, around, unusable = near[within(box, window)], None, None
        if geometry:
            around = find_runs(near, _corner(window))
            unusable = unusable_pixels(
                in_tile.shape, channels, depth is not None, pixels.get("mask")
            )
        return sum_block(spec, in_tile, channels, unusable, corner=_corner(box), around=around)

    def count_tile(pixels: Pixels, box: Box, ranges: Ranges) -> Counted:
        return count_values(as_labels(read_box(labels, box), "labels"), channels_of(pixels), ranges)

    graph, layout = TaskGraph(), plan_tiling(shape, one, _TILE_PIXELS, tile)
    reading = cut_into_tiles(graph, {"image": image, **arrays}, axis, layout)
    tiles = [(reading[at], box) for at, box in layout.boxes().items()]
    done = 0.5 if "median" in spec.statistics else 1
    tasks = [graph.add(sum_tile, *tile) for tile in tiles]
    blocks = gather(graph, tasks, stage(report, 0, done), workers)

    def recount(wanted: dict[int, Ranges], receive: Callable[[Counted], None]) -> None:
        nonlocal done
        start, done = done, done + 0.9 * (1 - done)  # one round is nearly always the last
        tasks = [graph.add(count_tile, *tiles[number], wanted[number]) for number in wanted]
        run(graph, tasks, lambda _, counted: receive(counted), stage(report, start, done), workers)

    medians = exact_medians(blocks, recount) if "median" in spec.statistics else None
    report(1)
    return pool_blocks(blocks, spec, medians)


def _corner(box: Box) -> tuple[int, ...]:
    return tuple(start for start, _ in box)
