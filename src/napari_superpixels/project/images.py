"""A project's images: a path where a file gives the same pixels, else the pixels themselves."""

import math
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..files.archive import require
from ..files.raw import RawImage
from ..pipeline import Picture, Reading, open_picture
from ..pipeline.picture import Provenance, fingerprints
from ..pipeline.picture.reading import GREY, ReadingDefaults

_FACTS = ("axes", "channel_names", "colour", "spacing", "unit", "origin", "zoom", "time_step")
_MAPS = ("depth", "mask")
MOST_BYTES_INSIDE = 2**31
_fingerprints = weakref.WeakKeyDictionary[Picture, str]()
_WINDOW = 256  # pixels a side, by which a large image is compared with its file


class StoredPicture(NamedTuple):
    """All that a project keeps of a picture."""

    record: dict[str, Any]
    paths: list[Path]  # empty if no file gives its pixels
    arrays: dict[str, Any]  # those that its files do not give

    def placed(self, folder: Path) -> dict[str, Any]:
        """The record, with the paths as they are from a project's folder."""
        return {**self.record, "files": [[relative_path(path, folder)] for path in self.paths]}


def store_picture(picture: Picture) -> StoredPicture:
    paths = [path.resolve() for path in source_paths(picture)]
    record = {name: getattr(picture, name) for name in ("name", *_FACTS)}
    record |= {"shape": picture.pixels.shape, "series": picture.raw.series if picture.raw else 0}
    record["reading"] = asdict(ReadingDefaults.of(picture).reading)
    record["fingerprint"] = fingerprint(picture)
    opened = _opened(paths, record)
    inside = {} if opened else {"pixels": picture.pixels}
    for name in _MAPS:
        shown, in_file = getattr(picture, name), getattr(opened, name, None)
        if shown is not None and (in_file is None or not _alike(in_file, shown, picture.is_small)):
            inside[name] = shown
    if sum(array.nbytes for array in inside.values()) > MOST_BYTES_INSIDE:
        raise ValueError(f"{picture.name} has no file, and is too large to keep: save it first.")
    arrays = {name: np.asarray(array) for name, array in inside.items()}
    return StoredPicture(record, paths if opened else [], arrays)


def find_picture(
    record: Mapping[str, Any], arrays: Mapping[str, Any], folder: Path
) -> tuple[Picture, StoredPicture | None]:
    """The picture of a record. If no file has its pixels it is blank, and its record comes too."""
    facts: dict[str, Any] = {name: record[name] for name in _FACTS}
    facts |= {name: tuple(value) for name, value in facts.items() if isinstance(value, list)}
    facts |= {"name": record["name"], **{x: arrays[x] for x in _MAPS if x in arrays}}
    shape, files = tuple(record["shape"]), [name for [name] in record["files"]]
    _check(facts, shape)
    if not files:
        require(arrays["pixels"].shape == shape, "an image has other pixels than it says")
        return Picture(pixels=arrays["pixels"], **facts), None
    for paths in places(files, folder):
        if (opened := _opened(paths, record)) is not None:
            return replace(opened, **facts), None
    paths = [Path(os.path.normpath(folder / name)) for name in files]
    blank = np.broadcast_to(np.uint8(0), shape)
    inputs = {"source": Provenance(paths[0].name, tuple(paths))}
    picture = Picture(
        pixels=blank, inputs=inputs, raw=RawImage(blank, series=record["series"]), **facts
    )
    return picture, StoredPicture(dict(record), paths, picture.maps())


def fingerprint(picture: Picture) -> str:
    """That of a picture's pixels."""
    if picture not in _fingerprints:
        _fingerprints[picture] = fingerprints(picture)["source"]
    return _fingerprints[picture]


def source_paths(picture: Picture) -> tuple[Path, ...]:
    """The file of a picture, or those of its frames; or none."""
    return picture.inputs["source"].paths if "source" in picture.inputs else ()


def same_image(one: Picture, other: Picture) -> bool:
    """Whether two pictures have the same pixels, from the same files or from none."""
    paths, other_paths = ([path.resolve() for path in source_paths(x)] for x in (one, other))
    series, other_series = (x.raw and x.raw.series for x in (one, other))
    if paths != other_paths or (paths and series != other_series):
        return False
    return one.pixels.shape == other.pixels.shape and _alike(one.pixels, other.pixels, one.is_small)


def is_found_again(missing: StoredPicture, picture: Picture) -> bool:
    """Whether this is the picture of a record. One with no fingerprint is known by its name."""
    if picture.pixels.shape != tuple(missing.record["shape"]):
        return False
    if missing.record["fingerprint"] is None:
        return [x.name for x in missing.paths] == [x.name for x in source_paths(picture)]
    return bool(missing.record["fingerprint"] == fingerprint(picture))


def in_channels(picture: Picture, names: Sequence[str] | None) -> Picture:
    """The picture in these channels, or all. A grey one is a channel's file that is open alone."""
    if names and len(names) == 1 and picture.channel_names == GREY:
        return replace(picture, channel_names=tuple(names))
    return picture.select(names or picture.channel_names)


def with_new_names(picture: Picture, names: Mapping[str, str]) -> Picture:
    """The picture with these of its channels renamed, in its reading too."""
    renamed = tuple(names.get(name, name) for name in picture.channel_names)
    if renamed == picture.channel_names:
        return picture
    if (reading := picture.reading) is not None:
        in_file = {new: old for old, new in (reading.channels or {}).items()}
        pairs = zip(picture.channel_names, renamed, strict=True)
        channels = {in_file.get(old, old): new for old, new in pairs}
        reading = replace(reading, channels={k: v for k, v in channels.items() if k != v} or None)
    return replace(picture, channel_names=renamed, reading=reading)


def places(names: Sequence[str], folder: Path) -> Iterator[list[Path]]:
    """Where an image's files may be: where the project in `folder` says, or else beside it."""
    yield [folder / name for name in names]
    paths = [Path(name) for name in names]
    parts = [[part for part in x.parts if part not in ("..", x.anchor)] for x in paths]
    for depth in range(len(parts[0]), 0, -1):
        yield [folder.joinpath(*of_file[-depth:]) for of_file in parts]


def _opened(paths: Sequence[Path], record: Mapping[str, Any]) -> Picture | None:
    """The image of these files, if it has the recorded pixels."""
    if paths and all(path.exists() for path in paths):
        source: Any = paths[0] if len(paths) == 1 else paths
        with suppress(ValueError, OSError):
            picture = open_picture(source, Reading(**record["reading"]), series=record["series"])
            is_same = record["fingerprint"] in (None, fingerprint(picture))
            if is_same and picture.pixels.shape == tuple(record["shape"]):
                return picture
    return None


def _alike(one: Any, other: Any, whole: bool) -> bool:
    middle = tuple(slice(n // 2, n // 2 + (_WINDOW if n > _WINDOW else 1)) for n in one.shape)
    part = ... if whole else middle
    return np.array_equal(np.asarray(one[part]), np.asarray(other[part]), equal_nan=True)


def relative_path(path: Path, folder: Path) -> str:
    """A path as a project in `folder` stores it."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _check(facts: Mapping[str, Any], shape: tuple[int, ...]) -> None:
    axes, names = facts["axes"], facts["channel_names"]
    ndim = 3 if "Z" in axes else 2
    sound = [
        axes.lstrip("P").removeprefix("T") in ("YX", "ZYX") and len(shape) == len(axes) + 1,
        all(type(length) is int and length > 0 for length in shape) and shape[-1] == len(names),
        all(isinstance(text, str) for text in (facts["name"], facts["unit"] or "", *names)),
        all(len(facts[x]) == ndim for x in ("spacing", "origin", "zoom") if facts[x]),
        all(0 < size < math.inf for x in ("spacing", "zoom") for size in facts[x] or ()),
        all(facts[x].shape == shape[:-1] for x in _MAPS if x in facts),
    ]
    require(all(sound), "an image is described wrongly")
