"""A mask from a few clicks: classes spread over the graph of regions.

This is the random walker of Grady, IEEE TPAMI 28(11), 2006. A region takes the class whose marks a
walk from it is likeliest to reach first, where walks seldom cross between unlike regions.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from ..image.scene import Scene
from ..labels import as_labels, majority
from ..typing import Array
from .graph import adjacency
from .inputs import Image, RegionRows, number_regions, scene_under
from .table import region_table

_SHARPNESS = 5.5  # a link weighs exp(-this) where regions differ as much as neighbours usually do
_WEAKEST = 1e-5  # so that a region unlike all others still hears from them
_LIGHTNESS = 0.5  # counts less than hue, since shading changes it within an object
_TEXTURE = 0.7  # the weight of a feature's σ beside its mean
_LOOKALIKES = 10  # for each region
_LOOKALIKE_WEIGHT = 1.0  # of the links from all regions to one lookalike each, in average borders
_TOLERANCE = 1e-7


class SimilarityGraph(NamedTuple):
    """How strongly the regions of an image are linked. `similarity_graph` makes one."""

    regions: RegionRows
    links: "scipy.sparse.csr_array"  # symmetric; the background's row is empty


def similarity_graph(
    labels: ArrayLike,
    image: Image,
    *,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    depth: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
) -> SimilarityGraph:
    """Link each region to its neighbours and, weakly, to those anywhere that look most like it.

    Make it once for an image, and pass it to `spread_classes` after each click.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of int
        From any tool. Label 0 belongs to no region.
    image, channel_axis, convert2lab, depth, spacing
        As for `closures`.
    """
    regions = number_regions(labels)
    scene = scene_under(regions, image, channel_axis, convert2lab, depth, spacing)
    size = len(regions.ids)
    if size < 3:
        return SimilarityGraph(regions, scipy.sparse.csr_array((size, size)))
    looks = _looks(regions, scene)
    neighbours, lengths = adjacency(regions.rows, spacing=spacing)
    lookalikes = _lookalikes(looks[1:]) + 1
    pairs = np.concatenate([neighbours, lookalikes])
    differences = np.linalg.norm(looks[pairs[:, 0]] - looks[pairs[:, 1]], axis=1)
    # Objects that touch nowhere have only their lookalikes.
    usual = differences[: len(neighbours) or None].mean() or 1
    weights = np.exp(-_SHARPNESS * differences / usual) + _WEAKEST
    weights[: len(neighbours)] *= lengths * len(lengths) / (lengths.sum() or 1)
    weights[len(neighbours) :] *= _LOOKALIKE_WEIGHT / size
    one_way = scipy.sparse.csr_array((weights, tuple(pairs.T)), (size, size))
    return SimilarityGraph(regions, (one_way + one_way.T).tocsr())


def spread_classes(graph: SimilarityGraph, marks: ArrayLike) -> Array:
    """Give every region one of the classes that a few of them are marked with.

    Parameters
    ----------
    graph : SimilarityGraph
    marks : array of int
        Of the labels' shape: a class on each marked pixel, and 0 on all others. One pixel is enough
        to mark a region. A region with several classes passes on its commonest.

    Returns
    -------
    array of int
        A copy of `marks`, filled in. Nothing spreads until regions of two classes are marked.
        Label 0 is never filled, and neither are regions that no link joins to a mark.

    Examples
    --------
    >>> graph = similarity_graph([[1, 2, 3, 4, 5]], [[10, 12, 11, 90, 88]])
    >>> spread_classes(graph, [[7, 0, 0, 0, 3]])
    array([[7, 7, 7, 3, 3]])
    """
    rows = graph.regions.rows
    marks = as_labels(marks, "marks", rows.shape)
    is_marked = marks != 0
    marked_rows, classes, _ = majority(rows[is_marked], marks[is_marked])
    known = np.zeros(len(graph.regions.ids), marks.dtype)
    known[marked_rows] = classes
    known[0] = 0
    if len(np.unique(known[known != 0])) < 2:
        return marks.copy()
    filled = _walk(graph.links, known).take(rows)
    np.copyto(filled, marks, where=is_marked)
    return filled


def _looks(regions: RegionRows, scene: Scene) -> Array:
    """For each row, the mean and the σ of each feature."""
    features = scene.grid.inner(scene.features).reshape(-1, *regions.rows.shape)
    if scene.scaling.colour:
        features[0] *= _LIGHTNESS
    features[:, ~scene.grid.inner(scene.usable).reshape(regions.rows.shape)] = np.nan
    table = region_table(
        regions.rows, features, channel_axis=0, statistics=["mean", "std"], geometry=False
    )
    means = [table[f"mean_c{i}"] for i in range(len(features))]
    sigmas = [_TEXTURE * table[f"std_c{i}"] for i in range(len(features))]
    return np.insert(np.nan_to_num(np.column_stack(means + sigmas)), 0, 0, axis=0)


def _lookalikes(looks: Array) -> Array:
    """Pairs of each region and those most like it."""
    rows = np.arange(len(looks))
    points = np.column_stack([looks, 1e-3 * rows / len(rows)])  # a tree is slow on equal points
    count = min(_LOOKALIKES, len(rows) - 1)
    # With many channels, an exact search would visit most of the tree.
    nearest = scipy.spatial.KDTree(points).query(points, range(2, count + 2), eps=1)[1]
    return np.column_stack([rows.repeat(count), nearest.ravel()])


def _walk(links: "scipy.sparse.csr_array", known: Array) -> Array:
    """The class of each row, given those that are `known`, which are not 0."""
    classes = np.unique(known[known != 0])
    pieces = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    free = np.flatnonzero((known == 0) & np.isin(pieces, pieces[known != 0]))
    filled = known.copy()
    if not len(free):
        return filled
    outgoing = links[free]
    laplacian = scipy.sparse.diags_array(outgoing.sum(axis=1)) - outgoing[:, free]
    preconditioner = _preconditioner(laplacian)
    leads = np.zeros((len(classes), len(free)))  # of each class's probability over the first's
    for lead, value in zip(leads[1:], classes[1:], strict=True):
        inflow = outgoing @ ((known == value).astype(float) - (known == classes[0]))
        lead[:] = scipy.sparse.linalg.cg(laplacian, inflow, rtol=_TOLERANCE, M=preconditioner)[0]
    filled[free] = classes[leads.argmax(axis=0)]
    return filled


def _preconditioner(laplacian: "scipy.sparse.csr_array") -> "scipy.sparse.linalg.LinearOperator":
    """A rough inverse: the sum of the inverse diagonals of ever coarser graphs.

    Each joins every node to its strongest neighbour. Without it, a step of the solver carries a
    class only one region further.
    """
    operator = scipy.sparse.linalg.aslinearoperator
    inverse = operator(scipy.sparse.diags_array(1 / laplacian.diagonal()))
    strongest = laplacian.tocoo(copy=True)
    least_in_row = np.minimum.reduceat(laplacian.data, laplacian.indptr[:-1])
    strongest.data[strongest.data > least_in_row[strongest.row]] = 0
    strongest.eliminate_zeros()
    count, groups = scipy.sparse.csgraph.connected_components(strongest, directed=False)
    if count == len(groups):
        return inverse
    members = scipy.sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    coarse = _preconditioner((members.T @ laplacian @ members).tocsr())
    return inverse + operator(members) @ coarse @ operator(members.T)
