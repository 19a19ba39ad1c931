"""Fits a classifier to marked frames, step by step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from ...core.typing import Array
from ..features.brightness import Brightness, Marked, measure_brightness
from ..features.description import Described
from ..features.filters import on_grid
from ..features.guides import Tone
from ..features.light import Levels, Light
from ..features.spec import FeatureSpec, as_volume
from ..objects.splitting import divide
from ..prepared import Prepared
from .answers import border_cases, object_cases
from .classifier import Classifier, opinions_on, tones_of
from .doubt import remembered
from .evidence import QUESTIONS, Cases, Evidence
from .examples import Examples, Table, joined, rows_of
from .learner import Learner, fit_learner, probabilities_of
from .taught_frame import TaughtFrame
from .taught_objects import coverage_of, outlined_objects, scribbled_objects, wholeness

Descriptions = dict[TaughtFrame, Described]


class Fitting:
    """One teaching: on frames that `spec` describes, and on top of `base` if there is one."""

    def __init__(
        self, frames: Sequence[Prepared], spec: FeatureSpec, base: Classifier | None, pool: Pool
    ) -> None:
        self.spec, self._base, self._pool = spec, base, pool
        rows = [[seen.clarity for seen in frame.exposure(spec).channels] for frame in frames]
        clarity = np.min(rows + ([base.light.clarity] if base else []), axis=0)
        self._unsorted = Light(clarity, Brightness.none(len(clarity)))
        self._learnt: tuple[Examples, Learner] | None = None

    def described_alone(self, frame: Prepared, report: Progress) -> Described:
        """By its own levels, as it is before anything is known about the classes."""
        levels = self._unsorted.levels(frame.exposure(self.spec))
        return frame.described(self.spec, levels, self._pool, report)

    def background(self, frames: Sequence[TaughtFrame], among: list[int], report: Progress) -> int:
        """That of these classes which surrounds the others; the highest of those that tie."""
        described = _in_turn(frames, self.described_alone, report)
        examples = self._examples(described)
        values, learner = np.unique(examples.classes), self._learner(examples)
        scores = np.zeros(len(values))
        for taught, own in described.items():
            winners = self._winners(taught, own, learner)
            scores += [wholeness(own, winners == i) for i in range(len(values))]
        scores[~np.isin(values, among)] = -1
        return int(values[::-1][scores[::-1].argmax()])

    def classifier(
        self, frames: Sequence[TaughtFrame], background: int, report: Progress
    ) -> Classifier:
        """From what was drawn; then again with any corrections; then the rules for objects."""
        spec, pool, light = self.spec, self._pool, self._light(frames, background)

        def describe(frame: Prepared, part: Progress) -> Described:
            return frame.described(spec, light.levels(frame.exposure(spec)), pool, part)

        described = _in_turn(frames, describe, stage(report, 0, 0.7))
        examples = self._examples(described)
        learn = partial(self._plain_classifier, described, light, background)
        if corrected := [taught for taught in frames if taught.is_corrected]:
            can_learn = background in examples.classes and len(set(examples.classes)) > 1
            before = learn(examples) if can_learn else None
            more = (x.corrected_examples(described[x], before, pool) for x in corrected)
            examples = joined([examples, *more])
        report(0.8)
        return self._with_outlines(learn(examples), frames, stage(report, 0.85, 1))

    def _light(self, frames: Sequence[TaughtFrame], background: int) -> Light:
        base, spec = self._base, self.spec
        if base and not len(base.light.taught.classes):  # its examples are all by their own levels
            return self._unsorted
        marked = [Marked(x.key, x.frame.relief(spec), *x.marks) for x in frames]
        before = base.light.taught if base else self._unsorted.taught
        taught = measure_brightness(marked, before, background)
        return Light(self._unsorted.clarity, taught, background, spec.colour, spec.depth)

    def _examples(self, described: Descriptions) -> Examples:
        before = [_not_renewed(self._base.examples, list(described))] if self._base else []
        return joined([*before, *(taught.examples(own) for taught, own in described.items())])

    def _learner(self, examples: Examples) -> Learner:
        if not (self._learnt and all(map(np.array_equal, examples, self._learnt[0]))):
            self._learnt = examples, fit_learner(examples, self._pool)
        return self._learnt[1]

    def _plain_classifier(
        self, described: Descriptions, light: Light, background: int, examples: Examples
    ) -> Classifier:
        """One whose borders and objects follow the plain rules."""
        if background not in examples.classes:
            raise ValueError(
                "nothing is marked as background: scribble on some, or give outlined=True for an "
                "image whose objects are all outlined"
            )
        spec, base, learner = self.spec, self._base, self._learner(examples)
        values, tones = np.unique(examples.classes), tones_of(examples, spec, background)
        objects = [_not_renewed(base.taught_objects, list(described))] if base else []
        by_frame: list[tuple[Any, ...]] = []
        for taught, own in described.items():
            key, levels = taught.key, light.levels(taught.frame.exposure(spec))
            classes = values[self._winners(taught, own, learner)]
            tone_of = partial(self._tone, taught.frame, levels, tones)
            objects += [scribbled_objects(own, classes, taught.scribbles, key, background, tone_of)]
            if outlines := taught.outlines:
                counts = outlines.drawn(own.sizes) & np.isin(outlines.classes, values)
                kinds = np.where(counts, outlines.classes, 0)
                objects += [outlined_objects(outlines.objects, kinds, key, own.sizes, tone_of)]
            appearance = taught.frame.appearance(spec, levels, self._pool)
            by_frame.append((coverage_of(own, classes, key), *remembered(appearance, key)))
        if base:
            keys = [taught.key for taught in described]
            old = base.coverage, base.taught_measures, base.taught_regions
            by_frame.insert(0, tuple(rows_of(x, ~np.isin(x.keys, keys)) for x in old))
        coverage, measures, regions = map(joined, zip(*by_frame, strict=True))
        return Classifier(
            background=background,
            spec=spec,
            light=light,
            examples=examples,
            learner=learner,
            coverage=coverage,
            taught_objects=joined(objects),
            taught_measures=measures,
            taught_regions=regions,
            **{question: Evidence.none(question, len(values)) for question in QUESTIONS},
        )

    def _winners(self, taught: TaughtFrame, described: Described, learner: Learner) -> Array:
        opinions = opinions_on(taught.frame, described, learner, self._pool)
        return probabilities_of(opinions).argmax(axis=0)

    def _tone(
        self, frame: Prepared, levels: Levels, tones: dict[int, Tone], value: int, steps: Array
    ) -> Array:
        return tones[value].of(on_grid(frame.guides(self.spec, levels).values, steps))

    def _with_outlines(
        self, classifier: Classifier, frames: Sequence[TaughtFrame], report: Progress
    ) -> Classifier:
        """Borders are learnt first, as the objects are then made of the classes that they give."""
        spec, pool = self.spec, self._pool
        outlined = [(taught.frame, taught.outlines) for taught in frames if taught.outlines]

        def learnt(question: str, new: list[Cases]) -> Evidence:
            old = Cases.none(QUESTIONS[question].measures)
            if self._base:
                old = _not_renewed(getattr(self._base, question).cases, frames)
            return Evidence.of(question, joined([old, *new]), classifier.classes, classifier.kinds)

        borders = []
        for frame, outlines in outlined:
            report(0.0)
            levels = classifier.levels_of(frame)
            described, guides = frame.described(spec, levels, pool), frame.guides(spec, levels)
            if outlines.traced(guides.sizes)[1:].any():
                probabilities = classifier.probabilities(frame, levels, pool)
                leads = classifier.leads(described, guides, probabilities)
                borders += [border_cases(outlines, lead, guides.sizes) for lead in leads]
        classifier = replace(classifier, borders=learnt("borders", borders))
        joins, reals = [], []
        for frame, outlines in outlined:
            report(0.5)
            classes = as_volume(classifier.classify_frame(frame, None, pool)[0])
            guides = frame.guides(spec, classifier.levels_of(frame))
            for value in set(classifier.classes) - {classifier.background}:
                tone, rules = classifier.tones[value].of(guides.values), classifier.rules(value)
                pieces = divide(classes == value, tone, guides.sizes, rules)
                cases = object_cases(outlines, value, pieces, rules)
                joins.append(cases[0])
                reals.append(cases[1])
        return replace(classifier, joins=learnt("joins", joins), reals=learnt("reals", reals))


def _in_turn(
    frames: Sequence[TaughtFrame],
    describe: Callable[[Prepared, Progress], Described],
    report: Progress,
) -> Descriptions:
    return {
        taught: describe(taught.frame, stage(report, done / len(frames), (done + 1) / len(frames)))
        for done, taught in enumerate(frames)
    }


def _not_renewed(table: Table, frames: Sequence[TaughtFrame]) -> Table:
    """The older rows whose place is not marked again, so that nothing counts twice."""
    keys = table[-1]
    return rows_of(table, ~np.any([0 * keys, *(frame.renews(keys) for frame in frames)], axis=0))
