"""The job of ``superpixels classify``: an image's labels, its rows, and what is drawn from them."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..assay import Found, Regions, Tables, read_regions
from ..assay.measuring import PERCENT, POSITIVE, join_tables, measure_frame
from ..core.progress import Progress, ignore, stage
from ..files.class_colours import from_hex
from ..pipeline import Picture
from ..pipeline.batch.folder_tables import OBJECTS, SUMMARY, FolderTables
from ..pipeline.batch.inputs import Item, Partners
from ..pipeline.batch.receipts import checksum, digest
from ..pipeline.job import Done, Step, picture_record
from ..pipeline.outputs import write_outline_shapes
from ..pipeline.picture import FrameIndex
from ..pipeline.run import Resources, save_frames, stored_labels
from . import scoring
from .analysis import SCRATCH, Analysis, Child
from .check import Drawn, write_check
from .corrections import corrected, store_corrections
from .features.prepared import Prepared
from .model.model import Model
from .summary import classes_after_edit, summary_columns

SUFFIXES = (".tif", ".ome.zarr")  # of the labels
CHILDREN, REGIONS = "children.csv", "regions.csv"
CHECK, ERRORS, GEOJSON, ROIS = "check.png", "errors.png", "objects.geojson", "objects.zip"
CALL_COLOURS = {"positive": "#ff3b4e", "negative": "#3d9bff", "unknown": "#bbbbbb"}
MOST_CHILDREN = 8

CHILD_COLOURS = ("#ffffff", "#00ffd0", "#ffee00", "#ff80ff")


def label_kinds(suffix: str) -> list[str]:
    """Of all the label files that an image may get, the classes and the objects first."""
    children = ["children", *(f"children{n}" for n in range(2, MOST_CHILDREN + 1))]
    return [name + suffix for name in ("classes", "objects", "cells", "regions", *children)]


def folder_tables(folder: Path) -> FolderTables:
    firsts, results = zip(*(label_kinds(suffix)[:2] for suffix in SUFFIXES), strict=True)
    return FolderTables(folder, (OBJECTS, SUMMARY, CHILDREN, REGIONS), firsts, results)


@dataclass(frozen=True)
class Classifying:
    """A `Job`. `extras` are the kinds of outlines that are asked for."""

    analysis: Analysis
    tables: FolderTables
    suffix: str
    extras: Sequence[str] = ()
    regions: Partners | Model | None = None
    truths: Partners | None = None

    def steps(self, item: Item, picture: Picture, resources: Resources) -> list[Step]:
        return _Work(self, item, picture, resources).steps()

    def done(self, item: Item, written: list[Path]) -> Done:
        rows = self.tables.rows(item.base)
        names = [*self.analysis.names.values(), *(child.name for child in self.analysis.children)]
        counts = {x: sum(int(row[f"count_{x}"]) for row in rows) for x in names}
        worst = max(rows, key=lambda row: float(row["doubt"]))
        specks = sum(int(row["specks"]) for row in rows)
        share = rows[0].get(PERCENT) if len(rows) == 1 else None
        return Done(
            written,
            counts,
            worst["warning"],
            float(worst["doubt"]),
            specks,
            float(share) if share else None,
        )


class _Work:
    """That on one image. Each step reads what it needs from the files, which a user may edit."""

    def __init__(
        self, job: Classifying, item: Item, picture: Picture, resources: Resources
    ) -> None:
        self.job, self.item, self.picture, self.resources = job, item, picture, resources
        self.analysis, self.model = job.analysis, job.analysis.model
        self.classes, self.objects, self.cells, self.regions, *self.children = map(
            item.output, label_kinds(job.suffix)
        )
        self._first = self.analysis.prepare(picture.frame(picture.frames()[0]))
        self._read: dict[Path, Any] = {}
        self._record = picture_record(
            picture, {"channels": picture.channel_names, "tile": resources.tile}
        )
        self._corrections = self.model.corrections_of(self._record["fingerprints"]["source"])
        self._of_classes = self._record_of(self.model, "classes")
        if self._corrections:
            plain, arrays = store_corrections(self._corrections, "")
            self._of_classes["corrections"] = digest(plain, list(map(zlib.crc32, arrays.values())))
        truths = job.truths.of(item) if job.truths else []
        self._truth = item.partner("truth", truths) if truths else None
        self._drawn_regions = None
        if isinstance(job.regions, Partners):
            self._drawn_regions = item.partner("regions", job.regions.of(item))

    def steps(self) -> list[Step]:
        analysis, assay, found = self.analysis, self.analysis.assay, [self.classes, self.objects]
        of_classes = self._of_classes
        chosen = {
            "objects": [*analysis.names.values()],
            "split": analysis.split,
            "min_pixels": analysis.min_pixels,
        }
        if inner := [child.name for child in analysis.children if child.model is None]:
            chosen["children"] = inner
        of_objects = of_classes | {"role": "objects"} | chosen
        classify = partial(self._classify, analysis, of_classes)
        steps = [
            Step(self.classes, classify, of_classes, is_costly=True),
            Step(
                self.objects, partial(self._find_objects, of_objects), of_objects, [self.classes],
                is_costly=True, follow_edit=self._follow_objects,
            ),
        ]  # fmt: skip
        steps += self._further_labels()
        labels = [step.path for step in steps if step.write is not None]
        files = {"regions": self._drawn_regions, "truth": self._truth}
        measured = {"stains": assay.stains, "positive": assay.positive}
        measured |= {name: checksum(path) for name, path in files.items() if path}
        measured = {name: value for name, value in measured.items() if value}
        names = {"name": self.item.name, "fields": self.item.fields}
        rows = self.job.tables.part(self.item.base)
        output = self.item.output
        return [
            *steps,
            Step(rows, self._keep_rows, measured | names, labels, is_cache=True),
            Step(output(CHECK), self._draw_check, measured, labels),
            Step(output(ERRORS), self._draw_errors if self._truth else None, measured, found),
            *(
                Step(output(x), self._draw_shapes, measured, labels, is_asked=x in self.job.extras)
                for x in (GEOJSON, ROIS)
            ),
        ]

    def _further_labels(self) -> Iterator[Step]:
        """Those of the cells, the regions and the children. What is not asked for is removed."""
        assay, by_model = self.analysis.assay, self.job.regions
        record = self._record | {"role": "cells", "expand": assay.expand, "body": assay.body}
        grow = partial(self._grow, record) if assay.has_cells else None
        yield Step(self.cells, grow, record, [self.classes, self.objects])
        if isinstance(by_model, Model):
            record = self._record_of(by_model, "classes")
            regions = Analysis(by_model, assay, by_model.classes)
            yield Step(self.regions, partial(self._classify, regions, record), record)
        else:
            yield Step(self.regions, None)
        for path, child in zip(self.children, self.analysis.children, strict=False):
            record = self._record_of(child.model or self.model, "objects") | {
                "objects": [child.name]
            }
            needs = [] if child.model else [self.classes]
            yield Step(path, partial(self._find_children, child, record), record, needs)
        yield from (Step(path, None) for path in self.children[len(self.analysis.children) :])

    def _record_of(self, model: Model, role: str) -> dict[str, Any]:
        looks = [
            {"value": x, "name": model.names[x], "colour": model.colours[x]} for x in model.classes
        ]
        return {"role": role, "model": model.digest, **self._record, "classes": looks}

    def _labels(self, path: Path) -> Any:
        if path not in self._read:
            self._read[path] = stored_labels(path, self.picture)
        return self._read[path]

    def _image(self, analysis: Analysis, index: FrameIndex) -> Prepared:
        """The first frame is described once for all steps."""
        is_kept = analysis is self.analysis and not any(index)
        return self._first if is_kept else analysis.prepare(self.picture.frame(index))

    def _save(
        self,
        path: Path,
        record: dict[str, Any],
        resources: Resources,
        progress: Progress,
        label: Callable[[FrameIndex, Resources, Progress], Any],
    ) -> None:
        """Write `label` of each frame. In tiles, it is the writing that takes the time."""
        share = 0.3 if resources.in_tiles(self.picture, SCRATCH) else 0.95
        frames = (label(*x) for x in resources.each_frame(self.picture, stage(progress, 0, share)))
        last = stage(progress, share, 1)
        save_frames(
            path,
            self.picture,
            frames,
            record,
            overwrite=True,
            workers=resources.workers,
            progress=last,
        )
        self._read.pop(path, None)

    def _classify(
        self,
        analysis: Analysis,
        record: dict[str, Any],
        path: Path,
        resources: Resources,
        progress: Progress,
    ) -> None:
        def classes(index: FrameIndex, own: Resources, report: Progress) -> Any:
            return analysis.classes(self._image(analysis, index), own, report)

        self._save(path, record, resources, progress, classes)

    def _find_objects(
        self, record: dict[str, Any], path: Path, resources: Resources, progress: Progress
    ) -> None:
        analysis, numbering, amended = self.analysis, _Numbering(), {}

        def objects(index: FrameIndex, own: Resources, report: Progress) -> Any:
            classes = self._labels(self.classes)[index]
            labels, count = analysis.objects(self._image(analysis, index), classes, own, report)
            if corrections := [x for x in self._corrections if x.frame == index]:
                classes = np.asarray(classes)
                labels, kinds = corrected(
                    analysis.with_classes(classes, np.asarray(labels)), corrections
                )
                amended[index] = analysis.following(classes, labels, np.append(0, kinds)[labels])
                count = len(kinds)
            return numbering.next(labels, count)

        with _off_the_cluster(resources):
            self._save(path, record, resources, progress, objects)
            if amended:
                self._amend_classes(lambda index, classes: amended.get(index, classes))

    def _follow_objects(self) -> None:
        def follow(index: FrameIndex, classes: Any) -> Any:
            objects = self._labels(self.objects)[index]
            return classes_after_edit(self.analysis, self.picture.frame(index), classes, objects)

        with _off_the_cluster(self.resources):
            self._amend_classes(follow)

    def _amend_classes(self, amend: Callable[[FrameIndex, Any], Any]) -> None:
        before = self._labels(self.classes)
        self._save(
            self.classes,
            self._of_classes,
            self.resources,
            ignore,
            lambda index, *_: amend(index, before[index]),
        )

    def _grow(
        self, record: dict[str, Any], path: Path, resources: Resources, progress: Progress
    ) -> None:
        def cells(index: FrameIndex, own: Resources, _: Progress) -> Any:
            classes, objects = (self._labels(x)[index] for x in (self.classes, self.objects))
            return self.analysis.cells(self.picture.frame(index), classes, objects, own)

        with _off_the_cluster(resources):
            self._save(path, record, resources, progress, cells)

    def _find_children(
        self,
        child: Child,
        record: dict[str, Any],
        path: Path,
        resources: Resources,
        progress: Progress,
    ) -> None:
        analysis, numbering, source = self.analysis.of_child(child), _Numbering(), self.classes
        if child.model is not None and resources.in_tiles(self.picture, SCRATCH):
            assert resources.checkpoint is not None
            source = resources.checkpoint / f"classes{SUFFIXES[1]}"
            self._classify(analysis, record, source, resources, stage(progress, 0, 0.7))

        def objects(index: FrameIndex, own: Resources, report: Progress) -> Any:
            image = self._image(analysis, index)
            is_stored = child.model is None or source != self.classes
            classes = self._labels(source)[index] if is_stored else analysis.classes(image, own)
            return numbering.next(*analysis.objects(image, classes, own, report))

        with _off_the_cluster(resources):
            self._save(path, record, resources, stage(progress, 0.7, 1), objects)

    @cached_property
    def _found(self) -> Found:
        analysis, by_model, regions = self.analysis, self.job.regions, []
        if isinstance(by_model, Model):
            regions = [Regions(self._labels(self.regions), by_model.names)]
        elif self._drawn_regions is not None:
            regions = read_regions(self._drawn_regions, self.picture)
        children = zip(analysis.children, self.children, strict=False)
        return Found(
            objects=self._labels(self.objects),
            names=analysis.names,
            classes=self._labels(self.classes),
            cells=self._labels(self.cells) if analysis.assay.has_cells else None,
            children={child.name: self._labels(path) for child, path in children},
            regions=regions,
        )

    @cached_property
    def _true_objects(self) -> Any:
        return self._truth and scoring.read_truth(self._truth, self.picture)

    @cached_property
    def _tables(self) -> Tables:
        frames = []
        with _off_the_cluster(self.resources):
            for index, own, _ in self.resources.each_frame(self.picture, ignore):
                found, image = (
                    self._found.frame(self.picture, index),
                    self._image(self.analysis, index),
                )
                tables = measure_frame(self.picture.frame(index), found, self.analysis.assay, own)
                truth = self._true_objects[index] if self._truth else None
                more = summary_columns(self.analysis, image, found, tables.objects, truth)
                frames.append(tables._replace(summary=tables.summary | more))
        tables = join_tables(self.picture, frames)
        last = {"rule": self.analysis.assay.positive, "model": f"m{self.model.digest[:7]}"}
        count = self.picture.frame_count
        return tables._replace(
            summary=tables.summary | {x: np.full(count, y) for x, y in last.items() if y}
        )

    def _keep_rows(self, *_: object) -> None:
        self.job.tables.forget(self.item)
        kinds = zip((OBJECTS, SUMMARY, CHILDREN, REGIONS), self._tables, strict=True)
        self.job.tables.keep(self.item, {kind: as_written(x) for kind, x in kinds if x is not None})

    def _draw_check(self, path: Path, *_: object) -> None:
        table, found, model = self._tables.objects, self._found, self.model
        looks = {name: model.colours[value] for value, name in self.analysis.names.items()}
        kinds = table["class"]
        if POSITIVE in table:
            looks, kinds = CALL_COLOURS, call_names(table[POSITIVE])
        order = np.argsort(table["label"], kind="stable")
        ids, colours = table["label"][order], [looks[kind] for kind in kinds[order].tolist()]
        counts = {name: int((kinds == name).sum()) for name in looks}
        legend = [
            (looks[x], f"{x}: {n:,} in all") for x, n in counts.items() if n or x != "unknown"
        ]
        layers = [Drawn(x.labels, np.ones(1), ["#00e070"], is_bold=False) for x in found.regions]
        layers += [Drawn(found.cells, ids, colours, is_bold=False)] * (found.cells is not None)
        for number, (name, labels) in enumerate(found.children.items()):
            colour = CHILD_COLOURS[number % len(CHILD_COLOURS)]
            layers.append(Drawn(labels, np.ones(1), [colour], is_bold=False))
            legend.append((colour, f"{name}: {table[f'count_{name}'].sum():,} in cells"))
        with _off_the_cluster(self.resources):
            write_check(path, self.picture, [*layers, Drawn(found.objects, ids, colours)], legend)

    def _draw_errors(self, path: Path, *_: object) -> None:
        with _off_the_cluster(self.resources):
            scoring.write_errors(path, self.picture, self._found.objects, self._true_objects)

    def _draw_shapes(self, path: Path, _: Resources, progress: Progress) -> None:
        table, found = self._tables.objects, self._found
        palette = {name: from_hex(self.model.colours[x]) for x, name in self.analysis.names.items()}
        colours = np.array([palette[name] for name in table["class"].tolist()], int).reshape(-1, 3)
        options: dict[str, Any] = {"classes": {"class": table["class"], "colour": colours}}
        labels, nuclei = (
            (found.objects, None) if found.cells is None else (found.cells, found.objects)
        )
        with _off_the_cluster(self.resources):
            write_outline_shapes(
                path, self.picture, labels, table, nuclei, progress=progress, **options
            )


class _Numbering:
    """Numbers go on from frame to frame, as they are no tracks."""

    def __init__(self) -> None:
        self._total = 0

    def next(self, labels: Any, count: int) -> Any:
        before, self._total = self._total, self._total + count
        return labels + (labels > 0) * np.int32(before) if before else labels


def call_names(calls: np.ndarray) -> np.ndarray:
    """The key of `CALL_COLOURS` for each value of the column `positive`."""
    return np.select([calls == 1, calls == 0], ["positive", "negative"], "unknown")


def as_written(table: Mapping[str, Any]) -> dict[str, Any]:
    """A table whose calls read 1 and 0, and not 1.0 and 0.0."""
    calls = [None if math.isnan(x) else int(x) for x in table.get(POSITIVE, ())]
    return {**table, POSITIVE: calls} if POSITIVE in table else dict(table)


@contextmanager
def _off_the_cluster(resources: Resources) -> Iterator[None]:
    """What reads the outputs stays here, as a cluster's workers need not see them."""
    if not resources.on_cluster:
        yield
        return
    import dask

    with dask.config.set(scheduler="threads"):
        yield
