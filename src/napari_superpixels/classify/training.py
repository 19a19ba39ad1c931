"""From images and their marks to a model."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from itertools import count
from typing import Any

import numpy as np

from ..assay import Assay
from ..core.grid.pool import Pool
from ..core.options import Option
from ..core.progress import Progress, reporter, stage
from ..core.typing import Array
from ..pipeline.picture.reading import ReadingDefaults
from .classes import COLOURS, MOST_CLASSES, check_looks
from .doubt import TaughtMeasures, TaughtRegions, remembered
from .learn.checking import hold_out, marked_pixels
from .learn.classifier import Classifier
from .learn.examples import joined
from .learn.fine import refine
from .learn.marks import (
    OutlinedObjects,
    PartlyOutlined,
    TaughtFrame,
    look_alikes,
    object_classes,
    of_other_frames,
)
from .learn.rough import RoughFitting
from .lessons import MarkedFrame, merged_lessons, read_frames
from .model import Model, make_pool
from .normalise.spec import METHOD, REGION_SIDE, FeatureSpec
from .quality import quality_of

_REGION_SIZE = Option("region_size", 1.0, "The side of a region.", low=1e-30)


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
    rough: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Model:
    """Teach a model from scribbles, outlines or both.

    Parameters
    ----------
    images : list
        Arrays, dicts of channels by name, paths, `ImageFile`s, `Picture`s or results of
        `prepare`. The first that is marked says which channels the model uses.
    scribbles : list
        For each image, an integer array of its shape without channels: a class of 1 or more
        where it is known, else 0. Or None; or for a movie, a dict of such arrays by frame.
    outlines : list, optional
        In the same form: numbered objects, and 0 elsewhere. An object has the class that is
        scribbled on it, or else the first that is not the background.
    outlined : bool or list, optional
        Whether a 0 in the outlines is background; for each image, a bool or a mask of where it is.
        By default it is, unless the image has many unmarked things like the outlined objects: that
        raises `PartlyOutlined`.
    names, colours : dict, optional
        By class value. A colour is "#rrggbb". A class named "background" is the background.
    model : Model, optional
        Teach this one further: the new model knows its marks and corrections as well.
    method : {"imslic", "ssgd", "adaptive"}, optional
    region_size : float, optional
        The side of a region, in the unit of `spacing` or else in pixels. The filters grow with it.
        By default it follows from how sharp the images are.
    rough : bool
        Learn from the regions alone. It takes a fraction of the time, for a first look.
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
    options = {**options, "like": model and model.reading_defaults}
    frames = read_frames(images, scribbles, outlines, outlined, options)
    values = _scribbled_classes(frames, model)
    has_outlines = any(frame.outlines is not None for frame in frames)
    if len(values) < 2 and not has_outlines:
        raise ValueError(
            "scribbles must have at least two classes, such as 1 on the objects and 2 on the "
            "background"
        )
    report(0.0)
    if model is None:
        spec = _choose_spec(frames, METHOD.check(method or METHOD.default), region_size)
    elif method in (None, model.spec.method) and region_size in (None, model.region_size):
        spec = model.spec
    else:
        raise ValueError("a model that is taught further keeps its method and region_size")
    names = {**(model.names if model else {}), **(names or {})}
    fitting = RoughFitting([frame.frame for frame in frames], spec, model, pool)
    taught = [TaughtFrame(frame.frame, spec, frame.scribbles) for frame in frames]
    first_steps = stage(report, 0, 1 if rough else 0.3)

    called = [value for value, name in names.items() if name.casefold() == "background"]
    if called and (has_outlines or called[0] in values):
        background = called[0]
    elif model:
        background = model.background
    else:
        possible = _possible_backgrounds(frames, values)
        scribbled = [frame for frame in taught if len(frame.scribbles.places)]
        background = possible[0]
        if len(possible) > 1:
            background = fitting.background(scribbled, possible, stage(first_steps, 0, 0.4))
    if has_outlines:
        usual = usual_class(values, names, background)
        known = _complete_parts(frames, fitting, background in values, stage(first_steps, 0.4, 0.6))
        for i, (given, complete) in enumerate(zip(frames, known, strict=True)):
            if given.outlines is not None and complete is not None:
                classes = object_classes(given.outlines, given.scribbles, usual, background)
                objects = OutlinedObjects(given.outlines, classes, complete)
                taught[i] = replace(taught[i], outlines=objects)
        if not values and not names:
            names = {usual: "object", background: "background"}
    # Corrections lie where the model erred, and would mislead its first steps.
    has_all_classes = len(values) > 1 and background in values
    first = [
        replace(x, outlines=None) if has_all_classes and not x.is_complete else x for x in taught
    ]
    classifier, quality = fitting.classifier(first, background, stage(first_steps, 0.6, 1)), None
    if not rough:
        marked = marked_pixels(classifier, first, pool)
        held_out = hold_out(classifier, first, marked, pool, stage(report, 0.3, 0.4))
        classifier = refine(classifier, taught, marked, model, pool, stage(report, 0.4, 1))
        quality = quality_of(marked, held_out, classifier.groups, classifier.pixel_share)

    colours = {**(model.colours if model else {}), **(colours or {})}
    names = {v: names.get(v, f"class {v}") for v in classifier.classes}
    colours = {v: colours.get(v, COLOURS[(v - 1) % len(COLOURS)]) for v in names}
    check_looks(names, colours)
    reading_defaults = ReadingDefaults.of(frames[0].frame.picture) if frames else ReadingDefaults()
    if model and reading_defaults == ReadingDefaults():
        reading_defaults = model.reading_defaults
    lessons = [*(model.lessons if model else ()), *(frame.lesson(spec) for frame in frames)]
    taught_measures, taught_regions = _appearances(classifier, taught, model, pool)
    report(1.0)
    return Model(
        **{field.name: getattr(classifier, field.name) for field in fields(classifier)},
        names=names,
        colours=colours,
        taught_measures=taught_measures,
        taught_regions=taught_regions,
        quality=quality,
        lessons=merged_lessons(lessons),
        reading_defaults=reading_defaults,
        assay=model.assay if model else Assay(),
        corrections=model.corrections if model else {},
    )


def usual_class(scribbled: Collection[int], named: Collection[int], background: int) -> int:
    """That of an outlined object with no scribble on it: the first that is not the background."""
    candidates = set(scribbled) - {background} or set(named) - {background} or {1, 2} - {background}
    return min(candidates)


def _appearances(
    classifier: Classifier, frames: list[TaughtFrame], model: Model | None, pool: Pool
) -> tuple[TaughtMeasures, TaughtRegions]:
    """What the taught frames look like, for doubt."""
    measures = [of_other_frames(model.taught_measures, frames)] if model else []
    regions = [of_other_frames(model.taught_regions, frames)] if model else []
    for taught in frames:
        levels = classifier.levels_of(taught.frame)
        new = remembered(taught.frame.appearance(classifier.spec, levels, pool), taught.key)
        measures.append(new[0])
        regions.append(new[1])
    return joined(measures), joined(regions)


def _scribbled_classes(frames: list[MarkedFrame], model: Model | None) -> set[int]:
    """With those of the model that is taught further."""
    by_frame = (np.unique(frame.scribbles.classes).tolist() for frame in frames)
    values = set(model.classes if model else ()).union(*by_frame)
    if len(values) > MOST_CLASSES:
        raise ValueError(
            f"scribbles have {len(values)} classes, and the limit is {MOST_CLASSES}: give all "
            "objects of one kind the same value, or pass numbered objects as outlines"
        )
    return values


def _possible_backgrounds(frames: list[MarkedFrame], values: set[int]) -> list[int]:
    """The scribbled classes, but for those that lie within outlines; if none is left, a new one."""
    outside = dict.fromkeys(values, 0)  # by how many pixels
    for frame in frames:
        if frame.outlines is not None:
            sides = np.where(frame.outlines.take(frame.scribbles.places) > 0, -1, 1)
            for value in values:
                outside[value] += sides[frame.scribbles.classes == value].sum()
    possible = sorted(value for value in values if outside[value] >= 0)
    if len(values) == 1:  # a lone class is the objects, unless it plainly is not
        possible = [x for x in possible if x == 2 or (x != 1 and outside[x] > 0)]
    return possible or [next(value for value in count(2) if value not in values)]


def _complete_parts(
    frames: list[MarkedFrame], fitting: RoughFitting, has_background: bool, report: Progress
) -> list[Array | None]:
    """For each frame with outlines, where a 0 in them is background.

    If nothing else shows the background, what is unlike the outlined objects does.
    """
    has_background |= any(
        x.outlines is not None and (x.complete is None or (x.complete & (x.outlines == 0)).any())
        for x in frames
    )
    settled, partly = [], {}
    for done, given in enumerate(frames):
        objects, complete = given.outlines, given.complete
        if objects is not None and (complete is None or not has_background):
            part = stage(report, done / len(frames), (done + 1) / len(frames))
            alike, many = look_alikes(
                fitting.regions_alone(given.frame, part), fitting.spec, objects
            )
            if complete is None and many:
                partly[given.image] = given.frame.picture.name
            complete = np.ones(objects.shape, bool) if complete is None else ~alike
        settled.append(complete)
    if partly:
        listed = ", ".join(f"{index} ({name})" for index, name in partly.items())
        raise PartlyOutlined(
            f"many things like the outlined objects are not outlined in image {listed}. If they "
            "are background, give outlined=True; if only some objects were outlined, give "
            "outlined=False, or a mask of the part that is complete",
            list(partly),
        )
    return settled


def _choose_spec(lessons: list[MarkedFrame], method: str, region_size: float | None) -> FeatureSpec:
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
