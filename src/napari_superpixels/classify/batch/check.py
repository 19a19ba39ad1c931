"""A picture to check a result by: outlines on the image, and a key to their colours."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...core.typing import Array
from ...files import atomic_output
from ...files.marks import from_hex
from ...files.outlines import png_mark, render
from ...pipeline import Picture

_LEAST_SIDE, _MOST_SIDE = 768, 2048  # of a view
_DETAIL = 1024
_TINT = 0.45
_LINE, _GAP = 28, 8

Key = tuple[Any, ...]  # the index of what a view shows


class Overlay(NamedTuple):
    """Labels of the picture's shape, and how to draw them."""

    labels: Any
    colours: Sequence[str]  # one for all, or one for each of `ids`
    ids: Array | None = None
    frames: Array | None = None  # the frame of each of `ids`, where tracks repeat them
    is_bold: bool = True
    is_filled: bool = False


def write_check(
    path: Path, picture: Picture, layers: Sequence[Overlay], legend: Sequence[tuple[str, str]]
) -> None:
    """Write some views side by side, with the last layer on top, above each colour and its text."""
    views = [
        (text, _draw(picture, key, layers)) for text, key in _views(picture, layers[-1].labels)
    ]
    font = ImageFont.load_default(_LINE * 2 // 3)
    top = _LINE if any(caption for caption, _ in views) else 0
    bottom = top + max(view.height for _, view in views)
    width = max(sum(view.width + _GAP for _, view in views) - _GAP, _LEAST_SIDE // 2)
    sheet = Image.new("RGB", (width, bottom + _LINE * len(legend) + _GAP // 2), "#303030")
    pen, left = ImageDraw.Draw(sheet), 0
    for caption, view in views:
        sheet.paste(view, (left, top))
        pen.text((left + _GAP, _GAP // 2), caption, "white", font)
        left += view.width + _GAP
    for line, (colour, text) in enumerate(legend):
        y = bottom + line * _LINE + _GAP
        pen.rectangle((_GAP, y, _LINE - 4, y + _LINE - 12), colour)
        pen.text((_LINE + _GAP, y - 3), text, "white", font)
    with atomic_output(path, overwrite=True) as draft:
        sheet.save(draft, compress_level=1, pnginfo=png_mark())


def _views(picture: Picture, objects: Any) -> Iterator[tuple[str, Key]]:
    """The first, middle and last frame, or three slices; beside a large plane, a part in full."""
    step = math.ceil(max(picture.shape[-2:]) / _MOST_SIDE)
    frames, slices = picture.frames(), picture.frame_shape[:-2]
    is_movie = len(frames) > 1
    shares = (0, 0.5, 1) if is_movie else (0.25, 0.5, 0.75)
    planes = {}
    for share in shares if step == 1 else (0.5,):
        frame = min(int(share * len(frames)), len(frames) - 1)
        z = [int((0.5 if is_movie else share) * length) for length in slices]
        words = [f"frame {frame}"] if is_movie else []
        words += [f"slice {at}" for at in z]
        planes[", ".join(words)] = (*frames[frame], *z)
    for caption, plane in planes.items():
        key = (*plane, *[slice(None, None, step)] * 2)
        yield caption, key
        if step > 1:
            found = np.argwhere(np.asarray(objects[key])) * step
            middle = np.floor_divide(picture.shape[-2:], 2)
            centre = found[np.abs(found - middle).sum(axis=1).argmin()] if len(found) else middle
            y, x = np.maximum(centre - _DETAIL // 2, 0).tolist()
            yield f"from x {x}, y {y}", (*plane, slice(y, y + _DETAIL), slice(x, x + _DETAIL))


def _draw(picture: Picture, key: Key, layers: Sequence[Overlay]) -> Image.Image:
    light = render(np.asarray(picture.pixels[key]), picture.colour)
    if not picture.colour:  # so that dim objects show beside bright ones
        light = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8).take(light)
    zoom = math.ceil(_LEAST_SIDE / max(light.shape[:2]))  # or an outline would hide a small object
    is_far = (key[-1].step or 1) > 2  # outlines would be all that shows
    light = light.repeat(zoom, 0).repeat(zoom, 1)
    for layer in layers:
        is_bold, is_filled = layer.is_bold, layer.is_filled
        ids, palette = _palette(layer, picture, key)
        if not len(ids) or (is_far and not is_bold):
            continue
        plane = np.asarray(layer.labels[key])
        flat, plane = light.reshape(-1, 3), plane.repeat(zoom, 0).repeat(zoom, 1)
        inside, opacity = plane != 0, _TINT
        if not (is_far or is_filled):
            rim, opacity = _near_a_border(plane, 1), 1
            if is_bold:
                flat[np.flatnonzero(rim & ~inside)] //= 4  # a dark rim sets any colour off
            inside &= _near_a_border(plane, 2) if is_bold and zoom > 1 else rim
        places = np.flatnonzero(inside)
        paint = palette.take(ids.searchsorted(plane.ravel()[places]), axis=0, mode="clip")
        flat[places] = (1 - opacity) * flat[places] + opacity * paint
    return Image.fromarray(light)


def _palette(layer: Overlay, picture: Picture, key: Key) -> tuple[Array, Array]:
    """The ids in the frame of a view, ascending, and the colour of each."""
    ids = np.ones(1) if layer.ids is None else layer.ids
    rows = np.argsort(ids, kind="stable")
    if layer.frames is not None:
        frame = sum(key[: len(picture.shape) - len(picture.space)])  # its other axes are 0
        rows = rows[layer.frames[rows] == frame]
    return ids[rows], np.array([from_hex(layer.colours[row]) for row in rows])


def _near_a_border(labels: Array, by: int) -> Array:
    near = np.zeros(labels.shape, bool)
    for lines, marks in ((labels, near), (labels.T, near.T)):
        differs = lines[by:] != lines[:-by]
        marks[by:] |= differs
        marks[:-by] |= differs
    return near
