"""Metrics for a sequence of frames, in which one id is one region through time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from ..labels import as_labels, number
from ..typing import Array
from .overlap import Overlap
from .partition import covered_pixels

FoundFrames = Iterable[ArrayLike]
TrueFrames = Iterable[ArrayLike | None]

_ENDED: Any = object()


class SequenceOptions(TypedDict, total=False):
    background: int | None
    unlabelled: int | None


def evaluate_sequence(
    labels: FoundFrames,
    truth: TrueFrames | None = None,
    *,
    background: int | None = None,
    unlabelled: int | None = None,
) -> dict[str, float]:
    """Score superpixels that keep their ids through time, reading one frame at a time.

    Parameters
    ----------
    labels : iterable of 2-D or 3-D label images
        An array with time first, a list or an iterator.
    truth : iterable of label images, optional
        One for each frame, or None for a frame that nobody labelled. An object must keep its
        label from frame to frame.
    background : int, optional
        The value in `labels` that means "no superpixel".
    unlabelled : int, optional
        The value in `truth` that marks pixels not to score.

    Returns
    -------
    dict
        ``mean_lifetime``, and with a truth ``undersegmentation_error_3d`` and
        ``segmentation_accuracy_3d``.
    """
    lifetimes: Counter[int] = Counter()
    overlaps = []
    for frame, true_frame in _paired(labels, truth):
        covered = covered_pixels(frame, background)
        lifetimes.update(number(frame[covered]).values.tolist())
        if true_frame is not None:
            scored = covered if unlabelled is None else covered & (true_frame != unlabelled)
            if scored.any():
                overlaps.append(Overlap.of_images(frame, true_frame, scored))
    if not lifetimes:
        raise ValueError("labels holds no superpixel; give it at least one labelled frame")
    scores = {"mean_lifetime": lifetimes.total() / len(lifetimes)}
    if truth is None:
        return scores
    if not overlaps:
        raise ValueError("truth has no labelled pixel inside a superpixel, in any frame")
    overlap = Overlap.pooled(overlaps)
    return scores | {
        "undersegmentation_error_3d": overlap.undersegmentation_error(percent=0),
        "segmentation_accuracy_3d": overlap.mean_segment_accuracy(),
    }


def undersegmentation_error_3d(
    labels: FoundFrames, truth: TrueFrames, **options: Unpack[SequenceOptions]
) -> float:
    """The mean over true objects g of ``(Σ_s |s| − |g|) / |g|``, for all s that touch g.

    Sizes are volumes in space and time. After Xu and Corso, "Evaluation of super-voxel methods
    for early video processing", CVPR 2012. `evaluate_sequence` describes the arguments.
    """
    return evaluate_sequence(labels, truth, **options)["undersegmentation_error_3d"]


def segmentation_accuracy_3d(
    labels: FoundFrames, truth: TrueFrames, **options: Unpack[SequenceOptions]
) -> float:
    """The mean over true objects g of ``Σ_s |s ∩ g| / |g|``, for all s that lie mostly in g.

    Each region goes to the one object that it overlaps most over the whole sequence. After Xu
    and Corso, CVPR 2012. `evaluate_sequence` describes the arguments.
    """
    return evaluate_sequence(labels, truth, **options)["segmentation_accuracy_3d"]


def mean_lifetime(labels: FoundFrames, *, background: int | None = None) -> float:
    """The mean, over ids, of the number of frames in which an id appears.

    `evaluate_sequence` describes the arguments.
    """
    return evaluate_sequence(labels, background=background)["mean_lifetime"]


def _paired(labels: FoundFrames, truth: TrueFrames | None) -> Iterator[tuple[Array, Array | None]]:
    pairs: Iterable[tuple[ArrayLike, ArrayLike | None]] = (
        ((frame, None) for frame in labels)
        if truth is None
        else zip_longest(labels, truth, fillvalue=_ENDED)
    )
    for time, (frame, true_frame) in enumerate(pairs):
        if frame is _ENDED or true_frame is _ENDED:
            raise ValueError(
                f"{'labels' if frame is _ENDED else 'truth'} ends first, after {time} frames; "
                "give truth one entry for each frame, and None for a frame with no truth"
            )
        checked = as_labels(frame, f"frame {time} of labels")
        if true_frame is None:
            yield checked, None
        else:
            yield checked, as_labels(true_frame, f"frame {time} of truth", checked.shape)
