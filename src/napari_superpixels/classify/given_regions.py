"""A class for every region of labels that are given, from any tool."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.grid.pool import Pool
from ..core.image.axes import ChannelAxis
from ..core.image.source import check_spacing
from ..core.labels import as_labels
from ..core.progress import Progress, reporter
from ..core.regions.inputs import Image, RegionRows, named_channels, number_regions
from ..core.typing import Array
from .features.guides import scaled_channels
from .features.regions import region_features
from .filters import RegionMeans
from .learn.examples import examples_of, joined, votes_of
from .learn.regions import fit_region_learner, probabilities_of
from .lessons import marked
from .normalise.exposure import measure_exposure
from .normalise.light import own_levels
from .normalise.spec import as_volume, make_frame


class Classification(NamedTuple):
    """A class for every pixel, and how unsure it is: 0 if certain, 1 if two classes tie."""

    classes: Array
    uncertainty: Array


class Description(NamedTuple):
    """Regions with one row of features each, after a row for the background."""

    regions: RegionRows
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
    progress: Progress | None = None,
) -> Description:
    """The half of `classify` that needs no scribbles, and so is done once while they change."""
    regions = number_regions(labels)
    sides = check_spacing(spacing, regions.rows.ndim)
    sizes = np.concatenate([[np.inf], sides / sides.min()])[-3:]
    named = named_channels(image, regions.rows.shape, channel_axis, depth=depth)
    distance = None if depth is None else named.pop("depth")
    if not named:
        raise ValueError("image has no channels; pass the image that the labels divide")
    frame = make_frame(list(named.values()), sizes, regions.rows > 0, distance, colour=False)
    levels = own_levels(measure_exposure([frame]))
    channels = scaled_channels(frame, levels)
    means = RegionMeans(as_volume(regions.rows))
    features = region_features(means, frame, levels, channels, Pool(), reporter(progress))
    return Description(regions, features)


def predict(
    descriptions: Sequence[Description],
    scribbles: Sequence[ArrayLike],
    *,
    progress: Progress | None = None,
) -> list[Classification]:
    """Train one classifier on the scribbles of several images or frames, and apply it to all."""
    if len(descriptions) != len(scribbles):
        raise ValueError("scribbles must hold one array for each description; it may be all 0")
    report = reporter(progress)
    strokes = [
        marked(marks, d.regions.rows.shape)
        for d, marks in zip(descriptions, scribbles, strict=True)
    ]
    pairs = list(zip(descriptions, strokes, strict=True))
    examples = joined([examples_of(d.regions.rows, d.features, marks) for d, marks in pairs])
    report(0.1)
    learner, values = fit_region_learner(examples, Pool()), np.unique(examples.classes)
    values = values.astype(np.result_type(*(as_labels(marks, "scribbles") for marks in scribbles)))
    results = list[Classification]()
    for ((_, rows), features), marks in pairs:
        report(0.5 + 0.5 * len(results) / len(pairs))
        probabilities = probabilities_of(learner.opinions(features, Pool())).T
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        classes, doubt = values[probabilities.argmax(axis=1)], np.clip(1 - (first - second), 0, 1)
        scribbled, known, _ = votes_of(rows, marks)
        classes[scribbled], doubt[scribbled] = known, 0
        classes[0] = doubt[0] = 0
        results.append(Classification(classes[rows], doubt[rows]))
    return results
