"""Gives the inside of a wide, flat object the class of its rim.

With no edge near, a region looks like background to filters that were taught on small objects. This
is only done for a class that the taught examples tell from the background by level alone.
"""

from collections.abc import Mapping

import numpy as np
import scipy

from ...core.typing import Array
from ..features.guides import Tone
from ..features.regions import FrameRegions, guide_means, inner_looks
from ..filters import coarse_steps, on_grid
from ..normalise.spec import FeatureSpec
from .examples import RegionExamples

_NO_EDGE = 0.25  # of the class's contrast with the background
_PLAIN = 0.95  # of a class's examples, and of the background's, that its level must tell apart
_NEIGHBOURS = 3  # examples that must agree


class Interiors:
    """Knows the classes by their own level and texture, whatever surrounds them."""

    def __init__(
        self,
        examples: RegionExamples,
        spec: FeatureSpec,
        tones: Mapping[int, Tone],
        background: int,
    ) -> None:
        looks = inner_looks(examples.features, spec)
        self._spread = looks.std(axis=0) + 1e-4
        self._examples = scipy.spatial.KDTree(looks / self._spread)
        self._classes, self._spec, self._background = examples.classes, spec, background
        levels, self._tones = guide_means(examples.features, spec).T, {}
        for value in set(tones) - {background}:
            tone = tones[value].of(levels)
            outside = np.quantile(tone[examples.classes == background], _PLAIN)
            if outside < np.quantile(tone[examples.classes == value], 1 - _PLAIN):
                self._tones[value] = tones[value]

    def is_at_level(self, regions: FrameRegions, classes: Array) -> Array:
        """For each region: does it have the level of its class, where that tells the class?"""
        levels, is_at = guide_means(regions.features, self._spec).T, np.zeros(len(classes), bool)
        for value, tone in self._tones.items():
            is_at |= (classes == value) & (np.abs(tone.of(levels) - 1) < _NO_EDGE)
        return is_at

    def filled(self, regions: FrameRegions, classes: Array, rimless: bool) -> Array:
        """The regions' classes, where a piece of background takes a class that it looks like if no
        edge parts it from that class. With `rimless`, it need not even touch that class.
        """
        if not self._tones:
            return classes
        background = self._background
        rows = on_grid(regions.rows, coarse_steps(regions.sizes))
        is_open = classes == background
        is_open[0] = False
        grid, count = scipy.ndimage.label(is_open.take(rows))
        piece = np.zeros(len(classes), np.intp)
        piece[rows] = grid
        piece[~is_open] = 0
        looks = inner_looks(regions.features, self._spec) / self._spread
        sums = np.column_stack([np.bincount(piece, column, count + 1) for column in looks.T])
        means = sums / np.maximum(np.bincount(piece, minlength=count + 1), 1)[:, None]
        ranks = list(range(1, min(_NEIGHBOURS, len(self._classes) - 1) + 1))
        nearest = self._classes[self._examples.query(means, ranks)[1]]
        alike = np.where((nearest == nearest[:, :1]).all(axis=1), nearest[:, 0], background)
        alike[0] = background
        if (alike == background).all():
            return classes
        inner, outer = _facing(rows, is_open.take(rows))
        levels, filled = guide_means(regions.features, self._spec).T, classes.copy()
        for value in set(alike.tolist()) & set(self._tones):
            tone, is_rim = self._tones[value].of(levels), classes[outer] == value
            steps = (tone[outer] - tone[inner])[is_rim]
            rims, rises = (np.bincount(piece[inner][is_rim], x, count + 1) for x in (None, steps))
            taken = (alike == value) & np.where(rims > 0, rises < _NO_EDGE * rims, rimless)
            filled[taken[piece]] = value
        return filled


def _facing(rows: Array, inside: Array) -> tuple[Array, Array]:
    """The regions on the inner and the outer side of each face on the border of `inside`."""
    pairs = []
    for axis in range(3):
        here, there = ((slice(None),) * axis + (part,) for part in np.s_[:-1, 1:])
        for one, other in ((here, there), (there, here)):
            faces = inside[one] & ~inside[other]
            pairs.append((rows[one][faces], rows[other][faces]))
    inner, outer = map(np.concatenate, zip(*pairs, strict=True))
    return inner[outer > 0], outer[outer > 0]
