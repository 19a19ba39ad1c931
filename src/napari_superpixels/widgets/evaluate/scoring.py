"""What the tabs that score a layer share: tables that know when they are stale, and a CSV."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import Container, Widget
from napari.layers import Labels

from ...comparison.runs import Row, as_columns
from ...core.metrics import Metric
from ...core.progress import Progress
from ...core.typing import Array
from ...files import write_csv
from ..common import BackgroundTask
from ..common.forms import Form, ask_path, side_by_side
from ..common.pickers import LayerPicker
from ..layers.geometry import LayerIndex, blank, go_to_frame
from ..layers.label_frames import LabelFrames
from ..layers.live import EditWatcher, LiveLayer
from ..layers.looks import label_colours
from ..layers.metadata import inherited
from .reference import FrameCase, Reference
from .tables import FrameTable, ScoreTable


@dataclass
class Scored:
    """The scores of a layer, as a worker gathers them. Frames that are left out have no row."""

    frames: LabelFrames
    targets: list[LayerIndex] = field(default_factory=list)  # of the frame of each row
    rows: list[Row] = field(default_factory=list)
    summary: Row = field(default_factory=dict)  # of all rows. Its "image" says what it is
    errors: dict[str, Any] = field(default_factory=dict)  # the data of each layer of errors
    notes: list[str] = field(default_factory=list)

    def add(self, frame: FrameCase, scores: Row, errors: Mapping[str, Array]) -> None:
        self.targets.append(frame.target)
        self.rows.append({"image": frame.picture.name, **scores})
        for name, pixels in errors.items():
            if name not in self.errors:
                self.errors[name] = blank(self.frames.shape, np.uint8)
            self.errors[name][frame.unpadded] = pixels

    def at(self, target: LayerIndex) -> dict[str, float]:
        row = self.rows[self.targets.index(target)] if target in self.targets else {}
        return {key: value for key, value in row.items() if key != "image"}


Scorer = Callable[[Scored, list[FrameCase], Progress], None]


class ScoringTab(Container[Widget]):
    """Scores the layer in `picker`. `scores` are those of the frame shown; `scored` has all."""

    def __init__(
        self,
        reference: Reference,
        glossary: Mapping[str, Metric],
        picker: LayerPicker,
        *more: Widget,
    ) -> None:
        self._reference, self._viewer = reference, reference.viewer
        self.picker, self._glossary = picker, glossary
        self.errors = defaultdict[str, LiveLayer](partial(LiveLayer, self._viewer))
        self.scores: dict[str, float] = {}
        self.scored: Scored | None = None
        self._shown: LayerIndex = ()
        self.job = BackgroundTask(self._viewer)
        self.run = self.job.button("Evaluate", self._evaluate)
        self.export = self.job.button("Save as CSV…", self._ask_to_save)
        self.table, self.frame_table = ScoreTable(glossary), FrameTable(glossary)
        buttons = side_by_side(self.run, self.export)
        super().__init__(widgets=[Form([picker, *more]), buttons, self.job], labels=False)
        self.native.layout().insertWidget(2, self.table)
        self.native.layout().insertWidget(3, self.frame_table, stretch=1)

        self._edits = [EditWatcher(self._viewer, self._outdate) for _ in range(2)]
        for choice in (reference.unlabelled, reference.one_frame):
            choice.changed.connect(self._outdate)
        for layers in (picker, reference.truth):
            layers.changed.connect(self._on_layers)
        self.frame_table.cellClicked.connect(lambda row, _: self._go_to_row(row))
        self._viewer.dims.events.point.connect(self._on_slider)
        self._viewer.layers.events.inserted.connect(self._avoid_truth, position="last")
        self._on_layers()

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write a row for each frame and their summary or, of a lone frame, for each score."""
        assert self.scored is not None
        metrics = [self._glossary[key] for key in self.scores]
        columns: dict[str, list[Any]] = {
            "key": list(self.scores),
            "metric": [metric.title for metric in metrics],
            "value": list(self.scores.values()),
            "better": [metric.better for metric in metrics],
            "meaning": [metric.meaning for metric in metrics],
        }
        if self.scored.frames.picture.frame_count > 1:
            columns = as_columns([*self.scored.rows, self.scored.summary])
        write_csv(path, columns, overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")

    def _prepare(self, layer: Labels | None) -> tuple[LabelFrames, Scorer]:
        """The layer's frames, and the work of scoring them, which touches no widget."""
        raise NotImplementedError

    def _error_colours(self, name: str) -> dict[int, str]:
        raise NotImplementedError

    def _evaluate(self) -> None:
        layer, reference = self.picker.value, self._reference
        if layer is not None and layer is reference.truth.value:
            raise ValueError("The ground truth must be another layer than the one to score.")
        frames, score = self._prepare(layer)
        self._shown = frames.shown(self._viewer, layer)
        cases = reference.cases(frames.picture, frames.shape, frames.all(), self._shown)

        def work(progress: Progress) -> Scored:
            score(scored := Scored(frames), cases, progress)
            if len(scored.rows) < len(cases):
                scored.notes.append(
                    f"{len(scored.rows)} of {len(cases)} frames are scored. The others have no "
                    "labels or no truth."
                )
            return scored

        layers = [layer, reference.truth.value, *reference.image.layers]
        self.job.start(work, self._show_scored, message="Scoring…", layers=layers)

    def _show_scored(self, scored: Scored) -> None:
        layer = self.picker.value
        for name, pixels in scored.errors.items():
            colours = label_colours(self._error_colours(name))
            style: dict[str, Any] = {"name": name, "colormap": colours, "opacity": 0.8}
            errors = self.errors[name].show(
                "labels", pixels, layer, inherited(layer, "errors"), **style
            )
            errors.visible = True
        self.scored = scored
        if len(scored.rows) > 1:
            self.frame_table.show_rows([*scored.rows, scored.summary])
        self._show_frame(scored)

    def _show_frame(self, scored: Scored) -> None:
        self._shown = scored.frames.shown(self._viewer, self.picker.value)
        self.scores = scored.at(self._shown)
        columns = {"Value" if scored.frames.picture.frame_count == 1 else "Frame": self.scores}
        if len(scored.rows) > 1:
            columns[scored.summary["image"].capitalize()] = scored.summary
            if self._shown in scored.targets:
                self.frame_table.selectRow(scored.targets.index(self._shown))
        self.table.show_scores(columns)
        self.table.setEnabled(True)
        self.export.enabled = True
        self.job.say(" ".join(scored.notes))

    def _on_slider(self) -> None:
        scored = self.scored
        if scored and scored.frames.shown(self._viewer, self.picker.value) != self._shown:
            self._show_frame(scored)
            if self._reference.one_frame.value:
                self.job.guard(self._evaluate)()

    def _go_to_row(self, row: int) -> None:
        if self.scored is not None and row < len(self.scored.targets):
            go_to_frame(self._viewer, self.picker.value, self.scored.targets[row])

    def _avoid_truth(self) -> None:
        truth = self._reference.truth.value
        others = [layer for layer in self.picker.choices if layer is not truth]
        if truth is not None and self.picker.value is truth and others:
            self.picker.value = others[-1]

    def _on_layers(self) -> None:
        self._avoid_truth()
        truth = self._reference.truth.value
        self._edits[0].watch(self.picker.value)
        self._edits[1].watch(truth if isinstance(truth, Labels) else None)
        self._outdate()

    def _outdate(self) -> None:
        self.job.cancel()
        if self.scored is not None:
            self.job.say("These scores are out of date. Press Evaluate.")
        self.scored, self.export.enabled = None, False
        self.table.setEnabled(False)
        self.frame_table.hide()
        for live in self.errors.values():
            live.hide()

    def _ask_to_save(self) -> None:
        if path := ask_path(self.native, "scores.csv"):
            self.save(path, overwrite=True)
