"""From the regions' probabilities to a class for each pixel, with borders on the image's edges.

Scribbles keep clear of borders, so the learner cannot know just where one lies. Near a class's
border, each pixel is therefore set against the mean values on the two sides. Outlines do show where
it lies, and teach a weight for each of `border_measures`.
"""

from collections.abc import Iterator

import numpy as np

from ...core.grid.jit import kernel
from ...core.typing import Array
from ..features.filters import (
    EVERY_PIXEL,
    Level,
    blur,
    shape_table,
)
from ..features.guides import Guides

BORDER_MEASURES = 13

_SHIFT = 0.1  # people outline a bright object this much of its edge's height below the middle
_SEAM_BIAS = 0.18  # log odds; it gives back what teaching seams as gaps takes from all objects
_PULL = 4.0  # on a clean edge


def plain_lead(guides: Guides, inside: Array, shares: Array, ground: Array) -> Array:
    """How far a class leads the background at each pixel.

    `inside` is where its regions won. `shares` and `ground` are the two smoothed probabilities.
    """
    zs, ys, xs = (np.arange(n) // step for n, step in zip(inside.shape, guides.steps, strict=True))
    lead, sides = shares - ground, guides.around(inside)
    slopes = np.zeros((len(sides) + 1, *sides.shape[1:]), np.float32)
    _compare_sides(sides, *guides.overall, slopes)
    _pull(guides.values, slopes, zs, ys, xs, lead)
    return lead


def border_measures(tone: Array, shares: Array, lead: Array, sizes: Array) -> Iterator[Array]:
    """Maps that say more about a pixel's side. Each fades out away from the class."""
    wide = blur(shares, 2.5 / sizes)
    near = np.minimum(10 * wide, 1)
    yield near
    for each in (shares, wide, blur(wide, 4.3 / sizes), np.clip(lead + 1 - 2 * shares, -2, 2)):
        yield near * each
    smooth = blur(tone, 1.3 / sizes)
    for values, sigma in ((smooth, 1.5), (blur(smooth, 2.6 / sizes), 3)):
        table = shape_table(Level(values, EVERY_PIXEL, sigma / sizes))
        yield near * (values - tone)
        yield from (near * table[..., column] for column in (1, 2, 3))


def taught_lead(plain: Array, measures: Iterator[Array], weights: Array) -> Array:
    """With what outlines have taught. `weights` has one for each measure, and an offset."""
    *own, offset = weights
    own[0] += offset + _SEAM_BIAS  # so that they fade out away from the class
    odds = plain + sum(weight * each for weight, each in zip(own, measures, strict=True))
    return np.clip(odds / 3, -1.5, 1.5)


def rank(lead: Array, column: int, winners: Array, best: Array, second: Array) -> None:
    """Enter one more class's lead into each pixel's winner, its lead and the runner-up's."""
    _rank(lead.reshape(-1), column, winners.reshape(-1), best.reshape(-1), second.reshape(-1))


@kernel
def _compare_sides(sides: Array, overall: Array, variance: Array, slopes: Array) -> None:
    """For each cell: a weight for each guide, and an offset, that give a pixel's height between
    the two sides from -½ to ½; and last, how cleanly those sides differ.
    """
    guides = len(overall)
    for z in range(variance.shape[0]):
        for y in range(variance.shape[1]):
            for x in range(variance.shape[2]):
                share = sides[0, z, y, x]
                mixed = share * (1 - share)
                if mixed < 0.002:
                    continue
                start, contrast, brighter = 0.0, 1e-12, 0.0
                for c in range(guides):
                    outside = (overall[c, z, y, x] - sides[c + 1, z, y, x]) / (1 - share)
                    step = sides[c + 1, z, y, x] / share - outside
                    slopes[c, z, y, x] = step
                    start += outside * step
                    contrast += step * step
                    brighter += step * abs(step)
                for c in range(guides):
                    slopes[c, z, y, x] /= contrast
                slopes[guides, z, y, x] = (_SHIFT * max(brighter, 0) - start) / contrast - 0.5
                explained = min(mixed * contrast / (variance[z, y, x] + 1e-6), 1)
                slopes[guides + 1, z, y, x] = _PULL * explained**2 * min(10 * mixed, 1)


@kernel
def _pull(guides: Array, slopes: Array, zs: Array, ys: Array, xs: Array, lead: Array) -> None:
    """Raise the lead at pixels that look like the inside, as far as the two sides differ."""
    count = len(guides)
    for z in range(len(zs)):
        for y in range(len(ys)):
            k, j = zs[z], ys[y]
            for x in range(len(xs)):
                i = np.uint64(xs[x])
                strength = slopes[count + 1, k, j, i]
                if strength > 0:
                    height = slopes[count, k, j, i]
                    for c in range(count):
                        height += slopes[c, k, j, i] * guides[c, z, y, x]
                    lead[z, y, x] += strength * min(max(height, -0.5), 0.5)


@kernel
def _rank(lead: Array, column: int, winners: Array, best: Array, second: Array) -> None:
    for i in range(len(lead)):
        winners[i] = column if lead[i] > best[i] else winners[i]
        second[i] = max(second[i], min(lead[i], best[i]))
        best[i] = max(best[i], lead[i])
