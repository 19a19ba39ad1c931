"""Scores for superpixels and objects from any tool: `evaluate` and `evaluate_objects`."""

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
from .glossary import METRICS, OBJECT_METRICS, Metric
from .intrinsic import compactness, contour_density, count, explained_variation
from .objects import ObjectCounts, ObjectMatch, Outcome, evaluate_objects, object_errors
from .partition import connected_pieces, guess_background
from .sequence import (
    evaluate_sequence,
    mean_lifetime,
    segmentation_accuracy_3d,
    undersegmentation_error_3d,
)

__all__ = [
    "METRICS",
    "OBJECT_METRICS",
    "TOLERANCE",
    "Metric",
    "ObjectCounts",
    "ObjectMatch",
    "Outcome",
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
    "evaluate_objects",
    "evaluate_sequence",
    "explained_variation",
    "f_measure",
    "guess_background",
    "leaking_pixels",
    "mean_lifetime",
    "missed_boundaries",
    "neubert_protzel_error",
    "object_errors",
    "segmentation_accuracy_3d",
    "undersegmentation_error",
    "undersegmentation_error_3d",
]
