"""TIFF. Plain, ImageJ, OME, GeoTIFF and whole slides are read; labels are written as OME-TIFF."""

import json
import math
import re
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from ...core.progress import Progress
from ..axes import LETTERS
from ..raw import UNKNOWN, RawImage
from ..record import KEY
from ..units import UNITS, in_unit
from . import geotiff, imagej, ome_xml
from .colour import cmyk_to_rgb, grey_palette, is_ramp
from .reading import (
    SeriesKey,
    choose_series,
    converted,
    is_side_picture,
    looked_up,
    moved_last,
    position_name,
    positions,
)
from .tiff_pixels import POSITIONS, check_pages, check_series, tiff_samples
from .writing import TILE, Metadata, id_dtype, in_file_order, staged

# Programs stamp 72 to 1200 dots an inch on any picture; only finer values describe a specimen.
_PRINT_PIXEL_MICRONS = 20
_NDPI_MAGNIFICATION = 65421  # a tag; negative for a photograph or a map of the slide
_MICRONS = {
    RESUNIT.INCH: 25400,
    RESUNIT.CENTIMETER: 10000,
    RESUNIT.MILLIMETER: 1000,
    RESUNIT.MICROMETER: 1,
}

_COARSEST_MICRONS = 1000  # an instrument that was not calibrated says 1 m

_TILED_ABOVE_PIXELS = 4096**2  # smaller planes go in strips, which more programs read
_BIGTIFF_ABOVE_BYTES = 2**31


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """One image in stored order: like napari, this ignores the orientation tag."""
    with ome_xml.open_tiff(path) as tiff:
        check_pages(tiff)
        described = ome_xml.parse_images(tiff.ome_metadata)
        found = [(i, place) for i in _specimens(tiff) for place in _places(tiff.series[i])]
        given = [position_name(tiff.series[i].name, place) for i, place in found]
        chosen, names = choose_series(given, series)
        index, place = found[chosen]
        image = tiff.series[index]
        check_series(tiff, image)
        raw = RawImage(None, series=chosen, series_names=names, palette=_palette(image.keyframe))
        samples = tiff_samples(path, tiff, index, 0, place, lazy)
        raw.data = _pixels(tiff, image, samples, raw.palette)
        raw.levels = [
            _pixels(tiff, level, tiff_samples(path, tiff, index, i, place, True), raw.palette)
            for i, level in enumerate(image.levels)
            if i and (level.axes, level.dtype) == (image.axes, image.dtype)
        ]
        if raw.data is not samples or raw.palette is not None:
            raw.samples = samples
        raw.axes = _axes(image, raw.data.ndim)
        raw.rgb = _is_rgb(tiff, image, raw.palette)
        raw.alpha = _has_alpha(image.keyframe)
        if _shows_palette(image, raw.palette):
            raw.alpha = raw.data.shape[-1] == 4
        else:
            raw.nodata = geotiff.nodata(image.keyframe)
        for i, other in enumerate(tiff.series):
            if i != index and _is_mask_of(image, other):
                stored_mask = tiff_samples(path, tiff, i, 0, {}, lazy)
                raw.mask = converted(stored_mask, partial(np.not_equal, 0))
        geotiff.describe_bands(raw, image.keyframe)
        if image.kind == "ome":
            ome_xml.describe(raw, _ome_image(tiff, index, described))
        elif tiff.is_imagej:
            imagej.describe(raw, tiff.imagej_metadata or {}, _pixel_size(image.keyframe))
        elif not geotiff.is_placed(image.keyframe):
            _describe_resolution(raw, image.keyframe)
        if geotiff.is_placed(image.keyframe):
            geotiff.describe_place(raw, image.keyframe)
        return raw


def source_files(path: Path) -> set[Path]:
    """All the files of an OME-TIFF set."""
    try:
        return ome_xml.files_of_set(path)
    except Exception:  # reading it will say what is wrong
        return {path}


def _specimens(tiff: tifffile.TiffFile) -> list[int]:
    """The series that are neither masks, previews nor photographs of a slide; at least one."""
    deep = {
        (x.keyframe.imagelength, x.keyframe.imagewidth) for x in tiff.series if x.dtype.itemsize > 1
    }

    def is_specimen(series: tifffile.TiffPageSeries) -> bool:
        page = series.keyframe
        if series.kind in ("svs", "ndpi"):
            return page.tags.valueof(_NDPI_MAGNIFICATION, -1) > 0
        photograph = series.dtype == np.uint8 and series.axes.replace("S", "") == "YX"
        # A JPEG beside deeper data of its proportions is there for programs that cannot show those.
        is_preview = page.compression == COMPRESSION.JPEG and any(
            width >= page.imagewidth
            and abs(height * page.imagewidth / width - page.imagelength) <= 1
            for height, width in deep
        )
        is_aside = photograph and (is_preview or is_side_picture(series.name))
        return not (page.is_reduced or page.is_mask or is_aside)

    return [i for i, series in enumerate(tiff.series) if is_specimen(series)] or [0]


def _places(series: tifffile.TiffPageSeries) -> list[dict[str, int]]:
    sizes = zip(series.axes, series.shape, strict=True)
    return positions({axis: length for axis, length in sizes if axis in POSITIONS})


def _is_mask_of(image: tifffile.TiffPageSeries, other: tifffile.TiffPageSeries) -> bool:
    sides = tuple(n for axis, n in zip(image.axes, image.shape, strict=True) if axis != "S")
    return other.keyframe.is_mask and other.shape == sides


def _has_alpha(page: tifffile.TiffPage) -> bool:
    """Whether the last band is surely alpha. A fourth beside RGB is tagged so even if it is not."""
    is_tagged = bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
    is_rgba = page.photometric != PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 4
    return is_tagged and not is_rgba and not _is_cmyk(page)


def _ome_image(tiff: tifffile.TiffFile, index: int, described: list[Any]) -> Any:
    """The XML of a series. It is found by name, as tifffile skips images that have no pixels."""
    name = tiff.series[index].name
    earlier = sum(series.name == name for series in tiff.series[:index])
    named = [image for image in described if image.get("Name", "") == name]
    return named[earlier] if earlier < len(named) else described[index]


def _stored_axes(series: tifffile.TiffPageSeries) -> list[str]:
    return [axis for axis in series.axes if axis not in POSITIONS]


def _axes(series: tifffile.TiffPageSeries, ndim: int) -> str:
    if series.axes.endswith("QYX") and series.kind == "shaped" and series.shape[-1] <= 4:
        return UNKNOWN * ndim  # a bare array, whose last axis may well be channels
    axes = "".join(a if a in LETTERS else UNKNOWN for a in _stored_axes(series) if a != "S")
    return axes.ljust(ndim, "C")


def _palette(page: tifffile.TiffPage) -> np.ndarray | None:
    if page.samplesperpixel > 1 or page.dtype is None or page.dtype.kind not in "bu":
        return None
    if page.photometric == PHOTOMETRIC.MINISWHITE and page.bitspersample <= 16:
        # tifffile takes a missing tag for white-is-zero
        return grey_palette(page.bitspersample, inverted=True) if 262 in page.tags else None
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours: np.ndarray = page.colormap.T
    colours = colours >> 8 if colours.max() > 255 else colours
    opaque = np.arange(len(colours)) != geotiff.nodata(page)
    return np.column_stack([colours, 255 * opaque]).astype(np.uint8)


def _shows_palette(series: tifffile.TiffPageSeries, palette: np.ndarray | None) -> bool:
    """Whether the palette's colours are the image, and not the values that index them."""
    if palette is None or series.keyframe.photometric != PHOTOMETRIC.PALETTE or "C" in series.axes:
        return False
    return not is_ramp(palette)


def _is_cmyk(page: tifffile.TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4


def _pixels(
    tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, samples: Any, palette: Any
) -> Any:
    """True values, with any colours in the last axis."""
    if _shows_palette(series, palette):
        return looked_up(samples, palette[:, :3] if palette[:, 3].all() else palette)
    if "S" in series.axes:
        samples = moved_last(samples, _stored_axes(series).index("S"))
    if _is_cmyk(series.keyframe):
        return converted(samples, cmyk_to_rgb, whole=1)
    return imagej.calibrated(samples, tiff.imagej_metadata or {})


def _is_rgb(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, palette: Any) -> bool:
    page = series.keyframe
    if _shows_palette(series, palette) or _is_cmyk(page):
        return True
    if (tiff.imagej_metadata or {}).get("channels", 1) > 1 and "C" not in series.axes:
        return False  # ImageJ tags a composite of three 16-bit stains as RGB
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb


def _describe_resolution(raw: RawImage, page: tifffile.TiffPage) -> None:
    width, height = _pixel_size(page)
    microns = _MICRONS.get(page.tags.valueof("ResolutionUnit", RESUNIT.INCH))
    if not ("X" in raw.axes and "Y" in raw.axes):
        return
    y, x = raw.axes.index("Y"), raw.axes.index("X")
    if stated := _vendor_microns(page):
        raw.lengths = {y: (stated[0], "µm"), x: (stated[1], "µm")}
    elif not (width and height):
        return
    elif microns and width * microns < _PRINT_PIXEL_MICRONS:
        raw.lengths = {y: (height * microns, "µm"), x: (width * microns, "µm")}
    elif not math.isclose(width, height, rel_tol=0.01):
        raw.lengths = {y: (height / width, None), x: (1, None)}


def _pixel_size(page: tifffile.TiffPage) -> tuple[float | None, ...]:
    fractions = (page.tags.valueof(name, (1, 1)) for name in ("XResolution", "YResolution"))
    return tuple(length / pixels if pixels else None for pixels, length in fractions)


def _vendor_microns(page: tifffile.TiffPage) -> tuple[float, float] | None:
    """The height and width of a pixel in µm, if the maker's metadata has them."""
    with suppress(LookupError, TypeError, ValueError):  # damaged metadata does not spoil the pixels
        *sizes, unit = _vendor_pixel_size(page)
        height, width = (in_unit(float(size), unit, "µm") or 0 for size in sizes)
        if min(height, width) > 0 and max(height, width) < _COARSEST_MICRONS:
            return height, width
    return None


def _vendor_pixel_size(page: tifffile.TiffPage) -> tuple[Any, ...]:
    """Height, width and unit."""
    if page.is_svs:
        size = re.findall(r"\|\s*MPP = ([0-9.,]+)", page.description)[0].replace(",", ".")
        return size, size, "µm"
    if page.is_metaseries:  # MetaXpress and MetaMorph
        pattern = r'id="spatial-calibration-(\w+)"[^>]*value="(.*?)"'
        tags = dict(re.findall(pattern, page.description))
        return (tags["y"], tags["x"], tags["units"]) if tags.get("state") != "off" else ()
    if olympus := page.tags.valueof("OlympusSIS"):
        return olympus["pixelsizey"], olympus["pixelsizex"], "m"
    fei = page.tags.valueof("FEI_HELIOS") or page.tags.valueof("FEI_SFEG")
    return (fei["Scan"]["PixelHeight"], fei["Scan"]["PixelWidth"], "m") if fei else ()


def write(path: Path, labels: Any, metadata: Metadata, progress: Progress) -> None:
    dtype = id_dtype(np.dtype(labels.dtype), np.uint32)  # OME-TIFF has no 64-bit integers
    georeference = geotiff.map_tags(tuple(labels.shape), metadata)
    labels, progress = staged(labels, path, metadata.axes, dtype, progress)
    tiled = math.prod(labels.shape[-2:]) > _TILED_ABOVE_PIXELS
    pieces = in_file_order(labels, dtype, (TILE, TILE) if tiled else labels.shape[-2:], progress)
    tifffile.imwrite(
        path,
        (piece for _, piece in pieces),
        shape=labels.shape,
        dtype=dtype,
        bigtiff=math.prod(labels.shape) * dtype.itemsize > _BIGTIFF_ABOVE_BYTES,
        ome=True,
        metadata=_ome(metadata, labels.shape),
        photometric="minisblack",
        compression="zlib",
        tile=(TILE, TILE) if tiled else None,
        extratags=georeference,
        buffersize=2**26,
        **_resolution(metadata),
    )


def _resolution(metadata: Metadata) -> dict[str, Any]:
    """The plain TIFF tags, for programs that do not read OME metadata."""
    if metadata.unit not in UNITS:
        return {}
    per_centimetre = [0.01 / (metadata.sizes[axis] * UNITS[metadata.unit][1]) for axis in "XY"]
    if max(per_centimetre) >= 2**32:
        return {}
    return {"resolution": tuple(per_centimetre), "resolutionunit": "centimeter"}


def _ome(metadata: Metadata, shape: tuple[int, ...]) -> dict[str, Any]:
    ome: dict[str, Any] = {"axes": metadata.axes, "Description": json.dumps({KEY: metadata.record})}
    # Not a random one, so that runs give the same bytes.
    ome["UUID"] = str(uuid.uuid5(uuid.NAMESPACE_OID, ome["Description"]))
    unit = metadata.unit if metadata.unit in UNITS else "pixel"
    for axis, size in metadata.sizes.items():
        ome |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    if metadata.time_step and metadata.time_step[1]:  # OME-TIFF would take no unit for seconds
        ome["TimeIncrement"], ome["TimeIncrementUnit"] = metadata.time_step
    if any(metadata.origins.values()):
        first: dict[str, Any] = {}
        for axis, origin in metadata.origins.items():
            first |= {f"Position{axis}": origin, f"Position{axis}Unit": unit}
        ome["Plane"] = [dict(first) for _ in range(math.prod(shape[:-2]))]
        for i, plane in enumerate(ome["Plane"] if "Z" in metadata.axes else ()):
            plane["PositionZ"] += i % shape[-3] * metadata.sizes["Z"]
    return ome
