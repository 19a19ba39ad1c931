"""What the taught images show beyond the scribbles: the background, and the objects' sizes."""

from typing import NamedTuple

import numpy as np

from ..core.grid.jit import Array
from .features import Described
from .objects import ObjectSizes

_PRIOR = 0.5  # the power to which a class that outgrows the background is favoured
_SPECK = 0.3  # of a small scribbled object
_HOLE = 0.5  # of a usual one


class Survey(NamedTuple):
    """The first three arrays have a row for each class in each frame that was taught."""

    classes: Array
    shares: Array  # of the frame
    wholeness: Array  # near 1 if one piece holds most of the class and spans the frame
    object_classes: Array  # for each piece under a scribble
    object_areas: Array  # in grains

    def background(self, values: Array) -> int:
        """The class that surrounds the others; the highest of those that tie."""
        scores = [self.wholeness[self.classes == value].sum() for value in values[::-1]]
        return int(values[::-1][np.argmax(scores)])

    def priors(self, values: Array, background: int) -> Array:
        """A weight for each class's probability.

        The learner takes all classes to be equally common, which thickens thin walls between
        packed cells.
        """
        shares = np.array([self.shares[self.classes == value].sum() for value in values]) + 1e-6
        return np.clip(shares / shares[values == background], 1, 5) ** _PRIOR

    def object_sizes(self, value: int) -> ObjectSizes:
        areas = self.object_areas[self.object_classes == value]
        if not len(areas):
            return ObjectSizes()
        small, usual = np.quantile(areas, [0.2, 0.5], method="lower")
        return ObjectSizes(float(_SPECK * small), float(_HOLE * usual))


def survey_frame(described: Described, classes: Array, places: Array, marks: Array) -> Survey:
    """`classes` are those of the regions, and `marks` the scribbles at the flat `places`."""
    from skimage.measure import label

    values, codes = np.unique(classes[1:], return_inverse=True)
    coded = np.insert(codes + 1, 0, 0).astype(np.int32).take(described.rows)
    pieces = label(coded[0] if len(coded) == 1 else coded, connectivity=1).reshape(coded.shape)
    pixels = np.bincount(pieces.ravel())
    owners = np.zeros(len(pixels), np.int32)
    owners[pieces] = coded
    shares, wholeness = [], []
    for code in range(1, len(values) + 1):
        own = np.where(owners == code, pixels, 0)
        largest = pieces == own.argmax()
        extent = largest.any(axis=(0, 1)).mean() * largest.any(axis=(0, 2)).mean()
        shares.append(own.sum() / pixels[1:].sum())
        wholeness.append(own.max() / own.sum() * extent)
    under = pieces.ravel()[places]
    touched = np.unique(under[(under > 0) & (values[owners[under] - 1] == marks)])
    pixel = described.sizes[np.isfinite(described.sizes)].prod()
    return Survey(
        values,
        np.array(shares),
        np.array(wholeness),
        values[owners[touched] - 1],
        pixels[touched] * pixel,
    )
