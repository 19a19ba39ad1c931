"""The job of ``classify`` and ``measure``: an image's labels, rows, pictures and outlines."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...assay import Found, Tables, read_regions
from ...assay.measuring import KEPT, NOT_KEPT, PERCENT, POSITIVE, as_written, join_tables, kept_rows
from ...assay.rule import CALL_COLOURS, call_names
from ...core.progress import Progress, ignore
from ...core.progress import stage as part_of
from ...files.marks import from_hex
from ...pipeline import Picture
from ...pipeline.batch.folder_tables import TABLES, FolderTables
from ...pipeline.batch.inputs import Item, Partners
from ...pipeline.batch.ledger import digest, picture_record, stored_record
from ...pipeline.batch.resuming import Step
from ...pipeline.batch.workers import ImageSummary
from ...pipeline.outputs import (
    only_value,
    save_frames,
    stored_labels,
    stored_objects,
    write_outline_shapes,
)
from ...pipeline.picture import FrameIndex
from ...pipeline.tiles import Resources
from ..analysis import (
    CELLS,
    CLASSES,
    OBJECTS,
    REGIONS,
    SCRATCH,
    STAGE_NAMES,
    Analysis,
    CellAnalysis,
    Frame,
    Stage,
    StageResult,
)
from ..corrections import store_corrections
from . import scoring
from .check import Overlay, write_check
from .methods import doubt_of, options_record, short_name

CHECK, ERRORS, GEOJSON, ROIS = "check.png", "errors.png", "objects.geojson", "objects.zip"

CHILD_COLOURS = ("#ffffff", "#00ffd0", "#ffee00", "#ff80ff")
NOT_KEPT_COLOUR = "#808080"
_REGION_COLOUR = "#00e070"
_NOT_IN_LABELS = ("regions", "stains", "white", "keep", "positive")  # options that change no labels


@dataclass(frozen=True)
class ObjectsJob:
    """The `Job` of `classify_batch` and `measure_batch`."""

    analysis: CellAnalysis
    tables: FolderTables
    suffix: str
    extras: Sequence[str] = ()  # the kinds of outlines that are asked for
    labels: Partners | None = None  # the objects, if no model finds them
    regions: Partners | None = None
    truths: Partners | None = None

    def steps(self, item: Item, picture: Picture, resources: Resources) -> list[Step]:
        return _ImageSteps(self, item, picture, resources).steps()

    def done(self, item: Item, written: list[Path]) -> ImageSummary:
        return image_summary(self.tables, item.base, written)


def image_summary(tables: FolderTables, base: Path, written: list[Path]) -> ImageSummary:
    """What an image's rows say, over all its frames."""
    rows = scoring.summary_rows(tables, base)
    worst = max(rows, key=doubt_of)
    share = rows[0].get(PERCENT) if len(rows) == 1 else None
    return ImageSummary(
        written,
        counts=scoring.total_counts(rows),
        warning=worst.get("warning", ""),
        doubt=doubt_of(worst),
        specks=sum(int(row.get("specks") or 0) for row in rows),
        percent_positive=float(share) if share else None,
        not_kept=sum(int(row.get(NOT_KEPT) or 0) for row in rows),
    )


class _ImageSteps:
    """The steps for one image: its label files, and then all that is made from them."""

    def __init__(self, job: ObjectsJob, item: Item, picture: Picture, resources: Resources) -> None:
        self._job, self._analysis = job, job.analysis
        self._item, self._picture, self._resources = item, picture, resources
        given = item.partner("labels", job.labels.of(item)) if job.labels else None
        self._regions_file = item.partner("regions", job.regions.of(item)) if job.regions else None
        truths = job.truths.of(item) if job.truths else []
        self._truth_file = item.partner("truth", truths) if truths else None
        self._files = LabelFiles(job.analysis, item, picture, job.suffix, resources, given)

    def steps(self) -> list[Step]:
        item, files = self._item, self._files
        needs = [files.paths[name] for name in files.stages]
        needs += filter(None, (self._regions_file, self._truth_file))
        is_corrected = "corrections" in files.stages[OBJECTS].options
        has_regions = self._regions_file is not None
        options = options_record(self._analysis, item, self._picture, is_corrected, has_regions)
        of_rows = files.picture_record | options | {"name": item.name, "fields": item.fields}
        record = {name: options[name] for name in _NOT_IN_LABELS if options[name]}
        draw_errors = self._draw_errors if self._truth_file else None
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
        regions = read_regions(self._regions_file, self._picture) if self._regions_file else []
        return self._analysis.found(labels, regions)

    @cached_property
    def _true_objects(self) -> Any:
        return self._truth_file and stored_objects(self._truth_file, self._picture)

    @cached_property
    def _tables(self) -> Tables:
        analysis, picture, frames = self._analysis, self._picture, []
        for index, resources, _ in self._resources.each_frame(picture, ignore):
            frame, found = self._files.frame(index), self._found.frame(picture, index)
            tables = analysis.tables(frame, found, resources)
            frames.append(self._with_scores(tables, frame, found) if self._truth_file else tables)
        tables = join_tables(picture, frames)
        texts = {"keep": analysis.assay.keep, "rule": analysis.assay.positive}
        if isinstance(analysis, Analysis):
            texts["model"] = short_name(analysis.model)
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
        objects = Overlay(found.objects, colours, table["label"], table.get("frame"))
        layers = [Overlay(x.labels, [_REGION_COLOUR], is_bold=False) for x in found.regions]
        if found.cells is not None:
            layers.append(objects._replace(labels=found.cells, is_bold=False))
        for number, (name, labels) in enumerate(found.children.items()):
            colour = CHILD_COLOURS[number % len(CHILD_COLOURS)]
            layers.append(Overlay(labels, [colour], is_bold=False))
            legend.append((colour, f"{name}: {kept_rows(table)[f'count_{name}'].sum():,} in cells"))
        write_check(path, self._picture, [*layers, objects], legend)

    def _draw_errors(self, path: Path, *_: object) -> None:
        scoring.write_errors(path, self._picture, self._found.objects, self._true_objects)

    def _write_shapes(self, path: Path, _: Resources, progress: Progress) -> None:
        table, found = self._tables.objects, self._found
        palette = {name: from_hex(colour) for name, colour in self._analysis.colours.items()}
        colours = np.array([palette[name] for name in table["class"].tolist()], int).reshape(-1, 3)
        classes = {"class": table["class"], "colour": colours}
        outer = found.objects if found.cells is None else found.cells
        inner = None if found.cells is None else found.objects
        write_outline_shapes(
            path, self._picture, outer, table, inner, progress=progress, classes=classes
        )


class LabelFiles:
    """Those of one image. A user may edit any of them, and the later stages then follow.

    `given_objects` is a file from another tool, which takes the place of the first two stages.
    """

    def __init__(
        self,
        analysis: CellAnalysis,
        item: Item,
        picture: Picture,
        suffix: str,
        resources: Resources,
        given_objects: Path | None = None,
    ) -> None:
        self._analysis, self._picture, self._resources = analysis, picture, resources
        self._given_objects = given_objects
        self.paths = {name: item.output(name + suffix) for name in STAGE_NAMES}
        self._first_frame = analysis.frame(picture, picture.frames()[0])
        self._labels: dict[str, Any] = {}
        options = {"channels": picture.channel_names, "tile": resources.tile}
        self.picture_record = picture_record(picture, options)
        if isinstance(analysis, Analysis):
            fingerprint = self.picture_record["fingerprints"]["source"]
            stages = analysis.stages(analysis.model.corrections_of(fingerprint))
        else:
            stages = [Stage(OBJECTS, (), {"role": OBJECTS}, self._read_given), *analysis.stages()]
        self.stages = {stage.name: stage for stage in stages}

    def steps(self) -> list[Step]:
        """One for each kind of labels. That of a stage which is not asked for removes its file."""
        return [
            self._step(self.stages[name]) if name in self.stages else Step(path, None)
            for name, path in self.paths.items()
        ]

    def labels(self, name: str) -> Any:
        """Those of a stage, in the picture's shape: as they were just made, or from their file."""
        if name not in self._labels:
            self._labels[name] = self._read(name)
        return self._labels[name]

    def frame(self, index: FrameIndex) -> Frame:
        """The first frame is described once for all stages."""
        return self._analysis.frame(self._picture, index) if any(index) else self._first_frame

    def _step(self, stage: Stage) -> Step:
        needs = [self.paths[name] for name in stage.needs]
        if stage.name == OBJECTS and self._given_objects is not None:
            needs = [self._given_objects]
        return Step(
            self.paths[stage.name],
            partial(self._make, stage),
            self._record(stage),
            needs,
            is_costly=stage.name in (CLASSES, OBJECTS),
            follow_edit=self._follow_objects if stage.name == OBJECTS and stage.needs else None,
        )

    def _record(self, stage: Stage) -> dict[str, Any]:
        """A stage's options in plain values, with all that matters of the picture."""
        options = dict(stage.options)
        if "model" in options:
            options["model"] = options["model"].digest
        if "corrections" in options:
            plain, arrays = store_corrections(options["corrections"], "")
            options["corrections"] = digest(plain, list(map(zlib.crc32, arrays.values())))
        return options | self.picture_record

    def _make(self, stage: Stage, _: Path, resources: Resources, progress: Progress) -> None:
        """Run a stage on each frame, and save it. In tiles, the saving takes most of the time."""
        share = 0.3 if resources.in_tiles(self._picture, SCRATCH) else 0.95
        amended: dict[FrameIndex, Any] = {}
        frames = self._run(stage, resources, part_of(progress, 0, share), amended)
        with resources.computing(here=stage.name not in (CLASSES, REGIONS)):
            self._save(stage, frames, part_of(progress, share, 1))
            if amended:
                classes = self.labels(CLASSES)
                frames = (amended.get(i, classes[i]) for i in self._picture.frames())
                self._save(self.stages[CLASSES], frames)

    def _run(
        self, stage: Stage, resources: Resources, progress: Progress, amended: dict[FrameIndex, Any]
    ) -> Iterator[Any]:
        """Each frame's labels. Numbers of objects go on from frame to frame, as they are no tracks.

        Any classes that corrections change are put into `amended`.
        """
        count = 0
        for index, of_frame, report in resources.each_frame(self._picture, progress):
            needed = {name: self.labels(name)[index] for name in stage.needs}
            labels, object_count, classes, _ = stage.make(
                self.frame(index), needed, of_frame, report
            )
            if classes is not None:
                amended[index] = classes
            yield np.where(labels > 0, labels + np.int32(count), 0) if count else labels
            count += object_count or 0

    def _save(self, stage: Stage, frames: Iterable[Any], progress: Progress = ignore) -> None:
        picture, kept = self._picture, None
        if picture.frame_count == 1 and picture.is_small:
            [kept] = frames = list(frames)
        path = self.paths[stage.name]
        record = self._record(stage)
        workers = self._resources.workers
        save_frames(
            path, picture, frames, record, overwrite=True, workers=workers, progress=progress
        )
        self._labels.pop(stage.name, None)
        if isinstance(kept, np.ndarray):  # so the next stage need not read the file
            self._labels[stage.name] = kept.reshape(picture.shape)

    @cached_property
    def _given_labels(self) -> Any:
        return self._given_objects and stored_objects(self._given_objects, self._picture)

    def _read_given(self, frame: Frame, *_: object) -> StageResult:
        return StageResult(self._given_labels[frame.position])

    def _follow_objects(self) -> None:
        analysis, picture = self._analysis, self._picture
        assert isinstance(analysis, Analysis)
        classes, objects = self.labels(CLASSES), self.labels(OBJECTS)
        frames = (
            analysis.classes_after_edit(picture.frame(index), classes[index], objects[index])
            for index in picture.frames()
        )
        self._save(self.stages[CLASSES], frames)

    def _read(self, name: str) -> Any:
        """Another program may have saved any of them as a plain mask."""
        path, picture = self.paths[name], self._picture
        labels = stored_labels(path, picture)
        is_ours = stored_record(path) is not None
        if name == REGIONS or (is_ours and not picture.is_small):
            return labels
        value = only_value(labels)
        if value is None or (is_ours and value == 1):
            return labels
        if name == CLASSES:
            return self._mask_as_classes(labels, value, path, is_ours)
        if name == CELLS and not (self.labels(OBJECTS) == value).any():
            raise ValueError(f"{path} is a plain mask, but each cell must have its object's number")
        return labels if name == CELLS else stored_objects(path, picture)

    def _mask_as_classes(self, mask: Any, value: int, path: Path, is_ours: bool) -> Any:
        analysis = self._analysis
        assert isinstance(analysis, Analysis)
        names, background = analysis.model.names, analysis.model.background
        if value == background or (is_ours and value in names):
            return mask  # a field that is all of one class
        if value not in names and len(analysis.counted) > 1:
            known = ", ".join(f"{value} ({name})" for value, name in names.items())
            raise ValueError(f"{path} is a plain mask, but must hold the classes {known}")
        classes = np.where(mask != 0, value if value in names else analysis.counted[0], background)
        return classes if self._picture.mask is None else classes * self._picture.mask
