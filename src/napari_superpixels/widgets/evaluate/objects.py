"""The Objects tab: the scores of found objects against true ones, and a layer of the errors."""

import math

import numpy as np
import scipy
from magicgui.widgets import CheckBox
from napari.layers import Labels
from qtpy.QtWidgets import QLabel

from ...core.labels import as_labels
from ...core.metrics import OBJECT_METRICS, ObjectCounts, ObjectMatch, Outcome
from ...core.progress import Progress
from ...core.typing import Array
from ...pipeline.tiles import fits
from ..common.pickers import LayerPicker
from ..layers.geometry import shape_of
from ..layers.label_frames import LabelFrames, label_letters
from ..layers.metadata import role
from .reference import FrameCase, Reference
from .scoring import Scored, Scorer, ScoringTab

ERRORS = "object errors"


class ScoreObjects(ScoringTab):
    def __init__(self, reference: Reference) -> None:
        picker = LayerPicker(
            reference.viewer,
            Labels,
            accept=lambda layer: role(layer) in (None, "objects", "figure"),
            prefer=lambda layer: role(layer) == "objects",
            label="Found objects",
            tooltip="A label for each object, from this plugin or any other tool",
        )
        self.by_slice = CheckBox(
            text="Slice by slice", tooltip="Match the objects of each slice, not of the volume"
        )
        self.legend = QLabel()
        self.legend.setWordWrap(True)
        super().__init__(reference, OBJECT_METRICS, picker, self.by_slice)
        self.native.layout().insertWidget(2, self.legend)
        self.by_slice.changed.connect(self._outdate)

    def _on_layers(self) -> None:
        super()._on_layers()
        layer, image = self.picker.value, self._reference.choice.layer
        self.by_slice.visible = layer is not None and "Z" in label_letters(layer, image)

    def _outdate(self) -> None:
        super()._outdate()
        self.legend.hide()

    def _prepare(self, layer: Labels | None) -> tuple[LabelFrames, Scorer]:
        truth = self._reference.truth.value
        if layer is None:
            raise ValueError("There are no objects yet. Use Find objects, or open labels.")
        if truth is None:
            raise ValueError("Choose the true objects, another layer, under Ground truth.")
        letters = label_letters(layer, self._reference.choice.layer)
        frames = LabelFrames(layer, letters.replace("Z", "P") if self.by_slice.value else letters)
        if not fits(frames.picture):
            raise ValueError(f"{layer.name} is too large for memory. Score a crop.")
        is_all = frames.picture.frame_count > 1 and not self._reference.one_frame.value
        if is_all and math.prod(shape_of(truth)) != math.prod(frames.shape):
            raise ValueError(f"{truth.name} lacks some frames. Tick This frame only.")
        return frames, _score

    def _error_colours(self, name: str) -> dict[int, str]:
        return {kind.value: kind.colour for kind in Outcome}

    def _show_scored(self, scored: Scored) -> None:
        super()._show_scored(scored)
        errors = self.errors[ERRORS]
        errors.layer.features = {"outcome": ["", *(kind.key for kind in Outcome)]}  # for hovering
        errors.seal()
        entry = '<span style="color: {0.colour}">■</span>&nbsp;{1}&nbsp;{0.key}'
        entries = [entry.format(kind, scored.summary[kind.key]) for kind in Outcome]
        self.legend.setText(" &nbsp; ".join(entries))
        self.legend.show()


def _score(scored: Scored, cases: list[FrameCase], progress: Progress) -> None:
    total, had_mask = ObjectCounts(), False
    for done, frame in enumerate(cases):
        progress(done / len(cases))
        if (case := frame.read()) is None:
            continue
        labels = as_labels(scored.frames.labels(frame.unpadded), "the found objects")
        truth = as_labels(case.truths[0], "the truth")
        found, true = _numbered(labels), _numbered(truth)
        had_mask |= found is not labels or true is not truth
        if case.scored is not None:  # an object where nobody looked is not invented
            found = found * np.isin(found, found[case.scored])
        match = ObjectMatch.of(found, true)
        total += (counts := match.counts())
        scored.add(frame, counts.scores(), {ERRORS: match.errors(found, true)})
    if not scored.rows:
        raise ValueError("The ground truth has no labelled pixel here.")
    scored.summary = {"image": "total", **total.scores()}
    if had_mask:
        scored.notes.append("Each piece of a plain mask counts as an object.")


def _numbered(labels: Array) -> Array:
    """The same labels, unless they are a mask: one value, in several pieces."""
    inside = labels != 0
    if inside.any() and np.ptp(labels[inside]) == 0:
        pieces, count = scipy.ndimage.label(inside, np.ones((3,) * labels.ndim))
        return pieces if count > 1 else labels
    return labels
