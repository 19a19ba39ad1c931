"""What reading a file gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .axes import SPATIAL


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
