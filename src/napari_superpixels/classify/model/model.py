"""A taught classifier, and what it makes of an image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...assay import Assay
from ...core import options as limits
from ...core.grid.jit import Array
from ...core.grid.pool import Pool
from ...core.labels import as_labels
from ...core.progress import Progress, reporter, stage
from ...files.archive import open_archive
from ...files.atomic import StrPath
from ...files.record import KEY
from ...pipeline.picture.precedent import Precedent
from ..corrections import CorrectedImage, Correction
from ..features.description import SCALES
from ..features.exposure import LEAST_CLARITY, Exposure, fit_levels
from ..features.prepared import Prepared, in_passing
from ..features.spec import REGION_SIDE, FeatureSpec, as_volume
from ..objects.splitting import split_objects
from . import storing
from .doubt import Doubt
from .learner import Examples, Learner
from .lessons import Lesson
from .pixel_classes import SIDES, pixel_classes
from .taught_objects import Coverage, Scribbled

_HALO = 3 * SCALES[-1] + 2 * REGION_SIDE + 3 * SIDES  # in grains


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` and `load` return. It never changes, and may be shared by threads.

    Attributes
    ----------
    names, colours : dict
        Each class's name, and its colour as "#rrggbb", by its value.
    background : int
        The class that surrounds the others, and that an empty field gets.
    precedent : Precedent
        How its images were read. Files are read alike.
    assay : Assay
        What a batch measures, unless it is told otherwise.
    """

    names: dict[int, str]
    colours: dict[int, str]
    background: int
    spec: FeatureSpec
    clarity: Array = field(repr=False)  # the lowest that each channel had where it was taught
    examples: Examples = field(repr=False)
    learner: Learner = field(repr=False)
    coverage: Coverage = field(repr=False)
    scribbled: Scribbled = field(repr=False)
    lessons: tuple[Lesson, ...] = field(default=(), repr=False)
    precedent: Precedent = field(default_factory=Precedent, repr=False)
    assay: Assay = field(default_factory=Assay)
    corrections: Mapping[str, CorrectedImage] = field(default_factory=dict, repr=False)
    software_version: str = field(default_factory=lambda: version(KEY), repr=False)
    inherited_digest: str | None = field(default=None, repr=False)  # of a file of format 1

    @cached_property
    def digest(self) -> str:
        """Tells models apart by what they have learnt, whatever their `assay` or file's name."""
        return storing.digest_of(self)

    @property
    def classes(self) -> tuple[int, ...]:
        """The values that were scribbled, ascending."""
        return tuple(sorted(self.names))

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
    def notice(self) -> str:
        """What a user should be told whenever the model is used; mostly nothing."""
        if self.software_version != "0.2.0" or not self.inherited_digest:
            return ""
        return (
            "This model was taught with version 0.2.0, and scales each image to its own contrast, "
            "so that a negative control can look positive. Teach a new one from its scribbles."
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
            in_passing(image, self.precedent, **options),
            make_pool(workers),
            reporter(progress),
        )
        picture = prepared.picture
        self.spec.match(picture)
        frames = picture.frames()
        parts = []
        for done, index in enumerate(frames):
            part = stage(report, done / len(frames), (done + 1) / len(frames))
            parts.append(self._classify(prepared.frame(index), levels, pool, part))
        classes, uncertainty = (
            np.stack(each).reshape(picture.shape) for each in zip(*parts, strict=True)
        )
        report(1.0)
        return Result(classes, uncertainty, self, picture.spacing, picture.unit)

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
        areas = self.scribbled.object_sizes(value, ndim)
        if min_pixels is not None:
            areas = areas._replace(smallest=(min_pixels - 1e-6) * sizes[-ndim:].prod())
        objects, count = np.zeros(array.shape, np.int32), 0
        for index in np.ndindex(array.shape[:-ndim]):
            mask = as_volume(as_labels(array[index], "classes") == value)
            found = split_objects(mask, sizes, areas, split).reshape(array.shape[-ndim:])
            np.add(found, count, out=objects[index], where=found > 0)
            count += int(found.max())
        return objects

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
        """One frame's objects of the `counted` classes, by default all but the background."""
        picture = in_passing(image, self.precedent).picture
        values = map(self.value_of, counted) if counted else set(self.names) - {self.background}
        objects = np.zeros(np.shape(classes), np.int32)
        for value in sorted(set(values)):
            own = self.objects(
                classes, value, spacing=picture.spacing, unit=picture.unit, split=split,
                min_pixels=min_pixels,
            )  # fmt: skip
            np.add(own, objects.max(), out=objects, where=own > 0)
        return objects

    def doubt(self, patches: Sequence[Any], areas: ArrayLike | None = None) -> Doubt:
        """How far one frame, or the whole that these are patches of, is from the taught images."""
        ratios = self.clarity / self.fit_levels(patches).clarity()
        score = float(np.max(ratios, initial=0, where=np.isfinite(ratios))) / 8
        return Doubt(score, "much noisier than the taught images" if score >= 1 else "")

    def taught_on(self, image: Any) -> bool:
        """Whether the model was taught on these very pixels, or on one of their frames."""
        prepared = in_passing(image, self.precedent)
        known = {each for lesson in self.lessons for each in lesson.fingerprints}
        frames = map(prepared.frame, prepared.picture.frames() if known else ())
        return any(frame.fingerprint(self.spec) in known for frame in frames)

    def corrections_of(self, fingerprint: str) -> tuple[Correction, ...]:
        """Those that a user made on the image with this fingerprint. A batch keeps them."""
        return self.corrections.get(fingerprint, CorrectedImage()).corrections

    def value_of(self, value: int | str) -> int:
        """The value of a class, given that or its name."""
        for own, name in self.names.items():
            if value in (own, name):
                return own
        known = ", ".join(f"{own} ({name})" for own, name in self.names.items())
        raise ValueError(f"the model has no class {value!r}; it has {known}")

    def fit_levels(self, patches: Sequence[Any], **options: Any) -> Exposure:
        """The levels of a large frame, from patches of it, to pass to `predict` with each tile."""
        if not len(patches):
            raise ValueError("patches must hold at least one image")
        return fit_levels(
            [self.spec.frame(in_passing(p, self.precedent, **options).picture) for p in patches]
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

    def _classify(
        self, frame: Prepared, levels: Exposure | None, pool: Pool, report: Progress
    ) -> tuple[Array, Array]:
        report(0.0)
        if levels is None or all(levels.blank):  # a sample can miss rare objects
            levels = frame.levels(self.spec)
        described = frame.described(
            self.spec, levels.guarded(self.clarity), pool, stage(report, 0.1, 0.7)
        )
        values = np.array(self.classes, self.dtype)
        background = self.classes.index(self.background)
        priors = self.coverage.priors(values, self.background)
        probabilities = self.learner.probabilities(described.features, pool, priors)
        # Where classes differ only in texture, an image with no edges need not be empty.
        plain = np.isfinite(self.clarity) & (self.clarity > 1.01 * LEAST_CLARITY)
        probabilities[: None if described.blank and plain.any() else 1] = values == self.background
        report(0.8)
        columns, uncertainty = pixel_classes(
            described, probabilities, background, self.scribbled.smoothing(self.spec.ndim), pool
        )
        classes = values.take(columns)
        outside = described.rows == 0
        classes[outside], uncertainty[outside] = self.background, 0
        if described.usable is not None:
            classes[~described.usable] = 0
        return classes, uncertainty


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
    spacing: tuple[float, ...] | None
    unit: str | None

    def objects(
        self, value: int | str, *, split: bool = True, min_pixels: float | None = None
    ) -> Array:
        """The objects of one class, numbered from 1. See `Model.objects`."""
        return self.model.objects(
            self.classes,
            value,
            spacing=self.spacing,
            unit=self.unit,
            split=split,
            min_pixels=min_pixels,
        )


def load(path: StrPath) -> Model:
    """Read what `Model.save` wrote. Raises ValueError if the file is anything else, or damaged."""
    with open_archive(path, "model") as archive:
        return storing.read_model(archive, Model)


def make_pool(workers: int | None) -> Pool:
    return Pool(None if workers is None else limits.WORKERS.check(workers))
