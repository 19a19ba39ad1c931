"""Moves border pixels to the neighbouring region that explains them best.

A pixel moves only if its region stays in one piece without it, as judged from the pixels around
it, so the count and the connectivity hold. Tiles that touch never run at the same time.
"""

from typing import NamedTuple

import numpy as np

from ...grid.jit import inline, kernel, unrolled
from ...grid.lanes import LANES, list_where, load, steps
from ...grid.layout import Tile
from ...grid.pixels import mahalanobis, place
from ...grid.pool import PIXELS_PER_TASK
from ...image.scene import Scene
from ...progress import Progress
from ...typing import Array, Scalar
from ..call import SMALL_REGION, MethodCall
from .gaussians import fit_models, region_moments

_PASSES = 2
_RIDGE = 9.0  # added to each variance
_MISFIT = 0.5  # the Mahalanobis term counts half: real regions have heavier tails than a Gaussian
_PULL = 1.4  # the weight of the squared distance to the centre, in region widths
_EMPTY = 100.0  # that weight is this many times less in an image that is all but empty
_PENALTY = 1.1  # for each face neighbour in another region
_WALL_TOLL = 300.0  # for a region to spread down from a wall; less from fainter boundaries


class _Terms(NamedTuple):
    """What a pixel's cost in a region is made of."""

    models: Array
    channels: tuple[int, ...]  # from `unrolled`
    spacing: Array
    pull: float  # towards the region's centre
    penalties: Array  # along x, y and z: for each face neighbour in another region
    tolls: Array  # a boundary map's strengths, or empty
    free: Array  # the pixels that may move, or empty for all


def centre_pull(scene: Scene, most: float) -> float:
    """How much distances count. Less on an empty background, where regions would be wasted."""
    emptiness = scene.scaling.emptiness if scene.grid.ndim == 2 else 0  # volumes would fray
    return min(1 / (1 + _EMPTY * emptiness**2), most)


def polish(call: MethodCall, labels: Array, report: Progress, moments: Array | None = None) -> None:
    """Refit the models and move the borders of the call's regions, a few times, in place.

    The regions' `moments` spare the first pass its measuring.
    """
    passes = 1 if call.scene.pixels < SMALL_REGION * call.count else min(_PASSES, call.max_num_iter)
    for done in range(passes):
        move_borders(
            call.scene, labels, call.count, call.roundness, call.boundaries, moments=moments
        )
        moments = None
        report((done + 1) / passes)


def move_borders(
    scene: Scene,
    labels: Array,
    count: int,
    roundness: float,
    tolls: Array | None,
    free: Array | None = None,
    pull: float = 1.0,
    moments: Array | None = None,
) -> None:
    """One pass: fit each region's model, then move pixels until none would gain.

    `pull`, from 0 to 1, lowers the weight of distances. The regions' `moments` are measured here
    unless they are given.
    """
    grid = scene.grid
    moments = region_moments(scene, labels, count) if moments is None else moments
    # A face between thick slices is small, and says less about a pixel.
    faces = 1 / grid.face_steps
    terms = _Terms(
        fit_models(moments, len(scene.features), _RIDGE, scene.pool),
        unrolled(len(scene.features)),
        grid.spacing.astype(np.float32),
        _PULL * roundness * centre_pull(scene, pull) / scene.pitch(count) ** 2,
        (2 * _PENALTY * roundness * faces / faces.sum()).astype(np.float32),
        np.zeros(0, np.float32) if tolls is None else tolls,
        np.zeros(0, bool) if free is None else free,
    )
    state, offsets = grid.zeros(np.uint8), tuple(grid.faces.tolist())

    def move(tile: Tile) -> None:
        z0, z1, y0, y1 = tile
        queue = np.empty(1 << ((z1 - z0) * (y1 - y0) * grid.row + LANES).bit_length(), np.int32)
        _move_tile(labels, scene.features, terms, offsets, grid.plane, grid.row, tile, state, queue)

    depth = min(16, grid.shape[0])
    for tiles in grid.tiles(depth, max(PIXELS_PER_TASK // (4 * depth * grid.row), 16)):
        scene.pool.map(move, tiles)


@kernel
def _move_tile(
    labels: Array,
    features: Array,
    terms: _Terms,
    faces: tuple[int, ...],
    plane: int,
    row: int,
    tile: Tile,
    state: Array,
    queue: Array,
) -> None:
    """`state` is 1 for a pixel of this tile that is not queued, and otherwise 0."""
    f, u = np.float32, np.uint64
    z0, z1, y0, y1 = tile
    ring, head = u(len(queue) - 1), u(0)
    tail = u(_list_borders(labels, faces, plane, row, tile, queue))
    for z in range(z0, z1):
        state[z * plane + y0 * row : z * plane + y1 * row] = 1
    for i in range(tail):
        state[np.uint32(queue[i])] = 0

    while head < tail:
        p = np.int64(queue[head & ring])
        head += u(1)
        state[u(p)] = 1
        if len(terms.free) and not terms.free[u(p)]:
            continue
        current = best = labels[u(p)]
        other = _next_neighbour(labels, faces, p, current, np.int32(2**31 - 1))
        if other == 0:
            continue
        z, y, x = place(p, plane if len(faces) == 3 else 2**31, row)  # which divides by a shift
        position = f(z) * terms.spacing[0], f(y) * terms.spacing[1], f(x) * terms.spacing[2]
        least = _cost(labels, features, terms, faces, p, position, current)
        least -= f(1e-3) + f(1e-5) * abs(least)  # rounding must not cause a cycle
        while other:
            cost = _cost(labels, features, terms, faces, p, position, other)
            if len(terms.tolls):
                cost += _toll(labels, terms.tolls, faces, p, other)
            best, least = other if cost < least else best, min(cost, least)
            other = _next_neighbour(labels, faces, p, current, other)
        if best == current or not _can_leave(labels, len(faces), plane, row, p):
            continue
        labels[u(p)] = best
        for side in range(2 * len(faces)):
            q = u(p + faces[side >> 1] * (1 - 2 * (side & 1)))
            wanted = state[q] & (labels[q] != best) & (labels[q] != 0)
            queue[tail & ring] = q
            tail += u(wanted)
            state[q] ^= wanted
    for z in range(z0, z1):
        state[z * plane + y0 * row : z * plane + y1 * row] = 0


@inline
def _list_borders(
    labels: Array, faces: tuple[int, ...], plane: int, row: int, tile: Tile, listed: Array
) -> int:
    count = 0
    for z in range(tile[0], tile[1]):
        stop = z * plane + tile[3] * row
        for p in range(z * plane + tile[2] * row, stop, LANES):
            here = load(labels, p)
            differs = (here != load(labels, p + 1)) | (here != load(labels, p - 1))
            for axis in range(1, len(faces)):
                ahead, behind = load(labels, p + faces[axis]), load(labels, p - faces[axis])
                differs = differs | (here != ahead) | (here != behind)
            count = list_where(differs & (here != 0) & (steps() < stop - p), p, listed, count)
    return count


@inline
def _next_neighbour(
    labels: Array, faces: tuple[int, ...], p: Scalar, current: Scalar, below: Scalar
) -> Scalar:
    """The highest label beside a pixel that is under `below` and not its own, or 0."""
    found = np.int32(0)
    for side in range(2 * len(faces)):
        label = labels[np.uint64(p + faces[side >> 1] * (1 - 2 * (side & 1)))]
        found = max(found, np.int32(label & -np.int32((label != current) & (label < below))))
    return found


@inline
def _toll(labels: Array, tolls: Array, faces: tuple[int, ...], p: Scalar, label: Scalar) -> Scalar:
    """What it costs a region to spread onto a pixel, from where that is cheapest.

    Climbing the map is free and coming down is not, so borders gather on its crests.
    """
    least: Scalar = np.float32(1)
    for side in range(2 * len(faces)):
        q = p + faces[side >> 1] * (1 - 2 * (side & 1))
        if labels[q] == label:
            least = min(least, tolls[q])
    return np.float32(_WALL_TOLL) * max(least - tolls[p], np.float32(0))


@inline
def _cost(
    labels: Array,
    features: Array,
    terms: _Terms,
    faces: tuple[int, ...],
    p: Scalar,
    position: tuple[float, float, float],
    label: int,
) -> Scalar:
    """How badly a region explains a pixel: its features, its position and its neighbours."""
    f, u = np.float32, np.uint64
    model = terms.models[np.uint32(label)]
    misfit = mahalanobis(features, len(terms.channels) or len(features), p, model)
    dz, dy, dx = position[0] - model[1], position[1] - model[2], position[2] - model[3]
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
    same, current = np.int64(0), labels[np.uint64(p)]
    for z in range(3 - ndim, ndim):
        for y in range(3):
            for x in range(3):
                q = p + (z - 1) * plane + (y - 1) * row + x - 1
                same |= np.int64(labels[np.uint64(q)] == current) << (9 * z + 3 * y + x)
    same &= ~_MIDDLE
    faces = same & _FACES
    reached, before = faces & -faces, np.int64(0)
    while reached != before and faces & ~reached:
        before = reached
        reached |= (before << 1 & ~_X_LOW) | (before & ~_X_LOW) >> 1
        reached |= (before << 3 & ~_Y_LOW) | (before & ~_Y_LOW) >> 3
        reached = (reached | before << 9 | before >> 9) & same
    return faces != 0 and faces & ~reached == 0
