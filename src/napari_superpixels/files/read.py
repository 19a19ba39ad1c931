"""Reading an image of any format."""

import errno
import math
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .atomic import StrPath
from .axes import LETTERS, SPATIAL, is_colour, settle_axes
from .formats import SUFFIXES, format_of
from .formats.reading import check_size, naming
from .lazy import LazyArray
from .raw import RGBA, RawImage, distinct_names
from .units import common_spacing, time_step_of, unit_symbol


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An image and what its file says about it.

    Attributes
    ----------
    path : Path
        The file or OME-Zarr folder.
    data : array
        A NumPy array, or a lazy array that gives one when sliced.
    axes : str
        A letter of TCZYX for each axis of `data`.
    spacing : tuple of float or None
        Pixel size along each spatial axis, in the order of `axes`.
    unit : str or None
        The unit of `spacing`, such as "µm".
    rgb : bool
        Whether the channels are RGB or RGBA colour. If so, they are the last axis.
    channel_names : tuple of str
        A different name for each channel; empty if there is no C axis.
    options : dict or None
        The options stored by `write_labels`.
    origin : tuple of float or None
        The centre of the first pixel along each spatial axis, in `unit`.
    time_step : (float, str or None) or None
        The time between frames, and its unit.
    nodata : float or None
        The value that marks a missing pixel.
    levels : tuple of arrays
        Coarser copies of `data`, finest first.
    series : int
        Which of the file's images this is.
    series_names : tuple of str
        A name for each image in the file; "" if there is only one.
    """

    path: Path
    data: Any = field(repr=False)
    axes: str
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    rgb: bool = False
    channel_names: tuple[str, ...] = ()
    options: dict[str, Any] | None = None
    origin: tuple[float, ...] | None = None
    time_step: tuple[float, str | None] | None = None
    nodata: float | None = None
    levels: tuple[Any, ...] = field(default=(), repr=False)
    series: int = 0
    series_names: tuple[str, ...] = ("",)

    @property
    def channel_axis(self) -> int | None:
        """The axis of `data` that holds channels, counting any time axis."""
        return self.axes.index("C") if "C" in self.axes else None

    @property
    def time_axis(self) -> int | None:
        """The axis of `data` that holds frames."""
        return self.axes.index("T") if "T" in self.axes else None

    @property
    def label_axes(self) -> str:
        """The axes of this image's labels: all but C."""
        return self.axes.replace("C", "")

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """The lengths of the Z, Y and X axes, in the order of `axes`."""
        return tuple(
            n for axis, n in zip(self.axes, self.data.shape, strict=True) if axis in SPATIAL
        )

    @property
    def convert2lab(self) -> bool | None:
        """The methods' option, set so that three stains are not taken for RGB."""
        return None if self.rgb else False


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
        raw: RawImage = format.module().read(path, series, lazy)
        shape, dtype = tuple(raw.data.shape), raw.data.dtype
        if not 2 <= len(shape) <= len(LETTERS) or not math.prod(shape) or dtype.kind not in "biuf":
            raise ValueError(
                f"an image has 2 to 5 axes of real numbers, not shape {shape} and type {dtype}"
            )
        check_size(shape)
    raw.path = path
    raw.origins = {i: place for i, place in raw.origins.items() if place}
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
