"""Reading OME-Zarr 0.4 and 0.5, and bare zarr arrays."""

import itertools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..axes import LETTER_OF_NAME
from ..formats import image_stem, is_system_file, is_zarr
from ..raw import UNKNOWN, RawImage
from ..record import find_record
from . import ome_xml
from .colour import has_three_bytes, is_split_brightfield, make_rgb
from .series import SeriesKey, choose_series, is_side_picture

_LETTER_OF_TYPE = {"time": "T", "channel": "C"}


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """One image, as read-only zarr arrays."""
    if not is_zarr(path):
        raise ValueError("it is a folder with no zarr metadata")
    path = path.absolute()
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        choose_series([None], series)
        names: Any = getattr(node.metadata, "dimension_names", None)
        names = names or node.attrs.get("_ARRAY_DIMENSIONS") or [None] * node.ndim
        return RawImage(node, _letters([{"name": name} for name in names]))
    if not (images := _images(path)):
        raise ValueError(
            "it is a zarr group with no OME image; give the path of an image inside it "
            f"(it holds {', '.join(sorted(node.keys())[:8]) or 'nothing'})"
        )
    index, names = choose_series(list(images.values()), series)
    raw = _read_image(zarr.open_group(path, path=list(images)[index], mode="r"))
    raw.series, raw.series_names = index, names
    return raw


def plate_positions(path: Path) -> list[tuple[str, str, str]]:
    """For each image of a plate, a well or a well's field: its plate, well and field. Else none."""
    positions = []
    for image in ((path / inner).resolve() for inner in _images(path)):
        well, row = image.parent, image.parent.parent
        if "well" not in ome_attributes(well):
            return []
        positions.append((image_stem(row.parent), row.name + well.name, image.name))
    return positions


def source_files(path: Path) -> list[Path]:
    """Every file of the store but those in its images' groups of labels, which are results."""
    found = []
    for folder, subfolders, files in os.walk(path):
        if "labels" in subfolders and "multiscales" in ome_attributes(Path(folder)):
            subfolders.remove("labels")
        found += [Path(folder, name) for name in files if not is_system_file(name)]
    return found


def ome_attributes(folder: Path) -> dict[str, Any]:
    """A group's OME metadata, or nothing. Opening each well with zarr would be too slow."""
    attributes = {}
    if (folder / "zarr.json").is_file():
        attributes = json.loads((folder / "zarr.json").read_bytes()).get("attributes", {})
    elif (folder / ".zattrs").is_file():
        attributes = json.loads((folder / ".zattrs").read_bytes())
    return attributes.get("ome", attributes)  # 0.5 moved everything under this key


def _images(folder: Path) -> dict[str, str | None]:
    """The names of the images at or under this group, by their paths from it."""
    ome = ome_attributes(folder)
    if "multiscales" in ome:
        return {"": None}
    if "plate" in ome:
        wells = [well["path"] for well in ome["plate"]["wells"]]
        return {
            f"{well}/{field['path']}": f"{well.replace('/', '')}_{field['path']}"
            for well in wells
            for field in ome_attributes(folder / well).get("well", {}).get("images", ())
        }
    if "well" in ome:
        return {field["path"]: field["path"] for field in ome["well"]["images"]}
    if "bioformats2raw.layout" not in ome:
        return {name: name for name in ome.get("labels", ())}
    numbered = itertools.takewhile(lambda name: is_zarr(folder / name), map(str, itertools.count()))
    paths = ome_attributes(folder / "OME").get("series") or list(numbered)
    xml = folder / "OME" / "METADATA.ome.xml"
    described = ome_xml.parse_images(xml.read_text("utf-8") if xml.is_file() else None)
    names = itertools.chain((image.get("Name") for image in described), itertools.repeat(None))
    return {p: name for p, name in zip(paths, names, strict=False) if not is_side_picture(name)}


def _read_image(group: Any) -> RawImage:
    attributes = group.attrs.asdict()
    ome = attributes.get("ome", attributes)
    pyramid = ome["multiscales"][0]
    finest, *coarser = pyramid["datasets"]
    axes, letters = pyramid_axes(pyramid)
    raw = RawImage(group[finest["path"]], letters, rgb=False)
    if len(axes) != raw.data.ndim:
        raise ValueError(f"it names {len(axes)} axes for an array of shape {raw.data.shape}")
    raw.levels = [group[level["path"]] for level in coarser if level["path"] in group]
    channels = ome.get("omero", {}).get("channels", ())
    raw.channel_names = [channel.get("label") for channel in channels]
    raw.record, raw.is_labels = find_record(attributes), "image-label" in ome
    scale, shift = _transform(pyramid, finest, len(axes))
    for i, letter in enumerate(letters):
        unit = axes[i].get("unit")
        if letter != "C" and (letter != "T" or unit or scale[i] != 1):
            raw.lengths[i] = (scale[i], unit)
        if letter != "C" and shift[i]:
            raw.origins[i] = shift[i]
    names = [str(name).lower() for name in raw.channel_names]
    tints = [str(channel.get("color")).lstrip("#") for channel in channels]
    is_named = has_three_bytes(raw) and names in (["r", "g", "b"], ["red", "green", "blue"])
    if is_named or is_split_brightfield(raw, tints):
        make_rgb(raw)
    z, x = raw.axes.find("Z"), raw.axes.find("X")
    if min(z, x) >= 0 and raw.data.shape[z] == 1 and not raw.lengths[z][1]:
        raw.lengths[z] = raw.lengths[x]  # a padding axis must not void the pixel size
    return raw


def pyramid_axes(pyramid: Any) -> tuple[list[dict[str, Any]], str]:
    """The axes as listed, and our letters for them."""
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    return axes, _letters(axes)


def _transform(pyramid: Any, level: Any, ndim: int) -> tuple[list[float], list[float]]:
    """The scale and translation of a level: its own, and then the pyramid's."""
    scale, shift = np.ones(ndim), np.zeros(ndim)
    for holder in (level, pyramid):
        for step in holder.get("coordinateTransformations", ()):
            if step["type"] == "scale":
                scale, shift = scale * step["scale"], shift * step["scale"]
            elif step["type"] == "translation":
                shift = shift + step["translation"]
    return scale.tolist(), shift.tolist()


def _letters(axes: list[dict[str, Any]]) -> str:
    letters = [
        _LETTER_OF_TYPE.get(axis.get("type", ""))
        or LETTER_OF_NAME.get(str(axis["name"]).lower(), UNKNOWN)
        for axis in axes
    ]
    space = [i for i, axis in enumerate(axes) if axis.get("type") == "space"]
    if len(space) in (2, 3) and {letters[i] for i in space} != set("ZYX"[-len(space) :]):
        for i, letter in zip(space, "ZYX"[-len(space) :], strict=True):
            letters[i] = letter
    return "".join(letters)
