"""What a model makes of one frame, kept so that each change repeats only what it must."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..assay import Assay, Found
from ..assay.measuring import measure_frame
from ..classify import Prepared
from ..classify.analysis import Analysis
from ..classify.corrections import Correction, Objects, corrected
from ..core.progress import Progress, stage
from ..core.typing import Array
from ..pipeline import Picture
from ..pipeline.measure import Table
from ..pipeline.picture import FrameIndex
from ..pipeline.run import Resources
from ..tiled.runs import Runs, pack


class Answer(NamedTuple):
    """One frame's objects after its corrections. `table` has a row for each, and no calls."""

    frame: FrameIndex
    runs: Runs
    classes: Array
    table: Table
    cells: Runs | None = None
    children: Runs | None = None  # 1 for those of the first kind, and so on
    warning: str = ""
    uncertainty: Array | None = None  # from 0 to 255; only for the frame that was asked for first

    def labels(self) -> Array:
        return self.runs.unpack()

    def objects(self) -> Objects:
        """They are numbered from 1, also where the frames before had some."""
        labels, before = self.labels(), self.table["label"][:1].sum() - 1
        return Objects(np.where(labels > 0, labels - before, 0).astype(np.int32), self.classes)

    def after(self, count: int) -> "Answer":
        """With its numbers going on from those of so many objects."""
        table = {**self.table, "label": self.table["label"] + count}
        numbers = np.insert(table["label"], 0, 0).astype(np.int32)
        cells = self.cells and self.cells.renumbered(numbers)
        return self._replace(runs=self.runs.renumbered(numbers), cells=cells, table=table)


class FrameWork:
    """The stages from one frame to its answer. Each is kept, with what it came from."""

    def __init__(self, picture: Picture, index: FrameIndex) -> None:
        self.frame, self._index = picture.frame(index), index
        self.image: Prepared | None = None  # its description, which is large
        self.uncertainty: Array | None = None
        self._kept: dict[str, tuple[Any, Any]] = {}

    def prepared(self, channels: Sequence[str] | None) -> Prepared:
        """The frame to teach on and to classify, in these channels or all."""
        names = tuple(channels or self.frame.channel_names)
        if self.image is None or self.image.picture.channel_names != names:
            self.image = Prepared(self.frame.select(names))
        return self.image

    def answer(
        self,
        analysis: Analysis,
        image: Prepared,
        corrections: Sequence[Correction],
        is_in_view: bool,
        progress: Progress,
    ) -> Answer:
        model, assay = analysis.model, replace(analysis.assay, positive=None, by=None)
        if self._is_outdated("classes", model) or (is_in_view and self.uncertainty is None):
            result = model.predict(image, progress=stage(progress, 0, 0.7))
            self._kept["classes"] = model, self._packed(result.classes)
            self.uncertainty = (255 * result.uncertainty).astype(np.uint8) if is_in_view else None
        key: Any = model, analysis.counted, analysis.children
        if self._is_outdated("objects", key):
            objects = analysis.objects(image, self._unpacked("classes"), Resources())[0]
            self._kept["objects"] = key, self._packed(objects)
        key = model, assay, [x for x in corrections if x.frame == self._index]
        if self._is_outdated("answer", key):
            progress(0.8)
            self._kept["answer"] = key, self._measured(analysis, assay, image, key[2])
        return self._kept["answer"][1]._replace(uncertainty=self.uncertainty)

    def _measured(
        self, analysis: Analysis, assay: Assay, image: Prepared, corrections: Sequence[Correction]
    ) -> Answer:
        frame, classes, resources = self.frame, self._unpacked("classes"), Resources()
        labels, kinds = corrected(
            analysis.with_classes(classes, self._unpacked("objects")), corrections
        )
        if corrections:
            classes = analysis.following(classes, labels, np.append(0, kinds)[labels])
        cells = analysis.cells(frame, classes, labels, resources) if assay.has_cells else None
        children, shown = {}, np.zeros(frame.shape, np.int32)
        for number, child in enumerate(analysis.children, 1):
            own, name = analysis.of_child(child), f"child {child.name}"
            if child.model is None or self._is_outdated(name, child.model):
                seen = own.prepare(frame) if child.model else image
                found = own.objects(
                    seen, own.classes(seen, resources) if child.model else classes, resources
                )
                self._kept[name] = child.model, self._packed(found[0])
            children[child.name] = self._unpacked(name)
            shown[children[child.name] > 0] = number
        found_here = Found(labels, analysis.names, classes, cells, children)
        table = measure_frame(frame, found_here, assay, resources).objects
        return Answer(
            frame=self._index,
            runs=self._packed(labels),
            classes=kinds,
            table=table,
            cells=None if cells is None else self._packed(cells),
            children=self._packed(shown) if children else None,
            warning=analysis.model.doubt([image], table["pixels"]).reason,
        )

    def _is_outdated(self, name: str, key: Any) -> bool:
        return name not in self._kept or self._kept[name][0] != key

    def _packed(self, labels: Array) -> Runs:
        return pack(labels, tuple((0, length) for length in self.frame.shape))

    def _unpacked(self, name: str) -> Array:
        return self._kept[name][1].unpack()
