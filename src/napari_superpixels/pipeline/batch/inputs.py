"""Which images a batch means, and which files go with each."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...files import image_stem, list_images, source_files, vectors
from ...files.formats import PICTURE_SUFFIXES, SUFFIXES, is_image
from ...files.read import read_raw
from ..picture import Picture
from ..picture.defaults import ReadingDefaults
from ..picture.fields import CHANNEL, Pattern, check_channels, suggest_pattern, usual_channels
from ..picture.opening import open_picture
from ..picture.reading import Reading
from .receipts import digest, looks_like_an_output, receipts_in

Say = Callable[[str], object]

# What follows an image's name in those of files that are no images of their own.
_PICTURES, _LABELS = ("outlines", "check", "errors"), ("labels", "classes", "objects")
_OF_OBJECTS = ("_cp_masks", "_masks", "_mask", "_labels", "_objects")  # as other tools end theirs


@dataclass(frozen=True)
class Item:
    """One image of a batch. Its outputs are called `base`, an underscore, and their kind.

    Attributes
    ----------
    source : Path
        Its file, or the folder of its frames. For a file a channel, their name without it.
    files : tuple of Path
        Those of its frames or channels, if there are several.
    labels : Path
        Its first output.
    fields : dict
        What the pattern makes of its name.
    maps : dict
        For "mask" and "depth", the files that might serve.
    fault : str
        Why it cannot be opened, where that is plain already.
    """

    source: Path
    reading: Reading
    like: ReadingDefaults | None = None
    files: tuple[Path, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    series: int = 0
    series_name: str = ""  # if the file holds several
    maps: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    fault: str = ""
    base: Path = Path()
    labels: Path = Path()

    @property
    def title(self) -> str:
        return f"{self.source} ({self.series_name})" if self.series_name else str(self.source)

    @property
    def whole_path(self) -> Path:
        return Path(os.path.normpath(self.source.absolute()))  # a movie's folder may be "."

    @property
    def name(self) -> str:
        return self.whole_path.name

    @property
    def first_file(self) -> str:
        """A name in its folder that stays, whatever the pattern makes of it."""
        return self.name if self.source.exists() or not self.files else self.files[0].name

    @property
    def place(self) -> str:
        """Tells its folder from others, and gives away no name."""
        return digest(os.fspath(self.whole_path.parent.resolve()))

    def output(self, kind: str) -> Path:
        """Such as that of "table.csv"."""
        return Path(f"{self.base}_{kind}")

    def map_files(self) -> dict[str, Path]:
        """The mask, depth and boundaries of this image."""
        return {name: self.partner(name, found) for name, found in self.maps.items()}

    def partner(self, kind: str, found: Sequence[Path]) -> Path:
        """The one file among those that `Partners` found. ValueError if there is not just one."""
        if len(found) != 1:
            stem = image_stem(self.source)
            raise ValueError(
                f"the {kind} folder must hold one image named {stem} or {stem}_{kind}, but holds "
                f"{len(found)}"
            )
        return found[0]

    def open(self) -> Picture:
        if self.fault:
            raise ValueError(self.fault)
        source, maps = self.files or self.source, self.map_files()
        return open_picture(source, self.reading, series=self.series, like=self.like, **maps)


class Partners:
    """One file for all images, or a folder with one for each: "a" or "a_mask" for "a"."""

    def __init__(self, path: Path, kind: str) -> None:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        self.kind, self.files = kind, _images(path)
        self.endings = (f"_{kind}", *_OF_OBJECTS * (kind in ("outlines", "truth")))
        self.is_one_for_all = self.files == [path]
        if not self.is_one_for_all and kind not in ("depth", "boundaries"):
            self.files += [x for x in sorted(path.glob("[!.]*")) if vectors.is_drawing(x)]
        self._by_stem = defaultdict(list)
        for file in self.files:
            self._by_stem[partner_stem(file)].append(file)

    def of(self, item: Item) -> list[Path]:
        """The files that might be an image's."""
        return self.files if self.is_one_for_all else self.named_after(item)

    def named_after(self, item: Item) -> list[Path]:
        """Those that bear the name of an image's series, of the image, or of a channel's file."""
        stem, own = image_stem(item.whole_path), {x.resolve() for x in item.files or [item.source]}
        channels = map(image_stem, item.files) if item.reading.pattern else ()
        for name in [f"{stem}_{item.series_name}"] * bool(item.series_name) + [stem, *channels]:
            found = [x for end in ("", *self.endings) for x in self._by_stem.get(name + end, [])]
            if found := [path for path in found if path.resolve() not in own]:
                return found
        return []


def find_items(
    inputs: Sequence[Path],
    reading: Reading | None = None,
    *,
    like: ReadingDefaults | None = None,
    maps: Mapping[str, Path] | None = None,
    partners: Iterable[Partners] = (),
    movie: bool = False,
    series: str | None = None,
    say: Say = str,
) -> list[Item]:
    """Each image once, with no outputs yet. No pixel is read.

    In a folder, earlier outputs, scribbles, and the files of `maps` and `partners` are no images.
    With `movie`, a folder holds the frames of one image. `say` is told of files that are left out.
    """
    reading, maps = reading or Reading(), maps or {}
    of_maps = [Partners(path, name) for name, path in maps.items()]
    found = _listed(inputs, [*of_maps, *partners])
    known: dict[Path, Path] = {}
    for path in (path for own in found.values() for path in own):
        known.setdefault(_identity(path), path)
    paths = list(known.values())
    usual = like and like.reading.pattern
    if reading.pattern is None and usual and any(map(Pattern(usual).match, paths)):
        reading = replace(reading, pattern=usual)
    blank = Item(Path(), reading, like)
    items = [replace(blank, source=path) for path in paths]
    if reading.pattern is not None:
        items = _by_pattern(blank, Pattern(reading.pattern), paths, say)
    if movie:
        items = _movies(items, found)
    else:
        items = [
            replace(item, series=number, series_name=name)
            for item in items
            for number, name in _series((item.files or [item.source])[0], series).items()
        ]
    return [replace(x, maps={each.kind: each.of(x) for each in of_maps}) for x in items]


def loose_channel_pattern(items: Sequence[Item]) -> str | None:
    """A pattern for images that have none, and plainly are the channels of fewer."""
    loose = [item for item in items if not item.reading.pattern]
    return suggest_pattern([path for item in loose for path in item.files or [item.source]])


def pattern_advice(items: Sequence[Item]) -> str | None:
    """What to say on a console if there is a `loose_channel_pattern`."""
    if (pattern := loose_channel_pattern(items)) is None:
        return None
    return (
        f"{some([item.name for item in items])} look like the channels of fewer images. To "
        f'read them so, pass --pattern "{pattern}". If each is an image of its own, pass '
        '--pattern "{name}"'
    )


def partner_stem(path: Path) -> str:
    """The name of an image or of a file of shapes, without its suffixes."""
    return vectors.drawing_stem(path) if vectors.is_drawing(path) else image_stem(path)


def some(names: Sequence[object]) -> str:
    """The first few, for a message."""
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(map(str, names[:3])) + more


def _identity(path: Path) -> Path:
    """The same for all names of one image: its links, and the files that an OME-TIFF spans."""
    with suppress(ValueError, OSError, LookupError):
        path = source_files(path)[0] if ".ome." in path.name and path.is_file() else path
    return path.resolve()


def _images(path: Path) -> list[Path]:
    return list_images(path) if path.is_dir() and not is_image(path) else [path]


def _listed(inputs: Sequence[Path], partners: Sequence[Partners]) -> dict[Path, list[Path]]:
    """The images that each input means."""
    listed = {}
    left_out = {
        path.resolve()
        for each in partners
        for path in each.files
        if each.is_one_for_all or partner_stem(path).endswith(each.endings)
    }
    for given in inputs:
        found = _images(given)
        if found != [given]:
            found = [x for x in _without_outputs(given, found) if x.resolve() not in left_out]
        if not found:
            raise ValueError(f"{given} holds no images; the formats are {', '.join(SUFFIXES)}")
        listed[given] = found
    return listed


def _without_outputs(folder: Path, found: list[Path]) -> list[Path]:
    """Outputs are known by their receipts or their marks, and else by the company they keep."""
    noted = {name for receipts in receipts_in(folder).values() for name in receipts.files}
    parts = {path: image_stem(path).rpartition("_")[::2] for path in found}
    kinds = (*_PICTURES, *_LABELS, "cells", "children", "regions", "plate")
    named = [path for path, (_, kind) in parts.items() if kind.rstrip("0123456789") in kinds]
    ours = {path for path in named if path.name in noted or looks_like_an_output(path)}
    results = {parts[path][0] for path in ours}
    images = results | set(map(image_stem, found))
    for path, (name, kind) in parts.items():
        is_picture = kind in _PICTURES and path.suffix == ".png" and name in images
        if (
            is_picture
            or (kind in _LABELS[1:] and name in results)
            or (name and kind == "scribbles")
        ):
            ours.add(path)
    return [path for path in found if path not in ours]


def _by_pattern(blank: Item, pattern: Pattern, paths: list[Path], say: Say) -> list[Item]:
    if not (fields := pattern.group(paths)):
        raise ValueError(
            f"the pattern {pattern.text} matches no name, such as {image_stem(paths[0])}"
        )
    if skipped := [path for path in paths if pattern.match(path) is None]:
        say(f"Skipped, as the pattern {pattern.text} does not match: {some(skipped)}")
    if CHANNEL not in pattern.fields:
        return [replace(blank, source=x.paths[0], fields=x.values) for x in fields]
    known = list(dict.fromkeys(channel for each in fields for channel in each.files))
    named = [x for x in known if x.casefold() in map(str.casefold, blank.reading.channels or ())]
    if len(named) < len(blank.reading.channels or ()) and all(map(str.isdigit, known)):
        raise ValueError(
            f"--channels names a channel that no file has; they have {', '.join(known)}"
        )
    needed, items = list(dict.fromkeys([*usual_channels(fields), *named])), []
    for each in fields:
        item = replace(blank, source=each.paths[0].parent / each.name, files=each.paths)
        try:
            check_channels(each, needed)
        except ValueError as error:
            item = replace(item, fault=str(error))
        items.append(replace(item, fields=each.values))
    return items


def _movies(frames: list[Item], listed: Mapping[Path, list[Path]]) -> list[Item]:
    """Each folder is one movie, and files that are named one by one are one."""
    loose = [given for given, found in listed.items() if found == [given]]
    homes = {path: given for given, found in listed.items() for path in found}
    homes |= dict.fromkeys(loose, loose[0].resolve().parent) if loose else {}
    movies = defaultdict(list)
    for frame in frames:
        movies[homes[(frame.files or [frame.source])[0]]].append(frame)
    return [
        replace(
            own[0],
            source=home,
            files=tuple(path for frame in own for path in frame.files or [frame.source]),
            fields={k: v for k, v in own[0].fields.items() if all(x.fields[k] == v for x in own)},
            fault=next((frame.fault for frame in own if frame.fault), ""),
        )
        for home, own in movies.items()
    ]


def _series(source: Path, wanted: str | None) -> dict[int, str]:
    """The numbers of a file's images, with their names if there are several."""
    try:
        is_plain = source.suffix.lower() in PICTURE_SUFFIXES
        names = ("",) if is_plain else read_raw(source, lazy=True).series_names
    except (ValueError, OSError):  # it is reported when its turn comes
        return {0: ""}
    chosen = {i: name for i, name in enumerate(names) if wanted in (None, name)}
    chosen = chosen or {i: name for i, name in enumerate(names) if wanted == str(i)}
    if not chosen:
        listed = ", ".join(name or str(i) for i, name in enumerate(names[:20]))
        raise ValueError(f"{source} has no series {wanted!r}, but has {listed}")
    return chosen if len(names) > 1 else {0: ""}
