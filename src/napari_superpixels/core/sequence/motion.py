"""Where each pixel of a frame was in the frame before."""

from collections.abc import Callable

import numpy as np

from ..grid.jit import kernel
from ..image.coarse import coarsen
from ..image.scene import Scene
from ..typing import Array

Flow = Callable[[Array, Array], Array]

_WIDTH = 8.5  # blocks across an average region, on the grid where flow is found
_WOBBLE = 0.3  # in blocks
_MOST_BLOCKS = 40_000


def thumbnail(scene: Scene, count: int) -> tuple[Array, Array]:
    """A small grey (z, y, x) picture of about 0 to 1, and the size of its pixels in the scene's."""
    grid = scene.grid  # not the mask, which may differ from frame to frame
    side = max(grid.pitch(grid.size / count) / _WIDTH, grid.pitch(grid.size / _MOST_BLOCKS))
    coarse = coarsen(scene, side)
    return coarse.scene.grid.inner(coarse.scene.features).sum(axis=0) / 100, coarse.block


def origins(scene: Scene, now: Array, before: Array, block: Array, flow: Flow | None) -> Array:
    """For each pixel, the flat index that it came from. Places outside the frame are clipped."""
    grid = scene.grid
    axes = [axis for axis in range(3) if now.shape[axis] > 1]
    shifts = np.zeros((3, *now.shape), np.float32)
    if flow is not None and len(axes) > 1:
        found = np.asarray(flow(now.squeeze(), before.squeeze()))
        if found.shape != (len(axes), *now.squeeze().shape) or not np.isfinite(found).all():
            raise ValueError(
                f"flow must return finite shifts of shape {(len(axes), *now.squeeze().shape)} for "
                f"two images of shape {now.squeeze().shape}, not shape {found.shape}"
            )
        shifts[axes] = found.reshape(len(axes), *now.shape)
    # Noise makes flow wobble; what is near the whole picture's motion is taken to be just that.
    common = np.median(shifts[..., ::3, ::3], axis=(1, 2, 3), keepdims=True)
    shifts = np.where(np.abs(shifts - common).max(axis=0) < _WOBBLE, common, shifts)

    sources = grid.zeros(np.int32)
    shifts = shifts * block.astype(np.float32)[:, None, None, None]
    z, y, x = map(_between, grid.shape, block, now.shape)
    row = np.empty(now.shape[2] + 1, np.float32)
    _trace(shifts, z, y, x, grid.strides, grid.first, row, sources)
    return sources


def _between(length: int, block: int, blocks: int) -> tuple[Array, Array]:
    """For each pixel along an axis, the block before it, and how far it lies towards the next."""
    at = np.clip((np.arange(length) + 0.5) / block - 0.5, 0, blocks - 1)
    return at.astype(np.uint32), (at % 1).astype(np.float32)


@kernel
def _trace(
    shifts: Array,
    along_z: tuple[Array, Array],
    along_y: tuple[Array, Array],
    along_x: tuple[Array, Array],
    strides: Array,
    first: int,
    row: Array,
    sources: Array,
) -> None:
    """Interpolate the blocks' shifts, and add them to each pixel's place."""
    shape = len(along_z[0]), len(along_y[0]), len(along_x[0])
    _, depth, height, width = shifts.shape
    for z in range(shape[0]):
        z0, dz = along_z[0][z], along_z[1][z]
        for y in range(shape[1]):
            y0, dy = along_y[0][y], along_y[1][y]
            found = sources[first + z * strides[0] + y * strides[1] :]
            found[: shape[2]] = first
            for axis in range(3):
                if shape[axis] == 1:
                    continue
                near, far = shifts[axis, z0], shifts[axis, min(z0 + 1, depth - 1)]
                y1 = min(y0 + 1, height - 1)
                for x in range(width):
                    upper = near[y0, x] + dz * (far[y0, x] - near[y0, x])
                    lower = near[y1, x] + dz * (far[y1, x] - near[y1, x])
                    row[x] = upper + dy * (lower - upper)
                row[width] = row[width - 1]
                last = np.float32(shape[axis] - 1)
                for x in range(shape[2]):
                    x0 = along_x[0][x]
                    shift = row[x0] + along_x[1][x] * (row[x0 + 1] - row[x0])
                    place = np.float32((z, y, x)[axis]) + np.rint(shift)
                    found[x] += int(min(max(place, np.float32(0)), last)) * strides[axis]
