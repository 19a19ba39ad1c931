"""Labels to and from files with their pixel size and options, which napari's own I/O drops."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels

from ... import files
from ...core.image.limits import fits_in_memory
from ...core.methods.job import Progress
from ...files.atomic import StrPath
from ...files.units import UNITS
from ..common import frame_axes, full_resolution, pixel_size, role
from .large import Pyramid
from .layout import Layout
from .looks import RECORD, add_labels
from .roles import CHANNEL, SPACE, TIME, guess_roles


def open_labels(viewer: ViewerModel, path: StrPath) -> Labels:
    """Open labels that this package wrote, as outlines and with their options.

    They lie on the topmost image of their shape. If there is none, they take the file's pixel size.
    """
    return show_labels(viewer, *read_labels(path, lambda fraction: None))


def read_labels(path: StrPath, progress: Progress) -> tuple[files.ImageFile, list[Any]]:
    """A file of labels, and its levels: one, in memory, if that is small enough."""
    file = files.read_image(path)
    data = file.data
    if np.dtype(data.dtype).kind not in "iu" or "C" in file.axes:
        raise ValueError(f"{Path(path).name} holds an image, not labels: use File > Open")
    if fits_in_memory(tuple(data.shape), 1, data.dtype.itemsize):
        return file, [np.array(data[...])]
    pyramid = Pyramid(tuple(data.shape), range(data.ndim))
    pyramid.add(data, (slice(None),) * data.ndim, progress)
    return file, pyramid.arrays


def show_labels(viewer: ViewerModel, file: files.ImageFile, levels: list[Any]) -> Labels:
    """Add what `read_labels` gave."""
    place = file_placement(file, file.axes)
    frames: tuple[int, ...] = () if file.time_axis is None else (file.time_axis,)
    in_memory = isinstance(levels[0], np.ndarray)
    layout = _layout_beneath(viewer, file)
    if layout is not None and (in_memory or layout.result_shape == levels[0].shape):
        place, frames = layout.placement, layout.frame_axes
        levels = [levels[0].reshape(layout.result_shape)] if in_memory else levels
    data = levels if len(levels) > 1 else levels[0]
    layer = add_labels(viewer, data, files.image_stem(file.path), file.options or {}, frames, place)
    layer.editable = in_memory
    return layer


def _layout_beneath(viewer: ViewerModel, file: files.ImageFile) -> Layout | None:
    for layer in reversed(viewer.layers):
        if not isinstance(layer, Image) or role(layer) is not None:
            continue
        roles = [TIME if axis == "T" else SPACE for axis in file.axes]
        if layer.ndim == len(roles) + 1 and CHANNEL in (guess := guess_roles(layer)):
            roles.insert(guess.index(CHANNEL), CHANNEL)
        for level, shape in enumerate(layer.level_shapes if layer.ndim == len(roles) else []):
            lengths = tuple(n for n, x in zip(shape, roles, strict=False) if x != CHANNEL)
            if lengths == tuple(file.data.shape):
                return Layout(layer, roles, level)
    return None


def file_placement(file: files.ImageFile, axes: str) -> dict[str, Any]:
    """The file's pixel size as the scale and units of a layer that has these of its axes."""
    if file.spacing is None:
        return {}
    sizes = dict(zip((axis for axis in file.axes if axis in "ZYX"), file.spacing, strict=True))
    unit = UNITS[file.unit][0] if file.unit in UNITS else "pixel"
    return {
        "scale": [sizes.get(axis, 1) for axis in axes],
        "units": [unit if axis in sizes else "pixel" for axis in axes],
    }


def saving(layer: Labels, path: StrPath) -> Callable[[Progress], None]:
    """The work of writing a layer to a TIFF or OME-Zarr, in place of any file there."""
    files.check_labels_output(path, overwrite=True)
    data, frames = full_resolution(layer), frame_axes(layer)
    space = [axis for axis in range(layer.ndim) if axis not in frames]
    stacked = [axis for axis in frames if data.shape[axis] > 1]
    if len(stacked) > 1:
        raise ValueError(
            f"{layer.name} has {len(stacked)} axes that are not space, and the formats hold one: "
            "use File > Save Selected Layers"
        )
    if stacked + space != list(range(layer.ndim)):
        lengths = [data.shape[axis] for axis in stacked + space]
        data = np.asarray(data).transpose(*frames, *space).reshape(lengths)
    axes = "T" * len(stacked) + "ZYX"[-len(space) :]
    spacing, unit = pixel_size(layer, space)
    options = dict(layer.metadata.get(RECORD, {}))
    return lambda progress: files.write_labels(
        path, data, axes=axes, spacing=spacing, unit=unit, options=options, overwrite=True,
        progress=progress,
    )  # fmt: skip
