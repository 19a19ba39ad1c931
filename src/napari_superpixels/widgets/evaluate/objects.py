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
from ...pipeline.tiles import fits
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
        self._scored_frames: tuple[LabelFrames, list[LayerIndex]] | None = None
        self.extent = ComboBox(
            choices=lambda _: self._extents,
            label="Score",
            tooltip="Frames are matched one by one, and their counts added up",
        )
        self.legend = QLabel()
        self.legend.setWordWrap(True)
        super().__init__(reference, self.objects, OBJECT_METRICS, [self.errors])
        self.rows.append(self.extent)
        self.native.layout().insertWidget(2, self.legend)
        self.extent.changed.connect(self._outdate)
        self._viewer.dims.events.point.connect(self._on_slider)
        self._on_layers()

    def _on_layers(self) -> None:
        super()._on_layers()
        self._extents = [SHOWN]
        if (layer := self.objects.value) is not None:
            lengths = zip(self._letters(), full_resolution(layer).shape, strict=True)
            others = [letter for letter, length in lengths if length > 1 and letter not in "YX"]
            if others == ["Z"]:  # it may be time after all, or the truth may be of one slice
                self._extents = [VOLUME, SHOWN, ALL]
            elif others:
                self._extents = [SHOWN, ALL]
        if list(self.extent.choices) != self._extents:
            self.extent.reset_choices()
            self.extent.value = self._extents[0]
        self.extent.visible = len(self._extents) > 1

    def _outdate(self) -> None:
        super()._outdate()
        self._scored_frames = None
        self.legend.hide()

    def _on_slider(self) -> None:
        """The scores of the frame shown follow the slider."""
        if self._scored_frames is not None:
            frames, scored = self._scored_frames
            if frames.at(self.objects.value.world_to_data(self._viewer.dims.point)) not in scored:
                self._scored_frames = frames, []
                self._show({"Value": {}}, [])
                self.job.guard(self._evaluate)()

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
        truth_size = math.prod(full_resolution(truth).shape[: truth.ndim])
        if extent == ALL and truth_size != math.prod(frames.shape):
            raise ValueError(f"The ground truth {truth.name} lacks some frames. Score {SHOWN}.")
        readers = [(frame, self._reference.truth_reader(frames.shape, frame)) for frame in chosen]

        def show(scored: _Scored) -> None:
            colours: dict[int | None, str] = {kind.value: kind.colour for kind in Outcome}
            colours[None] = "transparent"
            style: dict[str, Any] = {
                "name": "object errors",
                "colormap": DirectLabelColormap(color_dict=colours),
            }
            errors = self.errors.show(
                "labels", scored.errors, layer, inherited(layer, "errors"), **style
            )
            errors.features = {
                "outcome": ["", *(kind.key for kind in Outcome)]
            }  # shown on hovering
            errors.visible = True
            self.errors.seal()
            scores = scored.counts.scores()
            self.legend.setText(_legend(scores))
            self.legend.show()
            notes = []
            if len(self._extents) > 1:
                notes.append(f"These scores are of {extent}.")
            if scored.had_mask:
                notes.append("Each piece of a plain mask counts as an object.")
            self._show({"Value": scores}, notes)
            self._scored_frames = frames, chosen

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
    is_scored = False
    for done, (frame, read_truth) in enumerate(readers):
        progress(done / len(readers))
        if (read := read_truth()) is None:
            continue
        [truth], labelled = read
        layers = as_labels(frames.labels(frame), "the found objects"), as_labels(truth, "the truth")
        found, true = map(_numbered, layers)
        had_mask |= found is not layers[0] or true is not layers[1]
        if labelled is not None:  # an object where nobody looked is not invented
            found = found * np.isin(found, found[labelled])
        match = ObjectMatch.of(found, true)
        counts += match.counts()
        errors[frame] = match.errors(found, true)
        is_scored = True
    if not is_scored:
        raise ValueError("The ground truth has no labelled pixel here.")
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
        f'<span style="color: {kind.colour}">■</span>&nbsp;{scores[kind.key]}&nbsp;{kind.key}'
        for kind in Outcome
    )
    return " &nbsp; ".join(entries)
