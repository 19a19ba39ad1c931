"""Where each pixel of a frame was in the frame before."""

from collections.abc import Callable

import numpy as np
from skimage.registration import optical_flow_tvl1

from ..grid.jit import Array
from ..image.coarse import coarsen
from ..image.scene import Scene

Flow = Callable[[Array, Array], Array]

_WIDTH = 6.5  # blocks across an average region, on the grid where flow is found
_WOBBLE = 0.3  # in blocks
_MOST_BLOCKS = 40_000


def default_flow(reference: Array, moving: Array) -> Array:
    """scikit-image's TV-L1 flow, which carries motion on across plain areas."""
    return optical_flow_tvl1(reference, moving, num_warp=3)


def thumbnail(scene: Scene, count: int) -> tuple[Array, Array]:
    """A small grey (z, y, x) picture of about 0 to 1, and the size of its pixels in the scene's."""
    grid = scene.grid  # not the mask, which may differ from frame to frame
    side = max(grid.pitch(grid.size / count) / _WIDTH, grid.pitch(grid.size / _MOST_BLOCKS))
    coarse = coarsen(scene, side)
    return coarse.scene.grid.inner(coarse.scene.features).sum(axis=0) / 100, coarse.block


def origins(scene: Scene, now: Array, before: Array, block: Array, flow: Flow | None) -> Array:
    """For each pixel, the flat index that it came from. What is new comes from the frame's edge."""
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
    common = np.median(shifts, axis=(1, 2, 3), keepdims=True)
    shifts = np.where(np.abs(shifts - common).max(axis=0) < _WOBBLE, common, shifts)

    sources = grid.zeros(np.int32)
    for axis, (length, own) in enumerate(
        zip(grid.shape, np.indices(grid.shape, sparse=True), strict=True)
    ):
        if shifts[axis].any():
            own = own + np.rint(_enlarge(shifts[axis] * block[axis], block, grid.shape)).astype(
                np.int32
            )
        grid.inner(sources)[...] += (
            np.clip(own, 0, length - 1) + grid.border[axis]
        ) * grid.strides[axis]
    return sources


def _enlarge(small: Array, block: Array, shape: tuple[int, ...]) -> Array:
    for axis, length in enumerate(shape):
        at = np.clip((np.arange(length) + 0.5) / block[axis] - 0.5, 0, small.shape[axis] - 1)
        below = at.astype(int)
        share = (at - below).astype(np.float32).reshape([-1 if i == axis else 1 for i in range(3)])
        lower = small.take(below, axis)
        small = lower + share * (small.take(below + 1, axis, mode="clip") - lower)
    return small
