"""Compiling the core in the background, from when a dock is first shown.

A kernel is compiled for each type of image, so the usual types are run here, on a few pixels.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module

import numpy as np
from numba import int32, int64, uint8, uint16

from ... import core
from ...core import metrics, regions

JOB_THREAD = "superpixels-job"


class _Notice(logging.Handler):
    """Keeps the core's word that it is compiling, which comes once a process."""

    text = ""
    is_in_background = False

    def emit(self, record: logging.LogRecord) -> None:
        self.text = record.getMessage()

    def expire(self) -> None:
        """Some work has ended. Unless the compiling goes on in the background, so has that."""
        if not self.is_in_background:
            self.text = ""


notice = _Notice()
logging.getLogger("napari_superpixels.compile").addHandler(notice)


@cache
def start_compiling() -> None:
    """Start, once a process. The thread is a daemon, so that napari can close meanwhile."""
    threading.Thread(target=_compile, name="superpixels-compile", daemon=True).start()


@cache
def prepare_drawing() -> None:
    """Do on a worker thread what would stall the window as napari draws its first labels."""
    import_module("pandas")
    # Only compiled, never run: napari's parallel kernel may not run on two threads at once.
    with suppress(Exception):  # it is private; without it, the first drawing is merely slower
        kernel = import_module("napari.utils.colormaps._accelerated_cmap")
        planes = [(int32[:, ::1], kind[:, ::1]) for kind in (uint8, uint16)]
        for values, colours in (*planes, (int32[::1], uint8[::1])):
            kernel._zero_preserving_modulo_inner_loop.compile((values, int64, int64, colours))


def _compile() -> None:
    notice.is_in_background = True
    try:
        for step in _steps():
            _give_way()
            step()
    finally:
        notice.is_in_background = False
        notice.expire()


def _steps() -> list[Callable[[], object]]:
    """The likeliest first."""
    rng = np.random.default_rng(0)
    colour = rng.integers(0, 255, (96, 96, 3), np.uint8)
    grey = rng.integers(0, 4000, (96, 96), np.uint16)
    labels = np.arange(1, 37, dtype=np.int32).reshape(6, 6).repeat(16, 0).repeat(16, 1)

    def method(name: str) -> list[Callable[[], object]]:
        run = partial(core.METHODS[name], n_segments=9, progress=lambda _: _give_way())
        return [partial(run, colour), partial(run, grey)]

    return [
        *method("imslic"),
        prepare_drawing,
        *method("adaptive"),
        lambda: regions.spread_classes(regions.similarity_graph(labels, colour), labels % 3),
        partial(regions.region_table, labels, grey),
        partial(metrics.evaluate, labels, labels % 2, colour),
        partial(core.imslic, colour, 9, depth=grey),
        *method("ssgd"),
    ]


def _give_way() -> None:
    """Wait for the work that the user asked for: numba compiles one kernel at a time."""
    for thread in threading.enumerate():
        if thread.name == JOB_THREAD and thread.is_alive():
            thread.join()
