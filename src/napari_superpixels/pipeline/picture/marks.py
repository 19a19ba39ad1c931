"""A file of scribbles or of objects, painted or drawn, laid on its picture."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ...files import vectors
from ...files.marks import Mark, Scribbles, read_marks, to_hex
from ...files.raw import RawImage
from . import Picture, sliceable
from .maps import fit_map
from .opening import open_drawing, open_raw

__all__ = ["Mark", "Scribbles", "read_objects", "read_scribbles"]


def read_scribbles(path: Path, picture: Picture) -> Scribbles:
    """The classes in a label image, a painted picture, a GeoJSON file or a ROI set."""
    if not vectors.is_drawing(path):
        return _read_painted(path, picture)
    drawing = open_drawing(path, picture)
    marks = _on_their_planes(drawing.classes, drawing, drawing.class_values > 0, picture)
    classes = zip(drawing.class_names, drawing.class_colours, strict=True)
    legend = {}
    for value, (name, colour) in enumerate(classes, 1):
        is_named_by_colour = re.fullmatch("#[0-9a-f]{6}", name)
        legend[value] = Mark(name=None if is_named_by_colour else name, colour=to_hex(colour))
    return Scribbles(marks, legend)


def read_objects(path: Path, picture: Picture) -> Any:
    """The objects in such a file: one number for each shape, whatever its class, or colour."""
    if not vectors.is_drawing(path):
        return _read_painted(path, picture).marks
    drawing = open_drawing(path, picture)
    return _on_their_planes(drawing.labels, drawing, slice(None), picture)


def _read_painted(path: Path, picture: Picture) -> Scribbles:
    title = f"the file {path}"
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise ValueError(f"{title} is a JPEG, which blurs values and colours: save it as PNG")
    raw = open_raw(path)
    if _is_stack_as_colours(raw, picture):
        raw = RawImage(raw.samples, rgb=False)
    marks, legend = read_marks(raw, title, picture.pixels)
    marks = fit_map(picture, title, _without_channels(marks, picture))
    if marks.shape != picture.shape:
        raise ValueError(
            f"{title} has fewer axes than the image, {picture.shape}, and so does not tell which "
            "slice or frame it is of: save the marks of the whole stack"
        )
    return Scribbles(marks, legend)


def _on_their_planes(painted: Any, drawing: vectors.Drawing, shapes: Any, picture: Picture) -> Any:
    """A drawing's painted `shapes` in the picture's shape, each on the plane it was drawn on."""
    marks = sliceable(painted).reshape(picture.shape)
    stated = drawing.plane_axes[shapes]
    needed = [picture.frame_count > 1, len(picture.space) == 3].count(True)  # frame, and slice
    if (stated >= needed).all():
        return marks
    if drawing.from_fiji or stated.any():
        raise ValueError(
            f"a shape in {drawing.path} does not tell which slice or frame it was drawn on. In "
            "Fiji, give each ROI its position, under Properties in the ROI Manager"
        )
    first = np.zeros((*picture.shape[:-2], 1, 1), bool)  # QuPath names every plane but the first
    first.flat[0] = True
    return marks * first


def _is_stack_as_colours(raw: RawImage, picture: Picture) -> bool:
    """Whether a file tagged as planar RGB is rather a stack of 3 or 4 planes of marks."""
    channels = 0 if picture.colour else len(picture.channel_names)
    planar = raw.samples is not None and raw.palette is None and raw.samples.shape != raw.data.shape
    return planar and raw.samples.shape[-3] in (*picture.shape[:-2], channels)


def _without_channels(marks: Any, picture: Picture) -> Any:
    """The marks without the axis of channels that napari gives a Labels layer over channels."""
    count, shape = len(picture.channel_names), [n for n in picture.shape if n > 1]
    long_axes = [(axis, n) for axis, n in enumerate(marks.shape) if n > 1]
    for i, (axis, n) in enumerate(long_axes[:-2]):
        if n == count and [length for _, length in long_axes[:i] + long_axes[i + 1 :]] == shape:
            return marks.max(axis=axis)
    return marks
