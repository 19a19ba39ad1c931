"""Reading PNG and JPEG."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageMode, ImageSequence

from ..raw import RawImage
from .colour import cmyk_to_rgb, grey_palette, is_ramp, opaque_pixels
from .reading import SeriesKey, choose_series, converted, file_pixels, looked_up

_FORMATS = ["PNG", "JPEG"]
_PNG_BIT_DEPTH = 24  # its offset in the header; the colour type follows
_PNG_CHANNELS = {2: 3, 4: 2, 6: 4}  # by colour type


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """The pixels in stored order: like napari, this ignores EXIF orientation."""
    choose_series([None], series)
    with Image.open(path, formats=_FORMATS) as picture:
        frames = getattr(picture, "n_frames", 1) if picture.format == "PNG" else 1
        mode = ImageMode.getmode(picture.mode)
        deep = _deep_channels(path) if picture.format == "PNG" and frames == 1 else 0
        channels = deep or len(mode.bands)
        sides = {"T": frames, "Y": picture.height, "X": picture.width, "C": channels}
        axes = "".join(axis for axis, length in sides.items() if length > 1 or axis in "YX")
        shape = [sides[axis] for axis in axes]
        opener = partial(_open, movie=frames > 1, deep=bool(deep))
        stored = file_pixels(path, opener, shape, "u2" if deep else mode.typestr, shape, lazy)
        raw = RawImage(stored, axes, rgb=channels >= 3, alpha=mode.bands[-1] == "A")
        raw.palette = _palette(picture)
    if raw.palette is not None:
        raw.samples, raw.mask = stored, opaque_pixels(stored, raw.palette)
    if mode.mode == "P" and raw.palette is not None and not is_ramp(raw.palette):
        raw.data = looked_up(stored, raw.palette[:, :3])
        raw.axes = f"{axes}C"
        raw.rgb = True
    elif mode.mode == "CMYK":
        raw.data, raw.samples = converted(stored, cmyk_to_rgb, whole=1), stored
    return raw


def _open(path: Path, movie: bool, deep: bool) -> Any:
    if deep:  # Pillow would keep only 8 bits
        return nullcontext(imagecodecs.png_decode(path.read_bytes()).__getitem__)
    with Image.open(path, formats=_FORMATS) as picture:
        frames = [np.array(frame) for frame in ImageSequence.Iterator(picture)] if movie else None
        return nullcontext(np.array(frames or picture).__getitem__)


def _deep_channels(path: Path) -> int:
    """The number of channels of a 16-bit PNG that has several; otherwise 0."""
    with path.open("rb") as file:
        file.seek(_PNG_BIT_DEPTH)
        bits, colour_type = file.read(2)
    return _PNG_CHANNELS.get(colour_type, 0) if bits == 16 else 0


def _palette(picture: Image.Image) -> np.ndarray | None:
    """What the stored values look like, if they index colours or one of them is transparent."""
    clear = picture.info.get("transparency")
    if picture.mode == "P" and picture.palette is not None:
        palette = grey_palette(8) * np.array([0, 0, 0, 1], np.uint8)
        colours = np.frombuffer(bytes(picture.palette.palette), np.uint8).reshape(-1, 3)
        palette[: len(colours), :3] = colours
    elif picture.mode == "L" and clear is not None:
        palette = grey_palette(8)
    else:
        return None
    if isinstance(clear, bytes):
        palette[: len(clear), 3] = list(clear)
    elif clear is not None:
        palette[clear, 3] = 0
    return palette
