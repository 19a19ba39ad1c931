"""Which axis of an array holds its channels."""

import operator
from typing import Literal

ChannelAxis = int | Literal["auto"] | None

MAX_AUTO_CHANNELS = 4


def resolve_channel_axis(shape: tuple[int, ...], channel_axis: ChannelAxis) -> int | None:
    """The non-negative channel axis of an image of this shape, or None if it has no channels.

    Raises ValueError where the shape is ambiguous or leaves other than 2 or 3 spatial axes.
    """
    axis = _guess(shape) if channel_axis == "auto" else _check(shape, channel_axis)
    spatial = len(shape) - (axis is not None)
    if spatial < 2:
        raise ValueError(
            f"image of shape {shape} with channel_axis={channel_axis!r} has {spatial} spatial "
            "axes; give it 2 or 3 (a line of pixels has shape (1, N))"
        )
    if spatial > 3:
        raise ValueError(
            f"image of shape {shape} has {spatial} spatial axes, and 3 is the most. Name the "
            "axis that holds channels with channel_axis, or give frames to segment_sequence"
        )
    return axis


def spatial_shape(shape: tuple[int, ...], channel_axis: ChannelAxis) -> tuple[int, ...]:
    """The shape of the labels for an image of this shape."""
    axis = resolve_channel_axis(shape, channel_axis)
    return tuple(length for i, length in enumerate(shape) if i != axis)


def _guess(shape: tuple[int, ...]) -> int | None:
    if len(shape) <= 2:
        return None
    if shape[-1] <= MAX_AUTO_CHANNELS:
        return len(shape) - 1
    if len(shape) == 3 and 2 <= shape[0] <= MAX_AUTO_CHANNELS:
        raise ValueError(
            f"image of shape {shape} is ambiguous: pass channel_axis=0 if it has {shape[0]} "
            f"channels, or channel_axis=None if it is a volume of {shape[0]} slices"
        )
    return None


def _check(shape: tuple[int, ...], channel_axis: int | str | None) -> int | None:
    if channel_axis is None:
        return None
    if isinstance(channel_axis, bool | str) or not hasattr(channel_axis, "__index__"):
        raise TypeError(f'channel_axis must be an axis, None or "auto", not {channel_axis!r}')
    axis = operator.index(channel_axis)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"channel_axis={axis} is not an axis of an image of shape {shape}")
    return axis % len(shape)
