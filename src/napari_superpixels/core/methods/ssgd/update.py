"""New centres from each cluster's reliable pixels: the 3-sigma rule (§2.4, Eq. 10)."""

import numpy as np

from ...grid.jit import Array, kernel
from ...grid.members import Members, find_members, move_anchors
from ...image.scene import Scene
from .assignment import Centres


def centres_at(scene: Scene, pixels: Array) -> Centres:
    """Centres that have the position and the colour of single pixels."""
    colours = np.ascontiguousarray(scene.features[:, pixels].T)
    positions = scene.grid.coordinates(pixels).astype(float)
    return Centres(pixels, positions, colours, np.full(len(pixels), np.inf))


def update_centres(scene: Scene, labels: Array, old: Centres) -> Centres:
    """The mean of each cluster's pixels within 3ξ of its old colour, and the cluster's new ξ."""
    grid, count = scene.grid, len(old.pixels)
    members = find_members(grid, labels, count + 1, scene.pool)
    new = Centres(*(field.copy() for field in old))

    def update(low: int, high: int) -> None:
        sums = np.empty((2, len(scene.features)))
        _update(scene.features, members, grid.plane, grid.row, old, low, high, sums, new)

    scene.pool.split(update, 0, count, grid.size)
    pixels = move_anchors(
        grid, labels, members, scene.islands, new.positions, old.pixels, scene.pool
    )
    return new._replace(pixels=pixels)


@kernel
def _update(
    features: Array,
    members: Members,
    plane: int,
    row: int,
    old: Centres,
    low: int,
    high: int,
    sums: Array,
    new: Centres,
) -> None:
    reliable_sum, whole_sum = sums[0], sums[1]
    for k in range(low, high):
        for channel in range(len(features)):
            reliable_sum[channel] = whole_sum[channel] = 0
        colour, limit = old.colours[k], 9 * old.spreads[k] ** 2
        reliable = size = sum_z = sum_y = sum_x = np.int64(0)
        squares = np.float64(0)
        for run in range(members.first[k], members.first[k + 1]):
            start, kept = np.int64(members.starts[run]), 0
            for p in range(np.uint64(start), np.uint64(members.stops[run])):
                gap = np.float32(0)
                for channel in range(len(features)):
                    difference = features[channel, p] - colour[channel]
                    gap += difference * difference
                    whole_sum[channel] += difference
                squares += gap
                if gap <= limit:
                    kept += 1
                    sum_x += np.int64(p) - start
                else:
                    for channel in range(len(features)):
                        reliable_sum[channel] -= features[channel, p] - colour[channel]
            size += members.stops[run] - start
            reliable += kept
            sum_z += kept * (start // plane)
            sum_y += kept * (start % plane // row)
            sum_x += kept * (start % row)
        variance = squares / size
        for channel in range(len(features)):
            variance -= (whole_sum[channel] / size) ** 2
        # With no reliable pixel the centre stays, and trusts all of its pixels next time.
        new.spreads[k] = np.sqrt(max(variance, 0)) if reliable else np.inf
        if reliable:
            new.positions[k, 0], new.positions[k, 1] = sum_z / reliable, sum_y / reliable
            new.positions[k, 2] = sum_x / reliable
            for channel in range(len(features)):
                new.colours[k, channel] += (whole_sum[channel] + reliable_sum[channel]) / reliable
