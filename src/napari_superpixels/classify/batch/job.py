"""The job of ``classify`` and ``measure``: an image's labels, rows, pictures and outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...assay import Found, Tables, read_regions
from ...assay.measuring import KEPT, NOT_KEPT, PERCENT, POSITIVE, as_written, join_tables, kept_rows
from ...assay.rule import CALL_COLOURS, call_names
from ...core.progress import Progress, ignore
from ...files.class_colours import from_hex
from ...pipeline import Picture
from ...pipeline.batch.folder_tables import TABLES, FolderTables
from ...pipeline.batch.inputs import Item, Partners
from ...pipeline.job import Done, Step
from ...pipeline.outputs import write_outline_shapes
from ...pipeline.run import Resources, stored_objects
from ..analysis import OBJECTS, Analysis, CellAnalysis, Frame
from . import scoring
from .check import Drawn, write_check
from .label_files import LabelFiles
from .methods import options_record

CHECK, ERRORS, GEOJSON, ROIS = "check.png", "errors.png", "objects.geojson", "objects.zip"

CHILD_COLOURS = ("#ffffff", "#00ffd0", "#ffee00", "#ff80ff")
NOT_KEPT_COLOUR = "#808080"
_REGION_COLOUR = "#00e070"
_NOT_IN_LABELS = ("regions", "stains", "white", "keep", "positive")  # options that change no labels


@dataclass(frozen=True)
class ObjectsJob:
    """A `Job`.

    Attributes
    ----------
    extras
        The kinds of outlines that are asked for.
    labels, regions, truths
        The files of the objects, if no model finds them; of drawn regions; of true objects.
    """

    analysis: CellAnalysis
    tables: FolderTables
    suffix: str
    extras: Sequence[str] = ()
    labels: Partners | None = None
    regions: Partners | None = None
    truths: Partners | None = None

    def steps(self, item: Item, picture: Picture, resources: Resources) -> list[Step]:
        return _ImageOutputs(self, item, picture, resources).steps()

    def done(self, item: Item, written: list[Path]) -> Done:
        return summed_up(self.tables, item.base, written)


def summed_up(tables: FolderTables, base: Path, written: list[Path]) -> Done:
    """What an image's rows say, over all its frames."""
    rows = tables.rows(base)
    worst = max(rows, key=lambda row: float(row.get("doubt") or 0))
    share = rows[0].get(PERCENT) if len(rows) == 1 else None
    return Done(
        written,
        counts=scoring.total_counts(rows),
        warning=worst.get("warning", ""),
        doubt=float(worst.get("doubt") or 0),
        specks=sum(int(row.get("specks") or 0) for row in rows),
        percent_positive=float(share) if share else None,
        not_kept=sum(int(row.get(NOT_KEPT) or 0) for row in rows),
    )


class _ImageOutputs:
    """The steps for one image: its label files, and then all that is made from them."""

    def __init__(self, job: ObjectsJob, item: Item, picture: Picture, resources: Resources) -> None:
        self._job, self._analysis = job, job.analysis
        self._item, self._picture, self._resources = item, picture, resources
        given = item.partner("labels", job.labels.of(item)) if job.labels else None
        self._regions = item.partner("regions", job.regions.of(item)) if job.regions else None
        truths = job.truths.of(item) if job.truths else []
        self._truth = item.partner("truth", truths) if truths else None
        self._files = LabelFiles(job.analysis, item, picture, job.suffix, resources, given)

    def steps(self) -> list[Step]:
        item, files = self._item, self._files
        needs = [files.paths[name] for name in files.stages]
        needs += filter(None, (self._regions, self._truth))
        is_corrected = "corrections" in files.stages[OBJECTS].options
        options = options_record(self._analysis, item, self._picture, is_corrected, self._regions)
        of_rows = files.picture_record | options | {"name": item.name, "fields": item.fields}
        record = {name: options[name] for name in _NOT_IN_LABELS if options[name]}
        draw_errors = self._draw_errors if self._truth else None
        steps = [
            *files.steps(),
            Step(self._job.tables.part(item.base), self._keep_rows, of_rows, needs, is_cache=True),
            Step(item.output(CHECK), self._draw_check, record, needs),
            Step(item.output(ERRORS), draw_errors, {"scored": True}, needs),
        ]
        for kind in (GEOJSON, ROIS):
            is_asked = kind in self._job.extras
            steps.append(
                Step(item.output(kind), self._write_shapes, record, needs, is_asked=is_asked)
            )
        return steps

    @cached_property
    def _found(self) -> Found:
        labels = {name: self._files.labels(name) for name in self._files.stages}
        regions = read_regions(self._regions, self._picture) if self._regions else []
        return self._analysis.found(labels, regions)

    @cached_property
    def _true_objects(self) -> Any:
        return self._truth and stored_objects(self._truth, self._picture)

    @cached_property
    def _tables(self) -> Tables:
        analysis, picture, frames = self._analysis, self._picture, []
        with self._resources.computing(here=True):
            for index, resources, _ in self._resources.each_frame(picture, ignore):
                frame, found = self._files.frame(index), self._found.frame(picture, index)
                tables = analysis.tables(frame, found, resources)
                frames.append(self._with_scores(tables, frame, found) if self._truth else tables)
        tables = join_tables(picture, frames)
        texts = {"keep": analysis.assay.keep, "rule": analysis.assay.positive}
        if isinstance(analysis, Analysis):
            texts["model"] = f"m{analysis.model.digest[:7]}"
        last = {name: np.full(picture.frame_count, text) for name, text in texts.items() if text}
        return tables._replace(summary=tables.summary | last)

    def _with_scores(self, tables: Tables, frame: Frame, found: Found) -> Tables:
        analysis, summary = self._analysis, dict(tables.summary)
        truth = self._true_objects[frame.position]
        scores = scoring.score_columns(frame.picture, found.objects, truth, summary)
        is_taught = isinstance(analysis, Analysis) and analysis.model.taught_on(frame.prepared)
        scores["taught"] = int(is_taught)
        last = {name: summary.pop(name) for name in ("doubt", "warning")}
        columns = {name: np.array([value]) for name, value in scores.items()}
        return tables._replace(summary=summary | columns | last)

    def _keep_rows(self, *_: object) -> None:
        kinds = zip(TABLES, self._tables, strict=True)
        tables = {kind: as_written(table) for kind, table in kinds if table is not None}
        self._job.tables.keep(self._item, tables)

    def _draw_check(self, path: Path, *_: object) -> None:
        table, found = self._tables.objects, self._found
        palette, kinds = self._analysis.colours, table["class"]
        if POSITIVE in table:
            palette, kinds = CALL_COLOURS, call_names(table[POSITIVE])
        if KEPT in table:
            palette = palette | {"not kept": NOT_KEPT_COLOUR}
            kinds = np.where(table[KEPT], kinds, "not kept")
        legend = []
        for kind, colour in palette.items():
            count = int((kinds == kind).sum())
            if count or kind != "unknown":
                legend.append((colour, f"{kind}: {count:,} in all"))
        colours = [palette[kind] for kind in kinds.tolist()]
        objects = Drawn(found.objects, colours, table["label"], table.get("frame"))
        layers = [Drawn(x.labels, [_REGION_COLOUR], is_bold=False) for x in found.regions]
        if found.cells is not None:
            layers.append(objects._replace(labels=found.cells, is_bold=False))
        for number, (name, labels) in enumerate(found.children.items()):
            colour = CHILD_COLOURS[number % len(CHILD_COLOURS)]
            layers.append(Drawn(labels, [colour], is_bold=False))
            legend.append((colour, f"{name}: {kept_rows(table)[f'count_{name}'].sum():,} in cells"))
        with self._resources.computing(here=True):
            write_check(path, self._picture, [*layers, objects], legend)

    def _draw_errors(self, path: Path, *_: object) -> None:
        with self._resources.computing(here=True):
            scoring.write_errors(path, self._picture, self._found.objects, self._true_objects)

    def _write_shapes(self, path: Path, _: Resources, progress: Progress) -> None:
        table, found = self._tables.objects, self._found
        palette = {name: from_hex(colour) for name, colour in self._analysis.colours.items()}
        colours = np.array([palette[name] for name in table["class"].tolist()], int).reshape(-1, 3)
        classes = {"class": table["class"], "colour": colours}
        outer, inner = (
            (found.objects, None) if found.cells is None else (found.cells, found.objects)
        )
        with self._resources.computing(here=True):
            write_outline_shapes(
                path, self._picture, outer, table, inner, progress=progress, classes=classes
            )
