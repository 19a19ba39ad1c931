"""Contour closure: figures whose outline the image's edges support best."""

import operator
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from ..image.source import check_spacing
from ..labels import require_shape
from ..progress import Progress, reporter
from ..typing import Array
from .cuts import nested_sets
from .graph import find_faces
from .inputs import Image, number_regions
from .support import edge_support

N_SOLUTIONS = 10


def closures(
    image: Image | None,
    labels: ArrayLike,
    n_solutions: int = N_SOLUTIONS,
    *,
    edges: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    depth: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    progress: Progress | None = None,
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
        maximum. By default it comes from the image's smoothed gradient and the contrast
        between the regions on either side.
    channel_axis : int, None or "auto"
    convert2lab : bool, optional
        Three channels in the last axis are sRGB unless this is False; so is opaque RGBA.
    depth : array, optional
        A depth map in any unit; 0 and NaN are holes.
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
    report = reporter(progress)
    report(0)
    if edges is not None:
        faces = find_faces(regions, sizes, _check_edges(edges, shape))
        support = faces.peak
    elif image is None:
        raise ValueError("image is None; pass an image or an edge map as edges")
    else:
        faces, support = edge_support(image, regions, sizes, channel_axis, convert2lab, depth)
    report(0.5)
    figures = []
    gaps = faces.graph(np.where((faces.before == 0) | (faces.after == 0), 1, 1 - support))
    for members in islice(nested_sets(gaps, regions.sum()), n_solutions):
        if not members[1:].all():
            figures.append(members[regions.rows])
            report(0.5 + 0.5 * len(figures) / n_solutions)
    report(1)
    return np.array(figures, bool).reshape(len(figures), *shape)


def _check_edges(edges: ArrayLike, shape: tuple[int, ...]) -> Array:
    support = np.asarray(edges, float)
    require_shape(support, shape, "edges")
    support = np.where(np.isfinite(support), support, 0)
    if support.min() < 0:
        raise ValueError("edges must not be negative; pass the edges' magnitude")
    return support / max(support.max(), 1)
