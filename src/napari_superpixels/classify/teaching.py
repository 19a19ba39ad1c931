"""A model from image files, and the files of their scribbles or outlines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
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
from ..pipeline.picture.marks import read_objects, read_scribbles
from ..pipeline.tiles import crop, fits, frame_tiling, sample_patches, widest_halo
from .analysis import SCRATCH
from .classes import Legend, are_numbered_objects, as_objects, is_nameless
from .model import Model
from .prepared import Prepared
from .training import train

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
    for item, files in _with_files(items, given, say):
        picture = item.open()
        picture = picture.select(use) if use else picture
        frames = {index: _whole(picture.frame(index)) for index in picture.frames()}
        for kind, path in files.items():
            own = list(_parts(picture, frames, kind, path, named=names or {}))
            what = "the outlines in " * any(part.legend is None for part in own)
            said = f"learning from {what}{path.name}" if own else f"skipped, as {path} is blank"
            say(f"{item.title}: {said}")
            parts += own
    if not parts:
        raise ValueError(
            "no image has scribbles or outlines. Those of a.tif are a_scribbles.tif, "
            "a_scribbles.png, a.geojson or a.zip, beside it or in the folder that --scribbles or "
            "--outlines names"
        )
    return _taught(parts, names or {}, model, options)


def _taught(
    parts: list[_Part], names: Mapping[str, str], model: Model | None, options: Mapping[str, Any]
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
        id(part.image): np.array([0, *map(legend.values.get, own)], np.int32)[
            used.searchsorted(part.marks)
        ]
        for (part, used), own in zip(scribbled, meanings, strict=True)
    }
    outlines = {id(part.image): as_objects(part.marks) for part in parts if part.legend is None}
    return train(
        list(images.values()),
        [scribbles.get(key) for key in images] if scribbles else None,
        [outlines.get(key) for key in images] if outlines else None,
        names={x: name for x, name in legend.names.items() if not (implied and is_nameless(name))},
        colours=legend.colours,
        model=model,
        **options,
    )


def _with_files(
    items: list[Item], given: Mapping[str, Partners], say: Say
) -> list[tuple[Item, dict[str, Path]]]:
    """Each image that has a file of scribbles or of outlines, with those by kind."""
    lone = {each.files[0].resolve() for each in given.values() if each.is_one_for_all}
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
            files |= dict.fromkeys([kind], found[0]) if found else {}
        pairs.append((item, files))
    taken = Counter(path for _, files in pairs for path in set(files.values()))
    for path in (path for path, count in taken.items() if count > 1):
        titles = " and ".join([item.title for item, own in pairs if path in own.values()][:2])
        raise ValueError(
            f"{path} could be the scribbles of both {titles}: give one image or --series, or "
            "name it as IMAGE_SERIES_scribbles"
        )
    if taken and (skipped := [item.title for item, files in pairs if not files]):
        say(f"Skipped, with no {' or '.join(given) or SCRIBBLES}: {some(skipped)}")
    offered = dict.fromkeys(path for each in given.values() for path in each.files)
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
            parts += [_Part(*each, legend) for each in around]
        elif (own := _checked(marks[index], path)).any():
            parts.append(_Part(frame, own, legend))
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
    own = marks[marks != 0].astype(float)
    if ((own < 0) | (own >= 2**31) | (own != np.rint(own))).any():
        raise ValueError(f"{path} must hold 0 where nothing is marked, and else 1, 2 and so on")
    return marks.astype(np.min_scalar_type(int(own.max(initial=0))))


def _surroundings(
    frame: Picture, marks: Any, path: Path, is_by_class: bool
) -> Iterator[tuple[Prepared, Array]]:
    """Pieces of a large frame around its marks. If they are many, each class gets its turn."""
    from ..tiled.layout import widened, within
    from ..tiled.reading import read_box

    cells = defaultdict(list)
    for block in frame_tiling(frame, 8 * _CELL_PIXELS).boxes().values():
        own = _checked(read_box(marks, block), path)
        for box in (
            frame_tiling(crop(frame, block), _CELL_PIXELS).boxes().values() if own.any() else ()
        ):
            cell = read_box(own, box)
            placed = tuple((a + at, b + at) for (a, b), (at, _) in zip(box, block, strict=True))
            for value in np.unique(
                cell[cell != 0] if is_by_class else cell[cell != 0] > 0
            ).tolist():
                cells[value].append(placed)
    if not cells:
        return
    rng = np.random.default_rng(0)
    turns = zip_longest(*([own[i] for i in rng.permutation(len(own))] for own in cells.values()))
    chosen = list(dict.fromkeys(box for box in chain(*turns) if box))
    whole = Prepared(frame, patches=sample_patches(frame))
    for box in sorted(chosen[: max(_MOST_CELLS, len(cells))]):
        window = widened(box, widest_halo(frame, _CELL_PIXELS), frame.shape)
        own = _checked(read_box(marks, window), path)
        if is_by_class:  # or a scribble in a margin would count twice
            inner = own[within(box, window)].copy()
            own[...], own[within(box, window)] = 0, inner
        yield whole.part(crop(frame, window).loaded()), own
