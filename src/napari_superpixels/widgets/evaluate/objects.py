"""The Objects tab: the scores of found objects against true ones, and a layer of the errors."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from magicgui.widgets import ComboBox
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtWidgets import QLabel

from ...core.labels import as_labels
from ...core.metrics import OBJECT_METRICS, ObjectCounts, ObjectMatch, Outcome
from ...core.progress import Progress
from ...core.typing import Array
from ...pipeline.run import fits
from ..common import LayerPicker
from ..layers.geometry import full_resolution
from ..layers.label_frames import LabelFrames, label_letters
from ..layers.layout import LayerIndex, blank
from ..layers.live import LiveLayer
from ..layers.metadata import inherited, role
from .reference import Reference, TruthReader
from .scoring_tab import ScoringTab

VOLUME, SHOWN, ALL = "the volume", "the frame shown", "all frames"


class _Scored(NamedTuple):
    counts: ObjectCounts
    errors: Any
    had_mask: bool  # whether a layer held one value for all its objects


class ScoreObjects(ScoringTab):
    def __init__(self, reference: Reference) -> None:
        self.errors = LiveLayer(reference.viewer)
        self.objects = LayerPicker(
            reference.viewer,
            Labels,
            accept=lambda layer: role(layer) in (None, "objects", "figure"),
            prefer=lambda layer: role(layer) == "objects",
            label="Found objects",
            tooltip="A label for each object, from this plugin or any other tool",
        )
        self._extents = [SHOWN]
        self.extent = ComboBox(
            choices=lambda _: self._extents,
            label="Score",
            tooltip="Frames are matched one by one, and their counts added up",
        )
        self.legend = QLabel()
        self.legend.setWordWrap(True)
        super().__init__(reference, self.objects, [self.extent], OBJECT_METRICS, [self.errors])
        self.native.layout().insertWidget(3, self.legend)

    def _on_layers(self) -> None:
        super()._on_layers()
        self._extents = [SHOWN]
        if (layer := self.objects.value) is not None:
            long = [
                x
                for x, n in zip(self._letters(), full_resolution(layer).shape, strict=True)
                if n > 1
            ]
            # An axis that passes for depth may be time, or the truth may be of one slice.
            others = [x for x in long if x not in "YX"]
            self._extents = [VOLUME] * (others == ["Z"]) + [SHOWN] + [ALL] * bool(others)
        if list(self.extent.choices) != self._extents:
            self.extent.reset_choices()
            self.extent.value = self._extents[0]
        self.extent.visible = len(self._extents) > 1

    def _outdate(self) -> None:
        super()._outdate()
        self.legend.hide()

    def _letters(self) -> str:
        return label_letters(self.objects.value, self._reference.choice.layer)

    def _evaluate(self) -> None:
        layer, truth, extent = self.objects.value, self._reference.truth.value, self.extent.value
        if layer is None:
            raise ValueError("There are no objects yet. Use Find objects, or open labels.")
        if truth is None or truth is layer:
            raise ValueError("Choose the true objects, another layer, under Ground truth.")
        by_slice = VOLUME in self._extents and extent != VOLUME
        letters = self._letters()
        frames = LabelFrames(layer, letters.replace("Z", "P") if by_slice else letters)
        if not fits(frames.picture):
            raise ValueError(f"{layer.name} is too large for memory. Score a crop.")
        shown = frames.at(layer.world_to_data(self._viewer.dims.point))
        chosen = frames.all() if extent == ALL else [shown]
        if extent == ALL and math.prod(full_resolution(truth).shape[: truth.ndim]) != math.prod(
            frames.shape
        ):
            raise ValueError(f"The ground truth {truth.name} lacks some frames. Score {SHOWN}.")
        readers = [(frame, self._reference.truth_reader(frames.shape, frame)) for frame in chosen]

        def show(scored: _Scored) -> None:
            colours: dict[int | None, str] = {x.value: x.colour for x in Outcome}
            colours[None] = "transparent"
            style: dict[str, Any] = {
                "name": "object errors",
                "colormap": DirectLabelColormap(color_dict=colours),
            }
            errors = self.errors.show(
                "labels", scored.errors, layer, inherited(layer, "errors"), **style
            )
            errors.features = {"outcome": ["", *(x.key for x in Outcome)]}  # shown on hovering
            errors.visible = True
            self.errors.seal()
            scores = scored.counts.scores()
            self.legend.setText(_legend(scores))
            self.legend.show()
            notes = [f"These scores are of {extent}."] * (len(self._extents) > 1)
            notes += ["Each piece of a plain mask counts as an object."] * scored.had_mask
            self._show(scores, notes)

        self.job.start(
            lambda progress: _score(frames, readers, progress),
            show,
            message="Scoring…",
            layers=[layer, truth],
        )


def _score(
    frames: LabelFrames, readers: list[tuple[LayerIndex, TruthReader]], progress: Progress
) -> _Scored:
    counts, errors, had_mask = ObjectCounts(), blank(frames.shape, np.uint8), False
    for done, (frame, read_truth) in enumerate(readers):
        progress(done / len(readers))
        [truth], labelled = read_truth()
        layers = as_labels(frames.labels(frame), "the found objects"), as_labels(truth, "the truth")
        found, true = map(_numbered, layers)
        had_mask |= found is not layers[0] or true is not layers[1]
        if labelled is not None:  # an object where nobody looked is not invented
            found = found * np.isin(found, found[labelled])
        match = ObjectMatch.of(found, true)
        counts += match.counts()
        errors[frame] = match.errors(found, true)
    return _Scored(counts, errors, had_mask)


def _numbered(labels: Array) -> Array:
    """The same labels, unless they are a mask: one value, in several pieces."""
    inside = labels != 0
    if inside.any() and np.ptp(labels[inside]) == 0:
        pieces, count = scipy.ndimage.label(inside, np.ones((3,) * labels.ndim))
        return pieces if count > 1 else labels
    return labels


def _legend(scores: dict[str, float]) -> str:
    entries = (
        f'<span style="color: {x.colour}">■</span>&nbsp;{scores[x.key]}&nbsp;{x.key}'
        for x in Outcome
    )
    return " &nbsp; ".join(entries)
