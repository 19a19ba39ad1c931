"""A copy of the scene in blocks of two pixels a side, on which large regions are found."""

import math

import numpy as np

from ...grid.jit import Array, kernel, unrolled
from ...image.coarse import Coarse, coarsen
from ..call import MethodCall

_LEAST_BLOCKS, _LEAST_IN_COLOUR = 200, 100  # in an average region; a grey block says less
_CHROMA = 1.6  # averaging leaves CIELAB's a and b with less noise, so they count for more
# A block lies on an edge if its mean is farther than this from its first pixel.
_CRISP, _CRISP_IN_COLOUR = 7.0, 30.0


def halve(call: MethodCall) -> Coarse | None:
    """None where regions are small, or blocks could blur seeds, boundaries or islands."""
    scene, ndim = call.scene, call.scene.grid.ndim
    plain = call.seeds is None and call.boundaries is None and scene.n_islands == 1
    least = _LEAST_IN_COLOUR if scene.scaling.colour else _LEAST_BLOCKS
    if not plain or scene.pixels < least * 2**ndim * call.count:
        return None
    coarse = coarsen(scene, 2)
    small, layouts = coarse.scene, (scene.grid.layout, coarse.scene.grid.layout)
    gains = np.ones(len(scene.features), np.float32)
    gains[1:3], crisp = (_CHROMA, _CRISP_IN_COLOUR) if scene.scaling.colour else (1, _CRISP)

    def sharpen(low: int, high: int) -> None:
        _sharpen(
            scene.features, unrolled(len(gains)), scene.usable, layouts, coarse.block, gains,
            crisp, low, high, small.features,
        )  # fmt: skip

    small.pool.split(sharpen, 0, small.grid.shape[0] * small.grid.shape[1], small.grid.size)
    return coarse


def enlarge(coarse: Coarse, labels: Array, count: int) -> Array:
    """Connected labels of the blocks, as connected labels of the pixels."""
    scene, grid = coarse.full, coarse.full.grid
    enlarged, layouts = grid.zeros(np.int32), (grid.layout, coarse.scene.grid.layout)
    columns = (np.arange(grid.shape[2]) // coarse.block[2]).astype(np.uint32)

    def fill(low: int, high: int) -> None:
        _enlarge(labels, layouts, coarse.block, columns, scene.usable, low, high, enlarged)

    scene.pool.split(fill, 0, grid.shape[0] * grid.shape[1], grid.size // 2)
    if scene.pixels < math.prod(grid.shape):  # holes may have cut a label in two
        blocks = np.zeros(count + 1, np.int64)
        blocks[labels] = np.arange(len(labels))
        scene.connect(enlarged, coarse.to_full(blocks[1:]))
    return enlarged


@kernel
def _sharpen(
    features: Array,
    channels: tuple[int, ...],
    usable: Array,
    layouts: tuple[tuple[int, ...], ...],
    block: Array,
    gains: Array,
    crisp: float,
    low: int,
    high: int,
    means: Array,
) -> None:
    """A block on an edge takes one side's value. Mixed blocks would make a region of their own."""
    _, _, width, first, plane = layouts[0]
    _, small_height, small_width, small_first, small_plane = layouts[1]
    count = len(channels) or len(features)
    for line in range(low, high):
        z, y = divmod(line, small_height)
        start = first + z * block[0] * plane + y * block[1] * (width + 2)
        small_start, wide = small_first + z * small_plane + y * (small_width + 2), block[2]
        for x in range(small_width):
            p, q, gap = np.uint64(start + x * wide), np.uint64(small_start + x), np.float32(0)
            for channel in range(count):
                gap += (features[channel, p] - means[channel, q]) ** 2
            gap = (gap * np.float32(usable[p])) ** 2
            share = gap / (gap + np.float32(crisp**4))
            for channel in range(count):
                mean = means[channel, q]
                means[channel, q] = (mean + share * (features[channel, p] - mean)) * gains[channel]


@kernel
def _enlarge(
    labels: Array,
    layouts: tuple[tuple[int, ...], ...],
    block: Array,
    columns: Array,
    usable: Array,
    low: int,
    high: int,
    enlarged: Array,
) -> None:
    _, height, width, first, plane = layouts[0]
    _, _, small_width, small_first, small_plane = layouts[1]
    for line in range(low, high):
        z, y = divmod(line, height)
        start = first + z * plane + y * (width + 2)
        blocks = labels[
            small_first + z // block[0] * small_plane + y // block[1] * (small_width + 2) :
        ]
        pixels, inside = enlarged[start:], usable[start:]
        for x in range(width):
            pixels[x] = blocks[columns[x]] * inside[x]
