"""Reads how much more light an image had than a taught one, from what a control keeps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from .exposure import SAME_NOISE, ChannelExposure

_ALIKE = 1.2  # two ratios within this of each other agree
_MOST_GAIN = 4.0  # beyond which an even field is never taken for a sheet


class Stain(NamedTuple):
    """One channel, in the image at hand and in a taught one."""

    measured: ChannelExposure
    taught: ChannelExposure


class ConfluentField(NamedTuple):
    """A field, read as all one class."""

    misfit: float  # how large a change of light that takes, and how unlike in the channels
    gain: float


def dark_gain(measured: ChannelExposure, taught: ChannelExposure, common: Sequence[Stain]) -> float:
    """The gain of a channel with a dark background, from that background's noise.

    The noise gives way to the contrast, preferably that of the `common` stains which every cell
    has, where the background's level agrees with that, or where the noise is the camera's own.
    """
    level, noise = _ratio(measured.low, taught.low), measured.dark_noise / taught.dark_noise
    gain = noise
    if photon := taught.photon:
        # Noise grows with a camera's gain, but only with the root of the exposure.
        hint = noise**2 * photon / measured.photon if measured.photon else level or noise
        gain = min(noise, noise**2, key=lambda candidate: abs(math.log(candidate / hint)))
    ratios = [
        stain.measured.span / stain.taught.span for stain in common or [Stain(measured, taught)]
    ]
    contrast = float(np.median(ratios))
    if (measured.blank and not common) or _agree(contrast, gain):
        return gain
    if _agree(gain, 1, SAME_NOISE):
        noise_is_mute = not photon
    else:
        noise_is_mute = math.log(contrast) / math.log(gain) > 1  # it shows the way, but lags
    return contrast if _agree(contrast, level) or (common and noise_is_mute) else gain


def light_gain(measured: ChannelExposure, taught: ChannelExposure) -> float:
    """The gain of a channel with a bright background: that of its white.

    An offset shows as a white that has risen without its noise, or as stain darker than black.
    """
    level, noise = _ratio(measured.top, taught.top), measured.bright_noise / taught.bright_noise
    if level and measured.low > 0 and level < 2 * max(1, noise, noise**2):
        return level
    return 1.0 if _agree(noise, 1, 2) else noise


def sheet_gain(
    stains: list[Stain], bright: Array, levels: Array, noises: Array
) -> ConfluentField | None:
    """The gain at which a field is all of a class that had these levels and noises, or None.

    The field has next to no edges in the channels that show the class. Its level and noise are the
    class's at one gain, and no smaller change of light makes them the background's.
    """
    gains, as_ground, is_shown = [], [], False
    for (measured, taught), is_bright, level, noise in zip(
        stains, bright, levels, noises, strict=False
    ):
        ground = taught.top if is_bright else taught.low
        contrast = abs(level - ground)
        black = 0.0 if is_bright and level > 0 else min(ground, level) - _glow(taught)
        gain = _ratio(measured.middle - black, level - black)
        if gain:
            gains.append(math.log(gain))
            as_ground.append(
                math.log((measured.middle - black) / max(ground - black, taught.noise))
            )
        if taught.blank or contrast < 0.75 * taught.span:
            continue
        # A texture lies on both sides of the median, whereas faint objects lie on a background.
        is_texture = (
            abs(measured.middle - (measured.top if is_bright else measured.low)) > measured.span / 4
        )
        is_even = measured.blank or (is_texture and measured.span < min(gain, 1) * contrast / 4)
        mean_noise = (measured.dark_noise + measured.bright_noise) / 2
        # Noise grows with a camera's gain, with the root of the exposure, or on glass not at all.
        expected = [gain, gain**0.5, 1.0] if is_bright else [gain, gain**0.5]
        follows = any(_agree(mean_noise / noise, ratio, 1.25) for ratio in expected)
        has_offset = noise > _ALIKE * taught.dark_noise and _agree(
            mean_noise, taught.dark_noise, SAME_NOISE
        )
        if not (gain and is_even and follows) or has_offset:
            return None
        is_shown = True
    if not is_shown:
        return None
    # Channels that would need different gains count against a reading.
    cost, other = (abs(np.mean(logs)) + 4 * np.ptp(logs) for logs in (gains, as_ground))
    return (
        ConfluentField(cost, math.exp(np.mean(gains)))
        if cost < min(other, math.log(_MOST_GAIN))
        else None
    )


def _glow(taught: ChannelExposure) -> float:
    """How far the background lies above the camera's offset, as well as one image can tell."""
    by_noise = taught.dark_noise**2 / taught.photon if taught.photon else 2 * taught.span
    return max(min(taught.low, by_noise), taught.dark_noise)


def _ratio(value: float, taught: float) -> float:
    """0 unless both are positive."""
    return value / taught if min(value, taught) > 0 else 0.0


def _agree(one: float, other: float, within: float = _ALIKE) -> bool:
    return other / within < one < other * within
