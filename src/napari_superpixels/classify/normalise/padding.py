"""Finds the constant fill that stitching, rotating or cropping leaves round an image."""

import numpy as np
import scipy

from ...core.typing import Array
from ..filters import EVERY_PIXEL, blur, extremes
from .spec import ChannelStack

_PLANE = np.array([0, 1, 1])
_LEAST_IMAGE = 0.2  # of the frame, in one piece
_SQUARENESS = 0.7  # 1 for a rim of straight lines at right angles, 0 for a circle


def known_pixels(frame: ChannelStack, padding: tuple[float, ...] | None) -> Array | None:
    """Those that are usable and not padding; None for all."""
    if padding is None:
        return frame.usable
    inside = ~_padding_mask(frame, padding)
    return inside if frame.usable is None else inside & frame.usable


def _padding_mask(frame: ChannelStack, values: tuple[float, ...]) -> Array:
    """Where every channel has its padding value, throughout some 3 × 3 square."""
    equal = np.ones(frame.channels[0].shape, bool)
    for channel, value in zip(frame.channels, values, strict=False):
        equal &= channel == value
    inner = extremes(equal, equal, _PLANE, EVERY_PIXEL)[0]
    return extremes(inner, inner, _PLANE, EVERY_PIXEL)[1]


def find_padding(frame: ChannelStack) -> tuple[float, ...] | None:
    """The padding's value in each channel, if there is any.

    A clean background or a saturated object is constant too. Padding lies along the frame, leaves
    a large piece of image, and has a straight rim, or a value far from any in that piece.
    """
    channels = frame.channels[: len(frame.channels) - (frame.holes is not None)]
    rim = np.stack(
        [np.hstack([c[:, 0], c[:, :, -1], c[:, -1], c[:, :, 0]]).ravel() for c in channels]
    )
    runs = rim[:, 2:][:, ((rim[:, 2:] == rim[:, 1:-1]) & (rim[:, 2:] == rim[:, :-2])).all(axis=0)]
    if runs.shape[1] < 0.05 * rim.shape[1]:
        return None
    candidates, counts = np.unique(runs.astype(float), axis=1, return_counts=True)
    values = tuple(map(float, candidates[:, counts.argmax()]))
    mask = _padding_mask(frame, values)
    if not mask.any() or mask.all() or not np.isfinite(values).all():
        return None
    pieces = scipy.ndimage.label(~mask)[0]
    largest = np.bincount(pieces.ravel())[1:].max() / mask.size
    rest = channels[0][~mask if frame.usable is None else ~mask & frame.usable]
    if largest < _LEAST_IMAGE or min(mask.shape[1:]) < 2 or not rest.size:
        return None
    low, quartile, high = np.quantile(
        rest[:: rest.size // 2**16 + 1].astype(float), [0.001, 0.25, 0.999]
    )
    if low == high:
        return None
    apart = largest > 0.5 and values[0] < low - (quartile - low)
    dy, dx = np.gradient(blur(mask, 2.0 * _PLANE), axis=(1, 2))
    slopes = (dx + 1j * dy)[np.abs(dx) + np.abs(dy) > 0.1]
    square = abs((slopes**4).sum()) > _SQUARENESS * (np.abs(slopes) ** 4).sum()
    return values if apart or square else None
