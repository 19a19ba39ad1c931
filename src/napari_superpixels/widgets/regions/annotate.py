"""The Annotate tab: fill whole superpixels with a class, and split those that straddle an edge."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from magicgui.widgets import Container, RadioButtons, SpinBox, Widget

from ...core.regions import Stroke, carry_annotation, objects, plan_split
from ...core.regions.annotation import piece_at
from ..common import BackgroundTask, Form, Note
from ..layers.layout import LayerIndex
from .shared import SharedLayers

OFF, FILL, SPLIT = "Off", "Fill", "Split"
HINTS = {
    OFF: "",
    FILL: "Click or drag to fill superpixels. Class 0 erases. Hold Space to pan; Ctrl+Z undoes.",
    SPLIT: "Click a superpixel to split it along its edge. Ctrl+Z undoes.",
}


class Annotate(Container[Widget]):
    """The tab. Each tool selects the layer that it edits, so that napari's undo applies to it."""

    def __init__(self, source: SharedLayers) -> None:
        self._source, self._viewer = source, source.viewer
        self._target: Any = None
        self._panning = False
        self._background: int | None = 0
        self.job = BackgroundTask(self._viewer)
        self.tool = RadioButtons(choices=list(HINTS), orientation="horizontal", label="Tool")
        self.tool.value = OFF
        self.class_id = SpinBox(
            value=1, max=255, label="Class", tooltip="The annotation layer's selected label"
        )
        self.carry = self.job.button(
            "Carry to all frames",
            self._carry,
            tooltip="Give each id, in every frame, the class that it has in this one",
        )
        self.make_objects = self.job.button(
            "Make objects",
            self._make_objects,
            tooltip="Number each connected piece of this class, to measure",
        )
        about = Note("Label by hand, a superpixel at a time. Find objects does it from scribbles.")
        rows = [about, Form([self.tool, self.class_id]), self.carry, self.make_objects, self.job]
        super().__init__(widgets=rows, labels=False)
        self.tool.changed.connect(self._arm)
        self.class_id.changed.connect(self.job.guard(self._push_class))
        source.superpixels.changed.connect(self._arm)
        source.annotations.changed.connect(self._on_annotation)
        source.changed.connect(self._offer_carry)
        self._offer_carry()

    def release(self) -> None:
        """Give the mouse back to napari."""
        self.tool.value = OFF

    def _on_annotation(self) -> None:
        if self.tool.value == FILL and self._target is not None:
            self.release() if self._source.annotations.value is None else self._arm()

    def _arm(self) -> None:
        if (old := self._target) is not None:
            old.mouse_drag_callbacks.remove(self._on_drag)
            old.events.selected_label.disconnect(self._pull_class)
            old.bind_key("Space", None, overwrite=True)
        self._target, self._panning = None, False
        tool = self.tool.value
        if tool == OFF:
            self.job.say("")
            return
        try:
            layer = (
                self._source.annotation_layer() if tool == FILL else self._source.superpixel_layer()
            )
            if not isinstance(layer.data, np.ndarray) or not layer.data.flags.writeable:
                raise ValueError(f"{layer.name} is lazy or read-only, so it cannot be edited.")
        except ValueError as error:
            self.release()
            self.job.fail(error)
            return
        self._target, self._background = layer, 0
        superpixels = self._source.superpixel_layer()
        if isinstance(superpixels.data, np.ndarray):  # a lazy layer is not read whole for this
            frames = self._source.labels_alone(superpixels)
            shown = frames.at(self._source.point(superpixels))
            self._background = frames.background(frames.labels(shown))
        layer.mode, layer.visible = "pan_zoom", True
        layer.mouse_drag_callbacks.append(self._on_drag)
        layer.bind_key("Space", self._pan_while_held, overwrite=True)
        layer.events.selected_label.connect(self._pull_class)
        self._viewer.layers.selection.active = layer
        self.job.say(HINTS[tool])
        self.job.guard(self._push_class)()

    def _push_class(self) -> None:
        if (layer := self._source.annotations.value) is not None:
            layer.selected_label = self.class_id.value

    def _pull_class(self) -> None:
        if self.tool.value == FILL:
            self.class_id.max = max(self.class_id.max, int(self._target.selected_label))
            self.class_id.value = int(self._target.selected_label)

    def _pan_while_held(self, layer: Any) -> Iterator[None]:
        mode, layer.mode, self._panning = layer.mode, "pan_zoom", True
        yield
        layer.mode, self._panning = mode, False

    def _on_drag(self, layer: Any, event: Any) -> Iterator[None]:
        # napari's brushes, and turning the 3-D view, go on working as usual.
        busy = layer.mode != "pan_zoom" or self._viewer.dims.ndisplay == 3 or self._panning
        if busy or event.button != 1 or not layer.visible:
            return
        layer.mouse_pan = False
        try:
            if self.tool.value == FILL:
                yield from self._fill(layer, event)
            else:
                self.job.guard(lambda: self._split(layer, event.position))()
                yield
                while event.type == "mouse_move":
                    yield
        finally:
            layer.mouse_pan = layer.mode == "pan_zoom"

    def _fill(self, layer: Any, event: Any) -> Iterator[None]:
        superpixels = self._source.superpixel_layer()
        if superpixels.data.shape != layer.data.shape:
            self._arm()  # says so, and lets go
            return
        frames = self._source.labels_alone(superpixels)
        frame = frames.at(superpixels.world_to_data(event.position))
        labels = frames.data[frame] if frames.frame_axes else frames.data
        stroke = Stroke(labels, background=self._background)
        with layer.block_history():
            while event.type != "mouse_release":
                point = superpixels.world_to_data(event.position)[list(frames.space_axes)]
                for indices in stroke.extend(point):
                    layer.data_setitem(_in_layer(indices, frame), layer.selected_label)
                yield

    def _split(self, layer: Any, position: Any) -> None:
        frames = self._source.frames()
        point = layer.world_to_data(position)
        frame = frames.at(point)
        pixel = np.rint(point[list(frames.space_axes)]).astype(int)
        background = self._background

        def work(progress: Any) -> tuple[tuple[Any, ...], Any, Any]:
            labels = frames.labels(frame)
            if (piece := piece_at(labels, pixel, background)) is None:
                raise ValueError("There is no superpixel there.")
            corner, label = [side.start for side in piece.box], labels[*pixel]
            indices, values = plan_split(
                piece.inside.astype(labels.dtype),
                frames.channels(frame, piece.box),  # it may be lazy
                pixel - corner,
                first_new=max(int(frames.data.max()), 0) + 1,  # unused in the other frames too
            )
            return _in_layer(tuple(map(np.add, indices, corner)), frame), values, label

        def apply(result: tuple[tuple[Any, ...], Any, Any]) -> None:
            indices, values, label = result
            if layer.data is not frames.data or (layer.data[indices] != label).any():
                raise ValueError("The superpixel changed meanwhile. Click it again.")
            layer.data_setitem(indices, values)
            self.job.say(f"Split into {len(np.unique(values)) + 1} parts. Ctrl+Z undoes.")

        self.job.start(work, apply, message="Splitting…", layers=self._source.inputs())

    def _offer_carry(self) -> None:
        layer = self._source.superpixels.value
        self.carry.visible = layer is not None and bool(
            set(self._source.letters(layer)) & set("TP")
        )

    def _carry(self) -> None:
        superpixels, annotation = self._source.superpixel_layer(), self._source.annotation_layer()
        frames = self._source.labels_alone(superpixels)
        here = frames.at(self._source.point(superpixels))
        time = frames.letters.index("T" if "T" in frames.letters else "P")
        through_time = (*here[:time], slice(None), *here[time + 1 :])
        marks = np.array(annotation.data[here])
        if not marks.any():
            raise ValueError("This frame has no annotation. Fill some superpixels first.")

        def work(progress: Any) -> Any:
            labels = np.moveaxis(frames.labels(through_time), time, 0)
            result = np.zeros(frames.shape, marks.dtype)
            carried = carry_annotation(labels, marks, here[time], progress=progress)
            result[through_time] = np.moveaxis(carried, 0, time)
            return result

        def show(data: Any) -> None:
            # A layer of its own, so that what was drawn on other frames is not overwritten.
            self._source.add_labels(data, superpixels, "carried", name="carried annotation")

        self.job.start(work, show, message="Carrying…", layers=[superpixels])

    def _make_objects(self) -> None:
        layer, value = self._source.annotations.value, self.class_id.value
        if layer is None or value == 0:
            raise ValueError("Fill some superpixels with a class first.")
        frames = self._source.labels_alone(layer)

        def work(progress: Any) -> tuple[Any, int]:
            result, count, every = np.empty(frames.shape, np.int32), 0, frames.all()
            for done, frame in enumerate(every):
                progress(done / len(every))
                found = objects(frames.labels(frame), value)
                result[frame] = np.where(found > 0, found + count, 0)
                count += int(found.max())
            if count == 0:
                raise ValueError(f"Nothing has class {value} yet.")
            return result, count

        def show(result: tuple[Any, int]) -> None:
            self.release()
            self._source.add_labels(result[0], layer, "objects", name=f"class {value} objects")
            self.job.say(f"Made {result[1]} objects. See the Measure tab.")

        self.job.start(work, show, message="Making objects…", layers=[layer])


def _in_layer(indices: tuple[Any, ...], frame: LayerIndex) -> tuple[Any, ...]:
    """Indices within a frame, as indices into the whole layer."""
    spatial = iter(indices)
    return tuple(
        next(spatial) if isinstance(i, slice) else np.full(len(indices[0]), i) for i in frame
    )
