"""Every metric of one image in one call."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from .accuracy import OVERLAP_METRICS
from .boundaries import TOLERANCE, BoundaryMatch, true_edge
from .glossary import METRICS
from .intrinsic import compactness_of, contour_density_of, explained_variation_of
from .overlap import Overlap
from .partition import Partition, ScoreOptions, Truth, as_truths


def evaluate(
    labels: ArrayLike,
    truth: Truth | None = None,
    image: ArrayLike | None = None,
    *,
    tolerance: int = TOLERANCE,
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    **options: Unpack[ScoreOptions],
) -> dict[str, float]:
    """Score superpixels from any tool by every metric that the arguments allow.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of whole numbers
        The superpixels. Any value is a label, 0 and negative ones too; see `background`.
    truth : array like `labels`, or list of them, optional
        The true segments. 0 is a segment like any other; see `mask`. A list gives the mean.
    image : array, optional
        The image, with or without an axis of channels, for ``explained_variation``.
    tolerance : int
        How many pixels apart, along each axis, two boundaries may lie and still match.
    spacing : sequence of float, optional
        Pixel size along each axis, so that ``compactness`` measures physical shape.
    channel_axis : int, None or "auto"
        The axis of `image` that holds channels. By default, the one that `labels` lacks.
    mask : array of bool, optional
        True on the pixels to compare with `truth`: ``truth != 0`` where 0 means unlabelled.
        The metrics that need no truth do not depend on it.
    background : int, optional
        The value in `labels` that means "no superpixel"; every metric leaves its pixels out.
        Pass 0 for labels that were computed with a mask, or on an image with NaN.
    split_pieces : bool
        By default each connected piece of a label is a superpixel, with corners connecting.
        False takes the labels as they are.

    Returns
    -------
    dict
        Figures by name. `METRICS` says what each means, and the function of the same name
        gives its formula.

    Examples
    --------
    >>> scores = evaluate([[1, 1, 2, 2]], truth=[[5, 5, 5, 9]])
    >>> scores["count"], scores["asa"]
    (2, 0.75)
    """
    partition = Partition(labels, **options)
    truths = [] if truth is None else as_truths(truth, partition.shape)
    scores = {
        "count": int(np.count_nonzero(partition.sizes)),
        "compactness": compactness_of(partition, spacing),
        "contour_density": contour_density_of(partition),
    }
    if image is not None:
        scores["explained_variation"] = explained_variation_of(partition, image, channel_axis)
    if truths:
        match = BoundaryMatch(partition, tolerance)
        by_truth = defaultdict(list)
        for true_labels in truths:
            overlap = Overlap.of_images(partition.index, true_labels, partition.scored)
            for key, metric in OVERLAP_METRICS.items():
                by_truth[key].append(metric(overlap))
            edge = true_edge(partition, true_labels)
            by_truth["boundary_recall"].append(match.recall(edge))
            by_truth["boundary_precision"].append(match.precision(edge))
        scores |= {key: fmean(values) for key, values in by_truth.items()}
    return {key: scores[key] for key in METRICS if key in scores}
