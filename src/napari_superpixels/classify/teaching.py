"""A model from image files, and the files of their scribbles or outlines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.typing import Array
from ..files import image_stem
from ..files.marks import Mark, Scribbles
from ..pipeline import Picture, Reading
from ..pipeline.batch.inputs import (
    Item,
    Partners,
    Say,
    find_items,
    partner_stem,
    pattern_advice,
    some,
)
from ..pipeline.picture import FrameIndex, fingerprints
from ..pipeline.picture.marks import read_objects, read_scribbles
from ..pipeline.tiles import crop, fits, frame_tiling, sample_patches, widest_halo
from .analysis import SCRATCH
from .classes import Legend, are_numbered_objects, as_objects, is_nameless
from .corrections import ACCEPT, ADD, CorrectedImage, Correction, Objects, Outlines
from .learn.marks import object_classes
from .lessons import marked
from .model import Model
from .prepared import Prepared
from .training import train, usual_class

SCRIBBLES, OUTLINES = "scribbles", "outlines"

_WHOLE_PIXELS = 2**25  # of a larger frame only the surroundings of the marks are read
_CELL_PIXELS = 2**19
_MOST_CELLS = 24  # of one frame


class _Part(NamedTuple):
    """A frame or a piece of one, with its marks as their file has them."""

    image: Any
    marks: Array
    legend: Scribbles | None  # None if the marks are outlines


def train_on_files(
    inputs: Sequence[Path],
    scribbles: Path | None = None,
    outlines: Path | None = None,
    *,
    names: Mapping[str, str] | None = None,
    use: Sequence[str] | None = None,
    model: Model | None = None,
    reading: Reading | None = None,
    maps: Mapping[str, Path] | None = None,
    movie: bool = False,
    series: str | None = None,
    say: Say = str,
    **options: Any,
) -> Model:
    """Teach a model from the images that have scribbles or outlines.

    Parameters
    ----------
    inputs, reading, maps, movie, series
        As for `classify_batch`.
    scribbles : path, optional
        A file, or a folder with "a" or "a_scribbles" for the image "a". By default, its own.
    outlines : path, optional
        Likewise, of numbered objects.
    names : dict, optional
        Names for the files' classes, by number, "#rrggbb" or old name.
    use : list of str, optional
        The channels to learn from. By default, all.
    model, **options
        As for `train`.
    say : callable
        Gets a line about each image that is used, and about those that are not.
    """
    paths = {OUTLINES: outlines, SCRIBBLES: scribbles}
    given = {kind: Partners(Path(path), kind) for kind, path in paths.items() if path is not None}
    items = find_items(
        list(map(Path, inputs)), reading, like=model.reading_defaults if model else None, maps=maps,
        partners=given.values(), movie=movie, series=series, say=say,
    )  # fmt: skip
    if advice := pattern_advice(items):
        say(advice)
    parts: list[_Part] = []
    places: dict[int, tuple[Picture, FrameIndex]] = {}  # of each whole frame, by its id
    for item, files in _with_files(items, given, say):
        opened = item.open()
        picture = opened.select(use) if use else opened
        frames = {index: _whole(picture.frame(index)) for index in picture.frames()}
        taught = len(parts)
        for kind, path in files.items():
            new = list(_parts(picture, frames, kind, path, named=names or {}))
            what = "the outlines in " if any(part.legend is None for part in new) else ""
            said = f"learning from {what}{path.name}" if new else f"skipped, as {path} is blank"
            say(f"{item.title}: {said}")
            parts += new
        used = {id(part.image) for part in parts[taught:]}
        places |= {id(x): (opened, index) for index, x in frames.items() if id(x) in used}
    if not parts:
        raise ValueError(
            "no image has scribbles or outlines. Those of a.tif are a_scribbles.tif, "
            "a_scribbles.png, a.geojson or a.zip, beside it or in the folder that --scribbles or "
            "--outlines names"
        )
    return _taught(parts, places, names or {}, model, options)


def _taught(
    parts: list[_Part],
    places: Mapping[int, tuple[Picture, FrameIndex]],
    names: Mapping[str, str],
    model: Model | None,
    options: Mapping[str, Any],
) -> Model:
    scribbled = [(x, np.unique(np.append(x.marks[x.marks != 0], 0))) for x in parts if x.legend]
    meanings = [
        [x.legend.meaning(v) for v in used[1:].tolist()] for x, used in scribbled if x.legend
    ]
    implied = [] if scribbled or model else [Mark(1), Mark(2)]
    so_far = (model.names, model.colours) if model else ({}, {})
    legend = Legend(chain(implied, *meanings), *so_far, names)
    images = {id(part.image): part.image for part in parts}  # one may have both kinds of marks
    scribbles = {
        id(part.image): np.array([0, *map(legend.values.get, marks)], np.int32)[
            used.searchsorted(part.marks)
        ]
        for (part, used), marks in zip(scribbled, meanings, strict=True)
    }
    outlines = {id(part.image): as_objects(part.marks) for part in parts if part.legend is None}
    taught = train(
        list(images.values()),
        [scribbles.get(key) for key in images] if scribbles else None,
        [outlines.get(key) for key in images] if outlines else None,
        names={x: name for x, name in legend.names.items() if not (implied and is_nameless(name))},
        colours=legend.colours,
        model=model,
        **options,
    )
    corrections = dict(taught.corrections)
    action = ADD if options.get("outlined") is False else ACCEPT
    for key in (key for key in outlines if key in places):
        picture, index = places[key]
        new = _as_correction(taught, action, index, outlines[key], scribbles.get(key))
        fingerprint = fingerprints(picture)["source"]
        older = corrections.get(fingerprint, CorrectedImage()).corrections
        corrections[fingerprint] = CorrectedImage(picture.shape, (*older, new))
    return replace(taught, corrections=corrections)


def _as_correction(
    model: Model, action: str, index: FrameIndex, outlines: Array, scribbles: Array | None
) -> Correction:
    """On their own image, outlines take the place of the model's objects, as in the panel."""
    objects = np.unique(np.append(outlines, 0)).searchsorted(outlines)
    marks = marked(np.zeros_like(objects) if scribbles is None else scribbles, objects.shape)
    usual = usual_class(model.classes, model.classes, model.background)
    classes = object_classes(objects, marks, usual, model.background)
    return Correction(action, index, outlines=Outlines.of(Objects(objects, classes[1:])))


def _with_files(
    items: list[Item], given: Mapping[str, Partners], say: Say
) -> list[tuple[Item, dict[str, Path]]]:
    """Each image that has a file of scribbles or of outlines, with those by kind."""
    lone = {partners.files[0].resolve() for partners in given.values() if partners.is_one_for_all}
    items = [
        x
        for x in items
        if x.source.resolve() not in lone and not image_stem(x.source).endswith("_scribbles")
    ]
    images = {path.resolve() for item in items for path in item.files or [item.source]}
    beside = cache(lambda folder: Partners(folder, SCRIBBLES))
    pairs = []
    for item in items:
        files: dict[str, Path] = {}
        for kind, partners in {SCRIBBLES: beside(item.whole_path.parent), **given}.items():
            # Unlike a mask, one file cannot serve all images.
            found = partners.of(item) if len(items) == 1 else partners.named_after(item)
            found = [path for path in found if path.resolve() not in images]
            named = [path for path in found if partner_stem(path).endswith(f"_{kind}")]
            if kind not in given:  # scanners, too, leave an "a.json" beside an image
                found = [path for path in found if path.suffix.lower() != ".json" and not given]
            if len(found := named or found) > 1:
                raise ValueError(f"{item.title} has two files of {kind}, {found[0]} and {found[1]}")
            if found:
                files[kind] = found[0]
        pairs.append((item, files))
    taken = Counter(path for _, files in pairs for path in set(files.values()))
    for path in (path for path, count in taken.items() if count > 1):
        titles = " and ".join([item.title for item, files in pairs if path in files.values()][:2])
        raise ValueError(
            f"{path} could be the scribbles of both {titles}: give one image or --series, or "
            "name it as IMAGE_SERIES_scribbles"
        )
    if taken and (skipped := [item.title for item, files in pairs if not files]):
        say(f"Skipped, with no {' or '.join(given) or SCRIBBLES}: {some(skipped)}")
    offered = dict.fromkeys(path for partners in given.values() for path in partners.files)
    if taken and (left := [x for x in offered if x not in taken and x.resolve() not in images]):
        say(f"Not used, with no image of their name: {some(left)}")
    return [pair for pair in pairs if pair[1]]


def _whole(frame: Picture) -> Picture | None:
    """The frame, if it is small enough to teach on as it is."""
    return frame if fits(frame, SCRATCH) and math.prod(frame.shape) <= _WHOLE_PIXELS else None


def _parts(
    picture: Picture,
    frames: Mapping[Any, Picture | None],
    kind: str,
    path: Path,
    named: Mapping[str, str],
) -> Iterator[_Part]:
    """Scribbles that prove to be numbered objects are outlines, unless their numbers have names."""
    legend = read_scribbles(path, picture) if kind == SCRIBBLES else None
    marks = legend.marks if legend else read_objects(path, picture)
    parts: list[_Part] = []
    for index, frame in frames.items():
        if frame is None:
            around = _surroundings(
                picture.frame(index), marks[index], path, is_by_class=bool(legend)
            )
            parts += [_Part(*piece, legend) for piece in around]
        elif (values := _checked(marks[index], path)).any():
            parts.append(_Part(frame, values, legend))
    if (
        legend
        and len(named) <= 2
        and any(are_numbered_objects(x.marks, legend.legend.values()) for x in parts)
    ):
        return (part._replace(legend=None) for part in parts)
    return iter(parts)


def _checked(marks: Any, path: Path) -> Array:
    marks = np.asarray(marks)
    if marks.dtype.kind == "f":
        marks = np.where(np.isnan(marks), 0, marks)
    values = marks[marks != 0].astype(float)
    if ((values < 0) | (values >= 2**31) | (values != np.rint(values))).any():
        raise ValueError(f"{path} must hold 0 where nothing is marked, and else 1, 2 and so on")
    return marks.astype(np.min_scalar_type(int(values.max(initial=0))))


def _surroundings(
    frame: Picture, marks: Any, path: Path, is_by_class: bool
) -> Iterator[tuple[Prepared, Array]]:
    """Pieces of a large frame around its marks. If they are many, each class gets its turn."""
    from ..tiled.layout import widened, within
    from ..tiled.reading import read_box

    cells = defaultdict(list)
    for block in frame_tiling(frame, 8 * _CELL_PIXELS).boxes().values():
        values = _checked(read_box(marks, block), path)
        for box in (
            frame_tiling(crop(frame, block), _CELL_PIXELS).boxes().values() if values.any() else ()
        ):
            cell = read_box(values, box)
            placed = tuple((a + at, b + at) for (a, b), (at, _) in zip(box, block, strict=True))
            for value in np.unique(
                cell[cell != 0] if is_by_class else cell[cell != 0] > 0
            ).tolist():
                cells[value].append(placed)
    if not cells:
        return
    rng = np.random.default_rng(0)
    turns = zip_longest(
        *([boxes[i] for i in rng.permutation(len(boxes))] for boxes in cells.values())
    )
    chosen = list(dict.fromkeys(box for box in chain(*turns) if box))
    whole = Prepared(frame, patches=sample_patches(frame))
    for box in sorted(chosen[: max(_MOST_CELLS, len(cells))]):
        window = widened(box, widest_halo(frame, _CELL_PIXELS), frame.shape)
        values = _checked(read_box(marks, window), path)
        if is_by_class:  # or a scribble in a margin would count twice
            inner = values[within(box, window)].copy()
            values[...], values[within(box, window)] = 0, inner
        yield whole.part(crop(frame, window).loaded()), values
