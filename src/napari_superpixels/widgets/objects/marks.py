"""Scribbles and outlines that were made elsewhere: in another layer, or in a file."""

from typing import Any

import numpy as np
from napari.layers import Labels

from ...classify.classes import as_objects
from ...classify.corrections import ACCEPT, ADD, Correction, Objects, Outlines
from ...pipeline.picture import sliceable
from ...pipeline.picture.marks import Mark, Scribbles
from ...project.classes import is_background
from ..layers.aligning import map_of
from ..layers.metadata import CLASSES
from .work_layers import SCRIBBLES, WorkLayers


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
        value: Mark(None, name, "#" + bytes(map(int, colour)).hex())
        for value, (name, colour) in enumerate((named or {}).items(), 1)
    }
    return Scribbles(marks, legend)


def take_scribbles(overlay: WorkLayers, scribbles: Scribbles, chosen: int) -> None:
    """Add to the current image's scribbles, as one step that napari can undo."""
    picture = overlay.annotated.picture
    values = {x: np.unique(np.asarray(scribbles.marks[x])).tolist() for x in picture.frames()}
    present = sorted(
        {int(value) for of_frame in values.values() for value in of_frame if value > 0}
    )
    if not present:
        raise ValueError(f"There are no labels on {picture.name} in that.")
    overlay.read()
    classes = overlay.project.match_classes(list(map(scribbles.meaning, present)), chosen)
    table = np.array([0, *classes], np.uint8)
    with overlay.layer(SCRIBBLES).block_history():
        for frame in (x for x in values if values[x][-1] > 0):
            marks = np.asarray(scribbles.marks[frame])
            overlay.scribble(frame, table[np.searchsorted(present, marks, "right")])
    overlay.read()


def take_outlines(overlay: WorkLayers, outlines: Any, chosen: int, are_all: bool) -> None:
    """Add numbered objects of the class `chosen`. If they `are_all`, the rest is background."""
    annotated, classes = overlay.annotated, overlay.project.classes
    value = next(x for x in (chosen, *classes) if not is_background(classes[x].name))
    corrections = []
    for frame in annotated.picture.frames():
        plane = as_objects(np.asarray(outlines[frame]))
        ids, labels = np.unique(np.append(0, plane), return_inverse=True)
        if len(ids) > 1:
            objects = Objects(labels[1:].reshape(plane.shape), np.full(len(ids) - 1, value))
            corrections.append(
                Correction(ACCEPT if are_all else ADD, frame, outlines=Outlines.of(objects))
            )
    if not corrections:
        raise ValueError(f"There are no objects on {annotated.picture.name} in that.")
    annotated.corrections = (*annotated.corrections, *corrections)
