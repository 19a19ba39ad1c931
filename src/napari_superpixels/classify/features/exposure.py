"""Fits each channel's dark and bright level to an image, so that exposure does not matter.

The levels are read at the image's edges. Percentiles would depend on how many objects there are,
and a histogram's split on the brightest speck.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.grid.jit import Array
from .filters import Level, coarser, extremes, level_of, resampled
from .padding import find_padding, padding_mask
from .spec import ChannelStack, filled

_SCALES = (1.5, 3, 6, 12)  # in grains; the last is only there to be compared with
_SAMPLES = 2**16  # enough for a median
_STANDS_OUT = 7.0  # σ, which noise never reaches
_DENSE = 0.8  # from one scale to the next noise falls by half, and structure does not
_ODD_HEIGHT = 1.2  # an edge counts as at most e to this power times higher or lower than most
LEAST_CLARITY = 1.5  # span over noise; where only texture differs, the noise sets the span
_DEPTH_SPAN = 0.1  # of ln(depth)
_CLEAREST = 40.0  # contrast over noise, beyond which an image counts as no clearer
_ROUNDED = 0.1  # of the step between values: with less noise the image is clean, such as a mask
_DOUBTFUL = 2.5  # contrast over noise that a background's own mottling can have
_FAINTEST = 1 / 8  # of the contrast over noise that was taught


@dataclass(frozen=True)
class Exposure:
    """For each channel, `(value - low) / span` is about 0 on the dark side of edges, 1 beyond."""

    low: tuple[float, ...]
    span: tuple[float, ...]
    middle: tuple[float, ...]  # the median
    noise: tuple[float, ...]  # σ of a pixel
    blank: tuple[bool, ...]  # whether there is only noise and shading
    padding: tuple[float, ...] | None

    def clarity(self) -> Array:
        """Each channel's contrast over its noise; infinite where it is blank."""
        return np.where(self.blank, np.inf, np.divide(self.span, self.noise))

    def guarded(self, taught: Array) -> "Exposure":
        """Not stretched so far that a smudge or noise looks like what had this clarity."""
        clear = np.where(np.isfinite(taught), np.minimum(taught, _CLEAREST), LEAST_CLARITY)
        blank = self.blank | (self.clarity() < np.minimum(_FAINTEST * clear, _DOUBTFUL))
        span = np.maximum(self.span, clear * self.noise * np.where(blank, 1, _FAINTEST))
        low = self.low - np.subtract(self.middle, self.low) * (span / self.span - 1)
        return replace(
            self, low=tuple(low.tolist()), span=tuple(span.tolist()), blank=tuple(blank.tolist())
        )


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


def fit_levels(frames: Sequence[ChannelStack]) -> Exposure:
    """The levels of one frame, or of the whole that these are patches of."""
    padding = next((values for frame in frames if (values := find_padding(frame))), None)
    parts = [(frame, known_pixels(frame, padding)) for frame in frames]
    # A constant patch says nothing, and may be padding.
    parts = [(f, known) for f, known in parts if _varies(f, known)]
    count = len(frames[0].channels)
    rows = [_fit_channel(parts, i) if parts else (0.0, 1.0, 0.0, 1.0, True) for i in range(count)]
    if frames[0].holes is not None:  # ratios of distances mean the same in every scene
        _, _, middle, _, blank = rows[-1]
        rows[-1] = (middle, _DEPTH_SPAN, middle, _DEPTH_SPAN / _CLEAREST, blank)
    lows, spans, middles, noises, blanks = zip(*rows, strict=True)
    return Exposure(lows, spans, middles, noises, blanks, padding)


def known_pixels(frame: ChannelStack, padding: tuple[float, ...] | None) -> Array | None:
    """Those that are usable and not padding; None for all."""
    if padding is None:
        return frame.usable
    inside = ~padding_mask(frame, padding)
    return inside if frame.usable is None else inside & frame.usable


def _varies(frame: ChannelStack, known: Array | None) -> bool:
    chosen = (c if known is None else c[known] for c in frame.channels)
    return any(values.size and values.min() < values.max() for values in chosen)


def _fit_channel(
    parts: list[tuple[ChannelStack, Array | None]], channel: int
) -> tuple[float, float, float, float, bool]:
    """Its low, span, middle, noise, and whether it is blank."""
    raw = [f.channels[channel] if k is None else f.channels[channel][k] for f, k in parts]
    sample = _few(np.concatenate([_few(values) for values in raw])).astype(float)
    middle = float(np.median(sample))
    # float32 holds the rest whatever the offset and gain.
    unit = max(max(float(v.max()) - middle, middle - float(v.min())) for v in raw) or 1.0
    patches, rises = [], []
    for frame, known in parts:
        values = filled([frame.channels[channel]], known)[0]
        values = (np.subtract(values, middle, dtype=float) / unit).astype(np.float32)
        patches.append(_Patch(level_of(_without_spikes(values)), known, frame.sizes))
        axis = 2 if values.shape[2] > 1 else 1
        bends = np.diff(values, 2, axis, values.take([0], axis), values.take([-1], axis))
        rises.append(_few(patches[-1].pick(bends, np.ones(3, int))))
    bends = np.sort(np.abs(np.concatenate(rises)))
    noise = float(np.sqrt(np.mean(bends[: int(0.95 * len(bends)) + 1] ** 2) / 4.55))  # 1 for σ = 1
    found = _edge_levels(patches, noise)
    # Where noise is under one count, rounding draws contours on the faintest shading.
    count = np.diff(np.unique(sample)).min(initial=np.inf) / unit
    noise = float(count) if _ROUNDED * count < noise < count else noise
    low, span = found or (0.0, 0.0)
    span = max(span, LEAST_CLARITY * noise) or 1.0
    return middle + low * unit, span * unit, middle, max(noise, span / 1000) * unit, found is None


def _edge_levels(patches: list[_Patch], noise: float) -> tuple[float, float] | None:
    """Low and span at the finest scale that shows more than noise; None if none does."""
    fine = [patch.at(_SCALES[0]) for patch in patches]
    coarse, spread, peak = _band(fine, _SCALES[1])
    for scale in _SCALES[:-1]:
        coarsest, next_spread, next_peak = _band(coarse, 4 * scale)
        # Counts of a few photons have a median deviation of 0.
        white = noise * 0.67 / np.sqrt(np.maximum(3.55 * scale / patches[0].sizes, 1).prod())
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
    deviations = np.abs(band - np.median(_few(band[inner])))
    peak = max(deviations[inner].max(), deviations.max() / 4)
    return coarse, 1.48 * float(np.median(_few(deviations[inner]))), float(peak)


def _two_levels(patches: list[_Patch], scale: float, dense: bool) -> tuple[float, float] | None:
    columns = []
    for patch in patches:
        values, steps, _ = patch.level
        radii = np.rint(scale * 4 / 3 / patch.sizes / steps).astype(int)
        strides = np.maximum(radii, 1)
        near = extremes(values, values, radii, strides)
        wide = extremes(*near, np.minimum(3 * radii, 3), np.ones(3, int))
        cells = (resampled(patch.level, steps * strides), near[1] - near[0], *wide)
        columns.append([patch.pick(cell, steps * strides) for cell in cells])
    values, rise, low, high = map(np.concatenate, zip(*columns, strict=True))
    if not len(rise):
        return None
    usual = np.median(_few(rise))
    edges = rise > max((2 if dense else 3.5) * usual, 1e-6 * rise.max())
    if not edges.any():
        edges = rise > np.quantile(rise, 0.8) if dense else edges
        if not edges.any():
            return None
    rise, low, high = rise[edges], low[edges], high[edges]
    # The middle of an edge counts most, and a bright edge little more than a faint one.
    middles = rise / (high - low)
    clear = np.minimum(np.log(rise / max(usual, 1e-6 * rise.max())), 3)
    strong = _quantile(rise, clear * middles**2, 0.7)
    weights = np.sqrt(np.minimum(rise, 3 * strong) - usual) * middles
    half = _quantile((low + high) / 2, weights, 0.5)
    dark = np.median(_few(values[values <= max(half, values.min())]))
    # A mean, as a median would jump between two kinds of object.
    heights = np.log(high - low)
    typical = _quantile(heights, weights, 0.5)
    heights = np.clip(heights, typical - _ODD_HEIGHT, typical + _ODD_HEIGHT)
    height = np.exp(np.average(heights, weights=weights))
    # Where the bright side is much of the image, as in tissue, its median is steadier still.
    bright = values[values >= min(half, values.max())]
    share = np.clip((np.median(_few(bright)) - dark) / height, 0.4, 0.9)
    return float(dark), float(
        height * np.interp(len(bright) / len(values), [0.25, 0.5], [0.75, share])
    )


def _quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(_few(values), share, weights=_few(weights), method="inverted_cdf"))


def _few(values: Array) -> Array:
    """An even sample. Its stride is odd, so that it does not keep to a few columns."""
    return values.reshape(-1)[:: values.size // _SAMPLES | 1]


def _without_spikes(values: Array) -> Array:
    """Each pixel held within the range of its four neighbours, which removes hot pixels."""
    if min(values.shape[1:]) < 2:
        return values
    wide = np.pad(values, ((0, 0), (1, 1), (1, 1)), "reflect")
    up, down, left, right = (
        wide[:, :-2, 1:-1],
        wide[:, 2:, 1:-1],
        wide[:, 1:-1, :-2],
        wide[:, 1:-1, 2:],
    )
    low = np.minimum(np.minimum(up, down), np.minimum(left, right))
    high = np.maximum(np.maximum(up, down), np.maximum(left, right))
    return np.minimum(np.maximum(values, low, out=low), high, out=low)
