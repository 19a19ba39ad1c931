"""Size, shape and intensity of each region, and the same painted back onto the pixels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..grid.jit import Array
from ..image.axes import ChannelAxis
from ..labels import check_spacing, match_channel_axis
from ..progress import Progress, reporter
from .graph import border_graph
from .inputs import Image, RegionRows, named_channels, number_regions
from .perimeter import perimeters


def region_table(
    labels: ArrayLike,
    image: Image | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    channel_names: Sequence[str] | None = None,
    depth: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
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
    spacing : sequence of float, optional
        Pixel size along each axis. Every length, area and volume is in its unit.
    progress : callable, optional
        Called with the fraction done; raising from it cancels.

    Returns
    -------
    dict of str to (n,) array
        `label`, `pixels`, `area` (`volume` in 3-D), `centre_z`, `centre_y`, `centre_x`,
        `diameter`, `major_axis`, `minor_axis`, `elongation`, `border`, `compactness`,
        `neighbours`, `perimeter` and `circularity` (`surface` and `sphericity` in 3-D), and
        `mean_`, `std_`, `min_` and `max_` before each channel's name.

    Examples
    --------
    >>> region_table([[1, 1, 2]], [[10, 20, 7]])["mean_intensity"]
    array([15.,  7.])
    """
    regions = number_regions(labels)
    sizes = check_spacing(spacing, regions.rows.ndim)
    channels = named_channels(image, regions.rows.shape, channel_axis, channel_names, depth)
    report = reporter(progress)
    report(0)
    columns = {"label": regions.ids[1:], **_geometry(regions, sizes)}
    for done, (name, channel) in enumerate(channels.items(), 1):
        report(done / (len(channels) + 1))
        for statistic, values in channel_statistics(regions, channel).items():
            columns[f"{statistic}_{name}"] = values[1:]
    report(1)
    return columns


def centres(labels: ArrayLike) -> Array:
    """The mean pixel position of each region, `(n, ndim)`, in ascending order of label."""
    return _centres(number_regions(labels))[1:]


def mean_image(labels: ArrayLike, image: ArrayLike, channel_axis: ChannelAxis = "auto") -> Array:
    """The image with every region replaced by its mean.

    The result has the image's shape and dtype, so that it displays as the image does.
    Pixels with label 0 are 0.
    """
    regions, array = number_regions(labels), np.asarray(image)
    axis = match_channel_axis(array.shape, regions.rows.shape, channel_axis)
    channels = named_channels(array, regions.rows.shape, axis)
    result = np.empty(array.shape, array.dtype.newbyteorder("="))
    planes = [result] if axis is None else list(np.moveaxis(result, axis, 0))
    for plane, channel in zip(planes, channels.values(), strict=True):
        means = _means(*_finite_only(regions, channel))
        means[0] = 0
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


def channel_statistics(regions: RegionRows, channel: Array) -> dict[str, Array]:
    """Mean, std, min and max for every row; NaN for a row without a finite value."""
    regions, values = _finite_only(regions, channel)
    mean = _means(regions, values)
    # Two passes: E[x²] − E[x]² loses a faint signal on a large offset.
    variance = _means(regions, (values - mean[regions.rows]) ** 2)
    low, high = mean.copy(), mean.copy()
    with np.errstate(invalid="ignore"):
        np.minimum.at(low, regions.rows, values)
        np.maximum.at(high, regions.rows, values)
    return {"mean": mean, "std": np.sqrt(variance), "min": low, "max": high}


def _finite_only(regions: RegionRows, channel: Array) -> tuple[RegionRows, Array]:
    rows, values = regions.rows.ravel(), channel.astype(float, order="C").ravel()
    keep = np.isfinite(values) & (rows != 0)
    if not keep.all():
        rows, values = rows[keep], values[keep]
    return RegionRows(regions.ids, rows), values


def _means(regions: RegionRows, values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return regions.sum(values) / regions.sum()


def _centres(regions: RegionRows) -> Array:
    grids: tuple[Array, ...] = np.indices(regions.rows.shape, float, sparse=True)
    return np.column_stack([_means(regions, grid) for grid in grids])


def shape_columns(
    pixels: Array,
    centre: Array,
    covariance: Array,
    border: Array,
    perimeter: Array,
    neighbours: Array,
    spacing: Array,
) -> dict[str, Array]:
    """The columns of size and shape. `centre` and `covariance` are of positions in pixels."""
    ndim, size = len(spacing), pixels * spacing.prod()
    flat = ndim == 2
    # A pixel is a box, not a point, so even a region one pixel wide has a width.
    covariance = (covariance + np.eye(ndim) / 12) * np.outer(spacing, spacing)
    # An ellipse or ellipsoid with semi-axis a has variance a² / (ndim + 2) along it.
    axes = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(covariance))
    diameter = (2 * ndim * size / np.pi) ** (1 / ndim)
    # No shape has less outline than the disc or ball of its size; a few pixels would seem to.
    least = np.pi * diameter ** (ndim - 1)
    outline = np.maximum(perimeter, least)
    return {
        "pixels": pixels,
        "area" if flat else "volume": size,
        **{f"centre_{name}": centre[:, i] * spacing[i] for i, name in enumerate("zyx"[-ndim:])},
        "diameter": diameter,
        "major_axis": axes[:, -1],
        "minor_axis": axes[:, 0],
        "elongation": axes[:, -1] / axes[:, 0],
        "border": border,
        "compactness": (least / border) ** ndim,
        "neighbours": neighbours,
        "perimeter" if flat else "surface": outline,
        "circularity" if flat else "sphericity": (least / outline) ** (2 if flat else 1),
    }


def _geometry(regions: RegionRows, spacing: Array) -> dict[str, Array]:
    centre, graph = _centres(regions)[1:], border_graph(regions, spacing)
    return shape_columns(
        regions.sum()[1:], centre, _covariance(regions, centre), graph.sum(axis=1)[1:],
        perimeters(regions, spacing), np.diff(graph[1:, 1:].indptr), spacing,
    )  # fmt: skip


def _covariance(regions: RegionRows, centre: Array) -> Array:
    ndim = regions.rows.ndim
    grids = np.indices(regions.rows.shape, float, sparse=True)
    moments = np.empty((len(centre), ndim, ndim))
    for i, j in zip(*np.tril_indices(ndim), strict=True):
        moment = _means(regions, grids[i] * grids[j])[1:] - centre[:, i] * centre[:, j]
        moments[:, i, j] = moments[:, j, i] = moment
    return moments
