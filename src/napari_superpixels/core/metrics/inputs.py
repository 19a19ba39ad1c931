"""Check label images and masks, and number their labels without gaps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage import measure

Truth = ArrayLike | Sequence[ArrayLike]


class Numbered(NamedTuple):
    """A label image as ``values[codes]``, with `values` distinct and ascending."""

    codes: NDArray[np.intp]
    values: NDArray[Any]


def as_labels(array: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
    """`array` as a 2-D or 3-D image of whole numbers, of `shape` if that is given."""
    labels = np.asarray(array)
    if labels.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold whole numbers, not {labels.dtype}")
    if shape is not None:
        _check_shape(labels, name, shape)
    if labels.ndim not in (2, 3) or labels.size == 0:
        raise ValueError(
            f"{name} must be a 2-D or 3-D label image with pixels in it, not of shape "
            f"{labels.shape}"
        )
    if labels.dtype.kind == "f":
        whole = np.isfinite(labels) & (labels == np.floor(labels))
        if not whole.all():
            raise ValueError(
                f"{name} must hold whole numbers, but has {labels[~whole][0]}. Pass a label "
                "image; if it was resized, use nearest-neighbour interpolation"
            )
    return labels


def as_truths(truth: Truth, shape: tuple[int, ...]) -> list[NDArray[Any]]:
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


def number(labels: NDArray[Any]) -> Numbered:
    """Number the labels 0, 1, ... in ascending order."""
    low, high = int(labels.min()), int(labels.max())
    if high - low > labels.size + 2**16 or max(high, -low) >= 2**62:
        values, index = np.unique(labels, return_inverse=True)
        return Numbered(index.reshape(labels.shape), values)
    # Close-set values, the usual case, need no sort.
    offsets = labels.astype(np.intp, order="C") - low
    present = np.bincount(offsets.ravel()) > 0
    return Numbered((np.cumsum(present) - 1)[offsets], np.flatnonzero(present) + low)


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


def _check_shape(array: NDArray[Any], name: str, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but the image it is compared with has shape "
            f"{shape}; give it one value for each of those pixels, with no colour axis"
        )
