"""Turns marked pixels into examples."""

import numpy as np

from ...core.grid.jit import Array
from .learner import Examples

_MOST_EXAMPLES = 1500  # of one class in one frame


def examples_of(rows: Array, features: Array, places: Array, marks: Array) -> Examples:
    """Each scribbled region, with the class that most of its scribbled pixels have."""
    regions, classes, pixels = votes_of(rows, places, marks)
    kept = np.ones(len(regions), bool)
    for value in np.unique(classes):
        own = np.flatnonzero(classes == value)
        if len(own) > _MOST_EXAMPLES:
            kept[own] = _thinned(rows, regions[own])
    return Examples(features[regions[kept]], classes[kept], pixels[kept])


def votes_of(rows: Array, places: Array, marks: Array) -> tuple[Array, Array, Array]:
    """The scribbled regions, the commonest class in each, and how many pixels have it."""
    values, columns = np.unique(marks, return_inverse=True)
    base = max(len(values), 1)
    under = rows.ravel()[places].astype(np.int64)
    ballots, counts = np.unique((under * base + columns)[under > 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    regions, first = np.unique(ballots[order] // base, return_index=True)
    return regions, values[ballots[order][first] % base], counts[order][first]


def _thinned(rows: Array, regions: Array) -> Array:
    """Which regions to keep. Large filled areas give way, so that a small correction counts."""
    import scipy

    chosen = np.zeros(rows.max() + 1, bool)
    chosen[regions] = True
    strokes = np.zeros(len(chosen), np.int32)
    strokes[rows] = scipy.ndimage.label(chosen.take(rows))[0]
    stroke = strokes[regions]
    turn = np.random.default_rng(0).random(len(regions)) * np.bincount(stroke)[stroke]
    return turn < np.partition(turn, _MOST_EXAMPLES)[_MOST_EXAMPLES]
