"""Segments each tile, then the regions along each cut once more, so that no cut shows.

A window releases whole regions and makes as many again from their pixels, under the same ids.
So the count, the ids and connectivity hold after every step.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from ..core import adaptive
from ..core.methods.specks import Exactly
from ..core.typing import Array
from .checkpoint import Entry
from .graph import TaskGraph
from .halos import Margin, assemble, margin, window_pixels
from .inputs import Call, Pixels
from .layout import Box, Index, Tiling, Window, dimensions, overlap
from .merging import measure
from .runs import pack


class Settings(NamedTuple):
    """What is the same for all tiles and windows."""

    call: Call
    shape: tuple[int, ...]
    measured: bool  # whether regions are to be merged afterwards


def stitch(
    graph: TaskGraph,
    tiles: dict[Index, TaskRef],
    layout: Tiling,
    regions: Array,
    usable: Array,
    call: Call,
    measured: bool,
) -> tuple[dict[Index, list[TaskRef]], list[TaskRef]]:
    """For each tile, the tasks whose runs cover it in turn; and all of them in order.

    Each gives an entry with the `Runs` of the regions that it made, and any `Moments` of them.
    """
    settings = Settings(call, layout.shape, measured)
    boxes = layout.boxes()
    # On an empty 2-D background the adaptive method's regions are far larger than the average.
    uneven = call.method is adaptive and dimensions(layout.shape) == 2
    widening = 2 if uneven and call.options["scaling"].emptiness else 1
    sizes = {at: usable[at] / regions[at] for at in boxes if regions[at]}
    windows = list(layout.windows(sizes, widening))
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


def _segment_tile(settings: Settings, pixels: Pixels, box: Box, first_id: int, count: int) -> Entry:
    return _segment(settings, pixels, box, np.arange(first_id, first_id + count))


def _segment_window(
    settings: Settings, box: Box, crossed: list[int], margins: list[Margin], layers: list[Entry]
) -> Entry:
    labels = assemble(box, layers)
    runs = pack(labels, box)
    free = ~np.isin(runs.ids, _held(labels, box, crossed, settings.shape))
    ids = np.unique(runs.ids[free])
    if len(ids) < 2:
        return runs.as_entry()
    released = np.repeat(free, runs.lengths).reshape(labels.shape)
    return _segment(settings, window_pixels(box, margins) | {"mask": released}, box, ids)


def _segment(settings: Settings, pixels: Pixels, box: Box, ids: Array) -> Entry:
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
