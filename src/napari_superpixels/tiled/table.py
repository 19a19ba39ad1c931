"""The region table from sums over tiles, for regions of any size: a tumour may span a slide."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.image.axes import ChannelAxis
from ..core.labels import as_labels, match_channel_axis, number
from ..core.progress import Progress, reporter, stage
from ..core.regions.inputs import named_channels
from ..core.regions.perimeter import crossing_steps
from ..core.regions.runs import find_runs
from ..core.regions.sums import (
    STATISTICS,
    BlockSums,
    pool_blocks,
    pool_range,
    sum_block,
    table_spec,
    unusable_pixels,
)
from ..core.regions.values import RegionPixels
from ..core.typing import Array
from .graph import TaskGraph
from .layout import Box, plan_tiling, widened, within
from .reading import Pixels, as_array, cut_into_tiles, read_box
from .running import gather, run

_TILE_PIXELS = 2**22

_BINS = 2**16

Subject = tuple[str, int]  # a channel's name and a region's label
Ranges = dict[Subject, tuple[float, float]]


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
    labels = as_array("labels", labels)
    image = as_array("image", image)
    report = reporter(progress)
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
        near = as_labels(read_box(labels, window), "labels")
        channels = channels_of(pixels)
        in_tile, around, unusable = near[within(box, window)], None, None
        if geometry:
            around = find_runs(near, _corner(window))
            unusable = unusable_pixels(
                in_tile.shape, channels, depth is not None, pixels.get("mask")
            )
        return sum_block(spec, in_tile, channels, unusable, corner=_corner(box), around=around)

    def count_tile(pixels: Pixels, box: Box, ranges: Ranges) -> Counted:
        return count_values(as_labels(read_box(labels, box), "labels"), channels_of(pixels), ranges)

    graph, tiling = TaskGraph(), plan_tiling(shape, one, _TILE_PIXELS, tile)
    reading = cut_into_tiles(graph, {"image": image, **arrays}, axis, tiling)
    tiles = [(reading[at], box) for at, box in tiling.boxes().items()]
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


class Bins(NamedTuple):
    """The bins that hold any value, in ascending order."""

    low: Array
    high: Array
    counts: Array


Counted = dict[Subject, Bins]
# Calls `count_values` on the tiles of these numbers, and hands over each result.
Recount = Callable[[dict[int, Ranges], Callable[[Counted], None]], None]


def exact_medians(blocks: Sequence[BlockSums], recount: Recount) -> dict[str, Array]:
    """For each channel, the median of each region of the tiles, in ascending order of label.

    It lies between the medians of a region's pieces. Its tiles are read again, and the values in
    that range are counted in bins that keep their lowest and highest. That settles whole numbers of
    16 bits, and small regions. Otherwise the median's bin is the range of the next round.
    """
    rows, labels = number(np.concatenate([block.labels for block in blocks]))
    tiles = np.repeat(np.arange(len(blocks)), [len(block.labels) for block in blocks])
    medians, wanted = {}, dict[int, Ranges]()
    for name in blocks[0].channels:
        pieces = np.concatenate([block.channels[name].medians for block in blocks])
        low, high = pool_range(rows, len(labels), pieces, pieces)
        medians[name], is_open = low, (low < high)[rows] & np.isfinite(pieces)
        for tile, row in zip(tiles[is_open].tolist(), rows[is_open].tolist(), strict=True):
            wanted.setdefault(tile, {})[name, int(labels[row])] = low[row], high[row]
    while wanted:
        narrowed = _narrow(wanted, recount)
        for (name, label), (median, _) in narrowed.items():
            medians[name][labels.searchsorted(labels.dtype.type(label))] = median
        unsettled = {key: ends for key, ends in narrowed.items() if ends[0] < ends[1]}
        wanted = {
            tile: left
            for tile, ranges in wanted.items()
            if (left := {key: unsettled[key] for key in ranges if key in unsettled})
        }
    return medians


def count_values(labels: Array, channels: Mapping[str, Array], ranges: Ranges) -> Counted:
    """Bin the values of some regions of one tile."""
    regions, counted = RegionPixels(labels), {}
    rows = {label: row for row, label in enumerate(regions.labels.tolist())}
    for name in {name for name, _ in ranges}:
        values, starts, stops = regions.grouped(channels[name])
        for key in (key for key in ranges if key[0] == name):
            row = rows[key[1]]
            ascending = np.sort(values[starts[row] : stops[row]])
            counted[key] = _binned(
                Bins(ascending, ascending, np.ones(len(ascending), np.int64)), *ranges[key]
            )
    return counted


def _narrow(wanted: dict[int, Ranges], recount: Recount) -> Ranges:
    """One round. A region's bins are held only until its last tile is in."""
    ranges = {key: ends for in_tile in wanted.values() for key, ends in in_tile.items()}
    waiting = Counter(key for in_tile in wanted.values() for key in in_tile)
    held: Counted = {}

    def receive(counted: Counted) -> None:
        for key, bins in counted.items():
            if key in held:
                both = Bins(*map(np.concatenate, zip(held.pop(key), bins, strict=True)))
                order = np.argsort(both.low, kind="stable")
                bins = _binned(Bins(*(column[order] for column in both)), *ranges[key])
            waiting[key] -= 1
            if waiting[key]:
                held[key] = bins
            else:
                ranges[key] = _median_range(bins)

    recount(wanted, receive)
    return ranges


def _binned(parts: Bins, low: float, high: float) -> Bins:
    """Join the parts that share a bin. What lies below or above the range has a bin each."""
    with np.errstate(all="ignore"):
        place = np.floor((parts.low - low) / (high - low) * _BINS).clip(-1, _BINS + 1)
    starts = np.flatnonzero(np.concatenate([[True], place[1:] != place[:-1]]))
    return Bins(
        parts.low[starts],
        np.maximum.reduceat(parts.high, starts),
        np.add.reduceat(parts.counts, starts),
    )


def _median_range(bins: Bins) -> tuple[float, float]:
    """The range that holds the median. Its ends are equal once the median is known."""
    ends = np.cumsum(bins.counts)
    ranks = np.array([(ends[-1] - 1) // 2, ends[-1] // 2])
    which = ends.searchsorted(ranks, side="right")
    low, high = bins.low[which], bins.high[which]
    is_first = ranks == ends[which] - bins.counts[which]
    is_last = ranks == ends[which] - 1
    if not (is_first | is_last | (low == high)).all():
        return low[0], high[1]
    median = (np.where(is_last, high, low) / 2).sum()
    return median, median
