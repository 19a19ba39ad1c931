"""The layers over the image that is being worked on: its scribbles, objects and uncertainty."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from ...assay.measuring import KEPT, POSITIVE, with_calls
from ...assay.rule import CALL_COLOURS, call_names
from ...classify.batch.job import CHILD_COLOURS, NOT_KEPT_COLOUR
from ...core.typing import Array
from ...files.marks import from_hex
from ...pipeline.measure import Table
from ...pipeline.picture import FrameIndex
from ...project import AnnotatedImage, Answer, Project
from ...project.classes import is_background
from ...project.planning import inner_pixel
from ...tiled.runs import Runs
from ..layers.families import note_origin
from ..layers.geometry import blank, in_layer
from ..layers.live import add_result
from ..layers.looks import draw_outlines
from ..layers.metadata import ROLE
from ..layers.pictures import result_metadata
from .views import View

SCRIBBLES, OBJECTS, UNSURE = "scribbles", "objects", "uncertainty"
CELLS, COUNTED = "cells", "counted"
MARKED = (0, 1, 0, 1)  # it shows on dark and on bright images

_ALWAYS_READ_WHOLE = 2**25  # pixels
_MOST_COLOURS = 2**16 - 2
_BRUSH = 3  # pixels: a wider one strays from small objects
_LEAST_ZOOM = 0.5  # screen pixels to a pixel; below this, outlines fall apart
_STYLES: dict[str, dict[str, Any]] = {
    SCRIBBLES: {"opacity": 0.6},
    OBJECTS: {},
    CELLS: {},
    COUNTED: {
        "opacity": 0.45,
        "colormap": CyclicLabelColormap(colors=["transparent", *CHILD_COLOURS]),
    },
    UNSURE: {
        "rgb": False,
        "colormap": "magenta",
        "contrast_limits": (100, 255),
        "blending": "additive",
    },
}


class WorkLayers:
    """The work itself is in the project, so a deleted layer comes back when it is needed."""

    def __init__(
        self, viewer: ViewerModel, project: Project, annotated: AnnotatedImage, view: View
    ) -> None:
        self._viewer = weakref.ref(viewer)
        self.project, self.annotated, self.view = project, annotated, view
        self.answers: dict[FrameIndex, Answer] = {}
        self._layers: dict[str, Any] = {}
        self._drawn_on = set(annotated.scribbles)
        self._marked: tuple[FrameIndex, int] | None = None
        self._is_tinted: bool | None = None
        self._ndisplay = viewer.dims.ndisplay
        self.layer(SCRIBBLES)
        self.layer(OBJECTS)
        viewer.scene.camera.events.zoom.connect(self._restyle)
        viewer.dims.events.ndisplay.connect(self._on_ndisplay)

    @property
    def viewer(self) -> ViewerModel:
        viewer = self._viewer()
        assert viewer is not None
        return viewer

    def existing(self, kind: str) -> Any:
        """A layer, or None if it is not in the viewer."""
        layer = self._layers.get(kind)
        return layer if layer is not None and layer in self.viewer.layers else None

    def layer(self, kind: str) -> Any:
        """A layer, made now if it is not in the viewer."""
        if self.existing(kind) is None:
            self._layers[kind] = self._make(kind)
            layers, objects = self.viewer.layers, self.existing(OBJECTS)
            if objects is not None and kind != OBJECTS:  # nothing may hide the outlines
                layers.move(len(layers) - 1, layers.index(objects))
            self._restyle()
            self.recolour()
        return self._layers[kind]

    def remove(self, *kinds: str) -> None:
        """Remove these layers, or all."""
        for kind in kinds or list(self._layers):
            if (layer := self.existing(kind)) is not None:
                self.viewer.layers.remove(layer)

    def object_class(self, chosen: int) -> int:
        """The class for a new object: the chosen one or, if that is the background, the first."""
        classes = self.project.classes
        values = [value for value, look in classes.items() if not is_background(look.name)]
        return chosen if chosen in values else values[0]

    def locate(self, position: Any = None) -> tuple[FrameIndex, tuple[int, ...]]:
        """The frame and the pixel at a place in the world; by default, where the sliders are."""
        layout, picture = self.view.layout, self.annotated.picture
        position = self.viewer.dims.point if position is None else position
        pixel = (self.view.image.world_to_data(position) + 0.5) / layout.zoom - 0.5
        point = np.rint(pixel[layout.order[-len(picture.space) :]]).astype(int)
        return layout.frame_at(pixel), tuple(point.tolist())

    def go_to(self, row: int) -> None:
        """Mark an object of the frame in view, and move the view to it unless it is in sight."""
        viewer, layout, image = self.viewer, self.view.layout, self.view.image
        frame = self.locate()[0]
        answer, dims, camera = self.answers[frame], viewer.dims, viewer.scene.camera
        pixel, space = image.world_to_data(dims.point), layout.space
        centre = np.array(inner_pixel(answer.labels(), answer.table["label"][row]))
        pixel[space] = (centre + 0.5) * layout.zoom[space] - 0.5
        world = np.array(dims.point)
        world[-image.ndim :] = image.data_to_world(pixel)
        for axis in dims.not_displayed:
            dims.set_point(axis, world[axis])
        shown = world[list(dims.displayed)]
        off_centre = np.abs(shown[-2:] - camera.center[-2:]) * camera.zoom
        if (off_centre > 0.48 * np.array(viewer.canvas.size)).any():
            camera.center = tuple(shown)
        self.mark(frame, row)

    def read(self) -> bool:
        """Take the scribbles from their layer; whether they had changed."""
        layer, picture = self._layers.get(SCRIBBLES), self.annotated.picture
        if layer is None or tuple(layer.data.shape) != self.view.layout.result_shape:
            return False
        self._drawn_on.add(self.locate()[0])
        small = math.prod(picture.shape) <= _ALWAYS_READ_WHOLE
        frames = picture.frames() if small else self._drawn_on
        target = self.view.layout.target
        changed = [self.annotated.draw(frame, layer.data[target(frame)]) for frame in frames]
        if any(changed) and not (values := self.annotated.values()) <= set(self.project.classes):
            self.project.adopt(values)
            self.recolour()
        return any(changed)

    def scribble(self, frame: FrameIndex, marks: Array) -> None:
        """Add scribbles to a frame, as a step that napari can undo."""
        where = np.nonzero(marks)
        self._drawn_on.add(frame)
        indices = in_layer(where, self.view.layout.target(frame))
        self.layer(SCRIBBLES).data_setitem(indices, marks[where])

    def redraw_scribbles(self) -> None:
        """Show the image's scribbles, after they were changed in the project."""
        self.remove(SCRIBBLES)
        self.layer(SCRIBBLES)

    def show(self, answer: Answer) -> None:
        self.answers[answer.frame] = answer
        if self._marked and self._marked[0] == answer.frame:
            self._marked = None
        target, in_view = self.view.layout.target(answer.frame), answer.frame == self.locate()[0]
        active = self.viewer.layers.selection.active
        for kind, runs in _results(answer).items():
            if runs is None:
                self.remove(kind)
                continue
            layer = self.existing(kind) if kind == OBJECTS else self.layer(kind)
            if layer is not None:
                layer.data[target] = runs.unpack()
                if kind == COUNTED:
                    layer.refresh()
        if active in self.viewer.layers and active is not self.viewer.layers.selection.active:
            self.viewer.layers.selection.active = active
        if (unsure := self.existing(UNSURE)) is not None and answer.uncertainty is not None:
            unsure.data[target] = answer.uncertainty
            unsure.refresh()
        if in_view:
            self.colour_objects()

    def clear(self, but: FrameIndex | None = None) -> None:
        """Remove the answers, which are out of date."""
        for frame in set(self.answers) - {but}:
            del self.answers[frame]
            for layer in filter(None, map(self.existing, (OBJECTS, CELLS, COUNTED, UNSURE))):
                layer.data[self.view.layout.target(frame)] = 0
                if frame == self.locate()[0]:
                    layer.refresh()

    def mark(self, frame: FrameIndex | None, row: int = 0) -> None:
        """Draw one object of a frame in green, or none."""
        before, self._marked = self._marked, None if frame is None else (frame, row)
        if before != self._marked:
            self.colour_objects()

    def recolour(self) -> None:
        if (layer := self.existing(SCRIBBLES)) is not None:
            layer.colormap = CyclicLabelColormap(colors=self._palette())
        self.colour_objects()

    def colour_objects(self) -> None:
        """Give each object of the frame in view the colour of its class, or of its call."""
        layer, frame = self.existing(OBJECTS), self.locate()[0]
        if layer is None or (answer := self.answers.get(frame)) is None:
            return
        colours = np.ones((min(max(len(answer.classes), 1), _MOST_COLOURS) + 1, 4))
        places = (answer.table["label"] - 1) % (len(colours) - 1) + 1  # as napari cycles them
        colours[0], colours[places] = 0, self._palette()[answer.classes]
        if POSITIVE in (table := self.table()):
            calls = call_names(table[POSITIVE])
            for name, colour in CALL_COLOURS.items():
                colours[places[calls == name], :3] = np.divide(from_hex(colour), 255)
        if KEPT in table:
            colours[places[table[KEPT] == 0], :3] = np.divide(from_hex(NOT_KEPT_COLOUR), 255)
        if self._marked and self._marked[0] == frame and self._marked[1] < len(places):
            colours[places[self._marked[1]]] = MARKED
        for coloured in filter(None, (layer, self.existing(CELLS))):
            is_resized = len(coloured.colormap.colors) != len(colours)
            coloured.colormap = CyclicLabelColormap(colors=colours)
            if is_resized:  # past 255 colours napari makes a new visual, and draws it undermost
                self.viewer.layers.events.reordered(value=self.viewer.layers)

    def table(self) -> Table:
        """That of the frame in view, with the calls of the rules if it has their columns."""
        answer, assay = self.answers.get(self.locate()[0]), self.project.assay
        if answer is None or not assay.rule_columns <= set(answer.table):
            return answer.table if answer else {}
        return with_calls(answer.table, assay)

    def trace(self, frame: FrameIndex, start: Sequence[int], stop: Sequence[int]) -> None:
        """Show a line on the objects' layer, until the next answer."""
        from skimage.draw import line_nd

        layer, points = self.layer(OBJECTS), np.array(line_nd(start, stop, endpoint=True))
        inside = ((points >= 0) & (self.annotated.picture.frame_shape > points.T).T).all(axis=0)
        indices = in_layer(tuple(points[:, inside]), self.view.layout.target(frame))
        layer.data[indices] = _MOST_COLOURS
        layer.refresh()

    def _on_ndisplay(self, event: Any) -> None:
        self._ndisplay = event.value  # the zoom changes sooner, while the layer is still 3-D
        self._restyle()

    def _restyle(self) -> None:
        """Outlines; but a tint from afar, and in 3-D, where napari draws none."""
        if self._viewer() is None or (layer := self.existing(OBJECTS)) is None:
            return
        is_far = self.viewer.scene.camera.zoom * layer.extent.step[-1] < _LEAST_ZOOM
        is_tinted = bool(is_far or min(self._ndisplay, layer.ndim) == 3)
        if is_tinted != self._is_tinted:
            self._is_tinted = is_tinted
            layer.contour, layer.opacity = (0, 0.35) if is_tinted else (1, 1)
            if (cells := self.existing(CELLS)) is not None:
                cells.contour, cells.opacity = (0, 0.2) if is_tinted else (1, 0.55)

    def _palette(self) -> Array:
        colours = np.full((256, 4), (0.7, 0.7, 0.7, 1))
        for value, look in self.project.classes.items():
            colours[value, :3] = np.divide(from_hex(look.colour), 255)
        colours[0] = 0
        return colours

    def _make(self, kind: str) -> Any:
        viewer, choice, layout = self.viewer, self.view.choice, self.view.layout
        data = blank(layout.result_shape, np.int32 if kind in (OBJECTS, CELLS) else np.uint8)
        for frame in self.annotated.scribbles if kind == SCRIBBLES else ():
            data[layout.target(frame)] = self.annotated.marks(frame)
        for frame, answer in self.answers.items():
            if (runs := _results(answer).get(kind)) is not None:
                data[layout.target(frame)] = runs.unpack()
        metadata = result_metadata(self.view.image, layout, self.annotated.picture) | {ROLE: kind}
        layer = add_result(
            viewer, "image" if kind == UNSURE else "labels", data, self.view.image, metadata,
            layout.place, name=kind, multiscale=False, **_STYLES[kind],
        )  # fmt: skip
        note_origin(layer, choice)
        if kind == SCRIBBLES:
            layer.brush_size = _BRUSH
        if kind in (OBJECTS, CELLS, COUNTED):
            self._is_tinted = None
            draw_outlines(layer, both_sides=True)
            _lock(layer)
        return layer


def _results(answer: Answer) -> dict[str, Runs | None]:
    return {OBJECTS: answer.runs, CELLS: answer.cells, COUNTED: answer.children}


def _lock(layer: Labels) -> None:
    """Paint on it would be lost at the next stroke. napari unlocks a layer at every chance."""
    layer.editable = False
    layer.events.editable.connect(lambda event: setattr(event.source, "editable", False))
