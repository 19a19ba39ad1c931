"""What OME-XML says about an image."""

import math
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from ..raw import RawImage
from ..record import find_record
from ..units import in_unit
from . import COMPANION, image_suffix
from .colour import is_split_brightfield, make_rgb
from .reading import check_planes


def parse_images(xml: str | None) -> list[ElementTree.Element]:
    """The Image elements, once it is sure that their planes can be listed."""
    try:
        root = ElementTree.fromstring(xml or "")
    except ElementTree.ParseError:  # tifffile then reads it as a plain TIFF
        return []
    pixels = root.findall("{*}Image/{*}Pixels")
    check_planes(sum(math.prod(int(image.get(f"Size{a}", 1)) for a in "ZCT") for image in pixels))
    for planes in root.iterfind("{*}Image/{*}Pixels/{*}TiffData"):
        check_planes(int(planes.get("PlaneCount", planes.get("NumPlanes", 1))))
    return root.findall("{*}Image")


def open_tiff(path: Path) -> tifffile.TiffFile:
    """A TIFF; or its whole set, if a companion file or another TIFF describes that."""
    if not _is_companion(path):
        tiff = tifffile.TiffFile(path)
        if (holder := _describing_file(path, tiff.ome_metadata)) == path:
            return tiff
        tiff.close()
        path = holder
        if not _is_companion(path):
            return tifffile.TiffFile(path)
    xml = _xml(path)
    if not (names := _plane_files(xml)):
        raise ValueError(f"{path.name} names no TIFF file")
    return tifffile.TiffFile(path.parent / names[0], omexml=xml)


def files_of_set(path: Path) -> set[Path]:
    """The file, and any others that hold its description or its planes."""
    xml = _xml(path)
    holder = _describing_file(path, xml)
    named = (path.parent / name for name in _plane_files(xml if holder == path else _xml(holder)))
    return {path, holder, *(file for file in named if file.is_file())}


def _is_companion(path: Path) -> bool:
    return image_suffix(path) in COMPANION.suffixes


def _xml(path: Path) -> str | None:
    if _is_companion(path):
        return path.read_text("utf-8-sig").strip()
    with tifffile.TiffFile(path) as tiff:
        return tiff.ome_metadata


def _describing_file(path: Path, xml: str | None) -> Path:
    """The file beside it to which a TIFF's XML defers, if that is there; else the TIFF."""
    named = re.search(r"""BinaryOnly[^>]*MetadataFile=(["'])(.+?)\1""", xml or "")
    holder = path.with_name(Path(unescape(named[2])).name) if named else path
    return holder if holder.is_file() else path


def _plane_files(xml: str | None) -> list[str]:
    """The names of the other files that hold planes."""
    if not xml or "FileName" not in xml:
        return []
    root = ElementTree.fromstring(xml)
    files = root.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID[@FileName]")
    names = (file.attrib["FileName"] for file in files if file.text != root.get("UUID"))
    return list(dict.fromkeys(names))


def describe(raw: RawImage, image: ElementTree.Element) -> None:
    """Fill in channel names, pixel size, origin, time step, colour and our record."""
    pixels = image.findall("{*}Pixels")[0]
    channels = pixels.findall("{*}Channel")
    raw.channel_names = [channel.get("Name") or channel.get("Fluor") for channel in channels]
    raw.record = find_record(image.findtext("{*}Description"))
    planes = (plane.attrib for plane in pixels.iterfind("{*}Plane"))
    frames = {
        int(p.get("TheT", 0)): p for p in planes if p.get("TheZ", "0") == p.get("TheC", "0") == "0"
    }
    first, last = frames.get(0, {}), frames.get(max(frames, default=0), {})
    if "T" in raw.axes and first is not last and "DeltaT" in first and "DeltaT" in last:
        step = (float(last["DeltaT"]) - float(first["DeltaT"])) / max(frames)
        raw.lengths[raw.axes.index("T")] = (step, last.get("DeltaTUnit", "s"))
    for i, axis in enumerate(raw.axes):
        name, default = ("TimeIncrement", "s") if axis == "T" else (f"PhysicalSize{axis}", "µm")
        if size := float(pixels.get(name) or 0):
            unit = pixels.get(f"{name}Unit", default)
            raw.lengths[i] = (size, unit)
            place = float(first.get(f"Position{axis}") or 0)
            if origin := in_unit(place, first.get(f"Position{axis}Unit"), unit):
                raw.origins[i] = origin
    tints = [_tint(channel.get("Color", "")) for channel in channels]
    if not raw.rgb and is_split_brightfield(raw, tints):
        make_rgb(raw)


def _tint(colour: str) -> str:
    """RRGGBB, from RGBA as a signed number."""
    return f"{int(colour) % 2**32:08x}"[:6] if re.fullmatch(r"-?\d+", colour) else ""
