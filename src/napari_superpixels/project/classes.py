"""The classes of a project: a name and a colour for each value that is scribbled."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..classify.classes import COLOURS, MOST_CLASSES, Legend, is_nameless
from ..pipeline.picture.marks import Mark


class Class(NamedTuple):
    name: str
    colour: str  # "#rrggbb"


Classes = Mapping[int, Class]

FIRST_CLASSES: Classes = {1: Class("object", COLOURS[0]), 2: Class("background", COLOURS[1])}


def looks(classes: Classes) -> tuple[dict[int, str], dict[int, str]]:
    """The names and the colours, by value."""
    names = {value: look.name for value, look in classes.items()}
    return names, {value: look.colour for value, look in classes.items()}


def is_background(name: str) -> bool:
    return name.casefold() == FIRST_CLASSES[2].name


def named(classes: Classes, name: str) -> int | None:
    values = (value for value, look in classes.items() if look.name.casefold() == name.casefold())
    return next(values, None)


def with_class(
    classes: Classes, value: int | None = None, name: str | None = None, colour: str | None = None
) -> tuple[Classes, int]:
    """The classes and a new one, and its value. What is not given is the first that is free."""
    if not value:
        value = next(free for free in itertools.count(1) if free not in classes)
    number = value
    if value > MOST_CLASSES:
        raise ValueError(f"There can be at most {MOST_CLASSES} classes.")
    while name is None or named(classes, name) is not None:
        name, number = f"class {number}", number + 1
    used = [look.colour for look in classes.values()]
    new = Class(name, colour or min(COLOURS, key=used.count))
    return dict(sorted({**classes, value: new}.items())), value


def matched(
    classes: Classes, marks: Sequence[Mark], chosen: int, taught: Collection[int]
) -> tuple[Classes, list[int]]:
    """The classes that the marks of a file need, and the value for each mark, as `Legend` has it.

    A plain mask is of the class `chosen`. The first two classes give way if they were never used.
    """
    if len(marks) == 1 and not (marks[0].name or marks[0].colour or marks[0].number in classes):
        return classes, [chosen]
    used = {x: look for x, look in classes.items() if x in taught or look != FIRST_CLASSES.get(x)}
    names, colours = looks(used)
    legend = Legend(marks, names, colours, {})
    classes = used
    for mark, value in legend.values.items():
        name, first = legend.names[value], FIRST_CLASSES.get(value)
        if is_nameless(name):
            name = first.name if first and mark.colour in (None, first.colour) else f"class {value}"
        if value not in classes:
            classes = with_class(classes, value, name, mark.colour)[0]
    if len(classes) < 2:
        first_object, background = FIRST_CLASSES.values()
        lacking = first_object if named(classes, background.name) else background
        classes = with_class(classes, None, *lacking)[0]
    return classes, [legend.values[mark] for mark in marks]
