"""Fields of cells as a camera sees them, with their truth, for teaching classifiers."""

import numpy as np
from scipy import ndimage

CENTRES = [(25, 30), (30, 85), (28, 135), (80, 25), (85, 80), (75, 130), (130, 45), (135, 110)]
ELSEWHERE = [(20, 50), (40, 120), (70, 70), (100, 20), (110, 135), (140, 80)]


def discs(centres=CENTRES, radius=10, shape=(160, 160), spacing=1):
    """Labels of balls. `centres` and `radius` are in the unit of `spacing`."""
    places = np.moveaxis(np.indices(shape) + 0.5, 0, -1) * spacing
    labels = np.zeros(shape, int)
    for label, centre in enumerate(centres, 1):
        labels[np.linalg.norm(places - centre, axis=-1) <= radius] = label
    return labels


def photo(truth, seed=0, contrast=400, noise=15, offset=500, blur=1):
    signal = ndimage.gaussian_filter((truth > 0) * float(contrast), blur)
    return (offset + signal + np.random.default_rng(seed).normal(0, noise, truth.shape)).astype("f")


def strokes(classes, margin=2):
    """Every 13th row of each class, clear of its borders."""
    size = 2 * margin + 1
    marks = classes * (
        ndimage.minimum_filter(classes, size) == ndimage.maximum_filter(classes, size)
    )
    marks[..., np.arange(classes.shape[-2]) % 13 != 2, :] = 0
    return marks


def scribbles(truth, margin=2):
    """1 on the objects and 2 on the background."""
    return strokes(np.where(truth > 0, 1, 2), margin)


def overlap(found, truth):
    return ((found > 0) & (truth > 0)).sum() / ((found > 0) | (truth > 0)).sum()
