"""Runs kernels on several threads. How work is cut up never depends on the thread count."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from .quotas import cpu_quota

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 256
MAX_TASKS = 64
PIXELS_PER_TASK = 131_072  # fewer would not repay the hand-over to another thread
PIXELS_FOR_THREADS = 1_000_000  # nor would a step over fewer than this repay waking one

_cpu_quota = cache(cpu_quota)  # every run asks, and reading it takes a dozen files


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_WORKERS, "superpixels")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)  # threads do not survive a fork


def all_cores() -> int:
    """How many cores this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _cpu_quota()))


def spans(start: int, stop: int, pixels: int) -> list[tuple[int, int]]:
    """Cut a range into tasks, given how many pixels the whole of it stands for."""
    count = max(1, min(pixels // PIXELS_PER_TASK, MAX_TASKS, stop - start))
    if count == 1:
        return [(start, stop)]
    return list(pairwise(start + (stop - start) * i // count for i in range(count + 1)))


class Pool:
    """A share of the process's threads, the caller's included."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = min(workers or all_cores(), MAX_WORKERS)

    def for_pixels(self, pixels: int) -> "Pool":
        """This pool, or just the caller's thread if there are few pixels to work on."""
        return self if pixels >= PIXELS_FOR_THREADS or self.workers == 1 else Pool(1)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`task` of each item, in the items' order."""
        if self.workers == 1 or len(items) < 2:
            return list(map(task, items))
        results: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def drain() -> None:
            for index in waiting:
                results[index] = task(items[index])

        others = [_executor().submit(drain) for _ in range(min(self.workers, len(items)) - 1)]
        try:
            drain()
        finally:
            list(waiting)  # after an error, start nothing new
            started = [other for other in others if not other.cancel()]
            wait(started)
        for other in started:
            other.result()
        return results

    def split(
        self, task: Callable[[int, int], Result], start: int, stop: int, pixels: int | None = None
    ) -> list[Result]:
        """`task(low, high)` over the parts of a range of pixels, or of things with `pixels`."""
        pixels = stop - start if pixels is None else pixels
        if pixels < 2 * PIXELS_PER_TASK:
            return [task(start, stop)]
        return self.map(lambda part: task(*part), spans(start, stop, pixels))
