"""All that was learnt, and its steps from one frame to classes and to objects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy

from ...core.grid.jit import kernel
from ...core.grid.pool import Pool
from ...core.progress import Progress, ignore, stage
from ...core.typing import Array
from ..features.guides import Tone
from ..features.regions import FrameRegions, guide_means
from ..filters import blur, coarse_steps, on_grid
from ..normalise.exposure import CLEAREST, Exposure
from ..normalise.light import Levels, Light
from ..normalise.spec import FeatureSpec
from ..objects.kinds import kinds_of_objects
from ..objects.splitting import Cues, SplitRules
from ..prepared import Prepared
from . import pixels
from .examples import Group, RegionExamples, rows_of
from .interiors import Interiors
from .joins import ROUGH_RULES, JoinCases, Trials
from .network import Network
from .pixels import PixelExamples
from .regions import RegionLearner, probabilities_of
from .taught_objects import Coverage, TaughtObjects

_PRIOR = 0.3  # the power of a class's area over the background's that weighs its probability
_NOISIER = 3  # times the taught images, from which on the networks have less say
_WHOLE = 0.75  # of a region, which the networks must find to be inside
_SMOOTHING = 1.2  # σ for the regions' outlines, in grains
_COVERED = 0.4  # of a region, for a stroke to decide it


@dataclass(frozen=True, eq=False, kw_only=True)
class Classifier:
    """The part of a `Model` that works on a single frame, as (z, y, x) arrays.

    A rough one has no networks. A draft has one, which has learnt from marks alone. A fine one has
    two, which have learnt from whole objects, and so know where borders and middles lie.
    """

    background: int
    spec: FeatureSpec
    light: Light = field(repr=False)
    region_examples: RegionExamples = field(repr=False)
    region_learner: RegionLearner = field(repr=False)
    coverage: Coverage = field(repr=False)
    taught_objects: TaughtObjects = field(repr=False)
    pixel_examples: PixelExamples = field(repr=False)
    networks: tuple[Network, ...] = field(default=(), repr=False)
    pixel_share: float = field(default=0.0, repr=False)  # the networks' say, beside the regions'
    generosity: float = field(default=0.0, repr=False)  # added to a margin in doubt
    join_cases: JoinCases = field(default_factory=JoinCases.none, repr=False)
    trials: Trials = field(default_factory=Trials.none, repr=False)
    split_rules: tuple[SplitRules, ...] = field(repr=False)  # for each of `groups`

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The values that were taught, ascending."""
        return tuple(np.unique(self.region_examples.classes).tolist())

    @cached_property
    def groups(self) -> list[Group]:
        """All classes but the background."""
        return self.taught_objects.groups([x for x in self.classes if x != self.background])

    @cached_property
    def priors(self) -> Array:
        """A weight for each class. The learners take all classes to be equally common."""
        shares = np.array([self.coverage.share_of([value]) for value in self.classes])
        return (shares / self.coverage.share_of([self.background])) ** _PRIOR

    @property
    def is_fine(self) -> bool:
        return len(self.networks) == 2

    def group_of(self, value: int) -> Group:
        return next((group for group in self.groups if value in group), (value,))

    def rules(self, group: Group) -> SplitRules:
        return self.split_rules[self.groups.index(group)] if group in self.groups else ROUGH_RULES

    def tone(self, group: Group) -> Tone:
        return tone_of(self.region_examples, self.spec, self.background, group)

    def levels_of(
        self, frame: Prepared, whole: Exposure | None = None, pool: Pool | None = None
    ) -> Levels:
        """`whole` is the exposure of a larger image that the frame is a tile of."""
        if whole is None or whole.blank:  # a sample can miss rare objects
            whole = frame.exposure(self.spec, pool)
        return self.light.levels(whole)

    def classify_frame(
        self, frame: Prepared, whole: Exposure | None, pool: Pool, report: Progress = ignore
    ) -> tuple[Array, Array]:
        """Each pixel's class, and its uncertainty."""
        report(0.0)
        levels = self.levels_of(frame, whole, pool)
        if self._say(levels):  # much of the regions' work is serial, so the two go side by side
            frame.guides(self.spec, levels)
            steps = (
                lambda: self.pixel_maps(frame, levels, pool, stage(report, 0.1, 0.8)),
                lambda: frame.regions(self.spec, levels, Pool(max(pool.workers // 2, 1))),
            )
            pool.map(lambda step: step(), steps)
        regions = frame.regions(self.spec, levels, pool, stage(report, 0.8, 0.9))
        probabilities, is_sure = self._probabilities(frame, levels, pool, is_tile=whole is not None)
        report(0.9)
        shape = regions.rows.shape
        winners, best = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        second = np.full(shape, -np.inf, np.float32)
        all_margins = self._margins(frame, levels, probabilities, is_sure, pool)
        for number, margins in enumerate(all_margins, 1):
            _rank(margins.ravel(), number, winners.ravel(), best.ravel(), second.ravel())
        uncertainty = np.clip(1 - (best - second), 0, 1)
        if regions.pixels[0]:
            winners[regions.rows == 0] = uncertainty[regions.rows == 0] = 0
        firsts = [self.background, *(group[0] for group in self.groups)]
        classes = np.array(firsts, np.min_scalar_type(self.classes[-1])).take(winners)
        for number, group in enumerate(self.groups, 1):
            if len(group) > 1 and (mask := winners == number).any():
                of_group = probabilities[np.isin(self.classes, group)]
                rules = self.rules(group)
                cues = self.cues(frame, levels, group, pool, rules)
                kinds, unsure = kinds_of_objects(
                    mask, regions.rows, of_group, cues, regions.sizes, rules
                )
                classes[mask] = np.take(group, kinds)
                uncertainty[mask] = np.maximum(uncertainty[mask], unsure)
        if (usable := frame.read(self.spec).usable) is not None:
            classes[~usable] = 0
        return classes, uncertainty

    def pixel_maps(
        self, frame: Prepared, levels: Levels, pool: Pool, report: Progress = ignore
    ) -> Array:
        """The `pixels.answer` of the networks."""

        def ask() -> tuple[Array, tuple[Network, ...]]:  # while they are kept, their id is theirs
            features = frame.pixel_features(self.spec, levels, keep=not self.is_fine)
            maps = pixels.answer(self.networks, features, len(self.groups), pool, report)
            return maps, self.networks

        return frame.once("pixel maps", (id(self.networks), levels), ask)[0]

    def cues(
        self, frame: Prepared, levels: Levels, group: Group, pool: Pool, rules: SplitRules
    ) -> Cues:
        """What the image says about the objects of a group."""

        def by_tone() -> Cues:
            return cues_of_tone(self.tone(group).of(frame.edges(self.spec, levels).values))

        if not self.networks or group not in self.groups:
            return by_tone()
        maps = self.pixel_maps(frame, levels, pool)
        inside = maps[1 + self.groups.index(group)]
        if self.is_fine:
            is_by_tone = rules.cue_weight and not rules.by_middles
            return Cues(inside, by_tone().tone.clip(0) if is_by_tone else maps[0])
        # A draft knows no middles, but is surest there.
        tone, middle = by_tone()
        odds = scipy.special.logit(inside.clip(1e-6, 1 - 1e-6))
        sure = np.quantile(odds[odds > 0], 0.75) if odds.max() > 0 else 1
        return Cues(tone, (middle + np.clip(1 + odds / np.float32(sure), 0, 3) / 2) / 2)

    def _say(self, levels: Levels) -> float:
        """The networks' share in a frame. Noise that they never saw misleads them most."""
        if levels.empty or levels.full:
            return 0.0
        noisier = np.minimum(self.light.clarity, CLEAREST) * levels.noise / levels.span
        return self.pixel_share / max(noisier.min() / _NOISIER, 1) ** 2

    def _probabilities(
        self, frame: Prepared, levels: Levels, pool: Pool, is_tile: bool
    ) -> tuple[Array, Array]:
        """(classes, regions), and for each region whether that is beyond doubt."""
        values, regions = np.array(self.classes), frame.regions(self.spec, levels, pool)
        opinions = opinions_on(frame, regions, self.region_learner, pool)
        probabilities = probabilities_of(opinions, self.priors)
        found = values[probabilities.argmax(axis=0)]
        if levels.empty:
            sure, is_sure = np.full(len(found), self.background), np.ones(len(found), bool)
        else:
            sure = self._interiors.filled(regions, found, is_tile or levels.full)
            is_sure = (sure != found) | levels.full
        if self._say(levels):  # the networks, too, can miss the inside of a wide object
            steps, maps = coarse_steps(regions.sizes), self.pixel_maps(frame, levels, pool)
            rows, inside = on_grid(regions.rows, steps), on_grid(maps[1:], steps).sum(axis=0)
            has_hole = np.bincount(rows.ravel(), inside.ravel() - _WHOLE, len(found)) < 0
            is_sure |= has_hole & self._interiors.is_at_level(regions, found)
        rows, scribbled = self._scribbled_regions(frame, regions)
        sure[rows], is_sure[rows] = scribbled, True
        sure[0], is_sure[0] = self.background, True
        probabilities[:, is_sure] = values[:, None] == sure[is_sure]
        return probabilities, is_sure

    def _scribbled_regions(self, frame: Prepared, regions: FrameRegions) -> tuple[Array, Array]:
        """With their classes. On a taught frame a stroke holds, whatever the other marks say."""
        places = self.region_examples.keys - frame.key(self.spec)
        is_here = (places >= 0) & (places < regions.rows.size) & ~self.region_examples.outlined
        examples, rows = rows_of(self.region_examples, is_here), regions.rows.take(places[is_here])
        is_covered = examples.pixels >= _COVERED * regions.pixels[rows]
        return rows[is_covered], examples.classes[is_covered]

    def _margins(
        self, frame: Prepared, levels: Levels, probabilities: Array, is_sure: Array, pool: Pool
    ) -> Iterator[Array]:
        """For each group, how much more likely it is than the background at each pixel."""
        regions = frame.regions(self.spec, levels, pool)
        groups, sigmas = [(self.background,), *self.groups], _SMOOTHING / regions.sizes
        totals = np.array([probabilities[np.isin(self.classes, x)].sum(axis=0) for x in groups])
        if say := self._say(levels):
            maps = self.pixel_maps(frame, levels, pool)
            ground = np.maximum(1 - maps[1:].sum(axis=0), 0)
            says = np.where(is_sure, 0, say).astype(np.float32).take(regions.rows)
        for number in range(1, len(groups)):
            margins = blur((totals[number] - totals[0]).take(regions.rows), sigmas)
            shift = np.float32(self.generosity) * (1 - margins**2)
            if say:
                margins += says * (maps[number] - ground - margins)
            margins += shift
            inside = margins > 0
            if len(self.groups) > 1:
                inside = (totals.argmax(axis=0) == number).take(regions.rows)
            frame.edges(self.spec, levels).pull(margins, inside)
            yield blur(margins, 0.6 * sigmas)

    @cached_property
    def _interiors(self) -> Interiors:
        tones = {value: self.tone((value,)) for value in self.classes}
        return Interiors(self.region_examples, self.spec, tones, self.background)


def opinions_on(
    frame: Prepared, regions: FrameRegions, learner: RegionLearner, pool: Pool
) -> Array:
    """`RegionLearner.opinions`, which teaching and the prediction after it both ask for."""

    def ask() -> tuple[Array, FrameRegions, RegionLearner]:  # kept, so that their ids stay theirs
        return learner.opinions(regions.features, pool), regions, learner

    return frame.once("opinions", (id(regions), id(learner)), ask)[0]


def tone_of(examples: RegionExamples, spec: FeatureSpec, background: int, group: Group) -> Tone:
    levels = guide_means(examples.features, spec)
    outside, inside = (
        levels[examples.classes == background],
        levels[np.isin(examples.classes, group)],
    )
    return Tone.between(np.median(outside, axis=0), np.median(inside, axis=0))


def cues_of_tone(tone: Array) -> Cues:
    """Where nothing better is known, an object's middle is where it is clearest."""
    return Cues(tone, np.clip(tone, 0, 1.5))


@kernel
def _rank(margins: Array, number: int, winners: Array, best: Array, second: Array) -> None:
    """Enter one more group's margins into each pixel's winner, its margin and the runner-up's."""
    for i in range(len(margins)):
        winners[i] = number if margins[i] > best[i] else winners[i]
        second[i] = max(second[i], min(margins[i], best[i]))
        best[i] = max(best[i], margins[i])
