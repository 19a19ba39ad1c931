"""From one class's pixels to objects.

The mask is divided among the hills of a landscape, which is high far from the mask's border and
where the image shows an object's middle. In rounds, each part then joins the higher neighbour that
it most likely belongs to, and at last the specks are left out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..filters import blur
from .basins import distances, hills
from .parts import Parts

_FLAT = 0.04  # a shallower dip between two hills is no neck at all
_SMOOTHING = (0.3, 6)  # σ of the landscape, for the smallest and the largest objects
_CRUMB = 0.1  # of a usual object's area: a smaller part never stands beside a neighbour
_NO_SPECK = 0.35  # of a usual object's area: so large an object stays, however faint
_UNSEEN = 0.1  # so low a tone is of a part that a user has painted, and not of a faint one
_CLEARNESS = (0.3, 1.4)  # the range in which an object's contrast, over the usual one, counts


class Cues(NamedTuple):
    """What the image says about a class's objects, as (z, y, x) arrays."""

    tone: Array  # about 0 on the background, and 1 in the objects
    middle: Array  # about 0 at an object's border, and 1 in its middle

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Cues":
        flat = np.zeros(shape, np.float32)
        return cls(flat, flat)


class JoinWeights(NamedTuple):
    """The log odds that two parts are one object are these times `_join_measures`.

    By default, touching objects are split at a narrow neck. A ragged outline needs a narrower one.
    They are split more readily if they are too large for one, or if a seam runs between them.
    """

    bias: float = 0.0
    dip: float = -1.7
    ragged: float = 9.0  # the less regular of the two
    ragged_together: float = -2.0
    size: float = -0.5
    neck_width: float = 0.0
    seam: float = -2.5


class SplitRules(NamedTuple):
    """How the objects of a class are told apart. `learn.joins` chooses them."""

    usual_area: float = 0.0  # in grains; 0 if no object was taught
    usual_contrast: float = 0.0  # of the tone; 0 if it is unknown
    cue_weight: float = 0.0  # of the image beside the mask's shape
    by_middles: bool = False  # whether the networks give `Cues.middle`, and not the tone
    speck: float = 0.08  # of the usual area, at the usual contrast
    highest_rim: float = 1000.0  # a rim with a higher tone lies within its object
    joins: JoinWeights = JoinWeights()


# Given the lower and the higher part of each pair, and their measures: the log odds to go by.
Judge = Callable[[Array, Array, Array], Array]


class Pieces(NamedTuple):
    """A mask, divided. Pixels of the hill `h` belong to the part `owners[h]`."""

    hills: Array  # (z, y, x); 0 outside the mask
    owners: Array
    parts: Parts

    @property
    def labels(self) -> Array:
        """From 1, with gaps."""
        return self.owners.take(self.hills)


def split_objects(
    mask: Array,
    cues: Cues,
    sizes: Array,
    rules: SplitRules,
    split: bool = True,
    min_pixels: float | None = None,
    unknown: Array | bool = False,
) -> Array:
    """Number the objects of a (z, y, x) mask from 1. Pixels that are `unknown` make no neck."""
    least = 0.0 if min_pixels is None else (min_pixels - 1e-6) * sizes[np.isfinite(sizes)].prod()
    pieces = divide(distances(mask | unknown, sizes) * mask, cues, sizes, rules)
    pieces = join_parts(pieces, rules, least if split else np.inf)
    areas = pieces.parts.areas
    kept = is_object(pieces.parts, rules) if min_pixels is None else areas > max(least, 0)
    return (np.cumsum(kept) * kept).astype(np.int32)[pieces.owners].take(pieces.hills)


def divide(depths: Array, cues: Cues, sizes: Array, rules: SplitRules) -> Pieces:
    """A part for each hill. `depths` are the `distances` of the mask."""
    heights = np.log1p(depths)
    if rules.cue_weight:
        heights += np.float32(rules.cue_weight) * cues.middle
    width = rules.usual_area ** (1 / np.isfinite(sizes).sum())
    heights = blur(heights, (np.clip(width / 22, *_SMOOTHING) if width else 1) / sizes)
    heights *= depths > 0
    labels = hills(heights, np.where(np.isinf(sizes), 1, sizes))
    parts = Parts.of(labels, heights, cues.tone, sizes)
    return Pieces(labels, np.arange(len(parts.peaks), dtype=np.int32), parts)


def join_parts(
    pieces: Pieces, rules: SplitRules, least_area: float = 0, judge: Judge | None = None
) -> Pieces:
    """Join parts until no two neighbours are more likely one object than two."""
    labels, owners, parts = pieces
    crumb = max(least_area, _CRUMB ** (len(parts.sides) / 2) * rules.usual_area)
    while len(borders := np.flatnonzero(parts.pairs[0] > 0)):
        one, other = parts.pairs[:, borders]
        lower = np.where(parts.peaks[one] > parts.peaks[other], other, one)
        higher = one + other - lower
        is_sure = (_dips(parts, borders, lower, rules) < _FLAT) | (crumb == np.inf)
        if is_sure.any():  # these go first, as half an object has no shape to judge by
            odds = np.where(is_sure, 1 + parts.passes[borders], -1)
        else:
            # Nor has a crumb, which goes where the way is highest.
            passes, highest = parts.passes[borders], np.zeros(len(parts.peaks), np.float32)
            np.maximum.at(highest, np.r_[lower, higher], np.r_[passes, passes])
            way_out = np.where(parts.areas < crumb, highest, np.inf)
            odds = np.where(passes >= np.minimum(way_out[lower], way_out[higher]), 100.0, -1)
            judged = np.minimum(parts.areas[lower], parts.areas[higher]) >= crumb
            pairs = lower[judged], higher[judged]
            measures = _join_measures(parts, borders[judged], *pairs, rules)
            odds[judged] = (
                judge(*pairs, measures) if judge else (measures * rules.joins).sum(axis=1)
            )
        order = np.argsort(-odds, kind="stable")
        best = order[np.unique(lower[order], return_index=True)[1]]
        best = best[odds[best] > 0]
        # A part waits for those that are to join it, as they change its shape.
        best = best[is_sure[best] | ~np.isin(lower[best], higher[best])]
        if not len(best):
            break
        into = np.arange(len(parts.peaks), dtype=np.int32)
        into[lower[best]] = higher[best]
        while not np.array_equal(further := into[into], into):
            into = further
        owners, parts = into[owners], parts.joined(into)
    return Pieces(labels, owners, parts)


def is_object(parts: Parts, rules: SplitRules) -> Array:
    """For each part: is it more than a speck? A faint one must be larger than a clear one."""
    if not rules.usual_area:
        return parts.areas > 0
    sizes = (parts.areas / rules.usual_area) ** (2 / len(parts.sides))
    if not rules.usual_contrast:
        return sizes > rules.speck
    clearness = np.maximum(parts.contrasts, parts.tones - rules.highest_rim) / rules.usual_contrast
    clearness = np.where(parts.tones < _UNSEEN, _CLEARNESS[1], clearness)
    return (sizes * np.clip(clearness, *_CLEARNESS) ** 2 > rules.speck) | (sizes > _NO_SPECK)


def _dips(parts: Parts, borders: Array, lower: Array, rules: SplitRules) -> Array:
    """From the lower peak down to the pass, on one scale for any weight of the cues."""
    return (parts.peaks[lower] - parts.passes[borders]) / (1 + rules.cue_weight / 2)


def _join_measures(
    parts: Parts, borders: Array, lower: Array, higher: Array, rules: SplitRules
) -> Array:
    """(pairs, the fields of `JoinWeights`). Each is near 0 for a pair that is hard to judge."""
    ndim, areas, (lengths, tones) = len(parts.sides), parts.areas, parts.borders[:, borders]
    together, smaller = areas[lower] + areas[higher], np.minimum(areas[lower], areas[higher])
    ragged = np.maximum(parts.irregularity(lower), parts.irregularity(higher))
    seams = np.minimum(parts.tones[lower], parts.tones[higher]) - tones / lengths
    measures = {
        "bias": np.ones(len(borders)),
        "dip": np.log((_dips(parts, borders, lower, rules) + 0.03) / 0.2),
        "ragged": ragged - 0.2,
        "ragged_together": parts.irregularity(lower, higher) - 0.3,
        "size": np.clip(np.log(together / (rules.usual_area or together)) * 2 / ndim, -2, 2),
        "neck_width": np.log(lengths ** (1 / (ndim - 1)) / smaller ** (1 / ndim)),
        "seam": np.clip(seams, -1, 1),
    }
    return np.column_stack([measures[name] for name in JoinWeights._fields])
