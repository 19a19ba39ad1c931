"""Computing lazy labels into a file."""

from typing import Any

import dask.array as da

from ..core.methods.job import Progress
from ..core.options import WORKERS
from ..files import read_image, write_labels
from ..files.atomic import StrPath
from ..files.raw import RawImage
from .graph import Graph
from .layout import Layout
from .running import run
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
        self.shape, self.dtype = labels.shape, labels.dtype

    def deliver(self, write: Any, progress: Progress) -> None:
        def receive(_: int, runs: Runs) -> None:
            write(tuple(slice(*span) for span in runs.box), runs.unpack())

        boxes = Layout(self.labels.chunks, ()).boxes().values()
        graph = Graph()
        blocks = graph.adopt(self.labels)
        tasks = [graph.add(pack, block, box) for block, box in zip(blocks, boxes, strict=True)]
        run(graph, tasks, receive, progress, self.workers)
