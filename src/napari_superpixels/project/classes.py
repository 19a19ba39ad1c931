"""The classes of a project: a name and a colour for each value that is scribbled."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..classify.classes import COLOURS, MOST_CLASSES
from ..pipeline.picture.marks import Mark

_MOST_NUMBERS = 12  # more values with no name number objects, and not classes


class Class(NamedTuple):
    name: str
    colour: str  # "#rrggbb"


Classes = Mapping[int, Class]

FIRST_CLASSES: Classes = {1: Class("object", COLOURS[0]), 2: Class("background", COLOURS[1])}


def named(classes: Classes, name: str) -> int | None:
    return next((x for x, own in classes.items() if own.name.casefold() == name.casefold()), None)


def with_class(
    classes: Classes, value: int | None = None, name: str | None = None, colour: str | None = None
) -> tuple[Classes, int]:
    """The classes and a new one, and its value. What is not given is the first that is free."""
    number = value = value or min(set(range(1, len(classes) + 2)) - set(classes))
    if value > MOST_CLASSES:
        raise ValueError(f"There can be at most {MOST_CLASSES} classes.")
    while name is None or named(classes, name) is not None:
        name, number = f"class {number}", number + 1
    used = [own.colour for own in classes.values()]
    new = Class(name, colour or min(COLOURS, key=used.count))
    return dict(sorted({**classes, value: new}.items())), value


def matched(
    classes: Classes, marks: Sequence[Mark], chosen: int, taught: Collection[int]
) -> tuple[Classes, list[int]]:
    """The classes that the marks of a file need, and the value for each mark.

    A mark is known by its name, else its number, else its colour. A mask, or numbered objects,
    are of the class `chosen`. Of the first two classes, one that has stayed unused gives way.
    """
    numbers = [mark.number or 0 for mark in marks if not mark.name]
    is_mask = len(marks) == len(numbers) == 1 and numbers[0] not in classes
    if is_mask or len(numbers) > _MOST_NUMBERS or max(numbers, default=0) > MOST_CLASSES:
        return classes, [chosen] * len(marks)
    values = []
    for number, name, colour in marks:
        alike = (x for x, own in classes.items() if own.colour == colour)
        value = named(classes, name) if name else number or next(alike, None)
        if value is None or value not in classes:
            classes, value = with_class(classes, value, name, colour)
        values.append(value)
    for value, own in FIRST_CLASSES.items():
        if classes.get(value) == own and value not in (*taught, *values) and len(classes) > 2:
            classes = {x: each for x, each in classes.items() if x != value}
    return classes, values
