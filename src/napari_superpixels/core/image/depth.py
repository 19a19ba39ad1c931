"""Depth as a feature that holds only the steps between surfaces.

The local slope is taken out of the differences between neighbours, and what is left is summed up
again. So a plane is level however it is tilted. Where depth is unknown, there are no differences.
"""

import numpy as np
import scipy

from ..grid.blur import Blur
from ..grid.edges import EdgeMetric, PixelGraph
from ..grid.jit import inline, kernel
from ..grid.layout import Grid
from ..grid.pool import Pool
from ..grid.sweeps import sweep_cells
from ..typing import Array, Scalar

# Lengths are in pixels. Rises are in the units of the features, from one pixel to the next.
_BLOCK = 4  # each block of this side has one slope,
_SLOPE_SIGMA = 10.0  # which is a mean over this distance,
_OFF_SLOPE = 2.0  # in which a rise that differs by this much counts half
_FAINT_STEP = 0.7  # less is noise, or the stairs of a rounded depth
_SURE_STEP = 8.0  # more is no surer a border
_STEP_GAIN = 3.5
_FADING = 200.0  # a step is forgotten over this distance
_REACH = 12.0  # a surface goes on this far into a hole, and fades out over as much again
_HOLE_METRIC = EdgeMetric(stretch=0.3, contrast=2.8, blur=Blur(1.0, 0.1))
_FARTHEST = 12.0  # in ln(depth) from the scene, so that a stray reading overflows nothing


def is_known(depth: Array) -> Array:
    """False in holes: at 0, where not finite, and at the highest value of an integer type."""
    top = np.iinfo(depth.dtype).max if depth.dtype.kind in "iu" else np.inf
    return (depth > 0) & (depth < top)


def log_depth(depth: Array) -> Array:
    """ln(depth), which is not finite at 0 or NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(depth, dtype=float)


def known_log_depth(depth: Array) -> Array:
    """ln(depth) as float32, and NaN in all holes."""
    logarithms = np.full(depth.shape, np.nan, np.float32)
    precision = np.result_type(depth.dtype, np.float32)
    return np.log(depth, out=logarithms, where=is_known(depth), dtype=precision)


def depth_steps(grid: Grid, features: Array, usable: Array, gain: float, pool: Pool) -> Array:
    """The (z, y, x) feature. The last of `features` is `gain` × ln(depth), and NaN in holes."""
    # A plane is linear in 1 / depth. That is NaN wherever it is not known.
    nearness = np.exp((features[-1] / np.float32(-gain)).clip(-_FARTHEST, _FARTHEST))
    nearness[~usable] = np.nan
    trust = np.isfinite(nearness).astype(np.float32)
    slopes = _slopes(grid.inner(nearness)[::_BLOCK, ::_BLOCK, ::_BLOCK], gain)
    rim = _rim_of_holes(grid, usable, trust > 0)
    if len(rim):
        # A narrow hole often hides a step. The surfaces on its sides meet where colour changes.
        graph = PixelGraph(grid, features[:-1], usable, _HOLE_METRIC, pool)
        nearest = sweep_cells(graph, rim, 2 * _REACH)[0]
        sources = grid.coordinates(rim) - grid.border
        _carry_into_holes(grid.layout, nearest, rim, sources, slopes, nearness, trust)
    divergence = grid.zeros(np.float32)
    _sum_steps(grid.layout, nearness, trust, slopes, gain, divergence)
    return _integrate(grid.inner(divergence))


def _slopes(nearness: Array, gain: float) -> Array:
    """From one pixel of each block: the usual rise along x, y and z, in the last axis.

    Steps and holes have no say in it.
    """
    slopes = np.zeros((*nearness.shape, 3), np.float32)
    sigmas = [_SLOPE_SIGMA / _BLOCK if length > 1 else 0 for length in nearness.shape]
    for axis in np.flatnonzero(sigmas):
        rises = np.diff(nearness, axis=axis, append=np.float32(np.nan)) / _BLOCK
        # Errors count as shares of the depth, or a near surface would drown a far one.
        precisions = np.nan_to_num(np.isfinite(rises) * (gain / _OFF_SLOPE / nearness) ** 2)
        rises, weights = np.nan_to_num(rises), precisions
        for _ in range(3):
            both = np.stack([rises * weights, weights])
            sums, totals = scipy.ndimage.gaussian_filter(both, [0, *sigmas], truncate=2.5)
            slopes[..., 2 - axis] = slope = sums / (totals + np.float32(1e-30))
            weights = precisions / (1 + precisions * (rises - slope) ** 2)
    return slopes


def _rim_of_holes(grid: Grid, usable: Array, known: Array) -> Array:
    """The flat indices of the known pixels beside a hole."""
    holes, beside_holes = usable & ~known, np.zeros_like(known)
    for face in grid.faces:
        beside_holes[face:] |= holes[:-face]
        beside_holes[:-face] |= holes[face:]
    return np.flatnonzero(beside_holes & known)


def _integrate(divergence: Array) -> Array:
    """The map whose differences fit the steps best: a screened Poisson equation, by cosines."""
    axes = [axis for axis, length in enumerate(divergence.shape) if length > 1 or axis == 2]
    spectrum = scipy.fft.dctn(divergence, axes=axes)
    curvatures = [
        (2 * np.cos(np.pi * np.arange(length) / length) - 2).astype(np.float32)
        for length in divergence.shape
    ]
    spectrum /= sum(np.ix_(*curvatures)) - _FADING**-2
    return scipy.fft.idctn(spectrum, axes=axes, overwrite_x=True)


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
    depth, height, width, first, plane = layout
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                p = np.uint64(first + z * plane + y * (width + 2) + x)
                if trust[p] or not 0 < nearest[p] <= len(rim):
                    continue
                k = np.uint32(nearest[p] - 1)
                from_z, from_y, from_x = sources[k, 0], sources[k, 1], sources[k, 2]
                dz, dy, dx = z - from_z, y - from_y, x - from_x
                distance = np.sqrt(np.float32(dz * dz + dy * dy + dx * dx))
                if distance < 2 * _REACH:
                    slope = slopes[from_z // _BLOCK, from_y // _BLOCK, from_x // _BLOCK]
                    nearness[p] = nearness[rim[k]] + slope[0] * dx + slope[1] * dy + slope[2] * dz
                    trust[p] = min(2 - distance / _REACH, 1.0) if nearness[p] > 0 else 0.0


@kernel
def _sum_steps(
    layout: tuple[int, ...],
    nearness: Array,
    trust: Array,
    slopes: Array,
    gain: float,
    divergence: Array,
) -> None:
    """Add each step to the pixel before it, and subtract it from the pixel after it."""
    f = np.float32
    depth, height, width, first, plane = layout
    row = width + 2
    for z in range(depth):
        for y in range(height):
            row_slopes = slopes[z // _BLOCK, y // _BLOCK]
            for x in range(width):
                p, block = np.uint64(first + z * plane + y * row + x), np.uint64(x // _BLOCK)
                if not trust[p]:
                    continue
                right, below = p + np.uint64(1), p + np.uint64(row)
                behind = p + np.uint64(plane) if depth > 1 else p
                along_x = _step(nearness, trust, p, right, row_slopes[block, 0]) * f(gain)
                along_y = _step(nearness, trust, p, below, row_slopes[block, 1]) * f(gain)
                along_z = _step(nearness, trust, p, behind, row_slopes[block, 2]) * f(gain)
                square = along_x * along_x + along_y * along_y + along_z * along_z
                shrunk = (square + f(_FAINT_STEP**2)) * np.sqrt(f(1) + square / f(_SURE_STEP**2))
                weight = f(_STEP_GAIN) * square / shrunk
                divergence[p] += weight * (along_x + along_y + along_z)
                divergence[right] -= weight * along_x
                divergence[below] -= weight * along_y
                divergence[behind] -= weight * along_z


@inline
def _step(nearness: Array, trust: Array, p: Scalar, q: Scalar, slope: Scalar) -> Scalar:
    """How much further away q is than the slope at p would have it, as a share of their depth."""
    if not trust[q]:
        return np.float32(0)
    middle = np.float32(0.5) * (nearness[p] + nearness[q])
    return min(trust[p], trust[q]) * (nearness[p] + slope - nearness[q]) / middle
