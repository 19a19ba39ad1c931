"""Size, shape and neighbours of regions, from sums over blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..grid.jit import kernel
from ..typing import Array
from .graph import Adjacency, borders, joined_borders
from .perimeter import crossing_steps, from_crossings
from .runs import LabelRuns, meetings
from .values import RegionPixels


class ShapeSums(NamedTuple):
    """The shape of a block's regions. The first three have a row for each."""

    centres: Array  # in pixels of the whole image
    scatter: Array  # (n, ndim, ndim): summed products of deviations from the centre
    crossings: Array  # (n, steps): how often each of the `crossing_steps` enters or leaves it
    pairs: Array  # these two are the `Adjacency` of the block's pixels with those after them
    lengths: Array
    cut_off: Array  # the labels that touch the frame, or the block's unusable pixels


def sum_shapes(
    regions: RegionPixels,
    around: LabelRuns,
    unusable: LabelRuns | None,
    shape: tuple[int, ...],
    spacing: Array,
) -> ShapeSums:
    """The sums of a block of an image of `shape`.

    `around` holds the labels of the block and as far beyond it as the `crossing_steps` reach.
    """
    runs, crossings = regions.runs, []
    for step in crossing_steps(spacing):
        met = meetings(runs, around, step)
        stays = met.pixels * (runs.labels[met.moved] == around.labels[met.still])
        crossings.append(2 * (regions.pixels - regions.total(stays, met.moved)))
    return ShapeSums(
        *position_moments(regions, len(shape)),
        np.column_stack(crossings),
        *borders(runs, around, spacing),
        _cut_off(runs, around, unusable, shape),
    )


def position_moments(regions: RegionPixels, ndim: int) -> tuple[Array, Array]:
    """The centre and the scatter of each region's pixels."""
    lengths = regions.runs.lengths
    middles = regions.runs.places[:, -ndim:].astype(float)
    middles[:, -1] += (lengths - 1) / 2
    centres, scatter = _pool_moments(regions.rows, len(regions.labels), lengths, middles)
    scatter[:, -1, -1] += regions.total(lengths * (lengths**2 - 1.0) / 12)  # within the runs
    return centres, scatter


def _pool_moments(rows: Array, n_rows: int, counts: Array, means: Array) -> tuple[Array, Array]:
    """Each row's mean, and the scatter of its pieces' `means`, `(pieces, width)`, about that."""
    width = means.shape[1]
    sums = np.column_stack([np.bincount(rows, counts * column, n_rows) for column in means.T])
    pooled = sums / np.bincount(rows, counts, n_rows)[:, None]
    scatter = np.zeros((n_rows, width, width))
    _scatter(rows, counts, means, pooled, scatter)
    return pooled, scatter


def shape_columns(
    blocks: Sequence[ShapeSums], rows: Array, counts: Array, labels: Array, spacing: Array
) -> dict[str, Array]:
    """The columns of size and shape, for the regions `labels`.

    For each region of each block, `rows` has its place in `labels` and `counts` its pixels.
    """
    sums = ShapeSums(*map(np.concatenate, zip(*blocks, strict=True)))
    ndim, pixels = len(spacing), np.bincount(rows, counts, len(labels))
    flat, size = ndim == 2, pixels * spacing.prod()
    centre, scatter = _pool_moments(rows, len(labels), counts, sums.centres)
    np.add.at(scatter, rows, sums.scatter)
    crossings = np.zeros((len(labels), sums.crossings.shape[1]))
    np.add.at(crossings, rows, sums.crossings)
    pairs = joined_borders(Adjacency(sums.pairs, sums.lengths)).pairs

    # A pixel is a box, not a point, so even a region one pixel wide has a width.
    covariance = (scatter / pixels[:, None, None] + np.eye(ndim) / 12) * np.outer(spacing, spacing)
    # An ellipse or ellipsoid with semi-axis a has variance a² / (ndim + 2) along it.
    axes = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(covariance))
    diameter = (2 * ndim * size / np.pi) ** (1 / ndim)
    border = crossings[:, :ndim] @ (spacing.prod() / spacing)
    # No shape has less outline than the disc or ball of its size; a few pixels would seem to.
    least = np.pi * diameter ** (ndim - 1)
    outline = np.maximum(from_crossings(crossings, spacing), least)
    return {
        "area" if flat else "volume": size,
        **{f"centre_{name}": centre[:, i] * spacing[i] for i, name in enumerate("zyx"[-ndim:])},
        "diameter": diameter,
        "major_axis": axes[:, -1],
        "minor_axis": axes[:, 0],
        "elongation": axes[:, -1] / axes[:, 0],
        "border": border,
        "compactness": (least / border) ** ndim,
        "neighbours": np.bincount(labels.searchsorted(pairs.ravel()), minlength=len(labels)),
        "perimeter" if flat else "surface": outline,
        "circularity" if flat else "sphericity": (least / outline) ** (2 if flat else 1),
        "touches_frame": np.isin(labels, sums.cut_off).astype(np.uint8),
    }


def _cut_off(
    runs: LabelRuns, around: LabelRuns, unusable: LabelRuns | None, shape: tuple[int, ...]
) -> Array:
    at_frame = np.zeros(len(runs.labels), bool)
    for axis, length in enumerate(shape, -len(shape)):
        if length > 1:  # a volume of one slice is flat
            first = runs.places[:, axis]
            at_frame |= (first == 0) | (first + (runs.lengths if axis == -1 else 1) == length)
    found = [runs.labels[at_frame]]
    # Looking from the unusable pixels to the labels, a block needs no image beyond its own.
    if unusable is not None:
        faces = np.eye(len(shape), dtype=int)
        steps = *faces, *-faces, 0 * faces[0]
        found += [around.labels[meetings(unusable, around, step).still] for step in steps]
    return np.unique(np.concatenate(found))


@kernel
def _scatter(rows: Array, counts: Array, means: Array, pooled: Array, scatter: Array) -> None:
    width = means.shape[1]
    for piece, row in enumerate(rows):
        for i in range(width):
            weighted = counts[piece] * (means[piece, i] - pooled[row, i])
            for j in range(width):
                scatter[row, i, j] += weighted * (means[piece, j] - pooled[row, j])
