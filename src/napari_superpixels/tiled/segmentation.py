"""Segments each tile, then the regions along each cut once more, so that no cut shows.

A window on a cut releases whole regions and makes as many again from their pixels, under the same
ids. So the count, the ids and connectivity hold after every step.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from ..core import adaptive, imslic
from ..core.image.axes import ChannelAxis, resolve_channel_axis, spatial_shape
from ..core.image.limits import memory_needed
from ..core.methods.specks import Exactly
from ..core.options import COMPACTNESS, N_SEGMENTS, WORKERS
from ..core.progress import Progress, reporter
from ..core.typing import Array
from ..files.atomic import StrPath
from . import merging
from .graph import NamedArrays, TaskGraph
from .halos import WindowPart, assemble, lazy_labels, margin, window_pixels
from .layout import Box, Index, Tiling, Window, dimensions, overlap, plan_tiling
from .merging import measure
from .reading import ALIGNED, MethodCall, Pixels, as_array, cut_into_tiles, unwrap_method
from .runs import Runs, pack
from .survey import Quotas, find_quotas

_TILE_PIXELS = {2: 2**22, 3: 2**23}
_TILE_BYTES = 2**29
_POSITION_WEIGHT = 0.05  # for each unit of compactness and region width


def segment(
    array: Any,
    n_segments: int = N_SEGMENTS.default,
    method: Any = imslic,
    *,
    channel_axis: ChannelAxis = "auto",
    tile: int | tuple[int, ...] | None = None,
    checkpoint: StrPath | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> da.Array:
    """Superpixels of an array that need not fit in memory.

    The call itself surveys the array, a tile at a time, to fit the scaling and to share the
    regions out. The labels are lazy: `store` computes them into a file.

    Parameters
    ----------
    array : dask, zarr or other array that can be sliced
        2-D or 3-D, with or without channels.
    n_segments : int
        How many regions in the whole array.
    method : callable or str
        `imslic`, `ssgd` or `adaptive`.
    channel_axis : int, None or "auto"
        As in `imslic`.
    tile : int or tuple of int, optional
        The sides of a tile, in pixels. The default does not depend on the array's chunks.
    checkpoint : path, optional
        A folder in which finished tiles are kept. After an interruption, the same call on the
        same pixels goes on from there. Delete it once the labels are stored.
    workers : int, optional
        Threads for the survey, where there is no cluster. The labels do not depend on it.
    progress : callable, optional
        Called with the fraction of the survey done. Raising from it cancels.
    **options
        Those of the method, but for `seeds`. `mask`, `depth` and `boundaries` may be lazy too.

    Returns
    -------
    labels : int32 dask array of the array's spatial shape, with a chunk for each tile
        1 to K with none missing, each one face-connected piece.

    Examples
    --------
    >>> import dask.array as da
    >>> from skimage.data import astronaut
    >>> int(segment(da.from_array(astronaut(), chunks=256), 1000).max())
    1000
    """
    n_segments = N_SEGMENTS.check(n_segments)
    workers = None if workers is None else WORKERS.check(workers)
    report = reporter(progress)
    method, bound = unwrap_method(method)
    options = {name: value for name, value in (bound | options).items() if name != "channel_axis"}
    channel_axis = bound.get("channel_axis", channel_axis)

    array = as_array("array", array)
    axis = resolve_channel_axis(tuple(array.shape), channel_axis)
    shape = spatial_shape(tuple(array.shape), axis)
    if min(n_segments, math.prod(shape)) >= 2**31:
        raise ValueError(f"n_segments must be below 2**31 to fit int32 labels, not {n_segments}")
    given = {name: options.pop(name, None) for name in ALIGNED}
    arrays = {name: as_array(name, a, shape) for name, a in given.items() if a is not None}
    arrays["image"] = array

    tiling = plan_tiling(shape, options.get("spacing"), _tile_pixels(array, shape), tile)
    call = _check_call(method, options, arrays, axis)
    graph = TaskGraph()
    tiles = cut_into_tiles(graph, arrays, axis, tiling)
    if len(tiles) == 1:
        blocks = {at: graph.add(MethodCall.__call__, call, tiles[at], n_segments) for at in tiles}
    elif quotas := find_quotas(graph, tiles, tiling, call, n_segments, checkpoint, workers, report):
        blocks = _labels(graph, tiles, tiling, quotas, n_segments)
    else:
        blocks = {at: graph.add(assemble, box, []) for at, box in tiling.boxes().items()}
    report(1.0)

    return lazy_labels(graph, blocks, tiling)


def _check_call(
    method: Any, options: dict[str, Any], arrays: dict[str, Any], axis: int | None
) -> MethodCall:
    """Fix the options for all tiles, and have the method check them on a few blank pixels."""
    if options.pop("seeds", None) is not None:
        raise ValueError("seeds cannot be kept from tile to tile: give n_segments instead")
    rng = options.get("rng", 0)
    if isinstance(rng, np.random.Generator) or rng is None:
        # A tile that is computed again, after a worker is lost, must come out the same.
        options["rng"] = int(np.random.default_rng(rng).integers(2**31))
    image = arrays["image"]
    if axis != len(image.shape) - 1 and options.get("convert2lab") is None:
        options["convert2lab"] = False  # tiles have their channels last, but that makes no colour
    call = MethodCall(method, options | {"channel_axis": -1, "workers": 1})
    shape = (2,) * (len(image.shape) - (axis is not None))
    blank = {name: np.ones(shape, array.dtype) for name, array in arrays.items()}
    blank["image"] = np.ones((*shape, 1 if axis is None else image.shape[axis]), image.dtype)
    call(blank, 1)
    return call


def _tile_pixels(array: Any, shape: tuple[int, ...]) -> int:
    channels = math.prod(array.shape) // math.prod(shape)
    per_pixel = memory_needed((1,) * len(shape), channels) + channels * array.dtype.itemsize
    return min(_TILE_PIXELS[dimensions(shape)], _TILE_BYTES // per_pixel)


def _labels(
    graph: TaskGraph, tiles: dict[Index, TaskRef], tiling: Tiling, quotas: Quotas, n_segments: int
) -> dict[Index, TaskRef]:
    """A task for the labels of each tile."""
    call, regions, usable, count = quotas
    merged = bool(regions.sum() > count)
    layers, made = stitch(graph, tiles, tiling, regions, usable, call, merged)
    blocks = {at: graph.add(assemble, box, layers[at]) for at, box in tiling.boxes().items()}
    if not merged:
        return blocks
    pitch = tiling.pitch(usable.sum() / n_segments)
    compactness = call.options.get("compactness", COMPACTNESS.default)
    weight = _POSITION_WEIGHT * np.clip(compactness, 1e-3, 1e5) / pitch
    runs = {at: graph.add(pack, blocks[at], box) for at, box in tiling.boxes().items()}
    borders = []
    for at in runs:
        following = [runs.get((*at[:i], at[i] + 1, *at[i + 1 :])) for i in range(len(at))]
        with_map = tiles[at] if call.boundary_scale else None
        borders.append(graph.add(merging.contacts, runs[at], following, with_map, call))
    moments = [graph.add(merging.Moments.of, entry) for entry in made]
    new_ids = graph.add(merging.merge, moments, borders, count, weight * np.array(tiling.spacing))
    return {at: graph.add(_renumber, tile_runs, new_ids) for at, tile_runs in runs.items()}


def _renumber(runs: Runs, new_ids: Array) -> Array:
    return runs.renumbered(new_ids).unpack()


class _Stitching(NamedTuple):
    """What is the same for all tiles and windows."""

    call: MethodCall
    shape: tuple[int, ...]
    measured: bool  # whether regions are to be merged afterwards


def stitch(
    graph: TaskGraph,
    tiles: dict[Index, TaskRef],
    tiling: Tiling,
    regions: Array,
    usable: Array,
    call: MethodCall,
    measured: bool,
) -> tuple[dict[Index, list[TaskRef]], list[TaskRef]]:
    """For each tile, the tasks whose runs cover it in turn; and all of them in order.

    Each gives an entry with the `Runs` of the regions that it made, and any `Moments` of them.
    """
    settings = _Stitching(call, tiling.shape, measured)
    boxes = tiling.boxes()
    # On an empty 2-D background the adaptive method's regions are far larger than the average.
    uneven = call.method is adaptive and dimensions(tiling.shape) == 2
    widening = 2 if uneven and call.options["scaling"].emptiness else 1
    sizes = {at: usable[at] / regions[at] for at in boxes if regions[at]}
    windows = list(tiling.windows(sizes, widening))
    turns = {window: turn for turn, window in enumerate(windows)}
    around = defaultdict(list)
    for window in windows:
        for tile in window.tiles:
            around[tile].append(window)

    last_ids = np.cumsum(regions).reshape(regions.shape)
    layers: dict[Index, list[TaskRef]] = {tile: [] for tile in boxes}
    in_order = []
    for number, (tile, box) in enumerate(boxes.items()):
        if count := int(regions[tile]):
            arguments = settings, tiles[tile], box, int(last_ids[tile]) - count + 1, count
            layers[tile].append(graph.keep(f"tile-{number}", _segment_tile, *arguments))
            in_order.append(layers[tile][0])

    done: dict[Window, TaskRef] = {}
    for window in windows:
        near = {other for tile in window.tiles for other in around[tile] if other in done}
        earlier = sorted((w for w in near if overlap(w.box, window.box)), key=turns.__getitem__)
        crossed = {axis for other in (window, *earlier) for axis in other.across}
        done[window] = graph.keep(
            f"window-{turns[window]}",
            _segment_window,
            settings,
            window.box,
            sorted(crossed),
            # Handing on only the margins lets go of a tile's pixels, yet reads them just once.
            [graph.add(margin, tiles[tile], boxes[tile], window.box) for tile in window.tiles],
            [layers[tile][0] for tile in window.tiles] + [done[other] for other in earlier],
        )
        for tile in window.tiles:
            layers[tile].append(done[window])
    return layers, [*in_order, *done.values()]


def _segment_tile(
    settings: _Stitching, pixels: Pixels, box: Box, first_id: int, count: int
) -> NamedArrays:
    return _segment(settings, pixels, box, np.arange(first_id, first_id + count))


def _segment_window(
    settings: _Stitching,
    box: Box,
    crossed: list[int],
    margins: list[WindowPart],
    layers: list[NamedArrays],
) -> NamedArrays:
    labels = assemble(box, layers)
    runs = pack(labels, box)
    free = ~np.isin(runs.ids, _held(labels, box, crossed, settings.shape))
    ids = np.unique(runs.ids[free])
    if len(ids) < 2:
        return runs.as_entry()
    released = np.repeat(free, runs.lengths).reshape(labels.shape)
    return _segment(settings, window_pixels(box, margins) | {"mask": released}, box, ids)


def _segment(settings: _Stitching, pixels: Pixels, box: Box, ids: Array) -> NamedArrays:
    """Exactly one region for each id."""
    runs = pack(settings.call(pixels, Exactly(len(ids))), box)
    if runs.ids.max() != len(ids):
        raise ValueError(
            f"method made {runs.ids.max()} regions in a tile where {len(ids)} were due. It must "
            "make exactly n_segments, and the image must not change during the run"
        )
    ids = np.append(0, ids).astype(np.int32)
    moments = measure(runs, ids, pixels, settings.call).as_entry() if settings.measured else {}
    return runs.renumbered(ids).as_entry() | moments


def _held(labels: Array, box: Box, crossed: list[int], shape: tuple[int, ...]) -> Array:
    """0, and the ids that may go on outside a window. Along other axes, its tiles confine them."""
    held = [np.zeros(1, np.int32)]
    for axis in crossed:
        start, stop = box[axis]
        ends = [end for end, is_open in ((0, start > 0), (-1, stop < shape[axis])) if is_open]
        held += [labels.take(end, axis).ravel() for end in ends]
    return np.concatenate(held)
