"""Which regions touch, and along how much border."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..labels import Array, check_spacing
from .inputs import Regions, number_regions


class Adjacency(NamedTuple):
    """Pairs of neighbouring labels, `(m, 2)`, and the length of each pair's border, `(m,)`."""

    pairs: Array
    lengths: Array


def adjacency(labels: ArrayLike, *, spacing: ArrayLike | None = None) -> Adjacency:
    """The regions that share a pixel face, with the length of their border.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of int
        Label 0 is nobody's neighbour.
    spacing : sequence of float, optional
        Pixel size along each axis.

    Returns
    -------
    pairs : (m, 2) array of int
        Each pair once, the lower label first, in ascending order.
    lengths : (m,) array of float
        Summed over pixel faces: a length in 2-D, an area in 3-D.
    """
    regions = number_regions(labels)
    graph = border_graph(regions, check_spacing(spacing, regions.rows.ndim))
    upper = scipy.sparse.triu(graph[1:, 1:], format="csr").sorted_indices().tocoo()
    return Adjacency(regions.ids[1:][np.column_stack([upper.row, upper.col])], upper.data)


def border_graph(
    regions: Regions, spacing: Array, weight: Array | None = None
) -> "scipy.sparse.csr_array":
    """Border lengths between rows, as a symmetric matrix. The image's frame belongs to row 0.

    With `weight`, a face between two regions counts for the lower weight of its two pixels.
    """
    starts, ends, lengths = [], [], []
    for axis, step in enumerate(spacing):
        face = spacing.prod() / step
        rows = np.moveaxis(regions.rows, axis, 0)
        differs = rows[:-1] != rows[1:]
        before, after = rows[:-1][differs], rows[1:][differs]
        length = np.full(len(before), face)
        if weight is not None:
            along = np.moveaxis(weight, axis, 0)
            lower = np.minimum(along[:-1][differs], along[1:][differs])
            length *= np.where((before == 0) | (after == 0), 1, lower)
        rim = rows[[0, -1]].ravel()
        rim = rim[rim != 0]
        starts += [before, rim]
        ends += [after, np.zeros_like(rim)]
        lengths += [length, np.full(len(rim), face)]
    count = len(regions.ids)
    one_way = scipy.sparse.csr_array(
        (np.concatenate(lengths), (np.concatenate(starts), np.concatenate(ends))), (count, count)
    )
    return (one_way + one_way.T).tocsr()
