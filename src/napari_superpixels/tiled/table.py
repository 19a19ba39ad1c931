"""The region table from sums over tiles, for regions of any size: a tumour may span a slide."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from ..core.grid.jit import Array
from ..core.image.axes import ChannelAxis
from ..core.labels import as_labels, check_spacing, match_channel_axis
from ..core.progress import Progress
from ..core.regions import adjacency
from ..core.regions.inputs import RegionRows, named_channels, number_regions
from ..core.regions.perimeter import crossing_steps, from_crossings
from ..core.regions.table import shape_columns
from .graph import TaskGraph
from .inputs import Pixels, as_array
from .layout import Box, plan_tiling, widened
from .reading import cut_into_tiles, read_box
from .running import gather

Table = dict[str, Array]

_TILE_PIXELS = 2**22


def region_table(
    labels: Any,
    image: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    depth: Any = None,
    spacing: Sequence[float] | None = None,
    tile: int | tuple[int, ...] | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Table:
    """`core.region_table` for stored labels and a lazy image, in the memory of a few tiles.

    Parameters
    ----------
    labels : array
        Such as that from `store`. A region may be of any size.
    image, channel_axis, channel_names, depth, spacing, progress
        As in `core.region_table`. The arrays may be lazy.
    tile, workers
        As in `segment`.
    """
    labels, image = as_array("labels", labels), as_array("image", image)
    shape = tuple(labels.shape)
    axis = match_channel_axis(tuple(image.shape), shape, channel_axis)
    sizes = check_spacing(spacing, len(shape))
    steps, one = crossing_steps(sizes), (1,) * len(shape)
    blank = np.zeros(one if axis is None else (*one, image.shape[axis]))
    channel_names = list(named_channels(blank, one, None if axis is None else -1, channel_names))
    names = [*channel_names, *["depth"] * (depth is not None)]

    def in_tile(pixels: Pixels, box: Box) -> tuple[Table, Array]:
        reach = np.abs(steps).max(axis=0)
        window = widened(box, tuple(reach.tolist()), shape)
        beyond = reach[:, None] - np.abs(np.subtract(box, window))
        around = np.pad(as_labels(read_box(labels, window), "labels"), beyond)
        return _sums(around, reach, box, steps, pixels, channel_names)

    graph, layout = TaskGraph(), plan_tiling(shape, one, _TILE_PIXELS, tile)
    arrays = {"image": image} | (
        {} if depth is None else {"depth": as_array("depth", depth, shape)}
    )
    tiles = cut_into_tiles(graph, arrays, axis, layout)
    tasks = [graph.add(in_tile, tiles[at], box) for at, box in layout.boxes().items()]
    parts, pairs = zip(*gather(graph, tasks, progress or (lambda _: None), workers), strict=True)
    pieces = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    ids, owners = np.unique(pieces["label"], return_inverse=True)
    touching = ids.searchsorted(np.unique(np.concatenate(pairs), axis=0).ravel())
    neighbours = np.bincount(touching, minlength=len(ids))
    table = {"label": ids, **_geometry(pieces, owners, neighbours, sizes)}
    for name in names:
        mean, variance = _pooled(owners, *(pieces[f"{x}_{name}"] for x in ("n", "mean", "scatter")))
        table |= {f"mean_{name}": mean[:, 0], f"std_{name}": np.sqrt(variance[:, 0, 0])}
        for kind, extreme in (("min", np.fmin), ("max", np.fmax)):
            table[f"{kind}_{name}"] = np.full(len(ids), np.nan)
            extreme.at(table[f"{kind}_{name}"], owners, pieces[f"{kind}_{name}"])
    return table


def _sums(
    around: Array, reach: Array, box: Box, steps: Array, pixels: Pixels, names: Sequence[str]
) -> tuple[Table, Array]:
    """A row for each object's piece in a tile, and the pairs that touch there."""

    def moved(step: Any, more: int = 0) -> Array:
        sides = zip(reach + step, box, strict=True)
        return around[tuple(slice(at, at + b - a + more) for at, (a, b) in sides)]

    own = moved(0)
    inside = own != 0
    ids, rows = number_regions(own)
    regions = RegionRows(ids[1:], rows[inside] - 1)
    places = np.column_stack(np.nonzero(inside)) + [float(start) for start, _ in box]
    count, centre, scatter = _moments(regions, places)
    crossings = [2 * regions.sum((own != moved(step))[inside]) for step in steps]
    sums = {"label": ids[1:], "pixels": count, "centre": centre, "scatter": scatter}
    sums["crossings"] = np.column_stack(crossings)
    channels = named_channels(pixels["image"], own.shape, -1, names, pixels.get("depth"))
    for name, channel in channels.items():
        values = channel[inside].astype(float)
        finite = np.isfinite(values)
        known, values = regions._replace(rows=regions.rows[finite]), values[finite]
        moments = _moments(known, values[:, None])
        sums |= {f"{x}_{name}": m for x, m in zip(("n", "mean", "scatter"), moments, strict=True)}
        for kind, extreme, start in (("min", np.minimum, np.inf), ("max", np.maximum, -np.inf)):
            found = np.full(len(regions.ids), start)
            extreme.at(found, known.rows, values)
            sums[f"{kind}_{name}"] = np.where(moments[0] > 0, found, np.nan)
    return sums, adjacency(moved(0, 1)).pairs


def _moments(regions: RegionRows, values: Array) -> tuple[Array, Array, Array]:
    """Of each region's rows of `values`: their count, mean, and summed products of deviations."""
    count, width = regions.sum(), values.shape[1]
    mean = np.column_stack([regions.sum(x) for x in values.T]) / np.maximum(count, 1)[:, None]
    off = (values - mean[regions.rows]).T
    scatter = np.column_stack([regions.sum(a * b) for a, b in product(off, off)])
    return count, mean, scatter.reshape(-1, width, width)


def _total(owners: Array, values: Array) -> Array:
    total = np.zeros((owners.max(initial=-1) + 1, *values.shape[1:]), values.dtype)
    np.add.at(total, owners, values)
    return total


def _pooled(owners: Array, counts: Array, means: Array, scatters: Array) -> tuple[Array, Array]:
    """The mean and covariance of each object, from the `_moments` of its pieces."""
    count = _total(owners, counts)
    count = np.where(count > 0, count, np.nan)
    mean = _total(owners, counts[:, None] * means) / count[:, None]
    off = means - mean[owners]
    scatters = scatters + counts[:, None, None] * off[:, :, None] * off[:, None]
    return mean, _total(owners, scatters) / count[:, None, None]


def _geometry(pieces: Table, owners: Array, neighbours: Array, sizes: Array) -> Table:
    centre, covariance = _pooled(owners, pieces["pixels"], pieces["centre"], pieces["scatter"])
    crossings = _total(owners, pieces["crossings"])
    border = crossings[:, : len(sizes)] @ (sizes.prod() / sizes)
    return shape_columns(
        _total(owners, pieces["pixels"]), centre, covariance, border,
        from_crossings(crossings, sizes), neighbours, sizes,
    )  # fmt: skip
