"""Asks the learners about marks that they did not learn from.

The marks are dealt into three parts. Each part is answered by learners that saw only the other two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress
from ...core.typing import Array
from .classifier import Classifier
from .examples import joined, rows_of
from .marks import TaughtFrame
from .network import Schedule
from .pixels import UNKNOWN, PixelExamples, fit_to_examples
from .regions import balanced, fit_region_learner, probabilities_of
from .sampling import draw_sample

DRAFT = Schedule(steps=500, decay=1e-2, noise=1.0)
_FROM_OUTLINES = Schedule(steps=800, decay=1e-3, noise=0.4)

_PARTS = 3
_BLOCK = 64  # grains: outlines are dealt in squares of this side, and scribbles by the stroke
_ROWS = 30_000


class MarkedPixels(NamedTuple):
    """A row for each pixel in a sample of the marked ones."""

    features: Array  # of the pixel
    region_features: Array
    classes: Array
    pixels: Array  # that it stands for
    strokes: Array  # its stroke's number in its frame; 0 if it is marked by an outline
    parts: Array
    keys: Array

    def examples(self) -> PixelExamples:
        middles, guessed = np.full(len(self.keys), UNKNOWN), np.zeros(len(self.keys), bool)
        return PixelExamples(self.features, self.classes, middles, guessed, self.keys)


class HeldOut(NamedTuple):
    """The chances of each group at the `MarkedPixels`; NaN where the other parts lack a class."""

    by_regions: Array  # (groups, rows)
    by_pixels: Array

    def mixed(self, pixel_share: float) -> Array:
        return self.by_regions + pixel_share * (self.by_pixels - self.by_regions)


def marked_pixels(rough: Classifier, frames: Sequence[TaughtFrame], pool: Pool) -> MarkedPixels:
    tables = []
    for taught in frames:
        frame, levels = taught.frame, rough.levels_of(taught.frame)
        places, classes, pixels = draw_sample(
            taught, taught.marks, rough.background, _ROWS // len(frames)
        )
        regions = frame.regions(rough.spec, levels, pool)
        table = MarkedPixels(
            frame.pixel_features(rough.spec, levels).at(places),
            regions.features[regions.rows.take(places)],
            classes,
            pixels,
            taught.stroke_at(places),
            _parts_at(taught, places),
            taught.key + places,
        )
        tables.append(rows_of(table, np.isin(classes, rough.classes)))
    return joined(tables)


def hold_out(
    rough: Classifier,
    frames: Sequence[TaughtFrame],
    marked: MarkedPixels,
    pool: Pool,
    report: Progress,
) -> HeldOut:
    examples, groups = rough.region_examples, rough.groups
    parts = np.full(len(examples.keys), -1)  # those of earlier images always teach
    for taught in frames:
        held = taught.holds(examples.keys)
        parts[held] = _parts_at(taught, examples.keys[held] - taught.key)
    found = HeldOut(*np.full((2, len(groups), len(marked.keys)), np.nan, np.float32))

    def ask(part: int) -> None:
        teaching, asked = rows_of(examples, parts != part), marked.parts == part
        others = rows_of(marked, ~asked)
        if not asked.any() or set(teaching.classes.tolist()) != set(rough.classes):
            return
        opinions = fit_region_learner(teaching, Pool(1)).opinions(
            marked.region_features[asked], Pool(1)
        )
        by_class = probabilities_of(opinions, rough.priors)
        by_group = [by_class[np.isin(rough.classes, group)].sum(axis=0) for group in groups]
        found.by_regions[:, asked] = found.by_pixels[:, asked] = by_group
        if set(others.classes.tolist()) == set(marked.classes.tolist()) == set(rough.classes):
            schedule = DRAFT if others.strokes.all() else _FROM_OUTLINES
            weights = _stroke_weights(others.classes, others.strokes > 0)
            network = fit_to_examples(others.examples(), groups, schedule, unmoving, weights)
            found.by_pixels[:, asked] = network.of_rows(marked.features[asked])[1 : 1 + len(groups)]

    def unmoving(_: float) -> None:  # so that it can be cancelled
        report(0)

    pool.map(ask, range(_PARTS))
    return found


def _stroke_weights(classes: Array, is_scribbled: Array) -> Array:
    """How much was scribbled of a class says nothing about how common it is."""
    weights = np.ones(len(classes), np.float32)
    if is_scribbled.any():
        numbers = np.unique(classes[is_scribbled], return_inverse=True)[1]
        weights[is_scribbled] = balanced(weights[is_scribbled], numbers)
    return weights


def _parts_at(taught: TaughtFrame, places: Array) -> Array:
    _, y, x = np.unravel_index(places, taught.shape)
    sides = np.minimum(_BLOCK / taught.frame.sizes(taught.spec), np.array(taught.shape) / _PARTS)
    blocks, strokes = (y // sides[1] + x // sides[2]).astype(int), taught.stroke_at(places)
    return np.where(strokes > 0, strokes, blocks) % _PARTS
