"""A picture of the superpixels' outlines over the image."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .atomic import StrPath, atomic_output
from .axes import check_axes, is_colour
from .formats import PICTURE_SUFFIXES
from .raw import RawImage
from .read import ImageFile
from .record import KEY

MAX_SIDE = 4096

_OUTLINE = (255, 255, 0)
_SAMPLE = 2**18  # pixels, which are enough for a percentile
_TINTS = np.array(
    [(1, 0, 1), (0, 1, 0), (0, 0.5, 1), (1, 0.3, 0), (0, 1, 1), (0.6, 0.6, 0.6)], np.float32
)


def write_outlines(
    path: StrPath, image: Any, labels: Any, *, axes: str | None = None, overwrite: bool = False
) -> None:
    """Write an 8-bit picture of the image with the labels' borders in yellow.

    A volume or a time series shows its middle slice and frame. A plane over 4096 pixels a side is
    subsampled to fit.

    Parameters
    ----------
    path : path
        A PNG or JPEG file.
    image : ImageFile or array
        Of any type and any number of channels. It may be lazy.
    labels : array
        The image's shape without its channels. It may be lazy.
    axes : str, optional
        The axes of an array, if its shape beside that of `labels` does not settle them.
    overwrite : bool
        Replace an existing file.
    """
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise ValueError(f"cannot write outlines to {path}: name it .png or .jpg")
    if isinstance(image, ImageFile):
        image, axes, rgb = image.data, image.axes, image.rgb
    else:
        axes = check_axes(axes or _axes_beside(image.shape, labels.shape), image.shape)
        rgb = is_colour(RawImage(image), axes)
    lengths = dict(zip(axes, image.shape, strict=True))
    expected = tuple(n for axis, n in lengths.items() if axis != "C")
    if tuple(labels.shape) != expected:
        raise ValueError(f"labels must have shape {expected} to fit image, not {labels.shape}")
    step = math.ceil(max(lengths["Y"], lengths["X"]) / MAX_SIDE)
    with atomic_output(path, overwrite) as draft:
        picture = render(_middle_plane(image, axes, step), rgb)
        picture[_borders(_middle_plane(labels, axes.replace("C", ""), step)[..., 0])] = _OUTLINE
        Image.fromarray(picture).save(
            draft, quality=95, subsampling=0, compress_level=1, pnginfo=png_mark()
        )


def png_mark() -> PngInfo:
    """What tells this package's pictures from a user's own."""
    mark = PngInfo()
    mark.add_text("Software", KEY)
    return mark


def _axes_beside(image: tuple[int, ...], labels: tuple[int, ...]) -> str:
    plain = "TZYX"[-len(labels) :]
    if image == labels:
        return plain
    fits = [i for i in range(len(image)) if (*image[:i], *image[i + 1 :]) == labels]
    readings = [f"{plain[:i]}C{plain[i:]}" for i in fits]
    if not readings:
        raise ValueError(f"labels of shape {labels} do not fit image of shape {image}")
    if len(readings) > 1 and not readings[-1].endswith("C"):
        raise ValueError(f"image of shape {image} is ambiguous: pass axes, one of {readings}")
    return readings[-1]


def _middle_plane(array: Any, axes: str, step: int) -> np.ndarray:
    """As (rows, columns, channels)."""
    key = tuple(
        n // 2 if axis in "TZ" else slice(None, None, 1 if axis == "C" else step)
        for axis, n in zip(axes, array.shape, strict=True)
    )
    plane = np.asarray(array[key])
    left = [axis for axis in axes if axis not in "TZ"]
    return np.moveaxis(plane, left.index("C"), -1) if "C" in left else plane[..., None]


def render(plane: np.ndarray, rgb: bool) -> np.ndarray:
    """A (rows, columns, channels) plane as 8-bit RGB, stretched to be seen."""
    if rgb and plane.dtype == np.uint8:
        return plane[..., :3].copy()
    if rgb:
        light = _stretch(plane[..., :3])  # together, to keep the hues
    elif plane.shape[-1] == 1:
        light = _stretch(plane).repeat(3, axis=-1)
    else:
        light = np.zeros((*plane.shape[:2], 3), np.float32)
        for i in range(plane.shape[-1]):
            np.maximum(light, _stretch(plane[..., i, None]) * _TINTS[i % len(_TINTS)], out=light)
    return np.rint(light * 255).astype(np.uint8)


def _stretch(values: np.ndarray) -> np.ndarray:
    """To 0..1, ignoring a few hot pixels; pixels that are not finite are black."""
    values = values.astype(np.float64)
    finite = np.isfinite(values)
    if not finite.any():
        return np.zeros(values.shape, np.float32)
    shown = values[finite]
    low, high = np.percentile(shown[:: len(shown) // _SAMPLE | 1], [0.1, 99.9])
    if low == high:
        low, high = shown.min(), shown.max()
    values[~finite] = low
    return ((values.clip(low, high) - low) / ((high - low) or 1)).astype(np.float32)


def _borders(labels: np.ndarray) -> np.ndarray:
    borders = np.zeros(labels.shape, bool)
    borders[:-1] = labels[:-1] != labels[1:]
    borders[:, :-1] |= labels[:, :-1] != labels[:, 1:]
    return borders
