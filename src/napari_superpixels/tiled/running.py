"""Running tasks on threads or on a cluster, with progress and a way to cancel."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import dask
import dask.array as da
import dask.threaded
import numpy as np
from dask.optimization import cull
from dask.task_spec import Task, TaskRef

from ..core.grid import scratch
from ..core.grid.pool import all_cores
from ..core.image.limits import memory_limit
from ..core.options import WORKERS
from ..core.progress import Progress
from ..files import read_image, write_labels
from ..files.atomic import StrPath
from .graph import Saving, TaskGraph, load, save
from .layout import Tiling, extent
from .runs import Runs, pack

_BYTES_PER_THREAD = 2**30
_POLL_SECONDS = 0.2


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within this block, `segment` and `store` run on the dask scheduler at an address."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "a scheduler needs dask.distributed: install napari-superpixels[cluster]"
        ) from None
    with Client(address):
        yield


def run(
    graph: TaskGraph,
    tasks: Sequence[TaskRef],
    receive: Callable[[int, Any], object],
    progress: Progress,
    workers: int | None,
) -> None:
    """Hand each task's number and result to `receive`, one at a time, and keep none.

    `progress` is called in this thread. Once this returns or raises, `receive` is not called again.
    """
    progress(0.0)
    if client := current_client():
        _run_on_cluster(client, graph, tasks, receive, progress)
    else:
        _run_on_threads(TaskGraph(graph.tasks), tasks, receive, progress, workers)


def gather(
    graph: TaskGraph, tasks: Sequence[TaskRef], progress: Progress, workers: int | None
) -> list[Any]:
    """The results of tasks, in order."""
    results: list[Any] = [None] * len(tasks)
    run(graph, tasks, results.__setitem__, progress, workers)
    return results


def current_client() -> Any:
    """The client of the cluster in use, or None."""
    if "distributed" not in sys.modules:
        return None
    scheduler = dask.base.get_scheduler()
    owner = getattr(scheduler, "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def _run_on_threads(
    graph: TaskGraph,
    tasks: Sequence[TaskRef],
    receive: Callable[[int, Any], object],
    progress: Progress,
    workers: int | None,
) -> None:
    lock = threading.Lock()

    def hand_over(number: int, result: Any) -> None:
        with lock:
            receive(number, result)

    def report(*_: Any) -> None:
        progress(min(next(finished) / len(needed), 1))

    def start_in_order(_: Any, state: Any) -> None:
        """dask's own order wanders over the tiles, and holds many chunks. It will do if need be."""
        turns = {key: turn for turn, key in enumerate(graph.tasks)}
        with suppress(LookupError, AttributeError, TypeError):  # `state` is dask's private affair
            state["ready"].sort(key=turns.__getitem__, reverse=True)

    affordable = max(1, int(min(all_cores(), memory_limit() / _BYTES_PER_THREAD / 2)))
    threads = workers or dask.config.get("num_workers", None) or affordable
    handed = [graph.add(hand_over, number, task).key for number, task in enumerate(tasks)]
    needed, finished = cull(graph.tasks, handed)[0], itertools.count(1)
    # With a pool of its own, a cancelled run waits for the tasks that have started.
    with scratch.for_threads(threads), ThreadPoolExecutor(threads) as pool:
        callbacks = [(None, start_in_order, None, report, None)]
        dask.threaded.get(needed, handed, pool=pool, callbacks=callbacks)
    progress(1.0)


def _run_on_cluster(
    client: Any,
    graph: TaskGraph,
    tasks: Sequence[TaskRef],
    receive: Callable[[int, Any], object],
    progress: Progress,
) -> None:
    keys = [task.key for task in tasks]
    needed = cull(graph.tasks, keys)[0]
    paths = _checkpoint_from_here(client, needed)
    keys = [*keys, *(paths.keys() - set(keys))]
    futures = client.get(needed, keys, sync=False)
    waiting = dict(enumerate(futures))
    del needed, futures
    finished: SimpleQueue[int] = SimpleQueue()
    for number in waiting:
        waiting[number].add_done_callback(lambda _, number=number: finished.put(number))
    try:
        while waiting:
            try:
                number = finished.get(timeout=_POLL_SECONDS)
            except Empty:
                pass
            else:
                result = waiting[number].result()
                if keys[number] in paths:
                    save(paths[keys[number]], result)
                if number < len(tasks):
                    receive(number, result)
                waiting.pop(number).release()
            progress(1 - len(waiting) / len(keys))
    finally:
        client.cancel(list(waiting.values()))


def _checkpoint_from_here(client: Any, tasks: dict[Any, Any]) -> dict[Any, Path]:
    """Change tasks so that no worker needs the checkpoint's folder. Returns what to save where."""
    paths = {}
    is_shared = cache(lambda folder: all(client.run(Path.is_dir, folder).values()))
    for key, task in tasks.items():
        function = getattr(task, "func", None)
        if isinstance(function, Saving):
            paths[key] = function.path
            tasks[key] = Task(key, function.function, *task.args)
        elif function is load and not is_shared(task.args[0].parent):
            [sent] = client.scatter([load(task.args[0])], hash=False)
            tasks[key] = Task(key, dict, sent)
    return paths


def store(
    labels: da.Array,
    path: StrPath,
    *,
    workers: int | None = None,
    progress: Progress | None = None,
    **described: Any,
) -> Any:
    """Compute labels, each tile once, into a file that appears whole or not at all.

    Only this process writes, so the workers of a cluster need not see `path`.

    Parameters
    ----------
    labels : dask array
        From `segment`, or a stack of such frames.
    path : path
        An ``.ome.zarr`` folder or a ``.tif`` file.
    workers : int, optional
        Threads to use, where there is no cluster.
    progress : callable, optional
        Called in this thread with the fraction done. Raising from it cancels, and leaves nothing.
    **described
        Any other keyword of `napari_superpixels.files.write_labels`, such as `spacing`.

    Returns
    -------
    zarr array
        The stored labels, read only when sliced.
    """
    if not isinstance(labels, da.Array):
        raise TypeError(f"labels must be the dask array from segment, not {type(labels).__name__}")
    blocks = _Blocks(labels, None if workers is None else WORKERS.check(workers))
    write_labels(path, blocks, progress=progress, **described)
    return read_image(path, lazy=True).data


class _Blocks:
    """Labels that come in the scheduler's order. Asking block by block would repeat the work."""

    def __init__(self, labels: da.Array, workers: int | None) -> None:
        self.labels, self.workers = labels, workers
        self.shape, self.dtype, self.chunks = labels.shape, labels.dtype, labels.chunks

    def deliver(self, write: Any, progress: Progress) -> None:
        def receive(number: int, block: Any) -> None:
            if isinstance(block, Runs):
                block = block.unpack().reshape(extent(boxes[number]))
            write(tuple(slice(*span) for span in boxes[number]), block)

        boxes = list(Tiling(self.labels.chunks, ()).boxes().values())
        graph = TaskGraph()
        tasks = graph.adopt(self.labels)
        if current_client() and self.dtype == np.int32:  # runs are far less to send
            tasks = [graph.add(_pack, block) for block in tasks]
        run(graph, tasks, receive, progress, self.workers)


def _pack(block: Any) -> Runs:
    rows = block.reshape(-1, block.shape[-1])  # a stack of volumes has one axis too many
    return pack(rows, tuple((0, length) for length in rows.shape))
