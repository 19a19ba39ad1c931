"""The region table as sums over blocks, which are then pooled. An image in memory is one block."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..image.source import check_spacing
from ..labels import number
from ..progress import Progress, ignore
from ..typing import Array
from .geometry import ShapeSums, shape_columns, sum_shapes
from .inputs import real_pixels
from .runs import LabelRuns, find_runs
from .values import RegionPixels, ValueSums

STATISTICS = ("mean", "std", "min", "max", "sum", "median")


class TableSpec(NamedTuple):
    """The whole image's shape and pixel size, and which columns are wanted."""

    shape: tuple[int, ...]
    spacing: Array
    statistics: tuple[str, ...]
    geometry: bool


class BlockSums(NamedTuple):
    """What one block adds to the table, with a row for each region that has pixels in it."""

    labels: Array
    pixels: Array
    shapes: ShapeSums | None
    channels: dict[str, ValueSums]


def table_spec(
    shape: tuple[int, ...], spacing: ArrayLike | None, statistics: Sequence[str], geometry: bool
) -> TableSpec:
    """The arguments of `region_table`, checked."""
    chosen = (statistics,) if isinstance(statistics, str) else tuple(statistics)
    if not set(chosen) <= set(STATISTICS):
        raise ValueError(f"statistics must be among {', '.join(STATISTICS)}, not {statistics!r}")
    return TableSpec(shape, check_spacing(spacing, len(shape)), chosen, geometry)


def unusable_pixels(
    shape: tuple[int, ...], channels: Mapping[str, Array], has_depth: bool, mask: ArrayLike | None
) -> Array | None:
    """The pixels outside the mask or not finite, or None if there are none.

    A hole in the depth, which is the last channel, does not count: the image goes on there.
    """
    usable = np.ones(shape, bool)
    if mask is not None:
        usable &= real_pixels(np.asarray(mask), shape, "mask").astype(bool, copy=False)
    for channel in list(channels.values())[: len(channels) - has_depth]:
        if channel.dtype.kind == "f":
            usable &= np.isfinite(channel)
    return None if usable.all() else ~usable


def sum_block(
    spec: TableSpec,
    labels: Array,
    channels: Mapping[str, Array],
    unusable: Array | None,
    *,
    corner: tuple[int, ...] = (),
    around: LabelRuns | None = None,
    report: Progress = ignore,
) -> BlockSums:
    """Sum a block whose first pixel lies at `corner`. `around` is as in `sum_shapes`."""
    report(0)
    regions, shapes = RegionPixels(labels, corner), None
    if spec.geometry:
        holes = None if unusable is None else find_runs(unusable, corner)
        shapes = sum_shapes(regions, around or regions.runs, holes, spec.shape, spec.spacing)
    sums = {}
    for done, name in enumerate(channels if spec.statistics else (), 1):
        report(done / (len(channels) + 1))
        sums[name] = regions.sum_values(channels[name], "median" in spec.statistics)
    report(1)
    return BlockSums(regions.labels, regions.pixels, shapes, sums)


def pool_blocks(
    blocks: Sequence[BlockSums], spec: TableSpec, medians: Mapping[str, Array] | None = None
) -> dict[str, Array]:
    """The table of all the blocks.

    Medians are no sums: where there are several blocks, give each channel's column in `medians`.
    """
    rows, labels = number(np.concatenate([block.labels for block in blocks]))
    counts = np.concatenate([block.pixels for block in blocks])
    table = {"label": labels, "pixels": np.bincount(rows, counts).astype(np.int64)}
    if shapes := [block.shapes for block in blocks if block.shapes]:
        table |= shape_columns(shapes, rows, counts, labels, spec.spacing)
    for name, first in blocks[0].channels.items():
        columns = _pool_values([block.channels[name] for block in blocks], rows, len(labels))
        columns["median"] = medians[name] if medians else first.medians
        table |= {f"{statistic}_{name}": columns[statistic] for statistic in spec.statistics}
    return table


def pool_range(rows: Array, n_rows: int, low: Array, high: Array) -> tuple[Array, Array]:
    """Each row's least `low` and greatest `high`, leaving out NaN."""
    least, greatest = np.full((2, n_rows), np.nan)
    np.fmin.at(least, rows, low)
    np.fmax.at(greatest, rows, high)
    return least, greatest


def _pool_values(blocks: Sequence[ValueSums], rows: Array, n_rows: int) -> dict[str, Array]:
    pieces = ValueSums(*map(np.concatenate, zip(*blocks, strict=True)))
    counts = np.bincount(rows, pieces.counts)
    sums = np.where(counts > 0, np.bincount(rows, pieces.sums), np.nan)
    mean = sums / counts
    away = pieces.sums / np.maximum(pieces.counts, 1) - mean[rows]
    variance = np.bincount(rows, pieces.scatter + pieces.counts * away**2) / counts
    low, high = pool_range(rows, n_rows, pieces.low, pieces.high)
    return {"mean": mean, "std": np.sqrt(variance), "min": low, "max": high, "sum": sums}
