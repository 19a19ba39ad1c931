"""Any Labels layer as a file, with its pixel size, axes and record: napari's writer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import tifffile
from napari.components import ViewerModel
from napari.layers import Labels

from ... import files
from ...core.progress import Progress, ignore
from ...files import vectors
from ...files.atomic import StrPath
from ...files.formats import TIFF_SUFFIXES
from ...pipeline import measure, save_labels
from ...pipeline.outputs import write_outline_shapes
from .frames import Frames, images_under, label_letters
from .geometry import full_resolution
from .metadata import RECORD, role


def write(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write labels, or their outlines for QuPath or Fiji. napari has asked about replacing."""
    viewer = napari.current_viewer()
    layers = [] if viewer is None else viewer.layers
    layer = next((x for x in layers if isinstance(x, Labels) and x.data is data), None)
    if layer is None:
        viewer, layer = None, Labels(data, **attributes)
    if _frame_axes(layer) > 1 and Path(path).suffix.lower() in TIFF_SUFFIXES:
        with files.atomic_output(path, overwrite=True) as draft:  # OME has no room for such axes
            tifffile.imwrite(draft, full_resolution(layer), photometric="minisblack")
    else:
        saving(viewer, layer, path)(ignore)
    return [path]


def saving(viewer: ViewerModel | None, layer: Labels, path: StrPath) -> Callable[[Progress], None]:
    """The work of writing a layer, in place of any file there. Any thread may do it."""
    images, depth, reading = images_under(viewer, layer) if viewer else ([], None, {})
    letters = label_letters(layer, images[0] if images else None)
    try:
        frames = Frames(layer, letters, images, depth, reading)
    except ValueError:  # what is wrong with the images must not keep the labels from being saved
        frames = Frames(layer, letters)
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
    record |= {} if role(layer) == "superpixels" else {"role": role(layer)}
    return lambda progress: save_labels(path, picture, labels, record, True, progress)


def _frame_axes(layer: Labels) -> int:
    lengths = zip(label_letters(layer), full_resolution(layer).shape, strict=True)
    return sum(letter in "TP" and length > 1 for letter, length in lengths)
