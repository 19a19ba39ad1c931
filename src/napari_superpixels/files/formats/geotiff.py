"""What GeoTIFF's and GDAL's tags say about an image, and the tags that place its labels alike."""

import math
from contextlib import suppress
from functools import partial
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..raw import RawImage
from . import TIFF
from .reading import converted
from .writing import Metadata, place

SCALE, TIEPOINTS, MATRIX = 33550, 33922, 34264
KEY_TAGS = (34735, 34736, 34737)

_UNITS = {9001: "m", 9002: "ft", 9003: "US survey foot", 9036: "km"}  # by EPSG code
# The long runs of EPSG's projected systems that are all in metres, as of its version 12.
_IN_METRES = """
    2000-2065 2067-2135 2137-2154 2161-2193 2205-2221 2290-2313 2315-2866 2931-2963 2969-2991
    2995-3079 3103-3138 3141-3166 3168-3358 3367-3403 3460-3478 3701-3727 3761-3989 3993-4096
    4462-5469 5479-5583 5659-6125 6204-6387 6634-6784 7074-7118 7374-7586 7692-8032 8677-9741
    9761-10480 10626-10899 10917-10979 11012-20049 20064-22293 22307-23240 23433-24048 24600-26722
    26814-26846 26891-27260 27391-29333 29873-30179 30339-32000 32100-32161 32180-32663 32700-32766
"""
_GEOGRAPHIC = 2
_PIXEL_IS_POINT = 2


def is_placed(page: Any) -> bool:
    """Whether the page is tied to a map."""
    return TIEPOINTS in page.tags or MATRIX in page.tags


def centre_of_first_pixel(page: Any) -> float:
    """The first pixel's centre along both axes, in the raster coordinates that the tags use."""
    return 0.0 if (page.geotiff_tags or {}).get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT else 0.5


def nodata(page: tifffile.TiffPage) -> float | None:
    """The stored value that marks a missing pixel."""
    with suppress(ValueError):
        return float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    return None


def describe_bands(raw: RawImage, page: tifffile.TiffPage) -> None:
    """Name the bands, and apply their scale and offset."""
    try:
        items = ElementTree.fromstring(page.tags.valueof("GDAL_METADATA", ""))
    except ElementTree.ParseError:
        return
    texts = {(item.get("role"), item.get("sample")): item.text for item in items}
    bands = [str(band) for band in range(page.samplesperpixel)]
    if any(names := [texts.get(("description", band)) for band in bands]):
        raw.channel_names = names
    slope = np.array([float(texts.get(("scale", band)) or 1) for band in bands])
    intercept = np.array([float(texts.get(("offset", band)) or 0) for band in bands])
    if not raw.rgb and (intercept.any() or (slope != 1).any()):
        scale = partial(_scale, slope=slope, intercept=intercept, missing=raw.nodata)
        raw.samples = raw.data if raw.samples is None else raw.samples
        raw.data, *raw.levels = (
            converted(level, scale, whole=len(bands) > 1) for level in (raw.data, *raw.levels)
        )
        raw.nodata = None if raw.nodata is None else math.nan


def _scale(block: np.ndarray, slope: Any, intercept: Any, missing: float | None) -> np.ndarray:
    values = np.where(block == missing, np.nan, block * slope + intercept)
    return values.astype(np.result_type(block.dtype, np.float32))


def describe_place(raw: RawImage, page: Any) -> None:
    """Fill in pixel size and origin. Rows run south, so Y is minus the northing."""
    if MATRIX in page.tags:
        matrix = np.reshape(page.tags.valueof(MATRIX), (4, 4))
        steps, corner = matrix[:2, :2], matrix[:2, 3]
    elif SCALE in page.tags:
        steps = np.diag(np.multiply(page.tags.valueof(SCALE)[:2], (1, -1)))
        tie = np.ravel(page.tags.valueof(TIEPOINTS))
        corner = tie[3:5] - steps @ tie[:2]
    else:  # only scattered control points
        return
    keys = page.geotiff_tags or {}
    unit = _unit(keys)
    centre = corner + steps.sum(axis=1) * centre_of_first_pixel(page)
    for axis, step in zip("XY", steps.T, strict=True):
        if axis in raw.axes and (size := math.hypot(*step)):
            i = raw.axes.index(axis)
            raw.lengths[i], raw.origins[i] = (size, unit), float(step @ centre / size)


def _unit(keys: dict[str, Any]) -> str | None:
    """The unit of the map: as stated, or else as the code of its projection implies."""
    if keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC:
        return "degree"
    if "ProjLinearUnitsGeoKey" in keys:
        return _UNITS.get(keys["ProjLinearUnitsGeoKey"])
    code = keys.get("ProjectedCSTypeGeoKey", 0)
    runs = (map(int, run.split("-")) for run in _IN_METRES.split())
    return "m" if any(first <= code <= last for first, last in runs) else None


def map_tags(shape: tuple[int, ...], metadata: Metadata) -> list[tuple[Any, ...]]:
    """tifffile's `extratags`; none unless the image is a GeoTIFF."""
    if not ((image := metadata.image_of(TIFF)) and image.path):
        return []
    with tifffile.TiffFile(image.path) as tiff:
        page = tiff.pages.first
        if not is_placed(page):
            return []
        keys = [page.tags[code].astuple() for code in KEY_TAGS if code in page.tags]
        given = {c: np.array(page.tags.valueof(c), float) for c in (SCALE, TIEPOINTS, MATRIX)}
        given = {code: values for code, values in given.items() if code in page.tags}
        centre = centre_of_first_pixel(page)
    placed = place(shape, metadata, image)
    strides, offsets = np.transpose([placed["X"], placed["Y"]])
    zero = offsets + centre * (1 - strides)  # the labels' (0, 0), in the image's coordinates
    if SCALE in given:
        given[SCALE][:2] *= strides
    if TIEPOINTS in given:
        ties = given[TIEPOINTS].reshape(-1, 6)
        ties[:, :2] = (ties[:, :2] - zero) / strides
    if MATRIX in given:
        matrix = given[MATRIX].reshape(4, 4)
        matrix[:, 3] += matrix[:, :2] @ zero
        matrix[:, :2] *= strides
    places = [(code, "d", v.size, v.ravel().tolist(), False) for code, v in given.items()]
    return [*places, *((*key[:4], False) for key in keys)]
