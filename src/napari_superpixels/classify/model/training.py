"""From images and scribbles to a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy.ndimage import binary_dilation

from ...assay import Assay
from ...core.grid.jit import Array
from ...core.options import Option
from ...core.progress import Progress, reporter, stage
from ...pipeline.picture.precedent import Precedent
from ..classes import COLOURS, MOST_CLASSES, check_looks
from ..features.spec import METHOD, REGION_SIDE, FeatureSpec
from .examples import examples_of
from .learner import Examples, fit_learner
from .lessons import Lesson, MarkedFrame, merged_lessons, read_frames
from .model import Model, make_pool
from .taught_objects import Pieces

_REGION_SIZE = Option("region_size", 1.0, "The side of a region.", low=1e-30)

Table = TypeVar("Table", bound=tuple[Array, ...])


class PartlyOutlined(ValueError):
    """Some images hold unmarked things like the outlined ones. `images` has their indices."""

    def __init__(self, message: str, images: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.images = tuple(images)


def train(
    images: Any,
    scribbles: Any = None,
    outlines: Any = None,
    outlined: Any = None,
    *,
    names: Mapping[int, str] | None = None,
    colours: Mapping[int, str] | None = None,
    model: Model | None = None,
    method: str | None = None,
    region_size: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Model:
    """Teach a model from scribbles.

    Parameters
    ----------
    images : list
        Arrays, dicts of channels by name, paths, `ImageFile`s, `Picture`s or results of
        `prepare`. The first that has scribbles says which channels the model uses.
    scribbles : list
        For each image, an integer array of its shape without channels: a class of 1 or more
        where it is known, else 0. Or None; or for a movie, a dict of such arrays by frame.
    names, colours : dict, optional
        By class value. A colour is "#rrggbb". A class named "background" is the background.
    model : Model, optional
        Teach this one further: the new model knows its scribbles as well.
    method : {"imslic", "ssgd", "adaptive"}, optional
    region_size : float, optional
        The side of a region, in the unit of `spacing` or else in pixels. The filters grow with it.
        By default it follows from how sharp the images are.
    workers : int, optional
        Threads; all cores by default. The result does not depend on it.
    progress : callable, optional
        Called with the fraction done; raising from it cancels.
    **options
        What the images do not say themselves: `channel_axis`, `axes`, `channel_names`,
        `convert2lab`, `spacing`, `unit`, `depth` and `mask`. `depth`, `mask` and `spacing` may be
        lists with an entry for each image.

    Examples
    --------
    >>> from skimage.data import coins
    >>> marks = np.zeros(coins().shape, np.uint8)
    >>> marks[50, 145:165] = marks[195, 35:55] = marks[260, 230:255] = 1
    >>> marks[12, 20:120] = marks[160, 20:360] = 2
    >>> train([coins()], [marks]).classes
    (1, 2)
    """
    pool, report = make_pool(workers), reporter(progress)
    options = {**options, "like": model and model.precedent}
    frames = read_frames(images, scribbles, outlines, outlined, options)
    known = {**(model.names if model else {}), **(names or {})}
    called = [value for value, name in known.items() if name.casefold() == "background"]
    ground = next(iter(called), model.background if model else 2)
    kind = min(set(known) - {ground}, default=1 if ground != 1 else 2)
    lessons = [_filled(frame, kind, ground) for frame in frames]
    taught = [lesson.marks for lesson in lessons] + ([np.array(model.classes)] if model else [])
    if (count := len(np.unique(np.concatenate([[], *taught])))) > MOST_CLASSES:
        raise ValueError(
            f"scribbles have {count} classes, and the limit is {MOST_CLASSES}: give all objects "
            "of one kind the same value"
        )
    if count < 2:
        raise ValueError(
            "scribbles must have at least two classes, such as 1 on the objects and 2 on the "
            "background"
        )
    report(0.0)
    if model is None:
        spec = _plan(lessons, METHOD.check(method or METHOD.default), region_size)
    elif method in (None, model.spec.method) and region_size in (None, model.region_size):
        spec = model.spec
    else:
        raise ValueError("a model that is taught further keeps its method and region_size")
    levels = [lesson.frame.levels(spec) for lesson in lessons]
    clarity = np.min([own.clarity() for own in levels] + ([model.clarity] if model else []), axis=0)
    described = []
    for done, (lesson, own) in enumerate(zip(lessons, levels, strict=True)):
        part = stage(stage(report, 0.1, 0.8), done / len(lessons), (done + 1) / len(lessons))
        described.append(lesson.frame.described(spec, own.guarded(clarity), pool, part))
    report(0.8)
    found = [
        examples_of(d.rows, d.features, lesson.places, lesson.marks)
        for d, lesson in zip(described, lessons, strict=True)
    ]
    examples: Examples = joined(([model.examples] if model else []) + found)
    learner, values = fit_learner(examples), np.unique(examples.classes)
    report(0.9)
    pieces = [
        Pieces(each, values[learner.probabilities(each.features, pool).argmax(axis=1)])
        for each in described
    ]
    coverage = joined(([model.coverage] if model else []) + [each.coverage() for each in pieces])
    names = {**(model.names if model else {}), **(names or {})}
    colours = {**(model.colours if model else {}), **(colours or {})}
    names = {v: names.get(v, f"class {v}") for v in values.tolist()}
    colours = {v: colours.get(v, COLOURS[(v - 1) % len(COLOURS)]) for v in names}
    check_looks(names, colours)
    called = [value for value, name in names.items() if name.casefold() == "background"]
    background = called[0] if called else coverage.background(values)
    objects = pool.map(
        lambda i: pieces[i].scribbled(lessons[i].places, lessons[i].marks, background),
        range(len(lessons)),
    )
    scribbled = joined(([model.scribbled] if model else []) + objects)
    report(1.0)
    precedent = Precedent.of(lessons[0].frame.picture) if lessons else Precedent()
    precedent = model.precedent if model and precedent == Precedent() else precedent
    records = [
        Lesson(
            each.frame.picture.name if each.frame.picture.inputs else f"image {each.image + 1}",
            len(each.places),
            0 if each.outlines is None else int(each.outlines.max()),
            (each.frame.fingerprint(spec),),
        )
        for each in frames
    ]
    return Model(
        names, colours, background, spec, clarity, examples, learner, coverage, scribbled,
        lessons=merged_lessons([*(model.lessons if model else ()), *records]),
        precedent=precedent, assay=model.assay if model else Assay(),
    )  # fmt: skip


def _filled(frame: MarkedFrame, kind: int, background: int) -> MarkedFrame:
    """The frame with its outlines as scribbles."""
    if frame.outlines is None:
        return frame
    inside = frame.outlines > 0
    outside = True if frame.complete is None else frame.complete | binary_dilation(inside, None, 2)
    marks = np.where(inside, kind, background * outside).ravel()
    marks[frame.places] = frame.marks
    return frame._replace(places=np.flatnonzero(marks), marks=marks[marks > 0])


def joined(tables: Sequence[Table]) -> Table:
    """Named tuples of columns, one under the other."""
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def _plan(lessons: list[MarkedFrame], method: str, region_size: float | None) -> FeatureSpec:
    pictures = [lesson.frame.picture for lesson in lessons]
    first = pictures[0]
    sized = next((picture for picture in pictures if picture.spacing), first)
    pixel_size = min(sized.spacing) if sized.spacing else None
    spec = FeatureSpec(
        method,
        first.channel_names,
        first.colour,
        first.depth is not None,
        len(first.space),
        pixel_size or 1.0,
        pixel_size,
        sized.unit if pixel_size else None,
    )
    if region_size is not None:
        grain = _REGION_SIZE.check(region_size) / REGION_SIDE
        if not 2 <= region_size / spec.grain <= 1000:
            raise ValueError(
                f"region_size must be 2 to 1000 pixels, each of {spec.grain:g} "
                f"{spec.unit or 'units'}, not {region_size!r}"
            )
        return replace(spec, grain=grain)
    grains = [
        lesson.frame.grain(spec) * spec.sizes(picture.spacing, picture.unit).min()
        for lesson, picture in zip(lessons, pictures, strict=True)
    ]
    return spec if min(grains) == math.inf else replace(spec, grain=float(spec.grain * min(grains)))
