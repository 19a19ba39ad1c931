"""A cell's centroid by landmark MDS (§5.4): three landmarks in 2-D, four in 3-D.

Landmarks are chosen one by one: the seed, then each time the pixel that stands highest above
the line or plane of those before it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...grid.buckets import UNREACHED, search_cells
from ...grid.edges import PixelGraph
from ...grid.jit import kernel
from ...grid.members import Members, member_pixels, member_sizes
from ...grid.pool import Pool
from ...typing import Array

_GENERAL_POSITION = 1.2  # the two shorter sides of the landmarks' triangle, over the longest


def landmark_centroids(
    graph: PixelGraph, labels: Array, members: Members, areas: Array, seeds: Array, pool: Pool
) -> tuple[Array, Array]:
    """Each cell's centroid pixel, and whether its landmarks were good enough to trust it."""
    pixels, sizes = member_pixels(members), member_sizes(members)
    first = np.concatenate([[0], np.cumsum(sizes)])
    distances = np.zeros((graph.grid.ndim + 1, graph.grid.size), np.int32)
    landmarks, central = [seeds], seeds.copy()
    for known in range(1, len(distances) + 1):
        distances[known - 1] = search_cells(graph, labels, sizes, landmarks[-1], pool)
        sides = distances[:known, np.array(landmarks)].transpose(2, 0, 1).astype(float)
        projection, origin = landmark_map(sides**2)
        highest = seeds.copy()
        survey = partial(
            _survey, distances[:known], areas, pixels, first, projection, origin, highest, central
        )
        pool.split(partial(_with_scratch, survey), 0, len(seeds), len(pixels))
        landmarks.append(highest)
    triangle = np.sort(sides[:, (0, 0, 1), (1, 2, 2)], axis=1)
    return central, triangle[:, 0] + triangle[:, 1] > _GENERAL_POSITION * triangle[:, 2]


def _with_scratch(survey: Callable[..., None], low: int, high: int) -> None:
    survey(UNREACHED, low, high, np.empty((3, 4)))


def landmark_map(squared: Array) -> tuple[Array, Array]:
    """For (cells, L, L) squared distances between landmarks, the map that flattens each cell.

    A pixel with squared distances δ to the landmarks lies at `projection @ (origin - δ)`.
    """
    count = squared.shape[1]
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ squared @ centring / 2)
    # Centring leaves L - 1 dimensions at most, and a curved cell may have fewer.
    real = values > 1e-9 * values[:, -1:]
    scale = np.where(real, 0.5 / np.sqrt(np.where(real, values, 1)), 0)
    projection = (vectors * scale[:, None]).transpose(0, 2, 1)
    return np.ascontiguousarray(projection), np.ascontiguousarray(squared.mean(axis=2))


@kernel
def _survey(
    distances: Array,
    areas: Array,
    pixels: Array,
    first: Array,
    projection: Array,
    origin: Array,
    highest: Array,
    central: Array,
    unreached: int,
    low: int,
    high: int,
    work: Array,
) -> None:
    """Flatten each cell; find its pixel nearest the mean, and the one least well flattened."""
    known = len(distances)
    place, mean, seed_place = work[0], work[1], work[2]
    for k in range(low, high):
        work[:] = 0
        total, tallest, least = 0.0, 0.0, np.inf
        for has_mean in (False, True):
            for p in pixels[first[k] : first[k + 1]]:
                if distances[0, p] == unreached:
                    continue
                for axis in range(known):
                    along = 0.0
                    for mark in range(known):
                        squared = float(distances[mark, p]) ** 2
                        along += projection[k, axis, mark] * (origin[k, mark] - squared)
                    place[axis] = along
                if has_mean:
                    gap, height = 0.0, float(distances[0, p]) ** 2
                    for axis in range(known):
                        gap += (place[axis] - mean[axis] / total) ** 2
                        height -= (place[axis] - seed_place[axis]) ** 2
                    if gap < least:
                        least, central[k] = gap, p
                    if height > tallest:
                        tallest, highest[k] = height, p
                else:
                    total += areas[p]
                    for axis in range(known):
                        mean[axis] += areas[p] * place[axis]
                        if distances[0, p] == 0:
                            seed_place[axis] = place[axis]
