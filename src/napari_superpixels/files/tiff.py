"""Reading TIFF: plain, ImageJ and OME."""

import math
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from .image_file import Stored
from .record import find_record
from .tiff_damage import check_whole
from .tiff_pixels import Colours, LazyTiff
from .units import Length, unit_symbol

LAZY_ABOVE_BYTES = 2**30

# Programs stamp 72 to 1200 dots an inch on any picture; only finer values describe a specimen.
_PRINT_PIXEL_MICRONS = 20
_MICRONS = {
    RESUNIT.INCH: 25400,
    RESUNIT.CENTIMETER: 10000,
    RESUNIT.MILLIMETER: 1000,
    RESUNIT.MICROMETER: 1,
}


def read_tiff(path: Path, lazy: bool | None) -> Stored:
    """The first image in stored order: like napari, this ignores the orientation tag."""
    with tifffile.TiffFile(path) as tiff:
        check_whole(tiff)
        series = tiff.series[0]
        if (alike := sum(other.shape == series.shape for other in tiff.series)) > 1:
            warnings.warn(
                f"{path} holds {alike} separate images; as in napari, only the first is read",
                stacklevel=4,
            )
        colours = _colours(tiff, series)
        if lazy is None:
            lazy = series.nbytes > LAZY_ABOVE_BYTES
        data = LazyTiff(path, series, colours) if lazy else colours(series.asarray())
        axes = series.axes.replace("S", "")
        axes += "C" * (data.ndim - len(axes))
        stored = Stored(data, axes, rgb=_is_rgb(tiff, series, colours))
        if series.kind == "ome":
            lengths = _read_ome(tiff.ome_metadata or "", stored)
        elif tiff.is_imagej:
            lengths = _read_imagej(tiff, stored)
        else:
            lengths = _read_resolution(series.keyframe)
        stored.lengths = {i: lengths[axis] for i, axis in enumerate(axes) if axis in lengths}
        if "Q" in axes and colours.sample_axis is None:
            stored.rgb = stored.rgb or None  # a bare array, which says no more than a .npy file
        return stored


def _colours(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> Colours:
    page = series.keyframe
    if "S" in series.axes:
        cmyk = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4
        return Colours(series.axes.index("S"), cmyk=cmyk)
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return Colours()
    palette = page.colormap.T
    palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    # Microscopy programs store a display ramp as a palette; the indices are the measurement.
    # Two jumps allow for ramps that mark under- and overexposure.
    jumps = np.count_nonzero(np.abs(np.diff(palette.astype(int), axis=0)).max(axis=1) > 32)
    if "C" in series.axes or ((tiff.is_imagej or tiff.is_ome) and jumps <= 2):
        return Colours()
    return Colours(palette=palette)


def _is_rgb(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, colours: Colours) -> bool:
    if colours.palette is not None or colours.cmyk:
        return True
    if (tiff.imagej_metadata or {}).get("channels", 1) > 1 and "C" not in series.axes:
        return False  # ImageJ tags a composite of three 16-bit stains as RGB
    page = series.keyframe
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb


def _read_ome(xml: str, stored: Stored) -> dict[str, Length]:
    image = ElementTree.fromstring(xml).findall("{*}Image")[0]
    pixels = image.findall("{*}Pixels")[0]
    stored.channel_names = [channel.get("Name") for channel in pixels.findall("{*}Channel")]
    stored.record = find_record(image.findtext("{*}Description"))
    return {
        axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }


def _read_imagej(tiff: tifffile.TiffFile, stored: Stored) -> dict[str, Length]:
    metadata = tiff.imagej_metadata or {}
    if isinstance(labels := metadata.get("Labels"), list) and stored.axes == "CYX":
        stored.channel_names = [label.partition("\n")[0] for label in labels]
    unit = metadata.get("unit")
    width, height = _pixel_size(tiff.pages.first)
    # ImageJ leaves out a slice spacing of 1. Beside inches, that is a print size and no depth.
    implied = 1 if unit_symbol(unit) == "µm" and "Z" in stored.axes else None
    depth = metadata.get("spacing", implied)
    slices = (abs(depth) if depth else None, metadata.get("zunit", unit))
    return {
        "X": (width, unit),
        "Y": (height, metadata.get("yunit", unit)),
        **dict.fromkeys("ZIT", slices),  # for stacks that the caller says are Z after all
    }


def _read_resolution(page: tifffile.TiffPage) -> dict[str, Length]:
    width, height = _pixel_size(page)
    microns = _MICRONS.get(page.tags.valueof("ResolutionUnit", RESUNIT.INCH))
    if width and height and microns and width * microns < _PRINT_PIXEL_MICRONS:
        return {"X": (width * microns, "µm"), "Y": (height * microns, "µm")}
    if width and height and not math.isclose(width, height, rel_tol=0.01):
        return {"X": (1, None), "Y": (height / width, None)}
    return {}


def _pixel_size(page: tifffile.TiffPage) -> tuple[float | None, ...]:
    fractions = (page.tags.valueof(name, (1, 1)) for name in ("XResolution", "YResolution"))
    return tuple(length / pixels if pixels else None for pixels, length in fractions)
