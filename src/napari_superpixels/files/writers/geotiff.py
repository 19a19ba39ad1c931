"""Carrying a GeoTIFF's place on the map over to its labels."""

from typing import Any

import numpy as np
import tifffile

from ..formats import TIFF
from ..readers.geotiff import KEY_TAGS, MATRIX, SCALE, TIEPOINTS, centre_of_first_pixel, is_placed
from .placement import Metadata, place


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
