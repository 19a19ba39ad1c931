"""Surveys the tiles, and decides the scaling and how many regions each tile makes."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from ..core import fit_scaling, ssgd
from ..core.methods.specks import is_speck, region_count
from ..core.progress import Progress, stage
from ..core.typing import Array
from ..files.atomic import StrPath
from . import survey
from .checkpoint import Entry, run_folder
from .graph import TaskGraph
from .inputs import Call
from .joining import island_sizes
from .layout import Index, Tiling, dimensions, extent
from .running import gather
from .survey import Gauge

_FEWEST_ACROSS = 5  # regions to a tile; any larger are merged from cells
_CELLS_ACROSS = {2: 32, 3: 12}
_CELLS_PER_REGION = 8
_LEAST_CELL = 100  # pixels
_MOST_SLIVERS = 0.1  # for each region: so many may use up ids
_TILES_TO_A_SCOUT = 16
_MOST_SCOUTS = 8
_FITTED = ("convert2lab", "channel_weights", "depth_weight")


class Shares(NamedTuple):
    """What the tiles are to make."""

    call: Call  # with the scaling of the whole
    regions: Array  # for each tile
    usable: Array  # pixels in each tile
    total: int  # of regions in the result; if the tiles make more, they are merged


def find_shares(
    graph: TaskGraph,
    tiles: dict[Index, TaskRef],
    layout: Tiling,
    call: Call,
    n_segments: int,
    checkpoint: StrPath | None,
    workers: int | None,
    report: Progress,
) -> Shares | None:
    """Read every tile, as a rule once. None if no pixel is usable.

    A tile's share follows its content, which depends on the scaling, which depends on all tiles.
    So a few scouts give a first scaling, and the content is measured again only if that was off.
    """
    boxes = layout.boxes()
    numbers = {at: number for number, at in enumerate(boxes)}
    patches = max(survey.LEAST_PATCHES, survey.MOSAIC_PATCHES // len(tiles))
    by_content = call.method is not ssgd and call.options.get("init") != "grid"

    scouts = _scouts(layout)
    tasks = [graph.add(survey.look, tiles[at], numbers[at], 256, None) for at in scouts]
    looks = gather(graph, tasks, stage(report, 0, 0.05), workers)
    whole = math.prod(layout.shape) / sum(math.prod(extent(boxes[at])) for at in scouts)
    first = _gauge(looks, whole, layout, call, n_segments) if by_content else None

    tasks = [graph.add(survey.look, tiles[at], numbers[at], patches, first) for at in boxes]
    looks = gather(graph, tasks, stage(report, 0.05, 0.9), workers)
    pixels = [(look["checksums"], look["sizes"]) for look in looks]  # an edit starts a new run
    graph.folder = run_folder(checkpoint, _identity(call), n_segments, layout.chunks, pixels)
    if (gauge := _gauge(looks, 1, layout, call, n_segments)) is None:
        return None
    usable = np.array([look["sizes"].sum() for look in looks])
    weights = usable.astype(float)
    if by_content:
        busy = {at: number for at, number in numbers.items() if usable[number]}
        contents = [looks[number] for number in busy.values()]
        if first is None or not survey.are_alike(first, gauge, survey.mosaic(looks)):
            tasks = [
                graph.keep(f"content-{number}", survey.content, tiles[at], gauge, usable[number])
                for at, number in busy.items()
            ]
            contents = gather(graph, tasks, stage(report, 0.9, 1), workers)
        weights[usable > 0] = [look["content"] for look in contents]

    islands = island_sizes(looks, layout)
    count = region_count(n_segments, islands)
    cells = _cells(layout, usable.sum(), n_segments)
    regions = _regions([look["sizes"] for look in looks], weights, islands, n_segments, cells)
    call = replace(gauge.call, boundary_scale=survey.boundary_scale(looks))
    return Shares(call, regions.reshape(layout.counts), usable.reshape(layout.counts), count)


def share_out(total: int, weights: Array, least: Array, most: Array) -> Array:
    """Whole numbers that add up to `total`, in proportion to `weights` as far as bounds allow."""
    low, high = 0.0, float((most[weights > 0] / weights[weights > 0]).max()) * 2
    for _ in range(100):
        rate = (low + high) / 2
        if np.clip(rate * weights, least, most).sum() <= total:
            low = rate
        else:
            high = rate
    exact = np.clip(low * weights, least, most)
    shares = exact.astype(np.int64)
    remainders = np.where(shares < most, exact - shares, -1)
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares


def _scouts(layout: Tiling) -> list[Index]:
    """Tiles from the middle row, which share their strips or planes if the file has such."""
    row = list(np.ndindex(layout.counts[1:]))
    count = min(math.ceil(math.prod(layout.counts) / _TILES_TO_A_SCOUT), _MOST_SCOUTS, len(row))
    picks = ((2 * i + 1) * len(row) // (2 * count) for i in range(count))
    return [(layout.counts[0] // 2, *row[pick]) for pick in picks]


def _identity(call: Call) -> tuple[Any, ...]:
    name = getattr(call.method, "__qualname__", type(call.method).__qualname__)
    return call.method.__module__, name, dict(call.options)


def _gauge(
    looks: list[Entry], whole: float, layout: Tiling, call: Call, n_segments: int
) -> Gauge | None:
    """What follows from some tiles, where the image is `whole` times as large as they are."""
    usable = whole * sum(int(look["sizes"].sum()) for look in looks)
    if not usable:
        return None
    if call.options.get("scaling") is None:
        given: dict[str, Any] = call.shared(*_FITTED) | survey.mosaic(looks)
        scaling = fit_scaling(**given, channel_axis=-1)
        call = replace(call, options={**call.options, "scaling": scaling})
    size = max(usable / _cells(layout, usable, n_segments), 1)
    return Gauge(call, size, layout.pitch(size), layout.spacing[-2])


def _cells(layout: Tiling, usable: float, n_segments: int) -> int:
    """`n_segments`, or more where regions would be too large for the tiles."""
    if layout.narrowest() >= _FEWEST_ACROSS * layout.pitch(usable / n_segments):
        return n_segments
    side = layout.narrowest() / _CELLS_ACROSS[dimensions(layout.shape)]
    cells = usable / max(layout.pixels(side), _LEAST_CELL)
    return max(round(cells), _CELLS_PER_REGION * n_segments)


def _regions(
    pieces: list[Array], weights: Array, islands: Array, n_segments: int, cells: int
) -> Array:
    """Each tile's count: an id for each of its small pieces, and a share of the rest."""
    homes = np.repeat(np.arange(len(pieces)), [len(sizes) for sizes in pieces])
    sizes = np.concatenate(pieces)
    small = is_speck(cells, sizes)
    fixed, least = (np.bincount(homes[chosen], minlength=len(pieces)) for chosen in (small, ~small))
    most = np.bincount(homes[~small], sizes[~small], len(pieces)).astype(np.int64)

    total = region_count(n_segments, islands) + cells - n_segments
    slivers = int(small.sum() - is_speck(cells, islands).sum())  # cut off by the tiles
    if slivers > _MOST_SLIVERS * n_segments:
        total += slivers
    total = int(np.clip(total, len(sizes), sizes.sum()))
    rest = total - int(fixed.sum())
    if rest > most.sum():  # nearly every pixel is a region
        usable = np.bincount(homes, sizes, len(pieces)).astype(np.int64)
        return share_out(total, weights, fixed + least, usable)
    return fixed + share_out(rest, weights, least, most)
