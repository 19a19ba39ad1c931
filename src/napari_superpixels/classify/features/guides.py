"""The guides: a frame's channels as every filter sees them, scaled and few."""

import math
from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..filters import coarser, level_of, shape_table
from ..normalise.exposure import Exposure
from ..normalise.light import Levels, own_levels
from ..normalise.padding import known_pixels
from ..normalise.spec import ChannelStack, filled

MOST_GUIDES = 8

_GRAINS = (1, 2, 4, 8)  # in pixels
_SHARP = 0.4  # of the steepest slope at any scale


class Tone(NamedTuple):
    """A mix of the guides that is about 0 on the background and 1 in a class."""

    weights: Array
    offset: float

    @classmethod
    def between(cls, background: Array, objects: Array) -> "Tone":
        """From the guides' levels in the two."""
        step = objects - background
        weights = step / max(step @ step, 0.01)  # classes that differ in texture alone have no step
        return cls(weights.astype(np.float32), -float(background @ weights))

    def of(self, levels: Array) -> Array:
        """`levels` has the guides along its first axis."""
        return compressed(np.einsum("c,c...", self.weights, levels) + np.float32(self.offset))


def scaled_channels(frame: ChannelStack, levels: Levels) -> list[Array]:
    """Each channel between its levels."""
    channels = filled(frame.channels, known_pixels(frame, levels.padding))
    return [
        np.clip(np.subtract(channel, low, dtype=float) / span, -1e4, 1e4).astype(np.float32)
        for channel, low, span in zip(channels, levels.low, levels.span, strict=True)
    ]


def guides_of(channels: list[Array], frame: ChannelStack) -> list[Array]:
    """The channels or, if they are many, means of neighbours, and depth."""
    if len(channels) <= MOST_GUIDES:
        return channels
    depth = int(frame.holes is not None)
    groups = np.array_split(np.arange(len(channels) - depth), MOST_GUIDES - depth)
    groups += [np.array([-1])] * depth
    return [np.mean([channels[i] for i in group], axis=0) for group in groups]


def compressed(values: Array) -> Array:
    """Still 0 and 1 at the levels, but logarithmic beyond, so that bright is no outlier."""
    # This is arcsinh(2 * values). Where numpy does not vectorise its own, that is much slower.
    doubled = 2 * np.abs(values)
    arcsinh = np.copysign(np.log(doubled + np.sqrt(doubled**2 + 1)), values)
    return arcsinh / np.float32(np.arcsinh(2))


def find_grain(frame: ChannelStack, exposure: Exposure) -> float:
    """The least blur that edges notice: 1 pixel unless they are blurred already. Blank: infinite.

    Slope times σ is the same at every σ across a sharp edge, and falls below a soft one's width.
    """
    grain = math.inf
    guides = guides_of(scaled_channels(frame, own_levels(exposure)), frame)
    blank = guides_of([np.array(channel.blank) for channel in exposure.channels], frame)
    for guide in (guide for guide, share in zip(guides, blank, strict=True) if share < 1):
        level, slopes = level_of(np.clip(guide, -2, 3)), {}
        for scale in (*_GRAINS, 2 * _GRAINS[-1]):
            level = coarser(level, scale / frame.sizes)
            squares = np.square(shape_table(level)[1])
            slopes[scale] = np.sqrt(np.square(squares).sum() / max(squares.sum(), 1e-20))
        sharp = [scale for scale in _GRAINS if slopes[scale] >= _SHARP * max(slopes.values())]
        grain = min(grain, *sharp, _GRAINS[-1])
    return grain
