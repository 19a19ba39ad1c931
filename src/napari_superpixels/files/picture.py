"""Reading PNG and JPEG."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence

from .image_file import Stored

_PNG_BIT_DEPTH = 24  # its offset in the header
_TO_RGB = ("P", "CMYK", "YCbCr")


def read_picture(path: Path) -> Stored:
    """The pixels in stored order: like napari, this ignores EXIF orientation."""
    with Image.open(path, formats=["PNG", "JPEG"]) as picture:
        movie = picture.format == "PNG" and getattr(picture, "is_animated", False)
        if movie:
            data = np.stack([_pixels(frame) for frame in ImageSequence.Iterator(picture)])
        elif picture.format == "PNG" and picture.mode in ("RGB", "RGBA") and _is_16_bit(path):
            data = imagecodecs.png_decode(path.read_bytes())  # Pillow would keep only 8 bits
        else:
            data = _pixels(picture)
    axes = ("TYXC" if movie else "YXC")[: data.ndim]
    return Stored(data, axes, rgb="C" in axes and data.shape[-1] >= 3)


def _pixels(picture: Image.Image) -> np.ndarray:
    picture.load()
    picture.info.pop("transparency", None)  # napari shows a palette's colours opaque
    return np.array(picture.convert("RGB") if picture.mode in _TO_RGB else picture)


def _is_16_bit(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(_PNG_BIT_DEPTH)
        return file.read(1)[0] == 16
