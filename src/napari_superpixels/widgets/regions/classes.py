"""The named classes of an annotation. The background is 0, so filling with it erases."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from ...files.marks import CLASS_COLOURS, from_hex, to_hex
from ...project.classes import Class, Classes, with_class
from ..layers.metadata import RECORD

BACKGROUND, MOST = 0, 255
FIRST_CLASSES: Classes = {
    BACKGROUND: Class("background", "#000000"),
    1: Class("object", CLASS_COLOURS[0]),
}


def classes_in(entries: Iterable[Mapping[str, Any]]) -> Classes:
    """The classes that a record lists."""
    return {
        int(entry["value"]): Class(str(entry["name"]), to_hex(from_hex(entry["colour"])))
        for entry in entries
    }


def entries_of(classes: Classes) -> list[dict[str, Any]]:
    """The classes for a record."""
    return [
        {"value": value, "name": name, "colour": colour}
        for value, (name, colour) in classes.items()
        if value != BACKGROUND
    ]


def renamed(classes: Classes, value: int, name: str) -> Classes:
    name = name.strip()
    if value == BACKGROUND:
        raise ValueError("The background keeps its name.")
    others = [other.name.casefold() for number, other in classes.items() if number != value]
    if not name or name.casefold() in others:
        raise ValueError("Each class needs a name of its own.")
    return {**classes, value: classes[value]._replace(name=name)}


def values_in(layer: Labels) -> list[int]:
    """The classes that a layer has, but for the background."""
    values = np.unique(layer.data[layer.data != BACKGROUND]).tolist()
    return [value for value in values if 0 < value <= MOST]


def with_values(classes: Classes, values: Iterable[int]) -> Classes:
    """The classes, and a new one for each of these values that has none."""
    for value in values:
        if value not in classes:
            classes = with_class(classes, value)[0]
    return classes


def noted_in(layer: Labels) -> Classes:
    return classes_in(layer.metadata.get(RECORD, {}).get("classes", ()))


def note_in(layer: Labels, classes: Classes) -> None:
    """Give a layer the classes' colours, and their names for when it is saved."""
    if noted_in(layer) != classes_in(entries := entries_of(classes)):
        layer.metadata[RECORD] = {**layer.metadata.get(RECORD, {}), "classes": entries}
        colours = {entry["value"]: entry["colour"] for entry in entries}
        others = {None: "white", BACKGROUND: "transparent"}
        layer.colormap = DirectLabelColormap(color_dict=others | colours)
