"""One image's classes, objects, cells, regions and children, each as a step that writes a file."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.progress import Progress, ignore, stage
from ...pipeline import Picture
from ...pipeline.batch.receipts import digest
from ...pipeline.job import Step, picture_record
from ...pipeline.picture import FrameIndex
from ...pipeline.run import Resources, save_frames, stored_labels
from ..analysis import SCRATCH, Analysis, Child
from ..corrections import corrected, store_corrections
from ..model import Model
from ..prepared import Prepared
from .summary import classes_after_edit

SUFFIXES = (".tif", ".ome.zarr")
MOST_CHILDREN = 8


def label_kinds(suffix: str) -> list[str]:
    """Of all the label files that an image may get, the classes and the objects first."""
    children = ["children", *(f"children{n}" for n in range(2, MOST_CHILDREN + 1))]
    return [name + suffix for name in ("classes", "objects", "cells", "regions", *children)]


class LabelFiles:
    """Each step reads what it needs from the others' files, which a user may have edited."""

    def __init__(
        self,
        analysis: Analysis,
        picture: Picture,
        paths: Sequence[Path],
        region_model: Model | None,
        resources: Resources,
    ) -> None:
        self.analysis, self.model, self.picture = analysis, analysis.model, picture
        self.classes, self.objects, self.cells, self.regions, *self.children = paths
        self.resources, self._region_model = resources, region_model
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

    def steps(self) -> list[Step]:
        analysis = self.analysis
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
        return [*steps, *self._further_labels()]

    def _further_labels(self) -> Iterator[Step]:
        """Those of the cells, the regions and the children. What is not asked for is removed."""
        assay, by_model = self.analysis.assay, self._region_model
        record = self._record | {"role": "cells", "expand": assay.expand, "body": assay.body}
        grow = partial(self._grow, record) if assay.has_cells else None
        yield Step(self.cells, grow, record, [self.classes, self.objects])
        if by_model is not None:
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

    def read(self, path: Path) -> Any:
        """The labels in one of the files, in the picture's shape."""
        if path not in self._read:
            self._read[path] = stored_labels(path, self.picture)
        return self._read[path]

    def image(self, analysis: Analysis, index: FrameIndex) -> Prepared:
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
            return analysis.classes(self.image(analysis, index), own, report)

        self._save(path, record, resources, progress, classes)

    def _find_objects(
        self, record: dict[str, Any], path: Path, resources: Resources, progress: Progress
    ) -> None:
        analysis, numbering, amended = self.analysis, _Numbering(), {}

        def objects(index: FrameIndex, own: Resources, report: Progress) -> Any:
            classes = self.read(self.classes)[index]
            labels, count = analysis.objects(self.image(analysis, index), classes, own, report)
            if corrections := [x for x in self._corrections if x.frame == index]:
                classes = np.asarray(classes)
                labels, kinds = corrected(
                    analysis.with_classes(classes, np.asarray(labels)), corrections
                )
                amended[index] = analysis.following(classes, labels, np.append(0, kinds)[labels])
                count = len(kinds)
            return numbering.next(labels, count)

        with off_the_cluster(resources):
            self._save(path, record, resources, progress, objects)
            if amended:
                self._amend_classes(lambda index, classes: amended.get(index, classes))

    def _follow_objects(self) -> None:
        def follow(index: FrameIndex, classes: Any) -> Any:
            objects = self.read(self.objects)[index]
            return classes_after_edit(self.analysis, self.picture.frame(index), classes, objects)

        with off_the_cluster(self.resources):
            self._amend_classes(follow)

    def _amend_classes(self, amend: Callable[[FrameIndex, Any], Any]) -> None:
        before = self.read(self.classes)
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
            classes, objects = (self.read(x)[index] for x in (self.classes, self.objects))
            return self.analysis.cells(self.picture.frame(index), classes, objects, own)

        with off_the_cluster(resources):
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
            image = self.image(analysis, index)
            is_stored = child.model is None or source != self.classes
            classes = self.read(source)[index] if is_stored else analysis.classes(image, own)
            return numbering.next(*analysis.objects(image, classes, own, report))

        with off_the_cluster(resources):
            self._save(path, record, resources, stage(progress, 0.7, 1), objects)


class _Numbering:
    """Numbers go on from frame to frame, as they are no tracks."""

    def __init__(self) -> None:
        self._total = 0

    def next(self, labels: Any, count: int) -> Any:
        before, self._total = self._total, self._total + count
        return labels + (labels > 0) * np.int32(before) if before else labels


@contextmanager
def off_the_cluster(resources: Resources) -> Iterator[None]:
    """What reads the outputs stays here, as a cluster's workers need not see them."""
    if not resources.on_cluster:
        yield
        return
    import dask

    with dask.config.set(scheduler="threads"):
        yield
