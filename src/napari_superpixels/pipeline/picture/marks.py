"""Scribbles as users save them: numbered, painted in colours, or drawn in QuPath or Fiji."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy

from ...core.grid.jit import Array
from ...files import vectors
from ...files.formats import PICTURE_SUFFIXES
from ...files.raw import RawImage
from ...files.vectors import geojson, roi_set
from .. import Picture
from .maps import fit_map, map_values
from .opening import open_drawing, open_raw
from .picture import sliceable

_FEW_COLOURS, _MOST_COLOURS = 8, 32
_UNSEEN = 16  # of 255, from the ground: a soft brush's faintest trace


class Mark(NamedTuple):
    """What a file says of one class. It says at least one of these."""

    number: int | None = None
    name: str | None = None
    colour: str | None = None


class Scribbles(NamedTuple):
    """A file's marks, in its picture's shape and perhaps lazy. Those with no entry are numbers."""

    marks: Any
    legend: dict[int, Mark]

    def meaning(self, value: int) -> Mark:
        return self.legend.get(value, Mark(number=value))


def read_scribbles(path: Path, picture: Picture) -> Scribbles:
    """The scribbles in a label image, a painted picture, a GeoJSON file or a ROI set."""
    if path.suffix.lower() in vectors.SUFFIXES:
        return _drawn(path, picture)
    title = f"the scribble file {path}"
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise ValueError(f"{title} is a JPEG, which blurs values and colours: save it as PNG")
    raw = open_raw(path)
    if raw.palette is not None:
        marks, legend = _indexed(raw, path, title)
    elif _is_stack_as_colours(raw, picture):
        marks, legend = sliceable(raw.samples), {}
    elif raw.alpha or (raw.rgb is not False and raw.data.shape[2:] in ((3,), (4,))):
        marks, legend = _painted(np.asarray(raw.data), picture, title)
    else:
        stored = raw.samples is not None and raw.samples.shape == raw.data.shape
        marks, legend = sliceable(raw.samples if stored else raw.data), _recorded(raw)
    marks = fit_map(picture, title, _without_channels(marks, picture))
    if marks.shape != picture.shape:
        raise ValueError(
            f"{title} has fewer axes than the image, {picture.shape}, and so does not tell which "
            "slice or frame it is of: save the scribbles of the whole stack"
        )
    return Scribbles(marks, legend)


def _drawn(path: Path, picture: Picture) -> Scribbles:
    drawing = open_drawing(path, picture)
    marks = sliceable(drawing.classes).reshape(picture.shape)
    legend = {
        value: Mark(None, None if re.fullmatch("#[0-9a-f]{6}", name) else name, _hex(colour))
        for value, (name, colour) in enumerate(
            zip(drawing.class_names, drawing.class_colours, strict=True), 1
        )
    }
    slices = picture.frame_shape[0] if len(picture.space) == 3 else 1
    needed = (picture.frame_count > 1) + (slices > 1)
    if not needed:
        return Scribbles(marks, legend)
    is_json = path.suffix.lower().endswith("json")
    shapes = geojson.read(path) if is_json else roi_set.read(path, picture.frame_count, slices)
    stated = [(x.t is not None) + (x.z is not None) for x in shapes if x.class_name]
    if is_json and not any(stated):  # QuPath names every plane but the first
        first = np.zeros((*picture.shape[:-2], 1, 1), bool)
        first.flat[0] = True
        marks = marks * first
    elif min(stated) < needed:
        raise ValueError(
            f"a shape in {path} does not tell which slice or frame it was drawn on. In Fiji, give "
            "each ROI its position, under Properties in the ROI Manager"
        )
    return Scribbles(marks, legend)


def _recorded(raw: RawImage) -> dict[int, Mark]:
    """The names and colours in a file of classes that this package wrote."""
    entries = (raw.record or {}).get("options", {}).get("classes", ())
    return {x["value"]: Mark(x["value"], x["name"], x["colour"]) for x in entries}


def _indexed(raw: RawImage, path: Path, title: str) -> tuple[Any, dict[int, Mark]]:
    """In a TIFF a palette only shows the numbers. A paint program numbers colours as it likes."""
    assert raw.palette is not None
    colours = raw.palette[:, :3]
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return sliceable(raw.samples), {}
    indices = np.asarray(raw.samples).astype(np.int32)
    drawn = np.asarray(map_values(raw, "mask", title))
    used = np.unique(indices[drawn]).tolist()
    if (colours[used] == colours[used, :1]).all() and 0 not in used:
        return indices * drawn, {}
    numbered = not (drawn != (indices != 0)).any()
    legend = {i + 1: Mark(i if numbered else None, None, _hex(colours[i])) for i in used}
    return _without_blends((indices + 1) * drawn, title), legend


def _painted(data: Array, picture: Picture, title: str) -> tuple[Array, dict[int, Mark]]:
    """Paint on a transparent or plain ground, or on a copy of the image."""
    colour, alpha = np.split(data, [1 if data.shape[-1] == 2 else 3], axis=-1)
    is_grey = (colour == colour[..., :1]).all(axis=-1)
    transparent = alpha.size and not alpha.all()
    if is_grey.all() and not transparent and (colour == 0).mean() > 0.5:
        return colour[..., 0], {}
    shown = colour >> 8 if colour.dtype == np.uint16 else colour
    codes = (np.broadcast_to(shown, (*is_grey.shape, 3)) @ [2**16, 2**8, 1]).astype(np.int32)
    ground = np.median(codes)
    if transparent:
        drawn = alpha[..., 0] > alpha.max() / 2
    elif picture.pixels.shape == colour.shape and _is_copy(colour, picture):
        drawn = (colour != np.asarray(picture.pixels)).any(axis=-1)
    elif is_grey.mean() > 0.5 and len(np.unique(codes[is_grey])) > _MOST_COLOURS:
        drawn = ~is_grey
    elif (codes == ground).mean() > 0.5:
        drawn = np.abs(shown - shown[codes == ground][0].astype(int)).max(axis=-1) > _UNSEEN
    else:
        raise ValueError(
            f"{title} does not show what is paint: save the paint alone, on a transparent or "
            "black background"
        )
    used, which = np.unique(codes[drawn], return_inverse=True)
    marks = np.zeros(codes.shape, np.int32)
    marks[drawn] = which + 1
    legend = {i: Mark(colour=f"#{code:06x}") for i, code in enumerate(used.tolist(), 1)}
    return _without_blends(marks, title), legend


def _is_copy(colour: Array, picture: Picture) -> bool:
    """Whether paint lies on the image itself. A black ground may match an image's own black."""
    same = (colour == np.asarray(picture.pixels)).all(axis=-1)
    return bool(same.mean() > 0.5 and len(np.unique(colour[same])) > _MOST_COLOURS)


def _without_blends(marks: Array, title: str) -> Array:
    """A soft brush leaves many colours at a stroke's rim. Only those that fill areas are meant."""
    counts = np.bincount(marks.ravel())
    if np.count_nonzero(counts[1:]) <= _FEW_COLOURS:
        return marks
    corner = marks[:-1, :-1]
    solid = (corner == marks[1:, :-1]) & (corner == marks[:-1, 1:]) & (corner == marks[1:, 1:])
    kept = np.bincount(corner[solid], minlength=len(counts)) > counts / 4
    meant = marks * kept[marks]
    strokes = scipy.ndimage.label(marks, np.ones((3, 3)))[0]
    if np.isin(strokes[marks > 0], strokes[meant > 0]).mean() < 0.9 or kept.sum() > _MOST_COLOURS:
        raise ValueError(
            f"{title} has {np.count_nonzero(counts[1:])} colours: paint each class in one, with "
            "a hard, opaque brush"
        )
    return meant


def _is_stack_as_colours(raw: RawImage, picture: Picture) -> bool:
    """TIFF writers take three or four planes of 8 bits for colours."""
    channels = 0 if picture.colour else len(picture.channel_names)
    planar = raw.samples is not None and raw.palette is None and raw.samples.shape != raw.data.shape
    return planar and raw.samples.shape[-3] in (*picture.shape[:-2], channels)


def _without_channels(marks: Any, picture: Picture) -> Any:
    """napari gives a new Labels layer an axis for the channels, if the image shows one."""
    count, shape = len(picture.channel_names), [n for n in picture.shape if n > 1]
    own = [(axis, n) for axis, n in enumerate(marks.shape) if n > 1]
    for i, (axis, n) in enumerate(own[:-2]):
        if n == count and [length for _, length in own[:i] + own[i + 1 :]] == shape:
            return marks.max(axis=axis)
    return marks


def _hex(colour: Any) -> str:
    return "#" + bytes(map(int, colour)).hex()
