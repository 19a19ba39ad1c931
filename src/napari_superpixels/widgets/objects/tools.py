"""What the mouse does on the image: scribble, or pick, merge, split and delete objects."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from psygnal import Signal

from ...pipeline.picture import FrameIndex
from ...project import plan_cut, plan_delete, plan_merge
from .work_layers import OBJECTS, SCRIBBLES
from .workspace import Workspace

SCRIBBLE, ERASE, PICK, MERGE, SPLIT, DELETE = (
    "Scribble",
    "Erase",
    "Pick",
    "Merge",
    "Split",
    "Delete",
)
HINTS = {
    SCRIBBLE: "Draw with the chosen class.",
    ERASE: "Rub out scribbles.",
    PICK: "Click an object to find its row.",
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
        brushes = (x for x, mode in _MODES.items() if active.mode == mode)
        return next(brushes, None) if active is overlay.existing(SCRIBBLES) else None

    def use(self, tool: str) -> None:
        overlay = self._workspace.current()
        layer = overlay.layer(SCRIBBLES if tool in _MODES else OBJECTS)
        self._viewer.layers.selection.active = layer
        self._on_active()
        self._click_tool = PICK if tool in _MODES else tool
        layer.visible, layer.mode = True, _MODES.get(tool, "pan_zoom")
        self.switched.emit()

    def click(self, position: Any) -> None:
        """Use the tool at a place in the world."""
        overlay = self._workspace.current()
        annotated, (frame, point) = overlay.annotated, overlay.locate(position)
        if (answer := overlay.answers.get(frame)) is None:
            raise ValueError("There are no objects yet. Scribble first.")
        labels, first = answer.labels(), self._first
        self._first = None
        if self._click_tool == SPLIT:
            correction = plan_cut(labels, frame, point, annotated.picture.frame(frame).spacing)
        elif self._click_tool == MERGE and first and first[0] == frame:
            overlay.mark(None)
            correction = plan_merge(labels, frame, first[1], point)
        else:
            correction = plan_delete(labels, frame, point)  # it also refuses an empty place
            if self._click_tool != DELETE:
                self._first = (frame, point) if self._click_tool == MERGE else None
                self.picked.emit(frame, int(labels[point] - answer.table["label"][0]))
                return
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
        start, position, button = np.array(event.pos), event.position, event.button
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > _SLIP:
                return  # a drag pans, as usual
            yield
        try:
            if self._viewer.dims.ndisplay == 3:
                raise ValueError("Go back to the 2-D view to click on objects.")
            if button == 1:
                self.click(position)
        except ValueError as error:
            self.refused.emit(error)
