"""The Classify tab: a few scribbles fill in the rest, and a class becomes objects."""

from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, PushButton, SpinBox, Widget
from qtpy.QtCore import QTimer

from ...core.regions import objects
from ..common import Job
from ..layers.live import EditWatcher, LiveLayer
from ..layers.metadata import ROLE, inherited
from .shared import SharedLayers

SETTLE_MS = 150


class Classify(Container[Widget]):
    def __init__(self, source: SharedLayers) -> None:
        self._source, self._viewer = source, source.viewer
        self._descriptions: list[Any] = []
        self.classes = LiveLayer(self._viewer)
        self.uncertainty = LiveLayer(self._viewer)
        self.scribble = PushButton(
            text="Scribble", tooltip="Paint label 1 on the objects and 2 on the background"
        )
        self.run = PushButton(text="Classify")
        self.live = CheckBox(text="Update as I correct it", value=True)
        self.show_unsure = CheckBox(text="Show where it is unsure")
        self.object_class = SpinBox(label="Objects of class", value=1, min=1, max=65535)
        self.min_pixels = SpinBox(label="Min. pixels", value=1, min=1, max=10**9)
        self.make_objects = PushButton(
            text="Make objects", tooltip="Number the connected regions of this class, to measure"
        )
        self.job = Job(self._viewer)
        form: Container[Widget] = Container(widgets=[self.object_class, self.min_pixels])
        form.margins = (0, 0, 0, 0)
        steps = [self.scribble, self.run, self.live, self.show_unsure]
        super().__init__(widgets=[*steps, form, self.make_objects, self.job], labels=False)

        self._settle = QTimer(self.native)
        self._settle.setSingleShot(True)
        self._settle.timeout.connect(self._update)
        self._edits = EditWatcher(self._viewer, self._update_soon)
        self.scribble.clicked.connect(self.job.guard(self._scribble))
        self.run.clicked.connect(self.job.guard(self._classify))
        self.make_objects.clicked.connect(self.job.guard(self._make_objects))
        self.show_unsure.changed.connect(self._show_unsure)
        self.job.running_changed.connect(self._on_running)
        source.stale.connect(self._forget)
        source.annotations.changed.connect(self._edits.watch)
        self._edits.watch(source.annotations.value)

    def _scribble(self) -> None:
        layer = self._source.annotation_layer()
        self._viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, "paint"
        self.job.say(
            "Paint label 1 on the objects and 2 on the background, then press Classify. "
            "Change the label in the layer controls."
        )

    def _on_running(self, running: bool) -> None:
        self.make_objects.enabled = not running  # or they would come from outdated classes

    def _forget(self) -> None:
        self._descriptions = []  # a new list: a run in progress still fills the old one
        self._update_soon()

    def _update_soon(self) -> None:
        self._settle.start(SETTLE_MS)

    def _update(self) -> None:
        if self.live.value and self.classes.layer is not None:
            self.job.guard(self._classify)()

    def _classify(self) -> None:
        superpixels, frames = self._source.superpixel_layer(), self._source.frames()
        if self._source.annotations.value is None:
            raise ValueError("There is nothing to learn from yet. Press Scribble and paint.")
        annotation = self._source.annotation_layer()
        marks, cache = annotation.data, self._descriptions

        def work(progress: Any) -> tuple[Any, Any]:
            from ...classify import describe, predict  # scikit-learn is slow to load

            every, described = frames.all(), list(cache)
            for done, frame in list(enumerate(every))[len(described) :]:
                progress(0.5 * done / len(every))
                labels, channels = frames.regions(frames.labels(frame))[0], frames.channels(frame)
                described.append(
                    describe(labels, channels, spacing=frames.picture_at(frame).spacing)
                )
            cache[:] = described
            scribbles = [np.array(marks[frame]) for frame in every]
            results = predict(described, scribbles, progress=lambda f: progress(0.5 + f / 2))
            classes = np.empty(frames.shape, results[0].classes.dtype)
            doubt = np.empty(frames.shape, np.float32)
            for frame, result in zip(every, results, strict=True):
                classes[frame], doubt[frame] = result
            return classes, doubt

        def show(result: tuple[Any, Any]) -> None:
            selected = set(self._viewer.layers.selection)
            metadata = inherited(superpixels, "classes")
            self.classes.show(
                "labels", result[0], superpixels, metadata, name="classes", opacity=0.35
            )
            self.uncertainty.show(
                "image",
                result[1],
                superpixels,
                {ROLE: "uncertainty"},
                name="uncertainty",
                rgb=False,
                colormap="yellow",
                contrast_limits=(0.4, 1),
                blending="additive",
                visible=self.show_unsure.value,
            )
            self._viewer.layers.selection = selected
            self.job.say("Scribble where it is wrong or unsure.")

        layers = [*self._source.inputs(), annotation]
        self.job.start(work, show, message="Classifying…", layers=layers)

    def _show_unsure(self, visible: bool) -> None:
        if self.uncertainty.layer is not None:
            self.uncertainty.layer.visible = visible

    def _make_objects(self) -> None:
        layer = self.classes.layer or self._source.annotations.value
        if layer is None:
            raise ValueError("There are no classes yet. Annotate or classify first.")
        frames = self._source.labels_alone(layer)
        value, min_pixels = self.object_class.value, self.min_pixels.value

        def work(progress: Any) -> tuple[Any, int]:
            result, count, every = np.empty(frames.shape, np.int32), 0, frames.all()
            for done, frame in enumerate(every):
                progress(done / len(every))
                found = objects(frames.labels(frame), value, min_pixels=min_pixels)
                result[frame] = np.where(found > 0, found + count, 0)
                count += int(found.max())
            if count == 0:
                raise ValueError(f"Class {value} has no object of {min_pixels} pixels or more.")
            return result, count

        def show(result: tuple[Any, int]) -> None:
            self._source.add_labels(result[0], layer, "objects", name=f"class {value} objects")
            layer.visible = layer is self._source.annotations.value
            self.job.say(f"Made {result[1]} objects from {layer.name}. See the Measure tab.")

        self.job.start(work, show, message="Finding objects…", layers=[layer])
