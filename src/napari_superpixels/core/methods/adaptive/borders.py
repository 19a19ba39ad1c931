"""Moves border pixels to the neighbouring region that explains them best.

A pixel moves only if its region stays in one piece without it, as judged from the pixels around
it, so the count and the connectivity hold. Tiles that touch never run at the same time.
"""

from typing import NamedTuple

import numpy as np

from ...grid.jit import Array, Scalar, inline, kernel
from ...grid.pool import PIXELS_PER_TASK
from ...image.scene import Scene
from ..job import Job, Progress
from .gaussians import fit_models
from .moments import region_moments

_PASSES = 3
_RIDGE = 4.0  # added to each variance
_MISFIT = 0.5  # the Mahalanobis term counts half: real regions have heavier tails than a Gaussian
_PULL = 1.4  # the weight of the squared distance to the centre, in region widths
_PENALTY = 1.45  # for each face neighbour in another region
_BOUNDARY_TOLL = 100.0  # for a region to spread onto or from a certain boundary


class _Terms(NamedTuple):
    """What a pixel's cost in a region is made of."""

    models: Array
    spacing: Array
    pull: float  # towards the region's centre
    penalties: Array  # along x, y and z: for each face neighbour in another region
    tolls: Array  # a boundary map, or empty
    free: Array  # the pixels that may move, or empty for all


def polish(job: Job, labels: Array, report: Progress) -> None:
    """Refit the models and move the borders of the job's regions, a few times, in place."""
    passes = min(_PASSES, job.max_num_iter)
    for done in range(passes):
        move_borders(job.scene, labels, job.count, job.roundness, job.boundaries)
        report((done + 1) / passes)


def move_borders(
    scene: Scene,
    labels: Array,
    count: int,
    roundness: float,
    tolls: Array | None,
    free: Array | None = None,
) -> None:
    """One pass: fit each region's model, then move pixels until none would gain."""
    grid = scene.grid
    # A face between thick slices is small, and says less about a pixel.
    faces = 1 / grid.spacing[::-1][: grid.ndim]
    terms = _Terms(
        fit_models(region_moments(scene, labels, count), len(scene.features), _RIDGE, scene.pool),
        grid.spacing.astype(np.float32),
        _PULL * roundness / scene.pitch(count) ** 2,
        (2 * _PENALTY * roundness * faces / faces.sum()).astype(np.float32),
        np.zeros(0, np.float32) if tolls is None else tolls,
        np.zeros(0, bool) if free is None else free,
    )
    state = grid.zeros(np.uint8)

    def move(tile: tuple[int, int, int, int]) -> None:
        z0, z1, y0, y1 = tile
        queue = np.empty(1 << ((z1 - z0) * (y1 - y0) * grid.row).bit_length(), np.uint32)
        work = np.empty(len(scene.features), np.float32)
        _move_tile(
            labels, scene.features, terms, grid.faces, grid.plane, grid.row, *tile, state, queue,
            work,
        )  # fmt: skip

    depth = min(16, grid.shape[0])
    for tiles in grid.tiles(depth, max(PIXELS_PER_TASK // (2 * depth * grid.row), 16)):
        scene.pool.map(move, tiles)


@kernel
def _move_tile(
    labels: Array,
    features: Array,
    terms: _Terms,
    faces: Array,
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
    ring = u(len(queue) - 1)
    head = tail = u(0)
    for z in range(z0, z1):
        start, stop = z * plane + y0 * row, z * plane + y1 * row
        here, idle = labels[start:stop], state[start:stop]
        for i in range(len(here)):
            idle[i] = 1
        for face in faces:
            ahead, behind = labels[start + face :], labels[start - face :]
            for i in range(len(here)):
                idle[i] &= (here[i] == 0) | ((here[i] == ahead[i]) & (here[i] == behind[i]))
        for i in range(len(here)):
            queue[tail] = start + i
            tail += u(1 - idle[i])

    while head < tail:
        p = np.int64(queue[head & ring])
        head += u(1)
        state[u(p)] = 1
        if len(terms.free) and not terms.free[u(p)]:
            continue
        own = best = tried = labels[u(p)]
        rest = np.uint32(np.uint32(p) % np.uint32(plane))
        place = (
            np.float32(np.uint32(p) // np.uint32(plane)) * terms.spacing[0],
            np.float32(rest // np.uint32(row)) * terms.spacing[1],
            np.float32(rest % np.uint32(row)) * terms.spacing[2],
        )
        least = _cost(labels, features, terms, faces, p, place, own, work)
        least -= np.float32(1e-3) + np.float32(1e-5) * abs(least)  # rounding must not cause a cycle
        for side in range(2 * len(faces)):
            q = u(p + faces[side >> 1] * (1 - 2 * (side & 1)))
            other = labels[q]
            if (other != own) & (other != tried) & (other != 0):
                tried, cost = other, _cost(labels, features, terms, faces, p, place, other, work)
                if len(terms.tolls):
                    cost += np.float32(_BOUNDARY_TOLL) * max(terms.tolls[u(p)], terms.tolls[q])
                if cost < least:
                    best, least = other, cost
        if best == own or not _can_leave(labels, len(faces), plane, row, p):
            continue
        labels[u(p)] = best
        for side in range(2 * len(faces)):
            q = u(p + faces[side >> 1] * (1 - 2 * (side & 1)))
            wanted = state[q] & (labels[q] != best) & (labels[q] != 0)
            queue[tail & ring] = q
            tail += u(wanted)
            if wanted:
                state[q] = 0
    for z in range(z0, z1):
        state[z * plane + y0 * row : z * plane + y1 * row] = 0


@inline
def _cost(
    labels: Array,
    features: Array,
    terms: _Terms,
    faces: Array,
    p: Scalar,
    place: tuple[float, float, float],
    label: int,
    work: Array,
) -> Scalar:
    """How badly a region explains a pixel: its features, its position and its neighbours."""
    f, u = np.float32, np.uint64
    model, channels = terms.models[np.uint32(label)], u(len(features))
    if channels == 1:  # the two usual counts are written out, which nearly halves the time
        misfit = (features[0, u(p)] - model[4]) * model[5]
        misfit *= misfit
    elif channels == 3:
        a, b = features[0, u(p)] - model[4], features[1, u(p)] - model[5]
        c = features[2, u(p)] - model[6]
        c = model[10] * a + model[11] * b + model[12] * c
        a, b = model[7] * a, model[8] * a + model[9] * b
        misfit = a * a + b * b + c * c
    else:
        misfit, column = f(0), u(4) + channels
        for i in range(channels):
            work[i] = features[i, u(p)] - model[u(4) + i]
            whitened = f(0)
            for j in range(i + u(1)):
                whitened += model[column + j] * work[j]
            column += i + u(1)
            misfit += whitened * whitened
    dz, dy, dx = place[0] - model[1], place[1] - model[2], place[2] - model[3]
    cost = f(_MISFIT) * misfit + model[0] + f(terms.pull) * (dz * dz + dy * dy + dx * dx)
    for axis in range(len(faces)):
        ahead, behind = labels[u(p + faces[axis])], labels[u(p - faces[axis])]
        cost += terms.penalties[axis] * (f(ahead != label) + f(behind != label))
    return cost


# The 3 x 3 x 3 cube around a pixel, one bit a pixel.
_X_LOW = sum(1 << bit for bit in range(27) if bit % 3 == 0)
_Y_LOW = sum(1 << bit for bit in range(27) if bit // 3 % 3 == 0)
_MIDDLE = 1 << 13
_FACES = sum(1 << (13 + step) for step in (-9, -3, -1, 1, 3, 9))


@inline
def _can_leave(labels: Array, ndim: int, plane: int, row: int, p: Scalar) -> bool:
    """Whether the pixel's face neighbours in its region stay joined within the cube around it."""
    same, own = np.int64(0), labels[np.uint64(p)]
    for z in range(3 - ndim, ndim):
        for y in range(3):
            for x in range(3):
                q = p + (z - 1) * plane + (y - 1) * row + x - 1
                same |= np.int64(labels[np.uint64(q)] == own) << (9 * z + 3 * y + x)
    same &= ~_MIDDLE
    faces = same & _FACES
    reached, before = faces & -faces, np.int64(0)
    while reached != before and faces & ~reached:
        before = reached
        reached |= (before << 1 & ~_X_LOW) | (before & ~_X_LOW) >> 1
        reached |= (before << 3 & ~_Y_LOW) | (before & ~_Y_LOW) >> 3
        reached = (reached | before << 9 | before >> 9) & same
    return faces != 0 and faces & ~reached == 0
