"""Works through a batch: every image that can be done is, and small ones side by side."""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...core.grid.pool import all_cores
from ...core.progress import Progress, ignore, stage
from ..picture import Picture
from ..picture.reading import Reading
from .names import Item

Work = Callable[[Item, Picture, int | None, Progress], Any]
"""Does one item with this many threads, or all. It and its result can be pickled."""

_SMALL_VALUES = 2**23  # in larger images the methods keep all cores busy themselves
_STARTING_SECONDS = 2.0  # about what it takes other processes to be ready


class Outcome(NamedTuple):
    """What came of one item: the work's result, or what went wrong."""

    item: Item
    result: Any = None
    error: str | None = None


def work_through(
    items: Sequence[Item],
    reading: Reading,
    work: Work,
    workers: int | None = None,
    progress: Progress = ignore,
    *,
    side_by_side: bool = True,
) -> Iterator[Outcome]:
    """The outcome of each item, in order. Raising from `progress` cancels."""
    cores, started = workers or all_cores(), 0.0
    for done, item in enumerate(items):
        if done == 1:
            started = time.perf_counter()  # the first image also loads the kernels
        rest = (time.perf_counter() - started) / max(done - 1, 1) * (len(items) - done)
        if side_by_side and done > 2 and rest * (1 - 1 / cores) > _STARTING_SECONDS:
            report = stage(progress, done / len(items), 1)
            yield from _side_by_side(items[done:], reading, work, cores, report)
            return
        report = stage(progress, done / len(items), (done + 1) / len(items))
        yield _attempt(item, reading, work, workers, report)


def _side_by_side(
    items: Sequence[Item], reading: Reading, work: Work, cores: int, progress: Progress
) -> Iterator[Outcome]:
    """In processes, since most of the time for a small image is Python's."""
    from joblib import Parallel, delayed

    tasks = (delayed(_attempt_if_small)(item, reading, work, Path.cwd()) for item in items)
    outcomes = Parallel(min(cores, len(items)), return_as="generator")(tasks)
    try:
        for done, (item, outcome) in enumerate(zip(items, outcomes, strict=True)):
            report = stage(progress, done / len(items), (done + 1) / len(items))
            yield outcome or _attempt(item, reading, work, cores, report)
            report(1)
    finally:
        with warnings.catch_warnings(action="ignore"):  # it tells of the tasks that it drops
            outcomes.close()


class _Large(BaseException):
    pass


class _Cancelled(BaseException):
    """Carries what `progress` raised past the handler of an image's own errors."""


def _attempt_if_small(item: Item, reading: Reading, work: Work, folder: Path) -> Outcome | None:
    def if_small(item: Item, picture: Picture, workers: int | None, progress: Progress) -> Any:
        if picture.pixels.size > _SMALL_VALUES:
            raise _Large
        return work(item, picture, workers, progress)

    os.chdir(folder)  # the process may be left from a batch that ran elsewhere
    try:
        return _attempt(item, reading, if_small, 1, ignore)
    except _Large:
        return None


def _attempt(
    item: Item, reading: Reading, work: Work, workers: int | None, progress: Progress
) -> Outcome:
    def report(fraction: float) -> None:
        try:
            progress(fraction)
        except Exception as error:
            raise _Cancelled(error) from None

    try:
        report(0)
        return Outcome(item, work(item, item.open(reading), workers, report))
    except _Cancelled as cancelled:
        raise cancelled.args[0] from None
    except Exception as error:  # decoders raise all kinds, and the rest must go on
        expected = isinstance(error, ValueError | TypeError | OSError)
        text = str(error) if expected else f"{type(error).__name__}: {error}"
        return Outcome(item, error=text if item.title in text else f"{item.title}: {text}")
