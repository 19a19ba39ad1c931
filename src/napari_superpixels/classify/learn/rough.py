"""The first, quick step of teaching: the light, the background, and a learner for regions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from ...core.typing import Array
from ..features.pixels import pixel_feature_count
from ..features.regions import FrameRegions
from ..filters import EVERY_PIXEL, on_grid
from ..normalise.brightness import Brightness, Marked, measure_brightness
from ..normalise.light import Levels, Light
from ..normalise.spec import FeatureSpec
from ..objects.parts import Parts
from ..objects.splitting import Cues
from ..prepared import Prepared
from .classifier import Classifier, cues_of_tone, opinions_on, tone_of
from .examples import Group, RegionExamples, joined
from .joins import ROUGH_RULES
from .marks import TaughtFrame, not_marked_again, of_other_frames
from .pixels import PixelExamples, context_count
from .regions import RegionLearner, fit_region_learner, probabilities_of
from .taught_objects import (
    TaughtObjects,
    coverage_of,
    scribbled_objects,
    surrounding,
)

_PLAINLY = 3.0  # crowded objects merge into one piece, which looks like a background

RegionsByFrame = dict[TaughtFrame, FrameRegions]


class RoughFitting:
    """One teaching: on frames that `spec` describes, and on top of `base` if there is one."""

    def __init__(
        self, frames: Sequence[Prepared], spec: FeatureSpec, base: Classifier | None, pool: Pool
    ) -> None:
        self.spec, self._base, self._pool = spec, base, pool
        rows = [[channel.clarity for channel in x.exposure(spec).channels] for x in frames]
        clarity = np.min(rows + ([base.light.clarity] if base else []), axis=0)
        self._unsorted = Light(clarity, Brightness.none(len(clarity)))
        self._learnt: tuple[RegionExamples, RegionLearner] | None = None

    def regions_alone(self, frame: Prepared, report: Progress) -> FrameRegions:
        """By its own levels, as it is before anything is known about the classes."""
        levels = self._unsorted.levels(frame.exposure(self.spec))
        return frame.regions(self.spec, levels, self._pool, report)

    def background(self, frames: Sequence[TaughtFrame], among: list[int], report: Progress) -> int:
        """The last of these classes, unless another one plainly surrounds it."""
        by_frame = _in_turn(frames, self.regions_alone, report)
        examples = self._examples(by_frame)
        values, learner = np.unique(examples.classes), self._learner(examples)
        scores = np.zeros(len(values))
        for taught, regions in by_frame.items():
            winners = self._winners(taught, regions, learner)
            scores += [surrounding(regions, winners == i) for i in range(len(values))]
        scores[~np.isin(values, among)] = -1
        scores[values == max(among)] *= _PLAINLY
        return int(values[::-1][scores[::-1].argmax()])

    def classifier(
        self, frames: Sequence[TaughtFrame], background: int, report: Progress
    ) -> Classifier:
        spec, base, light = self.spec, self._base, self._light(frames, background)

        def regions_of(frame: Prepared, part: Progress) -> FrameRegions:
            return frame.regions(spec, light.levels(frame.exposure(spec)), self._pool, part)

        by_frame = _in_turn(frames, regions_of, stage(report, 0, 0.8))
        examples = self._examples(by_frame)
        if background not in examples.classes:
            raise ValueError(
                "nothing is marked as background: scribble on some, or give outlined=True for an "
                "image whose objects are all outlined"
            )
        values, learner = np.unique(examples.classes), self._learner(examples)
        coverages = [of_other_frames(base.coverage, frames)] if base else []
        objects = base.taught_objects if base else TaughtObjects.none()
        for taught, regions in by_frame.items():
            report(0.9)
            classes = values[self._winners(taught, regions, learner)]
            coverages.append(coverage_of(regions, classes, taught.key))
            levels = light.levels(taught.frame.exposure(spec))
            cues_of = partial(self._cues, taught.frame, levels, examples, background)
            scribbled = scribbled_objects(taught, regions, classes, background, cues_of)
            outlined = _outlined_objects(taught, values, cues_of)
            objects = objects.renewed(taught, joined([scribbled, outlined]))
        coverage = joined(coverages)
        groups = objects.groups(values[values != background].tolist())
        return Classifier(
            background=background,
            spec=spec,
            light=light,
            region_examples=examples,
            region_learner=learner,
            coverage=coverage,
            taught_objects=objects,
            pixel_examples=PixelExamples.none(pixel_feature_count(spec) + context_count(spec.ndim)),
            split_rules=tuple(
                objects.rules(group, coverage, spec.ndim, ROUGH_RULES) for group in groups
            ),
        )

    def _light(self, frames: Sequence[TaughtFrame], background: int) -> Light:
        base, spec = self._base, self.spec
        if base and not len(base.light.taught.classes):  # its examples are all by their own levels
            return self._unsorted
        marked = [Marked(x.key, x.frame.relief(spec), *x.marks) for x in frames]
        before = base.light.taught if base else self._unsorted.taught
        taught = measure_brightness(marked, before, background)
        return Light(self._unsorted.clarity, taught, background, spec.colour, spec.depth)

    def _examples(self, by_frame: RegionsByFrame) -> RegionExamples:
        tables = [taught.examples(regions) for taught, regions in by_frame.items()]
        if self._base:
            tables.insert(0, not_marked_again(self._base.region_examples, list(by_frame)))
        return joined(tables)

    def _learner(self, examples: RegionExamples) -> RegionLearner:
        if not (self._learnt and all(map(np.array_equal, examples, self._learnt[0]))):
            self._learnt = examples, fit_region_learner(examples, self._pool)
        return self._learnt[1]

    def _winners(self, taught: TaughtFrame, regions: FrameRegions, learner: RegionLearner) -> Array:
        opinions = opinions_on(taught.frame, regions, learner, self._pool)
        return probabilities_of(opinions).argmax(axis=0)

    def _cues(
        self,
        frame: Prepared,
        levels: Levels,
        examples: RegionExamples,
        background: int,
        group: Group,
        steps: Array,
    ) -> Cues:
        guides = on_grid(frame.edges(self.spec, levels).values, steps)
        return cues_of_tone(tone_of(examples, self.spec, background, group).of(guides))


def _outlined_objects(
    taught: TaughtFrame, values: Array, cues_of: Callable[[Group, Array], Cues]
) -> TaughtObjects:
    tables = [TaughtObjects.none()]
    if outlines := taught.outlines:
        for value in np.intersect1d(outlines.classes[1:], values).tolist():
            tone = cues_of((value,), EVERY_PIXEL).tone
            parts = Parts.of(outlines.objects, tone, tone, taught.frame.sizes(taught.spec))
            numbers = np.flatnonzero(outlines.classes == value)
            tables.append(TaughtObjects.of(parts, numbers, value, 0, taught.key))
    return joined(tables)


def _in_turn(
    frames: Sequence[TaughtFrame],
    regions_of: Callable[[Prepared, Progress], FrameRegions],
    report: Progress,
) -> RegionsByFrame:
    count = len(frames)
    return {
        taught: regions_of(taught.frame, stage(report, done / count, (done + 1) / count))
        for done, taught in enumerate(frames)
    }
