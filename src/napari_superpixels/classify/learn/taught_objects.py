"""What the taught images show beyond their marks: the background, and what objects are like."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import scipy

from ...core.typing import Array
from ..features.description import Described
from ..features.filters import cells_of, coarse_steps, on_grid
from ..objects.parts import Parts
from ..objects.rules import ObjectRules
from ..objects.splitting import divide, join_parts
from .examples import Marks, joined

ALONE = -1  # the layer of a class that is no kind of anything

_PRIOR = 0.75  # the power of a class's area over the background's that weighs its probability
_PRIOR_RANGE = (0.75, 4)  # of that ratio; rare objects are no less wanted for being rare
_LARGEST = 150.0  # grains: an object any wider says nothing more about specks
_PACKED = (0.45, 0.6)  # of the image, from objects that lie apart to those that fill it
_UNEVEN = (
    1.35,
    1.7,
)  # a usual object's area over a small one's, from cells of one size to any shape
_TISSUE = 1 / 8  # of the frame: a larger piece is no cell


class Coverage(NamedTuple):
    """A row for each class in each frame that was taught."""

    classes: Array
    shares: Array  # of the frame
    keys: Array  # of the frame

    def priors(self, values: Array, background: int) -> Array:
        """A weight for each class's probability.

        The learner takes all classes to be equally common, which thickens thin walls between
        packed cells.
        """
        shares = np.array([self.shares[self.classes == value].sum() for value in values]) + 1e-6
        return np.clip(shares / shares[values == background], *_PRIOR_RANGE) ** _PRIOR


class TaughtObjects(NamedTuple):
    """A row for each object that was outlined, or lay under a scribble."""

    classes: Array
    areas: Array  # in grains; volumes in 3-D
    contrasts: Array  # of its tone with that along its rim; 0 if unknown
    layers: Array  # classes of one layer are kinds of one thing, such as of cell or of nucleus
    keys: Array  # as those of examples

    @classmethod
    def none(cls) -> "TaughtObjects":
        whole = np.zeros(0, np.int64)
        return cls(whole, np.zeros(0), np.zeros(0), whole, whole)

    def smoothing(self, ndim: int) -> float:
        """σ for outlines, in grains: less where it would wipe out small objects."""
        areas = [np.median(self.areas[self.classes == value]) for value in set(self.classes)]
        return float(np.clip(min(areas, default=0) ** (1 / ndim) / 12, 0.5, 1.2))

    def rules(self, values: Collection[int], coverage: Coverage, ndim: int) -> ObjectRules:
        """For the objects of these classes together."""
        own = np.isin(self.classes, list(values))
        if not own.any():
            return ObjectRules()
        share = (
            coverage.shares[np.isin(coverage.classes, list(values))].sum() / coverage.shares.sum()
        )
        small, usual = np.quantile(self.areas[own], [0.2, 0.5])
        walled = np.interp(share, _PACKED, (0, 1)) * np.interp(usual / small, _UNEVEN, (0, 1))
        areas = np.minimum(self.areas[own], _LARGEST**ndim)
        return ObjectRules.of(areas, self.contrasts[own], ndim, float(walled))

    def kinds(self, values: Collection[int]) -> list[tuple[int, ...]]:
        """The classes in groups. One object is of just one class of its group."""
        groups: dict[tuple[int, int], list[int]] = {}
        for value in values:
            layers = np.sort(self.layers[self.classes == value])
            layer = layers[len(layers) // 2] if len(layers) else ALONE
            groups.setdefault((layer, value * (layer == ALONE)), []).append(value)
        return [tuple(group) for group in groups.values()]


def coverage_of(described: Described, classes: Array, key: int) -> Coverage:
    """Of a frame whose regions have these classes."""
    values, which = np.unique(classes[1:], return_inverse=True)
    shares = np.bincount(which, described.pixels[1:]) / described.pixels[1:].sum()
    return Coverage(values, shares, np.full(len(values), key))


def wholeness(described: Described, own: Array) -> float:
    """Near 1 if one piece holds most of these regions and spans the frame, as a background does."""
    rows = on_grid(described.rows, coarse_steps(described.sizes))
    pieces, count = scipy.ndimage.label(own.take(rows) & (rows > 0))
    if not count:
        return 0
    cells = np.bincount(pieces.ravel())[1:]
    largest = pieces == cells.argmax() + 1
    extent = largest.any(axis=(0, 1)).mean() * largest.any(axis=(0, 2)).mean()
    return float(cells.max() / cells.sum() * extent)


def scribbled_objects(
    described: Described,
    classes: Array,
    marks: Marks,
    key: int,
    background: int,
    tone_of: Callable[[int, Array], Array],
) -> TaughtObjects:
    """The objects under the scribbles, where the regions have these classes.

    All classes but the background are first taken together. Those that fill most of their objects
    are kinds of one thing. The others, such as nuclei within cells, are then taken together in
    turn. `tone_of` gives a class's tone on a grid of some steps.
    """
    steps = coarse_steps(described.sizes)
    rows = on_grid(described.rows, steps)
    painted = np.where(rows > 0, classes.take(rows), background)
    pixels = np.unravel_index(marks.places, described.rows.shape)
    cells = tuple(
        x[at] for x, at in zip(cells_of(described.rows.shape, steps), pixels, strict=True)
    )
    agreed = painted[cells] == marks.classes
    left = set(marks.classes[agreed].tolist()) - {background}
    others = set(classes[1:].tolist()) - {background}
    tables, layer = [TaughtObjects.none()], 0
    flat = np.zeros(rows.shape, np.float32)
    while left:
        group = others if layer != ALONE else {min(left)}
        chosen = agreed & np.isin(marks.classes, list(left & group))
        pieces = scipy.ndimage.label(np.isin(painted, list(group)))[0]
        touched = np.zeros(pieces.max() + 1, bool)
        touched[pieces[cells][chosen]] = True
        sizes, rules = described.sizes * steps, ObjectRules()
        found = join_parts(divide(touched.take(pieces), flat, sizes, rules), rules)
        labels, done = found.labels, set()
        for value in left & group:
            own = np.flatnonzero(chosen & (marks.classes == value))
            hit, first, counts = np.unique(
                labels[cells][own], return_index=True, return_counts=True
            )
            # A stroke that runs on across a neck does not stand for a part that it only enters.
            piece = pieces[cells][own][first]
            most = np.zeros(len(touched), int)
            np.maximum.at(most, piece, counts)
            widths = found.parts.areas[hit] ** (1 / len(found.parts.sides)) / described.sizes.min()
            is_meant = counts >= np.minimum(most[piece] / 2, widths * 0.7)
            hit, first = hit[is_meant], first[is_meant]
            filled = np.bincount(labels[painted == value], minlength=len(found.owners))[hit]
            whole = found.parts.sums[hit, 0]
            is_cell = np.median(whole) < _TISSUE * rows.size and np.median(filled / whole) > 0.5
            if is_cell or len(group) == 1:
                parts = Parts.of(labels, flat, tone_of(value, steps), sizes)
                keys = key + marks.places[own[first]]
                tables.append(_objects(parts, hit, keys, value, layer if is_cell else ALONE))
                done.add(value)
        left, others = left - done, others - done
        layer = layer + 1 if done and layer != ALONE else ALONE
    return joined(tables)


def outlined_objects(
    outlines: Array, classes: Array, key: int, sizes: Array, tone_of: Callable[[int, Array], Array]
) -> TaughtObjects:
    """`classes` has that of each number, or 0 to leave it out, as is what the frame cuts."""
    places = np.zeros(len(classes), np.int64)
    places[outlines.ravel()] = np.arange(outlines.size)
    tables = [TaughtObjects.none()]
    for value in sorted(set(classes[1:].tolist()) - {0}):
        tone = tone_of(value, np.ones(3, int))
        parts = Parts.of(outlines, np.zeros(outlines.shape, np.float32), tone, sizes)
        own = np.flatnonzero((classes == value) & (parts.areas > 0))
        inner = own[parts.at_frame[own] == 0]
        own = inner if len(inner) else own
        tables.append(_objects(parts, own, key + places[own], value, layer=0))
    return joined(tables)


def _objects(parts: Parts, which: Array, keys: Array, value: int, layer: int) -> TaughtObjects:
    return TaughtObjects(
        classes=np.full(len(which), value),
        areas=parts.areas[which],
        contrasts=parts.contrasts[which],
        layers=np.full(len(which), layer),
        keys=keys,
    )
