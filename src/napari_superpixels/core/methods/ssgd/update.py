"""New centres from each cluster's reliable pixels: the 3-sigma rule (§2.4, Eq. 10)."""

import numpy as np

from ...grid.centres import move_anchors
from ...grid.jit import kernel, unrolled
from ...grid.lanes import LANES, any_true, cast, load, spread, steps, store, total, where
from ...image.scene import Scene
from ...typing import Array
from .assignment import Centres


def centres_at(scene: Scene, pixels: Array) -> Centres:
    """Centres that have the position and the colour of single pixels."""
    colours = np.ascontiguousarray(scene.features[:, pixels].T)
    positions = scene.grid.coordinates(pixels).astype(float)
    return Centres(pixels, positions, colours, np.full(len(pixels), np.inf))


def update_centres(
    scene: Scene, labels: Array, windows: Array, old: Centres, stride: float = 1.0
) -> Centres:
    """The mean of each cluster's pixels within 3ξ of its old colour, and the cluster's new ξ.

    With a `stride` above 1, each centre moves that many times as far as to the mean position.
    """
    grid, features = scene.grid, scene.features
    positions, colours, spreads = old.positions.copy(), old.colours.copy(), old.spreads.copy()

    def update(low: int, high: int) -> None:
        sums = np.empty((2, len(features) * LANES), np.float32)
        _update(
            features, unrolled(len(features)), labels, windows, grid.padded, stride, low, high,
            sums, positions, colours, spreads,
        )  # fmt: skip

    scene.pool.split(update, 0, len(windows), grid.size)
    pixels, _ = move_anchors(grid, labels, scene.islands, positions, old.pixels)
    return Centres(pixels, positions, colours, spreads)


@kernel
def _update(
    features: Array,
    channels: tuple[int, ...],
    labels: Array,
    windows: Array,
    padded: tuple[int, ...],
    stride: float,
    low: int,
    high: int,
    sums: Array,
    positions: Array,
    colours: Array,
    spreads: Array,
) -> None:
    f, count = np.float32, len(channels) or len(features)
    reliable_sums, whole_sums, zeros = sums[0], sums[1], spread(f(0))
    for k in range(low, high):
        for at in range(0, count * LANES, LANES):
            store(reliable_sums, at, zeros, LANES)
            store(whole_sums, at, zeros, LANES)
        colour, place, limit = colours[k], positions[k], f(9 * spreads[k] ** 2)
        sizes = squares = kept = off_z = off_y = off_x = zeros
        for x in range(windows[k, 0, 2], windows[k, 1, 2], LANES):
            in_window = steps() < windows[k, 1, 2] - x
            for z in range(windows[k, 0, 0], windows[k, 1, 0]):
                for y in range(windows[k, 0, 1], windows[k, 1, 1]):
                    p = (z * padded[1] + y) * padded[2] + x
                    inside, gap = (load(labels, p) == k + 1) & in_window, zeros
                    if not any_true(inside):
                        continue
                    for channel in range(count):
                        difference = where(inside, load(features[channel], p) - colour[channel], 0)
                        gap = gap + difference * difference
                    reliable = cast(inside & (gap <= limit), f)
                    sizes, squares, kept = sizes + cast(inside, f), squares + gap, kept + reliable
                    off_z = off_z + reliable * (z - place[0])
                    off_y = off_y + reliable * (y - place[1])
                    off_x = off_x + reliable * (cast(steps(), f) + (x - place[2]))
                    for channel in range(count):
                        at = channel * LANES
                        change = where(inside, load(features[channel], p) - colour[channel], 0)
                        store(whole_sums, at, load(whole_sums, at) + change, LANES)
                        store(reliable_sums, at, load(reliable_sums, at) + change * reliable, LANES)
        size = total(sizes)
        variance, found = total(squares) / size, total(kept)
        for channel in range(count):
            variance -= (total(load(whole_sums, channel * LANES)) / size) ** 2
        # With no reliable pixel the centre stays, and trusts all of its pixels next time.
        spreads[k] = np.sqrt(max(variance, 0)) if found else np.inf
        if found:
            shifts = total(off_z), total(off_y), total(off_x)
            for axis in range(3):
                moved = place[axis] + stride * shifts[axis] / found
                place[axis] = min(max(moved, 0), padded[axis] - 1)
            for channel in range(count):
                colour[channel] += total(load(reliable_sums, channel * LANES)) / found
