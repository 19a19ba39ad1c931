"""A scene averaged over blocks. Centres settle just as well there, at a fraction of the cost."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from ..grid.jit import kernel
from ..grid.lanes import LANES, cast, load, spread, store
from ..grid.layout import Grid, shared_grid
from ..grid.pixels import place
from ..typing import Array
from .scene import ONE_ISLAND, Scene


@dataclass(slots=True)
class Coarse:
    """A small scene, which can convert its pixels' indices to and from those of the full one."""

    full: Scene
    scene: Scene
    block: Array  # full pixels for each coarse one, along z, y and x

    def from_full(self, pixels: Array) -> Array:
        """The blocks that hold these pixels."""
        if self.scene is self.full:
            return pixels
        full, small = self.full.grid, self.scene.grid
        blocks = (full.coordinates(pixels) - full.border) // self.block
        return (blocks + small.border) @ small.strides

    def enlarged(self, values: Array) -> Array:
        """A flat array in which each usable pixel has the value of its block, and others 0."""
        full, small, usable = self.full.grid, self.scene.grid, self.full.usable
        columns = (np.arange(full.shape[2]) // self.block[2]).astype(np.uint32)
        found = full.zeros(values.dtype)
        fill = partial(
            _enlarge, values, (full.layout, small.layout), self.block, columns, usable, found
        )
        self.full.pool.split(fill, 0, full.shape[0] * full.shape[1], full.size // 2)
        return found

    def to_full(self, blocks: Array) -> Array:
        """Each block's most typical usable pixel, which will not be one on an edge."""
        if self.scene is self.full:
            return blocks
        full, small = self.full.grid, self.scene.grid
        pixels, layouts = np.empty(len(blocks), np.int64), (full.layout, small.layout)

        def choose(low: int, high: int) -> None:
            _most_typical(
                self.full.features, self.full.usable, layouts, self.block, self.scene.features,
                blocks[low:high], pixels[low:high],
            )  # fmt: skip

        self.full.pool.split(choose, 0, len(blocks), 8 * len(blocks) * full.size // small.size)
        return pixels


def block_side(pitch: float, across: float) -> float:
    """The side of blocks that lie `across` to a region; small regions make do with fewer."""
    return max(pitch / across, min(pitch / 4, 3))


@lru_cache(16)
def _block(grid: Grid, side: float) -> Array:
    axes = zip(grid.spacing.tolist(), grid.shape, strict=True)
    return np.array([min(max(int(side / step + 0.5), 1), length) for step, length in axes])


def coarsen(scene: Scene, side: float, apart: Array | None = None) -> Coarse:
    """Average over blocks of about this physical side; smaller ones if two of `apart` share one."""
    full = scene.grid
    block = _block(full, side)
    if apart is not None and max(block.tolist()) > 1:
        places = full.coordinates(apart) - full.border
        while block.max() > 1 and not np.diff(np.sort(places // block @ full.strides)).all():
            block = np.maximum(block * 3 // 4, 1)
    if max(block.tolist()) == 1:
        return Coarse(scene, scene, block)
    shape = tuple(
        -(-length // step) for length, step in zip(full.shape, block.tolist(), strict=True)
    )
    grid = shared_grid(shape, tuple((full.spacing * block).tolist()))
    features, usable = grid.framed(len(scene.features)), grid.zeros(np.bool_)
    layouts, is_masked = (full.layout, grid.layout), scene.is_masked

    def average(low: int, high: int) -> None:
        sums = np.zeros((3, full.row + block[2] + 2 * LANES), np.float32)
        _average(
            scene.features, scene.usable, is_masked, layouts, block, low, high, sums, features,
            usable,
        )  # fmt: skip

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
        pool=scene.pool.for_pixels(grid.size),
    )
    return Coarse(scene, small, block)


@kernel
def _average(
    features: Array,
    usable: Array,
    is_masked: bool,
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
    channels, wide = len(features), block[2]
    columns, across, shares = sums[0], sums[1], sums[2]
    for line in range(low, high):
        small_z, small_y = line // small_height, line % small_height
        slices = range(small_z * block[0], min((small_z + 1) * block[0], depth))
        rows = range(small_y * block[1], min((small_y + 1) * block[1], height))
        start = small_first + small_z * small_plane + small_y * (small_width + 2)
        # The mask comes first, to divide the others by. With none, most rows repeat the last one's.
        is_repeat = not is_masked and line > low and 0 < small_y < small_height - 1
        if is_repeat:
            small_usable[start : start + small_width] = True
        for channel in range(channels - is_repeat, -1, -1):
            for x in range(0, width, LANES):
                total = spread(np.float32(0))
                for z in slices:
                    for y in rows:
                        p = first + z * plane + y * (width + 2) + x
                        if channel < channels:
                            total = total + load(features[channel], p)
                        else:
                            total = total + cast(load(usable, p), np.float32)
                store(columns, x, total, width - x)
            for x in range(0, width, LANES):
                total = load(columns, x)
                for step in range(1, wide):
                    total = total + load(columns, x + step)
                store(across, x, total, LANES)
            if channel < channels:
                means = small_features[channel, start:]
                for x in range(np.uint64(small_width)):
                    means[x] = across[x * np.uint64(wide)] * shares[x]
            else:
                occupied = small_usable[start:]
                for x in range(np.uint64(small_width)):
                    count = across[x * np.uint64(wide)]
                    occupied[x], shares[x] = count > 0, np.float32(1) / max(count, np.float32(1))


@kernel
def _enlarge(
    values: Array,
    layouts: tuple[tuple[int, ...], ...],
    block: Array,
    columns: Array,
    usable: Array,
    out: Array,
    low: int,
    high: int,
) -> None:
    _, height, width, first, plane = layouts[0]
    _, _, small_width, small_first, small_plane = layouts[1]
    for line in range(low, high):
        z, y = divmod(line, height)
        start = first + z * plane + y * (width + 2)
        at = small_first + z // block[0] * small_plane + y // block[1] * (small_width + 2)
        blocks, pixels, inside = values[at:], out[start:], usable[start:]
        for x in range(width):
            pixels[x] = blocks[columns[x]] * inside[x]


@kernel
def _most_typical(
    features: Array,
    usable: Array,
    layouts: tuple[tuple[int, ...], ...],
    block: Array,
    means: Array,
    blocks: Array,
    pixels: Array,
) -> None:
    depth, height, width, first, plane = layouts[0]
    _, _, small_width, small_first, small_plane = layouts[1]
    for k in range(len(blocks)):
        small_z, small_y, small_x = place(blocks[k] - small_first, small_plane, small_width + 2)
        z0, y0, x0 = small_z * block[0], small_y * block[1], small_x * block[2]
        least, best = np.float32(np.inf), np.int64(0)
        for z in range(min(block[0], depth - z0)):
            for y in range(min(block[1], height - y0)):
                start = first + (z0 + z) * plane + (y0 + y) * (width + 2) + x0
                off_middle = abs(2 * z + 1 - block[0]) + abs(2 * y + 1 - block[1])
                for x in range(min(block[2], width - x0)):
                    p = np.uint64(start + x)
                    gap = np.float32(1e-3 * (off_middle + abs(2 * x + 1 - block[2])))  # for ties
                    for channel in range(len(features)):
                        difference = features[channel, p] - means[channel, np.uint64(blocks[k])]
                        gap += difference * difference
                    if (gap < least) & usable[p]:
                        least, best = gap, np.int64(p)
        pixels[k] = best
