"""What reading a file gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .axes import SPATIAL
from .units import Length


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
    """

    path: Path
    data: Any = field(repr=False)
    axes: str
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    rgb: bool = False
    channel_names: tuple[str, ...] = ()
    options: dict[str, Any] | None = None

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


@dataclass
class Stored:
    """What one format's reader found, before the axes are settled."""

    data: Any
    axes: str = ""  # may be empty, or hold letters that are not ours
    lengths: dict[int, Length] = field(default_factory=dict)  # by axis of `data`
    rgb: bool | None = None  # None if the format cannot say
    channel_names: list[str | None] = field(default_factory=list)
    record: dict[str, Any] | None = None
