"""The job of ``superpixels classify``: an image's rows, and what is drawn from its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...assay import Found, Regions, Tables, read_regions
from ...assay.measuring import PERCENT, POSITIVE, as_written, join_tables, measure_frame
from ...assay.rule import CALL_COLOURS, call_names
from ...core.progress import Progress, ignore
from ...files.class_colours import from_hex
from ...pipeline import Picture
from ...pipeline.batch.folder_tables import OBJECTS, SUMMARY, FolderTables
from ...pipeline.batch.inputs import Item, Partners
from ...pipeline.batch.receipts import checksum
from ...pipeline.job import Done, Step
from ...pipeline.outputs import write_outline_shapes
from ...pipeline.run import Resources
from ..analysis import Analysis
from ..model import Model
from . import scoring
from .check import Drawn, write_check
from .label_files import SUFFIXES, LabelFiles, label_kinds, off_the_cluster
from .summary import summary_columns

CHILDREN, REGIONS = "children.csv", "regions.csv"
CHECK, ERRORS, GEOJSON, ROIS = "check.png", "errors.png", "objects.geojson", "objects.zip"

CHILD_COLOURS = ("#ffffff", "#00ffd0", "#ffee00", "#ff80ff")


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
    """That on one image."""

    def __init__(
        self, job: Classifying, item: Item, picture: Picture, resources: Resources
    ) -> None:
        self.job, self.item, self.picture, self.resources = job, item, picture, resources
        self.analysis, self.model = job.analysis, job.analysis.model
        paths = list(map(item.output, label_kinds(job.suffix)))
        by_model = job.regions if isinstance(job.regions, Model) else None
        self._files = LabelFiles(job.analysis, picture, paths, by_model, resources)
        truths = job.truths.of(item) if job.truths else []
        self._truth = item.partner("truth", truths) if truths else None
        self._drawn_regions = None
        if isinstance(job.regions, Partners):
            self._drawn_regions = item.partner("regions", job.regions.of(item))

    def steps(self) -> list[Step]:
        assay, steps = self.analysis.assay, self._files.steps()
        found = [self._files.classes, self._files.objects]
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

    @cached_property
    def _found(self) -> Found:
        analysis, by_model, regions = self.analysis, self.job.regions, []
        if isinstance(by_model, Model):
            regions = [Regions(self._files.read(self._files.regions), by_model.names)]
        elif self._drawn_regions is not None:
            regions = read_regions(self._drawn_regions, self.picture)
        children = zip(analysis.children, self._files.children, strict=False)
        return Found(
            objects=self._files.read(self._files.objects),
            names=analysis.names,
            classes=self._files.read(self._files.classes),
            cells=self._files.read(self._files.cells) if analysis.assay.has_cells else None,
            children={child.name: self._files.read(path) for child, path in children},
            regions=regions,
        )

    @cached_property
    def _true_objects(self) -> Any:
        return self._truth and scoring.read_truth(self._truth, self.picture)

    @cached_property
    def _tables(self) -> Tables:
        frames = []
        with off_the_cluster(self.resources):
            for index, own, _ in self.resources.each_frame(self.picture, ignore):
                found, image = (
                    self._found.frame(self.picture, index),
                    self._files.image(self.analysis, index),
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
        with off_the_cluster(self.resources):
            write_check(path, self.picture, [*layers, Drawn(found.objects, ids, colours)], legend)

    def _draw_errors(self, path: Path, *_: object) -> None:
        with off_the_cluster(self.resources):
            scoring.write_errors(path, self.picture, self._found.objects, self._true_objects)

    def _draw_shapes(self, path: Path, _: Resources, progress: Progress) -> None:
        table, found = self._tables.objects, self._found
        palette = {name: from_hex(self.model.colours[x]) for x, name in self.analysis.names.items()}
        colours = np.array([palette[name] for name in table["class"].tolist()], int).reshape(-1, 3)
        options: dict[str, Any] = {"classes": {"class": table["class"], "colour": colours}}
        labels, nuclei = (
            (found.objects, None) if found.cells is None else (found.cells, found.objects)
        )
        with off_the_cluster(self.resources):
            write_outline_shapes(
                path, self.picture, labels, table, nuclei, progress=progress, **options
            )
