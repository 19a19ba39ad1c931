"""The perimeter or surface of the smooth shape that a region's pixels stand for.

Crofton's formula gives it from how often straight lines cross the outline. Here the lines run
through the pixel centres, in 8 directions in 2-D and 13 in 3-D. Only a region's own pixels count,
so any crop that holds the region gives the same number.
"""

import itertools
import math

import numpy as np
import scipy

from ..typing import Array


def crossing_steps(spacing: Array) -> Array:
    """The steps along which crossings are counted, those along the axes first."""
    steps = _steps(spacing)
    return np.vstack([np.eye(len(spacing), dtype=int), steps[np.count_nonzero(steps, axis=1) > 1]])


def from_crossings(crossings: Array, spacing: Array) -> Array:
    """Each row's perimeter, from how often each of the `crossing_steps` enters or leaves it."""
    ndim, steps = len(spacing), crossing_steps(spacing)
    lengths = np.linalg.norm(steps * spacing, axis=1)
    weights = _shares(steps * spacing / lengths[:, None]) * spacing.prod() / lengths
    total = np.zeros(len(crossings))
    for step, weight, counted in zip(steps, weights, crossings.T, strict=True):
        parts = np.abs(step) * crossings[:, :ndim]
        # A long step jumps over thin parts; the triangle inequality says how many it must cross.
        total += weight * np.maximum(counted, 2 * parts.max(axis=1) - parts.sum(axis=1))
    return total * (np.pi / 2 if ndim == 2 else 2)


def _steps(spacing: Array) -> Array:
    """Steps between pixels, in directions that are spread about evenly in physical space."""
    reach = 2 if len(spacing) == 2 else 1
    steps = []
    for direction in itertools.product(range(-reach, reach + 1), repeat=len(spacing)):
        if math.gcd(*direction) == 1 and direction > (0,) * len(spacing):
            coarsest = spacing[np.flatnonzero(direction)].max()
            # The nudge keeps a ratio of 2.5 from rounding one way in µm and the other in nm.
            step = np.rint(coarsest / spacing - 1e-6).clip(1, 2**20).astype(int) * direction
            steps.append(step // np.gcd.reduce(step))
    return np.array(steps)


def _shares(directions: Array) -> Array:
    """For each unit vector, the fraction of all directions that lie nearest to its line."""
    if directions.shape[1] == 2:  # scipy lists the arcs of a circle in another order
        angles = np.arctan2(*directions.T)
        gaps = (angles[:, None] - angles) % np.pi + np.eye(len(angles)) * np.pi
        return (gaps.min(axis=0) + gaps.min(axis=1)) / (2 * np.pi)
    areas = scipy.spatial.SphericalVoronoi(np.vstack([directions, -directions])).calculate_areas()
    return 2 * areas[: len(directions)] / areas.sum()
