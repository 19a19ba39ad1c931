"""The learner for regions: extra trees, averaged with a logistic regression.

The trees obey every scribble. The regression carries on sensibly where no scribble has been.
"""

from typing import NamedTuple

import numpy as np
import scipy

from ...core.grid.pool import Pool
from ...core.typing import Array
from .examples import RegionExamples
from .forest import Forest, grow_forest

DOUBTFUL = 1 / 3  # the weight of an example that may be wrong, and the share of trees that see it

_TREES_SHARE = 0.6  # over half, so that a scribbled region keeps its class
_STIFFNESS = 40.0  # of the regression: the weight of a slope's square beside the examples' losses
_FARTHEST = 6.0  # σ from the examples' mean, beyond which the regression goes no further


class LogisticRegression(NamedTuple):
    """A logistic regression on standardised features."""

    centre: Array
    spread: Array
    slopes: Array  # (features, classes)
    offsets: Array

    def log_odds(self, features: Array) -> Array:
        """(rows, classes), up to a constant in each row."""
        standard = _standard(features, self.centre, self.spread)
        return np.einsum("rf,cf->rc", standard, self.slopes.T.copy()) + self.offsets


class RegionLearner(NamedTuple):
    """From features to the probability of each class, in ascending order of the classes."""

    forest: Forest
    regression: LogisticRegression

    def opinions(self, features: Array, pool: Pool) -> Array:
        """(2, classes, regions): the probabilities of the trees, and of the regression."""
        out = np.empty((2, len(self.regression.offsets), len(features)), np.float32)

        def work(low: int, high: int) -> None:
            odds = self.regression.log_odds(features[low:high]).T.copy()
            out[0, :, low:high] = self.forest.shares(features[low:high]).T
            out[1, :, low:high] = scipy.special.softmax(odds, axis=0)

        pool.split(work, 0, len(features), 32 * len(features))
        return out


def probabilities_of(opinions: Array, priors: Array | None = None) -> Array:
    """(classes, regions). `priors` weigh the classes, but never against all of the trees."""
    weighed = opinions if priors is None else opinions * priors[:, None].astype(np.float32)
    trees, regression = weighed / np.maximum(weighed.sum(axis=1, keepdims=True), 1e-9)
    return _TREES_SHARE * trees + (1 - _TREES_SHARE) * regression


def fit_region_learner(
    examples: RegionExamples, pool: Pool, is_doubtful: Array | bool = False
) -> RegionLearner:
    """Every class counts the same, however much of it was marked."""
    values, classes = np.unique(examples.classes, return_inverse=True)
    if len(values) < 2:
        raise ValueError(
            "scribbles must mark regions with at least two classes, such as 1 on the objects "
            "and 2 on the background"
        )
    # Outlines run through regions, and so have some in doubt.
    odds = np.where(examples.outlined | is_doubtful, DOUBTFUL, 1)
    weights = np.sqrt(examples.pixels)
    forest = grow_forest(examples.features, classes, balanced(weights, classes, odds), odds, pool)
    regression = fit_regression(
        examples.features, classes, balanced(weights * odds, classes) / odds.mean()
    )
    return RegionLearner(forest, regression)


def balanced(weights: Array, classes: Array, odds: Array | float = 1) -> Array:
    """The weights, scaled so that all classes have one total, and their mean is 1."""
    totals = np.bincount(classes, weights * odds)
    return (weights * len(classes) / len(totals) / totals[classes]).astype(np.float32)


def fit_regression(
    features: Array,
    classes: Array,
    weights: Array,
    stiffness: float = _STIFFNESS,
) -> LogisticRegression:
    """`classes` count from 0."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + np.float32(1e-4)
    design = np.vstack([_standard(features, centre, spread).T, np.ones(len(features), np.float32)])
    count = classes.max() + 1
    wanted = classes == np.arange(count)[:, None]
    penalties = np.append(np.full(len(centre), stiffness), 0)

    def loss(flat: Array) -> tuple[float, Array]:
        slopes = flat.reshape(count, -1)
        logs = scipy.special.log_softmax((slopes.astype("f") @ design).astype(float), 0)
        rise = (weights * (np.exp(logs) - wanted)).astype("f") @ design.T + penalties * slopes
        value = (penalties * slopes**2).sum() / 2 - (weights * logs * wanted).sum()
        return value / len(classes), rise.ravel() / len(classes)

    found = scipy.optimize.minimize(
        loss, np.zeros(count * len(design)), jac=True, method="L-BFGS-B", tol=1e-5
    ).x.reshape(count, -1)
    slopes = np.ascontiguousarray(found.T, np.float32)
    return LogisticRegression(centre.astype("f"), spread.astype("f"), slopes[:-1], slopes[-1])


def _standard(features: Array, centre: Array, spread: Array) -> Array:
    standard = np.subtract(features, centre, dtype=np.float32)
    standard /= spread
    return np.clip(standard, -_FARTHEST, _FARTHEST, out=standard)
