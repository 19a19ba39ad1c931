"""From a picture and its labels to a row for each cell, child, region and frame."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.progress import Progress, ignore
from ..core.typing import Array
from ..pipeline.measure import Table, join_frames, region_table
from ..pipeline.picture import FrameIndex, Picture, sliceable
from ..pipeline.run import Resources
from ..pipeline.tiles import blocks
from .light import backgrounds, with_stains
from .regions import Regions, in_millimetres, innermost, membership
from .settings import Assay

POSITIVE, PERCENT = "positive", "percent_positive"

_WILDEST_RATIO, _FEWEST_TO_DOUBT = 10, 3


@dataclass(frozen=True)
class Found:
    """What was found in a picture, by any tool. Each array has its shape, and may be lazy.

    Attributes
    ----------
    objects : array of int
        Such as nuclei.
    names : dict
        The objects' classes, by their value in `classes`. Without that, all are of the first.
    cells : array of int, optional
        Each has its object's id.
    children : dict of arrays of int
        By name: objects to count in each cell.
    regions : list of Regions
    """

    objects: Any
    names: Mapping[int, str] = field(default_factory=lambda: {1: "object"})
    classes: Any = None
    cells: Any = None
    children: Mapping[str, Any] = field(default_factory=dict)
    regions: Sequence[Regions] = ()

    def frame(self, picture: Picture, index: FrameIndex) -> "Found":
        """That of one frame. Nothing is read."""

        def part(array: Any) -> Any:
            return None if array is None else sliceable(array).reshape(picture.shape)[index]

        children = {name: part(labels) for name, labels in self.children.items()}
        regions = [each._replace(labels=part(each.labels)) for each in self.regions]
        arrays = {name: part(getattr(self, name)) for name in ("objects", "classes", "cells")}
        return replace(self, **arrays, children=children, regions=regions)


class Tables(NamedTuple):
    """A row for each object, frame, child, and region of a frame. The last two may be None."""

    objects: Table
    summary: Table
    children: Table | None = None
    regions: Table | None = None


def measure_cells(
    picture: Picture,
    found: Found,
    *,
    stains: str | None = None,
    positive: str | None = None,
    resources: Resources | None = None,
    progress: Progress = ignore,
) -> Tables:
    """Measure what was found. `stains` and `positive` are as in an `Assay`."""
    assay, resources = Assay(stains=stains, positive=positive), resources or Resources()
    frames = [
        measure_frame(picture.frame(index), found.frame(picture, index), assay, own, report)
        for index, own, report in resources.each_frame(picture, progress)
    ]
    return join_tables(picture, frames)


def join_tables(picture: Picture, frames: Sequence[Tables]) -> Tables:
    """The tables of all frames as one, with the frame of each row and the unit of length."""
    joined: Any = (
        None if each[0] is None else join_frames(picture, each)
        for each in zip(*frames, strict=True)
    )
    return Tables(*joined)


def measure_frame(
    frame: Picture, found: Found, assay: Assay, resources: Resources, progress: Progress = ignore
) -> Tables:
    """The tables of one frame, with no columns for the frame and the unit."""
    options: dict[str, Any] = {"in_tiles": resources.in_tiles(frame), "workers": resources.workers}
    frame = frame if options["in_tiles"] else frame.loaded()
    measured = frame if assay.stains is None else with_stains(frame, assay.stains)
    own = region_table(measured, found.objects, progress, **options)
    ids, names = own["label"], list(found.names.values())
    values = np.full(len(ids), next(iter(found.names)))
    if found.classes is not None and len(names) > 1:
        values = commonest(found.classes, found.objects)
    table = {"class": np.array([found.names.get(x, names[0]) for x in values.tolist()], str)}
    table["label"], levels = ids, {}
    if found.regions:
        members, areas = membership(frame, own, found.regions)
        table["region"] = innermost(members, areas, len(ids))
    if found.cells is not None or found.children or assay.stains or assay.positive:
        dark = np.append(backgrounds(frame), np.zeros(2 * bool(assay.stains)))
        levels = dict(zip(measured.channel_names, dark, strict=True))
    if found.cells is not None:
        absorbed = frame.channel_names if frame.colour else ()
        table |= _cytoplasm(measured, found, own, levels, absorbed, options)
    children = [_children(measured, found, name, options) for name in found.children]
    for name, each in zip(found.children, children, strict=True):
        parents = each["cell"][np.isin(each["cell"], ids)]
        table[f"count_{name}"] = np.bincount(ids.searchsorted(parents), minlength=len(ids))
    table = with_calls(table | own, assay)

    everything = np.ones(len(ids), bool)
    summary = tally(table, everything, names, found.children)
    summary |= {f"background_{name}": levels[name] for name in frame.channel_names if levels}
    regions = None
    if found.regions:
        rows = [_region_row(frame, found, table, x, members[x], areas[x]) for x in members]
        blank = _region_row(frame, found, table, "", everything, 1)
        regions = {name: np.array([row[name] for row in rows], type(blank[name])) for name in blank}
    return Tables(
        table,
        {name: np.array([value]) for name, value in summary.items()},
        {x: np.concatenate([each[x] for each in children]) for x in children[0]}
        if children
        else None,
        regions,
    )


def with_calls(table: Table, assay: Assay) -> Table:
    """A table of objects with the column `positive` that this assay's rule gives, if it has one."""
    rest = {name: values for name, values in table.items() if name != POSITIVE}
    if assay.rule is None:
        return rest
    first = {name: rest[name] for name in ("class", "label", "region") if name in rest}
    return {**first, POSITIVE: assay.rule.calls(rest), **rest}


def as_written(table: Mapping[str, Any]) -> dict[str, Any]:
    """A table whose calls read 1 and 0, and not 1.0 and 0.0."""
    calls = [None if math.isnan(x) else int(x) for x in table.get(POSITIVE, ())]
    return {**table, POSITIVE: calls} if POSITIVE in table else dict(table)


def tally(
    table: Table, rows: Array, classes: Collection[str], children: Collection[str]
) -> dict[str, Any]:
    """Of some rows of a table of objects: the count of each class, and the percentage positive.

    An object whose value is unknown is neither positive nor negative.
    """
    counts = {f"count_{name}": int((table["class"][rows] == name).sum()) for name in classes}
    counts |= {f"count_{name}": int(table[f"count_{name}"][rows].sum()) for name in children}
    return counts | ({PERCENT: percent(table[POSITIVE][rows])} if POSITIVE in table else {})


def doubt_of_rule(table: Table, assay: Assay) -> str:
    """Why a rule on a ratio cannot be trusted for these objects; mostly nothing."""
    column = assay.rule.column if assay.rule else ""
    if not column.startswith("ratio_") or len(table.get(column, ())) < _FEWEST_TO_DOUBT:
        return ""
    if (np.abs(table[column]) < _WILDEST_RATIO).mean() > 0.5:
        return ""
    return f"{column} is unreliable, as most cells' cytoplasm hardly differs from the background"


def percent(calls: Array) -> float:
    """Of the calls that are known; NaN if none is."""
    known = calls[~np.isnan(calls)]
    return float(100 * known.sum() / len(known)) if len(known) else math.nan


def commonest(values: Any, labels: Any) -> Array:
    """For each id of `labels`, in ascending order, the value on most of its pixels."""
    ballots, weights = [], []
    for block in blocks(values, labels):
        own, ids = (array.ravel() for array in block)
        starts = np.flatnonzero(np.r_[True, (ids[1:] != ids[:-1]) | (own[1:] != own[:-1])])
        lengths, inside = np.diff(starts, append=len(ids)), ids[starts] != 0
        high, low = (x[starts[inside]].astype(np.int64) for x in (ids, own))
        kinds, which = np.unique(high << 32 | low, return_inverse=True)
        ballots.append(kinds)
        weights.append(np.bincount(which, lengths[inside]))
    kinds, which = np.unique(np.concatenate(ballots), return_inverse=True)
    kinds = kinds[np.argsort(-np.bincount(which, np.concatenate(weights)), kind="stable")]
    return kinds[np.unique(kinds >> 32, return_index=True)[1]] & 0xFFFFFFFF


def _cytoplasm(
    frame: Picture,
    found: Found,
    own: Table,
    levels: Mapping[str, float],
    absorbed: Collection[str],
    options: Mapping[str, Any],
) -> Table:
    """In the channels `absorbed` the signal lies below the background. Without any, no ratio."""
    rings = sliceable(found.cells) * (sliceable(found.objects) == 0)
    ring = region_table(frame, rings, statistics=["mean"], geometry=False, **options)
    _, rows, theirs = np.intersect1d(own["label"], ring["label"], return_indices=True)

    def aligned(column: str, fill: float) -> Array:
        values = np.full(len(own["label"]), fill)
        values[rows] = ring[column][theirs]
        return values

    size = (own["pixels"] + aligned("pixels", 0.0)) * math.prod(frame.spacing or ())
    ratios, means = {}, {}
    for name, level in levels.items():
        around = means[f"cytoplasm_mean_{name}"] = aligned(f"mean_{name}", np.nan)
        sign = -1 if name in absorbed else 1
        below = np.where(sign * (around - level) > 0, around - level, np.nan)
        ratios[f"ratio_{name}"] = (own[f"mean_{name}"] - level) / below
    return {**ratios, **means, "cell_area" if len(frame.shape) == 2 else "cell_volume": size}


def _children(frame: Picture, found: Found, name: str, options: Mapping[str, Any]) -> Table:
    """Each belongs to the cell that holds most of it, or to 0."""
    labels, cells = found.children[name], found.objects if found.cells is None else found.cells
    table = region_table(frame, labels, **options)
    ids = table["label"]
    return {
        "class": np.full(len(ids), name),
        "label": ids,
        "cell": commonest(cells, labels),
    } | table


def _region_row(
    frame: Picture, found: Found, table: Table, name: str, rows: Array, area: float
) -> dict[str, Any]:
    counts, ndim = tally(table, rows, found.names.values(), found.children), len(frame.shape)
    row = {"region": name, "area" if ndim == 2 else "volume": float(area), **counts}
    if (size := in_millimetres(frame, area)) is not None:
        for column in [x for x in counts if x != PERCENT]:
            density = column.replace("count", f"per_mm{ndim}", 1)
            row[density] = counts[column] / size if size else math.nan
    return row
