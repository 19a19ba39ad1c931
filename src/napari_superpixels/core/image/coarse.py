"""A scene averaged over blocks. Centres settle just as well there, at a fraction of the cost."""

from dataclasses import dataclass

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
        low = (small.coordinates(blocks) - small.border) * self.block
        boxes = np.stack([low, np.minimum(low + self.block, full.shape)], axis=1) + full.border
        means = np.ascontiguousarray(self.scene.features[:, blocks].T)
        pixels = np.empty(len(blocks), np.int64)
        _most_typical(self.full.features, self.full.usable, full.strides, boxes, means, pixels)
        return pixels


def coarsen(scene: Scene, side: float) -> Coarse:
    """Average over blocks of about this physical side."""
    full = scene.grid
    block = np.clip((side / full.spacing + 0.5).astype(int), 1, full.shape)
    if (block == 1).all():
        return Coarse(scene, scene, block)
    grid = Grid(-(-np.array(full.shape) // block), full.spacing * block)
    features, usable = grid.zeros(np.float32, len(scene.features)), grid.zeros(np.bool_)
    layouts = np.array([[*each.shape, each.first, each.plane] for each in (full, grid)])

    def average(low: int, high: int) -> None:
        sums = np.empty((len(features) + 1, full.shape[2] + block[2]), np.float32)
        _average(scene.features, scene.usable, layouts, block, low, high, sums, features, usable)

    scene.pool.split(average, 0, grid.shape[0] * grid.shape[1], full.size)
    pixels = int(np.count_nonzero(usable))
    return Coarse(scene, Scene(grid, features, usable, pixels, ONE_ISLAND, 1, scene.scaling, scene.pool), block)


@kernel
def _average(
    features: Array,
    usable: Array,
    layouts: Array,
    block: Array,
    low: int,
    high: int,
    sums: Array,
    small_features: Array,
    small_usable: Array,
) -> None:
    depth, height, width, first, plane = layouts[0]
    _, small_height, small_width, small_first, small_plane = layouts[1]
    counts, wide = sums[-1], np.uint64(block[2])
    for line in range(low, high):
        small_z, small_y = line // small_height, line % small_height
        sums[:] = 0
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
        for total in sums:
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
    features: Array, usable: Array, strides: Array, boxes: Array, means: Array, pixels: Array
) -> None:
    for k in range(len(boxes)):
        (z0, y0, x0), (z1, y1, x1) = boxes[k, 0], boxes[k, 1]
        least = np.inf
        for z in range(z0, z1):
            for y in range(y0, y1):
                for x in range(x0, x1):
                    p = z * strides[0] + y * strides[1] + x
                    # Among equals, the middle one.
                    gap = 1e-3 * (abs(2 * z - z0 - z1 + 1) + abs(2 * y - y0 - y1 + 1))
                    gap += 1e-3 * abs(2 * x - x0 - x1 + 1)
                    for channel in range(len(features)):
                        gap += (features[channel, p] - means[k, channel]) ** 2
                    if gap < least and usable[p]:
                        least, pixels[k] = gap, p
