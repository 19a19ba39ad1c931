"""The Superpixels tab: the scores of a layer of superpixels, and where it goes wrong."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, SpinBox
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from ... import comparison
from ...comparison import Row
from ...core import metrics
from ...core.progress import Progress
from ..layers.chooser import superpixels_picker
from ..layers.geometry import go_to_frame
from ..layers.label_frames import LabelFrames, label_letters
from ..layers.layout import LayerIndex, blank
from ..layers.live import LiveLayer
from ..layers.metadata import inherited, role
from .reference import FrameCase, Reference
from .scoring_tab import ScoringTab
from .tables import FrameTable

AUTO, BACKGROUND, ORDINARY = "automatic", "no superpixel", "a superpixel"
LEAKS, MISSED = "leaking pixels", "missed boundaries"
COLOURS = {LEAKS: "magenta", MISSED: "red"}


@dataclass
class Scored:
    """The scores of a layer. Frames with no superpixels or no truth have no row."""

    frames: LabelFrames
    indices: list[LayerIndex] = field(default_factory=list)  # of the frame of each row
    rows: list[Row] = field(default_factory=list)
    errors: dict[str, Any] = field(default_factory=dict)  # the data of each layer of errors
    notes: list[str] = field(default_factory=list)

    def at(self, frame: LayerIndex) -> dict[str, float]:
        row = self.rows[self.indices.index(frame)] if frame in self.indices else {}
        return {key: value for key, value in row.items() if key != "image"}

    def with_mean(self) -> list[Row]:
        return [*self.rows, {"image": "mean", **comparison.mean_figures(self.rows)}]


class Evaluate(ScoringTab):
    """The tab. `scores` are those of the frame shown, and `scored` has every frame's."""

    def __init__(self, reference: Reference) -> None:
        self.errors = {name: LiveLayer(reference.viewer) for name in COLOURS}
        self.scored: Scored | None = None
        self._shown: LayerIndex = ()
        self.superpixels = superpixels_picker(reference.viewer)
        self.zero = ComboBox(
            choices=[AUTO, BACKGROUND, ORDINARY],
            label="Label 0 is",
            tooltip="A mask leaves pixels at 0, but some tools count their superpixels from 0",
        )
        self.tolerance = SpinBox(
            value=metrics.TOLERANCE,
            label="Tolerance",
            tooltip="How many pixels apart two boundaries may lie and still match",
        )
        self.frame_table = FrameTable()
        super().__init__(reference, self.superpixels, metrics.METRICS, list(self.errors.values()))
        reference.more.extend([self.zero, self.tolerance])
        self.native.layout().insertWidget(3, self.frame_table, stretch=100)

        for choice in (self.zero, self.tolerance, reference.one_frame, reference.choice):
            choice.changed.connect(self._outdate)
        self.frame_table.cellClicked.connect(lambda row, _: self._go_to_row(row))
        self._viewer.dims.events.point.connect(self._on_slider)

    def _on_layers(self) -> None:
        super()._on_layers()
        self._reference.follow(self.superpixels.value)

    def _outdate(self) -> None:
        super()._outdate()
        self.scored = None
        self.frame_table.hide()

    def _evaluate(self) -> None:
        layer, reference = self.superpixels.value, self._reference
        if layer is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        if layer is reference.truth.value:
            raise ValueError("The ground truth must be another layer than the superpixels.")
        image = replace(reference.image, depth=None)
        frames = LabelFrames(layer, label_letters(layer, reference.choice.layer), image)
        indices = dict(zip(frames.picture.frames(), frames.all(), strict=True))
        self._shown = self._frame_shown(frames)
        cases = reference.cases(frames.picture, frames.shape, indices, self._shown)
        zero = self.zero.value
        if zero == AUTO and role(layer) == "superpixels":
            zero = BACKGROUND
        self.job.start(
            partial(_score, frames, cases, zero, self.tolerance.value),
            partial(self._show_scored, layer),
            message="Scoring…",
            layers=[layer, reference.truth.value, *image.layers],
        )

    def _show_scored(self, layer: Labels, scored: Scored) -> None:
        for name, live in self.errors.items():
            if name in scored.errors:
                colours = DirectLabelColormap(color_dict={None: "transparent", 1: COLOURS[name]})
                style: dict[str, Any] = {"name": name, "colormap": colours, "opacity": 0.9}
                live.show("labels", scored.errors[name], layer, inherited(layer, "errors"), **style)
            if live.layer is not None:
                live.layer.visible = name in scored.errors
        self.scored = scored
        if len(scored.rows) > 1:
            self.frame_table.show_rows(scored.with_mean())
        self._show_frame(scored)

    def _frame_shown(self, frames: LabelFrames) -> LayerIndex:
        return frames.at(self.superpixels.value.world_to_data(self._viewer.dims.point))

    def _show_frame(self, scored: Scored) -> None:
        self._shown = self._frame_shown(scored.frames)
        heading = "Value" if scored.frames.picture.frame_count == 1 else "This frame"
        columns = {heading: scored.at(self._shown)}
        if len(scored.rows) > 1:
            columns["Mean"] = scored.with_mean()[-1]
            if self._shown in scored.indices:
                self.frame_table.selectRow(scored.indices.index(self._shown))
        self._show(columns, scored.notes)

    def _on_slider(self) -> None:
        scored = self.scored
        if scored is None or self._frame_shown(scored.frames) == self._shown:
            return
        if self._reference.one_frame.value:
            self._show({"This frame": {}}, [])
            self.job.guard(self._evaluate)()
        else:
            self._show_frame(scored)

    def _go_to_row(self, row: int) -> None:
        if self.scored is not None and row < len(self.scored.indices):
            go_to_frame(self._viewer, self.superpixels.value, self.scored.indices[row])

    def _columns(self) -> dict[str, list[Any]]:
        if self.scored is None or self.scored.frames.picture.frame_count == 1:
            return super()._columns()
        return comparison.as_columns(self.scored.with_mean())


def _score(
    frames: LabelFrames, cases: list[FrameCase], zero: str, tolerance: int, progress: Progress
) -> Scored:
    scored, zeros, zero_is_scored = Scored(frames), 0, False
    for done, frame in enumerate(cases):
        progress(done / len(cases))
        labels = frames.labels(frame.own_part)
        if not labels.any() or (case := frame.read()) is None:
            continue
        background = 0 if zero == BACKGROUND else None
        if zero == AUTO:
            background = metrics.guess_background(labels)
        scores = comparison.score(labels, case, background=background, tolerance=tolerance)
        scored.indices.append(frame.target)
        scored.rows.append({"image": case.name, **scores})
        if background is None:
            zero_is_scored |= not labels.all()
        else:
            zeros += labels.size - int(np.count_nonzero(labels))
        if case.truths:
            if not scored.errors:
                scored.errors = {name: blank(frames.shape, np.uint8) for name in COLOURS}
            truths = list(case.truths)
            options: dict[str, Any] = {"mask": case.scored, "background": background}
            leaks = metrics.leaking_pixels(labels, truths, **options)
            missed = metrics.missed_boundaries(labels, truths, tolerance=tolerance, **options)
            scored.errors[LEAKS][frame.own_part] = leaks
            scored.errors[MISSED][frame.own_part] = missed
    if not scored.rows:
        raise ValueError("There is nothing to score: no superpixels, or no truth for them.")
    if len(scored.rows) < len(cases):
        scored.notes.append(
            f"{len(scored.rows)} of {len(cases)} frames are scored. The others have no "
            "superpixels or no truth."
        )
    if zero_is_scored:
        scored.notes.append("Label 0 counts as a superpixel.")
    if zeros:
        scored.notes.append(f"The {zeros} pixels of label 0 are left out.")
    if not scored.errors:
        scored.notes.append("Choose a ground truth to score accuracy.")
    return scored
