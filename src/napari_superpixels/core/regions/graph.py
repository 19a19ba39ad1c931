"""Which regions touch, and along how much border."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..image.source import check_spacing
from ..labels import as_labels, count_pairs
from ..typing import Array
from .inputs import RegionRows
from .runs import LabelRuns, find_runs, meetings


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
    array = as_labels(labels, "labels")
    runs = find_runs(array)
    return borders(runs, runs, check_spacing(spacing, array.ndim))


def borders(runs: LabelRuns, around: LabelRuns, spacing: Array) -> Adjacency:
    """The borders between the pixels of `runs` and the next ones, which `around` holds."""
    pairs, lengths = [], []
    for step, face in zip(np.eye(len(spacing), dtype=int), spacing.prod() / spacing, strict=True):
        met = meetings(runs, around, step)
        one, other = runs.labels[met.moved], around.labels[met.still]
        differ = np.flatnonzero(one != other)
        pairs.append(np.column_stack([one[differ], other[differ]]))
        lengths.append(face * met.pixels[differ])
    return joined_borders(Adjacency(np.concatenate(pairs), np.concatenate(lengths)))


def joined_borders(parts: Adjacency) -> Adjacency:
    """Each pair once and in order, from parts of borders that name their labels either way."""
    lower, higher, lengths = count_pairs(
        np.minimum(*parts.pairs.T), np.maximum(*parts.pairs.T), parts.lengths
    )
    return Adjacency(np.column_stack([lower, higher]), lengths)


class Faces(NamedTuple):
    """The pixel faces between two rows, with an entry for each. The frame belongs to row 0."""

    n_rows: int
    before: Array
    after: Array
    size: Array
    peak: Array
    """The higher of the face's two pixels in `values`, if there were any."""

    def graph(self, weight: Array | float = 1) -> "scipy.sparse.csr_array":
        """The weighted sizes, summed for each pair of rows, as a symmetric matrix."""
        entries = self.size * weight, (self.before, self.after)
        one_way = scipy.sparse.csr_array(entries, (self.n_rows, self.n_rows))
        return (one_way + one_way.T).tocsr()


def find_faces(regions: RegionRows, spacing: Array, values: Array | None = None) -> Faces:
    before, after, size, peak = [], [], [], [np.zeros(0)]
    for axis, step in enumerate(spacing):
        rows = np.moveaxis(regions.rows, axis, 0)
        differs = rows[:-1] != rows[1:]
        rim = rows[[0, -1]].ravel()
        rim = rim[rim != 0]
        before += [rows[:-1][differs], rim]
        after += [rows[1:][differs], np.zeros_like(rim)]
        size.append(np.full(len(before[-2]) + len(rim), spacing.prod() / step))
        if values is not None:
            along = np.moveaxis(values, axis, 0)
            peak += [np.maximum(along[:-1][differs], along[1:][differs]), np.zeros(len(rim))]
    return Faces(len(regions.ids), *map(np.concatenate, (before, after, size, peak)))
