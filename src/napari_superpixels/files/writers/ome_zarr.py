"""Writing labels as OME-Zarr with a pyramid: alone, or in the group `labels` of their image."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr

from ...core.progress import Progress
from ..atomic import StrPath
from ..formats import ZARR, image_suffix
from ..raw import RawImage
from ..readers.ome_zarr import ome_attributes, pyramid_axes
from ..record import KEY
from ..units import TIME_UNITS, UNITS
from .placement import Metadata, Sampling, place
from .stream import FrameStream, PyramidLevel, id_dtype, store_labels

_PLANE_CHUNK = {"Y": 1024, "X": 1024}
_VOLUME_CHUNK = {"Z": 32, "Y": 512, "X": 512}
_COARSEST_SIDE = 1024
_COARSEST_VOXELS = 2**27  # napari shows the coarsest level whole in 3-D

_Axis = tuple[dict[str, str], float, float]  # as OME-Zarr lists it, with its scale and translation


def write(
    path: Path, labels: Any, metadata: Metadata, progress: Progress, image: RawImage | None = None
) -> None:
    """Write OME-Zarr 0.5; or for the group of labels of `image`, its version, axes and levels."""
    shape, folder = tuple(labels.shape), image and image.path
    if image and folder:
        axes, levels = _axes_of(image, folder, shape, metadata), _levels_of(image, shape, metadata)
    else:
        axes, levels = _own_axes(metadata), _own_levels(shape, metadata.axes)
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


def _own_levels(shape: tuple[int, ...], axes: str) -> list[PyramidLevel]:
    levels = [PyramidLevel.of(shape, [1] * len(axes))]
    while True:
        sides = {axis: n for axis, n in zip(axes, levels[-1].shape, strict=True) if axis != "T"}
        longest = max(sides.values())
        if longest <= _COARSEST_SIDE and math.prod(sides.values()) <= _COARSEST_VOXELS:
            return levels
        halved = "ZYX" if 2 * sides.get("Z", 0) > longest else "YX"
        steps = zip(axes, levels[-1].strides, strict=True)
        levels.append(
            PyramidLevel.of(shape, [step * (1 + (axis in halved)) for axis, step in steps])
        )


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
        floors = zip(level.shape, sides, strides, strict=True)
        levels.append(level._replace(shape=tuple(n - (s > 1 and n == m + 1) for n, m, s in floors)))
    return levels


def _own_axes(metadata: Metadata) -> list[_Axis]:
    step, time_unit = metadata.time_step or (1.0, None)
    time = {"name": "t", "type": "time", **({"unit": TIME_UNITS[time_unit]} if time_unit else {})}
    space = {
        "type": "space",
        **({"unit": UNITS[metadata.unit][0]} if metadata.unit in UNITS else {}),
    }
    return [
        (time, step, 0.0)
        if a == "T"
        else (
            {"name": a.lower(), **space},
            metadata.sizes.get(a, 1.0),
            metadata.origins.get(a, 0.0),
        )
        for a in metadata.axes
    ]


def _axes_of(image: RawImage, folder: Path, shape: Any, metadata: Metadata) -> list[_Axis]:
    if missing := set(metadata.axes) - set(image.axes):
        raise ValueError(f"labels have an axis {missing.pop()}, which {folder} lacks")
    placed = place(shape, metadata, image)
    listed, letters = pyramid_axes(ome_attributes(folder)["multiscales"][0])
    axes = []
    for axis in metadata.axes:
        i = image.axes.index(axis)
        size, (stride, offset) = image.lengths.get(i, (1.0,))[0], placed.get(axis, Sampling())
        described = {"type": "time" if axis == "T" else "space", **listed[letters.index(axis)]}
        axes.append((described, size * stride, image.origins.get(i, 0.0) + size * offset))
    return axes


def _pyramid(name: str, axes: list[_Axis], levels: list[PyramidLevel]) -> dict[str, Any]:
    listed, sizes, origin = map(list, zip(*axes, strict=True))
    # Every level starts with the first pixel of the finest, so they share its translation.
    shift = [{"type": "translation", "translation": origin}] if any(origin) else []
    datasets = [
        {
            "path": str(i),
            "coordinateTransformations": [
                {"type": "scale", "scale": np.multiply(sizes, level.strides).tolist()},
                *shift,
            ],
        }
        for i, level in enumerate(levels)
    ]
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
