"""The flags that commands on images share, and how they become a `Reading`."""

import math
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from ..core.options import WORKERS

if TYPE_CHECKING:
    from ..pipeline import Reading

Number = TypeVar("Number", int, float)


class Format(StrEnum):
    tif = "tif"
    zarr = "zarr"

    @property
    def suffix(self) -> str:
        return ".ome.zarr" if self is Format.zarr else ".tif"


Inputs = Annotated[list[Path], Argument(help="Image files, or folders of them.")]
OutputFolder = Annotated[Path, Option("--output", "-o", help="A folder.")]
Expand = Annotated[
    float | None, Option(help="A cytoplasm this far round each object, in the image's unit.")
]
Regions = Annotated[
    Path | None,
    Option(help="Named regions: shapes or labels, in a file or a folder by name; or a model."),
]
Stains = Annotated[
    str | None, Option(metavar="hdab|he", help="Also measure these stains' optical density.")
]
White = Annotated[
    str | None,
    Option(metavar="R,G,B", help="The glass, for --stains. By default, one white for the batch."),
]
Keep = Annotated[
    str | None,
    Option(help='Count only these objects, such as "area > 20 and touches_frame < 1".'),
]
Positive = Annotated[
    str | None,
    Option(help='What makes a cell positive, such as "ratio_protein > 1.2 and area > 20".'),
]
By = Annotated[
    str | None, Option(metavar="FIELD", help="What groups.csv sums over.  [default: well]")
]
Truth = Annotated[
    Path | None, Option(help="True objects to score against: a folder matched by name.")
]
LabelFormat = Annotated[
    Format | None, Option("--format", help="Of the labels in an output folder.  [default: tif]")
]
GeoJson = Annotated[bool, Option("--geojson", help="Also write the outlines for QuPath.")]
Rois = Annotated[bool, Option("--rois", help="Also write the outlines as a ROI set for Fiji.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier outputs.")]
Resume = Annotated[
    bool, Option("--resume", help="Skip the images, and the tiles, that are already done.")
]
Axes = Annotated[
    str | None,
    Option(help="The axes, such as CYX, ZYX or TYX, where a file does not say or is wrong."),
]
Spacing = Annotated[
    str | None, Option(help="Pixel size, such as 2,0.5,0.5, in place of the file's.")
]
Unit = Annotated[str | None, Option(help="The unit of --spacing, such as um.")]
Series = Annotated[
    str | None, Option(help="One series, scene or well, by name or from 0. By default, all.")
]
FilePattern = Annotated[
    str | None,
    Option(help='What the names say, as in "{well}_s{site}_w{channel}". Each channel is a file.'),
]
Channels = Annotated[
    str | None, Option(help="Names for the channels, by {channel}, name or place: 1=dna,2=protein.")
]
Movie = Annotated[bool, Option("--movie", help="The images in a folder are a movie's frames.")]
PixelSize = Annotated[
    float | None, Option(help="Work at about this coarser pixel size, in the image's unit.")
]
Tissue = Annotated[bool | None, Option(help="Leave out a slide's empty background.")]
FourthChannel = Annotated[
    str | None,
    Option(metavar="alpha|depth|channel", help="What the last of four channels holds."),
]
Convert2Lab = Annotated[
    bool | None, Option(help="Whether the channels are sRGB. By default the file says.")
]
Mask = Annotated[
    Path | None,
    Option(help="Work only inside this mask or these outlines. A file, or a folder by name."),
]
Depth = Annotated[Path | None, Option(help="A depth map. A file, or a folder matched by name.")]
Workers = Annotated[int | None, Option(help=f"{WORKERS.help} By default, all cores.")]
TileSize = Annotated[
    str | None,
    Option(help="Work in tiles of this size, such as 1024 or 64,512,512, even if all fits."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work in tiles, on this dask scheduler.")
]


def make_reading(
    axes: str | None, spacing: str | None, unit: str | None, channels: str | None, **others: Any
) -> "Reading":
    """The flags on how to read an image, checked."""
    from ..pipeline import Reading

    if unit is not None and spacing is None:
        raise ValueError("--unit is the unit of --spacing: give both")
    sizes = numbers(spacing, float, "--spacing")
    named = names(channels, "--channels", "1=dna,2=protein") or None
    return Reading(axes and axes.upper(), sizes, unit, channels=named, **others)


def names(text: str | None, flag: str, example: str) -> dict[str, str]:
    """The names in a list with commas, by what stands before "=" or else by their place from 1."""
    found = {}
    for number, entry in enumerate(text.split(",") if text else (), 1):
        key, _, name = (part.strip() for part in entry.rpartition("="))
        if not name or (key or str(number)) in found:
            raise ValueError(f"{flag} must be like {example}, not {text!r}")
        found[key or str(number)] = name
    return found


def numbers(text: str | None, kind: Callable[[str], Number], flag: str) -> list[Number] | None:
    """The numbers in a list with commas."""
    if text is None:
        return None
    try:
        values = [kind(part) for part in text.split(",")]
    except ValueError:
        values = []
    if not values or not all(0 <= value < math.inf for value in values):
        what = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{flag} must be {what} with commas between, none negative: {text!r}")
    return values


def given(**values: object) -> dict[str, Any]:
    """Those that are not None."""
    return {name: value for name, value in values.items() if value is not None}
