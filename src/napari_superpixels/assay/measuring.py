"""From a picture and its labels to a row for each cell, child, region and frame."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.labels import PairCounts, count_pairs, majority
from ..core.progress import Progress, ignore
from ..core.typing import Array
from ..pipeline.measure import Table, concatenate_tables, join_frames, region_table
from ..pipeline.picture import FrameIndex, Picture, sliceable
from ..pipeline.tiles import Resources, blocks
from .light import Background, White, find_background, with_stains
from .regions import Regions, in_millimetres, innermost, membership
from .settings import Assay

POSITIVE, PERCENT = "positive", "percent_positive"
KEPT, NOT_KEPT = "kept", "not_kept"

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
        regions = [Regions(part(labels), names) for labels, names in self.regions]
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
    keep: str | None = None,
    white: White | None = None,
    resources: Resources | None = None,
    progress: Progress = ignore,
) -> Tables:
    """Measure what was found. `stains`, `positive`, `keep` and `white` are as in an `Assay`."""
    assay = Assay(stains=stains, positive=positive, keep=keep, white=white)
    frames = [
        measure_frame(picture.frame(index), found.frame(picture, index), assay, share, report)
        for index, share, report in (resources or Resources()).each_frame(picture, progress)
    ]
    return join_tables(picture, frames)


def join_tables(picture: Picture, frames: Sequence[Tables]) -> Tables:
    """The tables of all frames as one, with the frame of each row and the unit of length."""
    joined: Any = (
        None if of_one_kind[0] is None else join_frames(picture, of_one_kind)
        for of_one_kind in zip(*frames, strict=True)
    )
    return Tables(*joined)


def measure_frame(
    frame: Picture,
    found: Found,
    assay: Assay,
    resources: Resources,
    progress: Progress = ignore,
    with_background: bool = True,
) -> Tables:
    """The tables of one frame, with no columns for the frame and the unit.

    Without `with_background`, the summary has the background only if cells need it.
    """
    options: dict[str, Any] = {"in_tiles": resources.in_tiles(frame), "workers": resources.workers}
    frame = frame if options["in_tiles"] else frame.loaded()
    measured = frame if assay.stains is None else with_stains(frame, assay.stains, assay.white)
    measures = region_table(measured, found.objects, progress, **options)
    ids = measures["label"]
    table = {"class": _class_names(found, len(ids)), "label": ids}
    if found.regions:
        members, areas = membership(frame, measures, found.regions)
        table["region"] = innermost(members, areas, len(ids))
    backgrounds = {}
    if with_background or found.cells is not None:
        background = find_background(frame, is_slide=bool(assay.stains))
        columns = [f"background_{name}" for name in frame.channel_names]
        backgrounds = dict(zip(columns, background.levels, strict=True))
        if found.cells is not None:
            table |= _cell_columns(measured, found, measures, background, options)
    children = [_children(measured, found, name, options) for name in found.children]
    for name, child_table in zip(found.children, children, strict=True):
        parents = child_table["cell"][np.isin(child_table["cell"], ids)]
        table[f"count_{name}"] = np.bincount(ids.searchsorted(parents), minlength=len(ids))
    table = with_calls(table | measures, assay)

    summary = tally(table, np.arange(len(ids)), found.names.values(), found.children) | backgrounds
    return Tables(
        table,
        {name: np.array([value]) for name, value in summary.items()},
        concatenate_tables(children) if children else None,
        _region_table(frame, found, table, members, areas) if found.regions else None,
    )


def with_calls(table: Table, assay: Assay) -> Table:
    """A table of objects with the columns `kept` and `positive`, for the rules that the assay has.

    An object whose value is unknown is not kept. One that is not kept is not called.
    """
    measures = {name: values for name, values in table.items() if name not in (KEPT, POSITIVE)}
    calls = {}
    if assay.keep_rule is not None:
        calls[KEPT] = (assay.keep_rule.calls(measures) == 1).astype(int)
    if assay.rule is not None:
        calls[POSITIVE] = np.where(calls.get(KEPT, 1), assay.rule.calls(measures), np.nan)
    first = {name: measures[name] for name in ("class", "label", "region") if name in measures}
    return (first | calls | measures) if calls else measures


def kept_rows(table: Table) -> Table:
    """A table of objects without those that `keep` left out."""
    if KEPT not in table:
        return table
    is_kept = table[KEPT] != 0
    return {name: values[is_kept] for name, values in table.items()}


def as_written(table: Mapping[str, Any]) -> dict[str, Any]:
    """A table whose calls read 1 and 0, and not 1.0 and 0.0."""
    calls = [None if math.isnan(call) else int(call) for call in table.get(POSITIVE, ())]
    return {**table, POSITIVE: calls} if POSITIVE in table else dict(table)


def tally(
    table: Table, rows: Array, classes: Collection[str], children: Collection[str]
) -> dict[str, Any]:
    """Of the objects with these row numbers: the count of each class, and the percentage positive.

    An object whose value is unknown is neither positive nor negative.
    """
    kept = rows[table[KEPT][rows] != 0] if KEPT in table else rows
    numbers: dict[str, Any] = {}
    for name in classes:
        numbers[f"count_{name}"] = int((table["class"][kept] == name).sum())
    for name in children:
        numbers[f"count_{name}"] = int(table[f"count_{name}"][kept].sum())
    if KEPT in table:
        numbers[NOT_KEPT] = len(rows) - len(kept)
    if POSITIVE in table:
        numbers[PERCENT] = percent(table[POSITIVE][kept])
    return numbers


def doubt_of_rule(table: Table, assay: Assay) -> str:
    """Why a rule on a ratio cannot be trusted for these objects; mostly nothing."""
    for column in assay.rule.columns if assay.rule else ():
        ratios = kept_rows(table).get(column, np.zeros(0))
        if not column.startswith("ratio_") or len(ratios) < _FEWEST_TO_DOUBT:
            continue
        if (np.abs(ratios) < _WILDEST_RATIO).mean() <= 0.5:
            return (
                f"{column} is unreliable, as most cells' cytoplasm hardly differs from the "
                "background"
            )
    return ""


def percent(calls: Array) -> float:
    """Of the calls that are known; NaN if none is."""
    known = calls[~np.isnan(calls)]
    return float(100 * known.sum() / len(known)) if len(known) else math.nan


def commonest(values: Any, labels: Any) -> PairCounts:
    """Each id of `labels` but 0, in ascending order, and the value on most of its pixels."""
    pairs = [count_pairs(*block) for block in blocks(labels, values)]
    winners = majority(*map(np.concatenate, zip(*pairs, strict=True)))
    return PairCounts(*(column[winners.groups != 0] for column in winners))


def _class_names(found: Found, count: int) -> Array:
    """For each of a frame's objects, in the order of their ids."""
    first = next(iter(found.names.values()))
    if found.classes is None or len(found.names) == 1:
        return np.full(count, first)
    values = commonest(found.classes, found.objects).values.tolist()
    return np.array([found.names.get(value, first) for value in values], str)


def _cell_columns(
    frame: Picture, found: Found, objects: Table, background: Background, options: Mapping[str, Any]
) -> Table:
    """Of each object's cell. A cytoplasm that shows no signal gives no ratio."""

    def by_object(table: Table, column: str, missing: float) -> Array:
        _, rows, entries = np.intersect1d(objects["label"], table["label"], return_indices=True)
        values = np.full(len(objects["label"]), missing)
        values[rows] = table[column][entries]
        return values

    is_outside = sliceable(found.objects) == 0
    rings = sliceable(found.cells) * is_outside
    cytoplasm = region_table(frame, rings, statistics=["mean"], geometry=False, **options)
    ratios, means = {}, {}
    for number, name in enumerate(frame.channel_names):
        is_stain = number >= len(background.levels)  # an optical density, which is 0 on glass
        level = 0 if is_stain else background.levels[number]
        around = means[f"cytoplasm_mean_{name}"] = by_object(cytoplasm, f"mean_{name}", np.nan)
        has_signal = around < level if background.is_glass and not is_stain else around > level
        signal_around = np.where(has_signal, around - level, np.nan)
        ratios[f"ratio_{name}"] = (objects[f"mean_{name}"] - level) / signal_around

    whole_cells = np.where(is_outside, rings, sliceable(found.objects))
    cells = region_table(frame, whole_cells, statistics=[], **options)
    size = "area" if len(frame.shape) == 2 else "volume"
    shapes = {f"cell_{size}": by_object(cells, size, 0.0)}
    shapes |= {
        f"cell_{name}": by_object(cells, name, 0) for name in ("neighbours", "touches_frame")
    }
    return ratios | means | shapes


def _children(frame: Picture, found: Found, name: str, options: Mapping[str, Any]) -> Table:
    """Each belongs to the cell that holds most of it, or to 0."""
    labels = found.children[name]
    cells = found.objects if found.cells is None else found.cells
    table = region_table(frame, labels, **options)
    ids = table["label"]
    parents = commonest(cells, labels).values
    return {"class": np.full(len(ids), name), "label": ids, "cell": parents} | table


def _region_table(
    frame: Picture,
    found: Found,
    objects: Table,
    members: Mapping[str, Array],
    areas: Mapping[str, float],
) -> Table:
    ndim = len(frame.shape)

    def region_row(name: str, rows: Array, area: float) -> dict[str, Any]:
        numbers = tally(objects, rows, found.names.values(), found.children)
        row = {"region": name, "area" if ndim == 2 else "volume": float(area), **numbers}
        if (size := in_millimetres(frame, area)) is not None:
            for counted in (*found.names.values(), *found.children):
                count = numbers[f"count_{counted}"]
                row[f"per_mm{ndim}_{counted}"] = count / size if size else math.nan
        return row

    rows = [region_row(name, members[name], areas[name]) for name in members]
    blank = region_row("", np.zeros(0, int), 1)  # gives the columns of a table with no rows
    return {name: np.array([row[name] for row in rows], type(blank[name])) for name in blank}
