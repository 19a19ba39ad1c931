"""OME-Zarr 0.4 and 0.5, and bare zarr arrays.

Labels are written with a pyramid: alone, or in the group `labels` of their image.
"""

import itertools
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr

from ...core.progress import Progress
from ..atomic import StrPath
from ..axes import LETTER_OF_NAME
from ..raw import UNKNOWN, RawImage
from ..record import KEY, find_record
from ..units import TIME_UNITS, UNITS
from . import ZARR, image_stem, image_suffix, is_system_file, is_zarr, ome_xml
from .colour import has_three_bytes, is_split_brightfield, make_rgb
from .reading import SeriesKey, choose_series, is_side_picture
from .writing import FrameStream, Metadata, PyramidLevel, Sampling, id_dtype, place, store_labels

_LETTER_OF_TYPE = {"time": "T", "channel": "C"}

_PLANE_CHUNK = {"Y": 1024, "X": 1024}
_VOLUME_CHUNK = {"Z": 32, "Y": 512, "X": 512}
_COARSEST_SIDE = 1024
_COARSEST_VOXELS = 2**27  # napari shows the coarsest level whole in 3-D

_Axis = tuple[dict[str, str], float, float]  # as OME-Zarr lists it, with its scale and translation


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


def write(
    path: Path, labels: Any, metadata: Metadata, progress: Progress, image: RawImage | None = None
) -> None:
    """Write OME-Zarr 0.5; or for the group of labels of `image`, its version, axes and levels."""
    shape, folder = tuple(labels.shape), image and image.path
    if image and folder:
        axes = _axes_of(image, folder, shape, metadata)
        levels = _levels_of(image, shape, metadata)
    else:
        axes, levels = _plain_axes(metadata), _plain_levels(shape, metadata.axes)
    zarr_format = zarr_format_of(folder) if folder else 3
    layout: dict[str, Any] = {"dimension_names": [axis["name"] for axis, _, _ in axes]}
    if zarr_format == 2:
        keys = {"name": "v2", "separator": "/"}
        layout = {"zarr_format": 2, "chunk_key_encoding": keys, "compressors": "auto"}
    # The axes that do not come one by one.
    whole = metadata.axes[1:] if isinstance(labels, FrameStream) else metadata.axes
    sides = _VOLUME_CHUNK if "Z" in whole and shape[-3] > 1 else _PLANE_CHUNK
    dtype = id_dtype(np.dtype(labels.dtype), np.uint64)
    store_labels(labels, path, metadata.axes, dtype, sides, progress, levels[1:], **layout)
    pyramid = _pyramid(path.name if image else "superpixels", axes, levels)
    label = {"source": {"image": "../../"}} if image else {}
    attributes: dict[str, Any] = {
        "ome": {"version": "0.5", "multiscales": [pyramid], "image-label": label}
    }
    if zarr_format == 2:
        version = {"version": "0.4"}
        attributes = {"multiscales": [pyramid | version], "image-label": {**label, **version}}
    # Last, so that what a killed process leaves behind is not an image.
    zarr.create_group(path, zarr_format=zarr_format, attributes=attributes | {KEY: metadata.record})


def _plain_levels(shape: tuple[int, ...], axes: str) -> list[PyramidLevel]:
    levels = [PyramidLevel.of(shape, [1] * len(axes))]
    while True:
        sides = {axis: n for axis, n in zip(axes, levels[-1].shape, strict=True) if axis != "T"}
        longest = max(sides.values())
        if longest <= _COARSEST_SIDE and math.prod(sides.values()) <= _COARSEST_VOXELS:
            return levels
        halved = "ZYX" if 2 * sides.get("Z", 0) > longest else "YX"
        steps = zip(axes, levels[-1].strides, strict=True)
        strides = [2 * step if axis in halved else step for axis, step in steps]
        levels.append(PyramidLevel.of(shape, strides))


def _levels_of(image: RawImage, shape: tuple[int, ...], metadata: Metadata) -> list[PyramidLevel]:
    """Levels for an image's own labels: as many as it has, and of its shapes where possible."""
    levels = []
    for data in (image.data, *image.levels):
        lengths = dict(zip(image.axes, data.shape, strict=True))
        sides = [lengths.get(axis, 1) for axis in metadata.axes]
        strides = [
            1 if axis == "T" or data is image.data else max(1, round(n / side))
            for axis, n, side in zip(metadata.axes, shape, sides, strict=True)
        ]
        level = PyramidLevel.of(shape, strides)
        # Most programs round a level's size down.
        sizes = zip(level.shape, sides, strides, strict=True)
        rounded = (side if stride > 1 and n == side + 1 else n for n, side, stride in sizes)
        levels.append(level._replace(shape=tuple(rounded)))
    return levels


def _plain_axes(metadata: Metadata) -> list[_Axis]:
    axes: list[_Axis] = []
    for letter in metadata.axes:
        axis = {"name": letter.lower(), "type": "time" if letter == "T" else "space"}
        if letter == "T":
            size, unit = metadata.time_step or (1.0, None)
            unit_name = unit and TIME_UNITS[unit]
        else:
            size = metadata.sizes.get(letter, 1.0)
            unit_name = UNITS[metadata.unit][0] if metadata.unit in UNITS else None
        if unit_name:
            axis["unit"] = unit_name
        axes.append((axis, size, metadata.origins.get(letter, 0.0)))
    return axes


def _axes_of(image: RawImage, folder: Path, shape: Any, metadata: Metadata) -> list[_Axis]:
    if missing := set(metadata.axes) - set(image.axes):
        raise ValueError(f"labels have an axis {missing.pop()}, which {folder} lacks")
    placed = place(shape, metadata, image)
    listed, letters = pyramid_axes(ome_attributes(folder)["multiscales"][0])
    axes = []
    for axis in metadata.axes:
        i = image.axes.index(axis)
        size = image.lengths.get(i, (1.0,))[0]
        stride, offset = placed.get(axis, Sampling())
        described = {"type": "time" if axis == "T" else "space", **listed[letters.index(axis)]}
        axes.append((described, size * stride, image.origins.get(i, 0.0) + size * offset))
    return axes


def _pyramid(name: str, axes: list[_Axis], levels: list[PyramidLevel]) -> dict[str, Any]:
    listed, sizes, origin = map(list, zip(*axes, strict=True))
    # Every level starts with the first pixel of the finest, so they share its translation.
    shift = [{"type": "translation", "translation": origin}] if any(origin) else []
    datasets = []
    for number, level in enumerate(levels):
        scale = {"type": "scale", "scale": np.multiply(sizes, level.strides).tolist()}
        datasets.append({"path": str(number), "coordinateTransformations": [scale, *shift]})
    return {"name": name, "type": "nearest", "axes": listed, "datasets": datasets}


def is_label_slot(path: StrPath) -> bool:
    """Whether this is ``IMAGE/labels/NAME`` for an OME-Zarr image. NAME need not exist."""
    path = Path(path).resolve()
    named_well = not path.name.startswith((".", "__")) and path.name != "zarr.json"
    if path.parent.name != "labels" or not named_well:
        return False
    try:
        is_image = "multiscales" in ome_attributes(path.parent.parent)
    except (ValueError, OSError):
        return False
    return is_image and image_suffix(path) in ("", *ZARR.suffixes)


def zarr_format_of(image: Path) -> Literal[2, 3]:
    """2 for OME-Zarr 0.4, and 3 for 0.5."""
    return 3 if (image / "zarr.json").is_file() else 2


@contextmanager
def listed(slot: Path) -> Iterator[None]:
    """List the labels once they are written. If that fails, leave no empty group."""
    try:
        yield
    except BaseException:
        with suppress(OSError):
            slot.parent.rmdir()
        raise
    zarr_format = zarr_format_of(slot.parent.parent)
    group = zarr.open_group(slot.parent, mode="a", zarr_format=zarr_format, use_consolidated=False)
    ome: dict[str, Any] = ome_attributes(slot.parent)
    names = list(dict.fromkeys([*ome.get("labels", ()), slot.name]))
    if zarr_format == 2:
        group.attrs["labels"] = names
    else:
        group.attrs["ome"] = {"version": "0.5", **ome, "labels": names}
