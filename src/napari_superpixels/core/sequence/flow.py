"""TV-L1 optical flow, after Zach, Pock and Bischof (2007). It carries motion across plain areas.

scikit-image's version took as long as all the rest of a frame, and with fewer iterations ids slip.
"""

import numpy as np
from scipy import ndimage

from ..grid.jit import kernel
from ..typing import Array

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
    flow = _coarse_to_fine(reference.astype(np.float32), moving.astype(np.float32))
    matches = np.rint(np.indices(moving.shape) + flow).astype(int)
    hits = np.bincount(
        np.ravel_multi_index(tuple(matches), moving.shape, mode="clip").ravel(), None, moving.size
    )
    # Rounding alone leaves gaps where a shift is half a pixel.
    used = ndimage.uniform_filter(hits.reshape(moving.shape).astype(np.float32), 3).clip(max=1)
    return flow if used.mean() >= _LEAST_USED else np.zeros_like(flow)


def _coarse_to_fine(reference: Array, moving: Array) -> Array:
    shape, ndim = reference.shape, reference.ndim
    places = np.indices(shape, np.float32)
    if min(shape) > 2 * _LEAST_SIDE:
        coarse = _coarse_to_fine(_halve(reference), _halve(moving))
        flow = np.stack([2 * _sample(shifts, places / 2) for shifts in coarse])
    else:
        flow = np.zeros((ndim, *shape), np.float32)

    strides = np.array([np.prod(shape[axis + 1 :], dtype=np.int64) for axis in range(ndim)])
    has_next = (places.reshape(ndim, -1) < np.subtract(shape, 1)[:, None]).astype(np.float32)
    duals = np.zeros((ndim, ndim, reference.size), np.float32)
    work = np.empty((ndim + 2, reference.size), np.float32)
    for _ in range(_WARPS):
        warped = _sample(moving, places + flow)
        slopes = np.array(np.gradient(warped)).reshape(ndim, -1)
        flat = flow.reshape(ndim, -1)
        offsets = (warped - reference).ravel() - (slopes * flat).sum(axis=0)
        for _ in range(_ITERATIONS):
            _fit_pictures(flat, slopes, offsets, work)
            for axis in range(ndim):
                _smooth(flat[axis], duals[axis], strides, has_next, work)
    return flow


def _halve(picture: Array) -> Array:
    return ndimage.gaussian_filter(picture, 0.8)[(slice(None, None, 2),) * picture.ndim]


def _sample(picture: Array, places: Array) -> Array:
    return ndimage.map_coordinates(picture, places, order=1, mode="nearest")


@kernel
def _fit_pictures(flow: Array, slopes: Array, offsets: Array, work: Array) -> None:
    """Move each pixel's flow along the slope towards a perfect match, by a bounded step."""
    steps, squares, most = work[0], work[1], np.float32(_ATTACHMENT * _TIGHTNESS)
    for i in range(len(steps)):
        steps[i], squares[i] = offsets[i], 1e-12
    for axis in range(len(flow)):
        for i in range(len(steps)):
            steps[i] += slopes[axis, i] * flow[axis, i]
            squares[i] += slopes[axis, i] * slopes[axis, i]
    for i in range(len(steps)):
        steps[i] = min(max(steps[i] / squares[i], -most), most)
    for axis in range(len(flow)):
        for i in range(len(steps)):
            flow[axis, i] -= steps[i] * slopes[axis, i]


@kernel
def _smooth(values: Array, duals: Array, strides: Array, has_next: Array, work: Array) -> None:
    """Steps of Chambolle's total-variation denoising. `duals` go on from call to call."""
    given, norms, rises = work[0], work[1], work[2:]
    rate = np.float32(0.5 / len(duals))
    for i in range(len(values)):
        given[i] = values[i]
    for _ in range(_SMOOTHINGS):
        for i in range(len(values)):
            norms[i] = 0
        for axis in range(len(duals)):
            ahead, rise = values[strides[axis] :], rises[axis]
            rise[len(ahead) :] = 0
            for i in range(len(ahead)):
                rise[i] = (ahead[i] - values[i]) * has_next[axis, i]
                norms[i] += rise[i] * rise[i]
        for i in range(len(values)):
            norms[i] = np.float32(1) + rate / np.float32(_TIGHTNESS) * np.sqrt(norms[i])
            values[i] = given[i]
        for axis in range(len(duals)):
            ahead, dual = values[strides[axis] :], duals[axis]
            for i in range(len(values)):
                dual[i] = (dual[i] + rate * rises[axis, i]) / norms[i]
                values[i] += dual[i]
            for i in range(len(ahead)):
                ahead[i] -= dual[i]
