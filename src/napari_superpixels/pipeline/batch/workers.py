"""Works through a batch: every image that can be done is, and small ones side by side."""

import math
import os
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import psutil

from ...core.grid.pool import all_cores
from ...core.progress import Progress, ignore, stage
from ..picture import Picture
from ..tiles import TILE_PIXELS, Resources, frame_tiling
from .inputs import Item
from .resuming import ImageOutputs, Policy, Step

_SMALL_VALUES = 2**23  # in larger images the methods keep all cores busy themselves
_STARTING_SECONDS = 2.0  # about what it takes other processes to be ready
_WATCHING_SECONDS = 0.2


class ImageSummary(NamedTuple):
    """What came of one image."""

    written: list[Path]
    counts: Mapping[str, int] = {}  # of its objects, by class
    warning: str = ""  # why to doubt them
    doubt: float = 0  # to order images by
    specks: int = 0  # pieces that were too small to count
    percent_positive: float | None = None
    not_kept: int = 0  # objects that the rule `keep` left out

    def numbers(self) -> str:
        """The counts, in words."""
        counts = [f"{name}: {count:,}" for name, count in self.counts.items()]
        if self.percent_positive is not None:
            counts.append(f"{self.percent_positive:.1f}% positive")
        if self.not_kept:
            counts.append(f"{self.not_kept:,} more not kept")
        return ", ".join(counts)


class Job(Protocol):
    """The same work for every image. It can be pickled."""

    def steps(self, item: Item, picture: Picture, resources: Resources) -> list[Step]:
        """Raises ValueError if the picture cannot serve."""

    def done(self, item: Item, written: list[Path]) -> ImageSummary:
        """What to say of an image whose outputs are up to date."""


class ImageOutcome(NamedTuple):
    """What came of one item: what was done, or what went wrong."""

    item: Item
    result: ImageSummary | None = None
    error: str | None = None
    is_in_the_way: bool = False  # whether the error is that a file may not be replaced


@dataclass(frozen=True)
class Batch:
    """A job, and how to run it."""

    job: Job
    policy: Policy
    resources: Resources


def work_through(
    items: Sequence[Item], batch: Batch, progress: Progress = ignore
) -> Generator[ImageOutcome, None, None]:
    """The outcome of each item, in order. Raising from `progress` cancels."""
    cores = batch.resources.workers or all_cores()
    started = 0.0
    for done, item in enumerate(items):
        if done == 1:
            started = time.perf_counter()  # the first image also loads the kernels
        seconds_left = (time.perf_counter() - started) / max(done - 1, 1) * (len(items) - done)
        is_worth_it = done > 2 and seconds_left * (1 - 1 / cores) > _STARTING_SECONDS
        if is_worth_it and not batch.resources.on_cluster:
            report = stage(progress, done / len(items), 1)
            yield from _side_by_side(items[done:], batch, cores, report)
            return
        yield _attempt(item, batch, stage(progress, done / len(items), (done + 1) / len(items)))


def _side_by_side(
    items: Sequence[Item], batch: Batch, cores: int, progress: Progress
) -> Iterator[ImageOutcome]:
    """In processes, since most of the time for a small image is Python's."""
    from joblib import Parallel, delayed

    alone = replace(batch, resources=replace(batch.resources, workers=1))
    tasks = (delayed(_attempt_if_small)(item, alone, Path.cwd()) for item in items)
    watch: dict[str, Any] = {"initializer": _end_with, "initargs": (os.getpid(),)}
    outcomes = Parallel(min(cores, len(items)), return_as="generator", **watch)(tasks)
    try:
        for done, (item, outcome) in enumerate(zip(items, outcomes, strict=True)):
            report = stage(progress, done / len(items), (done + 1) / len(items))
            yield outcome or _attempt(item, batch, report)
            report(1)
    finally:
        with warnings.catch_warnings(action="ignore"):  # it tells of the tasks that it drops
            outcomes.close()


def _end_with(parent: int) -> None:
    """Have this worker end when that process does, even if it is killed."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCHING_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _Large(BaseException):
    pass


class _Interruption(BaseException):
    """Carries what `progress` raised past the handler of an image's own errors."""


def _attempt_if_small(item: Item, batch: Batch, folder: Path) -> ImageOutcome | None:
    os.chdir(folder)  # the process may be left from a batch that ran elsewhere
    try:
        return _attempt(item, batch, ignore, _SMALL_VALUES)
    except _Large:
        return None


def _attempt(
    item: Item, batch: Batch, progress: Progress, most_values: float = math.inf
) -> ImageOutcome:
    def report(fraction: float) -> None:
        try:
            progress(fraction)
        except Exception as error:
            raise _Interruption(error) from None

    try:
        report(0)
        picture, resources = item.open(), batch.resources
        if picture.pixels.size > most_values:
            raise _Large
        if resources.tile:  # a bad one is refused before any pixel is read
            frame_tiling(picture.frame(picture.frames()[0]), TILE_PIXELS, resources.tile)
        picture = picture.loaded() if picture.is_small and not resources.on_cluster else picture
        steps = batch.job.steps(item, picture, resources)
        with resources.computing(here=True):  # a step that can use a cluster says so itself
            written = ImageOutputs(item, steps, batch.policy).update(resources, report)
        return ImageOutcome(item, batch.job.done(item, written))
    except _Interruption as interruption:
        raise interruption.args[0] from None
    except Exception as error:  # decoders raise all kinds, and the rest must go on
        expected = isinstance(error, ValueError | TypeError | OSError)
        text = str(error) if expected else f"{type(error).__name__}: {error}"
        text = text if item.title in text else f"{item.title}: {text}"
        return ImageOutcome(item, error=text, is_in_the_way=isinstance(error, FileExistsError))
