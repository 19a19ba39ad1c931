"""Every count from one computation: the order of the adaptive method's merges, kept."""

from dataclasses import replace
from typing import Any

import numpy as np

from ... import options
from ...progress import Progress, ignore, stage
from ...typing import Array
from ..call import MethodCall, start_call
from ..specks import island_sizes, region_count
from .borders import polish
from .cells import Tessellation, oversegment
from .merging import merge_order, replay

_CELLS_A_REGION = 5  # at the highest count; lower counts, which are the usual ones, get many more


class Hierarchy:
    """Nested superpixels at every count from `min_segments` to `max_segments`.

    `hierarchy` makes one. It holds the image's features, and may be cut from several threads.
    """

    def __init__(self, call: MethodCall) -> None:
        self._sizes = island_sizes(call.scene)
        self.max_segments = call.count
        self.min_segments = len(self._sizes)
        call = call.without_specks()
        self._cells = Tessellation(call.scene.grid.zeros(np.int32), np.zeros((1, 0)))
        self._merges = np.zeros((0, 2), np.int32)
        if call.count:
            self._cells = oversegment(call, most=_CELLS_A_REGION)
            self._merges = merge_order(
                call, self._cells, call.scene.n_islands, stage(call.report, 0.5, 1)
            )
        call.report(1.0)
        self._call = replace(call, report=ignore)

    def cut(
        self, n_segments: int, *, refine: bool = True, progress: Progress | None = None
    ) -> Array:
        """Labels with as many regions as `adaptive` gives for this `n_segments`.

        Without `refine` a cut is a table look-up, and the regions of a lower count are unions
        of those of a higher one. With it, borders move as they do in `adaptive`.
        """
        n_segments = options.N_SEGMENTS.check(n_segments)
        call = self._call
        if min(n_segments, self._sizes.sum()) > self.max_segments:
            raise ValueError(
                f"n_segments={n_segments} is more than this hierarchy holds: "
                f"build it with a max_segments above {self.max_segments}"
            )
        count = region_count(n_segments, self._sizes) - call.specks.total
        call = replace(call, count=count, report=progress or call.report)
        merges = self._merges[: self._cells.total - count]
        labels, moments = replay(self._cells, merges, call.scene.pool)
        if options.REFINE.check(refine) and count:
            polish(call, labels, call.report, moments)
        return call.finish(labels)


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
    return Hierarchy(start_call(image, max_segments, **adaptive_options))
