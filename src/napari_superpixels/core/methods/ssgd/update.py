"""New centres from each cluster's reliable pixels: the 3-sigma rule (§2.4, Eq. 10)."""

import numpy as np

from ...grid.centres import move_anchors
from ...grid.jit import kernel, unrolled
from ...grid.lanes import LANES, cast, load, spread, steps, store, total, where
from ...grid.members import Members, find_members
from ...image.scene import Scene
from ...typing import Array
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
        sums = np.empty((2, len(scene.features) * LANES), np.float32)
        _update(
            scene.features,
            unrolled(len(scene.features)),
            members,
            grid.plane,
            grid.row,
            old,
            low,
            high,
            sums,
            new,
        )

    scene.pool.split(update, 0, count, grid.size)
    pixels, _ = move_anchors(grid, labels, scene.islands, new.positions, old.pixels)
    return new._replace(pixels=pixels)


@kernel
def _update(
    features: Array,
    channels: tuple[int, ...],
    members: Members,
    plane: int,
    row: int,
    old: Centres,
    low: int,
    high: int,
    sums: Array,
    new: Centres,
) -> None:
    f, count = np.float32, len(channels) or len(features)
    reliable_sums, whole_sums, zeros = sums[0], sums[1], spread(f(0))
    for k in range(low, high):
        for at in range(0, count * LANES, LANES):
            store(reliable_sums, at, zeros, LANES)
            store(whole_sums, at, zeros, LANES)
        colour, limit, size = old.colours[k], 9 * old.spreads[k] ** 2, 0
        place, squares = old.positions[k], zeros
        kept = off_z = off_y = off_x = zeros
        for run in range(members.first[k], members.first[k + 1]):
            start, stop = members.starts[run], members.stops[run]
            z, rest = divmod(np.uint32(start), np.uint32(plane))
            y, x = divmod(rest, np.uint32(row))
            size += stop - start
            for p in range(start, stop, LANES):
                inside, gap = steps() < stop - p, zeros
                for channel in range(count):
                    difference = where(inside, load(features[channel], p) - colour[channel], 0)
                    gap = gap + difference * difference
                squares = squares + gap
                reliable = cast(inside & (gap <= limit), f)
                kept = kept + reliable
                off_z, off_y = off_z + reliable * (z - place[0]), off_y + reliable * (y - place[1])
                off_x = off_x + reliable * (cast(steps(), f) + (x + (p - start) - place[2]))
                for channel in range(count):
                    at = channel * LANES
                    difference = where(inside, load(features[channel], p) - colour[channel], 0)
                    store(whole_sums, at, load(whole_sums, at) + difference, LANES)
                    store(reliable_sums, at, load(reliable_sums, at) + difference * reliable, LANES)
        variance, found = total(squares) / size, total(kept)
        for channel in range(count):
            variance -= (total(load(whole_sums, channel * LANES)) / size) ** 2
        # With no reliable pixel the centre stays, and trusts all of its pixels next time.
        new.spreads[k] = np.sqrt(max(variance, 0)) if found else np.inf
        if found:
            new.positions[k, 0] += total(off_z) / found
            new.positions[k, 1] += total(off_y) / found
            new.positions[k, 2] += total(off_x) / found
            for channel in range(count):
                new.colours[k, channel] += total(load(reliable_sums, channel * LANES)) / found
