"""A cell's centroid by landmark MDS (§5.4): three landmarks in 2-D, four in 3-D.

Landmarks are chosen one by one: the seed, then each time the pixel that stands highest above
the line or plane of those before it.
"""

import numpy as np

from ...grid.edges import PixelGraph
from ...grid.jit import kernel
from ...grid.lanes import LANES, highest, load, spread, steps, total, where
from ...grid.members import Members, find_members
from ...grid.sweeps import FAR, search_boxes
from ...typing import Array

_GENERAL_POSITION = 1.2  # the two shorter sides of the landmarks' triangle, over the longest


def landmark_centroids(
    graph: PixelGraph, labels: Array, distances: Array, areas: Array, seeds: Array
) -> tuple[Array, Array]:
    """Each cell's centroid pixel, and whether its landmarks were good enough to trust it.

    `distances` are those from the `seeds`.
    """
    grid, count = graph.grid, len(seeds)
    members = find_members(grid, labels, count + 1, graph.pool)
    lows, highs = grid.coordinates(members.starts), grid.coordinates(members.stops - 1) + 1
    first = members.first[:-1]  # with the unreached pixels, if there are any
    first = first[first < len(lows)]
    boxes = np.stack([np.minimum.reduceat(lows, first), np.maximum.reduceat(highs, first)], axis=1)
    squares = np.empty((grid.ndim + 1, grid.size), np.float32)  # of distances from each landmark
    landmarks, weights = [seeds], areas.copy()
    for known in range(1, len(squares) + 1):
        if known > 1:
            distances = search_boxes(graph, labels, landmarks[-1], boxes)[1]
        np.square(distances, out=squares[known - 1], dtype=np.float32)
        weights *= distances < FAR  # a stray piece of a cell has no say
        sides = squares[:known, np.array(landmarks)].transpose(2, 0, 1).astype(float)
        origins, chosen, is_last = sides[:, :, 0].copy(), seeds.copy(), known == len(squares)
        if is_last:  # the map is linear, so the mean place is that of the mean squares
            _mean_squares(members, squares, weights, origins)
        _choose(members, squares, weights, landmark_map(sides), origins, float(not is_last), chosen)
        landmarks.append(chosen)
    triangle = np.sqrt(np.sort(sides[:, (0, 0, 1), (1, 2, 2)], axis=1))
    is_general = triangle[:, 0] + triangle[:, 1] > _GENERAL_POSITION * triangle[:, 2]
    return chosen, is_general & (triangle[:, 2] < FAR)


def landmark_map(squares: Array) -> Array:
    """For (cells, L, L) squared distances between landmarks, the map that flattens each cell.

    Two pixels whose squared distances to the landmarks differ by δ lie `map @ δ` apart.
    """
    count = squares.shape[1]
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    # Centring leaves L - 1 dimensions at most, and a curved cell may have fewer.
    real = values > 1e-6 * values[:, -1:]
    scale = np.where(real, 0.5 / np.sqrt(np.where(real, values, 1)), 0)
    return np.ascontiguousarray((vectors * scale[:, None]).transpose(0, 2, 1))


@kernel
def _mean_squares(members: Members, squares: Array, weights: Array, means: Array) -> None:
    for k in range(len(means)):
        for mark in range(len(squares)):
            sums = totals = spread(np.float32(0))
            for run in range(members.first[k], members.first[k + 1]):
                stop = members.stops[run]
                for p in range(members.starts[run], stop, LANES):
                    weight = where(steps() < stop - p, load(weights, p), 0)
                    sums, totals = sums + weight * load(squares[mark], p), totals + weight
            means[k, mark] = total(sums) / total(totals)


@kernel
def _choose(
    members: Members,
    squares: Array,
    weights: Array,
    maps: Array,
    origins: Array,
    rise: float,
    chosen: Array,
) -> None:
    """Each cell's pixel that lies nearest to its origin when flat.

    With a `rise` of 1 and the seed as the origin, it is the one that is least well flattened.
    """
    known = origins.shape[1]
    for k in range(len(chosen)):
        best, pixels = spread(np.float32(-np.inf)), spread(np.int32(0))
        for run in range(members.first[k], members.first[k + 1]):
            stop = members.stops[run]
            for p in range(members.starts[run], stop, LANES):
                score = load(squares[0], p) * rise
                for axis in range(1, known):
                    along = spread(np.float32(0))
                    for mark in range(known):
                        change = load(squares[mark], p) - origins[k, mark]
                        along = along + change * maps[k, axis, mark]
                    score = score - along * along
                better = (score > best) & (steps() < stop - p) & (load(weights, p) > 0)
                best, pixels = where(better, score, best), where(better, steps() + p, pixels)
        chosen[k] = highest(where(best == highest(best), pixels, 0)) or chosen[k]
