"""From a few scribbles to a class for every region."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike
from sklearn.ensemble import ExtraTreesClassifier

from .core.image.axes import ChannelAxis
from .core.labels import Array, as_labels, check_spacing
from .core.regions.annotation import majority
from .core.regions.graph import border_graph
from .core.regions.inputs import Image, Progress, Regions, named_channels, number_regions, report
from .core.regions.table import channel_statistics

N_TREES = 100
FEATURES_A_CHANNEL = 5  # the first is the region's mean


class Classification(NamedTuple):
    """A class for every pixel, and how unsure it is: 0 if certain, 1 if two classes tie."""

    classes: Array
    uncertainty: Array


class Description(NamedTuple):
    """Regions with one row of features each, after a row for the background."""

    regions: Regions
    features: Array


def classify(
    labels: ArrayLike,
    image: Image,
    scribbles: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    depth: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> Classification:
    """Give every region a class, learnt from the regions that scribbles touch.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of int
    image, channel_axis, depth, spacing
        As for `core.region_table`.
    scribbles : array of int
        Of the labels' shape: a class of 1 or more where it is known, else 0. A region keeps
        the class that is scribbled on most of it. At least two classes are needed.

    Returns
    -------
    classes, uncertainty : arrays of the labels' shape
        Both are 0 where the label is 0.
    """
    description = describe(labels, image, channel_axis=channel_axis, depth=depth, spacing=spacing)
    return predict([description], [scribbles])[0]


def describe(
    labels: ArrayLike,
    image: Image,
    *,
    channel_axis: ChannelAxis = "auto",
    depth: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    progress: Progress = None,
) -> Description:
    """The half of `classify` that needs no scribbles, and so is done once while they change.

    For each channel: a region's mean and spread, the same averaged over its neighbours, and how
    much brighter than them it is.
    """
    regions = number_regions(labels)
    sizes = check_spacing(spacing, regions.rows.ndim)
    channels = named_channels(image, regions.rows.shape, channel_axis, depth=depth)
    if not channels:
        raise ValueError("image has no channels; pass the image that the labels divide")
    borders = border_graph(regions, sizes)
    columns = []
    for done, channel in enumerate(channels.values()):
        report(progress, done / len(channels))
        statistics = channel_statistics(regions, channel)
        mean, spread = statistics["mean"], statistics["std"]
        around = _neighbour_mean(borders, mean)
        columns += [mean, spread, around, _neighbour_mean(borders, spread), mean - around]
    return Description(regions, np.column_stack(columns))


def predict(
    descriptions: Sequence[Description],
    scribbles: Sequence[ArrayLike],
    *,
    progress: Progress = None,
) -> list[Classification]:
    """Train one classifier on the scribbles of several images or frames, and apply it to all."""
    if len(descriptions) != len(scribbles):
        raise ValueError("scribbles must hold one array for each description; it may be all 0")
    votes = [_votes(d.regions, marks) for d, marks in zip(descriptions, scribbles, strict=True)]
    known = np.concatenate(votes)
    if len(np.unique(known[known > 0])) < 2:
        raise ValueError(
            "scribbles must mark regions with at least two classes, such as 1 on the objects "
            "and 2 on the background"
        )
    report(progress, 0.1)
    features = _standardise(np.concatenate([d.features for d in descriptions]))
    features = np.hstack([features, _components(features[:, ::FEATURES_A_CHANNEL])])
    # Randomised thresholds put the boundary between few examples midway, with graded doubt.
    forest = ExtraTreesClassifier(
        N_TREES, max_features=0.5, class_weight="balanced", random_state=0
    )
    forest.fit(features[known > 0], known[known > 0])
    report(progress, 0.5)
    probabilities = forest.predict_proba(features)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    classes = np.where(known > 0, known, forest.classes_[probabilities.argmax(axis=1)])
    doubt = np.where(known > 0, 0, 1 - (first - second)).astype(np.float32)
    results, start = list[Classification](), 0
    for regions, _ in descriptions:
        report(progress, 0.7 + 0.3 * len(results) / len(descriptions))
        classes[start] = doubt[start] = 0
        results.append(Classification(classes[start:][regions.rows], doubt[start:][regions.rows]))
        start += len(regions.ids)
    return results


def _votes(regions: Regions, scribbles: ArrayLike) -> Array:
    marks = as_labels(scribbles, "scribbles", regions.rows.shape)
    return majority(regions, marks, marks > 0)


def _neighbour_mean(borders: "scipy.sparse.csr_array", values: Array) -> Array:
    """Weighted by shared border; a region with no measured neighbour gets its own value."""
    known = np.isfinite(values)
    weight = borders @ known.astype(float)
    total = borders @ np.where(known, values, 0)
    return np.divide(total, weight, out=values.copy(), where=weight > 0)


def _standardise(features: Array) -> Array:
    """The trees work in float32 and ignore tiny ranges, so offset and gain must go first."""
    result = np.zeros(features.shape, np.float32)
    for column, target in zip(features.T, result.T, strict=True):
        known = np.isfinite(column)
        if known.any():
            target[known] = (column[known] - np.median(column[known])) / (column[known].std() or 1)
    return result


def _components(means: Array) -> Array:
    """Principal components. A tree tests one column at a time, but a stain is a mix of channels."""
    return means @ np.linalg.eigh(means.T @ means).eigenvectors
