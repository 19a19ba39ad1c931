"""One list of classes for scribble files that number, name or colour theirs differently."""

import re
from collections.abc import Iterable, Mapping

from ..pipeline.picture.marks import Mark
from .model.model import Model


class Legend:
    """The classes of a model that is being taught.

    A mark is known by its name, else by its colour, else by its number. `given` has names for
    numbers ("1"), colours ("#ff0000") and the names in files.
    """

    def __init__(
        self, marks: Iterable[Mark], given: Mapping[str, str], model: Model | None = None
    ) -> None:
        self.names = dict(model.names if model else {})
        self.colours = dict(model.colours if model else {})
        self._given = {key.casefold(): name for key, name in given.items()}
        known = [
            Mark(value, None if _is_nameless(name) else name, name if name[0] == "#" else None)
            for value, name in self.names.items()
        ]
        for mark in known:
            if mark.name is None and mark.number and (name := self._name(mark)):
                self.names[mark.number] = name
        # Numbers first, so that they keep their values.
        marks = sorted(dict.fromkeys(marks), key=lambda mark: mark.number is None)
        self.values = {mark: self._place(mark) for mark in marks}
        keys = {key: None for mark in marks + known for key in _keys(mark)}
        if unknown := [key for key in given if key.casefold() not in keys]:
            raise ValueError(
                f"there is a name for class {unknown[0]}, but the scribbles have only "
                f"{', '.join(keys)}"
            )
        kinds = {_kind(mark) for mark in marks + [x for x in known if x.name is None]} - {None}
        nameless = [
            name.removeprefix("class ") for name in self.names.values() if _is_nameless(name)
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
        name = None if name is None or _is_nameless(name) else name
        same = [v for v, own in self.names.items() if name and own.casefold() == name.casefold()]
        if not name:
            same = [value for value, own in self.colours.items() if own.lower() == mark.colour]
        if same:
            value = same[0]
        elif mark.number is None or (mark.number in self.colours and mark.colour):
            value = max(self.names, default=0) + 1
        elif name and not _is_nameless(self.names.get(mark.number, "class 0")):
            raise ValueError(
                f"class {mark.number} is called both {self.names[mark.number]!r} and {name!r}: use "
                "one name, or another number for a new class"
            )
        else:
            value = mark.number
        if value not in self.names or (name and _is_nameless(self.names[value])):
            by_colour = mark.colour if mark.number is None else None
            self.names[value] = name or by_colour or f"class {value}"
        if mark.colour:
            self.colours.setdefault(value, mark.colour)
        return value


def _keys(mark: Mark) -> list[str]:
    own = (mark.name,) if mark.number is None and mark.name else mark
    return [str(key).casefold() for key in own if key is not None]


def _kind(mark: Mark) -> str | None:
    """How a file tells its classes apart. A palette does so by number and by colour."""
    if mark.name and not _is_nameless(mark.name):
        return "name"
    return "number" if mark.colour is None else "colour" if mark.number is None else None


def _is_nameless(name: str) -> bool:
    return bool(re.fullmatch(r"class \d+|#[0-9a-f]{6}", name))
