"""Fits how raw values become features: about 0 to 100, like CIELAB, whatever their range."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..options import DEPTH_WEIGHT
from ..typing import Array
from .axes import ChannelAxis
from .depth import known_log_depth
from .sample import Specimen, ValueRange, levels, pick, read, sigma, specimens, values_at
from .source import Source, open_source

MAX_FEATURES = 8  # more channels are reduced to this many principal components
_DEPTH_RANGE = 200.0  # in feature units: a step in depth is surer than one in colour
_DEPTH_ERRORS = 400.0  # that range is at least this many times the noise, and the rounding
_FEWEST_STAIRS, _COARSEST_ROUNDING = 8, 0.01
_DEPTH_SAMPLES = 1100
_KNEE, _KNEE_SIGMAS = 10.0, 6.0  # values rise as a square root beyond this, plus this many σ
_EXPOSURE_DRIFT = 0.2  # of the range
_IDENTITY = np.eye(3)


@dataclass(frozen=True)
class Scaling:
    """How an image's values become features. `fit_scaling` makes one.

    A channel's `(value - low) / span` is about 0 to 1. Colour then goes to CIELAB; other channels
    are multiplied by 100 and then by `mixing`. For IMSLIC they are bent in between.
    """

    low: Array
    span: Array
    colour: bool
    mixing: Array  # (features, channels); for colour, the diagonal weighs R, G and B
    noise: float  # σ of the features, root-sum-squared
    channels: int  # of the image, an opaque alpha included
    depth_low: float = 0.0  # of ln(depth)
    depth_gain: float = 0.0
    depth_weight: float = 0.0
    background: Array | float = 0.0  # each channel's median, from 0 to 100
    bend: Array | float = 0.0  # how fast a channel's slope falls with the distance from that

    @property
    def emptiness(self) -> float:
        """From 0 to 1: how far the image is a few objects on a quiet, even background."""
        if self.colour:
            return 0.0
        bends = np.full(len(self.low), self.bend)
        return float(bends[self.mixing.any(axis=0)].min()) * _KNEE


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
    places = pick(source.grid.shape, source.usable)
    colour = _is_colour(source, places, convert2lab)
    weights = _weights(channel_weights, len(source.values), colour)
    samples = specimens(source.values[: len(weights)], source.usable, places)
    low, span, sigmas = _ranges(samples, together=colour)
    # A sample can miss the few objects on a perfectly flat background.
    for channel, width in enumerate(span.tolist()):
        if width == 0:
            rare = _rare_span(source.values[channel], source.usable, low[channel])
            span[channel] = rare if colour else rare or 1
    if colour:
        span.fill(max(span.tolist()) or 1)

    mixing = _IDENTITY * weights if colour else _weigh(weights)
    if len(mixing) > MAX_FEATURES:
        values, rises = _read_together(source, samples)
        mixing = _reduce((values - low[:, None]) / span[:, None], rises / span[:, None], mixing)
    noise = _noise(source, samples, sigmas, mixing / span, colour)
    depth = (0, 0, 0) if source.depth is None else (*_fit_depth(source.depth, places), depth_weight)
    scaling = Scaling(low, span, colour, mixing, noise, len(source.values), *depth)
    return scaling if colour or len(samples) > MAX_FEATURES else _bent(scaling, samples, sigmas)


def check_scaling(scaling: Scaling, source: Source) -> None:
    """Raise unless the caller's `scaling` suits this image."""
    if not isinstance(scaling, Scaling):
        raise TypeError(f"scaling must come from fit_scaling, not be {type(scaling).__name__}")
    if scaling.channels != len(source.values):
        raise ValueError(
            f"scaling was fitted to {scaling.channels} channels, "
            f"but the image has {len(source.values)}"
        )


def _bent(scaling: Scaling, samples: list[Specimen], sigmas: Array) -> Scaling:
    """Where most pixels lie at one end of the range, give the values near them more of it.

    Bright objects are also the noisiest and the most textured, and would drown the dim ones.
    """
    background = (
        100 * (np.array([sample.median for sample in samples]) - scaling.low) / scaling.span
    )
    lopsided = np.clip((np.abs(background - 50) - 15) / 15, 0, 1)
    bend = lopsided / (_KNEE + _KNEE_SIGMAS * 100 * sigmas / scaling.span)
    return replace(scaling, background=np.clip(background, 0, 100), bend=bend)


def follow_exposure(scaling: Scaling, source: Source) -> Scaling:
    """The same scaling, unless bleaching or a change of light has moved a frame's range."""
    places = pick(source.grid.shape, source.usable)
    samples = specimens(source.values[: len(scaling.low)], source.usable, places)
    low, span, sigmas = _ranges(samples, together=scaling.colour)
    span = np.full(len(span), span.max()) if scaling.colour else span
    drift = np.maximum(np.abs(low - scaling.low), np.abs(span - scaling.span))
    moved = (drift > _EXPOSURE_DRIFT * scaling.span) & (span > 0)
    if not moved.any():
        return scaling
    low, span = np.where(moved, low, scaling.low), np.where(moved, span, scaling.span)
    noise = _noise(source, samples, sigmas, scaling.mixing / span, scaling.colour)
    return replace(scaling, low=low, span=span, noise=noise)


def _ranges(samples: list[Specimen], together: bool) -> tuple[Array, Array, Array]:
    """Each channel's robust lowest value, range and noise."""
    ranges = [sample.levels for sample in samples]
    if together:
        lowest = min([channel.low for channel in ranges])
        ranges = [ValueRange(lowest, channel.high, channel.sigma) for channel in ranges]
    rows = [(channel.low, channel.span, channel.sigma) for channel in ranges]
    low, span, sigmas = np.array(rows, float).T.copy()
    return low, span, sigmas


def _read_together(source: Source, samples: list[Specimen]) -> tuple[Array, Array]:
    """All channels' values and rises at the same pixels: those of the sample of median size."""
    places = sorted(samples, key=lambda sample: sample.places.size)[len(samples) // 2].places
    _, values, rises = zip(*(read(channel, places) for channel in source.values), strict=True)
    return np.array(values), np.array(rises)


def _noise(
    source: Source, samples: list[Specimen], sigmas: Array, gains: Array, colour: bool
) -> float:
    """The features' σ, root-sum-squared, where `gains` takes the channels to about 0 to 1."""
    if len(samples) > MAX_FEATURES:
        mixed = np.array([sigma(rises) for rises in gains @ _read_together(source, samples)[1]])
    else:
        mixed = gains @ sigmas  # each feature is one channel
    return 100 * math.hypot(*mixed.tolist()) / math.sqrt(3 if colour else 1)


def _is_colour(source: Source, places: Array, convert2lab: bool | None) -> bool:
    if convert2lab is not None and not isinstance(convert2lab, bool | np.bool_):
        raise TypeError(f"convert2lab must be True, False or None, not {convert2lab!r}")
    values, opaque = source.values, False
    if len(values) == 4:
        sample = np.array([values_at(channel, places[0]) for channel in values], float)
        opaque = bool((sample[3] >= sample.max(initial=1e-300)).all())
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


def _rare_span(channel: Array, usable: Array | None, background: float) -> float:
    differs = channel != background
    rare = channel[differs if usable is None else differs & usable]
    return float(np.median(np.abs(rare.astype(float) - background))) if rare.size else 0.0


def _weigh(weights: Array) -> Array:
    """The matrix that weighs the channels, with a row for each that counts."""
    mixing = np.diag(weights)[weights > 0]
    # More channels must not mean less regard for position: a few count as much as colour's
    # three, and the bands of a spectrum, which repeat each other, as one.
    worth = 3 if len(mixing) <= MAX_FEATURES else 1
    return mixing * min(1.0, np.sqrt(worth / (weights**2).sum()))


def _reduce(scaled: Array, rises: Array, mixing: Array) -> Array:
    """The matrix that takes many channels to the principal components of their weighted values."""
    if scaled.shape[1] < 2:
        return mixing[:MAX_FEATURES]
    _, components = np.linalg.eigh(np.cov(mixing @ np.clip(scaled, -0.5, 1.5)))
    mixing = components[:, : -MAX_FEATURES - 1 : -1].T @ mixing
    # Bands that are mostly noise were each scaled down, but their sum may be clear.
    span = max(levels(*pair).span for pair in zip(mixing @ scaled, mixing @ rises, strict=True))
    return mixing * (0.5 / span if 0 < span < 0.5 else 1)


def _fit_depth(depth: Array, places: Array) -> tuple[float, float]:
    """The lowest ln(depth), and the gain that takes it to the units of the features."""
    pairs = known_log_depth(values_at(depth, places[:, :: 1 + len(places[0]) // _DEPTH_SAMPLES]))
    values, neighbours = pairs[:, np.isfinite(pairs).all(axis=0)]
    found = levels(values, neighbours - values)
    # A shallow scene is stretched, up to the point where 1% of the distance is the whole range.
    span = min(max(found.span, 0.01), 1)
    error = max(found.sigma, _rounding(values))
    return found.low, _DEPTH_RANGE / max(span, _DEPTH_ERRORS * error)


def _rounding(logarithms: Array) -> float:
    """The usual gap between the values of a rounded depth. A few, or wide, gaps are real steps."""
    gaps = np.diff(np.sort(logarithms))
    gaps = np.sort(gaps[gaps > 0])
    usual = float(gaps[len(gaps) // 2]) if len(gaps) >= _FEWEST_STAIRS else 0.0
    return usual if usual < _COARSEST_ROUNDING else 0.0
