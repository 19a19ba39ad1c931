"""Segments each tile, then the regions along each cut once more, so that no cut shows.

A window releases whole regions and makes as many again from their pixels, under the same ids.
So the count, the ids and connectivity hold after every step.
"""

import operator
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from ..core.grid.jit import Array
from .graph import Graph
from .inputs import Call, Pixels
from .layout import Box, Index, Layout, Window, extent, overlap, within
from .merging import Moments, measure
from .runs import Runs, pack, paint


class Step(NamedTuple):
    """What is the same for all tiles and windows."""

    call: Call
    shape: tuple[int, ...]
    measured: bool  # whether regions are to be merged afterwards


class Margin(NamedTuple):
    """The part of a tile that a window needs."""

    pixels: Pixels
    runs: Runs


class Made(NamedTuple):
    """The labels of a tile or window, and the moments of those that are new."""

    runs: Runs
    moments: Moments | None


def stitch(
    graph: Graph,
    tiles: dict[Index, TaskRef],
    layout: Layout,
    regions: Array,
    usable: Array,
    call: Call,
    measured: bool,
) -> tuple[dict[Index, list[TaskRef]], list[TaskRef]]:
    """For each tile, the tasks whose `Made` labels cover it in turn; and all of them in order."""
    step = Step(call, layout.shape, measured)
    boxes = layout.boxes()
    windows = list(layout.windows({at: usable[at] / regions[at] for at in boxes if regions[at]}))
    turns = {window: turn for turn, window in enumerate(windows)}
    around = defaultdict(list)
    for window in windows:
        for tile in window.tiles:
            around[tile].append(window)

    last_ids = np.cumsum(regions).reshape(regions.shape)
    layers: dict[Index, list[TaskRef]] = {tile: [] for tile in boxes}
    margins, in_order = {}, []
    for tile, box in boxes.items():
        if regions[tile]:
            ids = range(last_ids[tile] - regions[tile] + 1, last_ids[tile] + 1)
            wanted = [overlap(box, window.box) for window in around[tile]]
            # Handing on only the margins lets go of the tile's pixels, yet reads them just once.
            parts = graph.add(_segment_tile, step, tiles[tile], box, ids.start, len(ids), wanted)
            layers[tile].append(graph.add(operator.getitem, parts, 0))
            in_order.append(layers[tile][0])
            for number, window in enumerate(around[tile], 1):
                margins[tile, window] = graph.add(operator.getitem, parts, number)

    done: dict[Window, TaskRef] = {}
    for window in windows:
        near = {other for tile in window.tiles for other in around[tile] if other in done}
        earlier = sorted((w for w in near if overlap(w.box, window.box)), key=turns.__getitem__)
        crossed = {axis for each in (window, *earlier) for axis in each.across}
        done[window] = graph.add(
            _segment_window,
            step,
            window.box,
            sorted(crossed),
            [margins[tile, window] for tile in window.tiles],
            [done[other] for other in earlier],
        )
        for tile in window.tiles:
            layers[tile].append(done[window])
    return layers, [*in_order, *done.values()]


def assemble(box: Box, layers: list[Made]) -> Array:
    """A tile's labels after all its windows."""
    return paint(box, (layer.runs for layer in layers))


def _segment_tile(
    step: Step, pixels: Pixels, box: Box, first_id: int, count: int, margins: list[Box]
) -> list[Made | Margin]:
    labels = _exactly(step.call, pixels, count)
    ids = np.append(0, np.arange(first_id, first_id + count)).astype(np.int32)
    runs = pack(labels, box)
    moments = measure(runs, ids, pixels, step.call) if step.measured else None
    parts: list[Made | Margin] = [Made(runs.renumbered(ids), moments)]
    for margin in margins:
        key = within(margin, box)
        cropped = {name: array[key].copy() for name, array in pixels.items()}
        parts.append(Margin(cropped, pack(labels[key], margin).renumbered(ids)))
    return parts


def _segment_window(
    step: Step,
    box: Box,
    crossed: list[int],
    margins: list[Margin],
    earlier: list[Made],
) -> Made:
    labels = paint(box, [part.runs for part in margins] + [part.runs for part in earlier])
    runs = pack(labels, box)
    ids = np.setdiff1d(runs.ids, _held(labels, box, crossed, step.shape))
    if len(ids) < 2:
        return Made(runs, None)
    released = runs._replace(ids=np.isin(runs.ids, ids)).unpack()
    pixels = _join(box, margins) | {"mask": released}
    ids = np.append(0, ids).astype(np.int32)
    again = pack(_exactly(step.call, pixels, len(ids) - 1), box)
    np.copyto(labels, again.renumbered(ids).unpack(), where=released)
    moments = measure(again, ids, pixels, step.call) if step.measured else None
    return Made(pack(labels, box), moments)


def _held(labels: Array, box: Box, crossed: list[int], shape: tuple[int, ...]) -> Array:
    """0, and the ids that may go on outside a window. Along other axes, its tiles confine them."""
    held = [np.zeros(1, np.int32)]
    for axis in crossed:
        start, stop = box[axis]
        ends = [end for end, is_open in ((0, start > 0), (-1, stop < shape[axis])) if is_open]
        held += [labels.take(end, axis).ravel() for end in ends]
    return np.concatenate(held)


def _join(box: Box, margins: list[Margin]) -> Pixels:
    pixels = {}
    for name, sample in margins[0].pixels.items():
        pixels[name] = np.zeros(extent(box) + sample.shape[len(box) :], sample.dtype)
        for margin in margins:
            pixels[name][within(margin.runs.box, box)] = np.ma.filled(margin.pixels[name], 0)
    return pixels


def _exactly(call: Call, pixels: Pixels, count: int) -> Array:
    labels = call(pixels, count)
    if labels.max() != count:
        raise ValueError(
            f"method made {labels.max()} regions in a tile where {count} were due. It must make "
            "exactly n_segments, and the image must not change during the run"
        )
    return labels
