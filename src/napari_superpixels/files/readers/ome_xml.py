"""What OME-XML says about an image."""

import math
from xml.etree import ElementTree

from ..raw import RawImage
from ..record import find_record
from ..units import in_unit
from .pixels import check_planes


def parse_images(xml: str | None) -> list[ElementTree.Element]:
    """The Image elements, once it is sure that their planes can be listed."""
    try:
        root = ElementTree.fromstring(xml or "")
    except ElementTree.ParseError:  # tifffile then reads it as a plain TIFF
        return []
    pixels = root.findall("{*}Image/{*}Pixels")
    check_planes(sum(math.prod(int(each.get(f"Size{a}", 1)) for a in "ZCT") for each in pixels))
    for planes in root.iterfind("{*}Image/{*}Pixels/{*}TiffData"):
        check_planes(int(planes.get("PlaneCount", planes.get("NumPlanes", 1))))
    return root.findall("{*}Image")


def file_names(xml: str | None) -> set[str]:
    """The names of the other files that hold planes."""
    if not xml or "FileName" not in xml:
        return set()
    root = ElementTree.fromstring(xml)
    files = root.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID[@FileName]")
    return {each.attrib["FileName"] for each in files if each.text != root.get("UUID")}


def describe(raw: RawImage, image: ElementTree.Element) -> None:
    """Fill in channel names, pixel size, origin, time step and our record."""
    pixels = image.findall("{*}Pixels")[0]
    raw.channel_names = [
        channel.get("Name") or channel.get("Fluor") for channel in pixels.findall("{*}Channel")
    ]
    raw.record = find_record(image.findtext("{*}Description"))
    planes = (each.attrib for each in pixels.iterfind("{*}Plane"))
    first = next((p for p in planes if all(p.get(f"The{a}", "0") == "0" for a in "ZCT")), {})
    for i, axis in enumerate(raw.axes):
        name, default = ("TimeIncrement", "s") if axis == "T" else (f"PhysicalSize{axis}", "µm")
        if size := float(pixels.get(name) or 0):
            unit = pixels.get(f"{name}Unit", default)
            raw.lengths[i] = (size, unit)
            place = float(first.get(f"Position{axis}") or 0)
            if origin := in_unit(place, first.get(f"Position{axis}Unit"), unit):
                raw.origins[i] = origin
