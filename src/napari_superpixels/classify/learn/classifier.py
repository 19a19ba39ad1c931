"""All that was learnt, and its steps from one frame to classes and to objects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, ignore, stage
from ...core.typing import Array
from ..features.description import Described, guide_means
from ..features.exposure import Exposure
from ..features.filters import blur
from ..features.guides import Guides, Tone
from ..features.light import Levels, Light
from ..features.spec import FeatureSpec
from ..objects.rules import ObjectRules
from ..prepared import Prepared
from .doubt import TaughtMeasures, TaughtRegions
from .evidence import Evidence
from .examples import Examples
from .interiors import Interiors
from .learner import Learner, probabilities_of
from .pixel_classes import border_measures, plain_lead, rank, taught_lead
from .sorting import sorted_whole
from .taught_objects import Coverage, TaughtObjects


class Lead(NamedTuple):
    """How far a group of classes leads the background at each pixel, by the plain rule."""

    group: tuple[int, ...]
    plain: Array
    measures: Iterator[Array]  # what outlines add to it, computed when it is asked for


@dataclass(frozen=True, eq=False, kw_only=True)
class Classifier:
    """The part of a `Model` that works on a single frame, as (z, y, x) arrays."""

    background: int
    spec: FeatureSpec
    light: Light = field(repr=False)
    examples: Examples = field(repr=False)
    learner: Learner = field(repr=False)
    coverage: Coverage = field(repr=False)
    taught_objects: TaughtObjects = field(repr=False)
    taught_measures: TaughtMeasures = field(repr=False)
    taught_regions: TaughtRegions = field(repr=False)
    borders: Evidence = field(repr=False)
    joins: Evidence = field(repr=False)
    reals: Evidence = field(repr=False)

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The values that were taught, ascending."""
        return tuple(np.unique(self.examples.classes).tolist())

    @cached_property
    def kinds(self) -> list[tuple[int, ...]]:
        """All classes but the background, in groups of those that are kinds of one thing."""
        return self.taught_objects.kinds([x for x in self.classes if x != self.background])

    @cached_property
    def tones(self) -> dict[int, Tone]:
        return tones_of(self.examples, self.spec, self.background)

    def rules(self, value: int) -> ObjectRules:
        """For the objects of one class."""
        row = self.classes.index(value)
        rules = self.taught_objects.rules([value], self.coverage, self.spec.ndim)
        return rules._replace(joins=self.joins.weights[row], reals=self.reals.weights[row])

    def levels_of(self, frame: Prepared, whole: Exposure | None = None) -> Levels:
        """`whole` is the exposure of a larger image that the frame is a tile of."""
        is_alone = whole is None or whole.blank  # a sample can miss rare objects
        return self.light.levels(frame.exposure(self.spec) if is_alone or not whole else whole)

    def classify_frame(
        self, frame: Prepared, whole: Exposure | None, pool: Pool, report: Progress = ignore
    ) -> tuple[Array, Array]:
        """Each pixel's class, and its uncertainty."""
        report(0.0)
        levels = self.levels_of(frame, whole)
        described = frame.described(self.spec, levels, pool, stage(report, 0.1, 0.7))
        probabilities = self.probabilities(frame, levels, pool, is_tile=whole is not None)
        report(0.8)
        shape, calm = described.rows.shape, 0.6 * self._smoothing / described.sizes
        winners, best = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        second = np.full(shape, -np.inf, np.float32)
        leads = self.leads(described, frame.guides(self.spec, levels), probabilities)
        for number, (group, lead, measures) in enumerate(leads, 1):
            weights = self.borders.weights[self.classes.index(group[0])]
            own = taught_lead(lead, measures, weights) if weights.any() else lead
            rank(blur(own, calm), number, winners, best, second)
        uncertainty = np.clip(1 - (best - second), 0, 1)
        if described.pixels[0]:
            winners[described.rows == 0] = uncertainty[described.rows == 0] = 0
        firsts = [self.background, *(group[0] for group in self.kinds)]
        classes = np.array(firsts, np.min_scalar_type(self.classes[-1])).take(winners)
        for number, group in enumerate(self.kinds, 1):
            if len(group) > 1 and (mask := winners == number).any():
                rules = self.taught_objects.rules(group, self.coverage, self.spec.ndim)
                own = probabilities[np.isin(self.classes, group)]
                kinds, doubt = sorted_whole(mask, described, own, rules)
                classes[mask] = np.take(group, kinds)
                uncertainty[mask] = np.maximum(uncertainty[mask], doubt)
        if described.usable is not None:
            classes[~described.usable] = 0
        return classes, uncertainty

    def probabilities(
        self, frame: Prepared, levels: Levels, pool: Pool, is_tile: bool = False
    ) -> Array:
        """(classes, regions)."""
        values, described = np.array(self.classes), frame.described(self.spec, levels, pool)
        priors = self.coverage.priors(values, self.background)
        opinions = opinions_on(frame, described, self.learner, pool)
        probabilities = probabilities_of(opinions, priors)
        found = values[probabilities.argmax(axis=0)]
        if levels.empty:
            sure = np.full(len(found), self.background)
            return (values[:, None] == sure).astype(np.float32)
        sure = self._interiors.filled(described, found, self.background, is_tile or levels.full)
        changed, sure[0] = sure != found, self.background
        changed[0] = True
        probabilities[:, changed] = values[:, None] == sure[changed]
        return probabilities

    def leads(self, described: Described, guides: Guides, probabilities: Array) -> Iterator[Lead]:
        """One for each of `kinds`."""
        rows, sigmas = described.rows, self._smoothing / described.sizes
        groups = [(self.background,), *self.kinds]
        totals = np.array([probabilities[np.isin(self.classes, x)].sum(axis=0) for x in groups])
        winners, ground = totals.argmax(axis=0), blur(totals[0].take(rows), sigmas)
        for number, group in enumerate(self.kinds, 1):
            is_only = len(self.kinds) == 1
            shares = 1 - ground if is_only else blur(totals[number].take(rows), sigmas)
            lead = plain_lead(guides, (winners == number).take(rows), shares, ground)
            yield Lead(group, lead, self._measures(group, guides, shares, lead))

    def _measures(
        self, group: tuple[int, ...], guides: Guides, shares: Array, lead: Array
    ) -> Iterator[Array]:
        tone = tones_of(self.examples, self.spec, self.background, group)[group[0]]
        yield from border_measures(tone.of(guides.values), shares, lead, guides.sizes)

    @cached_property
    def _smoothing(self) -> float:
        return self.taught_objects.smoothing(self.spec.ndim)

    @cached_property
    def _interiors(self) -> Interiors:
        return Interiors(self.examples, self.spec, self.tones)


def opinions_on(frame: Prepared, described: Described, learner: Learner, pool: Pool) -> Array:
    """`Learner.opinions`, which teaching and the prediction after it both ask for."""

    def ask() -> tuple[Array, Described, Learner]:  # while they are kept, their ids are theirs
        return learner.opinions(described.features, pool), described, learner

    return frame.once("opinions", (id(described), id(learner)), ask)[0]


def tones_of(
    examples: Examples, spec: FeatureSpec, background: int, together: tuple[int, ...] = ()
) -> dict[int, Tone]:
    """For each class. Those `together` share one."""
    levels = guide_means(examples.features, spec)
    groups = {x: together if x in together else (x,) for x in np.unique(examples.classes).tolist()}
    medians = {x: np.median(levels[np.isin(examples.classes, own)], 0) for x, own in groups.items()}
    return {value: Tone.between(medians[background], own) for value, own in medians.items()}
