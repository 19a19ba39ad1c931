"""The Superpixels tab: the scores of one layer of superpixels, and where it goes wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, SpinBox
from napari.utils.colormaps import DirectLabelColormap

from ...core import metrics
from ...core.typing import Array
from ..layers.chooser import superpixels_picker
from ..layers.label_frames import LabelFrames, label_letters
from ..layers.layout import blank
from ..layers.live import LiveLayer
from ..layers.metadata import inherited, role
from .reference import Reference
from .scoring_tab import ScoringTab

AUTO, BACKGROUND, ORDINARY = "automatic", "no superpixel", "a superpixel"
LEAKS, MISSED = "leaking pixels", "missed boundaries"
COLOURS = {LEAKS: "magenta", MISSED: "red"}


class Evaluate(ScoringTab):
    def __init__(self, reference: Reference) -> None:
        self.errors = {name: LiveLayer(reference.viewer) for name in COLOURS}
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
        options = [self.zero, self.tolerance]
        layers = list(self.errors.values())
        super().__init__(reference, self.superpixels, options, metrics.METRICS, layers)
        reference.choice.changed.connect(self._outdate)

    def _on_layers(self) -> None:
        super()._on_layers()
        self._reference.follow(self.superpixels.value)

    def _evaluate(self) -> None:
        layer, reference = self.superpixels.value, self._reference
        if layer is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        if layer is reference.truth.value:
            raise ValueError("The ground truth must be another layer than the superpixels.")
        image = replace(reference.image, depth=None)
        frames = LabelFrames(layer, label_letters(layer, next(iter(image.layers), None)), image)
        frame = frames.at(layer.world_to_data(self._viewer.dims.point))
        read_truth = reference.truth_reader(frames.shape, frame)
        zero, tolerance = self.zero.value, self.tolerance.value
        if zero == AUTO and role(layer) == "superpixels":
            zero = BACKGROUND

        def work(progress: Any) -> tuple[dict[str, float], dict[str, Array], list[str]]:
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
            return scores, errors, notes

        def show(result: tuple[dict[str, float], dict[str, Array], list[str]]) -> None:
            scores, errors, notes = result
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
            self._show(scores, notes)

        layers = [layer, reference.truth.value, *image.layers]
        self.job.start(work, show, message="Scoring…", layers=layers)


def _note_on_zero(labels: Array, background: int | None) -> list[str]:
    zeros = labels.size - np.count_nonzero(labels)
    if not zeros:
        return []
    if background is None:
        return ["Label 0 counts as a superpixel."]
    return [f"The {zeros} pixels of label 0 are left out."]
