"""What the names of files say: the well and the site, and which files are one image's channels."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...files.formats import image_stem, natural_order

CHANNEL = "channel"

_OWN_COLUMNS = ("file", "series", "frame", "class", "label", "region", "area", "unit", "model")
_BEFORE_CHANNEL = re.compile(r"[\W_]*((?<![a-z])(channel[\W_]*|ch|[wcd]))?$", re.IGNORECASE)
_WELL, _SITE = r"(?<![A-Za-z0-9])[A-P]\d{1,2}(?!\d)", r"(?<=[\W_\d][sf])\d+"
# Each has the channel as its first group, and any text that differs with it as its second.
_CHANNEL_MARKS = (
    r"(?i:(?<![a-z])ch(?:annel)?[ _-]?)(\d{1,2})(?!\d)()",
    r"(?:[A-P]\d{1,2}|s\d+)_w(\d{1,2}?)([0-9A-F-]{36}|(?!\d))",  # MetaXpress may add a GUID
    r"f\d\dd(\d)()$",  # Cellomics
    r"^C(\d)()-",  # Fiji's Split Channels
)
_DNA_STAIN = r"(?i:dapi|hoechst|hoe|dna)"


class FieldOfView(NamedTuple):
    """The files of one image."""

    name: str  # theirs, without the channel
    files: dict[str, list[Path]]  # by channel; several are a movie's frames, or a mistake
    values: dict[str, str]  # of the pattern's other fields

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(path for paths in self.files.values() for path in paths)


class Pattern:
    """Such as "{well}_s{site}_w{channel}", for a file's stem. A * stands for any text."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            parts = list(string.Formatter().parse(image_stem(text) if "/" not in text else text))
        except ValueError as error:
            raise ValueError(f"the pattern {text!r} is malformed: {error}") from None
        self._parts = [(literal, name) for literal, name, _, _ in parts]
        self.fields = [name for _, name in self._parts if name is not None]
        plain = all(map(str.isidentifier, self.fields)) and not any(x[2] or x[3] for x in parts)
        if not (plain and self.fields) or len(set(self.fields)) < len(self.fields) or "/" in text:
            raise ValueError(
                "the pattern must be a file's name, with different words in braces for the parts "
                f'that vary, as in "{{well}}_s{{site}}_w{{channel}}", not {text!r}'
            )
        if taken := [name for name in self.fields if name in _OWN_COLUMNS]:
            raise ValueError(f"the tables have a column {taken[0]}: call that field otherwise")
        self._regex = re.compile(
            "".join(
                ".*?".join(map(re.escape, literal.split("*"))) + f"(?P<{name}>.+?)" * bool(name)
                for literal, name in self._parts
            )
        )

    def match(self, path: str | Path) -> dict[str, str] | None:
        """The value of each field; None if the name does not fit."""
        found = self._regex.fullmatch(image_stem(path))
        return found.groupdict() if found else None

    def group(self, paths: Iterable[Path]) -> list[FieldOfView]:
        """The images that these files make. Those that do not fit are left out."""
        fields: dict[object, FieldOfView] = {}
        for path in sorted(paths, key=natural_order):
            if (values := self.match(path)) is None:
                continue
            channel = values.pop(CHANNEL, "")
            key = (path.parent, *values.values()) if channel else path
            name = (self._name(values) or path.resolve().parent.name) if channel else path.name
            field = fields.setdefault(key, FieldOfView(name, {}, values))
            field.files.setdefault(channel, []).append(path)
        return list(fields.values())

    def _name(self, values: dict[str, str]) -> str:
        parts = (
            _BEFORE_CHANNEL.sub("", literal)
            if name == CHANNEL
            else literal + values.get(name or "", "")
            for literal, name in self._parts
        )
        return "".join(parts).replace("*", "").strip(" _-.")


def usual_channels(fields: Sequence[FieldOfView]) -> list[str]:
    """Those that at least half of the images have, and so that the others lack."""
    counts = Counter(channel for field in fields for channel in field.files)
    return [channel for channel, count in counts.items() if 2 * count >= len(fields)]


def check_channels(field: FieldOfView, channels: Iterable[str]) -> None:
    """ValueError unless the image has one file for each of these, and no channel twice."""
    if missing := [channel for channel in channels if channel not in field.files]:
        raise ValueError(f"{field.name} has no file for channel {', '.join(missing)}")
    for channel, paths in field.files.items():
        if len(paths) > 1:
            raise ValueError(f"{paths[0].name} and {paths[1].name} are both channel {channel}")


def suggest_pattern(paths: Sequence[Path]) -> str | None:
    """A pattern for files whose names plainly differ by channel; else None."""
    stems = [(path.parent, image_stem(path)) for path in paths]
    for mark in (*_CHANNEL_MARKS, *_stain_marks([stem for _, stem in stems])):
        channels, sides = defaultdict(set), []
        for folder, stem in stems:
            if found := re.search(mark, stem):
                before, after = stem[: found.start(1)], "*" * bool(found[2]) + stem[found.end(2) :]
                channels[folder, before, after].add(found[1])
                sides.append((before, after))
        if sum(len(own) for own in channels.values() if len(own) > 1) > len(stems) / 2:
            used: set[str] = set()
            return f"{{{CHANNEL}}}".join(
                _template(texts, used) for texts in zip(*sides, strict=True)
            )
    return None


def _stain_marks(stems: list[str]) -> list[str]:
    """Where some names have a stain of DNA, others have their own stain in its place."""
    found = next(filter(None, (re.search(_DNA_STAIN, stem) for stem in stems)), None)
    if found is None or found[0] == found.string:
        return []
    before, after = found.string[: found.start()], found.string[found.end() :]
    # Numbers vary from image to image, and so does the letter of a well.
    loose = [re.sub(r"[A-P]?\d+", r"[A-P]?\\d+", re.escape(text)) for text in (before, after)]
    return [f"^{loose[0]}([A-Za-z][A-Za-z0-9]*?)(){loose[1]}$"]


def _template(texts: Sequence[str], used: set[str]) -> str:
    """A part of a pattern that fits all these texts. Its fields' names are added to `used`."""
    texts = [text.replace("{", "{{").replace("}", "}}") for text in texts]
    for name, regex in (("well", _WELL), ("site", _SITE)):
        if name not in used and all(len(re.findall(regex, text)) == 1 for text in texts):
            texts = [re.sub(regex, f"{{{name}}}", text) for text in texts]
            used.add(name)
    if len(set(texts)) == 1:
        return texts[0]
    words = [re.findall(r"\{\w+\}|[A-Za-z]+|\d+|.", text) for text in texts]
    head = _shared(words)
    tail = _shared([own[len(head) :][::-1] for own in words])[::-1]
    name = "rest" if "name" in used else "name"
    used.add(name)
    return "".join([*head, f"{{{name}}}", *tail])


def _shared(lists: list[list[str]]) -> list[str]:
    """The words that all begin with. Each keeps at least one more."""
    same = [len(set(column)) == 1 for column in zip(*(own[:-1] for own in lists), strict=False)]
    return lists[0][: [*same, False].index(False)]
