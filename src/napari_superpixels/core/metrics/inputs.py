"""Truths, masks, and the pieces and background of a label image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage import measure

from ..labels import as_labels, number
from ..typing import Array

Truth = ArrayLike | Sequence[ArrayLike]


def as_truths(truth: Truth, shape: tuple[int, ...]) -> list[Array]:
    """One label image, or a list of them, as a list."""
    if isinstance(truth, list | tuple):
        if not truth:
            raise ValueError("truth is an empty list; give it at least one label image")
        if np.ndim(truth[0]) >= len(shape):
            return [as_labels(one, f"truth[{i}]", shape) for i, one in enumerate(truth)]
    return [as_labels(np.asarray(truth), "truth", shape)]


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
    index = number(as_labels(labels, "labels")).codes
    return measure.label(index, background=-1).astype(np.intp, copy=False)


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
