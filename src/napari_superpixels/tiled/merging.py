"""Joins neighbouring regions across tiles, where the tiles had to make more than were asked for.

That happens when regions are too large for a tile, or when cuts leave more pieces of the mask
than there are regions.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core.grid.pool import Pool
from ..core.image.features import compute_features
from ..core.image.source import open_source
from ..core.typing import Array
from .graph import NamedArrays
from .layout import extent
from .reading import MethodCall, Pixels
from .runs import Runs

_RIDGE = 4.0  # added to each variance
_BOUNDARY_TOLL = 10.0  # in the cost, for each pixel of the smaller region across a wall
_JOINED_PER_ROUND = 0.05  # of the regions: few enough to act like one pair at a time


class Moments(NamedTuple):
    """For each id: its pixels, and the sums of their coordinates, features and squared features."""

    ids: Array
    sums: Array

    @classmethod
    def of(cls, entry: NamedArrays) -> "Moments | None":
        """The inverse of `as_entry`; None if the entry holds no moments."""
        return cls(entry["measured"], entry["sums"]) if "sums" in entry else None

    def as_entry(self) -> NamedArrays:
        return {"measured": self.ids, "sums": self.sums}


def measure(runs: Runs, ids: Array, pixels: Pixels, call: MethodCall) -> Moments:
    """The moments of labels 1 to n, to be known as `ids[1:]`. A run's middle stands for it."""
    inside = runs.ids > 0
    lengths = runs.lengths[inside]
    middles = runs.starts()[inside] + (lengths - 1) // 2
    where = np.unravel_index(middles, extent(runs.box))
    depth = pixels["depth"][where][None] if "depth" in pixels else None
    source = open_source(pixels["image"][where][None], -1, depth=depth)
    usable = source.grid.embed(np.ones(len(middles), bool), np.bool_)
    features = compute_features(source, usable, call.options["scaling"], Pool(1))
    values = source.grid.inner(features)[:, 0, 0].astype(float)
    for feature in values:  # a hole in the depth takes its value from the runs beside it
        known = np.flatnonzero(np.isfinite(feature))
        feature[:] = np.interp(range(len(feature)), known, feature[known]) if len(known) else 0
    columns = [
        np.ones(len(middles)),
        *(at + start for at, (start, _) in zip(where, runs.box, strict=True)),
        *values,
        *values**2,
    ]
    sums = [np.bincount(runs.ids[inside], column * lengths)[1:] for column in columns]
    return Moments(ids[1:], np.column_stack(sums))


class TileContacts(NamedTuple):
    """Pairs of regions that share a border."""

    pairs: Array  # (2, n)
    lengths: Array
    strengths: Array  # the sum of the boundary map's strengths along each border


def contacts(
    runs: Runs, following: list[Runs | None], pixels: Pixels | None, call: MethodCall
) -> TileContacts:
    """Within a tile and with the next along each axis. `pixels` holds any boundary map."""
    labels, found = runs.unpack(), []
    boundaries = np.broadcast_to(np.float32(0), labels.shape)
    if pixels is not None and call.boundary_scale:
        boundaries = call.boundary_scale.apply(pixels["boundaries"])
    for axis, after in enumerate(following):
        along, strength = np.moveaxis(labels, axis, 0), np.moveaxis(boundaries, axis, 0)
        sides = [(along[:-1], along[1:], strength[:-1], strength[1:])]
        if after is not None:
            sides.append((along[-1], after.unpack().take(0, axis), strength[-1], strength[-1]))
        for one, other, here, there in sides:
            at = (one != other) & (one > 0) & (other > 0)
            pairs = np.stack([one[at], other[at]])
            found.append(
                TileContacts(pairs, np.ones(pairs.shape[1]), np.maximum(here[at], there[at]))
            )
    return _distinct(found)


def merge(
    moments: list[Moments | None], borders: list[TileContacts], count: int, position_weights: Array
) -> Array:
    """The new id of each old one, with `count` left, or one for each island if those are more.

    A join costs the rise in n log σ² of the features, and in the squared distances from the centre.
    """
    known = [part for part in moments if part is not None]
    sums = np.zeros((max(part.ids.max() for part in known), known[0].sums.shape[1]))
    for part in known:
        sums[part.ids - 1] = part.sums
    sums[:, 1 : 1 + len(position_weights)] *= position_weights
    edges = _distinct([border._replace(pairs=border.pairs - 1) for border in borders])
    groups, rng = np.arange(len(sums)), np.random.default_rng(0)
    while len(sums) > count and edges.pairs.size:
        joins = _cheapest_joins(sums, len(position_weights), edges, rng)
        joins = joins[:, : min(len(sums) - count, 1 + int(_JOINED_PER_ROUND * joins.shape[1]))]
        graph = coo_array((np.ones(joins.shape[1]), tuple(joins)), shape=(len(sums),) * 2)
        joined = connected_components(graph, directed=False)[1]
        sums = np.column_stack([np.bincount(joined, column) for column in sums.T])
        groups, edges = joined[groups], _distinct([edges._replace(pairs=joined[edges.pairs])])
    return np.append(0, groups + 1).astype(np.int32)


def _cheapest_joins(sums: Array, ndim: int, edges: TileContacts, rng: np.random.Generator) -> Array:
    """Each region's cheapest pair, in order of cost. They hold no cycle."""
    one, other = sums[edges.pairs]
    centres = [region[:, 1 : 1 + ndim] / region[:, :1] for region in (one, other)]
    gaps = ((centres[0] - centres[1]) ** 2).sum(axis=1)
    gaps += _BOUNDARY_TOLL * edges.strengths / edges.lengths
    costs = gaps / (1 / one[:, 0] + 1 / other[:, 0])
    rises = _energies(one + other, ndim) - _energies(sums, ndim)[edges.pairs].sum(axis=0)
    sides = np.minimum(one[:, 0], other[:, 0]) ** (1 - 1 / ndim)
    costs += rises * np.sqrt(sides / edges.lengths)  # a short border makes a ragged union
    shuffled = rng.permutation(len(costs))  # or ties would join whole rows
    pairs = edges.pairs[:, shuffled[np.argsort(costs[shuffled], kind="stable")]]
    ranks = np.arange(len(costs))
    best = np.full(len(sums), len(ranks))
    for ends in pairs:
        np.minimum.at(best, ends, ranks)
    return pairs[:, np.unique(best[best < len(ranks)])]


def _energies(sums: Array, ndim: int) -> Array:
    means, squares = np.hsplit(sums[:, 1 + ndim :] / sums[:, :1], 2)
    return sums[:, 0] * np.log(np.maximum(squares - means**2, 0) + _RIDGE).sum(axis=1)


def _distinct(parts: list[TileContacts]) -> TileContacts:
    """Each pair of different regions once, with its totals."""
    pairs, *columns = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
    low, high = pairs.min(axis=0).astype(np.int64), pairs.max(axis=0)
    apart = low != high
    codes, which = np.unique((low << 32 | high)[apart], return_inverse=True)
    totals = (np.bincount(which, column[apart]) for column in columns)
    return TileContacts(np.stack([codes >> 32, codes & 0xFFFFFFFF]), *totals)
