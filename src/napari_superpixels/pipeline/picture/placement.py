"""How a picture's labels lie in their file."""

import math
from typing import Any

from ...files.axes import POSITION
from .picture import Picture


def placement(picture: Picture) -> dict[str, Any]:
    """The arguments of `write_labels` that lay labels on a picture. All frames share one axis."""
    space = picture.axes.lstrip(POSITION + "T")
    return {
        "axes": space if space == picture.axes else f"T{space}",
        "spacing": picture.spacing,
        "unit": picture.unit,
        "origin": picture.origin,
        "time_step": picture.time_step,
        "like": picture.raw,
    }


def file_shape(picture: Picture) -> tuple[int, ...]:
    """The shape of a picture's labels with the axes of `placement`."""
    frames = len(picture.axes) - len(picture.axes.lstrip(POSITION + "T"))
    return (math.prod(picture.shape[:frames]), *picture.shape[frames:]) if frames else picture.shape
