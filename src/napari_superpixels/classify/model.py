"""A taught classifier, and what it makes of an image."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..assay import Assay
from ..core import options as limits
from ..core.grid.pool import Pool
from ..core.labels import as_labels
from ..core.progress import Progress, reporter, stage
from ..core.typing import Array
from ..files.archive import open_archive
from ..files.atomic import StrPath
from ..files.record import KEY
from ..pipeline.picture.reading import ReadingDefaults
from . import storing
from .corrections import CorrectedImage, Correction
from .doubt import Doubt, Doubter, TaughtMeasures, TaughtRegions
from .features.guides import MOST_GUIDES
from .features.pixels import SCALES
from .learn.classifier import Classifier
from .learn.joins import ROUGH_RULES
from .learn.taught_objects import ALONE
from .lessons import Lesson
from .normalise.exposure import Exposure, as_columns, measure_exposure
from .normalise.spec import REGION_SIDE, as_volume
from .objects.splitting import Cues, split_objects
from .prepared import Prepared, as_prepared
from .quality import Quality

_HALO = 3 * SCALES[-1] + REGION_SIDE  # in grains


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Classifier):
    """What `train` and `load` return. It never changes, and may be shared by threads.

    Attributes
    ----------
    names, colours : dict
        Each class's name, and its colour as "#rrggbb", by its value.
    background : int
        The class that surrounds the others, and that an empty field gets.
    quality : Quality or None
        How well it gives back marks that it did not learn from. `quality_text` says it in words.
    reading_defaults : ReadingDefaults
        How its images were read. Files are read alike.
    assay : Assay
        What a batch measures, unless it is told otherwise.
    """

    names: dict[int, str]
    colours: dict[int, str]
    taught_measures: TaughtMeasures = field(repr=False)
    taught_regions: TaughtRegions = field(repr=False)
    quality: Quality | None = None
    lessons: tuple[Lesson, ...] = field(default=(), repr=False)
    reading_defaults: ReadingDefaults = field(default_factory=ReadingDefaults, repr=False)
    assay: Assay = field(default_factory=Assay)
    corrections: Mapping[str, CorrectedImage] = field(default_factory=dict, repr=False)
    software_version: str = field(default_factory=lambda: version(KEY), repr=False)
    inherited_digest: str | None = field(default=None, repr=False)  # of a file of an older format

    @cached_property
    def digest(self) -> str:
        """Tells models apart by what they have learnt, whatever their `assay` or file's name."""
        return storing.digest_of(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of a result's classes."""
        return np.min_scalar_type(max(self.names))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels that an image needs."""
        return self.spec.channels

    @property
    def region_size(self) -> float:
        """The side of a region, in `spec.unit`, or in pixels if the images had no pixel size."""
        return self.spec.grain * REGION_SIDE

    @property
    def white(self) -> tuple[float, ...] | None:
        """The red, green and blue of the glass in the taught slides; None if there were none."""
        if not (self.spec.colour and len(self.light.taught.classes) and self.light.is_bright[0]):
            return None
        tops = as_columns(self.light.taught.exposures).top
        return tuple(np.median(tops[:, :3], axis=0).tolist())

    @property
    def quality_text(self) -> str:
        """One line on how well it has learnt, with advice if that is poor; "" if it is unknown."""
        return self.quality.text(self.names) if self.quality else ""

    @property
    def notice(self) -> str:
        """What a user should be told whenever the model is used; mostly nothing."""
        if len(self.light.taught.classes):
            return ""
        return (
            "This model was taught with version 0.2.0, and scales each image to its own contrast, "
            "so that a negative control can look positive. Nor can it warn of odd images. Teach a "
            "new one from its scribbles."
        )

    def predict(
        self,
        image: Any,
        *,
        levels: Exposure | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> "Result":
        """Classify an image, each frame of it alone.

        Parameters
        ----------
        image, workers, progress, **options
            As for `train`.
        levels : Exposure, optional
            From `fit_levels`, where the image is a tile of a larger one.
        """
        prepared, pool, report = (
            as_prepared(image, self.reading_defaults, **options),
            make_pool(workers),
            reporter(progress),
        )
        picture = prepared.picture
        self.spec.match(picture)
        frames = picture.frames()
        parts = []
        for done, index in enumerate(frames):
            part = stage(report, done / len(frames), (done + 1) / len(frames))
            parts.append(self.classify_frame(prepared.frame(index), levels, pool, part))
        classes, uncertainty = (
            np.stack(column).reshape(picture.shape) for column in zip(*parts, strict=True)
        )
        report(1.0)
        return Result(classes, uncertainty, self, prepared, levels, workers)

    def objects(
        self,
        classes: ArrayLike,
        value: int | str,
        *,
        spacing: Sequence[float] | None = None,
        unit: str | None = None,
        split: bool = True,
        min_pixels: float | None = None,
    ) -> Array:
        """Number the objects of one class in any array of classes, from 1.

        Parameters
        ----------
        classes : array of int
            Axes before the model's two or three are frames. Numbers go on from frame to frame.
        value : int or str
            The class, or its name.
        spacing, unit
            The pixel size of `classes`, where it is known.
        split : bool
            Whether to separate objects that touch.
        min_pixels : float, optional
            Smaller pieces are left out. By default it follows from the scribbled objects.
        """
        value, ndim = self.value_of(value), self.spec.ndim
        array = np.asarray(classes)
        if array.ndim < ndim:
            raise ValueError(f"classes must have at least {ndim} axes, not shape {array.shape}")
        sizes = self.spec.sizes(None if spacing is None else tuple(spacing), unit)
        rules = self.taught_objects.rules([value], self.coverage, ndim, ROUGH_RULES)
        rules = rules._replace(usual_contrast=0, cue_weight=0)

        def find(index: tuple[int, ...]) -> Array:
            mask = as_volume(as_labels(array[index], "classes") == value)
            return split_objects(mask, Cues.none(mask.shape), sizes, rules, split, min_pixels)

        return _numbered_on(array.shape, ndim, find)

    def find_objects(
        self,
        image: Any,
        classes: ArrayLike,
        counted: Sequence[int | str] | None = None,
        *,
        split: bool = True,
        min_pixels: float | None = None,
        levels: Exposure | None = None,
        workers: int | None = None,
    ) -> Array:
        """Number the objects of one frame from 1, class after class.

        Parameters
        ----------
        image
            One frame, as for `predict`. One from `prepare` is not measured again.
        classes : array of int
            Of its shape: from `predict`, and perhaps edited since.
        counted : list of int or str, optional
            The classes that have objects; by default all but the background.
        split, min_pixels
            As for `objects`.
        levels, workers
            As for `predict`.
        """
        prepared, pool = as_prepared(image, self.reading_defaults), make_pool(workers)
        picture = prepared.picture
        if picture.frame_count > 1 or np.shape(classes) not in (picture.shape, picture.frame_shape):
            raise ValueError(
                f"give one frame and its classes: {picture.name} has shape {picture.shape}, and "
                f"the classes {np.shape(classes)}"
            )
        array = as_volume(as_labels(np.reshape(classes, picture.frame_shape), "classes"))
        values = map(self.value_of, counted) if counted else set(self.names) - {self.background}
        frame = prepared.frame(picture.frames()[0])
        frame_levels, sizes = self.levels_of(frame, levels), frame.sizes(self.spec)
        usable = frame.read(self.spec).usable
        unknown = False if usable is None else ~usable
        objects, count = np.zeros(array.shape, np.int32), 0
        for value in sorted(set(values)):
            if (mask := array == value).any():
                group = self.group_of(value)
                rules = self.rules(group)
                cues = self.cues(frame, frame_levels, group, pool, rules)
                found = split_objects(mask, cues, sizes, rules, split, min_pixels, unknown)
                np.add(found, count, out=objects, where=found > 0)
                count += int(found.max())
        return objects.reshape(np.shape(classes))

    def doubt(
        self, patches: Sequence[Any], areas: ArrayLike | None = None, dropped: int = 0
    ) -> Doubt:
        """How far one frame, or the whole that these are patches of, is from the taught images.

        `areas` are the sizes in pixels of the objects that were found in it, and `dropped`
        is how many pixels of their classes were left out as specks.
        """
        if self.notice:
            return Doubt(0, "")
        frames, spec = [as_prepared(patch, self.reading_defaults) for patch in patches], self.spec
        exposure = frames[0].exposure(spec) if len(frames) == 1 else self.fit_levels(frames)
        levels, picture = self.light.levels(exposure), frames[0].picture
        parts = [frame.appearance(spec, levels, Pool(1)) for frame in frames]
        pixel = spec.sizes(picture.spacing, picture.unit)[-spec.ndim :].prod()
        found = np.zeros(0) if areas is None else pixel * np.asarray(areas)
        return self._doubter.doubt(parts, exposure, levels, found, pixel * dropped)

    @cached_property
    def _doubter(self) -> Doubter:
        objects = self.taught_objects
        areas = objects.areas[objects.layers != ALONE]  # a tissue has no size of its own
        taught, leading = (self.taught_measures, self.taught_regions), {}
        if not self.spec.colour and 1 < len(self.channels) <= MOST_GUIDES - self.spec.depth:
            weights = np.abs(self.tone(tuple(chain(*self.groups))).weights)
            is_leading = (weights > weights.max() / 2) & ~self.light.counts
            leading = {i: name for i, name in enumerate(self.channels) if is_leading[i]}
        return Doubter(self.light, *taught, areas, self.spec.ndim, leading)

    def taught_on(self, image: Any) -> bool:
        """Whether the model was taught on these very pixels, or on one of their frames."""
        prepared = as_prepared(image, self.reading_defaults)
        known = {x for lesson in self.lessons for x in lesson.fingerprints}
        frames = map(prepared.frame, prepared.picture.frames() if known else ())
        return any(frame.fingerprint(self.spec) in known for frame in frames)

    def corrections_of(self, fingerprint: str) -> tuple[Correction, ...]:
        """Those that a user made on the image with this fingerprint. A batch keeps them."""
        return self.corrections.get(fingerprint, CorrectedImage()).corrections

    def value_of(self, value: int | str) -> int:
        """The value of a class, given that or its name."""
        for number, name in self.names.items():
            if value in (number, name):
                return number
        known = ", ".join(f"{number} ({name})" for number, name in self.names.items())
        raise ValueError(f"the model has no class {value!r}; it has {known}")

    def fit_levels(self, patches: Sequence[Any], **options: Any) -> Exposure:
        """The levels of a large frame, from patches of it, to pass to `predict` with each tile."""
        if not len(patches):
            raise ValueError("patches must hold at least one image")
        return measure_exposure(
            [
                self.spec.frame(as_prepared(p, self.reading_defaults, **options).picture)
                for p in patches
            ]
        )

    def halo(
        self, spacing: Sequence[float] | None = None, unit: str | None = None
    ) -> tuple[int, ...]:
        """Along each axis, how many pixels away the image still bears on a pixel's class."""
        sizes = self.spec.sizes(None if spacing is None else tuple(spacing), unit)
        return tuple(math.ceil(_HALO / size) for size in sizes[-self.spec.ndim :])

    def save(self, path: StrPath, *, overwrite: bool = True) -> None:
        """Write the model to one file. Only an earlier model is ever replaced."""
        storing.save(self, path, overwrite)


@dataclass(frozen=True, eq=False)
class Result:
    """What a model makes of an image.

    Attributes
    ----------
    classes : array of int
        A class for each pixel; 0 where it is masked or not finite.
    uncertainty : array of float32
        0 where the class is certain, and 1 where two tie.
    """

    classes: Array
    uncertainty: Array
    model: Model = field(repr=False)
    _image: Prepared = field(repr=False)
    _levels: Exposure | None = field(repr=False)
    _workers: int | None = field(repr=False)

    def objects(
        self, value: int | str, *, split: bool = True, min_pixels: float | None = None
    ) -> Array:
        """The objects of one class, as `Model.find_objects` finds them in each frame.

        They are numbered from 1, and the numbers go on from frame to frame.
        """

        def find(index: tuple[int, ...]) -> Array:
            return self.model.find_objects(
                self._image.frame(index),
                self.classes[index],
                [value],
                split=split,
                min_pixels=min_pixels,
                levels=self._levels,
                workers=self._workers,
            )

        return _numbered_on(self.classes.shape, self.model.spec.ndim, find)


def _numbered_on(
    shape: tuple[int, ...], ndim: int, find: Callable[[tuple[int, ...]], Array]
) -> Array:
    """The objects that `find` gives for each frame, with numbers that go on through the frames."""
    if len(shape) == ndim:
        return find(()).reshape(shape)
    objects, count = np.zeros(shape, np.int32), 0
    for index in np.ndindex(shape[:-ndim]):
        found = find(index).reshape(shape[-ndim:])
        np.add(found, count, out=objects[index], where=found > 0)
        count += int(found.max())
    return objects


def load(path: StrPath) -> Model:
    """Read what `Model.save` wrote. Raises ValueError if the file is anything else, or damaged."""
    with open_archive(path, "model") as archive:
        return storing.read_model(archive, Model)


def make_pool(workers: int | None) -> Pool:
    return Pool(None if workers is None else limits.WORKERS.check(workers))
