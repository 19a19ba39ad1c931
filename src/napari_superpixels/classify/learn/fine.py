"""The second step of teaching: from a rough classifier to one that knows pixels and joins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from ...core.typing import Array
from ..features.pixels import pixel_feature_count
from ..objects.basins import distances
from . import pixels
from .checking import DRAFT, MarkedPixels
from .classifier import Classifier
from .drafting import Completed, complete_frames, exceptional_strokes, is_complete
from .examples import Marks, RegionExamples, joined, rows_of
from .joins import (
    FINE_RULES,
    FINE_SETTINGS,
    Setting,
    Trials,
    best_setting,
    fit_joins,
    join_cases,
    try_settings,
)
from .marks import TaughtFrame, not_marked_again, of_other_frames
from .network import Network, Schedule
from .pixels import UNKNOWN, PixelExamples, fit_to_examples, middles_of
from .regions import DOUBTFUL, balanced, fit_region_learner
from .sampling import draw_sample
from .taught_objects import Coverage

_FIRST, _SECOND = Schedule(2000, decay=1e-3, noise=0.4), Schedule(2500, decay=3e-4, noise=0.3)
_ROWS = 100_000  # pixels that teach the networks
_KEPT_ROWS = 20_000  # of those, for teaching further
_NEW_IMAGE_BIAS = (
    1.0  # of a join: the networks see more false dips in a new image than in a taught one
)
_GENEROSITY = 0.12  # the networks draw objects a little too small
_NO_STROKES = (np.zeros(0, int), np.zeros(0, int))
_PIXEL_SHARE = 0.45  # the regions do better on stained and dim images, and the pixels on others


def refine(
    rough: Classifier,
    frames: Sequence[TaughtFrame],
    marked: MarkedPixels,
    base: Classifier | None,
    pool: Pool,
    report: Progress,
) -> Classifier:
    """`base` is the classifier that is being taught further, if there is one."""
    older = _older_examples(base or rough, frames)
    draft, exceptions = rough, {}
    if not all(map(is_complete, frames)):
        exceptions = exceptional_strokes(rough.region_examples, frames)
        draft = _draft(rough, marked, older, exceptions, pool, stage(report, 0, 0.05))
    completed, objects = complete_frames(draft, frames, exceptions, pool, stage(report, 0.05, 0.25))
    older_trials = of_other_frames((base or rough).trials, frames)
    older_frames = len(np.unique(older_trials.keys))
    networks, examples = _networks(
        rough, frames, completed, older, older_frames, pool, stage(report, 0.25, 0.7)
    )
    coverage = joined([of_other_frames(rough.coverage, frames), *map(_coverage, frames, completed)])
    # The networks have no say about images that taught a model before it had any.
    seen_share = (older_frames + len(frames)) / len(np.unique(coverage.keys))
    rules = [objects.rules(group, coverage, rough.spec.ndim, FINE_RULES) for group in rough.groups]
    fine = replace(
        _with_guessed_regions(rough, frames, completed, base, pool),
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
    older = _without_context(rows_of(older, ~older.guessed), rough)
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


def _networks(
    rough: Classifier,
    frames: Sequence[TaughtFrame],
    completed: Sequence[Completed],
    older: PixelExamples,
    older_frames: int,
    pool: Pool,
    report: Progress,
) -> tuple[tuple[Network, ...], PixelExamples]:
    """The two networks, and the examples that are kept of those that taught them."""
    spec, groups, rng = rough.spec, rough.groups, np.random.default_rng(0)
    features = [x.frame.pixel_features(spec, rough.levels_of(x.frame)) for x in frames]
    tables = []
    for taught, known, of_frame in zip(frames, completed, features, strict=True):
        report(0)
        everywhere = Marks(np.arange(known.classes.size), known.classes.ravel())
        count = _ROWS // (len(frames) + older_frames)
        places, classes, _ = draw_sample(taught, everywhere, rough.background, count)
        middles = middles_of(known.objects, of_frame.sizes).take(places)
        middles[(known.objects.take(places) == 0) & (classes != rough.background)] = UNKNOWN
        guessed = ~np.isin(places, taught.marks.places)
        keys = taught.key + places
        tables.append(PixelExamples(of_frame.at(places), classes, middles, guessed, keys))
    # Fewer older rows were kept, so they are repeated until each frame counts the same.
    wanted = sum(len(table.keys) for table in tables) * older_frames // len(frames)
    repeats = np.resize(np.arange(len(older.keys)), max(wanted, len(older.keys)))
    repeated = rows_of(older, repeats if len(older.keys) else repeats[:0])
    examples = joined([*tables, _without_context(repeated, rough)])
    examples = pixels.with_flat_copies(examples, features[0].is_level, rough.background)
    first = fit_to_examples(examples, groups, _FIRST, stage(report, 0.1, 0.4))

    for i, (taught, of_frame) in enumerate(zip(frames, features, strict=True)):
        report(0.4 + 0.2 * i / len(frames))
        maps = pixels.answer((first,), of_frame, len(groups), pool)
        context = pixels.with_context(of_frame._replace(volumes=[]), maps)
        columns = tables[i].features, context.at(tables[i].keys - taught.key)
        tables[i] = tables[i]._replace(features=np.hstack(columns))
    is_level = np.r_[features[0].is_level, context.is_level]
    examples = pixels.with_flat_copies(joined([*tables, repeated]), is_level, rough.background)
    second = fit_to_examples(examples, groups, _SECOND, stage(report, 0.6, 1))

    new = joined(tables)
    shares = np.array([len(frames), max(older_frames, 1)]) / (len(frames) + older_frames)
    kept = joined(
        [
            rows_of(table, np.sort(rng.permutation(len(table.keys))[: int(share * _KEPT_ROWS)]))
            for table, share in zip((new, older), shares, strict=True)
        ]
    )
    return (first, second), kept._replace(features=kept.features.astype(np.float16))


def _without_context(examples: PixelExamples, classifier: Classifier) -> PixelExamples:
    return examples._replace(features=examples.features[:, : pixel_feature_count(classifier.spec)])


def _with_guessed_regions(
    rough: Classifier,
    frames: Sequence[TaughtFrame],
    completed: Sequence[Completed],
    base: Classifier | None,
    pool: Pool,
) -> Classifier:
    """With a learner for regions that has also learnt from those that nobody marked."""
    tables: list[RegionExamples] = [rough.region_examples]
    if base:
        older = of_other_frames(base.region_examples, frames)
        tables.append(rows_of(older, older.guessed))
    for taught, known in zip(frames, completed, strict=True):
        is_guessed = np.isin(known.classes, rough.classes)
        is_guessed.flat[taught.marks.places] = False
        places = np.flatnonzero(is_guessed)
        regions = taught.frame.regions(rough.spec, rough.levels_of(taught.frame), pool)
        table = taught.unscribbled_examples(regions, Marks(places, known.classes.take(places)))
        tables.append(table._replace(guessed=np.ones(len(table.keys), bool)))
    examples = joined(tables)
    if len(examples.keys) == len(rough.region_examples.keys):
        return rough
    learner = fit_region_learner(examples, pool)
    return replace(rough, region_examples=examples, region_learner=learner)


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
    cases, trials, split_rules = fine.join_cases, fine.trials, []
    for group, rules in zip(fine.groups, fine.split_rules, strict=True):
        masks = []
        for taught, classes, known in zip(frames, found, completed, strict=True):
            report(0.7)
            sizes, levels = taught.frame.sizes(fine.spec), fine.levels_of(taught.frame)
            cues = fine.cues(taught.frame, levels, group, pool)
            mask = distances(np.isin(classes, group), sizes), cues, sizes
            truth = known.objects * np.isin(known.classes, group)
            cases = joined([cases, join_cases(*mask, rules, truth, group[0], taught.key)])
            masks.append((mask, known.strokes.get(group, _NO_STROKES), truth, taught.key))
        joins = fit_joins(rows_of(cases, np.isin(cases.classes, group)), rules.joins)
        rules = Setting(bias=_NEW_IMAGE_BIAS).of(rules._replace(joins=joins))
        for mask, strokes, truth, key in masks:
            report(0.7)
            errors = try_settings(FINE_SETTINGS, *mask, rules, strokes, truth)
            trials = joined([trials, Trials(np.array(group[:1]), errors[None], np.array([key]))])
        errors = trials.errors[np.isin(trials.classes, group)].sum(axis=0)
        split_rules.append(best_setting(FINE_SETTINGS, errors).of(rules))
    return replace(fine, join_cases=cases, trials=trials, split_rules=tuple(split_rules))
