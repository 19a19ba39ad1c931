"""Superpixels prepared for scoring, holding the work that several metrics share."""

from functools import cached_property
from numbers import Integral
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..labels import as_labels, number
from ..typing import Array
from .inputs import as_mask, connected_pieces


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
        self.labels = as_labels(labels, "labels")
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
        return np.bincount(self.index[self.covered], minlength=self.index.max() + 1)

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
