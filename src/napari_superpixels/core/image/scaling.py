"""Fits how raw values become features: about 0 to 100, like CIELAB, whatever their range."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ..grid.jit import Array
from ..options import DEPTH_WEIGHT
from .axes import ChannelAxis
from .depth import log_depth
from .source import Source, open_source

MAX_FEATURES = 8  # more channels are reduced to this many principal components
_SAMPLES = 4096
_TAIL = 0.005  # of the pixels, at each end, have no say in the range
_NOISE_WIDTHS = 12  # the range is at least this many σ, so that noise never fills it
_DEPTH_RANGE = 200.0  # in feature units: a step in depth is surer than one in colour
_EXPOSURE_DRIFT = 0.2  # of the range


@dataclass(frozen=True)
class Scaling:
    """How an image's values become features. `fit_scaling` makes one.

    A channel's `(value - low) / span` is about 0 to 1. Colour then goes to CIELAB; other channels
    are multiplied by 100 and then by `mixing`.
    """

    low: Array
    span: Array
    colour: bool
    mixing: Array  # (features, channels); for colour, the diagonal weighs R, G and B
    noise: float  # σ of the features, root-sum-squared
    channels: int  # of the image, an opaque alpha included
    depth_low: float = 0.0  # of ln(depth)
    depth_gain: float = 0.0


def fit_scaling(
    image: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    channel_weights: Any = None,
    depth: Any = None,
    depth_weight: float = DEPTH_WEIGHT.default,
    mask: Any = None,
) -> Scaling:
    """Fit the scaling once, to pass as `scaling=` for each tile or frame of a larger whole.

    The arguments are those of `imslic`. A mosaic of patches from the whole serves as `image`.
    """
    source = open_source(image, channel_axis, mask, depth)
    return fit_source(source, convert2lab, channel_weights, depth_weight)


def fit_source(
    source: Source, convert2lab: bool | None, channel_weights: Any, depth_weight: float
) -> Scaling:
    """The scaling of a checked image, from a sample of its usable pixels."""
    depth_weight = DEPTH_WEIGHT.check(depth_weight)
    here, beside = _sample(source.grid.shape, source.usable)
    values, rises = _read(source, here, beside)
    colour = _is_colour(source, values, convert2lab)
    weights = _weights(channel_weights, len(values), colour)
    values, rises = values[: len(weights)], rises[: len(weights)]

    low, span = _ranges(values, rises, together=colour)
    for channel in np.flatnonzero(span == 0):
        # A sample can miss the few objects on a perfectly flat background.
        span[channel] = _rare_span(source.values[channel], source.usable, low[channel])
    if colour:
        span[:] = span.max()
    span[span == 0] = 1

    mixing = np.diag(weights)
    if not colour:
        mixing = _reduce((values - low[:, None]) / span[:, None], rises / span[:, None], weights)
    noise = _noise(rises, span, mixing, colour)
    depth_low, depth_gain = _fit_depth(source, here, beside)
    return Scaling(
        low, span, colour, mixing, noise, len(source.values), depth_low, depth_gain * depth_weight
    )


def follow_exposure(scaling: Scaling, source: Source) -> Scaling:
    """The same scaling, unless bleaching or a change of light has moved a frame's range."""
    values, rises = _read(source, *_sample(source.grid.shape, source.usable))
    used = len(scaling.low)
    low, span = _ranges(values[:used], rises[:used], together=scaling.colour)
    span = np.full(used, span.max()) if scaling.colour else span
    drift = np.maximum(np.abs(low - scaling.low), np.abs(span - scaling.span))
    moved = (drift > _EXPOSURE_DRIFT * scaling.span) & (span > 0)
    if not moved.any():
        return scaling
    low, span = np.where(moved, low, scaling.low), np.where(moved, span, scaling.span)
    noise = _noise(rises[:used], span, scaling.mixing, scaling.colour)
    return replace(scaling, low=low, span=span, noise=noise)


def _read(
    source: Source, here: tuple[Array, ...], beside: tuple[Array, ...]
) -> tuple[Array, Array]:
    """Each channel's values at the sample, and their differences from the neighbours'."""
    values = source.values[:, here[0], here[1], here[2]].astype(float)
    return values, source.values[:, beside[0], beside[1], beside[2]] - values


def _noise(rises: Array, span: Array, mixing: Array, colour: bool) -> float:
    scaled = np.einsum("fc,cn->fn", mixing, 100 * rises / span[:, None])
    return float(np.sqrt((_sigma(scaled) ** 2).sum() / (3 if colour else 1)))


@cache
def _fractions(count: int) -> Array:
    # Random, so that no stripe or period in an image can line up with the sample.
    return np.sort(np.random.default_rng(0).random(count))


def _sample(shape: tuple[int, ...], usable: Array | None) -> tuple[tuple[Array, ...], ...]:
    """Coordinates of some usable pixels, and of each one's neighbour (itself, if it has none)."""
    size = shape[0] * shape[1] * shape[2]
    picks = np.arange(size) if size <= _SAMPLES else (_fractions(_SAMPLES) * size).astype(int)
    if usable is not None:
        picks = picks[usable[np.unravel_index(picks, shape)]]
        if len(picks) < _SAMPLES // 2:
            picks = np.flatnonzero(usable) if usable.any() else np.zeros(0, int)
            if len(picks) > _SAMPLES:
                picks = picks[(_fractions(_SAMPLES) * len(picks)).astype(int)]
    z, y, x = np.unravel_index(picks, shape)
    right = np.minimum(x + 1, shape[2] - 1)
    if usable is not None:
        right = np.where(usable[z, y, right], right, x)
    return (z, y, x), (z, y, right)


def _is_colour(source: Source, values: Array, convert2lab: bool | None) -> bool:
    if convert2lab is not None and not isinstance(convert2lab, bool | np.bool_):
        raise TypeError(f"convert2lab must be True, False or None, not {convert2lab!r}")
    opaque = len(values) == 4 and bool((values[3] >= values.max(initial=1e-300)).all())
    if convert2lab is None:
        return source.channels_last and (len(values) == 3 or opaque)
    if convert2lab and not (len(values) == 3 or opaque):
        raise ValueError(
            f"convert2lab=True needs RGB or opaque RGBA, but the image has {len(values)} channels"
        )
    return bool(convert2lab)


def _weights(channel_weights: Any, channels: int, colour: bool) -> Array:
    used = 3 if colour else channels
    if channel_weights is None:
        return np.ones(used)
    weights = np.asarray(channel_weights)
    if (
        weights.dtype.kind not in "biuf"
        or weights.shape not in ((channels,), (used,))
        or not (np.isfinite(weights) & (weights >= 0)).all()
        or not weights[:used].any()
    ):
        raise ValueError(
            f"channel_weights must be {channels} numbers, one for each channel, none negative "
            f"and not all 0, not {channel_weights!r}"
        )
    return weights[:used] / weights[:used].max()


def _sigma(rises: Array) -> Array:
    """Each row's noise, from differences between neighbours, the largest left out."""
    kept = np.sort(np.abs(rises), axis=1)[:, : int(0.98 * rises.shape[1])]
    return kept.sum(axis=1) / max(kept.shape[1], 1) / 1.075  # that mean, for a unit normal


def _ranges(values: Array, rises: Array, together: bool) -> tuple[Array, Array]:
    """Each row's robust lowest value and range."""
    if not values.size:
        return np.zeros(len(values)), np.ones(len(values))
    ordered = np.sort(values, axis=1)
    skip = round(_TAIL * values.shape[1])
    low, high = ordered[:, skip], ordered[:, -1 - skip]
    if together:
        low = np.full(len(low), low.min())
    return low.copy(), np.maximum(high - low, _NOISE_WIDTHS * _sigma(rises))


def _rare_span(channel: Array, usable: Array | None, background: float) -> float:
    differs = channel != background
    rare = channel[differs if usable is None else differs & usable]
    return float(np.median(np.abs(rare.astype(float) - background))) if rare.size else 0.0


def _reduce(scaled: Array, rises: Array, weights: Array) -> Array:
    """The matrix that weighs the channels, and reduces them if they are many."""
    used = weights > 0
    mixing = np.diag(weights)[used]
    # More channels must not mean less regard for position: a few count as much as colour's
    # three, and the bands of a spectrum, which repeat each other, as one.
    mixing *= min(1, np.sqrt((3 if len(mixing) <= MAX_FEATURES else 1) / (weights**2).sum()))
    if len(mixing) <= MAX_FEATURES or scaled.shape[1] < 2:
        return mixing[:MAX_FEATURES]
    _, components = np.linalg.eigh(np.cov(np.clip(scaled[used], -0.5, 1.5) * weights[used, None]))
    mixing = components[:, : -MAX_FEATURES - 1 : -1].T @ mixing
    # Bands that are mostly noise were each scaled down, but their sum may be clear.
    span = _ranges(mixing @ scaled, mixing @ rises, together=False)[1].max()
    return mixing * (0.5 / span if 0 < span < 0.5 else 1)


def _fit_depth(
    source: Source, here: tuple[Array, ...], beside: tuple[Array, ...]
) -> tuple[float, float]:
    if source.depth is None:
        return 0.0, 0.0
    values, neighbours = log_depth(source.depth[here]), log_depth(source.depth[beside])
    known = np.isfinite(values) & np.isfinite(neighbours)
    if not known.any():
        return 0.0, _DEPTH_RANGE
    values, neighbours = values[None, known], neighbours[None, known]
    low, span = _ranges(values, neighbours - values, together=False)
    # A shallow scene is stretched, up to the point where 1% of the distance is the whole range.
    return float(low[0]), _DEPTH_RANGE / float(np.clip(span[0], 0.01, 1))
