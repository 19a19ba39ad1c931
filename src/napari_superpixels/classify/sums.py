"""The region table from sums over tiles, for objects of any size: a tumour may span a slide."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from ..core.grid.jit import Array
from ..core.labels import check_spacing
from ..core.methods.job import Progress
from ..core.regions import adjacency
from ..core.regions.inputs import Regions, named_channels, number_regions
from ..core.regions.perimeter import _shares, _steps
from ..pipeline.measure import Table
from ..tiled.graph import Graph
from ..tiled.inputs import Pixels
from ..tiled.layout import Box, plan_layout
from ..tiled.reading import cut_into_tiles
from ..tiled.running import gather
from .tiles import read_box, widened

_TILE_PIXELS = 2**22


def table_from_sums(
    labels: Any,
    image: Any,
    *,
    channel_axis: int,
    channel_names: Sequence[str],
    depth: Any,
    spacing: Sequence[float] | None,
    progress: Progress,
    workers: int | None = None,
) -> Table:
    """`core.region_table` of lazy arrays, in the memory of a few tiles."""
    shape = tuple(labels.shape)
    sizes = check_spacing(spacing, len(shape))
    steps = np.vstack([np.eye(len(shape), dtype=int), _steps(sizes)])
    names = [*channel_names, *["depth"] * (depth is not None)]

    def in_tile(pixels: Pixels, box: Box) -> tuple[Table, Array]:
        reach = np.abs(steps).max(axis=0)
        window = widened(box, tuple(reach.tolist()), shape)
        beyond = reach[:, None] - np.abs(np.subtract(box, window))
        around = np.pad(read_box(labels, window), beyond)
        return _sums(around, reach, box, steps, pixels, channel_names)

    graph, layout = Graph(), plan_layout(shape, (1,) * len(shape), _TILE_PIXELS)
    arrays = {"image": image} | ({} if depth is None else {"depth": depth})
    tiles = cut_into_tiles(graph, arrays, channel_axis % image.ndim, layout)
    tasks = [graph.add(in_tile, tiles[at], box) for at, box in layout.boxes().items()]
    parts, pairs = zip(*gather(graph, tasks, progress, workers), strict=True)
    pieces = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    ids, owners = np.unique(pieces["label"], return_inverse=True)
    touching = ids.searchsorted(np.unique(np.concatenate(pairs), axis=0).ravel())
    neighbours = np.bincount(touching, minlength=len(ids))
    table = {"label": ids, **_geometry(pieces, owners, neighbours, steps, sizes)}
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
    regions = Regions(ids[1:], rows[inside] - 1)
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


def _moments(regions: Regions, values: Array) -> tuple[Array, Array, Array]:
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


def _geometry(pieces: Table, owners: Array, neighbours: Array, steps: Array, sizes: Array) -> Table:
    """The columns of shape, as `core.region_table` defines them."""
    ndim, pixels = len(sizes), _total(owners, pieces["pixels"])
    flat, size = ndim == 2, pixels * sizes.prod()
    centre, covariance = _pooled(owners, pieces["pixels"], pieces["centre"], pieces["scatter"])
    covariance = (covariance + np.eye(ndim) / 12) * np.outer(sizes, sizes)
    axes = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(covariance))
    along_axes, crossings = np.split(_total(owners, pieces["crossings"]), [ndim], axis=1)
    border = along_axes @ (sizes.prod() / sizes)
    parts = along_axes[:, None] * np.abs(steps[ndim:])
    crossings = np.maximum(crossings, 2 * parts.max(axis=2) - parts.sum(axis=2))
    lengths = np.linalg.norm(steps[ndim:] * sizes, axis=1)
    weights = _shares(steps[ndim:] * sizes / lengths[:, None]) * sizes.prod() / lengths
    diameter = (2 * ndim * size / np.pi) ** (1 / ndim)
    least = np.pi * diameter ** (ndim - 1)
    outline = np.maximum(crossings @ weights * (np.pi / 2 if flat else 2), least)
    return {
        "pixels": pixels,
        "area" if flat else "volume": size,
        **{f"centre_{name}": centre[:, i] * sizes[i] for i, name in enumerate("zyx"[-ndim:])},
        "diameter": diameter,
        "major_axis": axes[:, -1],
        "minor_axis": axes[:, 0],
        "elongation": axes[:, -1] / axes[:, 0],
        "border": border,
        "compactness": (least / border) ** ndim,
        "neighbours": neighbours,
        "perimeter" if flat else "surface": outline,
        "circularity" if flat else "sphericity": (least / outline) ** (2 if flat else 1),
    }
