"""From one class's pixels to objects.

The mask is divided among the peaks of its distance map. In rounds, each part then joins the thicker
neighbour that it most likely belongs to, and at last the specks are left out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from ...core.typing import Array
from ..features.filters import blur
from .basins import distances, hills
from .parts import Parts
from .rules import ObjectRules, Odds

# Given the thinner and thicker part of each pair and their odds, the log odds to go by.
Judge = Callable[[Array, Array, Odds], Array]

_LEAST_DIP = 0.05  # in grains, from a part's radius to its waist's: less is no waist at all
_FLAT = 0.03  # the same as a share of the radius
_CALM = (0.6, 6)  # σ that smooths the distance map, for the smallest and the largest objects
_GAP = 0.35  # the tone under which a hole is a gap
_CLUMP = (1.5, 12)  # from so many large objects to so many usual ones, a piece may be a clump
_NOTCH = 0.17  # σ that shows a notch, as a share of the usual object's side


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
    tone: Array,
    sizes: Array,
    rules: ObjectRules,
    split: bool = True,
    min_pixels: float | None = None,
) -> Array:
    """Number the objects of a (z, y, x) mask from 1. `tone` is the image, 1 in the objects."""
    if min_pixels is not None:
        least = (min_pixels - 1e-6) * sizes[np.isfinite(sizes)].prod()
        rules = rules._replace(crumb=max(least, rules.crumb))
    pieces = divide(mask, tone, sizes, rules)
    pieces = join_parts(pieces, rules if split else rules._replace(crumb=np.inf))
    areas = pieces.parts.areas
    kept = areas > 0
    if min_pixels is None:
        kept[kept] = rules.real_odds(pieces.parts, np.flatnonzero(kept)).taught > 0
    else:
        kept &= areas >= least
    objects = (np.cumsum(kept) * kept).astype(np.int32)[pieces.owners].take(pieces.hills)
    if split and not rules.walled:
        _cut_clumps(objects, areas[kept], tone, sizes, rules)
    return objects


def divide(
    mask: Array, tone: Array, sizes: Array, rules: ObjectRules, solid: Array | None = None
) -> Pieces:
    """A part for each peak of the distance map, which is that of `solid` if it is given."""
    sides, ndim = np.where(np.isinf(sizes), 1, sizes), np.isfinite(sizes).sum()
    calm = np.clip(rules.usual ** (1 / ndim) / 22, *_CALM) if rules.usual else 1.0
    if solid is None:
        largest = rules.usual / 2 / sides.prod()
        solid = _without_flaws(mask, tone, largest) if rules.contrast else mask
    heights = distances(solid, sides)
    if rules.contrast:  # a dim seam deepens a waist
        heights *= 1 + (1 - rules.walled) / 2 * (np.clip(tone, 0, 1.5) - 1)
    heights = blur(heights, calm / sizes)
    heights += np.float32(1e-3)
    heights *= mask
    labels = hills(heights, sides)
    parts = Parts.of(labels, heights, tone, sizes)
    return Pieces(labels, np.arange(len(parts.peaks), dtype=np.int32), parts)


def _without_flaws(mask: Array, tone: Array, largest: float) -> Array:
    """A small hole is a flaw in an object, unless it is as dark as a gap between objects."""
    gaps = scipy.ndimage.label(~mask)[0]
    pixels = np.bincount(gaps.ravel())
    small = pixels < largest
    small[0] = False
    places = np.flatnonzero(small.take(gaps))
    holes = gaps.take(places)
    flaws = np.bincount(holes, tone.take(places), len(pixels)) > _GAP * pixels
    solid = mask.copy()
    solid.ravel()[places] = flaws[holes]
    return solid


def join_parts(pieces: Pieces, rules: ObjectRules, judge: Judge | None = None) -> Pieces:
    """Join parts until no two neighbours are more likely one object than two."""
    labels, owners, parts = pieces
    while len(borders := np.flatnonzero(parts.pairs[0] > 0)):
        one, other = parts.pairs[:, borders]
        thin = np.where(parts.peaks[one] > parts.peaks[other], other, one)
        thick, passes = one + other - thin, parts.passes[borders]
        sure = parts.peaks[thin] - passes < np.maximum(_LEAST_DIP, _FLAT * parts.peaks[thin])
        if sure.any():  # these go first, as half an object has no shape to judge by
            odds = np.where(sure, passes, -1)
        else:
            own = rules.join_odds(parts, borders, thin, thick)
            odds = judge(thin, thick, own) if judge else own.taught
            # Nor has a crumb, which goes where the way is widest.
            crumbs = np.minimum(parts.areas[thin], parts.areas[thick]) < rules.crumb
            odds = np.where(crumbs, 1 + passes / parts.peaks[thin], odds)
        order = np.argsort(-odds, kind="stable")
        best = order[np.unique(thin[order], return_index=True)[1]]
        best = best[odds[best] > 0]
        # A part waits for those that are to join it, as they change its shape.
        best = best[sure[best] | ~np.isin(thin[best], thick[best]) | (rules.crumb == np.inf)]
        if not len(best):
            break
        into = np.arange(len(parts.peaks), dtype=np.int32)
        into[thin[best]] = thick[best]
        while not np.array_equal(further := into[into], into):
            into = further
        owners, parts = into[owners], parts.joined(into)
    return Pieces(labels, owners, parts)


def _cut_clumps(
    objects: Array, areas: Array, tone: Array, sizes: Array, rules: ObjectRules
) -> None:
    """Blur rounds off the notches of a tight clump. So an object of several usual sizes is tried
    again with its notches deepened, and is cut if that gives nothing but round, usual objects.
    """
    large = (
        np.flatnonzero((areas > _CLUMP[0] * rules.large) & (areas < _CLUMP[1] * rules.usual)) + 1
    )
    if not len(large):
        return
    # They are packed one under the other, to be tried at once.
    reach = _NOTCH * rules.usual ** (1 / np.isfinite(sizes).sum()) / sizes
    margin, found = np.ceil(reach).astype(int), scipy.ndimage.find_objects(objects)
    boxes = [found[number - 1] for number in large]
    # Each starts at an even place, so that its hills do not depend on which others there are.
    sides = np.array([objects[box].shape for box in boxes])
    shapes = sides + 2 * margin
    shapes[:, 1] += shapes[:, 1] % 2
    tops = np.cumsum([0, *shapes[:, 1]])
    packed = np.zeros((shapes[:, 0].max(), tops[-1], shapes[:, 2].max()), np.int32)
    tones, slots = np.zeros(packed.shape, np.float32), []
    for number, box, top, side in zip(large, boxes, tops, sides, strict=False):
        start = np.add(margin, (0, top, 0))
        slot = tuple(map(slice, start, start + side))
        packed[slot], tones[slot] = number * (objects[box] == number), tone[box]
        slots.append(slot)
    inside = packed > 0
    notches = ~inside & (blur(inside, reach) > 0.56)
    solid = inside & (blur(notches, 0.7 * reach) < 0.02)
    rules = rules._replace(crumb=max(rules.crumb, rules.usual / 2))
    cut = join_parts(divide(inside, tones, sizes, rules, solid), rules)
    labels, everyone, count = cut.labels, np.arange(len(cut.owners)), len(areas)
    usual = (cut.parts.areas < 2 * rules.usual) & (cut.parts.irregularity(everyone) < 0.25)
    for box, slot in zip(boxes, slots, strict=True):
        own = np.unique(labels[slot][inside[slot]])
        for part in own[1:] if usual[own].all() else ():
            objects[box][labels[slot] == part] = count = count + 1
