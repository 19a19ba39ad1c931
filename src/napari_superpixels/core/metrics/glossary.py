"""What each figure means, in plain words."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    """A figure's name for people, its meaning, and which way is better, if either is."""

    title: str
    better: Literal["higher", "lower"] | None
    meaning: str


METRICS: dict[str, Metric] = {
    "count": Metric(
        "Superpixels",
        None,
        "How many superpixels there are. Most scores improve with more, so compare at one count.",
    ),
    "asa": Metric(
        "Achievable accuracy",
        "higher",
        "The share of pixels that come out right if each superpixel gets its best label.",
    ),
    "undersegmentation_error": Metric(
        "Under-segmentation error, 5% rule",
        "lower",
        "How far the superpixels on an object spill beyond it, as a multiple of its size. "
        "Small objects weigh heavily.",
    ),
    "corrected_undersegmentation_error": Metric(
        "Corrected under-segmentation error",
        "lower",
        "The share of pixels that leak out of their superpixel's main object.",
    ),
    "neubert_protzel_error": Metric(
        "Neubert-Protzel error",
        "lower",
        "The share of pixels in the smaller part of each superpixel that an object's outline "
        "cuts, counted once for each object.",
    ),
    "best_dice": Metric(
        "Best Dice",
        "higher",
        "How well whole superpixels can cover each true object or class, on average. "
        "1 is a perfect match.",
    ),
    "boundary_recall": Metric(
        "Boundary recall",
        "higher",
        "The share of the true outlines that have a superpixel border close by.",
    ),
    "boundary_precision": Metric(
        "Boundary precision",
        "higher",
        "The share of superpixel borders that lie close to a true outline. Low values are "
        "normal, as most borders run inside objects.",
    ),
    "compactness": Metric(
        "Compactness",
        "higher",
        "How regular the shapes are. Squares score the most, 0.79; in 3-D, cubes score 0.52.",
    ),
    "contour_density": Metric(
        "Contour density",
        "lower",
        "The share of pixels on a border. Winding borders raise it, and raise recall by chance.",
    ),
    "explained_variation": Metric(
        "Explained variation",
        "higher",
        "The share of the image's variance that remains when each superpixel takes its mean.",
    ),
    "f_measure": Metric(
        "F-measure", "higher", "How well a mask matches the true figure. 1 is a perfect match."
    ),
    "undersegmentation_error_3d": Metric(
        "3-D under-segmentation error",
        "lower",
        "How far the regions that ever touch an object spill beyond it over the whole sequence, "
        "as a multiple of its size.",
    ),
    "segmentation_accuracy_3d": Metric(
        "3-D segmentation accuracy",
        "higher",
        "The share of each object that comes out right if each region keeps one label throughout.",
    ),
    "mean_lifetime": Metric("Mean lifetime", "higher", "How many frames a region lasts."),
}

# Apart from the above, since "count" is in both.
OBJECT_METRICS: dict[str, Metric] = {
    "f1": Metric(
        "F1",
        "higher",
        "The share of all objects, found or true, that have a match. Two match if "
        "they share over half of what they cover together.",
    ),
    "precision": Metric("Precision", "higher", "The share of found objects that have a match."),
    "recall": Metric("Recall", "higher", "The share of true objects that have a match."),
    "count": Metric("Found objects", None, "How many objects were found."),
    "true_count": Metric("True objects", None, "How many objects the truth has."),
    "count_error": Metric(
        "Count error", None, "Found minus true objects, as a share of the true. 0 is best."
    ),
    "overlap": Metric(
        "Overlap",
        "higher",
        "The pixels that are in an object in both images, as a share of those in either.",
    ),
    "matched": Metric("Matched", "higher", "True objects that have a match."),
    "missed": Metric("Missed", "lower", "True objects with no match, neither merged nor split."),
    "invented": Metric(
        "Invented", "lower", "Found objects with no match, and no part in a merge or a split."
    ),
    "merged": Metric(
        "Merged",
        "lower",
        "True objects with no match that lie mostly in one found object, with another.",
    ),
    "split": Metric(
        "Split", "lower", "True objects with no match in which several found objects mostly lie."
    ),
}
