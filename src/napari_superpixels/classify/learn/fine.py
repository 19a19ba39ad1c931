"""The second step of teaching: from a rough classifier to one that knows pixels and joins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from ...core.typing import Array
from ..objects.basins import distances
from ..objects.splitting import SplitRules
from .checking import DRAFT, MarkedPixels
from .classifier import Classifier
from .drafting import Completed, complete_frames, exceptional_strokes, without_odd_deletions
from .examples import Group, joined, rows_of
from .joins import FINE_BY_TONE, FINE_RULES, JoinLesson, learn_joins
from .marks import TaughtFrame, not_marked_again, of_other_frames
from .pixel_teaching import teach_networks, without_context
from .pixels import PixelExamples, fit_to_examples
from .regions import DOUBTFUL, balanced, fit_region_learner
from .taught_objects import Coverage

_PIXEL_SHARE = 0.45  # the regions do better on stained and dim images, and the pixels on others
_GENEROSITY = 0.12  # the networks draw objects a little too small
_NO_STROKES = (np.zeros(0, int), np.zeros(0, int))


def refine(
    rough: Classifier,
    frames: Sequence[TaughtFrame],
    marked: MarkedPixels,
    base: Classifier | None,
    pool: Pool,
    report: Progress,
) -> Classifier:
    """`base` is the classifier that is being taught further, if there is one."""
    frames = [without_odd_deletions(rough, taught, pool) for taught in frames]
    older = _older_examples(base or rough, frames)
    draft, exceptions = rough, {}
    if not all(taught.is_complete for taught in frames):
        exceptions = exceptional_strokes(rough.region_examples, frames)
        draft = _draft(rough, marked, older, exceptions, pool, stage(report, 0, 0.05))
    completed, objects = complete_frames(draft, frames, exceptions, pool, stage(report, 0.05, 0.25))
    older_trials = of_other_frames((base or rough).trials, frames)
    older_frames = len(np.unique(older_trials.keys))
    networks, examples = teach_networks(
        rough, frames, completed, older, older_frames, pool, stage(report, 0.25, 0.7)
    )
    coverage = joined([of_other_frames(rough.coverage, frames), *map(_coverage, frames, completed)])
    # The networks have no say about images that taught a model before it had any.
    seen_share = (older_frames + len(frames)) / len(np.unique(coverage.keys))
    rules = [objects.rules(group, coverage, rough.spec.ndim, FINE_RULES) for group in rough.groups]
    fine = replace(
        rough,
        coverage=coverage,
        taught_objects=objects,
        networks=networks,
        pixel_examples=examples,
        generosity=_GENEROSITY,
        pixel_share=_PIXEL_SHARE * min(seen_share, 1),
        split_rules=tuple(rules),
        join_cases=of_other_frames((base or rough).join_cases, frames),
        trials=older_trials,
    )
    return _with_joins(fine, frames, completed, pool, stage(report, 0.8, 1))


def _older_examples(base: Classifier, frames: Sequence[TaughtFrame]) -> PixelExamples:
    """A frame that is taught again is guessed again, and keeps what was marked on it."""
    examples = not_marked_again(base.pixel_examples, frames)
    guessed = of_other_frames(rows_of(examples, examples.guessed), frames)
    return joined([rows_of(examples, ~examples.guessed), guessed])


def _draft(
    rough: Classifier,
    marked: MarkedPixels,
    older: PixelExamples,
    exceptions: Mapping[TaughtFrame, Array],
    pool: Pool,
    report: Progress,
) -> Classifier:
    """From the marks alone. The exceptional strokes count for less."""
    older = without_context(rows_of(older, ~older.guessed), rough)
    examples, regions = joined([marked.examples(), older]), rough.region_examples
    if set(examples.classes.tolist()) != set(rough.classes):
        return rough
    doubtful = np.concatenate(
        [x.key + x.scribbles.places[np.isin(x.strokes, exceptions[x])] for x in exceptions]
    )
    weights = np.where(np.isin(examples.keys, doubtful), DOUBTFUL, 1)
    weights = balanced(weights, np.searchsorted(rough.classes, examples.classes))
    priors = rough.priors[np.searchsorted(rough.classes, examples.classes)]
    network = fit_to_examples(
        examples, rough.groups, DRAFT, report, weights * priors / priors.mean()
    )
    learner = rough.region_learner
    if len(doubtful):
        learner = fit_region_learner(regions, pool, np.isin(regions.keys, doubtful))
    return replace(
        rough,
        region_learner=learner,
        networks=(network,),
        pixel_share=_PIXEL_SHARE,
        generosity=_GENEROSITY,
    )


def _coverage(taught: TaughtFrame, known: Completed) -> Coverage:
    values, counts = np.unique(known.classes, return_counts=True)
    return Coverage(values, counts / counts.sum(), np.full(len(values), taught.key))


def _with_joins(
    fine: Classifier,
    frames: Sequence[TaughtFrame],
    completed: Sequence[Completed],
    pool: Pool,
    report: Progress,
) -> Classifier:
    """With rules for splitting that suit the classes which it gives the taught frames."""
    found = []
    for done, taught in enumerate(frames):
        report(0.7 * done / len(frames))
        found.append(fine.classify_frame(taught.frame, None, pool)[0])

    def lessons(group: Group, rules: SplitRules) -> Iterator[JoinLesson]:
        for taught, classes, known in zip(frames, found, completed, strict=True):
            report(0.7)
            frame, sizes = taught.frame, taught.frame.sizes(fine.spec)
            yield JoinLesson(
                distances(np.isin(classes, group), sizes),
                fine.cues(frame, fine.levels_of(frame), group, pool, rules),
                sizes,
                known.strokes.get(group, _NO_STROKES),
                known.objects * np.isin(known.classes, group),
                taught.key,
            )

    cases, trials, split_rules = fine.join_cases, fine.trials, []
    for group, rules in zip(fine.groups, fine.split_rules, strict=True):
        by_tone = fine.taught_objects.rules(group, fine.coverage, fine.spec.ndim, FINE_BY_TONE)
        defaults = rules, by_tone
        rules, cases, trials = learn_joins(partial(lessons, group), defaults, group, cases, trials)
        split_rules.append(rules)
    return replace(fine, join_cases=cases, trials=trials, split_rules=tuple(split_rules))
