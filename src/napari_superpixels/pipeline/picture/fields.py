"""What the names of files say: the well and the site, and which files make one image."""

import itertools
import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...files.formats import image_stem, natural_order

CHANNEL, TIME, Z = WITHIN_IMAGE = ("channel", "time", "z")  # files that differ in these are joined
PLATE, WELL, SITE = "plate", "well", "site"

# What a field usually looks like.
USUAL_FORMS = {
    WELL: r"(?<![A-Za-z])(?i:r\d+c\d+|A?[A-Z][ _-]{0,3}\d{1,2})(?!\d)",
    SITE: r"\d+",
    TIME: r"\d+",
    Z: r"\d+",
}

_LARGEST_PLATE = (32, 48)
_TABLE_COLUMNS = re.compile(
    r"file|series|frame|class|label|region|area|volume|unit|model|images|objects|doubt|warning"
    r"|kept|positive|keep|rule|(count|background)_.*"
)
_BEFORE_CHANNEL = re.compile(r"[\W_]*((?<![a-z])(channel[\W_]*|ch|[wcd]|wv\W*))?$", re.IGNORECASE)
_GUID = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}$", re.IGNORECASE)
_THUMBNAIL = re.compile(r"[_-]thumb(nail)?(?![a-z])", re.IGNORECASE)


class FieldOfView(NamedTuple):
    """The files of one image."""

    name: str  # theirs, without the channel, the time and the slice
    files: dict[str, list[Path]]  # by channel, or under ""; in order of time, and then of slice
    values: dict[str, str]  # of the pattern's other fields
    stack: dict[str, int]  # how many files of a channel lie along "T" and "Z", where several do
    fault: str = ""  # why these files make no image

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
        has_formats = any(spec or conversion for _, _, spec, conversion in parts)
        are_words = self.fields and all(map(str.isidentifier, self.fields))
        if not are_words or has_formats or len(set(self.fields)) < len(self.fields) or "/" in text:
            raise ValueError(
                "the pattern must be a file's name, with different words in braces for the parts "
                f'that vary, as in "{{well}}_s{{site}}_w{{channel}}", not {text!r}'
            )
        if taken := list(filter(_TABLE_COLUMNS.fullmatch, self.fields)):
            raise ValueError(f"the tables have a column {taken[0]}: call that field otherwise")
        # A field is the shortest text that fits. But the title of a plate or an experiment may have
        # any marks in it, so it goes on until the other fields look as usual, if they ever do.
        self._regexes = [self.regex({})]
        if text.startswith(("{plate}", "{name}")):
            self._regexes.insert(0, self.regex(USUAL_FORMS))

    @property
    def joins_files(self) -> bool:
        """Whether it has {channel}, {time} or {z}."""
        return any(name in WITHIN_IMAGE for name in self.fields)

    def regex(self, forms: Mapping[str, str]) -> re.Pattern[str]:
        """Its regular expression, in which these fields have a form, and the others any."""
        source = ""
        for literal, name in self._parts:
            source += ".*?".join(map(re.escape, literal.split("*")))
            if name:
                source += f"(?P<{name}>{forms.get(name, '.+?')})"
        return re.compile(source)

    def match(self, path: str | Path) -> dict[str, str] | None:
        """The text of each field; None if the name does not fit."""
        return self.match_stem(image_stem(path))

    def match_stem(self, stem: str) -> dict[str, str] | None:
        """`match` for a name that has no suffix."""
        for text, regex in itertools.product((_GUID.sub("", stem), stem), self._regexes):
            if found := regex.fullmatch(text):
                return found.groupdict()
        return None

    def group(self, paths: Iterable[Path]) -> list[FieldOfView]:
        """The images that these files make. Thumbnails, and names that do not fit, are left out."""
        images: dict[object, dict[Path, dict[str, str]]] = defaultdict(dict)
        for path in sorted(without_thumbnails(paths), key=natural_order):
            if (texts := self.match(path)) is not None:
                shared = (text for name, text in texts.items() if name not in WITHIN_IMAGE)
                images[(path.parent, *shared) if self.joins_files else path][path] = texts
        return [self._field(files) for files in images.values()]

    def _field(self, files: Mapping[Path, Mapping[str, str]]) -> FieldOfView:
        """The image of files that differ only within it, from the text of each one's fields."""
        first, texts = next(iter(files.items()))
        name = first.name
        if self.joins_files:
            name = self._name(texts) or first.resolve().parent.name
        values = {field: text for field, text in texts.items() if field not in WITHIN_IMAGE}
        if WELL in values:
            values[WELL] = well_name(values[WELL])
        at = defaultdict(list)
        for path, texts in files.items():
            at[tuple(texts.get(field, "") for field in WITHIN_IMAGE)].append(path)
        channels, times, slices = (_in_order(set(along)) for along in zip(*at, strict=True))
        by_channel: dict[str, list[Path]] = {channel: [] for channel in channels}
        faults = [_gap_in(slices, name)]
        for place in itertools.product(channels, times, slices):
            named = zip(WITHIN_IMAGE, place, strict=True)
            where = ", ".join(f"{field} {text}" for field, text in named if text)
            paths = at.get(place, [])
            by_channel[place[0]] += paths
            if not paths:
                faults.append(f"{name} has no file for {where}")
            elif len(paths) > 1:
                faults.append(f"{paths[0].name} and {paths[1].name} are both {where}")
        lengths = {"T": len(times), "Z": len(slices)}
        stack = {axis: length for axis, length in lengths.items() if length > 1}
        return FieldOfView(name, by_channel, values, stack, next(filter(None, faults), ""))

    def _name(self, texts: Mapping[str, str]) -> str:
        """A file's name without the fields that differ within its image, and their marks."""
        name = ""
        is_stack = TIME in self.fields or Z in self.fields
        for literal, field in self._parts:
            if field is not None and field not in WITHIN_IMAGE:
                name += (literal.rpartition("*")[2] if is_stack else literal) + texts[field]
            elif not is_stack:
                name += _BEFORE_CHANNEL.sub("", literal) if field == CHANNEL else literal
            elif not name:
                name += re.sub(r"(^|[\W_]+)[A-Za-z]*$", "", literal)
        if name.count("(") > name.count(")"):
            name += ")"
        return name.replace("*", "").strip(" _-.")


def plain_stem(path: str | Path) -> str:
    """A file's stem without the random GUID that MetaXpress ends it with."""
    return _GUID.sub("", image_stem(path))


def without_thumbnails(paths: Iterable[Path]) -> list[Path]:
    """The files but for those that are named as the thumbnail of another."""
    stems = {path: plain_stem(path) for path in paths}
    names = {(path.parent, stem) for path, stem in stems.items()}
    return [
        path
        for path, stem in stems.items()
        if not (_THUMBNAIL.search(stem) and (path.parent, _THUMBNAIL.sub("", stem)) in names)
    ]


def well_place(name: str) -> tuple[int, int] | None:
    """The row and column from 0 of a well such as "B03", "b - 3" or "r02c03"; else None."""
    if found := re.fullmatch(r"r(\d+)c(\d+)", name, re.IGNORECASE):
        row, column = int(found[1]) - 1, int(found[2]) - 1
    elif found := re.fullmatch(r"(A?)([A-Z])[\W_]{0,3}(\d+)", name.upper()):
        row, column = 26 * len(found[1]) + ord(found[2]) - ord("A"), int(found[3]) - 1
    else:
        return None
    rows, columns = _LARGEST_PLATE
    return (row, column) if 0 <= row < rows and 0 <= column < columns else None


def row_letters(row: int) -> str:
    """What a plate calls its row of this number from 0: A to Z, and then AA."""
    letter = string.ascii_uppercase[row % 26]
    return letter if row < 26 else f"A{letter}"


def well_name(text: str) -> str:
    """A well in one spelling, such as "B03". Text that names no place on a plate stays as it is."""
    place = well_place(text)
    return text if place is None else f"{row_letters(place[0])}{place[1] + 1:02}"


def shared_values(values: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The fields in which several images agree."""
    first, *others = [*values] or [{}]
    return {
        name: text for name, text in first.items() if all(other[name] == text for other in others)
    }


def usual_channels(fields: Sequence[FieldOfView]) -> list[str]:
    """Those that at least half of the images have, and so that the others lack."""
    counts = Counter(channel for field in fields for channel in field.files)
    return [channel for channel, count in counts.items() if 2 * count >= len(fields)]


def fault_of(field: FieldOfView, channels: Iterable[str]) -> str:
    """Why a field's files make no image with these channels; mostly nothing."""
    if missing := [channel for channel in channels if channel not in field.files]:
        return f"{field.name} has no file for channel {', '.join(missing)}"
    return field.fault


def _in_order(texts: Iterable[str]) -> list[str]:
    """Numbers by their values, which may be negative or have decimals; and then other text."""

    def rank(text: str) -> tuple[float, object]:
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", text)
        return float(text) if is_number else math.inf, natural_order(text)

    return sorted(texts, key=rank)


def _gap_in(slices: Sequence[str], name: str) -> str:
    """What to say if numbered slices are not evenly spaced, as a volume's must be."""
    numbers = [int(text) for text in slices if text.isdecimal()]
    steps = [after - before for before, after in itertools.pairwise(numbers)]
    if len(set(steps)) < 2:
        return ""
    return f"{name} has no file for the slice after z {numbers[steps.index(max(steps))]}"
