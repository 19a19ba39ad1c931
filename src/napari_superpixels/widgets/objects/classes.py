"""The part of the dock that names the classes, and takes scribbles from a layer or a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels
from psygnal import Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QFileDialog, QMenu

from ...classify.classes import are_numbered_objects, as_objects
from ...classify.corrections import ACCEPT, ADD, Correction, Objects, Outlines
from ...files.marks import to_hex
from ...pipeline.picture import sliceable
from ...pipeline.picture.marks import Mark, Scribbles, read_objects, read_scribbles
from ..common.class_list import ClassList
from ..common.forms import agrees, button, column, row
from ..layers.aligning import map_of
from ..layers.metadata import CLASSES, role
from .work_layers import CELLS, COUNTED, OBJECTS, SCRIBBLES, WorkLayers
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
        tooltip = "Recolour or remove a class; take scribbles or outlines from elsewhere"
        self.more = button("More", lambda: None, tooltip)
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
        legend = marks.legend.values()
        if as_outlines or any(are_numbered_objects(frame, legend) for frame in frames):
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
        results = (SCRIBBLES, OBJECTS, CELLS, COUNTED, "superpixels")
        labels = [layer for layer in self._workspace.viewer.layers if isinstance(layer, Labels)]
        layers = {f"“{layer.name}”": layer for layer in labels if role(layer) not in results}
        actions: dict[str, Action] = {
            "Change this class's colour…": self._ask_colour,
            "Remove this class": self._ask_remove,
            "Take scribbles from a file…": self._ask_file,
            **{f"Take scribbles from {name}": partial(self.take, layers[name]) for name in layers},
            "Take outlines from a file…": partial(self._ask_file, as_outlines=True),
            **{
                f"Take outlines from {name}": partial(self.take, layers[name], True)
                for name in layers
            },
            "Clear this image's scribbles and corrections": self._ask_forget,
        }
        self.menu.clear()
        for text, action in actions.items():
            self.menu.addAction(text.replace("&", "&&"), self._guard(action))

    def _ask_colour(self) -> None:
        value = self.list.value
        present = QColor(self._workspace.project.classes[value].colour)
        if (colour := QColorDialog.getColor(present, self.more)).isValid():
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


def scribbles_in(layer: Labels, overlay: WorkLayers, as_outlines: bool = False) -> Scribbles:
    """A layer's labels on the current image's pixels, with any names that they have."""
    picture, view = overlay.annotated.picture, overlay.view
    marks = sliceable(map_of(layer.name, layer, view.image, view.layout, picture))
    marks, named = np.broadcast_to(marks, picture.shape), layer.metadata.get(CLASSES)
    if as_outlines:
        return Scribbles(marks, {})
    if named == {}:  # shapes with no class, which are numbered one by one
        return Scribbles(marks > 0, {1: Mark()})
    legend = {
        value: Mark(None, name, to_hex(colour))
        for value, (name, colour) in enumerate((named or {}).items(), 1)
    }
    return Scribbles(marks, legend)


def take_scribbles(overlay: WorkLayers, scribbles: Scribbles, chosen: int) -> None:
    """Add to the current image's scribbles, as one step that napari can undo."""
    picture = overlay.annotated.picture
    values = {frame: np.unique(np.asarray(scribbles.marks[frame])) for frame in picture.frames()}
    present = [int(value) for value in np.unique(np.concatenate([*values.values()])) if value > 0]
    if not present:
        raise ValueError(f"There are no labels on {picture.name} in that.")
    overlay.read()
    classes = overlay.project.match_classes(list(map(scribbles.meaning, present)), chosen)
    table = np.array([0, *classes], np.uint8)
    with overlay.layer(SCRIBBLES).block_history():
        for frame in [frame for frame in values if values[frame][-1] > 0]:
            marks = np.asarray(scribbles.marks[frame])
            overlay.scribble(frame, table[np.searchsorted(present, marks, "right")])
    overlay.read()


def take_outlines(overlay: WorkLayers, outlines: Any, chosen: int, are_all: bool) -> None:
    """Add numbered objects of the class `chosen`. If they `are_all`, the rest is background."""
    annotated, value = overlay.annotated, overlay.object_class(chosen)
    kind = ACCEPT if are_all else ADD
    corrections = []
    for frame in annotated.picture.frames():
        plane = as_objects(np.asarray(outlines[frame]))
        ids, labels = np.unique(np.append(0, plane), return_inverse=True)
        if len(ids) > 1:
            objects = Objects(labels[1:].reshape(plane.shape), np.full(len(ids) - 1, value))
            corrections.append(Correction(kind, frame, outlines=Outlines.of(objects)))
    if not corrections:
        raise ValueError(f"There are no objects on {annotated.picture.name} in that.")
    annotated.corrections = (*annotated.corrections, *corrections)
