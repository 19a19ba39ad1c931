"""A project's images: a path where a file gives the same pixels, else the pixels themselves."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..files.axes import are_valid, guess_axes
from ..files.raw import RawImage
from ..pipeline import Picture, Reading, open_picture
from ..pipeline.picture import Provenance
from ..pipeline.picture.reading import read_picture

_FACTS = ("axes", "channel_names", "colour", "spacing", "unit", "origin", "zoom", "time_step")
_MAPS = ("depth", "mask")
_MOST_BYTES_INSIDE = 2**31
_WINDOW = 256  # pixels a side, by which a large image is compared with its file


def store_picture(picture: Picture, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """A picture's record, for a project in `folder`, and the arrays that its files do not give."""
    paths = [path.resolve() for path in source_paths(picture)]
    series = picture.raw.series if picture.raw else 0
    record = {name: getattr(picture, name) for name in ("name", *_FACTS)}
    record |= {"shape": picture.pixels.shape, "series": series}
    record["reading"] = asdict(reading_of(picture))
    opened = _opened(paths, record)
    if opened is not None and not _alike(opened.pixels, picture.pixels, picture.is_small):
        opened = None
    inside = {} if opened else {"pixels": picture.pixels}
    for name in _MAPS:
        own, theirs = getattr(picture, name), getattr(opened, name, None)
        if own is not None and (theirs is None or not _alike(theirs, own, picture.is_small)):
            inside[name] = own
    if sum(array.nbytes for array in inside.values()) > _MOST_BYTES_INSIDE:
        raise ValueError(f"{picture.name} has no file, and is too large to keep: save it first.")
    record["files"] = [[_relative(x, folder), x.as_posix()] for x in paths] if opened else []
    return record, {name: np.asarray(array) for name, array in inside.items()}


def find_picture(
    record: Mapping[str, Any], arrays: Mapping[str, Any], folder: Path
) -> tuple[Picture, bool]:
    """The picture of a record, and whether its file is missing. Then its pixels are blank."""
    facts: dict[str, Any] = {name: record[name] for name in _FACTS}
    facts |= {name: tuple(value) for name, value in facts.items() if isinstance(value, list)}
    facts |= {"name": record["name"], **{x: arrays[x] for x in _MAPS if x in arrays}}
    shape, files = tuple(record["shape"]), record["files"]
    _check(facts, shape)
    if not files:
        pixels = arrays["pixels"]
        if pixels.shape != shape or pixels.dtype.kind not in "biuf":
            raise ValueError("an image has other pixels than it says")
        return Picture(pixels=pixels, **facts), False
    for paths in _places(files, folder):
        if (opened := _opened(paths, record)) is not None:
            return replace(opened, **facts), False
    paths = [Path(absolute) for _, absolute in files]
    blank = np.broadcast_to(np.uint8(0), shape)
    inputs = {"source": Provenance(paths[0].name, tuple(paths))}
    raw = RawImage(blank, series=record["series"])
    return Picture(pixels=blank, inputs=inputs, raw=raw, **facts), True


def source_paths(picture: Picture) -> tuple[Path, ...]:
    """The file of a picture, or those of its frames; or none."""
    return picture.inputs["source"].paths if "source" in picture.inputs else ()


def same_image(one: Picture, other: Picture, *, anywhere: bool = False) -> bool:
    """Whether two pictures are of one image; with `anywhere`, by their files' names alone."""
    files = [
        [(x.name if anywhere else x.resolve(), each.raw and each.raw.series) for x in paths]
        for each in (one, other)
        for paths in [source_paths(each)]
    ]
    if one.pixels.shape != other.pixels.shape or files[0] != files[1]:
        return False
    return anywhere or _alike(one.pixels, other.pixels, one.is_small)


def reading_of(picture: Picture) -> Reading:
    """What was said of a picture beyond what its file says, to read files of its kind alike."""
    size = picture.spacing[-1] if picture.zoom and picture.spacing else None
    raw = picture.raw
    if raw is None or len(source_paths(picture)) != 1:
        return Reading(pixel_size=size)
    guess = guess_axes(raw, has_depth=picture.depth is not None)
    axes = {"TYX": guess.axes.replace("Z", "T"), "ZYX": guess.axes.replace("T", "Z")}
    own = axes.get(picture.axes, guess.axes)
    if not are_valid(own) or set(own) - {"C"} != set(picture.axes):
        return Reading(pixel_size=size)
    reading = Reading(None if (own, True) == guess else own, pixel_size=size)
    stated = read_picture(raw, own, Reading(), picture.name)
    full_size = np.divide(picture.spacing or 1, picture.zoom or 1)
    if picture.unit == stated.unit and np.allclose(full_size, stated.spacing or 1, 1e-6, 0):
        return reading
    return replace(reading, spacing=picture.spacing and full_size.tolist(), unit=picture.unit)


def _places(files: Sequence[Sequence[str]], folder: Path) -> Iterator[list[Path]]:
    """The project may have moved with its images, or alone, or they may have joined it."""
    yield [folder / relative for relative, _ in files]
    whole = [Path(absolute) for _, absolute in files]
    yield whole
    for depth in range(len(whole[0].parts) - 1, 0, -1):
        yield [folder.joinpath(*path.parts[-depth:]) for path in whole]


def _opened(paths: Sequence[Path], record: Mapping[str, Any]) -> Picture | None:
    """The image of these files, if it has the recorded shape."""
    if paths and all(path.exists() for path in paths):
        source: Any = paths[0] if len(paths) == 1 else paths
        with suppress(ValueError, OSError):
            picture = open_picture(source, Reading(**record["reading"]), series=record["series"])
            if tuple(picture.pixels.shape) == tuple(record["shape"]):
                return picture
    return None


def _alike(one: Any, other: Any, whole: bool) -> bool:
    middle = tuple(slice(n // 2, n // 2 + (_WINDOW if n > _WINDOW else 1)) for n in one.shape)
    part = ... if whole else middle
    return np.array_equal(np.asarray(one[part]), np.asarray(other[part]), equal_nan=True)


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _check(facts: Mapping[str, Any], shape: tuple[int, ...]) -> None:
    axes, names = facts["axes"], facts["channel_names"]
    ndim = 2 + ("Z" in axes)
    sound = [
        axes.lstrip("P").removeprefix("T") in ("YX", "ZYX") and len(shape) == len(axes) + 1,
        all(type(length) is int and length > 0 for length in shape) and shape[-1] == len(names),
        all(isinstance(text, str) for text in (facts["name"], facts["unit"] or "", *names)),
        all(len(facts[x] or "." * ndim) == ndim for x in ("spacing", "origin", "zoom")),
        all(0 < size < math.inf for x in ("spacing", "zoom") for size in facts[x] or ()),
        all(facts[x].shape == shape[:-1] for x in _MAPS if x in facts),
    ]
    if not all(sound):
        raise ValueError("an image is described wrongly")
