"""Reading an image of any format."""

import errno
import math
import os
import warnings
from pathlib import Path
from typing import Any

from .atomic import StrPath
from .axes import LETTERS, SPATIAL, is_colour, settle_axes
from .formats import SUFFIXES, format_of
from .image_file import ImageFile
from .lazy import LazyArray
from .raw import RGBA, RawImage, distinct_names
from .readers.pixels import check_size, naming
from .units import common_spacing, time_step_of, unit_symbol


def read_raw(path: StrPath, *, series: int | str = 0, lazy: bool | None = None) -> RawImage:
    """What a file says about one of its images, with nothing guessed. See `read_image`."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    with naming(path):
        if (format := format_of(path)) is None:
            if path.is_dir():
                raise ValueError("it is a folder, and holds neither zarr metadata nor DICOM files")
            plain = [suffix for suffix in SUFFIXES if not suffix.startswith(".ome")]
            raise ValueError(f"the formats are {', '.join(plain)}, with .zarr as a folder")
        raw: RawImage = format.reader().read(path, series, lazy)
        shape, dtype = tuple(raw.data.shape), raw.data.dtype
        if not 2 <= len(shape) <= len(LETTERS) or not math.prod(shape) or dtype.kind not in "biuf":
            raise ValueError(
                f"an image has 2 to 5 axes of real numbers, not shape {shape} and type {dtype}"
            )
        check_size(shape)
    raw.path, raw.origins = path, {i: place for i, place in raw.origins.items() if place}
    raw.channel_names = [None if name is None else str(name) for name in raw.channel_names]
    if raw.record is not None:
        raw.is_labels = True
        for i, (size, unit) in raw.lengths.items():  # formats take only the units that they list
            if raw.axes[i] in SPATIAL:
                raw.lengths[i] = (size, unit_symbol(unit) or raw.record.get("unit"))
    return raw


def read_image(
    path: StrPath,
    axes: str | None = None,
    *,
    series: int | str | None = None,
    lazy: bool | None = None,
) -> ImageFile:
    """Read an image with its axes and pixel size.

    Rows and columns are as napari shows them. Palette and CMYK images become RGB, and colour
    goes in the last axis.

    Parameters
    ----------
    path : path
        The file, or the OME-Zarr or DICOM folder.
    axes : str, optional
        A letter of TCZYX for each axis, in place of what the file says. The C of a colour image
        may be left out.
    series : int or str, optional
        The index or name of an image in a file that holds several. By default the first, with a
        warning.
    lazy : bool, optional
        Whether pixels are read only when sliced; by default, if they are over 1 GiB. OME-Zarr is
        always lazy, and NumPy files are otherwise memory-mapped.

    Returns
    -------
    ImageFile

    Raises
    ------
    ValueError, OSError
        If the file cannot be read or its axes are ambiguous. The message names the file.
    """
    raw = read_raw(path, series=series or 0, lazy=lazy)
    if series is None and len(raw.series_names) > 1:
        warnings.warn(
            f"{path} holds {len(raw.series_names)} separate images, and the first is read; choose "
            "one with series=",
            stacklevel=2,
        )
    shape = tuple(raw.data.shape)
    with naming(Path(path)):
        axes = settle_axes(raw, axes)
    spatial = [i for i, axis in enumerate(axes) if axis in SPATIAL]
    spacing, unit = common_spacing([raw.lengths.get(i) for i in spatial])
    rgb = is_colour(raw, axes)
    count = shape[axes.index("C")] if "C" in axes else 0
    return ImageFile(
        Path(path),
        _eager_slices(raw.data),
        axes,
        spacing=spacing,
        unit=unit,
        rgb=rgb,
        channel_names=RGBA[:count] if rgb else distinct_names(raw.channel_names, count),
        options=(raw.record or {}).get("options"),
        origin=raw.origin(spatial, unit),
        time_step=time_step_of(raw.lengths.get(axes.find("T"))),
        nodata=raw.nodata,
        levels=tuple(map(_eager_slices, raw.levels)),
        series=raw.series,
        series_names=raw.series_names,
    )


def _eager_slices(array: Any) -> Any:
    """The array, wrapped if it is dask's so that slicing it gives NumPy arrays."""
    if not hasattr(array, "dask"):
        return array
    return LazyArray(array.__getitem__, array.shape, array.dtype, array.chunksize)
