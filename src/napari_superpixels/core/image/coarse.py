"""A scene averaged over blocks. Centres settle just as well there, at a fraction of the cost."""

from dataclasses import dataclass, replace

import numpy as np

from ..grid.jit import Array, kernel
from ..grid.layout import Grid
from .scene import ONE_ISLAND, Scene


@dataclass(frozen=True)
class Coarse:
    """A small scene, and the ways between its pixels and those of the full one."""

    full: Scene
    scene: Scene
    block: Array  # full pixels for each coarse one, along z, y and x

    def from_full(self, pixels: Array) -> Array:
        """The blocks that hold these pixels."""
        full, small = self.full.grid, self.scene.grid
        blocks = (full.coordinates(pixels) - full.border) // self.block
        return (blocks + small.border) @ small.strides

    def to_full(self, blocks: Array) -> Array:
        """Each block's most typical usable pixel, which will not be one on an edge."""
        if self.scene is self.full:
            return blocks
        full, small = self.full.grid, self.scene.grid
        corners = (small.coordinates(blocks) - small.border) * self.block + full.border
        limits = np.add(full.border, full.shape)
        pixels = np.empty(len(blocks), np.int64)

        def choose(low: int, high: int) -> None:
            _most_typical(
                self.full.features, self.full.usable, full.strides, corners[low:high], self.block,
                limits, self.scene.features, blocks[low:high], pixels[low:high],
            )  # fmt: skip

        self.full.pool.split(choose, 0, len(blocks), 8 * len(blocks) * int(self.block.prod()))
        return pixels


def block_side(pitch: float, across: float) -> float:
    """The side of blocks that lie `across` to a region; small regions make do with fewer."""
    return max(pitch / across, min(pitch / 4, 3))


def coarsen(scene: Scene, side: float, apart: Array | None = None) -> Coarse:
    """Average over blocks of about this physical side, or less so that `apart` share none."""
    full = scene.grid
    block = np.clip((side / full.spacing + 0.5).astype(int), 1, full.shape)
    if apart is not None:
        places = full.coordinates(apart) - full.border
        while block.max() > 1 and not np.diff(np.sort(places // block @ full.strides)).all():
            block = np.maximum(block * 3 // 4, 1)
    if (block == 1).all():
        return Coarse(scene, scene, block)
    grid = Grid(-(-np.array(full.shape) // block), full.spacing * block)
    features, usable = grid.zeros(np.float32, len(scene.features)), grid.zeros(np.bool_)
    layouts = tuple((*each.shape, each.first, each.plane) for each in (full, grid))

    def average(low: int, high: int) -> None:
        sums = np.empty((len(features) + 1, full.shape[2] + block[2]), np.float32)
        _average(scene.features, scene.usable, layouts, block, low, high, sums, features, usable)

    scene.pool.split(average, 0, grid.shape[0] * grid.shape[1], full.size)
    pixels = int(np.count_nonzero(usable))
    small = replace(
        scene,
        grid=grid,
        features=features,
        usable=usable,
        pixels=pixels,
        islands=ONE_ISLAND,
        n_islands=1,
    )
    return Coarse(scene, small, block)


@kernel
def _average(
    features: Array,
    usable: Array,
    layouts: tuple[tuple[int, ...], ...],
    block: Array,
    low: int,
    high: int,
    sums: Array,
    small_features: Array,
    small_usable: Array,
) -> None:
    depth, height, width, first, plane = layouts[0]
    _, small_height, small_width, small_first, small_plane = layouts[1]
    counts, wide = sums[len(features)], np.uint64(block[2])
    for line in range(low, high):
        small_z, small_y = line // small_height, line % small_height
        for channel in range(len(sums)):
            for x in range(sums.shape[1]):
                sums[channel, x] = 0
        for z in range(small_z * block[0], min((small_z + 1) * block[0], depth)):
            for y in range(small_y * block[1], min((small_y + 1) * block[1], height)):
                start = first + z * plane + y * (width + 2)
                inside = usable[start:]
                for x in range(width):
                    counts[x] += np.float32(inside[x])
                for channel in range(len(features)):
                    total, values = sums[channel], features[channel, start:]
                    for x in range(width):
                        total[x] += values[x]
        for channel in range(len(sums)):
            total = sums[channel]
            for x in range(np.uint64(small_width)):
                across = np.float32(0)
                for i in range(x * wide, x * wide + wide):
                    across += total[i]
                total[x] = across
        start = small_first + small_z * small_plane + small_y * (small_width + 2)
        occupied = small_usable[start:]
        for x in range(small_width):
            occupied[x] = counts[x] > 0
        for channel in range(len(features)):
            total, means = sums[channel], small_features[channel, start:]
            for x in range(small_width):
                means[x] = total[x] / max(counts[x], np.float32(1))


@kernel
def _most_typical(
    features: Array,
    usable: Array,
    strides: Array,
    corners: Array,
    block: Array,
    limits: Array,
    means: Array,
    blocks: Array,
    pixels: Array,
) -> None:
    for k in range(len(blocks)):
        least, best = np.float32(np.inf), np.int64(0)
        for z in range(min(block[0], limits[0] - corners[k, 0])):
            for y in range(min(block[1], limits[1] - corners[k, 1])):
                start = (corners[k, 0] + z) * strides[0] + (corners[k, 1] + y) * strides[1]
                off_middle = abs(2 * z + 1 - block[0]) + abs(2 * y + 1 - block[1])
                for x in range(min(block[2], limits[2] - corners[k, 2])):
                    p = np.uint64(start + corners[k, 2] + x)
                    gap = np.float32(1e-3 * (off_middle + abs(2 * x + 1 - block[2])))  # for ties
                    for channel in range(len(features)):
                        difference = features[channel, p] - means[channel, np.uint64(blocks[k])]
                        gap += difference * difference
                    if (gap < least) & usable[p]:
                        least, best = gap, np.int64(p)
        pixels[k] = best
