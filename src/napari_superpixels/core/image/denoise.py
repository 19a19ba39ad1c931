"""Edge-preserving smoothing (Perona and Malik's diffusion), as strong as the noise asks for."""

import numpy as np

from ..grid.jit import Array, kernel
from ..grid.layout import Grid
from ..grid.pool import Pool

_BLOCK = 1000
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
    rates = (grid.spacing.min() / grid.spacing[::-1][: grid.ndim]) ** 2
    rates = (rates * 0.4 / max(rates.sum(), 2)).astype(np.float32)
    smoothed = np.zeros(features.shape, np.float32) if steps else features

    def step(low: int, high: int) -> None:
        flow = np.empty((2, _BLOCK), np.float32)
        _step(features, usable, grid.faces, rates, edge, low, high, flow, smoothed)

    for _ in range(steps):
        pool.split(step, grid.first, grid.last)
        features, smoothed = smoothed, features
    return features


@kernel
def _step(
    features: Array,
    usable: Array,
    faces: Array,
    rates: Array,
    edge: float,
    low: int,
    high: int,
    flow: Array,
    out: Array,
) -> None:
    squared_edge = np.float32(edge * edge)
    forward, backward = flow[0], flow[1]
    for start in range(low, high, _BLOCK):
        count = min(_BLOCK, high - start)
        for axis in range(len(faces)):
            after, before = start + faces[axis], start - faces[axis]
            for i in range(count):
                forward[i] = backward[i] = squared_edge
            for channel in range(len(features)):
                values = features[channel]
                here, ahead, behind = values[start:], values[after:], values[before:]
                for i in range(count):
                    forward[i] += (ahead[i] - here[i]) * (ahead[i] - here[i])
                    backward[i] += (behind[i] - here[i]) * (behind[i] - here[i])
            inside, has_ahead, has_behind = usable[start:], usable[after:], usable[before:]
            rate = rates[axis] * squared_edge
            for i in range(count):
                forward[i] = np.float32(inside[i] & has_ahead[i]) * rate / forward[i]
                backward[i] = np.float32(inside[i] & has_behind[i]) * rate / backward[i]
            for channel in range(len(features)):
                values = features[channel]
                here, ahead, behind = values[start:], values[after:], values[before:]
                result = out[channel, start:]
                for i in range(count if axis == 0 else 0):
                    result[i] = here[i]
                for i in range(count):
                    result[i] += forward[i] * (ahead[i] - here[i])
                    result[i] += backward[i] * (behind[i] - here[i])
