"""Says how well a model has learnt, from marks that it was asked about without having seen them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .learn.checking import HeldOut, MarkedPixels
from .learn.examples import Group

# Scribbles keep clear of borders, so they are easier to give back than outlines.
_GOOD_FOR_SCRIBBLES, _GOOD_FOR_OUTLINES = 0.8, 0.55


class Quality(NamedTuple):
    """How well the marks of the worst class were given back by learners that had not seen them."""

    overlap: float | None  # intersection over union; None if there were too few marks to tell
    value: int  # that class
    outlined: bool  # whether most of the marks were outlines

    @property
    def is_poor(self) -> bool:
        least = _GOOD_FOR_OUTLINES if self.outlined else _GOOD_FOR_SCRIBBLES
        return self.overlap is not None and self.overlap < least

    def text(self, names: Mapping[int, str]) -> str:
        """One line, with what to do if the overlap is poor."""
        if self.overlap is None:
            return "There are too few marks to check the model: draw three strokes of each class."
        marks = "outlines" if self.outlined else "strokes"
        found = (
            f"On {marks} that it did not learn from, the overlap with “{names[self.value]}” is "
            f"{self.overlap:.2f} out of 1"
        )
        if not self.is_poor:
            return f"{found}, which is good."
        if self.outlined:
            return f"{found}, which is poor. Outline more images, and check that none is left out."
        return f"{found}, which is poor. Draw more strokes, or outline all objects of an image."


def quality_of(
    marked: MarkedPixels, held_out: HeldOut, groups: Sequence[Group], pixel_share: float
) -> Quality:
    chances = held_out.mixed(pixel_share)
    weights = marked.pixels * ~np.isnan(chances[0])
    outlined = bool(marked.pixels[marked.strokes == 0].sum() > marked.pixels.sum() / 2)
    winners = np.vstack([1 - chances.sum(axis=0), chances]).argmax(axis=0)
    overlaps = {}
    for number, group in enumerate(groups, 1):
        is_marked, is_found = np.isin(marked.classes, group), winners == number
        if weights[is_marked].sum():
            shared, union = weights[is_marked & is_found], weights[is_marked | is_found]
            overlaps[group[0]] = float(shared.sum() / union.sum())
    worst = min(overlaps, key=overlaps.__getitem__, default=groups[0][0])
    return Quality(overlaps.get(worst), worst, outlined)
