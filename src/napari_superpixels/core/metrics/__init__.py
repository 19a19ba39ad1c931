"""Scores for superpixels from any tool, in 2-D and 3-D. Start with `evaluate`."""

from .accuracy import (
    asa,
    best_dice,
    best_dice_by_class,
    corrected_undersegmentation_error,
    f_measure,
    leaking_pixels,
    neubert_protzel_error,
    undersegmentation_error,
)
from .boundaries import TOLERANCE, boundary_precision, boundary_recall, missed_boundaries
from .evaluation import evaluate
from .glossary import METRICS, Metric
from .inputs import connected_pieces, guess_background
from .intrinsic import compactness, contour_density, count, explained_variation
from .sequence import (
    evaluate_sequence,
    mean_lifetime,
    segmentation_accuracy_3d,
    undersegmentation_error_3d,
)

__all__ = [
    "METRICS",
    "TOLERANCE",
    "Metric",
    "asa",
    "best_dice",
    "best_dice_by_class",
    "boundary_precision",
    "boundary_recall",
    "compactness",
    "connected_pieces",
    "contour_density",
    "corrected_undersegmentation_error",
    "count",
    "evaluate",
    "evaluate_sequence",
    "explained_variation",
    "f_measure",
    "guess_background",
    "leaking_pixels",
    "mean_lifetime",
    "missed_boundaries",
    "neubert_protzel_error",
    "segmentation_accuracy_3d",
    "undersegmentation_error",
    "undersegmentation_error_3d",
]
