"""What the taught images show beyond their marks: the background, and what objects are like."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import scipy

from ...core.labels import majority
from ...core.typing import Array
from ..features.regions import FrameRegions
from ..filters import cells_of, coarse_steps, on_grid
from ..objects.basins import distances
from ..objects.parts import Parts
from ..objects.splitting import Cues, SplitRules, divide, join_parts
from .examples import Group, joined, rows_of
from .joins import ROUGH_RULES, Setting, central_strokes
from .marks import TaughtFrame

ALONE = -1  # the layer of a class that is no kind of anything

_LARGEST = 150.0  # grains: an object any wider says nothing more about specks
_PACKED = (0.4, 0.6)  # of the image, from objects that lie apart to those that fill it
_UNEVEN = (1.35, 1.7)  # a usual object's area over a small one's, from one size to any
_PACKED_BIAS = 3.3  # log odds of a join, where objects of any shape have walls between them
_SPOTS = (5, 9)  # grains across, from spots to objects with a shape
_TISSUE = 1 / 8  # of the frame: a larger piece is no cell


class Coverage(NamedTuple):
    """A row for each class in each frame that was taught."""

    classes: Array
    shares: Array  # of the frame
    keys: Array  # of the frame

    def share_of(self, values: Collection[int]) -> float:
        return self.shares[np.isin(self.classes, list(values))].sum() / self.shares.sum() + 1e-6


class TaughtObjects(NamedTuple):
    """A row for each object that was outlined, or had a stroke through its middle."""

    classes: Array
    areas: Array  # in grains; volumes in 3-D
    contrasts: Array  # of its tone with that along its rim; 0 if unknown
    layers: Array  # classes of one layer are kinds of one thing, such as of cell or of nucleus
    keys: Array  # of its frame

    @classmethod
    def none(cls) -> "TaughtObjects":
        whole = np.zeros(0, np.int64)
        return cls(whole, np.zeros(0), np.zeros(0), whole, whole)

    @classmethod
    def of(cls, parts: Parts, which: Array, value: int, layer: int, key: int) -> "TaughtObjects":
        """Some parts, all of one class."""
        classes, layers, keys = (np.full(len(which), x) for x in (value, layer, key))
        return cls(classes, parts.areas[which], parts.contrasts[which], layers, keys)

    def renewed(self, taught: TaughtFrame, new: "TaughtObjects") -> "TaughtObjects":
        """With a frame's new rows, in place of its older ones of the same classes."""
        is_replaced = taught.holds(self.keys) & np.isin(self.classes, new.classes)
        return joined([rows_of(self, ~is_replaced), new])

    def rules(
        self, values: Collection[int], coverage: Coverage, ndim: int, default: SplitRules
    ) -> SplitRules:
        """For the objects of these classes together, before any settings have been tried."""
        chosen = np.isin(self.classes, list(values))
        if not chosen.any():
            return default
        small, usual = np.quantile(self.areas[chosen], [0.2, 0.5])
        is_uneven = np.interp(usual / small, _UNEVEN, (0, 1))
        packed = float(is_uneven * np.interp(coverage.share_of(values), _PACKED, (0, _PACKED_BIAS)))
        # Spots are too small to have a shape, and are told apart by their peaks.
        is_spot = 0 if default.by_middles else float(np.interp(usual ** (1 / ndim), _SPOTS, (1, 0)))
        return (
            Setting(bias=packed - 3 * is_spot)
            .of(default)
            ._replace(
                cue_weight=default.cue_weight + 12 * is_spot,
                usual_area=min(float(usual), _LARGEST**ndim),
                usual_contrast=default.usual_contrast
                or max(np.median(self.contrasts[chosen]), 0.0),
            )
        )

    def layer_of(self, value: int) -> int:
        layers = np.sort(self.layers[self.classes == value])
        return int(layers[len(layers) // 2]) if len(layers) else ALONE

    def groups(self, values: Collection[int]) -> list[Group]:
        """One object is of just one class of its group."""
        groups: dict[tuple[int, int], list[int]] = {}
        for value in values:
            layer = self.layer_of(value)
            groups.setdefault((layer, value if layer == ALONE else 0), []).append(value)
        return [tuple(group) for group in groups.values()]


def coverage_of(regions: FrameRegions, classes: Array, key: int) -> Coverage:
    """Of a frame whose regions have these classes."""
    values, which = np.unique(classes[1:], return_inverse=True)
    shares = np.bincount(which, regions.pixels[1:]) / regions.pixels[1:].sum()
    return Coverage(values, shares, np.full(len(values), key))


def surrounding(regions: FrameRegions, chosen: Array) -> float:
    """Near 1 if these regions are one piece that spans the frame, as a background is.

    Near 0 if they are many pieces that lie within the frame, as objects are.
    """
    rows = on_grid(regions.rows, coarse_steps(regions.sizes))
    pieces, count = scipy.ndimage.label(chosen.take(rows) & (rows > 0))
    if not count:
        return 0
    cells = np.bincount(pieces.ravel())
    cells[0] = 0
    largest = pieces == cells.argmax()
    extent = largest.any(axis=(0, 1)).mean() * largest.any(axis=(0, 2)).mean()
    at_frame = np.union1d(pieces[:, [0, -1]], pieces[:, :, [0, -1]])
    return float((cells.max() * extent + cells[at_frame].sum()) / cells.sum() / 2)


def scribbled_objects(
    taught: TaughtFrame,
    regions: FrameRegions,
    classes: Array,
    background: int,
    cues_of: Callable[[Group, Array], Cues],
) -> TaughtObjects:
    """The objects under the scribbles, on a coarse grid, where the regions have these classes.

    All classes but the background are first taken together. Those that fill most of their objects
    are kinds of one thing. The others, such as nuclei within cells, are then taken together in
    turn. `cues_of` gives a group's cues on a grid of some steps.
    """
    marks, steps = taught.scribbles, coarse_steps(regions.sizes)
    rows, sizes = on_grid(regions.rows, steps), regions.sizes * steps
    painted = np.where(rows > 0, classes.take(rows), background)
    pixels = zip(
        cells_of(taught.shape, steps), np.unravel_index(marks.places, taught.shape), strict=True
    )
    cells = np.ravel_multi_index([nearest[at] for nearest, at in pixels], rows.shape)
    is_obeyed = painted.take(cells) == marks.classes
    left = set(marks.classes[is_obeyed].tolist()) - {background}
    others = set(classes[1:].tolist()) - {background}
    tables, layer = [TaughtObjects.none()], 0
    while left:
        group = tuple(sorted(others)) if layer != ALONE else (min(left),)
        pieces = scipy.ndimage.label(np.isin(painted, group))[0]
        is_touched = np.bincount(pieces.take(cells[is_obeyed]), minlength=pieces.max() + 1) > 0
        depths = distances(is_touched.take(pieces) & (pieces > 0), sizes)
        found = join_parts(divide(depths, cues_of(group, steps), sizes, ROUGH_RULES), ROUGH_RULES)
        labels, done = found.labels, set()
        for value in left.intersection(group):
            chosen = np.flatnonzero(is_obeyed & (marks.classes == value))
            chosen = chosen[
                central_strokes(labels, depths, sizes, cells[chosen], taught.strokes[chosen])
            ]
            under = np.unique(majority(taught.strokes[chosen], labels.take(cells[chosen])).values)
            filled = np.bincount(labels[painted == value], minlength=len(found.owners))[under]
            whole = found.parts.areas[under] / found.parts.sides.prod()
            is_cell = len(under) > 0 and np.median(whole) < _TISSUE * rows.size
            is_cell = is_cell and np.median(filled / whole) > 0.5
            if is_cell or len(group) == 1:
                of_value = layer if is_cell else ALONE
                tables.append(TaughtObjects.of(found.parts, under, value, of_value, taught.key))
                done.add(value)
        left, others = left - done, others - done
        layer = layer + 1 if done and layer != ALONE else ALONE
    return joined(tables)
