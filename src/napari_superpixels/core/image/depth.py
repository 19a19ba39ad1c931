"""Depth as a feature that holds only the steps between surfaces.

The local slope is taken out of the differences between neighbours, and what is left is summed up
again. So a plane is level however it is tilted. Where depth is unknown, there are no differences.
This is done on every second pixel, and those between go with the neighbour that they resemble.
"""

import math

import numpy as np
import scipy

from ..grid import scratch
from ..grid.blur import blurred
from ..grid.edges import EdgeMetric, PixelGraph
from ..grid.jit import inline, kernel
from ..grid.lanes import (
    LANES,
    Lanes,
    any_true,
    lane,
    lesser,
    load,
    root,
    shift,
    steps,
    store,
    where,
)
from ..grid.layout import Grid, shared_grid
from ..grid.pool import Pool
from ..grid.sweeps import sweep_cells
from ..typing import Array, Scalar

# Lengths count the pixels that are taken. Rises are from one to the next, in feature units.
_BLOCK = 4  # each block of this side has one slope,
_SLOPE_SIGMA = 6.0  # which is a mean over this distance,
_OFF_SLOPE = 2.0  # in which a rise that differs by this much counts half
_FAINT_STEP = 0.7  # less is noise, or the stairs of a rounded depth
_SURE_STEP = 8.0  # more is no surer a border
_STEP_GAIN = 3.5
_LEVEL = 1.0  # between pixels that differ by less, it is no matter which one a third goes with
_FADING = 100.0  # a step is forgotten over this distance
_REACH = 6.0  # a surface goes on this far into a hole, and fades out over as much again
_HOLE_METRIC = EdgeMetric(stretch=0.6, contrast=2.8)
_FARTHEST = 1e5  # times nearer or further than the scene, so that a stray reading overflows nothing


def is_known(depth: Array) -> Array:
    """False in holes: at 0, where not finite, and at the highest value of an integer type."""
    return (depth > 0) & (depth < _top(depth))


def _top(depth: Array) -> float:
    return np.iinfo(depth.dtype).max if depth.dtype.kind in "iu" else np.inf


def log_depth(depth: Array) -> Array:
    """ln(depth), which is not finite at 0 or NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(depth, dtype=float)


def known_log_depth(depth: Array) -> Array:
    """ln(depth) as float32, and NaN in all holes."""
    logarithms = np.full(depth.shape, np.nan, np.float32)
    precision = np.result_type(depth.dtype, np.float32)
    return np.log(depth, out=logarithms, where=is_known(depth), dtype=precision)


def add_depth_steps(
    grid: Grid, features: Array, usable: Array, depth: Array, low: float, gain: float, pool: Pool
) -> None:
    """Write the last of `features`, in units of `gain` × ln(depth). `low` is a usual ln(depth)."""
    distances = grid.framed(1)[0]  # relative, and 0 in holes
    with np.errstate(over="ignore"):
        grid.inner(distances)[...] = depth
    _scale_known(usable, np.float32(_top(depth)), math.exp(-low), distances)

    half = shared_grid(depth[:, ::2, ::2].shape, (1.0, 1.0, 1.0))
    taken = half.framed(len(features))  # the image's features, and then the distances
    for values, out in zip([*features[:-1], distances], taken, strict=True):
        _take_every_second(grid.layout, half.layout, values, out)
    nearness = taken[-1] / (taken[-1] * taken[-1] + 1e-30)  # 1 / depth, in which a plane is linear
    half_usable = half.embed(grid.inner(usable)[:, ::2, ::2], np.bool_)
    found = _sum_up_steps(half, taken[:-1], half_usable, nearness, gain, pool)
    _fill_between(grid.layout, found, features[:-1], distances, gain, features[-1])


def _sum_up_steps(
    grid: Grid, features: Array, usable: Array, nearness: Array, gain: float, pool: Pool
) -> Array:
    """The (z, y, x) feature. `nearness` is 0 in holes, and is overwritten there."""
    known, corners = nearness > 0, np.s_[::_BLOCK, ::_BLOCK, ::_BLOCK]
    trust, slopes = known.astype(np.float32), _slopes(grid.inner(nearness)[corners], gain)
    rim = _rim_of_holes(grid, usable, known)
    if len(rim):
        # A narrow hole often hides a step. The surfaces on its sides meet where colour changes.
        graph = PixelGraph(grid, features, usable, _HOLE_METRIC, pool)
        nearest = sweep_cells(graph, rim, 2 * _REACH)[0]
        sources = grid.coordinates(rim) - grid.border
        _carry_into_holes(grid.layout, nearest, rim, sources, slopes, nearness, trust)
    divergence, row_slopes = grid.zeros(np.float32), np.zeros((3, grid.row + LANES), np.float32)
    _add_divergence(grid.layout, nearness, trust, slopes, gain, row_slopes, divergence)
    return _integrate(grid.inner(divergence))


def _slopes(nearness: Array, gain: float) -> Array:
    """From one pixel of each block: the usual rise along x, y and z, in the first axis.

    Steps and holes have no say in it.
    """
    grid = shared_grid(nearness.shape, (1.0, 1.0, 1.0))
    nearness = grid.embed(nearness, np.float32)
    usable = grid.embed(np.ones(grid.shape, bool), np.bool_)
    rises, precisions = grid.zeros(np.float32, 2, grid.ndim)
    for axis, face in enumerate(grid.faces):
        rises[axis, :-face] = (nearness[face:] - nearness[:-face]) / _BLOCK
        precisions[axis, :-face] = np.minimum(nearness[face:], nearness[:-face]) > 0
    # Errors count as shares of the depth, or a near surface would drown a far one.
    precisions *= (gain / _OFF_SLOPE / np.maximum(nearness, 1 / _FARTHEST)) ** 2
    weights = precisions
    for _ in range(3):
        sums = np.concatenate([rises * weights, weights])
        means = blurred(grid, sums, usable, _SLOPE_SIGMA / _BLOCK, Pool(1))
        slopes = means[: grid.ndim] / (means[grid.ndim :] + np.float32(1e-30))
        weights = precisions / (1 + precisions * (rises - slopes) ** 2)
    padded = np.zeros((3, *grid.shape), np.float32)
    padded[: grid.ndim] = grid.inner(slopes)
    return padded


def _rim_of_holes(grid: Grid, usable: Array, known: Array) -> Array:
    """The flat indices of the known pixels beside a hole."""
    holes, beside_holes = usable & ~known, np.zeros_like(known)
    for face in grid.faces:
        beside_holes[face:] |= holes[:-face]
        beside_holes[:-face] |= holes[face:]
    return np.flatnonzero(beside_holes & known)


def _integrate(divergence: Array) -> Array:
    """The map whose differences fit the steps best: a screened Poisson equation.

    Cosines along x and z leave a tridiagonal system along y for each pair of frequencies.
    """
    axes = (0, 2) if len(divergence) > 1 else (2,)
    spectrum = np.ascontiguousarray(scipy.fft.dctn(divergence, axes=axes))
    along_z, along_x = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in divergence.shape[::2])
    pivots = scratch.empty(divergence.shape[1:], np.float32)
    for plane, curvature in zip(spectrum, along_z, strict=True):
        _solve_columns(plane, (along_x + curvature + _FADING**-2).astype(np.float32), pivots)
    return np.ascontiguousarray(scipy.fft.idctn(spectrum, axes=axes, overwrite_x=True))


@kernel
def _solve_columns(values: Array, damping: Array, pivots: Array) -> None:
    """In place, by Thomas's algorithm: u, where its second difference less damping × u is given."""
    f, last = np.float32, len(values) - 1
    for y in range(last + 1):
        neighbours, share = f((y > 0) + (y < last)), f(y > 0)  # the first row has none above
        line, factors = values[y], pivots[y]
        above, carried = (values[y - 1], pivots[y - 1]) if y else (damping, damping)
        for x in range(len(damping)):
            factors[x] = f(1) / (damping[x] + (neighbours - share * carried[x]))
            line[x] = (share * above[x] - line[x]) * factors[x]
    for y in range(last - 1, -1, -1):
        line, below, factors = values[y], values[y + 1], pivots[y]
        for x in range(len(damping)):
            line[x] += factors[x] * below[x]


@kernel
def _scale_known(usable: Array, top: Scalar, scale: float, distances: Array) -> None:
    f = np.float32
    for p in range(len(usable)):
        known = usable[p] & (distances[p] > 0) & (distances[p] < top)
        within = min(max(distances[p] * f(scale), f(1 / _FARTHEST)), f(_FARTHEST))
        distances[p] = within if known else f(0)


@kernel
def _take_every_second(
    layout: tuple[int, ...], half: tuple[int, ...], values: Array, out: Array
) -> None:
    _, _, width, first, plane = layout
    depth, half_height, half_width, half_first, half_plane = half
    for z in range(depth):
        for y in range(half_height):
            line = values[first + z * plane + 2 * y * (width + 2) :]
            taken = out[half_first + z * half_plane + y * (half_width + 2) :]
            for x in range(half_width):
                taken[x] = line[2 * x]


@kernel
def _fill_between(
    layout: tuple[int, ...],
    taken: Array,
    features: Array,
    distances: Array,
    gain: float,
    values: Array,
) -> None:
    """Enlarge `taken`. Each odd column, and then each odd row, goes with the likelier neighbour."""
    depth, height, width, first, plane = layout
    for z in range(depth):
        for turn in range(height + 1):
            y = turn + 1 if turn & 1 else max(turn - 1, 0)  # 0, 2, 1, 4, 3 and so on
            if y >= height:
                continue
            odd, start = y & 1, first + z * plane + y * (width + 2)
            line, given, offset = values[start:], taken[z, y // 2], width + 2 if odd else 1
            for x in range(0 if odd else len(given)):
                line[2 * x] = line[2 * x + 1] = given[x]
            line[width] = 0  # the border
            for x in range(0, width, LANES):
                p = start + x
                earlier, later = load(values, p - offset), load(values, p + offset)
                choices = width * (y + 1 < height) if odd else width - 1  # pixels between two
                is_open = (steps() < choices - x) & ((steps() & 1) + odd > 0)
                found = earlier if odd else load(values, p)
                if any_true(is_open & ((later - earlier) * (later - earlier) > _LEVEL**2)):
                    before = _unlikeness(features, distances, gain, p, p - offset)
                    after = _unlikeness(features, distances, gain, p, p + offset)
                    found = where(is_open & (after < before), later, found)
                elif not odd:
                    continue
                store(values, p, found, width - x)


@inline
def _unlikeness(features: Array, distances: Array, gain: float, p: int, q: int) -> Lanes:
    """The squared difference of two pixels. Beside a hole, depth counts as a faint step."""
    here, there = load(distances, p), load(distances, q)
    rise = where(lesser(here, there) > 0, (here - there) / (here + there) * (2 * gain), _OFF_SLOPE)
    squares = rise * rise * _STEP_GAIN**2
    for channel in range(len(features)):
        rise = load(features[channel], p) - load(features[channel], q)
        squares = squares + rise * rise
    return squares


@kernel
def _carry_into_holes(
    layout: tuple[int, ...],
    nearest: Array,
    rim: Array,
    sources: Array,
    slopes: Array,
    nearness: Array,
    trust: Array,
) -> None:
    """Extend the plane of each hole pixel's `nearest` pixel of the rim, which lies at `sources`."""
    f, u, (depth, height, width, first, plane) = np.float32, np.uint64, layout
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                p = u(first + z * plane + y * (width + 2) + x)
                if trust[p] or not 0 < nearest[p] <= len(rim):
                    continue
                k = np.uint32(nearest[p] - 1)
                from_z, from_y, from_x = sources[k, 0], sources[k, 1], sources[k, 2]
                dz, dy, dx = z - from_z, y - from_y, x - from_x
                square = dz * dz + dy * dy + dx * dx
                if square < 4 * _REACH**2:
                    slope = slopes[:, u(from_z // _BLOCK), u(from_y // _BLOCK), u(from_x // _BLOCK)]
                    rise = slope[0] * f(dx) + slope[1] * f(dy) + slope[2] * f(dz)
                    nearness[p] = max(nearness[u(rim[k])] + rise, f(0))
                    trust[p] = min(f(2) - np.sqrt(f(square)) / f(_REACH), f(nearness[p] > 0))


@kernel
def _add_divergence(
    layout: tuple[int, ...],
    nearness: Array,
    trust: Array,
    slopes: Array,
    gain: float,
    row_slopes: Array,
    divergence: Array,
) -> None:
    """Add each step to the pixel before it, and subtract it from the pixel after it."""
    depth, height, width, first, plane = layout
    row, behind = width + 2, plane if depth > 1 else 0
    for z in range(depth):
        for y in range(height):
            for axis in range(3 if y % _BLOCK == 0 else 0):
                for x in range(width):
                    row_slopes[axis, x] = slopes[axis, z // _BLOCK, y // _BLOCK, x // _BLOCK]
            before = np.float32(0)
            for x in range(0, width, LANES):
                p, left = first + z * plane + y * row + x, width - x
                along_x = _step(nearness, trust, p, p + 1, load(row_slopes[0], x)) * gain
                along_y = _step(nearness, trust, p, p + row, load(row_slopes[1], x)) * gain
                along_z = _step(nearness, trust, p, p + behind, load(row_slopes[2], x)) * gain
                square = along_x * along_x + along_y * along_y + along_z * along_z
                shrunk = (square + _FAINT_STEP**2) * root(1 + square * _SURE_STEP**-2)
                weight = _STEP_GAIN * square / shrunk
                along_x, along_y, along_z = weight * along_x, weight * along_y, weight * along_z
                change = along_x - shift(along_x, 1, before) + along_y + along_z
                store(divergence, p, load(divergence, p) + change, left)
                store(divergence, p + row, load(divergence, p + row) - along_y, left)
                if behind:
                    store(divergence, p + behind, load(divergence, p + behind) - along_z, left)
                before = lane(along_x, LANES - 1)


@inline
def _step(nearness: Array, trust: Array, p: int, q: int, slope: Lanes) -> Lanes:
    """How much further away q is than the slope at p would have it, as a share of their depth."""
    here, there = load(nearness, p), load(nearness, q)
    weight = lesser(load(trust, p), load(trust, q))
    return where(weight > 0, 2 * weight * (here + slope - there) / (here + there), 0)
