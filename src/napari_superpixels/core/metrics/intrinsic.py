"""The metrics that need no ground truth."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from ..image.source import check_spacing
from ..labels import channels_first
from .partition import Partition, ScoreOptions


def count(labels: ArrayLike, **options: Unpack[ScoreOptions]) -> int:
    """The number of superpixels. `evaluate` describes the arguments."""
    return int(np.count_nonzero(Partition(labels, **options).sizes))


def compactness(
    labels: ArrayLike, *, spacing: Sequence[float] | None = None, **options: Unpack[ScoreOptions]
) -> float:
    """The mean of ``4π A / L²`` over the superpixels, weighted by their area A.

    As in the IMSLIC paper, equation 13. The perimeter L is counted in pixel edges, the image's
    frame included, so a square has the top score, π/4. In 3-D the quotient is ``36π V² / S³``
    for a volume V with surface S, and a cube scores π/6. `evaluate` describes the arguments.
    """
    return compactness_of(Partition(labels, **options), spacing)


def contour_density(labels: ArrayLike, **options: Unpack[ScoreOptions]) -> float:
    """The share of pixels that have a face neighbour in another superpixel: ``|boundary| / N``.

    After Machairas et al., "Waterpixels", 2015, but with both sides of each border counted and
    the image's frame left out. `evaluate` describes the arguments.
    """
    return contour_density_of(Partition(labels, **options))


def explained_variation(
    labels: ArrayLike,
    image: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    **options: Unpack[ScoreOptions],
) -> float:
    """The share of variance that superpixel means keep: ``Σ_s |s| ‖μ_s − μ‖² / Σ_p ‖I_p − μ‖²``.

    After Moore et al., "Superpixel lattices", CVPR 2008. Channels count in the image's own
    units, values that are not finite are left out, and a constant image scores 1. `evaluate`
    describes the arguments.
    """
    return explained_variation_of(Partition(labels, **options), image, channel_axis)


def compactness_of(partition: Partition, spacing: Sequence[float] | None) -> float:
    index, sizes = partition.index, partition.sizes
    steps = check_spacing(spacing, index.ndim)
    steps = steps / np.exp(np.log(steps).mean())  # so that a pixel has unit volume
    surface = np.zeros(len(sizes))
    for axis, step in enumerate(steps):
        lines = index.swapaxes(0, axis)
        # Along an axis, each run of a label has two faces, each of area 1 / step.
        run_labels = np.concatenate([lines[0].ravel(), lines[1:][lines[1:] != lines[:-1]]])
        surface += 2 / step * np.bincount(run_labels, minlength=len(sizes))
    size, surface = sizes[sizes > 0].astype(float), surface[sizes > 0]
    ball = 4 * np.pi if index.ndim == 2 else 36 * np.pi
    return float(np.average(ball * size ** (index.ndim - 1) / surface**index.ndim, weights=size))


def contour_density_of(partition: Partition) -> float:
    return float(np.count_nonzero(partition.boundary & partition.covered) / partition.sizes.sum())


def explained_variation_of(
    partition: Partition, image: ArrayLike, channel_axis: ChannelAxis
) -> float:
    between = total = 0.0
    for channel in channels_first(image, partition.shape, channel_axis):
        usable = partition.covered & np.isfinite(channel)
        sizes = partition.sizes if usable.all() else partition.sum(usable)
        values = channel.astype(float, order="C")
        values[~usable] = values.flat[usable.argmax()] if sizes.any() else 0
        values -= values.flat[usable.argmax()]  # so that a large offset costs no precision
        sums = partition.sum(values)
        of_mean = sums.sum() ** 2 / max(sizes.sum(), 1)
        between += (sums**2 / np.maximum(sizes, 1)).sum() - of_mean
        total += np.square(values, out=values).sum() - of_mean
    return float(np.clip(between / total, 0, 1)) if total else 1.0
