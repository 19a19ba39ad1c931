"""One frame's step: carry the regions forward, and redraw those whose content changed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..grid.members import look_up
from ..grid.pool import Pool
from ..image.scaling import Scaling
from ..image.scene import Scene, raw_scene
from ..image.source import Source
from ..methods.adaptive.borders import move_borders
from ..methods.specks import Exactly, Specks, set_aside
from ..progress import Progress, stage
from ..typing import Array
from .change import ExposureHistory, find_change, tones
from .motion import Flow, origins, thumbnail
from .turnover import fit_regions, no_turnover, plan_turnover

_PASSES = 3  # over the redrawn borders


class TrackerInput(NamedTuple):
    """One frame, with all that is needed to segment it."""

    source: Source
    segment: Callable[..., Array]  # runs the method on it, with any further options
    boundaries: Array | None  # flat, 0 to 1
    report: Progress


@dataclass
class _Memory:
    """All that is kept of the frames so far."""

    exposure: ExposureHistory
    shown: Array  # flat: each pixel's id
    labels: Array  # flat, from 1; 0 in specks
    ids: Array  # of each label
    birth_sizes: Array
    reference: Array  # each pixel's features when it was last assigned
    picture: Array
    block: Array


class Tracker:
    """Labels frames in turn."""

    def __init__(
        self,
        n_segments: int,
        roundness: float,
        fit: Callable[[Source], Scaling],
        flow: Flow | None,
        pool: Pool,
    ) -> None:
        self._n_segments, self._roundness = n_segments, roundness
        self._fit, self._flow, self._pool = fit, flow, pool
        self._memory: _Memory | None = None
        self._last_id = 0

    def step(self, frame: TrackerInput, first_seeds: Any) -> Array:
        """The ids of a frame's pixels."""
        memory = None if self._memory is None else self._follow(self._memory, frame)
        if memory is None:
            memory = self._start(frame, None if self._last_id else first_seeds)
        if len(memory.ids):  # a frame with no usable pixel leaves the regions as they were
            self._memory = memory
        return frame.source.grid.inner(memory.shown).copy().reshape(frame.source.shape)

    def _start(self, frame: TrackerInput, seeds: Any) -> _Memory:
        source, segment, _, report = frame
        scaling = self._fit(source)
        # An attempt to follow the last frame may have reported the first half already.
        report = report if self._memory is None else stage(report, 0.5, 1)
        labels = segment(self._n_segments, scaling=scaling, seeds=seeds, progress=report)
        labels = source.grid.embed(labels, np.int32)
        ids = np.append(0, self._new_ids(int(labels.max()))).astype(np.int32)
        if seeds is not None:
            self._n_segments = len(seeds)
        scene = set_aside(raw_scene(source, self._pool, scaling), self._n_segments)[0]
        sizes = np.bincount(labels[scene.usable], minlength=len(ids))
        shown, tracked = ids.take(labels), sizes > 0
        labels = (np.cumsum(tracked) * tracked).astype(np.int32).take(labels)
        picture = thumbnail(scene, self._n_segments)
        exposure, ids, sizes = ExposureHistory(scaling, tones(scene)), ids[tracked], sizes[tracked]
        return _Memory(exposure, shown, labels, ids, sizes, scene.features, *picture)

    def _follow(self, old: _Memory, frame: TrackerInput) -> _Memory | None:
        """The next state, or None where the frame has to start afresh."""
        source, segment, boundaries, report = frame
        scene = old.exposure.follow(source, self._pool)
        if _is_blank(scene) and np.array_equal(scene.usable, old.shown > 0):
            return old
        # If they were tracked, specks would crowd out the turnover of the regions.
        scene, count, specks = set_aside(scene, self._n_segments)
        (picture, block), pool = thumbnail(scene, self._n_segments), scene.pool
        for flow in (self._flow, None):  # what appears from nowhere can mislead the flow
            sources = origins(scene, picture, old.picture, block, flow)
            carried = look_up(old.labels, sources, pool)
            carried *= scene.usable
            reference = look_up(old.reference, sources, pool)
            if change := find_change(scene, carried, reference, len(old.ids)):
                break
        else:
            return None

        segment = partial(segment, scaling=scene.scaling)
        if specks.total:
            segment = partial(segment, mask=scene.grid.inner(scene.usable).reshape(source.shape))
        changed, fit = change.regions, fit_regions(scene, carried, reference, len(old.ids), count)
        plan = no_turnover(scene, fit, count, old.birth_sizes, changed)
        if plan is None:
            guide = segment(Exactly(count), progress=stage(report, 0, 0.5))
            guide = scene.grid.embed(guide, np.int32)
            plan = plan_turnover(scene, carried, fit, guide, old.birth_sizes, changed)
        if plan is None:
            return None

        changed[plan.upset] = True
        redrawn = look_up(changed, carried, pool) & scene.usable
        renumber = np.zeros(len(changed), np.int32)
        renumber[plan.survivors] = np.arange(1, len(plan.survivors) + 1)
        labels = look_up(renumber, carried, pool)
        if redrawn.any():
            fresh = segment(
                seeds=source.to_points(plan.seeds),
                max_num_iter=1,  # iterating lets seeds wander off their objects
                progress=stage(report, 0.5, 1),
            )
            np.copyto(labels, scene.grid.embed(fresh, np.int32), where=redrawn)
        scene.connect(labels, plan.seeds)
        free = redrawn | change.pixels
        for _ in range(_PASSES if free.any() else 0):
            move_borders(scene, labels, len(plan.seeds), self._roundness, boundaries, free)
        np.copyto(reference, scene.features, where=free)

        kept = len(plan.survivors)
        ids = np.append(old.ids[plan.survivors - 1], self._new_ids(len(plan.seeds) - kept))
        sizes = np.append(
            old.birth_sizes[plan.survivors - 1], np.bincount(labels[labels > kept])[kept + 1 :]
        )
        shown = look_up(np.append(0, ids).astype(np.int32), labels, pool)
        speck_ids = _inherit_ids(specks, old.shown, old.labels, sources)
        born = np.flatnonzero(speck_ids == 0)[1:]
        speck_ids[born] = self._new_ids(len(born))
        shown[specks.pixels] = speck_ids[specks.numbers]
        exposure = old.exposure._replace(scaling=scene.scaling)
        return _Memory(exposure, shown, labels, ids, sizes, reference, picture, block)

    def _new_ids(self, count: int) -> Array:
        self._last_id += count
        return np.arange(self._last_id - count, self._last_id) + 1


def _is_blank(scene: Scene) -> bool:
    some = int(scene.usable.argmax())
    return not any(((values != values[some]) & scene.usable).any() for values in scene.features)


def _inherit_ids(specks: Specks, ids: Array, labels: Array, sources: Array) -> Array:
    """Each speck's id: that of an earlier speck which lay in its place or has moved there, or 0.

    `ids` and `labels` are those of the frame before, where specks have an id but no label.
    """
    places = np.concatenate([specks.pixels, sources[specks.pixels]])
    offers = np.stack([np.tile(specks.numbers, 2), ids[places] * (labels[places] == 0)])
    offers = offers[:, offers[1] > 0]
    for side in range(2):  # each speck takes its first offer, and each id goes to one speck
        offers = offers[:, np.sort(np.unique(offers[side], return_index=True)[1])]
    inherited = np.zeros(specks.total + 1, np.int64)
    inherited[offers[0]] = offers[1]
    return inherited
