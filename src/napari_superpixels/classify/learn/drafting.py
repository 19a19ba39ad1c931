"""Completes the marks of each frame to whole objects, so that all teaching is of one kind.

What the user marked stands. The rest is what a draft, which has learnt from the marks, makes of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from ...core.grid.pool import Pool
from ...core.labels import majority
from ...core.progress import Progress, stage
from ...core.typing import Array
from ..objects.basins import distances
from ..objects.splitting import SplitRules, divide, is_object, join_parts
from .classifier import Classifier, opinions_on
from .examples import Group, RegionExamples, joined
from .joins import (
    DRAFT_SETTINGS,
    JoinLesson,
    Setting,
    Strokes,
    best_setting,
    central_strokes,
    try_settings,
)
from .marks import TaughtFrame
from .pixels import depths_within
from .regions import balanced, fit_regression, probabilities_of
from .taught_objects import TaughtObjects

_SURELY_NOT = 0.25  # the chance of background in a deleted object
_STIFFNESS = 0.3  # for each example: a regression so stiff sees only the plain difference


class Completed(NamedTuple):
    """A frame with a class for every pixel, as (z, y, x) arrays."""

    classes: Array
    objects: Array  # numbered from 1, with gaps; 0 also on scribbles that are in no object
    strokes: dict[Group, Strokes]  # those that stand for an object


def without_odd_deletions(rough: Classifier, taught: TaughtFrame, pool: Pool) -> TaughtFrame:
    """Objects are also deleted for reasons that no pixel shows, which must not cost the others.

    So a marked piece of background teaches nothing if all else makes it surely an object.
    """
    if taught.outlines is None or taught.is_complete:
        return taught
    objects, _, complete = taught.outlines
    regions = taught.frame.regions(rough.spec, rough.levels_of(taught.frame), pool)
    opinions = opinions_on(taught.frame, regions, rough.region_learner, pool)
    ground = probabilities_of(opinions)[rough.classes.index(rough.background)].take(regions.rows)
    pieces = scipy.ndimage.label(complete)[0]
    is_odd = np.bincount(pieces.ravel(), ground.ravel() - _SURELY_NOT) < 0
    is_odd[pieces[objects > 0]] = False
    return replace(taught, outlines=taught.outlines._replace(complete=complete & ~is_odd[pieces]))


def exceptional_strokes(
    examples: RegionExamples, frames: Sequence[TaughtFrame]
) -> dict[TaughtFrame, Array]:
    """For each frame, the numbers of the strokes that contradict most other marks.

    A user who mends every error soon has as many such strokes as ordinary ones. Each holds where it
    is, but a draft that trusted them all would lose the plain difference between the classes.
    """
    classes, weights = np.unique(examples.classes, return_inverse=True)[1], np.sqrt(examples.pixels)
    stiffness = _STIFFNESS * len(classes)
    regression = fit_regression(examples.features, classes, balanced(weights, classes), stiffness)
    odds = regression.log_odds(examples.features)
    margins = odds[np.arange(len(classes)), classes] - np.sort(odds, axis=1)[:, -2:].mean(axis=1)
    exceptions = {}
    for taught in frames:
        held = taught.holds(examples.keys)
        strokes = taught.stroke_at(examples.keys[held] - taught.key)
        excess = np.bincount(strokes, (weights * margins)[held], 1)
        exceptions[taught] = np.flatnonzero(excess[1:] < 0) + 1
    return exceptions


def complete_frames(
    draft: Classifier,
    frames: Sequence[TaughtFrame],
    exceptions: Mapping[TaughtFrame, Array],
    pool: Pool,
    report: Progress,
) -> tuple[list[Completed], TaughtObjects]:
    """The taught objects are measured again too, now that they are split with care."""
    drafts = {}
    for done, taught in enumerate(frames):
        part = stage(report, 0.5 * done / len(frames), 0.5 * (done + 1) / len(frames))
        classes = np.full(taught.shape, draft.background)
        if not taught.is_complete:
            classes = draft.classify_frame(taught.frame, None, pool, part)[0]
        drafts[taught] = Completed(classes, np.zeros(taught.shape, np.int32), {})
    sketched = [taught for taught in frames if not taught.is_complete]
    table = draft.taught_objects
    for group in draft.groups if sketched else ():
        lessons, rules = [], draft.rules(group)
        for taught in sketched:
            report(0.5)
            mask = np.isin(drafts[taught].classes, group)
            lessons.append(_lesson(draft, taught, mask, group, exceptions[taught], pool))
        trying = stage(report, 0.5, 0.5)
        errors = np.sum([try_settings(DRAFT_SETTINGS, x, rules, trying) for x in lessons], axis=0)
        rules = best_setting(DRAFT_SETTINGS, errors).of(rules)
        for taught, lesson in zip(sketched, lessons, strict=True):
            report(0.9)
            drafts[taught].strokes[group] = lesson.strokes
            table = table.renewed(taught, _split(lesson, rules, drafts[taught], table))
    for taught in sketched:
        _remove_refuted(taught, drafts[taught].objects, exceptions[taught], draft.background)
    return [_with_marks(x, drafts[x], draft.background) for x in frames], table


def _lesson(
    draft: Classifier, taught: TaughtFrame, mask: Array, group: Group, exceptions: Array, pool: Pool
) -> JoinLesson:
    """With the strokes that stand for an object."""
    frame, rules, sizes = taught.frame, draft.rules(group), taught.frame.sizes(draft.spec)
    depths = distances(mask, sizes)
    cues = draft.cues(frame, draft.levels_of(frame), group, pool, rules)
    # Split by shape, a raft of rods is one object, and strokes on the outer rods lie along its rim.
    by_cues = Setting(cue=max(setting.cue for setting in DRAFT_SETTINGS)).of(rules)
    objects = join_parts(divide(depths, cues, sizes, by_cues), by_cues).labels
    chosen = np.isin(taught.scribbles.classes, group) & ~np.isin(taught.strokes, exceptions)
    places, strokes = taught.scribbles.places[chosen], taught.strokes[chosen]
    is_central = central_strokes(objects, depths_within(objects, sizes), sizes, places, strokes)
    return JoinLesson(
        depths, cues, sizes, (places[is_central], strokes[is_central]), key=taught.key
    )


def _split(
    lesson: JoinLesson, rules: SplitRules, completed: Completed, before: TaughtObjects
) -> TaughtObjects:
    """Add a group's objects to a frame. Gives those that its strokes stand for."""
    pieces = join_parts(divide(lesson.depths, lesson.cues, lesson.sizes, rules), rules)
    labels, (places, strokes) = pieces.labels, lesson.strokes
    is_kept, classes = is_object(pieces.parts, rules), completed.classes.take(places)
    tables = [TaughtObjects.none()]
    for value in np.unique(classes).tolist():
        votes = majority(strokes[classes == value], labels.take(places[classes == value]))
        under, layer = np.unique(votes.values), before.layer_of(value)
        tables.append(TaughtObjects.of(pieces.parts, under, value, layer, lesson.key))
        is_kept[under] = True
    np.add(labels, completed.objects.max(), out=completed.objects, where=is_kept.take(labels))
    return joined(tables)


def _remove_refuted(
    taught: TaughtFrame, objects: Array, exceptions: Array, background: int
) -> None:
    """A stroke of background through the middle of a false object speaks for all of it."""
    (places, classes), sizes = taught.scribbles, taught.frame.sizes(taught.spec)
    chosen = (classes == background) & np.isin(taught.strokes, exceptions)
    if not chosen.any():
        return
    against, strokes = places[chosen], taught.strokes[chosen]
    is_central = central_strokes(objects, distances(objects > 0, sizes), sizes, against, strokes)
    refuted = majority(strokes[is_central], objects.take(against[is_central])).values
    confirmed = objects.take(places[classes != background])
    objects[np.isin(objects, np.setdiff1d(refuted, confirmed))] = 0


def _with_marks(taught: TaughtFrame, draft: Completed, background: int) -> Completed:
    objects = draft.objects
    if outlines := taught.outlines:
        # An object that the outlines mostly cover gives way altogether.
        known, pixels = outlines.known, np.bincount(objects.ravel())
        is_covered = 2 * np.bincount(objects[known], minlength=len(pixels)) > pixels
        objects = np.where(is_covered.take(objects) | known, 0, objects)
        np.add(outlines.objects, len(pixels), out=objects, where=outlines.objects > 0)
    classes = np.where(objects > 0, draft.classes, background).astype(np.int64)
    classes.flat[taught.marks.places] = taught.marks.classes
    return Completed(classes, objects * (classes != background), draft.strokes)
