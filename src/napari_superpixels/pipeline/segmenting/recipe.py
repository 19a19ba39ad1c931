"""How to segment, and the superpixels of a picture's frames: alone, as a sequence, or in tiles."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ... import core, files
from ...core.grid.pool import PIXELS_FOR_THREADS, Pool
from ...core.options import N_SEGMENTS, WORKERS, tuning_options
from ...core.progress import Progress, ignore, stage
from ...files.atomic import StrPath
from ..batch.ledger import picture_record
from ..outputs import save_frames
from ..picture import FrameIndex, Picture
from ..tiles import Resources, fits

METHOD = "imslic"

_FRAMES_A_THREAD = 2  # between two reports of progress


@dataclass(frozen=True)
class Recipe:
    """A method, a size and the method's options. `diameter` takes the place of `n_segments`."""

    method: str = METHOD
    n_segments: int = N_SEGMENTS.default
    diameter: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    flow: bool = True  # whether to follow motion in a movie
    tile: Sequence[int] | None = None  # to work in tiles even if all fits

    def __post_init__(self) -> None:
        if self.method not in core.METHODS:
            raise ValueError(
                f"method must be one of {', '.join(core.METHODS)}, not {self.method!r}"
            )
        N_SEGMENTS.check(self.n_segments)
        size: Any = self.diameter
        if size is not None and not (isinstance(size, numbers.Real) and 0 < float(size) < 1e100):
            raise ValueError(f"diameter must be a positive number, not {size!r}")
        for name in self.options:
            self.check_takes(name)
        if self.options.get("start_label", 1) != 1:
            raise ValueError("start_label must be 1 here: in layers and files, 0 is the background")
        self.tuning()
        if self.options.get("workers") is not None:
            WORKERS.check(self.options["workers"])

    @property
    def function(self) -> Callable[..., Any]:
        return core.METHODS[self.method]

    def check_takes(self, name: str) -> None:
        """TypeError unless the method has this option."""
        owners = [
            method
            for method, function in core.METHODS.items()
            if name in inspect.signature(function).parameters
        ]
        if self.method not in owners:
            cure = f": that is for {' or '.join(owners)}" if owners else ""
            raise TypeError(f"the method {self.method} takes no {name}{cure}")

    def tuning(self) -> dict[str, Any]:
        """All the method's tuning options, with their defaults."""
        values = {}
        for option in tuning_options(self.function):
            value = self.options.get(option.name, option.default)
            is_unseeded = option.name == "rng" and not isinstance(value, numbers.Real | str)
            values[option.name] = None if is_unseeded else option.check(value)
        return values

    def count(self, frame: Picture, pixels: int | None = None) -> int:
        """How many regions to make of a frame, or of this many of its pixels."""
        if self.diameter is None:
            return int(self.n_segments)
        pixels = _usable_pixels(frame) if pixels is None else pixels
        size = _ball(len(frame.space)) * self.diameter ** len(frame.space)
        return max(round(min(pixels * math.prod(frame.spacing or ()) / size, pixels)), 1)

    def record(self, picture: Picture) -> dict[str, Any]:
        """All that decides a picture's labels, in plain values. It reads the pixels."""
        seeds, weights = picture.seeds, self.options.get("channel_weights")
        size = {"n_segments": int(self.n_segments) if seeds is None else len(seeds)}
        record = {
            "method": self.method,
            **(size if self.diameter is None or seeds is not None else {"diameter": self.diameter}),
            **self.tuning(),
            "channel_weights": weights,
            "scaling": "given" if self.options.get("scaling") is not None else None,
            "seeds": None if seeds is None else seeds[:, ~np.isnan(seeds[0])],
            "flow": None if self.flow or not picture.is_movie else False,
            "tile": self.tile,
        }
        return picture_record(picture, record)


def diameter_of(frame: Picture, count: int) -> float:
    """The diameter that gives this count on a whole frame."""
    ndim = len(frame.space)
    size = math.prod(frame.shape) * math.prod(frame.spacing or ()) / count
    return float((size / _ball(ndim)) ** (1 / ndim))


def _ball(ndim: int) -> float:
    """The size of a disc or ball of diameter 1."""
    return math.pi / (2 * ndim)


def _usable_pixels(frame: Picture) -> int:
    usable = frame.mask
    if frame.pixels.dtype.kind == "f":
        finite = np.isfinite(frame.pixels).all(axis=-1)
        usable = finite if usable is None else usable & finite
    return math.prod(frame.shape) if usable is None else int(usable.sum())


def needs_tiles(picture: Picture, recipe: Recipe, on_cluster: bool = False) -> bool:
    """Whether the work goes in tiles. ValueError if it must and cannot."""
    if picture.boundaries is not None:
        recipe.check_takes("boundaries")
    if not Resources(tile=recipe.tile, on_cluster=on_cluster).in_tiles(picture):
        return False
    why = f"{picture.name} goes in tiles" + ("" if fits(picture) else ", as it is too large")
    if picture.is_movie:
        raise ValueError(
            f"{why}, and tiles do not keep ids through time. For one result a frame, pass "
            '--per-frame, or in napari give the time axis the role "one result each" ("each"). '
            "Or work at a coarser pixel size"
        )
    if picture.seeds is not None:
        raise ValueError(f"{why}, and tiles take no seeds. Give a count or a diameter")
    return True


def segment(
    picture: Picture, recipe: Recipe, progress: Progress = ignore
) -> Iterator[tuple[FrameIndex, np.ndarray]]:
    """Each frame's index and labels, in turn, for frames that fit in memory."""
    indices = picture.frames()
    if not picture.is_movie:
        yield from zip(indices, _each_alone(picture, recipe, progress), strict=True)
        return
    length = picture.shape[picture.axes.index("T")]
    for start in range(0, len(indices), length):
        report = stage(progress, start / len(indices), (start + length) / len(indices))
        movie = indices[start : start + length]
        yield from zip(movie, _in_sequence(picture, movie, recipe, report), strict=True)


def segment_to_file(
    picture: Picture,
    recipe: Recipe,
    path: StrPath,
    *,
    record: dict[str, Any] | None = None,
    overwrite: bool = False,
    on_cluster: bool = False,
    checkpoint: Path | None = None,
    progress: Progress = ignore,
) -> None:
    """Segment a picture of any size into a file, with its record.

    Tiles that are done are kept in the folder `checkpoint`, for a run that is interrupted.
    """
    tiles = needs_tiles(picture, recipe, on_cluster)
    files.check_labels_output(path, overwrite)
    record = record or recipe.record(picture)
    workers, share = recipe.options.get("workers"), 0.1 if tiles else 0.8
    if tiles:
        resources = Resources(workers, recipe.tile, on_cluster, checkpoint)
        frames = _in_tiles(picture, recipe, resources, stage(progress, 0, share))
    else:
        frames = (labels for _, labels in segment(picture, recipe, stage(progress, 0, share)))
    last = stage(progress, share, 1)
    save_frames(path, picture, frames, record, overwrite=overwrite, workers=workers, progress=last)


def method_arguments(frame: Picture, recipe: Recipe) -> dict[str, Any]:
    """All the arguments of a method for one frame."""
    arguments = {"n_segments": recipe.count(frame), **frame.image_arguments(), **recipe.options}
    if frame.seeds is not None:
        if not len(frame.seeds):
            raise ValueError("one of the frames has no seeds: add points there")
        arguments["seeds"] = frame.seeds
    weights = arguments.get("channel_weights", ())
    if frame.colour and np.shape(weights) == (4,):
        arguments["channel_weights"] = weights[:3]  # the fourth is for transparency or depth
    return arguments


def _each_alone(picture: Picture, recipe: Recipe, progress: Progress) -> Iterator[np.ndarray]:
    """Frames that are too small for a method to share among the cores run side by side."""
    indices, pool = picture.frames(), Pool(recipe.options.get("workers"))

    def segment_frame(index: FrameIndex, report: Progress = ignore) -> np.ndarray:
        frame = picture.frame(index).loaded()
        return recipe.function(**method_arguments(frame, recipe), progress=report)

    if len(indices) > 1 and math.prod(picture.frame_shape) < PIXELS_FOR_THREADS:
        at_once = _FRAMES_A_THREAD * pool.workers
        for start in range(0, len(indices), at_once):
            progress(start / len(indices))
            yield from pool.map(segment_frame, indices[start : start + at_once])
        progress(1.0)
        return
    for done, index in enumerate(indices):
        report = stage(progress, done / len(indices), (done + 1) / len(indices))
        labels = segment_frame(index, report)
        if len(indices) == 1 and not labels.any():
            raise ValueError("there is nothing to segment: all is masked out, transparent or NaN")
        yield labels


def _in_sequence(
    picture: Picture, indices: list[FrameIndex], recipe: Recipe, progress: Progress
) -> Iterator[np.ndarray]:
    def through_time(name: str) -> Iterator[np.ndarray]:
        return (np.asarray(picture.frame(index).image_arguments()[name]) for index in indices)

    arguments = method_arguments(picture.frame(indices[0]), recipe)
    arguments |= {name: through_time(name) for name in ("image", *picture.maps())}
    if not recipe.flow:
        arguments["flow"] = None
    done: list[FrameIndex] = []  # the frames are an iterator, so fractions are of one frame
    sequence = core.segment_sequence(
        arguments.pop("image"),
        method=recipe.function,
        progress=lambda fraction: progress((len(done) + fraction) / len(indices)),
        **arguments,
    )
    for index, labels in zip(indices, sequence, strict=True):
        yield labels
        done.append(index)


def _in_tiles(
    picture: Picture, recipe: Recipe, resources: Resources, progress: Progress
) -> Iterator[Any]:
    from ... import tiled

    for index, frame_resources, report in resources.each_frame(picture, progress):
        arguments = method_arguments(picture.frame(index), recipe)
        arguments |= {"tile": frame_resources.tile, "checkpoint": frame_resources.checkpoint}
        yield tiled.segment(
            arguments.pop("image"), method=recipe.function, progress=report, **arguments
        )
