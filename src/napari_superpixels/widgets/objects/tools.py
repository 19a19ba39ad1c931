"""What the mouse does on the image: scribble, or pick, add, merge, split and delete objects."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from psygnal import Signal

from ...classify.corrections import ACCEPT, Correction, Objects, Outlines
from ...pipeline.picture import FrameIndex
from ...project import plan_add, plan_cut, plan_delete, plan_merge
from ...project.images import in_channels
from .work_layers import OBJECTS, SCRIBBLES
from .workspace import Workspace

SCRIBBLE, ERASE = "Scribble", "Erase"
PICK, ADD, MERGE, SPLIT, DELETE = "Pick", "Add", "Merge", "Split", "Delete"
HINTS = {
    SCRIBBLE: "Draw with the chosen class.",
    ERASE: "Rub out scribbles.",
    PICK: "Click an object to find its row.",
    ADD: "Click an object that was missed, or draw round it.",
    MERGE: "Click one object, and then the other.",
    SPLIT: "Click where an object should be cut in two.",
    DELETE: "Click an object to delete it.",
}

_MODES = {SCRIBBLE: "paint", ERASE: "erase"}
_SLIP = 4  # screen pixels that the mouse may move in a click


class Tools:
    """Each tool selects its layer, so napari's own choice of layer and mode says which is on."""

    switched = Signal()
    corrected = Signal()
    picked = Signal(object, int)
    """A frame, and the row of an object in its table."""
    refused = Signal(Exception)

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._viewer = workspace, workspace.viewer
        self._click_tool = PICK
        self._first: tuple[FrameIndex, tuple[int, ...]] | None = None
        self._armed: Any = None
        self._viewer.layers.selection.events.active.connect(self._on_active)
        self._on_active()

    @property
    def tool(self) -> str | None:
        overlay, active = self._workspace.overlay, self._viewer.layers.selection.active
        if overlay is None or active is None:
            return None
        if active is overlay.existing(OBJECTS):
            return self._click_tool
        brushes = {mode: tool for tool, mode in _MODES.items()}
        return brushes.get(active.mode) if active is overlay.existing(SCRIBBLES) else None

    def use(self, tool: str) -> None:
        overlay = self._workspace.current()
        layer = overlay.layer(SCRIBBLES if tool in _MODES else OBJECTS)
        self._viewer.layers.selection.active = layer
        self._on_active()
        self._click_tool = PICK if tool in _MODES else tool
        layer.visible, layer.mode = True, _MODES.get(tool, "pan_zoom")
        layer.mouse_pan = tool not in (ADD, *_MODES)
        self.switched.emit()

    def click(self, position: Any) -> None:
        """Use the tool at a place in the world."""
        if self._click_tool == ADD:
            self.add([position])
            return
        overlay = self._workspace.current()
        frame, point = overlay.locate(position)
        objects, first = self._objects(frame), self._first
        self._first = None
        if self._click_tool == SPLIT:
            spacing = overlay.annotated.picture.frame(frame).spacing
            self._correct(plan_cut(objects, frame, point, spacing))
        elif self._click_tool == MERGE and first and first[0] == frame:
            overlay.mark(None)
            self._correct(plan_merge(objects, frame, first[1], point))
        elif self._click_tool == DELETE:
            self._correct(plan_delete(objects, frame, point))
        else:
            plan_delete(objects, frame, point)  # it refuses an empty place
            self._first = (frame, point) if self._click_tool == MERGE else None
            self.picked.emit(frame, int(objects.labels[point]) - 1)

    def add(self, positions: Sequence[Any]) -> None:
        """Add an object at a place in the world, or within an outline. It has the chosen class."""
        overlay = self._workspace.current()
        frames, path = zip(*map(overlay.locate, positions), strict=True)
        image = overlay.annotated.picture.frame(frames[0])
        image = in_channels(image, overlay.project.channels)
        objects = Objects(np.zeros(image.shape, np.int32), np.zeros(0, int))
        objects = self._objects(frames[0]) if frames[0] in overlay.answers else objects
        value = overlay.object_class(int(overlay.layer(SCRIBBLES).selected_label))
        self._correct(plan_add(objects, image, frames[0], path, value))

    def accept(self) -> None:
        """Take the objects in view, as they are, for all that there are. They then teach."""
        frame = self._workspace.current().locate()[0]
        self._correct(Correction(ACCEPT, frame, outlines=Outlines.of(self._objects(frame))))

    def _objects(self, frame: FrameIndex) -> Objects:
        if (answer := self._workspace.current().answers.get(frame)) is None:
            raise ValueError("There are no objects yet. Scribble first.")
        return answer.objects()

    def _correct(self, correction: Correction) -> None:
        annotated = self._workspace.current().annotated
        annotated.corrections = (*annotated.corrections, correction)
        self.corrected.emit()

    def undo(self) -> None:
        """Take back the current image's last correction."""
        annotated = self._workspace.current().annotated
        annotated.corrections, self._first = annotated.corrections[:-1], None
        self.corrected.emit()

    def release(self) -> None:
        """Give the mouse back to napari."""
        self._viewer.layers.selection.events.active.disconnect(self._on_active)
        self._arm(None)

    def _on_active(self) -> None:
        self._click_tool, self._first = PICK, None
        overlay, active = self._workspace.overlay, self._viewer.layers.selection.active
        ours = overlay and active in (overlay.existing(OBJECTS), overlay.existing(SCRIBBLES))
        self._arm(active if ours else None)
        self.switched.emit()

    def _arm(self, layer: Any) -> None:
        old, self._armed = self._armed, layer
        if old is not None:
            old.events.mode.disconnect(self._on_mode)
            if self._on_drag in old.mouse_drag_callbacks:
                old.mouse_drag_callbacks.remove(self._on_drag)
                old.bind_key("Control-Z", None, overwrite=True)
        if layer is not None:
            layer.events.mode.connect(self._on_mode)
            if layer is self._workspace.current().existing(OBJECTS):
                layer.mouse_drag_callbacks.append(self._on_drag)
                layer.bind_key("Control-Z", lambda _: self.undo(), overwrite=True)

    def _on_mode(self) -> None:
        self.switched.emit()

    def _on_drag(self, layer: Any, event: Any) -> Iterator[None]:
        start, path, button = np.array(event.pos), [event.position], event.button
        overlay, is_flat = self._workspace.current(), self._viewer.dims.ndisplay == 2
        yield
        while event.type == "mouse_move":
            if len(path) > 1 or np.abs(event.pos - start).max() > _SLIP:
                if self._click_tool != ADD or layer.mouse_pan or not is_flat:
                    return  # a drag pans, as usual
                frame, point = overlay.locate(event.position)
                overlay.trace(frame, overlay.locate(path[-1])[1], point)
                path.append(event.position)
            yield
        try:
            if not is_flat:
                raise ValueError("Go back to the 2-D view to click on objects.")
            if button == 1 and len(path) > 1:
                self.add(path)
            elif button == 1:
                self.click(path[0])
        except ValueError as error:
            if len(path) > 1:
                self.corrected.emit()  # which rubs the line out
            self.refused.emit(error)
