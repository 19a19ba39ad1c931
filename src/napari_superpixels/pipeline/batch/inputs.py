"""Which images a batch means, and which files go with each."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...files import image_stem, list_images, source_files, vectors
from ...files.formats import PICTURE_SUFFIXES, SUFFIXES, ZARR, is_image, is_zarr
from ...files.read import read_raw
from ..picture import Picture
from ..picture.fields import (
    PLATE,
    SITE,
    TIME,
    WELL,
    Pattern,
    fault_of,
    shared_values,
    usual_channels,
    well_name,
    without_thumbnails,
)
from ..picture.instruments import known_pattern, suggest_pattern
from ..picture.opening import channel_key, open_picture
from ..picture.reading import Reading, ReadingDefaults
from .ledger import listed_names, looks_like_an_output

Say = Callable[[str], object]

# What follows an image's name in those of files that are no images of their own.
_PICTURES = ("outlines", "check", "errors")
_LABELS = ("labels", "classes", "objects", "cells", "children", "regions")
_CELLPOSE_FILE = re.compile(r"(?P<image>.+?)_(seg\.npy|(cp_masks|cp_output|flows|dP|cellprob).*)")
_OF_OBJECTS = ("_cp_masks", "_masks", "_mask", "_labels", "_label", "_objects")  # from any tool


@dataclass(frozen=True)
class Item:
    """One image of a batch. Its outputs are called `base`, an underscore, and their kind."""

    source: Path  # its file, the folder of its frames, or its files' name without the channel
    reading: Reading
    like: ReadingDefaults | None = None
    files: tuple[Path, ...] = ()  # if it has several
    fields: Mapping[str, str] = field(default_factory=dict)  # what the pattern makes of its name
    series: int = 0
    series_name: str = ""  # if the file holds several
    maps: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # files that might serve
    fault: str = ""  # why it cannot be opened, where that is plain already
    base: Path = Path()
    labels: Path = Path()  # its first output

    @property
    def title(self) -> str:
        return f"{self.source} ({self.series_name})" if self.series_name else str(self.source)

    @property
    def paths(self) -> tuple[Path, ...]:
        """All that is read for its pixels."""
        return self.files or (self.source,)

    @property
    def whole_path(self) -> Path:
        return Path(os.path.normpath(self.source.absolute()))  # a movie's folder may be "."

    @property
    def name(self) -> str:
        return self.whole_path.name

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
        holds_objects = kind in ("outlines", "truth", "labels")
        self.endings = tuple(dict.fromkeys([f"_{kind}", *(_OF_OBJECTS if holds_objects else ())]))
        self.is_one_for_all = self.files == [path]
        if not self.is_one_for_all and kind not in ("depth", "boundaries"):
            self.files += filter(vectors.is_drawing, sorted(path.glob("[!.]*")))
        self._by_stem = defaultdict(list)
        for file in self.files:
            self._by_stem[partner_stem(file)].append(file)

    def of(self, item: Item) -> list[Path]:
        """The files that might be an image's."""
        return self.files if self.is_one_for_all else self.named_after(item)

    def named_after(self, item: Item) -> list[Path]:
        """Those that bear the name of an image's series, of the image, or of a channel's file."""
        stem = image_stem(item.whole_path)
        names = [f"{stem}_{item.series_name}", stem] if item.series_name else [stem]
        if item.reading.pattern:
            names += map(image_stem, item.files)
        itself = {path.resolve() for path in item.paths}
        for name in names:
            found = [x for end in ("", *self.endings) for x in self._by_stem.get(name + end, [])]
            if found := [path for path in found if path.resolve() not in itself]:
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

    Thumbnails are skipped. So are, in a folder, result files, scribble files, and the files of
    `maps` and `partners`. With `movie`, a folder holds the frames of one image, or of one for each
    well. `say` is told of files that do not match the pattern.
    """
    reading, maps = reading or Reading(), maps or {}
    of_maps = [Partners(path, name) for name, path in maps.items()]
    listed = _listed(inputs, [*of_maps, *partners])
    distinct: dict[Path, Path] = {}
    for path in itertools.chain.from_iterable(listed.values()):
        distinct.setdefault(_identity(path), path)
    paths = without_thumbnails(distinct.values())
    if reading.pattern is None:
        reading = replace(reading, pattern=_implied_pattern(paths, like, movie))
    blank = Item(Path(), reading, like)
    if reading.pattern is None:
        items = _file_by_file(blank, paths)
    else:
        items = _by_pattern(blank, Pattern(reading.pattern), paths, say)
    if not movie:
        items = [one for item in items for one in _each_series(item, series)]
    elif reading.pattern is None or TIME not in Pattern(reading.pattern).fields:
        items = _movies(items, listed)
    return [replace(item, maps={files.kind: files.of(item) for files in of_maps}) for item in items]


def loose_channel_pattern(items: Sequence[Item]) -> str | None:
    """A pattern for images that have none, and plainly are the parts of fewer."""
    return suggest_pattern(
        [path for item in items if not item.reading.pattern for path in item.paths]
    )


def pattern_advice(items: Sequence[Item]) -> str | None:
    """What to say on a console if there is a `loose_channel_pattern`."""
    if (pattern := loose_channel_pattern(items)) is None:
        return None
    return (
        f"{some([item.name for item in items])} look like the channels, slices or frames of fewer "
        f'images. To read them so, pass --pattern "{pattern}". If each is an image of its own, '
        'pass --pattern "{name}"'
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
        for partner in partners
        for path in partner.files
        if partner.is_one_for_all or partner_stem(path).endswith(partner.endings)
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
    """Result files are known by the ledger, by their marks, or by the files beside them."""
    listed = listed_names(folder)
    parts = {}  # of each name: that of the image whose result it might be, and its kind
    outputs = set()
    for path in found:
        name, _, kind = image_stem(path).rpartition("_")
        parts[path] = name, kind
        may_be_ours = kind.rstrip("0123456789") in (*_PICTURES, *_LABELS, "plate")
        if may_be_ours and (path.name in listed or looks_like_an_output(path)):
            outputs.add(path)
    with_results = {parts[path][0] for path in outputs}
    images = with_results | set(map(image_stem, found))
    for path, (name, kind) in parts.items():
        is_picture = kind in _PICTURES and path.suffix == ".png" and name in images
        is_edited_result = kind in ("classes", "objects") and name in with_results
        cellpose = _CELLPOSE_FILE.fullmatch(path.name)
        is_of_cellpose = cellpose and cellpose["image"] in images
        if is_picture or is_edited_result or is_of_cellpose or (name and kind == "scribbles"):
            outputs.add(path)
    return [path for path in found if path not in outputs]


def _implied_pattern(paths: list[Path], like: ReadingDefaults | None, movie: bool) -> str | None:
    """That of the taught images if it fits; or, for movies, the one that numbers the frames."""
    taught = like.reading.pattern if like else None
    if taught and any(map(Pattern(taught).match, paths)):
        return taught
    known = known_pattern(paths) if movie else None
    return known.text if known and TIME in known.fields else None


def _file_by_file(blank: Item, paths: list[Path]) -> list[Item]:
    """An image for each file. Names from a known instrument still tell the well and the site."""
    known = known_pattern(paths)
    fields = known.group(paths) if known and WELL in known.fields else []
    values = {path: field.values for field in fields for path in field.paths}
    return [replace(blank, source=path, fields=values.get(path, {})) for path in paths]


def _by_pattern(blank: Item, pattern: Pattern, paths: list[Path], say: Say) -> list[Item]:
    if not (fields := pattern.group(paths)):
        raise ValueError(
            f"the pattern {pattern.text} matches no name, such as {image_stem(paths[0])}"
        )
    if skipped := [path for path in paths if pattern.match(path) is None]:
        say(f"Skipped, as the pattern {pattern.text} does not match: {some(skipped)}")
    if not pattern.joins_files:
        return [replace(blank, source=field.paths[0], fields=field.values) for field in fields]
    channels = list(dict.fromkeys(channel for field in fields for channel in field.files))
    keys = set(map(channel_key, blank.reading.channels or ()))
    named = [channel for channel in channels if channel_key(channel) in keys]
    if len(named) < len(keys) and all(map(str.isdigit, channels)):
        raise ValueError(
            f"--channels names a channel that no file has; they have {', '.join(channels)}"
        )
    needed = list(dict.fromkeys([*usual_channels(fields), *named]))
    items = []
    for image in fields:
        source, fault = image.paths[0].parent / image.name, fault_of(image, needed)
        item = replace(blank, source=source, files=image.paths, fields=image.values, fault=fault)
        items.append(item)
    return items


def _movies(frames: list[Item], listed: Mapping[Path, list[Path]]) -> list[Item]:
    """Each folder is one movie, and files that are named one by one are one. Wells stay apart."""
    loose = [given for given, found in listed.items() if found == [given]]
    folders = {path: given for given, found in listed.items() for path in found}
    folders |= {path: loose[0].resolve().parent for path in loose}
    by_folder = defaultdict(list)
    for frame in frames:
        by_folder[folders[frame.paths[0]]].append(frame)
    movies = defaultdict(list)
    for folder, items in by_folder.items():
        shared = shared_values(item.fields for item in items)
        varying = [name for name in items[0].fields if name not in shared]
        places = [name for name in varying if name in (PLATE, WELL, SITE)]
        if places == varying:  # nothing else numbers the frames, so the last of these does
            places = places[:-1]
        for item in items:
            movies[folder / "_".join(item.fields[name] for name in places)].append(item)
    return [
        replace(
            items[0],
            source=source,
            files=tuple(path for item in items for path in item.paths),
            fields=shared_values(item.fields for item in items),
            fault=next((item.fault for item in items if item.fault), ""),
        )
        for source, items in movies.items()
    ]


def _each_series(item: Item, wanted: str | None) -> list[Item]:
    """The images in an item's file. Those of an OME-Zarr plate know their wells."""
    path = item.paths[0]
    positions: list[tuple[str, str, str]] = []
    with suppress(ValueError, OSError, LookupError):  # it is reported when its turn comes
        positions = ZARR.module().plate_positions(path) if is_zarr(path) else []
    items = []
    for number, name in _series(path, wanted).items():
        fields = item.fields
        if positions:
            plate, well, site = positions[number]
            fields = {PLATE: plate, WELL: well_name(well), SITE: site, **item.fields}
        items.append(replace(item, series=number, series_name=name, fields=fields))
    return items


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
