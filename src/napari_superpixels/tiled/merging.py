"""Joins neighbouring regions across tiles, where the tiles had to make more than were asked for.

That happens when regions are too large for a tile, or when cuts leave more pieces of the mask
than there are regions.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core.grid.jit import Array
from ..core.grid.pool import Pool
from ..core.image.features import compute_features
from ..core.image.source import open_source
from .inputs import Call, Pixels
from .layout import extent
from .runs import Runs

_JOINED_PER_ROUND = 0.05  # of the regions: few enough to act like one pair at a time


class Moments(NamedTuple):
    """For each id: its pixels, and the sums of their coordinates and features."""

    ids: Array
    sums: Array


def measure(runs: Runs, ids: Array, pixels: Pixels, call: Call) -> Moments:
    """The moments of labels 1 to n, to be known as `ids[1:]`. A run's middle stands for it."""
    inside = runs.ids > 0
    lengths = runs.lengths[inside]
    middles = np.cumsum(runs.lengths)[inside] - 1 - lengths // 2
    where = np.unravel_index(middles, extent(runs.box))
    depth = pixels["depth"][where][None] if "depth" in pixels else None
    source = open_source(pixels["image"][where][None], -1, depth=depth)
    usable = source.grid.embed(np.ones(len(middles), bool), np.bool_)
    features = compute_features(source, usable, call.options["scaling"], Pool(1))
    columns = [
        np.ones(len(middles)),
        *(at + start for at, (start, _) in zip(where, runs.box, strict=True)),
        *source.grid.inner(features)[:, 0, 0],
    ]
    sums = [np.bincount(runs.ids[inside], column * lengths)[1:] for column in columns]
    return Moments(ids[1:], np.column_stack(sums))


def contacts(runs: Runs, following: list[Runs | None]) -> Array:
    """Pairs of ids that share a face, within a tile or with the next tile along each axis."""
    labels, pairs = runs.unpack(), []
    for axis, after in enumerate(following):
        along = np.moveaxis(labels, axis, 0)
        sides = [(along[:-1], along[1:])]
        if after is not None:
            sides.append((along[-1], after.unpack().take(0, axis)))
        for one, other in sides:
            differ = one != other
            pairs.append(np.stack([one[differ], other[differ]]))
    found = _distinct(np.concatenate(pairs, axis=1))
    return found[:, found[0] > 0]


def merge(
    moments: list[Moments | None], pairs: list[Array], count: int, position_weights: Array
) -> Array:
    """The new id of each old one, with `count` left, or one for each island if those are more.

    Joins are those that add least to the variance of features and position (Ward's criterion).
    """
    known = [each for each in moments if each is not None]
    sums = np.zeros((max(each.ids.max() for each in known), known[0].sums.shape[1]))
    for each in known:
        sums[each.ids - 1] = each.sums
    sums[:, 1 : 1 + len(position_weights)] *= position_weights
    edges = _distinct(np.concatenate(pairs, axis=1)) - 1
    groups, rng = np.arange(len(sums)), np.random.default_rng(0)
    while len(sums) > count and edges.size:
        edges = edges[:, rng.permutation(edges.shape[1])]  # or ties would join whole rows
        joins = _cheapest_joins(sums, edges)
        joins = joins[:, : min(len(sums) - count, 1 + int(_JOINED_PER_ROUND * joins.shape[1]))]
        graph = coo_array((np.ones(joins.shape[1]), tuple(joins)), shape=(len(sums),) * 2)
        joined = connected_components(graph, directed=False)[1]
        sums = np.column_stack([np.bincount(joined, column) for column in sums.T])
        groups, edges = joined[groups], _distinct(joined[edges])
    return np.append(0, groups + 1).astype(np.int32)


def _cheapest_joins(sums: Array, edges: Array) -> Array:
    """Each region's cheapest edge, in order of cost. They hold no cycle."""
    sizes = sums[edges, 0]
    means = sums[:, 1:] / sums[:, :1]
    gaps = ((means[edges[0]] - means[edges[1]]) ** 2).sum(axis=1)
    edges = edges[:, np.argsort(gaps * sizes.prod(axis=0) / sizes.sum(axis=0), kind="stable")]
    ranks = np.arange(edges.shape[1])
    best = np.full(len(sums), len(ranks))
    for ends in edges:
        np.minimum.at(best, ends, ranks)
    return edges[:, np.unique(best[best < len(ranks)])]


def _distinct(pairs: Array) -> Array:
    """Each pair of different numbers once, the lower first."""
    low, high = pairs.min(axis=0).astype(np.int64), pairs.max(axis=0)
    codes = np.unique((low << 32 | high)[low != high])
    return np.stack([codes >> 32, codes & 0xFFFFFFFF])
