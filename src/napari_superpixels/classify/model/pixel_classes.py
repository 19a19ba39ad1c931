"""From the regions' probabilities to a class for each pixel, with borders on the image's edges.

Scribbles keep clear of borders, so the learner cannot know just where one lies. Near a class's
border, each pixel is therefore set against the mean values on the two sides.
"""

import numpy as np

from ...core.grid.jit import Array, kernel
from ...core.grid.pool import Pool
from ..features.description import Described
from ..features.filters import blur, cells_of, coarser, level_of

SIDES = 4.0  # σ of the window for the two sides' means, in grains
_SHIFT = 0.1  # people outline a bright object this much of its edge's height below the middle
_PULL = 4.0  # on a clean edge


def pixel_classes(
    described: Described, probabilities: Array, background: int, smoothing: float, pool: Pool
) -> tuple[Array, Array]:
    """Each pixel's column of `probabilities`, and 1 less its lead over the next."""
    rows, sizes = described.rows, described.sizes
    guides = np.stack(pool.map(lambda guide: blur(guide, 0.7 / sizes), described.guides))

    def around(volume: Array) -> Array:
        return coarser(level_of(volume), SIDES / sizes).values

    overall = np.stack(pool.map(around, list(guides)))
    squares = coarser(level_of(np.einsum("c...,c...", guides, guides)), SIDES / sizes)
    variance = np.maximum(squares.values - (overall**2).sum(axis=0), 0)
    winners = np.zeros(rows.shape, np.int32)
    best, second = np.full((2, *rows.shape), -np.inf, np.float32)
    for column, shares in enumerate(probabilities.T):
        score = blur(shares.take(rows), smoothing / sizes)
        if column != background:
            inside = (probabilities.argmax(axis=1) == column).take(rows)
            share, *sums = pool.map(around, [inside, *(guide * inside for guide in guides)])
            _pull(
                guides,
                share,
                np.stack(sums),
                overall,
                variance,
                cells_of(rows.shape, squares.steps),
                score,
            )
        score = blur(score, 0.6 * smoothing / sizes)
        _rank(score.reshape(-1), column, winners.reshape(-1), best.reshape(-1), second.reshape(-1))
    return winners, np.clip(1 - (best - second), 0, 1)


@kernel
def _pull(
    guides: Array,
    shares: Array,
    sums: Array,
    overall: Array,
    variance: Array,
    cells: tuple[Array, ...],
    score: Array,
) -> None:
    """Raise the score of pixels that look like the inside, as far as the two sides differ."""
    for z in range(score.shape[0]):
        for y in range(score.shape[1]):
            for x in range(score.shape[2]):
                k, j, i = cells[0][z], cells[1][y], cells[2][x]
                share = shares[k, j, i]
                mixed = share * (1 - share)
                if mixed < 0.002:
                    continue
                along, contrast, brighter = 0.0, 1e-12, 0.0
                for c in range(len(guides)):
                    outside = (overall[c, k, j, i] - sums[c, k, j, i]) / (1 - share)
                    step = sums[c, k, j, i] / share - outside
                    along += (guides[c, z, y, x] - outside) * step
                    contrast += step * step
                    brighter += step * abs(step)
                explained = min(mixed * contrast / (variance[k, j, i] + 1e-6), 1)
                height = min(max((along + _SHIFT * max(brighter, 0)) / contrast - 0.5, -0.5), 0.5)
                score[z, y, x] += _PULL * height * explained**2 * min(10 * mixed, 1)


@kernel
def _rank(score: Array, column: int, winners: Array, best: Array, second: Array) -> None:
    for i in range(len(score)):
        winners[i] = column if score[i] > best[i] else winners[i]
        second[i] = max(second[i], min(score[i], best[i]))
        best[i] = max(best[i], score[i])
