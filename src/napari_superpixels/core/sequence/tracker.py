"""One frame's step: carry the regions forward, and redraw those whose content changed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..grid.jit import Array
from ..grid.pool import Pool
from ..image.scaling import Scaling, follow_exposure
from ..image.scene import Scene, raw_scene
from ..image.source import Source
from ..methods.adaptive.borders import move_borders
from .change import changed_regions
from .motion import Flow, origins, thumbnail
from .turnover import plan_turnover

_PASSES = 2
_FROZEN = 100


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
        self, n_segments: int, fit: Callable[[Source], Scaling], flow: Flow | None, pool: Pool
    ) -> None:
        self._n_segments, self._fit, self._flow, self._pool = n_segments, fit, flow, pool
        self._memory: _Memory | None = None
        self._last_id = 0

    def step(self, source: Source, segment: Callable[..., Array], first_seeds: Any) -> Array:
        """The ids of a frame's pixels. `segment(scaling=, seeds=)` runs the method on it."""
        memory = None if self._memory is None else self._follow(self._memory, source, segment)
        if memory is None:
            memory = self._start(source, segment, None if self._last_id else first_seeds)
        if len(memory.ids):  # a frame with no usable pixel leaves the regions as they were
            self._memory = memory
        ids = np.append(0, memory.ids).astype(np.int32)
        return ids[source.grid.inner(memory.labels)].reshape(source.shape)

    def _start(self, source: Source, segment: Callable[..., Array], seeds: Any) -> _Memory:
        scaling = self._fit(source)
        labels = source.grid.embed(segment(scaling=scaling, seeds=seeds), np.int32)
        sizes = np.bincount(labels)[1:]
        if seeds is not None:
            self._n_segments = len(seeds)
        scene = raw_scene(source, self._pool, scaling)
        picture = thumbnail(scene, self._n_segments)
        return _Memory(scaling, labels, self._new_ids(len(sizes)), sizes, scene.features, *picture)

    def _follow(
        self, old: _Memory, source: Source, segment: Callable[..., Array]
    ) -> _Memory | None:
        """The next state, or None where the frame has to start afresh."""
        scaling = follow_exposure(old.scaling, source)
        scene = raw_scene(source, self._pool, scaling)
        if _is_blank(scene) and np.array_equal(scene.usable, old.labels > 0):
            return old
        count = max(min(self._n_segments, scene.pixels), scene.n_islands)
        picture, block = thumbnail(scene, self._n_segments)
        sources = origins(scene, picture, old.picture, block, self._flow)
        carried, reference = old.labels[sources] * scene.usable, old.reference[:, sources]
        changed = changed_regions(scene, carried, reference, len(old.ids))
        if changed is None:
            return None
        guide = scene.grid.embed(segment(scaling=scaling), np.int32)
        plan = plan_turnover(scene, carried, guide, old.birth_sizes, changed, count)
        if plan is None:
            return None

        changed[plan.upset] = True
        redrawn = changed[carried] & scene.usable
        renumber = np.zeros(len(changed), np.int32)
        renumber[plan.survivors] = np.arange(1, len(plan.survivors) + 1)
        labels = renumber[carried]
        if redrawn.any():
            fresh = segment(scaling=scaling, seeds=source.to_points(plan.seeds))
            np.copyto(labels, scene.grid.embed(fresh, np.int32), where=redrawn)
            np.copyto(reference, scene.features, where=redrawn)
        scene.connect(labels, plan.seeds)
        if redrawn.any():
            frozen = ~redrawn * np.float32(_FROZEN)
            for _ in range(_PASSES):
                move_borders(scene, labels, count, 1.0, frozen)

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
