"""Moves border pixels to the neighbouring region that explains them best.

A pixel moves only if its region stays in one piece without it, as judged from the pixels around
it, so the count and the connectivity hold. Tiles that touch never run at the same time.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...grid.jit import Array, inline, kernel
from ...grid.layout import Grid
from ...grid.pool import PIXELS_PER_TASK
from ..job import Job, Progress
from .gaussians import fit_models
from .moments import T, region_moments

_BOUNDARY_TOLL = 100.0  # for a pixel on a certain boundary to change hands


class _Around(NamedTuple):
    """A pixel's 8 or 26 neighbours, those across a face first."""

    offsets: Array
    bits: Array  # each one's place in a 3 x 3 x 3 cube
    penalties: Array  # for belonging to another region
    faces: int


class _Terms(NamedTuple):
    models: Array
    spacing: Array
    pull: float  # towards a region's centre
    tolls: Array  # a boundary map, or empty
    nu: float
    cs: float


def polish(job: Job, labels: Array, report: Progress) -> None:
    """Refit the models and move the borders of the job's regions, a few times, in place."""
    passes = min(T["passes"], job.max_num_iter)
    for done in range(passes):
        move_borders(job, labels, job.count, 1, 1)
        report((done + 1) / passes)


def move_borders(job: Job, labels: Array, count: int, pa: float, pb: float) -> None:
    """One pass: fit each region's model, then move pixels until none would gain."""
    scene, grid = job.scene, job.scene.grid
    terms = _Terms(
        fit_models(region_moments(scene, labels, count), len(scene.features), scene.pool),
        grid.spacing.astype(np.float32),
        pa * T["alpha"] * job.roundness / scene.pitch(count) ** 2,
        np.zeros(0, np.float32) if job.boundaries is None else job.boundaries,
        float(T["nu"]), float(T["cs"]),
    )
    around = _around(grid, pb * T["beta"] * job.roundness)
    state = grid.zeros(np.uint8)

    def move(tile: tuple[int, int, int, int]) -> None:
        z0, z1, y0, y1 = tile
        queue = np.empty(1 << ((z1 - z0) * (y1 - y0) * grid.row).bit_length(), np.uint32)
        work = np.empty(len(scene.features), np.float32)
        _move_tile(labels, scene.features, terms, around, grid.plane, grid.row, *tile, state, queue, work)

    depth = min(16, grid.shape[0])
    for tiles in grid.tiles(depth, max(PIXELS_PER_TASK // (2 * depth * grid.row), 16)):
        scene.pool.map(move, tiles)


def _around(grid: Grid, penalty: float) -> _Around:
    moves = np.array([m for m in product((-1, 0, 1), repeat=3) if any(m) and (grid.ndim == 3 or not m[0])])
    moves = moves[np.argsort(np.abs(moves).sum(axis=1), kind="stable")]
    # Far neighbours, such as those in the next thick slice, say less about a pixel.
    nearness = 1 / (np.abs(moves) * grid.spacing).max(axis=1) * np.where(np.abs(moves).sum(axis=1) > 1, T["diag"], 1)
    penalties = (8 * penalty * nearness / nearness.sum()).astype(np.float32)
    return _Around(moves @ grid.strides, 1 << (moves + 1) @ (9, 3, 1), penalties, 2 * grid.ndim)


@kernel
def _move_tile(
    labels: Array,
    features: Array,
    terms: _Terms,
    around: _Around,
    plane: int,
    row: int,
    z0: int,
    z1: int,
    y0: int,
    y1: int,
    state: Array,
    queue: Array,
    work: Array,
) -> None:
    """`state` is 1 for a pixel of this tile that is not queued, and otherwise 0."""
    u = np.uint64
    offsets, ring = around.offsets, u(len(queue) - 1)
    head = tail = u(0)
    for z in range(z0, z1):
        start, stop = z * plane + y0 * row, z * plane + y1 * row
        here, idle = labels[start:stop], state[start:stop]
        for i in range(len(here)):
            idle[i] = 1
        for face in range(around.faces):
            there = labels[start + offsets[face] :]
            for i in range(len(here)):
                idle[i] &= (here[i] == there[i]) | (there[i] == 0) | (here[i] == 0)
        for i in range(len(here)):
            queue[tail] = start + i
            tail += u(1 - idle[i])

    while head < tail:
        p = np.int64(queue[head & ring])
        head += u(1)
        state[p] = 1
        own = best = labels[u(p)]
        if own == 0:
            continue
        rest = np.uint32(np.uint32(p) % np.uint32(plane))
        place = (
            np.float32(np.uint32(p) // np.uint32(plane)) * terms.spacing[0],
            np.float32(rest // np.uint32(row)) * terms.spacing[1],
            np.float32(rest % np.uint32(row)) * terms.spacing[2],
        )
        least = _cost(labels, features, terms, around, p, place, own, work) - np.float32(1e-3)
        if len(terms.tolls):
            least -= _BOUNDARY_TOLL * terms.tolls[p]
        tried = own
        for face in range(around.faces):
            other = labels[u(p + offsets[face])]
            if (other != own) & (other != tried) & (other != 0):
                tried, cost = other, _cost(labels, features, terms, around, p, place, other, work)
                if cost < least:
                    best, least = other, cost
        if best == own or not _can_leave(labels, around, p):
            continue
        labels[p] = best
        for face in range(around.faces):
            q = u(p + offsets[face])
            wanted = state[q] & (labels[q] != best)
            queue[tail & ring] = q
            tail += u(wanted)
            state[q] &= not wanted
    for z in range(z0, z1):
        state[z * plane + y0 * row : z * plane + y1 * row] = 0


@inline
def _cost(
    labels: Array,
    features: Array,
    terms: _Terms,
    around: _Around,
    p: int,
    place: tuple[float, float, float],
    label: int,
    work: Array,
) -> float:
    """How badly a region explains a pixel: its features, its position and its neighbours."""
    f, u = np.float32, np.uint64
    model, channels = terms.models[np.uint32(label)], u(len(features))
    misfit, column = f(0), u(4) + channels
    for i in range(channels):
        work[i] = features[i, u(p)] - model[u(4) + i]
        whitened = f(0)
        for j in range(i + u(1)):
            whitened += model[column + j] * work[j]
        column += i + u(1)
        misfit += whitened * whitened
    if terms.nu:
        misfit = f((terms.nu + channels) * np.log1p(misfit / terms.nu))
    dz, dy, dx = place[0] - model[1], place[1] - model[2], place[2] - model[3]
    cost = misfit + model[0] + f(terms.pull) * (dz * dz + dy * dy + dx * dx)
    for i in range(len(around.offsets)):
        w = around.penalties[i]
        if terms.cs:
            d = f(0)
            for c in range(len(features)):
                d += (features[c, p] - features[c, p + around.offsets[i]]) ** 2
            w *= f(0.3) + f(1) / (f(1) + d / f(terms.cs ** 2))
        cost += w * f(labels[u(p + around.offsets[i])] != label)
    return cost


_X_LOW = sum(1 << bit for bit in range(27) if bit % 3 == 0)
_Y_LOW = sum(1 << bit for bit in range(27) if bit // 3 % 3 == 0)
_FACES = sum(1 << (13 + step) for step in (-9, -3, -1, 1, 3, 9))


@inline
def _can_leave(labels: Array, around: _Around, p: int) -> bool:
    """Whether the pixel's face neighbours in its region stay joined within the cube around it."""
    same, own = 0, labels[np.uint64(p)]
    for i in range(len(around.offsets)):
        same |= around.bits[i] * (labels[np.uint64(p + around.offsets[i])] == own)
    faces = same & _FACES
    reached, before = faces & -faces, 0
    while reached != before and faces & ~reached:
        before = reached
        reached |= (before << 1 & ~_X_LOW) | (before & ~_X_LOW) >> 1
        reached |= (before << 3 & ~_Y_LOW) | (before & ~_Y_LOW) >> 3
        reached = (reached | before << 9 | before >> 9) & same
    return faces != 0 and faces & ~reached == 0
