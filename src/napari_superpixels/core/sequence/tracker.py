"""One frame's step: carry the regions forward, and redraw those whose content changed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..grid.jit import Array
from ..grid.pool import Pool
from ..image.scaling import Scaling, follow_exposure
from ..image.scene import Scene, raw_scene
from ..image.source import Source
from ..methods.adaptive.borders import move_borders
from ..methods.job import Progress, stage
from .change import find_change
from .motion import Flow, origins, thumbnail
from .turnover import plan_turnover

_PASSES = 3  # over the redrawn borders


class Frame(NamedTuple):
    source: Source
    segment: Callable[..., Array]  # runs the method on it, with any further options
    boundaries: Array | None  # flat, 0 to 1
    report: Progress


@dataclass
class _Memory:
    """All that is kept of the frames so far."""

    scaling: Scaling
    labels: Array  # flat, from 1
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

    def step(self, frame: Frame, first_seeds: Any) -> Array:
        """The ids of a frame's pixels."""
        memory = None if self._memory is None else self._follow(self._memory, frame)
        if memory is None:
            memory = self._start(frame, None if self._last_id else first_seeds)
        if len(memory.ids):  # a frame with no usable pixel leaves the regions as they were
            self._memory = memory
        ids = np.append(0, memory.ids).astype(np.int32)
        return ids[frame.source.grid.inner(memory.labels)].reshape(frame.source.shape)

    def _start(self, frame: Frame, seeds: Any) -> _Memory:
        source, segment, _, report = frame
        scaling = self._fit(source)
        # Only the second half of the progress is sure to be unspent.
        report = report if self._memory is None else stage(report, 0.5, 1)
        labels = segment(self._n_segments, scaling=scaling, seeds=seeds, progress=report)
        labels = source.grid.embed(labels, np.int32)
        sizes = np.bincount(labels)[1:]
        if seeds is not None:
            self._n_segments = len(seeds)
        scene = raw_scene(source, self._pool, scaling)
        picture = thumbnail(scene, self._n_segments)
        return _Memory(scaling, labels, self._new_ids(len(sizes)), sizes, scene.features, *picture)

    def _follow(self, old: _Memory, frame: Frame) -> _Memory | None:
        """The next state, or None where the frame has to start afresh."""
        source, segment, boundaries, report = frame
        scaling = follow_exposure(old.scaling, source)
        scene = raw_scene(source, self._pool, scaling)
        if _is_blank(scene) and np.array_equal(scene.usable, old.labels > 0):
            return old
        picture, block = thumbnail(scene, self._n_segments)
        sources = origins(scene, picture, old.picture, block, self._flow)
        carried, reference = old.labels[sources] * scene.usable, old.reference[:, sources]
        change = find_change(scene, carried, reference, len(old.ids))
        if change is None:
            return None
        changed = change.regions
        guide = segment(self._n_segments, scaling=scaling, progress=stage(report, 0, 0.5))
        guide = scene.grid.embed(guide, np.int32)
        plan = plan_turnover(scene, carried, reference, guide, old.birth_sizes, changed)
        if plan is None:
            return None

        count = len(plan.seeds)
        changed[plan.upset] = True
        redrawn = changed[carried] & scene.usable
        renumber = np.zeros(len(changed), np.int32)
        renumber[plan.survivors] = np.arange(1, len(plan.survivors) + 1)
        labels = renumber[carried]
        if redrawn.any():
            fresh = segment(
                scaling=scaling,
                seeds=source.to_points(plan.seeds),
                max_num_iter=1,  # iterating lets seeds wander off their objects
                progress=stage(report, 0.5, 1),
            )
            np.copyto(labels, scene.grid.embed(fresh, np.int32), where=redrawn)
        scene.connect(labels, plan.seeds)
        free = redrawn | change.pixels
        for _ in range(_PASSES if free.any() else 0):
            move_borders(scene, labels, count, self._roundness, boundaries, free)
        np.copyto(reference, scene.features, where=free)

        kept = len(plan.survivors)
        ids = np.append(old.ids[plan.survivors - 1], self._new_ids(count - kept))
        sizes = np.append(old.birth_sizes[plan.survivors - 1], np.bincount(labels)[kept + 1 :])
        return _Memory(scaling, labels, ids, sizes, reference, picture, block)

    def _new_ids(self, count: int) -> Array:
        self._last_id += count
        return np.arange(self._last_id - count, self._last_id) + 1


def _is_blank(scene: Scene) -> bool:
    some = int(scene.usable.argmax())
    return not any(((values != values[some]) & scene.usable).any() for values in scene.features)
