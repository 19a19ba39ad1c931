"""Reading Leica LIF, with liffile."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from ..raw import RawImage
from ..units import in_unit
from .reading import SeriesKey, choose_series, file_pixels, mapped_chunks, position_name, positions

_DESCRIPTION = "Data/Image/ImageDescription"


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """One image of the project. Each tile of a mosaic that was not merged is a series too."""
    with liffile.LifFile(path) as file:
        found = [
            (number, image, place)
            for number, image in enumerate(file.images)
            if not image.is_flim and image.memory_block.size
            for place in _places(image)
        ]
        given = [position_name(image.path, place) for _, image, place in found]
        index, names = choose_series(given, series)
        number, image, place = found[index]
        letters = _letters(image)
        axes, shape = "".join(letters.values()), [image.sizes[axis] for axis in letters]
        opener = partial(_open, number=number, place=place)
        data = file_pixels(path, opener, shape, image.dtype, mapped_chunks(axes, shape), lazy)
        raw = RawImage(data, axes, rgb="S" in letters, series=index, series_names=names)
        if "C" in letters:
            channels = image.xml_element.iterfind(f"{_DESCRIPTION}/Channels/ChannelDescription")
            stored = sorted(channels, key=lambda channel: int(channel.attrib["BytesInc"]))
            raw.channel_names = [_channel_name(channel) for channel in stored]
        _describe_axes(raw, image, list(letters))
        return raw


def _places(image: Any) -> list[dict[str, int]]:
    try:
        return positions({a: n for a, n in image.sizes.items() if a not in _letters(image)})
    except ValueError:  # a layout that liffile refuses must not hide the other images
        return [{}]


def _letters(image: Any) -> dict[str, str]:
    """Our letter for each of the image's axes that is not split into series.

    The plane that was scanned is Y and X, also where it stands upright, as in an XZY scan.
    """
    channels = next((axis for axis in "SCλΛ" if axis in image.sizes), "C")
    space = [axis for axis in reversed(image.sizes) if axis in "ZYX"]
    letter_of = {"T": "T", channels: "C", **dict(zip(space, "XYZ", strict=False))}
    return {axis: letter_of[axis] for axis in image.sizes if axis in letter_of}


def _channel_name(channel: Any) -> str | None:
    dye = channel.findtext("ChannelProperty[Key='DyeName']/Value")
    return dye.removeprefix("Leica/") if dye else channel.get("LUTName")


def _describe_axes(raw: RawImage, image: Any, stored: list[str]) -> None:
    for number, axis in enumerate("XYZT", 1):
        found = f"{_DESCRIPTION}/Dimensions/DimensionDescription[@DimID='{number}']"
        if axis not in image.coords or not (unit := image.xml_element.find(found).get("Unit")):
            continue
        i, (first, second) = stored.index(axis), image.coords[axis][:2].tolist()
        if axis == "T":
            raw.lengths[i] = (second - first, unit)
        elif microns := in_unit(1, unit, "µm"):
            raw.lengths[i] = (float(f"{abs(second - first) * microns:.10g}"), "µm")
            raw.origins[i] = first * microns * np.sign(second - first).item()


def _open(path: Path, number: int, place: dict[str, int]) -> Any:
    with liffile.LifFile(path) as file:
        image: Any = file.images[number]
        # liffile turns BGR to RGB in place, so it needs a private copy of those pages.
        mapped = image.asarray(mode="c" if "S" in image.sizes else "r", out="memmap")
        mapped = mapped[tuple(place.get(axis, slice(None)) for axis in image.sizes)]
    return nullcontext(lambda box: np.array(mapped[box]))
