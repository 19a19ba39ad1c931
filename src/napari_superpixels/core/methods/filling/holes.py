"""Each pixel of a hole looks for surfaces along eight rays, and takes the likeliest one's plane.

A ray finds the first surface on its way, and the first beyond the next step down: a gap in a fence
shows the wall behind it. A surface is likely if it is near and has the pixel's colour.
"""

from typing import NamedTuple

import numpy as np

from ...grid.blur import Blur
from ...grid.edges import EdgeMetric, PixelGraph
from ...grid.jit import inline, kernel
from ...grid.pixels import mahalanobis
from ...image.scene import Scene
from ...typing import Array
from .surfaces import Surfaces, find_surfaces

_RAY_METRIC = EdgeMetric(stretch=1.0, contrast=6.0, blur=Blur(1.0))
_STEP = 0.05  # of the depth: a surface that is this much further away lies behind another
_DETOUR = 8.0  # a ray that passes behind a surface counts as this many times as long
_MISFIT = 10.0  # a squared Mahalanobis distance of this makes a surface eight times less likely
_AGREEMENT = 0.04  # of the depth: planes this close to the chosen one are averaged
_MOST_BEYOND = 2.0  # no plane leads further out of the known range of depth than this factor
_WORK_A_PIXEL = 16  # choosing takes about as long as this many pixels' work elsewhere


class _Hits(NamedTuple):
    """Where rays end, as flat indices or 0 for nowhere, and how long they are."""

    first: Array
    first_lengths: Array
    behind: Array
    behind_lengths: Array


class _Candidates(NamedTuple):
    """Work space for one pixel's surfaces."""

    labels: Array
    pixels: Array
    lengths: Array
    values: Array
    weights: Array


def fill_holes(scene: Scene, nearness: Array, shadow_odds: float) -> Array:
    """(y, x) 1 / depth with each 0 filled. The farthest surface is favoured by `shadow_odds`."""
    grid = scene.grid
    flat = grid.embed(nearness, float)
    known = nearness[nearness > 0]
    limits = float(known.min()) / _MOST_BEYOND, float(known.max()) * _MOST_BEYOND
    # No ray may reach a pixel at first, but then its whole row and column have been filled.
    while len(holes := np.flatnonzero(scene.usable & (flat == 0))):
        flat[holes] = _choose_all(scene, flat, holes, shadow_odds, limits)
        for step in (1, grid.row):
            smoothed = np.empty(len(holes))
            _median_of_five(flat, holes, step, smoothed)
            flat[holes] = smoothed
    return grid.inner(flat)[0]


def _choose_all(
    scene: Scene, nearness: Array, holes: Array, shadow_odds: float, limits: tuple[float, float]
) -> Array:
    grid, surfaces = scene.grid, find_surfaces(scene, nearness)
    hits, chosen = _cast_rays(scene, nearness, holes), np.zeros(len(holes))

    def choose(low: int, high: int) -> None:
        most = 2 * len(hits.first)
        work = _Candidates(*np.empty((2, most), np.int32), *np.empty((3, most)))
        _choose(
            scene.features, nearness, grid.row, surfaces, holes, hits, shadow_odds, limits, low,
            high, work, chosen,
        )  # fmt: skip

    scene.pool.split(choose, 0, len(holes), _WORK_A_PIXEL * len(holes))
    return chosen


def _cast_rays(scene: Scene, nearness: Array, holes: Array) -> _Hits:
    """The hits of the pixels in `holes`, with a row for each direction."""
    grid = scene.grid
    graph = PixelGraph(grid, scene.features, scene.usable, _RAY_METRIC, scene.pool)
    edges, dtypes = graph.keep(), (np.int32, np.float32) * 2
    hits = _Hits(*(np.empty((2 * len(edges), len(holes)), dtype) for dtype in dtypes))

    def cast(ray: int) -> None:
        move, way = ray // 2, 1 - 2 * (ray % 2)
        everywhere = _Hits(*map(grid.zeros, dtypes))
        _cast(
            nearness, scene.usable, edges[move], 1 / graph.units, way * grid.offsets[move],
            _DETOUR * grid.move_lengths[move], everywhere,
        )  # fmt: skip
        for whole, of_holes in zip(everywhere, hits, strict=True):
            whole.take(holes, out=of_holes[ray], mode="clip")

    scene.pool.map(cast, range(len(hits.first)))
    return hits


@kernel
def _cast(
    nearness: Array,
    usable: Array,
    edges: Array,
    edge_unit: float,
    offset: int,
    detour: float,
    hits: _Hits,
) -> None:
    """All rays of one direction. Each pixel's ray goes on as that of the pixel ahead of it."""
    first, first_lengths, behind, behind_lengths = hits
    for i in range(len(nearness)):
        here = len(nearness) - 1 - i if offset > 0 else i
        p, ahead = np.uint64(here), np.uint64(here + offset)
        if not usable[p]:
            continue
        is_hit = nearness[ahead] > 0
        hit = np.uint32(ahead) if is_hit else np.uint32(first[ahead])
        length = edges[max(p, ahead)] * edge_unit + (0 if is_hit else first_lengths[ahead])
        first[p], first_lengths[p] = hit, length
        if 0 < nearness[hit] < (1 - _STEP) * nearness[p]:
            behind[p], behind_lengths[p] = hit, detour * ((np.int64(hit) - here) / offset)
        else:
            behind[p], behind_lengths[p] = behind[ahead], behind_lengths[ahead] + detour


@kernel
def _choose(
    features: Array,
    nearness: Array,
    row: int,
    surfaces: Surfaces,
    holes: Array,
    hits: _Hits,
    shadow_odds: float,
    limits: tuple[float, float],
    low: int,
    high: int,
    work: _Candidates,
    chosen: Array,
) -> None:
    values, weights = work.values, work.weights
    for i in range(low, high):
        around = _gather(surfaces.labels, hits.first, hits.first_lengths, i, work, 0)
        count = _gather(surfaces.labels, hits.behind, hits.behind_lengths, i, work, around)
        y, x = divmod(np.uint32(holes[i]), np.uint32(row))
        farthest = np.inf
        for k in range(np.uint64(count)):
            label, hit = np.uint32(work.labels[k]), np.uint32(work.pixels[k])
            hit_y, hit_x = divmod(hit, np.uint32(row))
            value = nearness[hit] + surfaces.slopes[label, 0] * (float(y) - hit_y)
            value += surfaces.slopes[label, 1] * (float(x) - hit_x)
            values[k] = min(max(value, limits[0]), limits[1])
            model = surfaces.colours[label]
            misfit = 1 + mahalanobis(features, len(features), holes[i], model) / _MISFIT
            weights[k] = surfaces.trust[label] / (misfit**3 * (1 + work.lengths[k]))
            if k < around:
                farthest = min(farthest, values[k])
        for k in range(np.uint64(count)):
            weights[k] *= shadow_odds if values[k] < (1 + _STEP) * farthest else 1.0
        if count:
            chosen[i] = _consensus(values[:count], weights)


@inline
def _gather(
    labels: Array, pixels: Array, lengths: Array, i: int, work: _Candidates, count: int
) -> int:
    """Add the surfaces that a pixel's rays hit to the first `count`, each by its shortest ray."""
    for ray in range(len(pixels)):
        hit, length = np.uint32(pixels[ray, i]), lengths[ray, i]
        if hit == 0:
            continue
        work.labels[count], work.lengths[count] = labels[hit], np.inf
        k = 0
        while work.labels[k] != labels[hit]:
            k += 1
        count += k == count
        if length < work.lengths[k]:
            work.pixels[k], work.lengths[k] = hit, length
    return count


@inline
def _consensus(values: Array, weights: Array) -> float:
    """The weighted mean of the values near their weighted median."""
    median, least = values[0], np.inf
    for value in values:
        spread = 0.0
        for k in range(len(values)):
            spread += weights[k] * abs(values[k] - value)
        if spread < least:
            median, least = value, spread
    total = weight = 0.0
    for k in range(len(values)):
        share = weights[k] if abs(values[k] - median) <= _AGREEMENT * median else 0.0
        total, weight = total + share * values[k], weight + share
    return total / weight


@kernel
def _median_of_five(values: Array, pixels: Array, step: int, medians: Array) -> None:
    """Along one axis. A pixel keeps its value where one of the five is 0 or beyond the frame."""
    for i in range(len(pixels)):
        p = pixels[i]
        medians[i] = middle = values[p]
        if middle == 0 or values[p - step] == 0 or values[p + step] == 0:
            continue
        a, b = values[p - 2 * step], values[p - step]
        c, d = values[p + step], values[p + 2 * step]
        if a > 0 and d > 0:
            lower, upper = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
            medians[i] = max(min(lower, upper), min(max(lower, upper), middle))
