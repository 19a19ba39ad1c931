"""Superpixels, truths and masks, checked for scoring, with the work that several metrics share."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage import measure

from ..labels import as_labels, number, run_starts
from ..typing import Array

Truth = ArrayLike | Sequence[ArrayLike]


class ScoreOptions(TypedDict, total=False):
    """The keywords that every metric of one image takes; `evaluate` describes them."""

    mask: ArrayLike | None
    background: int | None
    split_pieces: bool


class Partition:
    """A checked label image.

    `covered` marks the pixels that lie in a superpixel, and `scored` those of them that are
    compared with the truth.
    """

    def __init__(
        self,
        labels: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        background: int | None = None,
        split_pieces: bool = True,
    ) -> None:
        self.labels = np.ascontiguousarray(as_labels(labels, "labels"))
        self.shape = self.labels.shape
        self.split_pieces = split_pieces
        self.covered = covered_pixels(self.labels, background)
        if not self.covered.any():
            raise ValueError(f"labels holds only background={background}: no superpixel to score")
        self.scored = self.covered
        if mask is not None:
            self.scored = self.covered & as_mask(mask, "mask", self.shape)
            if not self.scored.any():
                raise ValueError("mask leaves no pixel to score; it must be true where to score")

    @cached_property
    def index(self) -> NDArray[np.intp]:
        """Each pixel's superpixel, as a small non-negative number."""
        return connected_pieces(self.labels) if self.split_pieces else number(self.labels).codes

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """Pixels by `index`; 0 for the background and for numbers not in use."""
        starts = self._run_starts
        lengths = np.diff(starts, append=self.index.size) * self.covered.ravel()[starts]
        return np.bincount(self.index.ravel()[starts], lengths).astype(np.intp)

    @cached_property
    def _run_starts(self) -> NDArray[np.intp]:
        return run_starts(self.index)

    def sum(self, values: Array) -> Array:
        """The sum of the pixels' `values`, by `index`."""
        of_runs = np.add.reduceat(values.ravel(), self._run_starts)
        return np.bincount(self.index.ravel()[self._run_starts], of_runs)

    @cached_property
    def boundary(self) -> NDArray[np.bool_]:
        return boundary_pixels(self.labels)


def covered_pixels(labels: Array, background: int | None) -> NDArray[np.bool_]:
    if background is None:
        return np.ones(labels.shape, bool)
    if isinstance(background, bool) or not isinstance(background, Integral):
        raise TypeError(f"background must be a label, such as 0, or None, not {background!r}")
    return labels != background


def boundary_pixels(labels: Array) -> NDArray[np.bool_]:
    """Pixels that share a face with another label, so both sides of each border."""
    boundary = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        lines, marks = labels.swapaxes(0, axis), boundary.swapaxes(0, axis)
        steps = lines[:-1] != lines[1:]
        marks[:-1] |= steps
        marks[1:] |= steps
    return boundary


def as_truths(truth: Truth, shape: tuple[int, ...]) -> list[Array]:
    """One label image, or a list of them, as a list."""
    named = {"truth": truth}
    if isinstance(truth, list | tuple):
        if not truth:
            raise ValueError("truth is an empty list; give it at least one label image")
        if np.ndim(truth[0]) >= len(shape):
            named = {f"truth[{i}]": one for i, one in enumerate(truth)}
    # MATLAB's files come column by column, and mixed orders slow every later step.
    return [
        np.ascontiguousarray(as_labels(np.asarray(x), name, shape)) for name, x in named.items()
    ]


def as_mask(array: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> NDArray[np.bool_]:
    """True where `array` is not zero."""
    return as_labels(array, name, shape) != 0


def connected_pieces(labels: ArrayLike) -> NDArray[np.intp]:
    """Give each connected piece of each label, label 0 included, a label of its own.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of whole numbers

    Returns
    -------
    array of int
        Labels from 1. Pixels that touch at a corner are connected.
    """
    values = as_labels(labels, "labels")
    if values.min() < 0 or values.dtype == np.uint64 or not values.dtype.isnative:
        values = number(values).codes
    return measure.label(values, background=-1).astype(np.intp, copy=False)


def guess_background(labels: ArrayLike) -> int | None:
    """The `background` for labels of unknown origin: None if 0 looks like a superpixel, else 0.

    It does if it is one connected piece, at most three times the size of the largest of several
    others. A mask that leaves out one small patch cannot be told from that.
    """
    array = as_labels(labels, "labels")
    zero = array == 0
    if zero.all() or not zero.any():
        return None
    others = np.bincount(number(array[~zero]).codes)
    is_small = len(others) > 1 and np.count_nonzero(zero) <= 3 * others.max()
    return None if is_small and measure.label(zero).max() == 1 else 0
