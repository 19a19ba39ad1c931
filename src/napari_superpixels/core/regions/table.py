"""Size, shape and intensity of each region, and the same painted back onto the pixels."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ..image.axes import ChannelAxis
from ..labels import as_labels, channels_first, run_starts
from ..progress import Progress, reporter
from ..typing import Array
from .geometry import position_moments
from .inputs import Image, named_channels, number_regions
from .sums import STATISTICS, pool_blocks, sum_block, table_spec, unusable_pixels
from .values import RegionPixels


def region_table(
    labels: ArrayLike,
    image: Image | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    depth: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    statistics: Sequence[str] = STATISTICS,
    geometry: bool = True,
    progress: Progress | None = None,
) -> dict[str, Array]:
    """Measure every region: columns by name, one row a label, in ascending order.

    Parameters
    ----------
    labels : (Y, X) or (Z, Y, X) array of int
        Label 0 is not measured.
    image : array or dict of arrays, optional
        The labels' shape with or without a channel axis, or one array for each channel name.
        Values that are not finite are left out of the statistics.
    channel_axis : int, None or "auto"
        Auto takes the axis that the labels lack.
    channel_names : sequence of str, optional
        By default "c0", "c1" and so on, or "intensity" for an image without channels.
    depth : array, optional
        A further channel called "depth", in which 0 is a hole too.
    mask : array of bool, optional
        The part of the image that was looked at. It bears on `touches_frame` only.
    spacing : sequence of float, optional
        Pixel size along each axis. Every length, area and volume is in its unit.
    statistics : sequence of str
        Which of "mean", "std", "min", "max", "sum" and "median" to give for each channel.
    geometry : bool
        False leaves out the columns between `pixels` and the statistics, which is quicker.
    progress : callable, optional
        Called with the fraction done; raising from it cancels.

    Returns
    -------
    dict of str to (n,) array
        `label`, `pixels`, `area` (`volume` in 3-D), `centre_z`, `centre_y`, `centre_x`,
        `diameter`, `major_axis`, `minor_axis`, `elongation`, `border`, `compactness`,
        `neighbours`, `perimeter` and `circularity` (`surface` and `sphericity` in 3-D),
        `touches_frame`, and each statistic before each channel's name, as in `mean_c0`.

    Examples
    --------
    >>> region_table([[1, 1, 2]], [[10, 20, 7]])["mean_intensity"]
    array([15.,  7.])
    """
    array, report = as_labels(labels, "labels"), reporter(progress)
    spec = table_spec(array.shape, spacing, statistics, geometry)
    channels = named_channels(image, array.shape, channel_axis, channel_names, depth)
    unusable = unusable_pixels(array.shape, channels, depth is not None, mask) if geometry else None
    return pool_blocks([sum_block(spec, array, channels, unusable, report=report)], spec)


def centres(labels: ArrayLike) -> Array:
    """A point in each region, `(n, ndim)` in pixels, in ascending order of label.

    It is the region's centroid or, where that lies outside the region, its pixel nearest to that.
    """
    array = as_labels(labels, "labels")
    regions = RegionPixels(array)
    points = position_moments(regions, array.ndim)[0]
    # Half way between two pixels, programs round either way, so both must be in the region.
    inside = np.ones(len(points), bool)
    for nudge in product((-1e-6, 1e-6), repeat=array.ndim):
        inside &= array[*np.rint(points + nudge).astype(int).T] == regions.labels
    outside = ~inside[regions.rows]
    rows, lengths = regions.rows[outside], regions.runs.lengths[outside]
    nearest = regions.runs.places[outside, -array.ndim :]  # of each run of those regions
    starts = nearest[:, -1]
    nearest[:, -1] = np.rint(points[rows, -1]).clip(starts, starts + lengths - 1)
    by_distance = np.lexsort((((nearest - points[rows]) ** 2).sum(axis=1), rows))
    points[~inside] = nearest[by_distance[run_starts(rows[by_distance])]]
    return points


def mean_image(labels: ArrayLike, image: ArrayLike, channel_axis: ChannelAxis = "auto") -> Array:
    """The image with every region replaced by its mean.

    The result has the image's shape and dtype, so that it displays as the image does.
    Pixels with label 0 are 0.
    """
    regions, array = number_regions(labels), np.asarray(image)
    table = region_table(
        labels, array, channel_axis=channel_axis, statistics=["mean"], geometry=False
    )
    columns = [values for name, values in table.items() if name.startswith("mean_")]
    result = np.empty(array.shape, array.dtype.newbyteorder("="))
    planes = channels_first(result, regions.rows.shape, channel_axis)
    for plane, column in zip(planes, columns, strict=True):
        means = np.insert(column, 0, 0)
        if array.dtype.kind != "f":
            means = np.rint(means)
        plane[...] = means.astype(result.dtype)[regions.rows]
    return result


def value_image(labels: ArrayLike, ids: ArrayLike, values: ArrayLike) -> Array:
    """A float32 image in which the region `ids[i]` holds `values[i]`, and all else NaN."""
    regions, known, column = number_regions(labels), np.asarray(ids), np.asarray(values)
    if known.ndim != 1 or known.shape != column.shape:
        raise ValueError("ids and values must be two columns of the same length")
    _, rows, entries = np.intersect1d(regions.ids, known, return_indices=True)
    lookup = np.full(len(regions.ids), np.nan, np.float32)
    lookup[rows] = column[entries]
    return lookup[regions.rows]
