"""Contour closure: figures whose outline the image's edges support best."""

import operator
from itertools import islice

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from ..labels import Array, check_spacing, match_channel_axis, require_shape
from .cuts import nested_sets
from .graph import border_graph
from .inputs import Image, Progress, named_channels, number_regions, report

N_SOLUTIONS = 10
# In pixels along the finest axis.
SMOOTHING = 1.5
# Support is a half at the image's mean gradient, and this is how steeply it rises there.
# Both values were chosen on figures of the BSDS500 training split.
STEEPNESS = 4


def closures(
    image: Image | None,
    labels: ArrayLike,
    n_solutions: int = N_SOLUTIONS,
    *,
    edges: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    spacing: ArrayLike | None = None,
    progress: Progress = None,
) -> Array:
    """Separate figure from ground by grouping superpixels into closed contours.

    The gap of a set of regions is the length of its outline that no edge supports; the image's
    frame and borders with label 0 are all gap. The solutions are the sets that minimise
    gap − λ·area for some λ, ranked by gap / area. Each contains those before it.

    Parameters
    ----------
    image : array or dict of arrays
        As for `region_table`. Not used, and may be None, when `edges` is given.
    labels : (Y, X) or (Z, Y, X) array of int
    n_solutions : int
        The most solutions to return.
    edges : array, optional
        Edge support from 0 to 1, of the labels' shape. A map that exceeds 1 is divided by its
        maximum. By default it comes from the image's smoothed gradient.
    channel_axis : int, None or "auto"
    convert2lab : bool, optional
        Three channels in the last axis are sRGB unless this is False; so is opaque RGBA.
    spacing : sequence of float, optional
        Pixel size along each axis.
    progress : callable, optional
        Called with the fraction done; raising from it cancels.

    Returns
    -------
    (n, ...) array of bool
        Figure masks, best first. The set of all regions is no figure and is left out, so `n`
        is 0 where no outline is better supported than the frame.

    References
    ----------
    Levinshtein, Sminchisescu and Dickinson, "Optimal image and video closure by superpixel
    grouping", IJCV 100(1), 2012, as used in section 6.3 of the IMSLIC paper.
    """
    if not hasattr(n_solutions, "__index__") or operator.index(n_solutions) < 1:
        raise ValueError(f"n_solutions must be a whole number of 1 or more, not {n_solutions!r}")
    regions = number_regions(labels)
    shape = regions.rows.shape
    sizes = check_spacing(spacing, len(shape))
    report(progress, 0)
    if edges is not None:
        support = _check_edges(edges, shape)
    elif image is None:
        raise ValueError("image is None; pass an image or an edge map as edges")
    else:
        support = _edge_support(image, shape, channel_axis, convert2lab, sizes / sizes.min())
    report(progress, 0.5)
    figures = []
    gaps = border_graph(regions, sizes / sizes.min(), 1 - support)
    for members in islice(nested_sets(gaps, regions.sum()), n_solutions):
        if not members[1:].all():
            figures.append(members[regions.rows])
            report(progress, 0.5 + 0.5 * len(figures) / n_solutions)
    report(progress, 1)
    return np.array(figures, bool).reshape(len(figures), *shape)


def _check_edges(edges: ArrayLike, shape: tuple[int, ...]) -> Array:
    support = np.asarray(edges, float)
    require_shape(support, shape, "edges")
    support = np.where(np.isfinite(support), support, 0)
    if support.min() < 0:
        raise ValueError("edges must not be negative; pass the edges' magnitude")
    return support / max(support.max(), 1)


def _edge_support(
    image: Image,
    shape: tuple[int, ...],
    channel_axis: ChannelAxis,
    convert2lab: bool | None,
    spacing: Array,
) -> Array:
    planes = list(named_channels(image, shape, channel_axis).values())
    colour = convert2lab is not False and _is_rgb(image, planes, channel_axis, convert2lab)
    if convert2lab and not colour:
        raise ValueError("convert2lab=True needs an image with three channels")
    power = np.zeros(shape)
    for plane in _lab(planes[:3]) if colour else planes:
        gradient = _gradient(plane, spacing)
        # Lab channels share a unit; any others count alike, however dim.
        power += (gradient if colour else gradient / _typical(gradient)) ** 2
    strength = (np.sqrt(power) / _typical(np.sqrt(power))) ** STEEPNESS
    return strength / (1 + strength)


def _is_rgb(
    image: Image, planes: list[Array], channel_axis: ChannelAxis, convert2lab: bool | None
) -> bool:
    opaque = len(planes) == 4 and np.ptp(planes[3].astype(float)) == 0
    if len(planes) != 3 and not opaque:
        return False
    if convert2lab or isinstance(image, dict):
        return bool(convert2lab)
    shape = planes[0].shape
    return match_channel_axis(np.asarray(image).shape, shape, channel_axis) == len(shape)


def _lab(planes: list[Array]) -> list[Array]:
    from skimage.color import rgb2lab

    rgb = np.stack(planes, axis=-1).astype(np.float32)
    known = np.isfinite(rgb).all(axis=-1)
    white = np.quantile(rgb[known], 0.999) if known.any() else 0
    lab = rgb2lab(np.clip(np.nan_to_num(rgb) / (white if white > 0 else 1), 0, 1))
    lab[~known] = np.nan
    return list(np.moveaxis(lab, -1, 0))


def _gradient(plane: Array, spacing: Array) -> Array:
    """The magnitude of the smoothed gradient; missing values make no edge."""
    values = plane.astype(float)
    missing = ~np.isfinite(values)
    if missing.all():
        return np.zeros(plane.shape)
    if missing.any():
        nearest = scipy.ndimage.distance_transform_edt(
            missing, return_distances=False, return_indices=True
        )
        values = values[tuple(nearest)]
    smooth = scipy.ndimage.gaussian_filter(values - values.min(), SMOOTHING / spacing)
    power = np.zeros(plane.shape)
    for axis, step in enumerate(spacing):
        power += (scipy.ndimage.correlate1d(smooth, [-0.5, 0, 0.5], axis) / step) ** 2
    return np.sqrt(power)


def _typical(gradient: Array) -> float:
    """The mean gradient, proof against hot pixels, and never 0."""
    return float(np.minimum(gradient, np.quantile(gradient, 0.98)).mean() or gradient.mean() or 1)
