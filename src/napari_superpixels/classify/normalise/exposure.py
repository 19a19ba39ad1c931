"""Measures one image alone: each channel's noise, and its levels on the two sides of its edges.

Percentiles would depend on how many objects there are, and a histogram's split on the brightest
speck. What these measures say about the light is for `light` to decide.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.grid.pool import Pool
from ...core.typing import Array
from ..filters import EVERY_PIXEL, Level, coarser, extremes, level_of, resampled, sample
from .padding import find_padding, known_pixels
from .spec import ChannelStack, filled

LEAST_CLARITY = 1.5  # span over noise; where only texture differs, the noise sets the span
CLEAREST = 40.0  # span over noise, beyond which an image counts as no clearer
SAME_NOISE = 1.07  # two measures of one noise differ by less

_SCALES = (1.5, 3, 6, 12)  # σ in grains; the last is only there to be compared with
_STANDS_OUT = 7.0  # σ, which noise never reaches
_DENSE = 0.8  # from one scale to the next noise falls by half, and structure does not
_DEPTH_SPAN = 0.1  # of ln(depth)


class ChannelExposure(NamedTuple):
    """One channel, in its own units."""

    low: float  # the dark side of its edges
    span: float  # from there to about the bright side
    middle: float  # the median
    top: float  # the brightest that is more than a speck, such as the glass of a slide
    noise: float  # σ of a pixel
    dark_noise: float  # the same on each side of the edges
    bright_noise: float
    photon: float  # by how much the noise's variance rises with the level; 0 if it does not
    blank: bool  # whether there is only noise and shading

    @property
    def clarity(self) -> float:
        """Its contrast over its noise; infinite if it is blank."""
        return np.inf if self.blank else self.span / self.noise


class Exposure(NamedTuple):
    """What `Model.fit_levels` measures of a frame."""

    channels: tuple[ChannelExposure, ...]
    padding: tuple[float, ...] | None  # its value in each channel

    @property
    def blank(self) -> bool:
        return all(channel.blank for channel in self.channels)


class _Patch(NamedTuple):
    level: Level
    known: Array | None
    sizes: Array

    def at(self, scale: float) -> "_Patch":
        return self._replace(level=coarser(self.level, scale / self.sizes))

    def pick(self, values: Array, steps: Array) -> Array:
        """Those values, on a grid of these steps, that are known."""
        if self.known is None:
            return values.ravel()
        return values[self.known[:: steps[0], :: steps[1], :: steps[2]]]


def as_columns(exposures: ArrayLike) -> Any:
    """A `ChannelExposure` whose fields are arrays, from an array with them along its last axis."""
    return ChannelExposure(*np.moveaxis(np.asarray(exposures, float), -1, 0))


def measure_exposure(frames: Sequence[ChannelStack], pool: Pool | None = None) -> Exposure:
    """The exposure of one frame, or of the whole that these are patches of."""
    padding = next((values for frame in frames if (values := find_padding(frame))), None)
    parts = [(frame, known_pixels(frame, padding)) for frame in frames]
    # A constant patch says nothing beside others, and may be padding.
    parts = [part for part in parts if _varies(*part)] or parts[:1]
    channels = (pool or Pool(1)).map(
        partial(_measure_channel, parts), range(len(frames[0].channels))
    )
    if frames[0].holes is not None:  # ratios of distances mean the same in every scene
        depth = channels.pop()
        channels.append(
            depth._replace(low=depth.middle, span=_DEPTH_SPAN, noise=_DEPTH_SPAN / CLEAREST)
        )
    return Exposure(tuple(channels), padding)


def ripples(values: Array) -> Array:
    """What varies from pixel to pixel along both y and x: mostly noise, and with noise's σ."""
    for axis in (1, 2):
        if values.shape[axis] > 2:
            ends = values.take([1], axis), values.take([-2], axis)
            values = np.diff(values, 2, axis, *ends) / np.float32(np.sqrt(6))
    return values


def noise_of(values: Array, share: float = 0.7) -> float:
    """The σ of normal noise about 0, from the smallest `share` of its values."""
    from scipy.special import erfinv, gammainc

    squares = np.sort(np.square(sample(values), dtype=float))
    expected = gammainc(1.5, erfinv(share) ** 2) / share
    return float(np.sqrt(squares[: int(share * len(squares)) + 1].mean() / expected))


def _varies(frame: ChannelStack, known: Array | None) -> bool:
    chosen = (c if known is None else c[known] for c in frame.channels)
    return any(values.size and values.min() < values.max() for values in chosen)


def _measure_channel(
    parts: list[tuple[ChannelStack, Array | None]], channel: int
) -> ChannelExposure:
    raw = [f.channels[channel] if k is None else f.channels[channel][k] for f, k in parts]
    few = sample(np.concatenate([sample(values) for values in raw])).astype(float)
    middle = float(np.median(few)) if len(few) else 0.0
    # Taken from the middle and in this unit, float32 holds the values whatever their range.
    unit = (
        max(max(float(v.max()) - middle, middle - float(v.min())) for v in raw) if len(few) else 0
    )
    if not unit:
        return ChannelExposure(middle, 1.0, middle, middle, 1e-3, 1e-3, 1e-3, 0.0, blank=True)
    patches, columns = [], []
    for frame, known in parts:
        values = filled([frame.channels[channel]], known)[0]
        values = (np.subtract(values, middle, dtype=float) / unit).astype(np.float32)
        patch = _Patch(level_of(_without_spikes(values)), known, frame.sizes).at(_SCALES[0])
        patches.append(patch)
        axis, steps = 2 if values.shape[2] > 1 else 1, patch.level.steps
        bends = np.diff(values, 2, axis, values.take([0], axis), values.take([-1], axis))
        rough = (resampled(level_of(volume), steps) for volume in (bends, ripples(values)))
        columns.append(
            [sample(patch.pick(volume, steps)) for volume in (patch.level.values, *rough)]
        )
    smooth, bends, fine = map(np.concatenate, zip(*columns, strict=True))
    if not len(smooth):
        smooth = bends = fine = np.zeros(1)
    noise = noise_of(bends / np.sqrt(6), share=0.95)
    found = _edge_levels(patches, noise)
    # Where noise is under one count, rounding draws contours on the faintest shading.
    count = np.diff(np.unique(few)).min(initial=np.inf) / unit
    noise = float(count) if count / 10 < noise < count else noise
    low, span = found or (0.0, 0.0)
    span = max(span, LEAST_CLARITY * noise) or 1.0
    heights = (smooth - low) / span if found else np.zeros(len(smooth))
    # Edges ripple too, so the bright side is taken at one level, well inside the objects.
    plateau = np.quantile(heights[heights > 0.5], 0.75) if (heights > 0.5).any() else 1
    dark, bright = (
        max(noise_of(fine[side] if side.any() else fine), span / 1000)
        for side in (heights < 0.25, np.abs(heights / plateau - 1) < 0.15)
    )
    photon = (bright**2 - dark**2) / (plateau * span) if bright > SAME_NOISE * dark else 0.0
    return ChannelExposure(
        low=middle + low * unit,
        span=span * unit,
        middle=middle,
        top=middle + float(np.quantile(smooth, 0.995) if found else 0) * unit,
        noise=max(noise, span / 1000) * unit,
        dark_noise=dark * unit,
        bright_noise=bright * unit,
        photon=float(photon * unit),
        blank=found is None,
    )


def _edge_levels(fine: list[_Patch], noise: float) -> tuple[float, float] | None:
    """Low and span at the finest scale that shows more than noise; None if none does.

    That is a peak which stands out, or a dense texture which outlasts blurring.
    """
    coarse, spread, peak = _band(fine, _SCALES[1])
    for scale in _SCALES[:-1]:
        coarsest, next_spread, next_peak = _band(coarse, 4 * scale)
        # What white noise would leave. Counts of a few photons have a median deviation of 0.
        white = noise * 0.67 / np.sqrt(np.maximum(3.55 * scale / fine[0].sizes, 1).prod())
        dense = next_spread > _DENSE * max(spread, white)
        if (dense or peak > _STANDS_OUT * max(spread, white)) and (
            found := _two_levels(fine, scale, dense)
        ):
            return found
        fine, coarse, spread, peak = coarse, coarsest, next_spread, next_peak
    return None


def _band(fine: list[_Patch], scale: float) -> tuple[list[_Patch], float, float]:
    """The patches blurred on to `scale`, and the robust σ and the peak of what that removes."""
    coarse, bands = [patch.at(scale) for patch in fine], []
    for before, after in zip(fine, coarse, strict=True):
        steps = after.level.steps
        band = resampled(before.level, steps) - after.level.values
        # Shading bends where it is mirrored at the frame.
        inner = np.zeros(band.shape, bool)
        margins = np.minimum(np.ceil(2 * after.level.sigmas / steps), np.array(band.shape) // 3)
        inner[tuple(slice(int(m), -int(m) or None) for m in margins)] = True
        bands.append((after.pick(band, steps), after.pick(inner, steps)))
    band, inner = map(np.concatenate, zip(*bands, strict=True))
    if not len(band):
        return coarse, 0, 0
    inner |= inner.sum() < 16
    deviations = np.abs(band - np.median(sample(band[inner])))
    peak = max(deviations[inner].max(), deviations.max() / 4)
    return coarse, 1.48 * float(np.median(sample(deviations[inner]))), float(peak)


def _two_levels(patches: list[_Patch], scale: float, dense: bool) -> tuple[float, float] | None:
    """The median of the dark side, and most of the typical height of an edge."""
    columns = []
    for patch in patches:
        values, steps, _ = patch.level
        radii = np.rint(scale * 4 / 3 / patch.sizes / steps).astype(int)
        strides = np.maximum(radii, 1)
        near = extremes(values, values, radii, strides)
        wide = extremes(*near, np.minimum(3 * radii, 3), EVERY_PIXEL)
        cells = (resampled(patch.level, steps * strides), near[1] - near[0], *wide)
        columns.append([patch.pick(cell, steps * strides) for cell in cells])
    values, rise, low, high = map(np.concatenate, zip(*columns, strict=True))
    if not len(rise):
        return None
    usual = max(np.median(sample(rise)), 1e-6 * rise.max())
    edges = rise > (min(2 * usual, (usual + rise.max()) / 2) if dense else 3.5 * usual)
    if not edges.any():
        return None
    rise, low, high = rise[edges], low[edges], high[edges]
    # The middle of an edge counts most, and bright debris little more than the rest.
    weights = np.sqrt(np.minimum(rise, 3 * np.quantile(rise, 0.7)) - usual) * rise / (high - low)
    half = _weighted_median((low + high) / 2, weights)
    dark = np.median(sample(values[values <= max(half, values.min())]))
    # A mean, as a median would jump between two kinds of object. Outliers count as 3 times off.
    heights = np.log(high - low)
    typical = _weighted_median(heights, weights)
    height = np.exp(np.average(np.clip(heights, typical - 1.2, typical + 1.2), weights=weights))
    # Where the bright side is much of the image, as in tissue, its median is steadier still.
    bright = values[values >= min(half, values.max())]
    spans = 0.75 * height, np.clip(np.median(sample(bright)) - dark, 0.4 * height, 0.9 * height)
    return float(dark), float(np.interp(len(bright) / len(values), [0.25, 0.5], spans))


def _weighted_median(values: Array, weights: Array) -> float:
    return float(np.quantile(sample(values), 0.5, weights=sample(weights), method="inverted_cdf"))


def _without_spikes(values: Array) -> Array:
    """Each pixel held within the range of its four neighbours, which removes hot pixels."""
    if min(values.shape[1:]) < 2:
        return values
    wide = np.pad(values, ((0, 0), (1, 1), (1, 1)), "reflect")
    up, down = wide[:, :-2, 1:-1], wide[:, 2:, 1:-1]
    left, right = wide[:, 1:-1, :-2], wide[:, 1:-1, 2:]
    low = np.minimum(np.minimum(up, down), np.minimum(left, right))
    high = np.maximum(np.maximum(up, down), np.maximum(left, right))
    return np.minimum(np.maximum(values, low, out=low), high, out=low)
