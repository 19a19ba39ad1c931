"""The pixel size that makers of instruments keep in a TIFF's description or their own tags."""

import re
from contextlib import suppress
from typing import Any

import tifffile

from ..units import in_unit

_COARSEST_MICRONS = 1000  # an instrument that was not calibrated says 1 m


def stated_microns(page: tifffile.TiffPage) -> tuple[float, float] | None:
    """The height and width of a pixel in µm, if the maker's metadata has them."""
    with suppress(LookupError, TypeError, ValueError):  # damaged metadata does not spoil the pixels
        *sizes, unit = _stated(page)
        height, width = (in_unit(float(size), unit, "µm") or 0 for size in sizes)
        if min(height, width) > 0 and max(height, width) < _COARSEST_MICRONS:
            return height, width
    return None


def _stated(page: tifffile.TiffPage) -> tuple[Any, ...]:
    """Height, width and unit."""
    if page.is_svs:
        size = re.findall(r"\|\s*MPP = ([0-9.,]+)", page.description)[0].replace(",", ".")
        return size, size, "µm"
    if page.is_metaseries:  # MetaXpress and MetaMorph
        said = dict(
            re.findall(r'id="spatial-calibration-(\w+)"[^>]*value="(.*?)"', page.description)
        )
        return (said["y"], said["x"], said["units"]) if said.get("state") != "off" else ()
    if olympus := page.tags.valueof("OlympusSIS"):
        return olympus["pixelsizey"], olympus["pixelsizex"], "m"
    fei = page.tags.valueof("FEI_HELIOS") or page.tags.valueof("FEI_SFEG")
    return (fei["Scan"]["PixelHeight"], fei["Scan"]["PixelWidth"], "m") if fei else ()
