"""A model from image files and scribble files."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.grid.jit import Array
from ..files import image_stem
from ..pipeline import Picture, Reading
from ..pipeline.batch.names import Item, Partners, plan_batch
from ..pipeline.picture.marks import Scribbles, read_scribbles
from .features.exposure import Exposure, fit_levels
from .features.prepared import Prepared
from .features.spec import FeatureSpec
from .job import fits
from .legend import Legend
from .model.model import Model
from .model.training import train

_WHOLE_PIXELS = 2**25  # of a larger frame only the surroundings of the scribbles are read
_CELL_PIXELS = 2**19
_SURROUNDINGS = 0.2  # of a cell's side
_MOST_CELLS = 24  # of one frame


class _Part(NamedTuple):
    """A frame or a piece of one, with its marks as their file has them."""

    image: Any
    marks: Array
    scribbles: Scribbles


def train_on_files(
    inputs: Sequence[Path],
    scribbles: Path | None = None,
    *,
    names: Mapping[str, str] | None = None,
    model: Model | None = None,
    reading: Reading | None = None,
    maps: Mapping[str, Path] | None = None,
    movie: bool = False,
    series: str | None = None,
    say: Callable[[str], object] = lambda line: None,
    **options: Any,
) -> Model:
    """Teach a model from the images that have scribbles.

    Parameters
    ----------
    inputs, reading, maps, movie, series
        As for `classify_batch`.
    scribbles : path, optional
        A file, or a folder with "a" or "a_scribbles" for the image "a". By default, its own.
    names : dict, optional
        Names for the files' classes, by number, "#rrggbb" or old name.
    model, **options
        As for `train`.
    say : callable
        Gets a line about each image that is used, and about those that are not.
    """
    items = plan_batch(inputs, Path(".no outputs"), maps=maps, movie=movie, series=series)
    parts = []
    for item, path in _pairs(items, scribbles, say):
        picture = item.open(reading or Reading())
        own = list(_parts(picture, read_scribbles(path, picture), path))
        if not own:
            say(f"{item.title}: skipped, as {path} is blank")
        else:
            say(f"{item.title}: learning from {path.name}")
        parts += own
    if not parts:
        raise ValueError(
            "no image has scribbles. Those of a.tif are a_scribbles.tif, a_scribbles.png, "
            "a.geojson or a.zip, beside it or in the folder that --scribbles names"
        )
    used = [np.unique(np.append(part.marks[part.marks != 0], 0)) for part in parts]
    meanings = [
        [part.scribbles.meaning(value) for value in values[1:].tolist()]
        for part, values in zip(parts, used, strict=True)
    ]
    legend = Legend(chain(*meanings), names or {}, model)
    marks = [
        np.array([0, *map(legend.values.get, own)], np.int32)[values.searchsorted(part.marks)]
        for part, values, own in zip(parts, used, meanings, strict=True)
    ]
    images = [part.image for part in parts]
    return train(images, marks, names=legend.names, colours=legend.colours, model=model, **options)


def _pairs(
    items: list[Item], scribbles: Path | None, say: Callable[[str], object]
) -> list[tuple[Item, Path]]:
    """Each image that has a scribble file, with it."""
    if scribbles is not None and not scribbles.exists():
        raise FileNotFoundError(f"{scribbles} does not exist")
    items = [x for x in items if not image_stem(x.source).endswith("_scribbles")]
    items = [x for x in items if scribbles is None or x.source.resolve() != scribbles.resolve()]
    images = {item.source.resolve() for item in items}
    partners = cache(lambda path: Partners(path, "scribbles"))
    pairs, skipped = [], []
    for item in items:
        own = partners(scribbles or item.source.absolute().parent)
        found = [x for x in own.of(item.source, item.series_name) if x.resolve() not in images]
        if own.files == [scribbles] and len(items) > 1:  # unlike a mask, it cannot serve them all
            stem = image_stem(item.source)
            stems = (stem, f"{stem}_{item.series_name}")
            found = [x for x in found if _stem(x).removesuffix("_scribbles") in stems]
        # Scanners, too, leave an "a.json" or "a.zip" beside an image.
        named = [x for x in found if _stem(x).endswith("_scribbles")]
        found = named or [x for x in found if scribbles or x.suffix.lower() != ".json"]
        if len(found) > 1:
            raise ValueError(f"{item.title} has two scribble files, {found[0]} and {found[1]}")
        pairs += [(item, path) for path in found]
        skipped += [item.title] * (not found)
    for path, count in Counter(path for _, path in pairs).items():
        if count > 1:
            titles = " and ".join([item.title for item, own in pairs if own == path][:2])
            raise ValueError(
                f"{path} could be the scribbles of both {titles}: give one image or --series, or "
                "name it as IMAGE_SERIES_scribbles"
            )
    if skipped and pairs:
        say(f"Skipped, with no scribbles: {_some(skipped)}")
    taken = {path for _, path in pairs}
    files = [] if scribbles is None else partners(scribbles).files
    if pairs and (left := [str(x) for x in files if x not in taken and x.resolve() not in images]):
        say(f"Not used, with no image of their name: {_some(left)}")
    return pairs


def _stem(path: Path) -> str:
    return image_stem(path) if image_stem(path) != path.name else path.stem


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _parts(picture: Picture, scribbles: Scribbles, path: Path) -> Iterator[_Part]:
    whole = fits(picture) and math.prod(picture.frame_shape) <= _WHOLE_PIXELS
    for index in picture.frames():
        frame, marks = picture.frame(index), scribbles.marks[index]
        if not whole:
            yield from (_Part(*x, scribbles) for x in _surroundings(frame, marks, path))
        elif (marks := _checked(marks, path)).any():
            yield _Part(frame, marks, scribbles)


def _checked(marks: Any, path: Path) -> Array:
    marks = np.asarray(marks)
    if marks.dtype.kind == "f":
        marks = np.where(np.isnan(marks), 0, marks)
    own = marks[marks != 0].astype(float)
    if ((own < 0) | (own >= 2**31) | (own != np.rint(own))).any():
        raise ValueError(f"{path} must hold 0 where nothing is scribbled, and else 1, 2 and so on")
    return marks.astype(np.min_scalar_type(int(own.max(initial=0))))


def _surroundings(frame: Picture, marks: Any, path: Path) -> Iterator[tuple[Prepared, Array]]:
    """Pieces of a large frame around its scribbles. If they are many, each class gets its turn."""
    from ..tiled.layout import widened, within
    from ..tiled.reading import read_box
    from .tiles import crop, frame_layout, margins, sample_patches

    cells = defaultdict(list)
    for block in frame_layout(frame, 8 * _CELL_PIXELS).boxes().values():
        own = _checked(read_box(marks, block), path)
        if own.any():
            for box in frame_layout(crop(frame, block), _CELL_PIXELS).boxes().values():
                cell = read_box(own, box)
                placed = tuple((a + at, b + at) for (a, b), (at, _) in zip(box, block, strict=True))
                for value in np.unique(cell[cell != 0]).tolist():
                    cells[value].append(placed)
    if not cells:
        return
    rng = np.random.default_rng(0)
    turns = zip_longest(*([own[i] for i in rng.permutation(len(own))] for own in cells.values()))
    chosen = list(dict.fromkeys(box for box in chain(*turns) if box))
    patches = sample_patches(frame)
    levels = cache(lambda spec: fit_levels([spec.frame(patch) for patch in patches]))
    for box in sorted(chosen[: max(_MOST_CELLS, len(cells))]):
        window = widened(box, margins(frame, _CELL_PIXELS, _SURROUNDINGS), frame.shape)
        piece = _Piece(crop(frame, window).loaded(), levels)
        inner = _checked(read_box(marks, box), path)
        own = np.zeros(piece.picture.shape, inner.dtype)
        own[within(box, window)] = inner
        yield piece, own


class _Piece(Prepared):
    """It has the levels of its whole frame, as a tile has when it is classified."""

    def __init__(self, picture: Picture, levels: Callable[[FeatureSpec], Exposure]) -> None:
        super().__init__(picture)
        self._levels = levels

    def levels(self, spec: FeatureSpec) -> Exposure:
        return self._levels(spec)
