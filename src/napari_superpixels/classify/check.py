"""A picture to check a result by: each object's outline on the image, in its class's colour."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..files import atomic_output
from ..files.outlines import render
from ..pipeline import Picture
from ..pipeline.picture import sliceable
from .model.model import Model

_LEAST_SIDE, _MOST_SIDE = 768, 2048  # of a view
_DETAIL = 1024
_TINT = 0.45
_LINE, _GAP = 28, 8

View = tuple[str, tuple[Any, ...]]  # a caption, and the index of what is shown


def write_check(
    path: Path,
    model: Model,
    picture: Picture,
    classes: Any,
    objects: Any,
    counts: Mapping[str, int],
) -> None:
    """Write the views side by side, above the `counts` of the classes by name."""
    classes, objects = (sliceable(x).reshape(picture.shape) for x in (classes, objects))
    views = [
        (caption, _draw(model, picture, key, np.asarray(classes[key]), np.asarray(objects[key])))
        for caption, key in _views(picture, objects)
    ]
    font = ImageFont.load_default(_LINE * 2 // 3)
    top = _LINE * any(caption for caption, _ in views)
    bottom = top + max(view.height for _, view in views)
    width = max(sum(view.width + _GAP for _, view in views) - _GAP, _LEAST_SIDE // 2)
    sheet = Image.new("RGB", (width, bottom + _LINE * len(counts) + _GAP // 2), "#303030")
    pen, left = ImageDraw.Draw(sheet), 0
    for caption, view in views:
        sheet.paste(view, (left, top))
        pen.text((left + _GAP, _GAP // 2), caption, "white", font)
        left += view.width + _GAP
    for line, (name, count) in enumerate(counts.items()):
        y = bottom + line * _LINE + _GAP
        pen.rectangle((_GAP, y, _LINE - 4, y + _LINE - 12), model.colours[model.value_of(name)])
        pen.text((_LINE + _GAP, y - 3), f"{name}: {count:,} in all", "white", font)
    with atomic_output(path, overwrite=True) as draft:
        sheet.save(draft, compress_level=1)


def _views(picture: Picture, objects: Any) -> Iterator[View]:
    """The first, middle and last frame, or three slices; beside a large plane, a part in full."""
    step = math.ceil(max(picture.shape[-2:]) / _MOST_SIDE)
    frames, slices = picture.frames(), picture.frame_shape[:-2]
    shares = (0.5,) if step > 1 else (0, 0.5, 1) if len(frames) > 1 else (0.25, 0.5, 0.75)
    planes = {}
    for share in shares:
        frame = min(int(share * len(frames)), len(frames) - 1)
        z = [int((0.5 if len(frames) > 1 else share) * length) for length in slices]
        words = [f"frame {frame}"] * (len(frames) > 1) + [f"slice {at}" for at in z]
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


def _draw(
    model: Model, picture: Picture, key: tuple[Any, ...], classes: np.ndarray, objects: np.ndarray
) -> Image.Image:
    light = render(np.asarray(picture.pixels[key]), picture.colour)
    if not picture.colour:  # so that dim objects show beside bright ones
        light = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8).take(light)
    zoom = math.ceil(_LEAST_SIDE / max(objects.shape))  # or an outline would hide a small object
    light, classes, objects = (x.repeat(zoom, 0).repeat(zoom, 1) for x in (light, classes, objects))
    inside = objects != 0
    if (key[-1].step or 1) > 2:  # outlines would be all that shows
        marked, opacity = inside, _TINT
    else:
        marked, opacity = _near_a_border(objects, min(zoom, 2)) & inside, 1
        light[_near_a_border(objects, 1) & ~inside] //= 4  # a dark rim sets any colour off
    for value, colour in model.colours.items():
        own, paint = marked & (classes == value), np.array(list(bytes.fromhex(colour[1:])))
        light[own] = (1 - opacity) * light[own] + opacity * paint
    return Image.fromarray(light)


def _near_a_border(labels: np.ndarray, by: int) -> np.ndarray:
    wide, own = np.pad(labels, by, "edge"), slice(by, -by)
    around = (wide[2 * by :, own], wide[: -2 * by, own], wide[own, 2 * by :], wide[own, : -2 * by])
    return np.any([labels != other for other in around], axis=0)
