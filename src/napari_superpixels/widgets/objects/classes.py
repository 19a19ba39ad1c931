"""The part of the dock that names the classes, and brings in scribbles from elsewhere."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels
from psygnal import Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QFileDialog, QMenu

from ...classify.classes import are_numbered_objects
from ...pipeline.picture.marks import Scribbles, read_objects, read_scribbles
from ..common import agrees
from ..common.class_list import ClassList
from ..layers.metadata import role
from .buttons import button, column, row
from .marks import scribbles_in, take_outlines, take_scribbles
from .work_layers import CELLS, COUNTED, OBJECTS, SCRIBBLES
from .workspace import Workspace

Action = Callable[[], object]


class ClassPanel:
    edited = Signal()
    """The classes or the scribbles are no longer what they were."""
    picked = Signal()
    """The user chose a class to draw with."""

    def __init__(self, workspace: Workspace, guard: Callable[[Action], Action]) -> None:
        self._workspace, self._guard = workspace, guard
        self._layer: Any = None
        self._project = workspace.project
        self.list = ClassList()
        self.add = button("Add class", guard(self._add), "Another kind of object")
        self.more = button(
            "More",
            lambda: None,
            "Rename, recolour, remove; take scribbles or outlines from elsewhere",
        )
        self.menu = QMenu(self.more)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.more.setMenu(self.menu)
        rename = button("Rename", self.list.start_renaming, "Give the chosen class a name")
        side = column(self.add, rename, self.more)
        self.native = row(self.list, side, stretch=self.list)
        self.list.itemPressed.connect(lambda: self.picked.emit())
        self.list.currentRowChanged.connect(lambda: self._push_value())
        self.list.renamed.connect(lambda value, name: guard(partial(self.change, value, name))())
        self.show_state()

    def show_state(self) -> None:
        overlay = self._workspace.overlay
        self.list.show_classes(self._workspace.project.classes)
        if self._workspace.project is not self._project:
            self._project = self._workspace.project
            self.list.setCurrentRow(0)
        if (layer := overlay.existing(SCRIBBLES) if overlay else None) is not self._layer:
            self._layer = layer
            self._push_value()
            if layer is not None:
                layer.events.selected_label.connect(self._pull_value)

    def change(self, value: int, name: str | None = None, colour: str | None = None) -> None:
        self._workspace.project.change_class(value, name, colour)
        self._on_edited()

    def remove(self, value: int) -> None:
        """Remove a class and its scribbles."""
        self._workspace.project.remove_class(value)
        if self._workspace.overlay is not None:
            self._workspace.overlay.redraw_scribbles()
        self._on_edited()
        self.picked.emit()

    def take(self, source: Labels | Path, as_outlines: bool = False) -> None:
        """Add a layer's or a file's labels to the current image. Numbered objects are outlines."""
        overlay = self._workspace.current()
        picture = overlay.annotated.picture
        if not isinstance(source, Path):
            marks = scribbles_in(source, overlay, as_outlines)
        elif as_outlines:
            marks = Scribbles(read_objects(source, picture), {})
        else:
            marks = read_scribbles(source, picture)
        frames = (np.asarray(marks.marks[frame]) for frame in picture.frames())
        if as_outlines or any(are_numbered_objects(x, marks.legend.values()) for x in frames):
            question = (
                f"Is every object in {picture.name} outlined?\n\nIf so, all the rest is taught as "
                "background. If not, only the outlines teach."
            )
            take_outlines(overlay, marks.marks, self.list.value, agrees(self.more, question))
        else:
            take_scribbles(overlay, marks, self.list.value)
        if not isinstance(source, Path):
            source.visible = False
        self._on_edited()
        self.picked.emit()

    def _add(self) -> None:
        value = self._workspace.project.add_class()
        self._on_edited()
        self.list.value = value
        self.picked.emit()
        self.list.start_renaming()

    def _on_edited(self) -> None:
        if self._workspace.overlay is not None:
            self._workspace.overlay.recolour()
        self.show_state()
        self._push_value()
        self.edited.emit()

    def _push_value(self) -> None:
        if self._layer is not None:
            self._layer.selected_label = self.list.value

    def _pull_value(self, event: Any) -> None:
        self.list.value = int(event.source.selected_label)

    def _fill_menu(self) -> None:
        layers = [x for x in self._workspace.viewer.layers if isinstance(x, Labels)]
        layers = [
            x for x in layers if role(x) not in (SCRIBBLES, OBJECTS, CELLS, COUNTED, "superpixels")
        ]
        actions: dict[str, Action] = {
            "Change this class's colour…": self._ask_colour,
            "Remove this class": self._ask_remove,
            "Take scribbles from a file…": self._ask_file,
            **{f"Take scribbles from “{x.name}”": partial(self.take, x) for x in layers},
            "Take outlines from a file…": partial(self._ask_file, as_outlines=True),
            **{f"Take outlines from “{x.name}”": partial(self.take, x, True) for x in layers},
            "Clear this image's scribbles and corrections": self._ask_forget,
        }
        self.menu.clear()
        for text, action in actions.items():
            self.menu.addAction(text.replace("&", "&&"), self._guard(action))

    def _ask_colour(self) -> None:
        value = self.list.value
        colour = QColorDialog.getColor(
            QColor(self._workspace.project.classes[value].colour), self.more
        )
        if colour.isValid():
            self.change(value, colour=colour.name())

    def _ask_remove(self) -> None:
        project, value = self._workspace.project, self.list.value
        question = f"Remove “{project.classes[value].name}” and its scribbles on every image?"
        used = value in project.taught_values() and len(project.classes) > 2
        if not used or agrees(self.more, question):
            self.remove(value)

    def _ask_file(self, as_outlines: bool = False) -> None:
        self._workspace.current()
        title = "A label image, GeoJSON from QuPath, or ROIs from Fiji"
        if path := QFileDialog.getOpenFileName(self.more, title)[0]:
            self.take(Path(path), as_outlines)

    def _ask_forget(self) -> None:
        name = self._workspace.current().annotated.picture.name
        if agrees(self.more, f"Clear the scribbles and corrections of {name}?"):
            self._workspace.forget()
            self._on_edited()
            self.picked.emit()
