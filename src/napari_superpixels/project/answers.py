"""What a model makes of one frame, kept so that each change repeats only the stages it must."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..assay.measuring import measure_frame
from ..classify import Prepared
from ..classify.analysis import CELLS, CLASSES, OBJECTS, Analysis, Frame, StageResult
from ..classify.corrections import Correction, Objects
from ..core.progress import Progress, stage
from ..core.typing import Array
from ..pipeline import Picture
from ..pipeline.measure import Table
from ..pipeline.picture import FrameIndex
from ..pipeline.tiles import Resources
from ..tiled.runs import Runs, pack
from .images import in_channels

_TABLES = "tables"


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
    is_rough: bool = False  # whether a finer one is to follow

    def labels(self) -> Array:
        return self.runs.unpack()

    def objects(self) -> Objects:
        """They are numbered from 1, also where the frames before had some."""
        labels, ids = self.labels(), self.table["label"]
        before = ids[0] - 1 if len(ids) else 0
        return Objects(np.where(labels > 0, labels - before, 0).astype(np.int32), self.classes)

    def after(self, count: int) -> "Answer":
        """With its numbers going on from those of so many objects."""
        table = {**self.table, "label": self.table["label"] + count}
        numbers = np.insert(table["label"], 0, 0).astype(np.int32)
        cells = self.cells and self.cells.renumbered(numbers)
        return self._replace(runs=self.runs.renumbered(numbers), cells=cells, table=table)


class FrameWork:
    """A cache of the stages for one frame. Each result is kept with all that it was made from."""

    def __init__(self, picture: Picture, index: FrameIndex) -> None:
        self.frame, self._index = picture.frame(index), index
        self.image: Prepared | None = None  # its description, which is large
        self.uncertainty: Array | None = None
        self._keys: dict[str, Any] = {}
        self._labels: dict[str, dict[str, Runs]] = {}  # a stage's own, and any that it amends
        self._answer: Answer | None = None

    def prepared(self, channels: Sequence[str] | None) -> Prepared:
        """The frame to teach on and to classify, in these channels or all."""
        names = tuple(channels or self.frame.channel_names)
        if self.image is None or self.image.picture.channel_names != names:
            self.image = Prepared(in_channels(self.frame, names))
        return self.image

    def answer(
        self,
        analysis: Analysis,
        image: Prepared,
        corrections: Sequence[Correction],
        is_in_view: bool,
        progress: Progress,
    ) -> Answer:
        frame = Frame(self._index, self.frame, image)
        stages = analysis.stages([x for x in corrections if x.frame == self._index])
        if is_in_view and self.uncertainty is None:
            self._keys.pop(CLASSES, None)
        packed: dict[str, Runs] = {}
        fresh: dict[str, Array] = {}

        def labels(name: str) -> Array:
            if name not in fresh:
                fresh[name] = packed[name].unpack()
            return fresh[name]

        for name, needs, options, make in stages:
            key = options, [self._keys[need] for need in needs]
            if self._keys.get(name) != key:
                report = stage(progress, 0, 0.7) if name == CLASSES else stage(progress, 0.8, 0.8)
                result = make(frame, {need: labels(need) for need in needs}, Resources(), report)
                fresh |= self._keep(name, key, result, is_in_view)
            elif CLASSES in self._labels[name]:
                fresh.pop(CLASSES, None)
            packed |= self._labels[name]

        assay = replace(analysis.assay, positive=None, keep=None, by=None)
        tables_key = assay, [self._keys[made.name] for made in stages]
        if self._answer is None or self._keys[_TABLES] != tables_key:
            progress(0.8)
            found = {name: labels(name) for name in packed}
            self._answer = self._measured(replace(analysis, assay=assay), frame, found, packed)
            self._keys[_TABLES] = tables_key
        return self._answer._replace(uncertainty=self.uncertainty)

    def _keep(self, name: str, key: Any, result: StageResult, is_in_view: bool) -> dict[str, Array]:
        made = {name: np.asarray(result.labels)}
        if result.classes is not None:
            made[CLASSES] = result.classes
        self._keys[name] = key
        self._labels[name] = {kind: self._packed(labels) for kind, labels in made.items()}
        if result.uncertainty is not None:
            self.uncertainty = (255 * result.uncertainty).astype(np.uint8) if is_in_view else None
        return made

    def _measured(
        self, analysis: Analysis, frame: Frame, labels: dict[str, Array], packed: dict[str, Runs]
    ) -> Answer:
        found = analysis.found(labels)
        tables = measure_frame(
            self.frame, found, analysis.assay, Resources(), with_background=False
        )
        table = tables.objects
        values = {name: value for value, name in analysis.names.items()}
        children = None
        if found.children:
            kinds = np.zeros(self.frame.shape, np.int32)
            for number, objects in enumerate(found.children.values(), 1):
                kinds[objects > 0] = number
            children = self._packed(kinds)
        return Answer(
            frame=self._index,
            runs=packed[OBJECTS],
            classes=np.array([values[name] for name in table["class"].tolist()], int),
            table=table,
            cells=packed.get(CELLS),
            children=children,
            warning=analysis.doubt(frame, found, table)[1],
        )

    def _packed(self, labels: Array) -> Runs:
        return pack(labels, tuple((0, length) for length in self.frame.shape))
