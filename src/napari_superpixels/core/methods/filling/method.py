"""The public function, and the enlarging of a small depth map."""

from dataclasses import replace
from typing import Any

import numpy as np

from ... import options
from ...grid.layout import shared_grid
from ...grid.pool import Pool
from ...image.axes import ChannelAxis
from ...image.depth import is_known
from ...image.scene import Scene, lift
from ...image.source import check_depth, open_source
from ...typing import Array
from .holes import fill_holes

_SHADOW_ODDS = 12.0  # that a sensor's hole belongs to the farthest surface around it
_STEP = 0.02  # of the depth: neighbours that are further off their slope lie on two surfaces


def fill_depth(
    image: Any,
    depth: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    workers: int | None = None,
) -> Array:
    """Depth with no holes: each is filled from the surfaces around it, along the image's edges.

    Parameters
    ----------
    image : (M, N[, C]) array
        As for `imslic`.
    depth : (M, N) array, or a smaller one of the same view
        Distance from the camera in any unit. 0, NaN, infinity and the highest value of an integer
        type are holes. A smaller map is enlarged, with its steps on the image's edges.
    channel_axis, convert2lab, workers
        As for `imslic`.

    Returns
    -------
    (M, N) array of float
        In the unit of `depth`. Known values stay as they are; those of a smaller map lie at the
        centres of its pixels.

    Examples
    --------
    >>> fill_depth([[9, 9, 9, 9, 80, 80, 80, 80]], [[500, 0, 0, 0, 0, 0, 900, 900]]).round()
    array([[500., 500., 500., 500., 900., 900., 900., 900.]])
    """
    pool = Pool(None if workers is None else options.WORKERS.check(workers))
    source = open_source(image, channel_axis)
    depth = _checked(depth, source.shape)
    scene = lift(source, pool, None, convert2lab, None, 0)
    features = scene.grid.inner(scene.features).reshape(-1, *source.shape)
    known = is_known(depth)
    # A plane is linear in 1 / depth. That is 0 in the holes.
    nearness = np.divide(1, depth, out=np.zeros(depth.shape), where=known, dtype=float)
    if depth.shape == source.shape:
        nearness = fill_holes(_scene_of(features, scene, pool), nearness, _SHADOW_ODDS)
        filled = (1 / nearness).astype(np.result_type(depth.dtype, np.float32))
        np.copyto(filled, depth, where=known)
        return filled

    centres = np.ix_(*map(_centres, depth.shape, source.shape))
    small = fill_holes(
        _scene_of(features[:, centres[0], centres[1]], scene, pool), nearness, _SHADOW_ODDS
    )
    nearness = _enlarge(small, source.shape)
    nearness[centres] = small
    nearness = fill_holes(_scene_of(features, scene, pool), nearness, shadow_odds=1.0)
    filled = (1 / nearness).astype(np.result_type(depth.dtype, np.float32))
    filled[centres] = np.where(known, depth, filled[centres])
    return filled


def is_smaller_view(small: tuple[int, ...], full: tuple[int, ...]) -> bool:
    """Whether a (y, x) shape is the other scaled down, give or take a pixel of rounding."""
    if len(small) != 2 or len(full) != 2 or not all(0 < small[i] <= full[i] for i in range(2)):
        return False
    return abs(small[0] * full[1] - small[1] * full[0]) < max(full)


def _checked(depth: Any, shape: tuple[int, ...]) -> Array:
    if len(shape) != 2:
        raise ValueError(
            f"image must be 2-D, but has the spatial shape {shape}: fill one frame at a time, or "
            "name the axis of channels with channel_axis"
        )
    if not is_smaller_view(np.shape(depth), shape):
        raise ValueError(
            f"depth has shape {np.shape(depth)}, but must have the image's shape {shape}, or a "
            "smaller one with the same ratio of height to width: crop both to the same view"
        )
    values = depth.filled(0) if np.ma.isMaskedArray(depth) else np.asarray(depth)
    check_depth(values)
    if not is_known(values).any():
        raise ValueError("depth has no known pixel to fill from: all of it is holes")
    return values


def _scene_of(features: Array, like: Scene, pool: Pool) -> Scene:
    """A scene of (feature, y, x) values in which every pixel is usable."""
    grid = shared_grid((1, *features.shape[1:]), (1.0, 1.0, 1.0))
    flat, usable = grid.zeros(np.float32, len(features)), grid.zeros(np.bool_)
    grid.inner(flat)[:, 0], grid.inner(usable)[...] = features, True
    return replace(like, grid=grid, features=flat, usable=usable, pool=pool)


def _centres(small: int, full: int) -> Array:
    """Along one axis: the full image's pixel at the centre of each pixel of the small one."""
    return ((np.arange(small) + 0.5) * full / small).astype(int)


def _enlarge(nearness: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate linearly within each surface, and leave 0 between two of them."""
    for length in shape:  # each pass enlarges the first axis, and swaps the two
        small = len(nearness)
        places = (np.arange(length) + 0.5) * small / length - 0.5
        before = np.clip(np.floor(places).astype(int), 0, max(small - 2, 0))
        rises = np.diff(nearness, axis=0, append=np.nan if small > 1 else nearness)
        beside = np.pad(rises, ((1, 1), (0, 0)), constant_values=np.nan)
        off_slope = np.fmax(np.abs(rises - beside[:-2]), np.abs(rises - beside[2:]))
        rises[np.fmin(off_slope, np.abs(rises)) > _STEP * nearness] = np.nan
        nearness = (nearness[before] + (places - before)[:, None] * rises[before]).T
    return np.fmax(nearness, 0)
