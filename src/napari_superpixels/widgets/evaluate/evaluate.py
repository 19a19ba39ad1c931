"""The Evaluate tab: the scores of one layer of superpixels, and where it goes wrong."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, PushButton, SpinBox, Widget
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from ...core import metrics
from ...core.grid.jit import Array
from ...files import write_csv
from ..common import BackgroundTask, ask_path
from ..layers.label_frames import LabelFrames, label_letters
from ..layers.layout import blank
from ..layers.live import EditWatcher, LiveLayer
from ..layers.metadata import inherited, role
from ..layers.pickers import superpixels_picker
from .reference import Reference
from .score_table import ScoreTable, score_columns

AUTO, BACKGROUND, ORDINARY = "automatic", "no superpixel", "a superpixel"
LEAKS, MISSED = "leaking pixels", "missed boundaries"
COLOURS = {LEAKS: "magenta", MISSED: "red"}


class Evaluate(Container[Widget]):
    """`scores` holds the figures on show."""

    def __init__(self, reference: Reference) -> None:
        self._reference, self._viewer = reference, reference.viewer
        self.scores: dict[str, float] = {}
        self.errors = {name: LiveLayer(self._viewer) for name in COLOURS}
        self.superpixels = superpixels_picker(self._viewer)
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
        self.run = PushButton(text="Evaluate")
        self.export = PushButton(text="Save as CSV…", enabled=False)
        self.job = BackgroundTask(self._viewer)
        self.table = ScoreTable()
        form: Container[Widget] = Container(widgets=[self.superpixels, self.zero, self.tolerance])
        form.margins = (0, 0, 0, 0)
        super().__init__(widgets=[form, self.run, self.job, self.export], labels=False)
        self.native.layout().insertWidget(3, self.table, stretch=1)

        self._edits = [EditWatcher(self._viewer, self._outdate) for _ in range(2)]
        for choice in (self.zero, self.tolerance, reference.images, reference.unlabelled):
            choice.changed.connect(self._outdate)
        self.superpixels.changed.connect(self._on_layers)
        reference.truth.changed.connect(self._on_layers)
        self.run.clicked.connect(self.job.guard(self._evaluate))
        self.export.clicked.connect(self.job.guard(self._ask))
        self._on_layers()

    def _on_layers(self) -> None:
        truth = self._reference.truth.value
        others = [layer for layer in self.superpixels.choices if layer is not truth]
        if truth is not None and self.superpixels.value is truth and others:
            self.superpixels.value = others[-1]
        self._edits[0].watch(self.superpixels.value)
        self._edits[1].watch(truth if isinstance(truth, Labels) else None)
        self._reference.follow(self.superpixels.value)
        self._outdate()

    def _outdate(self) -> None:
        self.job.cancel()
        if self.scores and self.table.isEnabled():
            self.table.setEnabled(False)
            self.job.say("These scores are out of date. Press Evaluate.")
        self.export.enabled = False
        for live in self.errors.values():
            live.hide()

    def _evaluate(self) -> None:
        layer, reference = self.superpixels.value, self._reference
        if layer is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        if layer is reference.truth.value:
            raise ValueError("The ground truth must be another layer than the superpixels.")
        image = replace(reference.image(), depth=None)
        frames = LabelFrames(layer, label_letters(layer, next(iter(image.layers), None)), image)
        frame = frames.at(layer.world_to_data(self._viewer.dims.point))
        read_truth = reference.truth_reader(frames.shape, frame)
        zero, tolerance = self.zero.value, self.tolerance.value
        if zero == AUTO and role(layer) == "superpixels":
            zero = BACKGROUND

        def work(progress: Any) -> tuple[dict[str, float], dict[str, Array], str]:
            labels, picture = frames.labels(frame), frames.picture_at(frame).loaded()
            truths, scored = read_truth()
            background = {BACKGROUND: 0, ORDINARY: None}.get(zero)
            if zero == AUTO:
                background = metrics.guess_background(labels)
            progress(0.1)
            options: dict[str, Any] = {"mask": scored, "background": background}
            scores = metrics.evaluate(
                labels,
                truths or None,
                picture.pixels if picture.channel_names else None,
                channel_axis=-1,
                tolerance=tolerance,
                spacing=picture.spacing,
                **options,
            )
            progress(0.6)
            errors = {}
            if truths:
                errors[LEAKS] = metrics.leaking_pixels(labels, truths, **options)
                errors[MISSED] = metrics.missed_boundaries(
                    labels, truths, tolerance=tolerance, **options
                )
            notes = ["These scores are of the frame shown."] * (len(frames.all()) > 1)
            notes += _note_on_zero(labels, background)
            notes += [] if truths else ["Choose a ground truth to score accuracy."]
            return scores, errors, " ".join(notes)

        def show(result: tuple[dict[str, float], dict[str, Array], str]) -> None:
            self.scores, errors, notes = result
            for name, live in self.errors.items():
                if name in errors:
                    data = blank(frames.shape, np.uint8)
                    data[frame] = errors[name]
                    colours = DirectLabelColormap(
                        color_dict={None: "transparent", 1: COLOURS[name]}
                    )
                    style: dict[str, Any] = {"name": name, "colormap": colours, "opacity": 0.9}
                    live.show("labels", data, layer, inherited(layer, "errors"), **style)
                if live.layer is not None:
                    live.layer.visible = name in errors
            self.table.show_scores(self.scores)
            self.table.setEnabled(True)
            self.export.enabled = True
            self.job.say(notes)

        layers = [layer, reference.truth.value, *reference.images.value]
        self.job.start(work, show, message="Scoring…", layers=layers)

    def _ask(self) -> None:
        if path := ask_path(self.native, "scores.csv"):
            self.save(path, overwrite=True)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the scores on show as CSV."""
        write_csv(path, score_columns(self.scores), overwrite=overwrite)
        self.job.say(f"Saved {path.name}.")


def _note_on_zero(labels: Array, background: int | None) -> list[str]:
    zeros = labels.size - np.count_nonzero(labels)
    if not zeros:
        return []
    if background is None:
        return ["Label 0 counts as a superpixel."]
    return [f"The {zeros} pixels of label 0 are left out."]
