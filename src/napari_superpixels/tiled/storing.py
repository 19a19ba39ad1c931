"""Computing lazy labels into a file."""

from typing import Any

import dask.array as da
import numpy as np

from ..core.options import WORKERS
from ..core.progress import Progress
from ..files import read_image, write_labels
from ..files.atomic import StrPath
from .graph import TaskGraph
from .layout import Tiling, extent
from .running import current_client, run
from .runs import Runs, pack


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
