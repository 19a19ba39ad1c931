"""Contour closure: figures whose outline the image's edges support best."""

import operator
from collections.abc import Iterator
from itertools import islice

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..grid.blur import blurred
from ..grid.derivatives import gradient_magnitude
from ..image.axes import ChannelAxis
from ..image.source import check_spacing
from ..labels import require_shape
from ..progress import Progress, reporter
from ..typing import Array
from .graph import Faces, find_faces
from .inputs import Image, RegionRows, number_regions, scene_under

N_SOLUTIONS = 10

SMOOTHING = 1.5  # in pixels along the finest axis
# Support is a half where gradient × contrast, each as a multiple of its mean, is this.
# Chosen on figures of the BSDS500 training split and of DAVIS 2016.
HALF_SUPPORT = 0.16
ROUNDING = 1e-3  # features span about 100, so a mean below this is a blank image

# scipy's max-flow counts in int32, and an edge's residual can reach twice its capacity.
CAPACITY = 2**29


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


def edge_support(
    image: Image,
    regions: RegionRows,
    spacing: Array,
    channel_axis: ChannelAxis,
    convert2lab: bool | None,
    depth: ArrayLike | None,
) -> tuple[Faces, Array]:
    """The regions' faces, and the support of each, from 0 to 1.

    Texture has a strong gradient, and shading makes neighbours differ. Only an edge does both.
    """
    shape = regions.rows.shape
    scene = scene_under(regions, image, channel_axis, convert2lab, depth, spacing)

    def pixels(flat: Array) -> Array:
        return scene.grid.inner(flat).reshape(shape)

    smooth = blurred(scene.grid, scene.features, scene.usable, SMOOTHING, scene.pool)
    gradient = pixels(gradient_magnitude(scene.grid, smooth, scene.usable, scene.pool))
    usable = pixels(scene.usable)
    faces = find_faces(regions, spacing, gradient)
    inner = (faces.before != 0) & (faces.after != 0)
    if not (usable.any() and inner.any()):
        return faces, np.zeros(len(inner))
    counts, contrast = np.maximum(regions.sum(usable), 1), np.zeros(len(inner))
    for feature in scene.features:
        means = regions.sum(pixels(feature)) / counts
        contrast += (means[faces.before] - means[faces.after]) ** 2
    contrast, steps = np.sqrt(contrast), gradient[usable]
    typical_step = np.minimum(steps, np.quantile(steps, 0.98)).mean()  # proof against hot pixels
    typical_contrast = np.average(contrast[inner], weights=faces.size[inner])
    strength = faces.peak / max(typical_step, ROUNDING) * contrast / max(typical_contrast, ROUNDING)
    return faces, strength / (strength + HALF_SUPPORT)


def nested_sets(gaps: "scipy.sparse.csr_array", areas: Array) -> Iterator[Array]:
    """Parametric minimum cut: yield each set of regions that minimises gap − λ·area for some λ.

    They are boolean vectors, by rising gap / area; the last is the full set.
    `gaps` is symmetric. Node 0 is the outside, which no set contains. The solutions nest, so
    between two known ones only the nodes in which they differ need a cut.
    """
    lower = np.zeros(len(areas), bool)
    pending = [np.arange(len(areas)) > 0] if len(areas) > 1 else []
    while pending:
        between = _solution_between(gaps, areas, lower, pending[-1])
        if between is None:
            lower = pending.pop()
            yield lower
        else:
            pending.append(between)


def _solution_between(
    gaps: "scipy.sparse.csr_array", areas: Array, lower: Array, upper: Array
) -> Array | None:
    free = np.flatnonzero(upper & ~lower)
    if len(free) == 1:
        return None
    rows = gaps[free]
    # Taking a node in opens its border with the outside and closes that with `lower`.
    added_gap = rows @ ((~upper).astype(float) - lower)
    # At this λ the two known solutions cost the same.
    cost = added_gap - added_gap.sum() / areas[free].sum() * areas[free]
    links = rows[:, free]
    taken = _minimum_cut(links, cost)
    gain = -cost[taken].sum() - (links @ (~taken).astype(float))[taken].sum()
    if taken.all() or gain <= 1e-12 * np.abs(added_gap).sum():
        return None
    between = lower.copy()
    between[free[taken]] = True
    return between


def _minimum_cut(links: "scipy.sparse.csr_array", cost: Array) -> Array:
    """The smallest set that minimises its nodes' cost plus the links that leave it."""
    count = len(cost)
    most_flow = np.abs(cost).sum()
    if most_flow == 0:
        return np.zeros(count, bool)
    source, sink, nodes, edges = count, count + 1, np.arange(count), links.tocoo()
    starts = np.concatenate([edges.row, np.where(cost < 0, source, nodes)])
    ends = np.concatenate([edges.col, np.where(cost < 0, nodes, sink)])
    # No link above the whole flow is ever cut, so capping those keeps precision for the rest.
    shares = np.minimum(np.concatenate([edges.data, np.abs(cost)]) / most_flow, 1)
    network = scipy.sparse.csr_array(
        (
            np.rint(shares * CAPACITY).astype(np.int32),
            (starts.astype(np.int32), ends.astype(np.int32)),
        ),
        (count + 2, count + 2),
    )
    residual = network - scipy.sparse.csgraph.maximum_flow(network, source, sink).flow
    reached = scipy.sparse.csgraph.breadth_first_order(
        residual > 0, source, return_predecessors=False
    )
    return np.isin(nodes, reached)
