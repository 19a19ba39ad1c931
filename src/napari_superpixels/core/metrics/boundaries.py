"""How closely the superpixels' boundaries follow the true ones."""

from numbers import Integral
from statistics import fmean
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..typing import Array
from .partition import Partition, ScoreOptions, Truth, as_truths, boundary_pixels

TOLERANCE = 2


def boundary_recall(
    labels: ArrayLike, truth: Truth, *, tolerance: int = TOLERANCE, **options: Unpack[ScoreOptions]
) -> float:
    """The share of true boundary pixels within `tolerance` of a superpixel boundary pixel.

    As in the IMSLIC paper, section 6.1, and the SSGD paper, section 3.1. A boundary pixel shares
    a face with another label. A truth with no boundary scores 1. `evaluate` describes the
    arguments.
    """
    partition = Partition(labels, **options)
    return fmean(map(BoundaryMatch(partition, tolerance).recall, _true_edges(partition, truth)))


def boundary_precision(
    labels: ArrayLike, truth: Truth, *, tolerance: int = TOLERANCE, **options: Unpack[ScoreOptions]
) -> float:
    """The share of superpixel boundary pixels within `tolerance` of a true boundary pixel.

    After Martin, Fowlkes and Malik, IEEE TPAMI 26(5), 2004, without their one-to-one matching.
    Labels with no boundary score 1. `evaluate` describes the arguments.
    """
    partition = Partition(labels, **options)
    return fmean(map(BoundaryMatch(partition, tolerance).precision, _true_edges(partition, truth)))


def missed_boundaries(
    labels: ArrayLike, truth: Truth, *, tolerance: int = TOLERANCE, **options: Unpack[ScoreOptions]
) -> NDArray[np.bool_]:
    """Mark the true boundary pixels, of any truth, that `boundary_recall` counts as missed.

    `evaluate` describes the arguments.
    """
    partition = Partition(labels, **options)
    near = BoundaryMatch(partition, tolerance).near
    return np.logical_or.reduce(_true_edges(partition, truth)) & ~near


class BoundaryMatch:
    """Scores one set of superpixels against any number of `true_edge` masks."""

    def __init__(self, partition: Partition, tolerance: int) -> None:
        if not isinstance(tolerance, Integral) or tolerance < 0:
            raise ValueError(
                f"tolerance must be a whole number of pixels, 0 or more, not {tolerance!r}"
            )
        self.tolerance: int = int(tolerance)
        self.edge: NDArray[np.bool_] = partition.boundary & partition.scored
        self.near: NDArray[np.bool_] = _dilated(partition.boundary, self.tolerance)

    def recall(self, true_edge: NDArray[np.bool_]) -> float:
        return _share(true_edge, self.near)

    def precision(self, true_edge: NDArray[np.bool_]) -> float:
        return _share(self.edge, _dilated(true_edge, self.tolerance))


def true_edge(partition: Partition, truth: Array) -> NDArray[np.bool_]:
    return boundary_pixels(truth) & partition.scored


def _true_edges(partition: Partition, truth: Truth) -> list[NDArray[np.bool_]]:
    return [true_edge(partition, true_labels) for true_labels in as_truths(truth, partition.shape)]


def _dilated(marks: NDArray[np.bool_], reach: int) -> NDArray[np.bool_]:
    """With a cube. Shifting is many times faster than `scipy.ndimage.maximum_filter`."""
    marks = marks.copy()
    for axis, length in enumerate(marks.shape):
        lines = marks.swapaxes(0, axis)
        for _ in range(min(reach, length)):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return marks


def _share(pixels: NDArray[np.bool_], hit: NDArray[np.bool_]) -> float:
    total = np.count_nonzero(pixels)
    return float(np.count_nonzero(pixels & hit) / total) if total else 1.0
