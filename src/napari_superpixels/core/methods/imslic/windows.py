"""The adaptive search windows (§5.2)."""

import numpy as np

from ...grid.jit import kernel
from ...grid.layout import Grid
from ...typing import Array


def search_boxes(grid: Grid, areas: Array, seeds: Array, pitch: float) -> Array:
    """Each seed's 2λS window, as (n, 2, 3) bounds. It holds about four (or eight) cells' area."""
    centres = grid.coordinates(seeds)
    guess = _boxes(grid, centres, np.full(len(seeds), pitch))
    found = np.empty(len(seeds))
    _mean_areas(areas, grid.strides, guess, found)
    # The paper leaves open what lies past the frame or the mask: count it as more of the same.
    found *= np.prod(np.clip(2 * pitch / grid.spacing, 1, grid.shape))
    axes = max(int((grid.spacing * grid.shape > pitch).sum()), 1)
    wanted = 2**axes * areas.sum(dtype=float) / len(seeds)
    return _boxes(grid, centres, pitch * (wanted / found) ** (1 / axes))


def _boxes(grid: Grid, centres: Array, half_sides: Array) -> Array:
    return grid.boxes(centres, np.maximum(half_sides[:, None] / grid.spacing, 1).astype(np.int64))


@kernel
def _mean_areas(areas: Array, strides: Array, boxes: Array, means: Array) -> None:
    """The mean area of the usable pixels in each box."""
    for k in range(len(boxes)):
        (z0, y0, x0), (z1, y1, x1) = boxes[k, 0], boxes[k, 1]
        total, pixels = 0.0, 0
        for z in range(z0, z1):
            for y in range(y0, y1):
                line = areas[z * strides[0] + y * strides[1] + x0 :]
                for i in range(x1 - x0):
                    total += line[i]
                    pixels += line[i] > 0
        means[k] = total / pixels
