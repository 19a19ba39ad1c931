"""TV-L1 optical flow, after Zach, Pock and Bischof (2007). It carries motion across plain areas.

scikit-image's version took as long as all the rest of a frame, and with fewer iterations ids slip.
"""

import numpy as np
from scipy import ndimage

from ..grid.jit import inline, kernel
from ..grid.lanes import LANES, greater, lesser, load, root, spread, store, where
from ..grid.layout import shared_grid
from ..typing import Array, Scalar

_ATTACHMENT = 15.0  # λ: the weight of the pictures against the smoothness of the flow
_TIGHTNESS = 0.3  # θ: how far the flow that fits the pictures may stray from the smooth one
_WARPS = 4
_ITERATIONS = 15  # for each warp
_SMOOTHINGS = 2  # for each iteration
_LEAST_USED = 0.7  # of the earlier picture: videos use about 0.9, and scene cuts 0.6 at most
_LEAST_SIDE = 8  # of the coarsest level; with fewer levels, flow lags behind a lone object


def default_flow(reference: Array, moving: Array) -> Array:
    """For each axis, the shift from each pixel of `reference` to its match in `moving`.

    Flow can bend any picture into another, by stretching a part of it. That is no motion, and
    would hide a scene cut.
    """
    volumes = (np.array(picture, np.float32, order="C", ndmin=3) for picture in (reference, moving))
    flow = _coarse_to_fine(*volumes).reshape(moving.ndim, *moving.shape)
    matches = np.rint(np.indices(moving.shape) + flow).astype(int)
    hits = np.bincount(
        np.ravel_multi_index(tuple(matches), moving.shape, mode="clip").ravel(), None, moving.size
    )
    # Rounding alone leaves gaps where a shift is half a pixel.
    used = ndimage.uniform_filter(hits.reshape(moving.shape).astype(np.float32), 3).clip(max=1)
    return flow if used.mean() >= _LEAST_USED else np.zeros_like(flow)


def _coarse_to_fine(reference: Array, moving: Array) -> Array:
    """The flow between two (z, y, x) pictures, with no row for z if they are flat."""
    grid = shared_grid(reference.shape, (1.0, 1.0, 1.0))
    ndim, usable = grid.ndim, grid.embed(np.ones(grid.shape, bool), np.bool_)
    flow, slopes = grid.zeros(np.float32, 2, ndim)
    duals, (warped, offsets, given) = grid.zeros(np.float32, ndim, ndim), grid.zeros(np.float32, 3)
    if min(grid.shape[-ndim:]) > 2 * _LEAST_SIDE:
        coarse = _coarse_to_fine(_halve(reference), _halve(moving))
        for shifts, finer in zip(coarse, flow, strict=True):
            _sample(2 * shifts, grid.layout, 0.5, slopes, finer)  # the slopes are still 0
    faces, target = tuple(grid.faces[::-1].tolist()), grid.embed(reference, np.float32)
    for _ in range(_WARPS):
        _sample(moving, grid.layout, 1.0, flow, warped)
        _linearise(warped, target, usable, faces, grid.first, grid.last, flow, slopes, offsets)
        _iterate(slopes, offsets, usable, faces, grid.first, grid.last, given, duals, flow)
    return grid.inner(flow)


def _halve(picture: Array) -> Array:
    for axis in (0, 1, 2) if len(picture) > 1 else (1, 2):
        picture = ndimage.gaussian_filter1d(picture, 0.8, axis)
        picture = picture.take(np.arange(0, picture.shape[axis], 2), axis)
    return picture


@kernel
def _sample(picture: Array, layout: tuple[int, ...], scale: float, flow: Array, out: Array) -> None:
    """Interpolate the picture linearly at `scale` times each pixel's place, plus its flow."""
    depth, height, width, first, plane = layout
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                p = np.uint64(first + z * plane + y * (width + 2) + x)
                y0, y1, dy = _between(scale * y + flow[len(flow) - 2, p], picture.shape[1])
                x0, x1, dx = _between(scale * x + flow[len(flow) - 1, p], picture.shape[2])
                z0, z1, dz = _between(scale * z + flow[0, p], len(picture))
                out[p] = 0
                for side in range(2 if depth > 1 else 1):
                    values, share = (picture[z1], dz) if side else (picture[z0], 1 - dz)
                    upper = values[y0, x0] + dx * (values[y0, x1] - values[y0, x0])
                    lower = values[y1, x0] + dx * (values[y1, x1] - values[y1, x0])
                    out[p] += share * (upper + dy * (lower - upper))


@inline
def _between(place: Scalar, length: int) -> tuple[Scalar, Scalar, Scalar]:
    place = min(max(place, 0.0), length - 1.0)
    before = int(place)
    return np.uint64(before), np.uint64(min(before + 1, length - 1)), place - before


@kernel
def _linearise(
    warped: Array,
    reference: Array,
    usable: Array,
    faces: tuple[int, ...],
    first: int,
    last: int,
    flow: Array,
    slopes: Array,
    offsets: Array,
) -> None:
    """Near this flow, the pictures differ by `offsets` plus the flow times the `slopes`."""
    for p in range(first, last, LANES):
        here = load(warped, p)
        offset = here - load(reference, p)
        for axis in range(len(faces)):
            ahead, behind = p + faces[axis], p - faces[axis]
            rise = where(load(usable, ahead), load(warped, ahead), here)
            rise = rise - where(load(usable, behind), load(warped, behind), here)
            slope = where(load(usable, ahead) & load(usable, behind), rise * 0.5, rise)
            store(slopes[axis], p, where(load(usable, p), slope, 0), LANES)
            offset = offset - slope * load(flow[axis], p)
        store(offsets, p, offset, LANES)


@kernel
def _iterate(
    slopes: Array,
    offsets: Array,
    usable: Array,
    faces: tuple[int, ...],
    first: int,
    last: int,
    given: Array,
    duals: Array,
    flow: Array,
) -> None:
    """By turns, move the flow along the slopes towards a perfect match, and smooth it."""
    most = _ATTACHMENT * _TIGHTNESS
    for _ in range(_ITERATIONS):
        for p in range(first, last, LANES):
            misfit, squares = load(offsets, p), spread(np.float32(1e-12))
            for axis in range(len(faces)):
                slope = load(slopes[axis], p)
                misfit, squares = misfit + slope * load(flow[axis], p), squares + slope * slope
            step = lesser(greater(misfit / squares, -most), most)
            for axis in range(len(faces)):
                store(flow[axis], p, load(flow[axis], p) - step * load(slopes[axis], p), LANES)
        for axis in range(len(faces)):
            _smooth(flow[axis], usable, faces, first, last, given, duals[axis])


@inline
def _smooth(
    values: Array,
    usable: Array,
    faces: tuple[int, ...],
    first: int,
    last: int,
    given: Array,
    duals: Array,
) -> None:
    """Steps of Chambolle's total-variation denoising. `duals` go on from call to call."""
    rate = 0.5 / len(faces)
    for smoothing in range(_SMOOTHINGS):
        for p in range(first, last, LANES):
            here, inside, squares = load(values, p), load(usable, p), spread(np.float32(0))
            if smoothing == 0:
                store(given, p, here, LANES)
            for face in faces:
                rise = where(inside & load(usable, p + face), load(values, p + face) - here, 0)
                squares = squares + rise * rise
            share = 1 / (1 + rate / _TIGHTNESS * root(squares))
            for axis in range(len(faces)):
                q = p + faces[axis]
                rise = where(inside & load(usable, q), load(values, q) - here, 0)
                store(duals[axis], p, (load(duals[axis], p) + rate * rise) * share, LANES)
        for p in range(first, last, LANES):
            smoothed = load(given, p)
            for axis in range(len(faces)):
                smoothed = smoothed + load(duals[axis], p) - load(duals[axis], p - faces[axis])
            store(values, p, smoothed, LANES)
