"""The classes of a model, and how the marks in a file or a layer are matched to them."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import scipy

from ..core.labels import as_labels
from ..core.typing import Array
from ..files.marks import CLASS_COLOURS, Mark

MOST_CLASSES = 255
COLOURS = CLASS_COLOURS
_MOST_NUMBERS = 12  # more, in one piece each, number objects


def check_looks(names: Mapping[int, str], colours: Mapping[int, str]) -> None:
    """Raise ValueError unless the names are different texts, and the colours "#rrggbb"."""
    texts = list(names.values())
    if not all(isinstance(name, str) and name for name in texts) or len(set(texts)) < len(texts):
        raise ValueError(f"names must be a different text for each class, not {texts}")
    for colour in colours.values():
        if not (isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour)):
            raise ValueError(f'colours must be like "#ff8800", not {colour!r}')


def are_numbered_objects(frame: Array, marks: Iterable[Mark]) -> bool:
    """Whether a frame of marks holds outlines, as from Cellpose, and not classes."""
    from skimage.measure import label

    count = len(np.unique(frame[frame != 0]))
    if count <= _MOST_NUMBERS or any(mark.name for mark in marks):
        return False
    return count > MOST_CLASSES or bool(label(frame.astype(np.int64)).max() < 1.5 * count)


def as_objects(frame: Array) -> Array:
    """A frame of numbered objects, as int32. In a plain mask, each piece is one."""
    frame = as_labels(np.nan_to_num(frame), "outlines")
    if frame.any() and (frame[frame != 0] == frame.max()).all():
        return scipy.ndimage.label(frame)[0]
    return frame.astype(np.int32)


class Legend:
    """The one rule that matches the marks in files and layers to classes, old or new.

    A mark is known by its name, else by its colour, else by its number. `names` and `colours` are
    those of the classes so far. `given` has names for numbers ("1"), colours ("#ff0000") and the
    names in files. `values` is then the class of each mark.
    """

    def __init__(
        self,
        marks: Iterable[Mark],
        names: Mapping[int, str],
        colours: Mapping[int, str],
        given: Mapping[str, str],
    ) -> None:
        self.names = dict(names)
        self.colours = dict(colours)
        self._given = {key.casefold(): name for key, name in given.items()}
        known = [
            Mark(value, None if is_nameless(name) else name, name if name[0] == "#" else None)
            for value, name in self.names.items()
        ]
        for mark in known:
            if mark.name is None and mark.number and (name := self._name(mark)):
                self.names[mark.number] = name
        marks = sorted(dict.fromkeys(marks), key=_turn)
        self.values = {mark: self._place(mark) for mark in marks}
        keys = {key: None for mark in marks + known for key in _keys(mark)}
        if unknown := [key for key in given if key.casefold() not in keys]:
            raise ValueError(
                f"there is a name for class {unknown[0]}, but the scribbles have only "
                f"{', '.join(keys)}"
            )
        kinds = {_kind(mark) for mark in marks + [x for x in known if x.name is None]} - {None}
        nameless = [
            name.removeprefix("class ") for name in self.names.values() if is_nameless(name)
        ]
        if nameless and len(kinds) > 1:
            raise ValueError(
                "the classes are told apart in different ways, by number, colour or name, and "
                f"must be matched by name: name {', '.join(nameless)}, as in --names "
                f'"{nameless[0]}=nucleus"'
            )

    def _name(self, mark: Mark) -> str | None:
        return next((self._given[key] for key in _keys(mark) if key in self._given), mark.name)

    def _place(self, mark: Mark) -> int:
        name = self._name(mark)
        name = None if name is None or is_nameless(name) else name
        same = [
            v for v, known in self.names.items() if name and known.casefold() == name.casefold()
        ]
        if not name:
            same = [value for value, known in self.colours.items() if known.lower() == mark.colour]
        if same:
            value = same[0]
        elif mark.number is None or (mark.number in self.colours and mark.colour):
            value = max(self.names, default=0) + 1
        elif name and not is_nameless(self.names.get(mark.number, "class 0")):
            raise ValueError(
                f"class {mark.number} is called both {self.names[mark.number]!r} and {name!r}: use "
                "one name, or another number for a new class"
            )
        else:
            value = mark.number
        if value not in self.names or (name and is_nameless(self.names[value])):
            by_colour = mark.colour if mark.number is None else None
            self.names[value] = name or by_colour or f"class {value}"
        if mark.colour:
            self.colours.setdefault(value, mark.colour)
        return value


def _turn(mark: Mark) -> tuple[bool, int]:
    """Numbers come first, so that they keep their values; then the usual colours, in order."""
    usual = (
        (*CLASS_COLOURS, mark.colour).index(mark.colour) if not mark.name else len(CLASS_COLOURS)
    )
    return mark.number is None, usual if mark.number is None else 0


def _keys(mark: Mark) -> list[str]:
    parts = (mark.name,) if mark.number is None and mark.name else mark
    return [str(key).casefold() for key in parts if key is not None]


def _kind(mark: Mark) -> str | None:
    """How a file tells its classes apart. A palette does so by number and by colour."""
    if mark.name and not is_nameless(mark.name):
        return "name"
    return "number" if mark.colour is None else "colour" if mark.number is None else None


def is_nameless(name: str) -> bool:
    """Whether a class is called by no more than its number or colour."""
    return bool(re.fullmatch(r"class \d+|#[0-9a-f]{6}", name))
