"""Extra trees averaged with a logistic regression. Once fitted, both are plain arrays.

The trees obey every scribble. The regression carries on sensibly where no scribble has been.
"""

import warnings
from typing import NamedTuple

import numpy as np

from ...core.grid.jit import Array, kernel
from ...core.grid.pool import Pool

_TREES = 50
_TREES_SHARE = 0.6  # over half, so that a scribbled region keeps its class
_FREEDOM = 0.05  # scikit-learn's C
_FARTHEST = 6.0  # σ from the examples' mean, beyond which the regression goes no further
_BLOCK = 256  # regions whose features stay in the cache while the trees take turns


class Examples(NamedTuple):
    """Scribbled regions."""

    features: Array
    classes: Array
    pixels: Array  # how many were scribbled


class Learner(NamedTuple):
    """From features to the probability of each class, in ascending order of the classes."""

    roots: Array  # each tree's first node
    columns: Array  # the feature that a node tests; -1 at a leaf
    thresholds: Array
    children: Array  # (nodes, 2): for a feature at most the threshold, and above it
    votes: Array  # (nodes, classes)
    centre: Array  # of each feature
    spread: Array
    slopes: Array  # (features, classes)
    offsets: Array

    def probabilities(self, features: Array, pool: Pool, priors: Array | int = 1) -> Array:
        """(regions, classes). `priors` weigh the classes, but never against all of the trees."""
        out = np.zeros((len(features), len(self.offsets)), np.float32)

        def work(low: int, high: int) -> None:
            part, shares = features[low:high], out[low:high]
            _vote(
                part, self.roots, self.columns, self.thresholds, self.children, self.votes, shares
            )
            odds = np.einsum(
                "rf,cf->rc", _standard(part, self.centre, self.spread), self.slopes.T.copy()
            )
            odds += self.offsets
            odds = np.exp(odds - odds.max(axis=1, keepdims=True))
            odds *= priors
            shares *= priors
            shares *= _TREES_SHARE / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
            shares += (1 - _TREES_SHARE) * odds / odds.sum(axis=1, keepdims=True)

        pool.split(work, 0, len(features), 8 * len(features))
        return out


def fit_learner(examples: Examples) -> Learner:
    """Every class counts the same, however much of it was scribbled."""
    from sklearn.ensemble import ExtraTreesClassifier  # slow to load, and only teaching needs it
    from sklearn.linear_model import LogisticRegression

    values, classes = np.unique(examples.classes, return_inverse=True)
    if len(values) < 2:
        raise ValueError(
            "scribbles must mark regions with at least two classes, such as 1 on the objects "
            "and 2 on the background"
        )
    weights = np.sqrt(examples.pixels)
    weights *= len(classes) / len(values) / np.bincount(classes, weights)[classes]
    features = examples.features
    centre, spread = features.mean(axis=0), features.std(axis=0) + np.float32(1e-4)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # a dot for each class
        line = LogisticRegression(C=_FREEDOM, max_iter=2000)
        line.fit(_standard(features, centre, spread).astype(float), classes, weights)
        forest = ExtraTreesClassifier(_TREES, max_features=0.3, random_state=0)
        forest.fit(features, classes, weights)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *counts[:-1]])
    columns = np.concatenate([np.maximum(tree.feature, -1) for tree in trees])
    children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees])
    votes = np.vstack([tree.value[:, 0] for tree in trees])
    first = ((len(values) - len(line.coef_), 0),)  # of two classes, only the second has a line
    return Learner(
        roots.astype(np.int32),
        columns.astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        (children + np.repeat(roots, counts)[:, None]).astype(np.int32),
        (votes / votes.sum(axis=1, keepdims=True)).astype(np.float32),
        centre,
        spread,
        np.ascontiguousarray(np.pad(line.coef_, (*first, (0, 0))).T, np.float32),
        np.pad(line.intercept_, first).astype(np.float32),
    )


def _standard(features: Array, centre: Array, spread: Array) -> Array:
    return np.clip((features - centre) / spread, -_FARTHEST, _FARTHEST)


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
    for start in range(0, len(features), _BLOCK):
        for root in roots:
            for row in range(start, min(start + _BLOCK, len(features))):
                node = root
                while columns[node] >= 0:
                    node = children[node, np.intp(features[row, columns[node]] > thresholds[node])]
                for column in range(votes.shape[1]):
                    out[row, column] += votes[node, column]
