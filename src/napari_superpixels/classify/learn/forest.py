"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), as plain arrays.

A library's forest takes longer to set up than these take to grow, and every stroke waits for it.
"""

from typing import NamedTuple

import numpy as np

from ...core.grid.jit import inline, kernel
from ...core.grid.pool import Pool
from ...core.typing import Array

TREES = 50

_TRIED = 0.3  # of the features, at each fork
_AGREED = 12  # trees; if so many give one class, the rest are not asked


class Forest(NamedTuple):
    """The nodes of all trees. Each child comes after its parent."""

    roots: Array  # each tree's first node
    columns: Array  # the feature that a node tests; -1 at a leaf
    thresholds: Array
    children: Array  # (nodes, 2): for a feature at most the threshold, and above it
    votes: Array  # (nodes, classes)

    def shares(self, features: Array) -> Array:
        """(rows, classes): the mean of the trees' votes."""
        out = np.zeros((len(features), self.votes.shape[1]), np.float32)
        _vote(features, *self, out)
        return out


def grow_forest(features: Array, classes: Array, weights: Array, odds: Array, pool: Pool) -> Forest:
    """Each tree fits its examples exactly. `classes` count from 0, and `odds` are the chances that
    a tree gets to see an example.
    """
    by_column, count = np.ascontiguousarray(features.T, np.float32), classes.max() + 1
    tries = max(round(_TRIED * len(by_column)), 1)

    def grow(seed: int) -> tuple[Array, ...]:
        rng = np.random.default_rng(seed)
        is_seen = rng.random(len(classes)) < odds
        order = np.flatnonzero(is_seen | (np.bincount(classes, is_seen) == 0)[classes])
        most = 2 * len(order)
        forks, thresholds = np.full((most, 4), -1, np.int32), np.zeros(most, np.float32)
        votes, work = np.zeros((most, count), np.float32), np.zeros(len(order) + count, np.float32)
        state = int(rng.integers(1, 2**31 - 1))
        nodes = _grow(
            by_column, classes, weights, order, tries, state, forks, thresholds, votes, work
        )
        return forks[:nodes, 0].copy(), thresholds[:nodes], forks[:nodes, 1], votes[:nodes].copy()

    trees = pool.map(grow, range(TREES))
    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    columns, thresholds, lower, votes = map(np.concatenate, zip(*trees, strict=True))
    children = (lower + np.repeat(roots, sizes))[:, None] + [0, 1]
    votes /= votes.sum(axis=1, keepdims=True)
    return Forest(roots.astype(np.int32), columns, thresholds, children.astype(np.int32), votes)


@inline
def _next(state: int) -> int:
    """Park and Miller's generator, which gives 1 to 2³¹ - 2."""
    return state * 48271 % 2147483647


@inline
def _purity(totals: Array, below: Array) -> float:
    """What a split leaves of the Gini impurity, up to a constant and with the sign turned."""
    low_squares = high_squares = low = high = 0.0
    for c in range(len(totals)):
        above = totals[c] - below[c]
        low, low_squares = low + below[c], low_squares + below[c] * below[c]
        high, high_squares = high + above, high_squares + above * above
    return low_squares / max(low, 1e-9) + high_squares / max(high, 1e-9)


@kernel
def _grow(
    features: Array,
    classes: Array,
    weights: Array,
    order: Array,
    tries: int,
    state: int,
    forks: Array,
    thresholds: Array,
    votes: Array,
    work: Array,
) -> int:
    """Breadth first. A row of `forks` is the column, the lower child, and a span of `order`."""
    below, values = work[: votes.shape[1]], work[votes.shape[1] :]
    forks[0, 2], forks[0, 3] = 0, len(order)
    node, count = 0, 1
    while node < count:
        members, totals = order[forks[node, 2] : forks[node, 3]], votes[node]
        mixed = False
        for example in members:
            totals[classes[example]] += weights[example]
            mixed |= classes[example] != classes[members[0]]
        best, tried = -1.0, 0
        while mixed and tried < (tries if best > 0 else 20 * tries):
            tried, state = tried + 1, _next(state)
            column = state % len(features)
            feature, least, most = features[column], np.float32(np.inf), np.float32(-np.inf)
            for i in range(len(members)):
                values[i] = feature[np.uint64(members[i])]
                least, most = min(least, values[i]), max(most, values[i])
            state = _next(state)
            threshold = np.float32(least + (most - least) * (state / 2147483647))
            if threshold >= most:
                continue
            for c in range(len(below)):
                below[c] = 0
            for i in range(len(members)):
                example = np.uint64(members[i])
                below[np.uint64(classes[example])] += weights[example] * (values[i] <= threshold)
            purity = _purity(totals, below)
            if purity > best:
                best, forks[node, 0], thresholds[node] = purity, column, threshold
        if best > 0:
            feature, lower = features[forks[node, 0]], 0
            for i in range(len(members)):
                if feature[members[i]] <= thresholds[node]:
                    members[i], members[lower] = members[lower], members[i]
                    lower += 1
            forks[node, 1], middle = count, forks[node, 2] + lower
            forks[count, 2], forks[count, 3] = forks[node, 2], middle
            forks[count + 1, 2], forks[count + 1, 3] = middle, forks[node, 3]
            count += 2
        node += 1
    return count


@kernel
def _vote(
    features: Array,
    roots: Array,
    columns: Array,
    thresholds: Array,
    children: Array,
    votes: Array,
    out: Array,
) -> None:
    for row in range(len(features)):
        values, total, asked = features[row], out[row], 0
        for root in roots:
            node = np.uint64(root)
            while columns[node] >= 0:
                above = values[np.uint64(columns[node])] > thresholds[node]
                node = np.uint64(children[node, np.uint64(above)])
            asked, most = asked + 1, np.float32(0)
            for column in range(len(total)):
                total[column] += votes[node, column]
                most = max(most, total[column])
            if asked == _AGREED and most >= _AGREED:
                break
        for column in range(len(total)):
            total[column] /= asked
