"""The Superpixels tab: the scores of a layer of superpixels, and where it goes wrong."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, SpinBox
from napari.layers import Labels

from ...comparison.runs import mean_figures, score
from ...core import metrics
from ...core.progress import Progress
from ..layers.chooser import superpixels_picker
from ..layers.label_frames import LabelFrames, label_letters
from .reference import FrameCase, Reference
from .scoring import Scored, Scorer, ScoringTab

AUTO, BACKGROUND, ORDINARY = "automatic", "no superpixel", "a superpixel"
LEAKS, MISSED = "leaking pixels", "missed boundaries"


class ScoreSuperpixels(ScoringTab):
    def __init__(self, reference: Reference) -> None:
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
        super().__init__(reference, metrics.METRICS, superpixels_picker(reference.viewer))
        reference.more.extend([self.zero, self.tolerance])
        for choice in (self.zero, self.tolerance, reference.choice):
            choice.changed.connect(self._outdate)

    def _on_layers(self) -> None:
        super()._on_layers()
        self._reference.follow(self.picker.value)

    def _prepare(self, layer: Labels | None) -> tuple[LabelFrames, Scorer]:
        if layer is None:
            raise ValueError("There are no superpixels yet. Segment an image, or open labels.")
        letters = label_letters(layer, self._reference.choice.layer)
        frames = LabelFrames(layer, letters, replace(self._reference.image, depth=None))
        return frames, partial(_score, self.zero.value, self.tolerance.value)

    def _error_colours(self, name: str) -> dict[int, str]:
        return {1: "magenta" if name == LEAKS else "red"}


def _score(
    zero: str, tolerance: int, scored: Scored, cases: list[FrameCase], progress: Progress
) -> None:
    pixels_left_out, zero_is_scored = 0, False
    for done, frame in enumerate(cases):
        progress(done / len(cases))
        labels = scored.frames.labels(frame.unpadded)
        if not labels.any() or (case := frame.read()) is None:
            continue
        background = 0 if zero == BACKGROUND else None
        if zero == AUTO:
            background = scored.frames.background(labels)
        if background is None:
            zero_is_scored |= not labels.all()
        else:
            pixels_left_out += labels.size - int(np.count_nonzero(labels))
        errors = {}
        if truths := list(case.truths):
            where: dict[str, Any] = {"mask": case.scored, "background": background}
            errors[LEAKS] = metrics.leaking_pixels(labels, truths, **where)
            errors[MISSED] = metrics.missed_boundaries(labels, truths, tolerance=tolerance, **where)
        scored.add(frame, score(labels, case, background=background, tolerance=tolerance), errors)
    if not scored.rows:
        raise ValueError("There is nothing to score: no superpixels, or no truth for them.")
    scored.summary = {"image": "mean", **mean_figures(scored.rows)}
    if zero_is_scored:
        scored.notes.append("Label 0 counts as a superpixel.")
    if pixels_left_out:
        scored.notes.append(f"The {pixels_left_out} pixels of label 0 are left out.")
    if not scored.errors:
        scored.notes.append("Choose a ground truth to score accuracy.")
