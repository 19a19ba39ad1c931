"""Cells from their nuclei: objects grown over their surroundings."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..grid.blur import blurred
from ..grid.fronts import spread_labels
from ..grid.pool import Pool
from ..image.axes import ChannelAxis
from ..image.features import compute_features
from ..image.scaling import Scaling, check_scaling, fit_source
from ..image.source import Source, check_spacing, open_source
from ..labels import as_labels
from ..options import DEPTH_WEIGHT, Option
from ..typing import Array
from .inputs import Image, one_array

_DISTANCE = Option("distance", 0.0, "How far objects grow, in the unit of the spacing.")
_SIGMAS = 1.0, 7.0  # of a pixel's own value and of its surroundings, in the finest pixels


def grow(
    objects: ArrayLike,
    image: Image | None = None,
    distance: float | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    scaling: Scaling | None = None,
) -> Array:
    """Grow each object over its surroundings: evenly, or with borders that follow an image.

    Each cell has its object's id and contains it. It grows through pixel faces only, so it is
    one piece if the object is, and it never jumps a gap in the mask.

    Parameters
    ----------
    objects : (Y, X) or (Z, Y, X) array of int
        0 is the background. Objects outside the mask are kept, and grow where they touch it.
    image : array or dict of arrays, optional
        The objects' shape, with or without a channel axis. Borders then lie on its edges and on
        its dark or bright lines. What it shows inside the objects does not count, and pixels that
        are not finite are outside the mask. With no image, a pixel goes to the nearest object.
    distance : float, optional
        No pixel lies further than this from its object, in a straight line and in the unit of
        `spacing`. By default cells fill all that they can reach.
    mask : array of bool, optional
        Where cells may grow.
    spacing : sequence of float, optional
        Pixel size along each axis.
    channel_axis : int, None or "auto"
        Auto takes the axis that the objects lack.
    scaling : Scaling, optional
        From `fit_scaling(..., convert2lab=False)`, so that all tiles of an image weigh edges alike.

    Returns
    -------
    array of int
        The cells, of the objects' shape and dtype.

    Examples
    --------
    >>> grow([[0, 0, 7, 0, 0, 0, 0, 3]], distance=1)
    array([[0, 7, 7, 7, 0, 0, 3, 3]])
    >>> grow([[7] + 14 * [0] + [3]], image=[11 * [90] + 5 * [20]])
    array([[7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 3, 3, 3, 3, 3]])
    """
    seeds = as_labels(objects, "objects")
    sizes = check_spacing(spacing, seeds.ndim)
    unlimited = distance is None or (isinstance(distance, float) and distance == math.inf)
    reach = math.inf if unlimited else _DISTANCE.check(distance)
    pixels, axis = (seeds, None) if image is None else one_array(image, seeds.shape, channel_axis)
    source = open_source(pixels, axis, mask, spacing=sizes)
    grid = source.grid
    labels = grid.embed(seeds, np.int64)
    free = labels == 0
    free &= grid.embed(np.ones(grid.shape, bool) if source.usable is None else source.usable, bool)
    features = None if image is None else _features(source, free, scaling)
    # Rounding, and a little slack, give the same cells in any unit.
    sides = np.round(np.array([1, *sizes / sizes.min()])[-3:], 9)[list(source.order)]
    spread_labels(grid, labels, free, sides, reach * (1 + 1e-6) / float(sizes.min()), features)
    return grid.inner(labels).astype(seeds.dtype.newbyteorder("=")).reshape(seeds.shape)


def _features(source: Source, free: Array, scaling: Scaling | None) -> Array:
    """The image as `spread_labels` takes it. Objects are left out, as a nucleus may be bright."""
    if scaling is None:
        scaling = fit_source(source, False, None, DEPTH_WEIGHT.default)
    check_scaling(scaling, source)
    grid, pool = source.grid, Pool().for_pixels(source.grid.size)
    features = compute_features(source, free, scaling, pool)
    smooth, wide = (blurred(grid, features, free, sigma, pool).T for sigma in _SIGMAS)
    return np.stack(
        [smooth, smooth - wide], axis=1, out=np.empty((grid.size, 2, len(features)), np.float32)
    )
