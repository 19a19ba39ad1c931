"""How well found objects match true ones, and a picture of the errors.

An `ObjectMatch` holds the overlaps within one image, and those of its tiles add up. Its
`ObjectCounts` add up over frames and images, whose ids have nothing to do with each other.
"""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..labels import as_labels, run_starts
from ..typing import Array
from .overlap import Overlap
from .partition import as_mask


class Outcome(IntEnum):
    """What became of an object: the values in the image from `object_errors`."""

    MATCHED = 1
    MISSED = 2
    INVENTED = 3
    MERGED = 4
    SPLIT = 5

    @property
    def key(self) -> str:
        """Its name among the scores, and in a legend."""
        return self.name.lower()

    @property
    def colour(self) -> str:
        """From Okabe and Ito's palette, which the colour-blind can tell apart."""
        return ("#009e73", "#56b4e9", "#d55e00", "#f0e442", "#cc79a7")[self - 1]


@dataclass(frozen=True)
class ObjectCounts:
    """What the scores are made from. Pool several images with `sum(counts, ObjectCounts())`."""

    count: int = 0
    true_count: int = 0
    matched: int = 0
    missed: int = 0
    invented: int = 0
    merged: int = 0
    split: int = 0
    intersection: int = 0  # of the two foregrounds, in pixels
    union: int = 0

    def __add__(self, other: "ObjectCounts") -> "ObjectCounts":
        return ObjectCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def scores(self) -> dict[str, float]:
        """As `evaluate_objects` returns them."""

        def ratio(part: int, whole: int, if_blank: float = 1.0) -> float:
            if whole:
                return part / whole
            return math.nan if self.union else if_blank

        return {
            "f1": ratio(2 * self.matched, self.count + self.true_count),
            "precision": ratio(self.matched, self.count),
            "recall": ratio(self.matched, self.true_count),
            "count": self.count,
            "true_count": self.true_count,
            "count_error": ratio(self.count - self.true_count, self.true_count, if_blank=0.0),
            "overlap": ratio(self.intersection, self.union),
            **{outcome.key: getattr(self, outcome.key) for outcome in Outcome},
        }


class ObjectMatch:
    """The overlaps between the found and the true objects of one image, and their outcomes."""

    def __init__(self, overlap: Overlap) -> None:
        self._overlap = overlap

    @classmethod
    def of(cls, objects: ArrayLike, truth: ArrayLike, mask: ArrayLike | None = None) -> Self:
        """Of an image, or of one tile. The arguments are those of `evaluate_objects`."""
        found, true = _checked(objects, truth, mask)
        return cls(Overlap.of_images(found, true))

    @classmethod
    def of_tiles(cls, tiles: Iterable["ObjectMatch"]) -> Self:
        """Of an image, from tiles that cover it once. An id is one object in all of them."""
        return cls(Overlap.pooled(tile._overlap for tile in tiles))

    def counts(self) -> ObjectCounts:
        """How many objects had each outcome."""
        overlap, (of_found, of_true) = self._overlap, self._outcomes
        is_found, is_true = overlap.ids[overlap.region] != 0, overlap.classes[overlap.segment] != 0
        tally = {x.key: int((of_true == x).sum()) for x in Outcome}
        tally[Outcome.INVENTED.key] = int((of_found == Outcome.INVENTED).sum())
        return ObjectCounts(
            count=int(np.count_nonzero(overlap.ids)),
            true_count=int(np.count_nonzero(overlap.classes)),
            intersection=int(overlap.shared[is_found & is_true].sum()),
            union=int(overlap.shared[is_found | is_true].sum()),
            **tally,
        )

    def errors(self, objects: ArrayLike, truth: ArrayLike, mask: ArrayLike | None = None) -> Array:
        """As `object_errors`, for the image that was matched or for any part of it."""
        overlap, (of_found, of_true) = self._overlap, self._outcomes
        found, true = _checked(objects, truth, mask)
        starts = run_starts(found, true)
        found_runs, true_runs = found.ravel()[starts], true.ravel()[starts]
        by_found = of_found[overlap.ids.searchsorted(found_runs)]
        by_true = of_true[overlap.classes.searchsorted(true_runs)]
        errors = np.where(by_true > Outcome.MATCHED, by_true, np.maximum(by_found, by_true))
        return errors.repeat(np.diff(starts, append=found.size)).reshape(found.shape)

    @cached_property
    def _outcomes(self) -> tuple[Array, Array]:
        """That of each of the overlap's `ids`, and of each of its `classes`; 0 for label 0."""
        overlap = self._overlap
        found, true, shared = overlap.region, overlap.segment, overlap.shared
        found_size, true_size = overlap.region_size[found], overlap.segment_size[true]
        both = (overlap.ids[found] != 0) & (overlap.classes[true] != 0)
        swallowed, fragment = both & (2 * shared > true_size), both & (2 * shared > found_size)
        of_found = np.uint8(Outcome.INVENTED) * (overlap.ids != 0)
        of_true = np.uint8(Outcome.MISSED) * (overlap.classes != 0)
        matched = both & (2 * shared > found_size + true_size - shared)
        merged = swallowed & (np.bincount(found, swallowed)[found] > 1)
        unexplained = np.bincount(true, matched | merged)[true] == 0
        split = fragment & (np.bincount(true, fragment)[true] > 1) & unexplained
        by_rising_rank = {Outcome.SPLIT: split, Outcome.MERGED: merged, Outcome.MATCHED: matched}
        for outcome, pairs in by_rising_rank.items():
            of_found[found[pairs]] = of_true[true[pairs]] = outcome
        return of_found, of_true


def evaluate_objects(
    objects: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None
) -> dict[str, float]:
    """Score objects from any tool. Two match if their intersection is over half their union.

    Parameters
    ----------
    objects, truth : (Y, X) or (Z, Y, X) arrays of whole numbers
        A label for each object, and 0 for the background.
    mask : array of bool, optional
        True on the pixels to score.

    Returns
    -------
    dict
        Figures by name; `OBJECT_METRICS` says what each means. Each true object is one of
        ``matched``, ``missed``, ``merged`` and ``split``. Two empty images agree perfectly;
        otherwise a share of no objects is NaN.

    Examples
    --------
    >>> scores = evaluate_objects([[1, 1, 0, 2, 2]], truth=[[5, 5, 5, 0, 0]])
    >>> scores["precision"], scores["recall"], scores["invented"]
    (0.5, 1.0, 1)
    """
    return ObjectMatch.of(objects, truth, mask).counts().scores()


def object_errors(objects: ArrayLike, truth: ArrayLike, *, mask: ArrayLike | None = None) -> Array:
    """A uint8 image with the `Outcome` of the object at each pixel, and 0 where there is none.

    Where a found and a true object overlap, an error hides a match, and the true one's error the
    found one's. The arguments are those of `evaluate_objects`.
    """
    return ObjectMatch.of(objects, truth, mask).errors(objects, truth, mask)


def _checked(objects: ArrayLike, truth: ArrayLike, mask: ArrayLike | None) -> tuple[Array, Array]:
    found = as_labels(objects, "objects")
    true = as_labels(truth, "truth", found.shape)
    if mask is None:
        return found, true
    scored = as_mask(mask, "mask", found.shape)
    return found * scored, true * scored
