"""How well unions of superpixels can reproduce the true segments.

In the formulas s is a superpixel, g a true segment and N the number of scored pixels.
"""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..labels import as_labels
from .overlap import Overlap
from .partition import Partition, ScoreOptions, Truth, as_truths

OVERLAP_METRICS: dict[str, Callable[[Overlap], float]] = {
    "asa": Overlap.asa,
    "undersegmentation_error": Overlap.undersegmentation_error,
    "corrected_undersegmentation_error": lambda overlap: 1 - overlap.asa(),
    "neubert_protzel_error": Overlap.neubert_protzel_error,
    "best_dice": lambda overlap: float(overlap.best_dice().mean()),
}


def asa(labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]) -> float:
    """Achievable segmentation accuracy: ``Σ_s max_g |s ∩ g| / N``.

    As in the IMSLIC paper, section 6.1. `evaluate` describes the arguments.
    """
    return _mean("asa", labels, truth, options)


def undersegmentation_error(
    labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]
) -> float:
    """Under-segmentation error by the 5% rule: the mean over g of ``(Σ_s |s| − |g|) / |g|``.

    The sum takes each s with ``|s ∩ g| > 0.05 |s|``, as in the IMSLIC paper, section 6.1. A
    segment too small to fill 5% of any superpixel scores −1, so the mean can be negative.
    `evaluate` describes the arguments.
    """
    return _mean("undersegmentation_error", labels, truth, options)


def corrected_undersegmentation_error(
    labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]
) -> float:
    """Corrected under-segmentation error: ``Σ_s (|s| − max_g |s ∩ g|) / N``, which is 1 − `asa`.

    As in the SSGD paper, equation 11. `evaluate` describes the arguments.
    """
    return _mean("corrected_undersegmentation_error", labels, truth, options)


def neubert_protzel_error(
    labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]
) -> float:
    """Under-segmentation error as ``Σ_g Σ_s min(|s ∩ g|, |s − g|) / N``.

    After Neubert and Protzel, "Superpixel benchmark and comparison", 2012. `evaluate` describes
    the arguments.
    """
    return _mean("neubert_protzel_error", labels, truth, options)


def best_dice(labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]) -> float:
    """The mean of `best_dice_by_class` over the classes of a truth, 0 included.

    `evaluate` describes the arguments.
    """
    return _mean("best_dice", labels, truth, options)


def best_dice_by_class(
    labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]
) -> dict[int, float]:
    """For each true label g, the most that ``2 |A ∩ g| / (|A| + |g|)`` reaches over unions A of s.

    The coefficient is that of Dice, Ecology 26, 1945, and the maximum is exact. Each class
    chooses its superpixels without regard to the others. `evaluate` describes the arguments.

    Returns
    -------
    dict
        Dice by true label, averaged over the truths that hold that label.
    """
    scores = defaultdict(list)
    for overlap in _overlaps(labels, truth, options):
        for label, dice in zip(overlap.classes, overlap.best_dice(), strict=True):
            scores[int(label)].append(dice)
    return {label: fmean(scores[label]) for label in sorted(scores)}


def leaking_pixels(
    labels: ArrayLike, truth: Truth, **options: Unpack[ScoreOptions]
) -> NDArray[np.bool_]:
    """Mark the scored pixels outside the true segment that holds most of their superpixel.

    With one truth their share is 1 − `asa`. With several, a pixel is marked if it leaks in any.
    `evaluate` describes the arguments.
    """
    partition = Partition(labels, **options)
    leaks = np.zeros(partition.shape, bool)
    for true_labels in as_truths(truth, partition.shape):
        overlap = Overlap.of_images(partition.index, true_labels, partition.scored)
        home = np.zeros(len(partition.sizes), true_labels.dtype)
        home[overlap.ids] = overlap.classes[overlap.majority.values]
        leaks |= home[partition.index] != true_labels
    return leaks & partition.scored


def f_measure(figure: ArrayLike, truth: Truth, *, mask: ArrayLike | None = None) -> float:
    """F-measure of a figure-ground mask: ``2 P R / (P + R)``, over pixels.

    P and R are the precision and recall of the figure's area, so F equals Dice. The IMSLIC paper
    scores contour closure with it, in section 6.3. Two empty figures score 1.

    Parameters
    ----------
    figure : (Y, X) or (Z, Y, X) array
        Not zero on the figure.
    truth : array, or list of arrays
        Not zero on the true figure. A list gives the mean.
    mask : array of bool, optional
        True on the pixels to score.
    """
    partition = Partition(as_labels(figure, "figure"), mask=mask)
    found = partition.labels[partition.scored] != 0
    scores = []
    for true_labels in as_truths(truth, partition.shape):
        wanted = true_labels[partition.scored] != 0
        area = np.count_nonzero(found) + np.count_nonzero(wanted)
        scores.append(2 * np.count_nonzero(found & wanted) / area if area else 1.0)
    return fmean(scores)


def _overlaps(labels: ArrayLike, truth: Truth, options: ScoreOptions) -> list[Overlap]:
    partition = Partition(labels, **options)
    truths = as_truths(truth, partition.shape)
    return [
        Overlap.of_images(partition.index, true_labels, partition.scored) for true_labels in truths
    ]


def _mean(key: str, labels: ArrayLike, truth: Truth, options: ScoreOptions) -> float:
    return fmean(map(OVERLAP_METRICS[key], _overlaps(labels, truth, options)))
