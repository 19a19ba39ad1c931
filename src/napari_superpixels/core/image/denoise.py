"""Edge-preserving smoothing (Perona and Malik's diffusion), as strong as the noise asks for."""

from functools import lru_cache

import numpy as np

from ..grid.jit import kernel, unrolled
from ..grid.lanes import LANES, load, spread, store, where
from ..grid.layout import Grid
from ..grid.pool import Pool
from ..typing import Array

_COLOUR_NOISE = 5.0  # below this σ, what varies in a colour image is texture
_MOST_STEPS = 16  # for one feature; several average each other's noise out


def denoising_steps(noise: float, colour: bool, features: int) -> int:
    """How many steps noise of this σ calls for. Ordinary photographs get none."""
    excess = noise**2 - (_COLOUR_NOISE**2 if colour else 0)
    return int(min(max(excess / 4, 0), _MOST_STEPS // features))


def diffuse(
    grid: Grid, features: Array, usable: Array, steps: int, edge: float, pool: Pool
) -> Array:
    """Features after `steps` of diffusion, which differences beyond `edge` hold back.

    The array passed in is used as work space.
    """
    if not steps:
        return features
    rates, smoothed = _rates(grid), grid.framed(len(features))
    faces, channels = tuple(grid.faces.tolist()), unrolled(len(features))

    def step(low: int, high: int) -> None:
        flows = np.empty(2 * len(faces) * LANES, np.float32)
        _step(features, channels, usable, faces, rates, edge**2, low, high, flows, smoothed)

    for _ in range(steps):
        pool.split(step, grid.first, grid.last)
        features, smoothed = smoothed, features
    return features


@lru_cache(16)
def _rates(grid: Grid) -> Array:
    """Of the flow through the faces along x, y and z."""
    rates = (grid.spacing.min() / grid.face_steps) ** 2
    return (rates * 0.4 / max(rates.sum(), 2)).astype(np.float32)


@kernel
def _step(
    features: Array,
    channels: tuple[int, ...],
    usable: Array,
    faces: tuple[int, ...],
    rates: Array,
    squared_edge: float,
    low: int,
    high: int,
    flows: Array,
    out: Array,
) -> None:
    count, floor = len(channels) or len(features), np.float32(squared_edge)
    for p in range(low, high, LANES):
        inside, first = load(usable, p), load(features[0], p)
        result = first  # the first feature takes each flow at once; any others take it from `flows`
        for axis in range(len(faces)):
            ahead, behind = p + faces[axis], p - faces[axis]
            forward = backward = spread(floor)
            for channel in range(count):
                rise = load(features[channel], ahead) - load(features[channel], p)
                fall = load(features[channel], behind) - load(features[channel], p)
                forward, backward = forward + rise * rise, backward + fall * fall
            both = where(inside, rates[axis] * floor / (forward * backward), 0)  # one division
            flow = where(load(usable, behind), both * forward, 0)
            next_flow = where(load(usable, ahead), both * backward, 0)
            result = result + next_flow * (load(features[0], ahead) - first)
            result = result + flow * (load(features[0], behind) - first)
            if count > 1:
                store(flows, 2 * axis * LANES, next_flow, LANES)
                store(flows, (2 * axis + 1) * LANES, flow, LANES)
        store(out[0], p, result, high - p)
        for channel in range(1, count):
            result = here = load(features[channel], p)
            for side in range(2 * len(faces)):
                q = p + faces[side >> 1] * (1 - 2 * (side & 1))
                result = result + load(flows, side * LANES) * (load(features[channel], q) - here)
            store(out[channel], p, result, high - p)
