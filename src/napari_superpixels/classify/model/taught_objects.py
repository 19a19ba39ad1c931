"""What the taught images show beyond the scribbles: the background, and the objects' sizes."""

from typing import NamedTuple

import numpy as np
import scipy

from ...core.grid.jit import Array
from ..features.description import Described
from ..features.spec import REGION_SIDE, as_volume
from ..objects.splitting import ObjectSizes, split_at_necks

_PRIOR = 0.75  # the power of a class's area over the background's that weighs its probability
_PRIOR_RANGE = (0.75, 4)  # of that ratio; rare objects are no less wanted for being rare
_SPECK = 0.3  # of the area of a small scribbled object
_SPARED = 0.9  # of that of the smallest, which must stay
# A waist means two objects only where single ones are round.
_BULKS, _NECKS = (1.7, 2.1), (0.9, 0.8)
_LARGEST = 12 * REGION_SIDE  # an object any wider says nothing more about specks and holes


class Coverage(NamedTuple):
    """A row for each class in each frame that was taught."""

    classes: Array
    shares: Array  # of the frame
    wholeness: Array  # near 1 if one piece holds most of the class and spans the frame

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
        return np.clip(shares / shares[values == background], *_PRIOR_RANGE) ** _PRIOR


class Scribbled(NamedTuple):
    """A row for each object under a scribble."""

    classes: Array
    areas: Array  # in grains; volumes in 3-D
    bulks: Array  # 1 for a disc, and more for a long or ragged object

    def smoothing(self, ndim: int) -> float:
        """σ for outlines, in grains: less where it would wipe out small objects."""
        areas = [np.median(self.areas[self.classes == value]) for value in set(self.classes)]
        return float(np.clip(min(areas, default=0) ** (1 / ndim) / 12, 0.5, 1.2))

    def object_sizes(self, value: int, ndim: int) -> ObjectSizes:
        areas = self.areas[self.classes == value]
        if not len(areas):
            return ObjectSizes()
        small, usual = np.quantile(areas, [0.2, 0.5], method="lower")
        smallest = min(_SPECK ** (ndim / 2) * small, _SPARED * areas.min())
        neck = np.interp(np.median(self.bulks[self.classes == value]), _BULKS, _NECKS)
        calm = np.clip(usual ** (1 / ndim) / 22, 0.6, 1.5)
        return ObjectSizes(float(smallest), float(usual), float(calm), float(neck))


class Pieces:
    """The connected pieces of a frame whose regions have these classes."""

    def __init__(self, described: Described, classes: Array) -> None:
        from skimage.measure import label

        self.sizes = described.sizes
        painted = np.insert(classes[1:], 0, 0).astype(np.int32).take(described.rows)
        flat = len(painted) == 1
        self.labels = as_volume(label(painted[0] if flat else painted, connectivity=1))
        self.pixels = np.bincount(self.labels.ravel())
        self.classes = np.zeros(len(self.pixels), np.int64)
        self.classes[self.labels] = painted

    def coverage(self) -> Coverage:
        values, shares, wholeness = np.unique(self.classes[1:]), [], []
        for value in values:
            own = np.where(self.classes == value, self.pixels, 0)
            largest = self.labels == own.argmax()
            extent = largest.any(axis=(0, 1)).mean() * largest.any(axis=(0, 2)).mean()
            shares.append(own.sum() / self.pixels[1:].sum())
            wholeness.append(own.max() / own.sum() * extent)
        return Coverage(values, np.array(shares), np.array(wholeness))

    def scribbled(self, places: Array, marks: Array, background: int) -> Scribbled:
        """A piece may be a clump, so it is split, and stands for its middle scribbled part."""
        under = self.labels.ravel()[places]
        own = (self.classes[under] == marks) & (marks != background)
        touched, which = np.unique(under[own], return_inverse=True)
        if not len(touched):
            return Scribbled(marks[:0], np.zeros(0), np.zeros(0))
        chosen = np.zeros(len(self.pixels), bool)
        chosen[touched] = True
        ndim = int(np.isfinite(self.sizes).sum())
        mask = chosen.take(self.labels)
        parts = split_at_necks(mask, mask, self.sizes, ObjectSizes())
        hit = parts.labels.ravel()[places[own]]
        areas, bulks = (
            scipy.ndimage.median(column[hit], which, np.arange(len(touched)))
            for column in (parts.areas, parts.bulks)
        )
        areas = np.minimum(areas, self.pixels[touched] * self.sizes[-ndim:].prod())
        return Scribbled(self.classes[touched], np.minimum(areas, _LARGEST**ndim), np.array(bulks))
