"""Every count from one computation: the order of the adaptive method's merges, kept."""

from dataclasses import replace
from typing import Any

import numpy as np

from ... import options
from ...grid.jit import Array
from ..job import Job, Progress, stage, start_job
from ..specks import island_sizes, region_count
from .borders import polish
from .cells import oversegment
from .merging import merge_order, replay


class Hierarchy:
    """Nested superpixels at every count from `min_segments` to `max_segments`.

    `hierarchy` makes one. It holds the image's features, and may be cut from several threads.
    """

    def __init__(self, job: Job) -> None:
        self._sizes = island_sizes(job.scene)
        self.max_segments = job.count
        self.min_segments = len(self._sizes)
        job = job.without_specks()
        self._cells, self._count = job.scene.grid.zeros(np.int32), 0
        self._merges = np.zeros((0, 2), np.int32)
        if job.count:
            self._cells, self._count = oversegment(job)
            self._merges = merge_order(
                job, self._cells, self._count, job.scene.n_islands, stage(job.report, 0.5, 1)
            )
        job.report(1.0)
        self._job = replace(job, report=lambda fraction: None)

    def cut(
        self, n_segments: int, *, refine: bool = True, progress: Progress | None = None
    ) -> Array:
        """Labels with as many regions as `adaptive` gives for this `n_segments`.

        Without `refine` a cut is a table look-up, and the regions of a lower count are unions
        of those of a higher one. With it, borders move as they do in `adaptive`.
        """
        n_segments = options.N_SEGMENTS.check(n_segments)
        job = self._job
        if min(n_segments, self._sizes.sum()) > self.max_segments:
            raise ValueError(
                f"n_segments={n_segments} is more than this hierarchy holds: "
                f"build it with a max_segments above {self.max_segments}"
            )
        count = region_count(n_segments, self._sizes) - job.specks.total
        job = replace(job, count=count, report=progress or job.report)
        merges = self._merges[: self._count - count]
        labels = replay(self._cells, self._count, merges, job.scene.pool)
        if options.REFINE.check(refine) and count:
            polish(job, labels, job.report)
        return job.finish(labels)


def hierarchy(image: Any, max_segments: int, **adaptive_options: Any) -> Hierarchy:
    """Compute once, then `cut` at any count up to `max_segments`.

    The options are those of `adaptive`, but for `seeds`, which fix the count.

    Examples
    --------
    >>> from skimage.data import coins
    >>> tree = hierarchy(coins(), 1000)
    >>> [int(tree.cut(count).max()) for count in (30, 300)]
    [30, 300]
    """
    if adaptive_options.get("seeds") is not None:
        raise ValueError("seeds fix the count, so a hierarchy takes none: use adaptive")
    max_segments = replace(options.N_SEGMENTS, name="max_segments").check(max_segments)
    return Hierarchy(start_job(image, max_segments, **adaptive_options))
