"""Completes the marks of each frame to whole objects, so that all teaching is of one kind.

What the user marked stands. The rest is what a draft, which has learnt from the marks, makes of it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.grid.pool import Pool
from ...core.labels import majority
from ...core.progress import Progress
from ...core.typing import Array
from ..objects.basins import distances
from ..objects.parts import Parts
from ..objects.splitting import SplitRules, split_objects
from .classifier import Classifier
from .examples import Group, RegionExamples, joined
from .joins import DRAFT_SETTINGS, Strokes, best_setting, central_strokes, try_settings
from .marks import TaughtFrame
from .regions import balanced, fit_regression
from .taught_objects import TaughtObjects

_STIFFNESS = 0.3  # for each example: a regression so stiff sees only the plain difference


class Completed(NamedTuple):
    """A frame with a class for every pixel, as (z, y, x) arrays."""

    classes: Array
    objects: Array  # numbered from 1, with gaps; 0 also on scribbles that are in no object
    strokes: dict[Group, Strokes]  # those that stand for an object


def is_complete(taught: TaughtFrame) -> bool:
    return taught.outlines is not None and bool(taught.outlines.complete.all())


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
        report(0.5 * done / len(frames))
        classes = np.full(taught.shape, draft.background)
        if not is_complete(taught):
            classes = draft.classify_frame(taught.frame, None, pool)[0]
        drafts[taught] = Completed(classes, np.zeros(taught.shape, np.int32), {})
    sketched = [taught for taught in frames if not is_complete(taught)]
    table = draft.taught_objects
    for group in draft.groups if sketched else ():
        rules, errors = draft.rules(group), []
        for taught in sketched:
            report(0.5)
            mask, sizes = np.isin(drafts[taught].classes, group), taught.frame.sizes(draft.spec)
            cues = draft.cues(taught.frame, draft.levels_of(taught.frame), group, pool)
            depths, objects = distances(mask, sizes), split_objects(mask, cues, sizes, rules)
            places, strokes = taught.scribbles.places, taught.strokes
            chosen = np.isin(taught.scribbles.classes, group) & ~np.isin(
                strokes, exceptions[taught]
            )
            chosen[chosen] = central_strokes(
                objects, depths, sizes, places[chosen], strokes[chosen]
            )
            drafts[taught].strokes[group] = places[chosen], strokes[chosen]
            errors.append(
                try_settings(
                    DRAFT_SETTINGS, depths, cues, sizes, rules, drafts[taught].strokes[group]
                )
            )
        rules = best_setting(DRAFT_SETTINGS, np.sum(errors, axis=0)).of(rules)
        for taught in sketched:
            report(0.9)
            table = table.renewed(taught, _split(draft, taught, drafts[taught], group, rules, pool))
    return [_with_marks(x, drafts[x], draft.background) for x in frames], table


def _split(
    draft: Classifier,
    taught: TaughtFrame,
    completed: Completed,
    group: Group,
    rules: SplitRules,
    pool: Pool,
) -> TaughtObjects:
    """Add a group's objects to a frame. Gives those that its strokes stand for."""
    classes, sizes = completed.classes, taught.frame.sizes(draft.spec)
    cues = draft.cues(taught.frame, draft.levels_of(taught.frame), group, pool)
    objects = split_objects(np.isin(classes, group), cues, sizes, rules)
    np.add(objects, completed.objects.max(), out=completed.objects, where=objects > 0)
    (places, strokes), tables = completed.strokes[group], [TaughtObjects.none()]
    parts = Parts.of(objects, cues.tone, cues.tone, sizes)
    for value in group:
        chosen = (classes.take(places) == value) & (objects.take(places) > 0)
        under = np.unique(majority(strokes[chosen], objects.take(places[chosen])).values)
        layer = draft.taught_objects.layer_of(value)
        tables.append(TaughtObjects.of(parts, under, value, layer, taught.key))
    return joined(tables)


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
