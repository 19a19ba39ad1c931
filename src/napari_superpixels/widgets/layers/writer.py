"""Any Labels layer as a file, with its pixel size, axes and record: napari's writer."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
import numpy as np
import tifffile
from napari.components import ViewerModel
from napari.layers import Labels
from npe2 import PluginManager

from ... import files
from ...core.progress import Progress, ignore
from ...files import vectors
from ...files.atomic import StrPath
from ...files.formats import TIFF_SUFFIXES
from ...files.formats.writing import as_ids, id_dtype
from ...pipeline import measure, save_labels
from ...pipeline.outputs import write_outline_shapes
from .geometry import full_resolution, shape_of
from .label_frames import LabelFrames, image_under, label_letters
from .metadata import RECORD, role
from .pictures import LayerImage


def prefer_our_writer() -> None:
    """Put our writers first: napari's own drops the pixel size, and their order is by chance.

    No public call orders the writers. If the private list changes, ours must be chosen by name.
    """
    with suppress(Exception):
        writers = PluginManager.instance()._contrib._writers
        writers.sort(key=lambda entry: not entry[-1].command.startswith("napari-superpixels."))


def write(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write labels, or their outlines for QuPath or Fiji. napari has asked about replacing."""
    viewer = napari.current_viewer()
    layers = [] if viewer is None else viewer.layers
    labels = (layer for layer in layers if isinstance(layer, Labels) and layer.data is data)
    layer = next(labels, None)
    if layer is None:
        viewer, layer = None, Labels(data, **attributes)
    if _frame_axes(layer) > 1 and Path(path).suffix.lower() in TIFF_SUFFIXES:
        _write_many_axes(path, layer)
    else:
        saving(viewer, layer, path)(ignore)
    return [path]


def saving(viewer: ViewerModel | None, layer: Labels, path: StrPath) -> Callable[[Progress], None]:
    """The work of writing a layer, in place of any file there. Any thread may do it."""
    image = image_under(viewer, layer) if viewer else LayerImage()
    letters = label_letters(layer, image.layers[0] if image.layers else None)
    try:
        frames = LabelFrames(layer, letters, image)
    except ValueError:  # what is wrong with the images must not keep the labels from being saved
        frames = LabelFrames(layer, letters)
    picture, labels = frames.picture, frames.all_labels()
    if _frame_axes(layer) > 1:
        raise ValueError(
            f"{layer.name} has several axes that are not space, and this format holds one: "
            "save it as TIFF, with File > Save Selected Layers"
        )
    if vectors.is_drawing(path):
        return lambda progress: write_outline_shapes(
            Path(path), picture, labels, measure(picture, labels), progress=progress
        )
    files.check_labels_output(path, overwrite=True)
    record = dict(layer.metadata.get(RECORD, {}))
    if role(layer) != "superpixels":
        record["role"] = role(layer)
    return lambda progress: save_labels(path, picture, labels, record, True, progress)


def _write_many_axes(path: str, layer: Labels) -> None:
    """Write labels with several axes of frames. Up to five axes in all keep their pixel size."""
    letters, data = label_letters(layer), full_resolution(layer)
    picture = LabelFrames(layer, letters).picture
    sizes = dict(zip("XYZ", reversed(picture.spacing or ()), strict=False))
    metadata: dict[str, Any] = {f"PhysicalSize{axis}": size for axis, size in sizes.items()}
    metadata |= {f"{name}Unit": picture.unit or "pixel" for name in metadata}
    extra = iter("RQA")
    metadata["axes"] = "".join(next(extra, "Q") if letter in "PC" else letter for letter in letters)
    ids = as_ids(data, id_dtype(data.dtype, np.uint32))
    with files.atomic_output(path, overwrite=True) as draft:
        tifffile.imwrite(draft, ids, photometric="minisblack", ome=ids.ndim < 6, metadata=metadata)


def _frame_axes(layer: Labels) -> int:
    lengths = zip(label_letters(layer), shape_of(layer), strict=True)
    return sum(letter in "TP" and length > 1 for letter, length in lengths)


def unused_path(folder: Path, name: str, suffix: str = "") -> Path:
    """A path that does not exist: `name`, or else "name-2", "name-3" and so on."""
    path, number = folder / f"{name}{suffix}", 1
    while path.exists():
        number += 1
        path = folder / f"{name}-{number}{suffix}"
    return path
