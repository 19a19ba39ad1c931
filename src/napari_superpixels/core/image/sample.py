"""The pixels that set a channel's scale: a sample of the specimen, without padding or debris."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from ..grid.jit import inline, kernel
from ..grid.pixels import place
from ..typing import Array

_SAMPLES = 4096
_TAIL = 0.005  # of the pixels, at each end, have no say in the range
_NOISE_WIDTHS = 12  # the range is at least this many σ, so that noise never fills it
_QUIET, _QUIET_MEAN = 0.98, 1.075  # of the rises tell the noise; their mean, for a unit normal
_ONLY_NOISE = 6  # a range of fewer σ holds nothing else
_FLAT = 0.9  # of the pixels with a padding's value, at least, equal their neighbour
_MOST_PADDINGS = 3
_SPECKLED = 0.2  # if more of the other pixels border a flat area, it is their background
_MOST_DEBRIS = 0.1  # of the pixels, at each end
_FAR = 3.0  # debris lies this many times the range of the rest beyond it,
_WORTHWHILE = 4.0  # and is left out only if the range then shrinks by this factor


class Sample(NamedTuple):
    """Some pixels of one channel."""

    places: Array  # (2, n) flat indices of each pixel and of the next in its row, or itself again
    values: Array
    rises: Array  # to that neighbour

    def only(self, kept: Array) -> "Sample":
        """The pixels where `kept` holds."""
        index = np.flatnonzero(kept)
        return Sample(self.places.take(index, 1), self.values.take(index), self.rises.take(index))


class ValueRange(NamedTuple):
    """A robust range, and the noise's σ."""

    low: float
    high: float
    sigma: float

    @property
    def span(self) -> float:
        """The range, widened where it is little more than noise."""
        return max(self.high - self.low, _NOISE_WIDTHS * self.sigma)


class Specimen(NamedTuple):
    """Where a channel's sample is free of padding and debris, and its levels."""

    places: Array
    levels: ValueRange
    median: float


def pick(shape: tuple[int, ...], usable: Array | None, among: Array | None = None) -> Array:
    """`Sample.places` for some of the usable pixels, or of those that `among` marks."""
    among = usable if among is None else among
    places = _unmasked_places(shape)
    if among is not None:
        places = places.compress(values_at(among, places[0]), axis=1)
        if len(places[0]) < _SAMPLES // 2:
            picks = np.flatnonzero(among)
            places = _with_neighbours(picks[_drawn(len(picks))], shape[2])
    if usable is not None:
        places = np.where(values_at(usable, places[1]), places, places[0])
    return places


@lru_cache(4)
def _unmasked_places(shape: tuple[int, ...]) -> Array:
    return _with_neighbours(_drawn(shape[0] * shape[1] * shape[2]), shape[2])


def _drawn(size: int) -> Array:
    return np.arange(size) if size <= _SAMPLES else (_fractions() * size).astype(int)


def _with_neighbours(picks: Array, width: int) -> Array:
    return np.array([picks, picks + (picks % width < width - 1)])


def values_at(volume: Array, places: Array) -> Array:
    """A (z, y, x) array at flat indices, without a copy of it in any memory layout."""
    _, height, width = volume.shape
    step_z, step_y, step_x = volume.strides
    if step_y == step_x * width and (len(volume) == 1 or step_z == step_y * height):
        return volume.reshape(-1)[places]  # several times faster
    return volume[np.unravel_index(places, volume.shape)]


def read(channel: Array, places: Array) -> Sample:
    """A channel's sample at these places."""
    exact = np.float32 if channel.dtype.kind in "biu" and channel.itemsize <= 2 else float
    pairs = values_at(channel, places)
    values, beside = pairs.astype(exact)  # float32 sorts faster
    return Sample(places, pairs[0] if pairs.dtype == np.float32 else values, beside - values)


def levels(values: Array, rises: Array) -> ValueRange:
    """The range of `values` without a few at each end, and the noise that `rises` show."""
    if not len(values):
        return ValueRange(0, 1, 0)
    return ValueRange(*_ends(_sort(values), _TAIL), sigma(rises))


def sigma(rises: Array) -> float:
    """The noise, from differences between neighbours, the largest left out."""
    kept = _sort(np.abs(rises))[: int(_QUIET * len(rises))]
    return float(kept.sum(dtype=float)) / max(len(kept), 1) / _QUIET_MEAN


def specimens(channels: Array, usable: Array | None, places: Array) -> list[Specimen]:
    """Each channel's range, noise and median, from a sample without its padding and debris."""
    found = np.full((len(channels), 4), np.nan)
    if channels.dtype == np.uint8 and places.size:
        pairs = np.empty((len(channels), places.shape[1], 2), np.uint8)
        counts = np.zeros((len(channels), 3, 256), np.int32)
        _counted(channels, np.ascontiguousarray(places), pairs, counts, found)
    return [
        _specimen(channels[index], usable, places)
        if math.isnan(low)
        else Specimen(places, ValueRange(low, high, noise), median)
        for index, (low, high, noise, median) in enumerate(found.tolist())
    ]


def _specimen(channel: Array, usable: Array | None, places: Array) -> Specimen:
    sample = read(channel, places)
    ordered = _sort(sample.values)
    plateaus = _plateaus(sample, ordered)
    if len(plateaus):
        sample = _without_padding(channel, usable, sample, plateaus)
        ordered = _sort(sample.values)
    return _without_debris(sample, ordered)


@cache
def _fractions() -> Array:
    # Random, so that no stripe or period in an image can line up with the sample.
    return np.sort(np.random.default_rng(0).random(_SAMPLES))


def _sort(values: Array) -> Array:
    """Most images hold whole numbers of 16 bits at most, which sort six times as fast by radix."""
    whole = values.clip(0, 65_535).astype(np.uint16)
    if (whole == values).all():
        return np.sort(whole, kind="stable").astype(values.dtype)
    return np.sort(values)


def _ends(ordered: Array, tail: float) -> tuple[float, float]:
    skip = round(tail * len(ordered))
    return float(ordered[skip]), float(ordered[-1 - skip])


def _without_padding(
    channel: Array, usable: Array | None, sample: Sample, plateaus: Array
) -> Sample:
    """Leave out the constant areas that stitching, rotating or saturation make."""
    rest = sample.only(~np.isin(sample.values, plateaus))
    few = len(rest.values) < _MOST_DEBRIS * len(sample.values)
    if few and len(plateaus) == 1:
        others = channel != plateaus[0] if usable is None else (channel != plateaus[0]) & usable
        rest = read(channel, pick(channel.shape, usable, others))
    if not (few and len(plateaus) > 1) and len(rest.values) and (rest.rises == 0).mean() < _FLAT:
        bordering = np.isin(values_at(channel, rest.places[1]), plateaus)
        if bordering.mean() < _SPECKLED:
            return rest.only(~bordering)
    # In a drawing every value is flat, so padding is known only by how far off it lies.
    for value in plateaus:
        rest = sample.only(sample.values != value)
        low, high, _ = levels(rest.values, rest.rises)
        if 0 < _FAR * (high - low) < max(low - value, value - high):
            sample = rest
    return sample


def _plateaus(sample: Sample, ordered: Array) -> Array:
    """The commonest values that nearly always equal their neighbour."""
    flat, least = _sort(sample.values[sample.rises == 0]), 1 + int(_TAIL * len(sample.values))
    common = flat[least:][flat[least:] == flat[:-least]]
    if not len(common):
        return common
    values = common[np.append(True, common[1:] != common[:-1])]
    flats = flat.searchsorted(values, "right") - flat.searchsorted(values)
    order = np.argsort(-flats, kind="stable")
    counts = ordered.searchsorted(values, "right") - ordered.searchsorted(values)
    return values[order[(flats >= _FLAT * counts)[order]][:_MOST_PADDINGS]]


def _without_debris(sample: Sample, ordered: Array) -> Specimen:
    """Leave out a small share of pixels that are far brighter or darker than all others."""
    places, values, rises = sample
    if not len(values):
        return Specimen(places, levels(values, rises), 0)
    median = float(ordered[len(values) // 2])
    whole = ValueRange(*_ends(ordered, _TAIL), sigma(rises))
    low, high = _ends(ordered, _MOST_DEBRIS)
    if low == high or max(low - whole.low, whole.high - high) <= _FAR * (high - low):
        return Specimen(places, whole, median)
    lower, higher = np.minimum(values, values + rises), np.maximum(values, values + rises)
    usual = ValueRange(low, high, sigma(rises[(lower >= low) & (higher <= high)]))
    low, high = low - _FAR * usual.span, high + _FAR * usual.span
    rest = sample.only((lower >= low) & (higher <= high))
    found = levels(rest.values, rest.rises)
    if found.high - found.low < _ONLY_NOISE * found.sigma:
        # What lies far off is all there is to see: sparse objects on an empty background.
        low, high = low - _FAR * usual.span, high + _FAR * usual.span
        found = ValueRange(max(whole.low, low), min(whole.high, high), found.sigma)
    gained = _WORTHWHILE * found.span < whole.span
    return Specimen(rest.places, found, median) if gained else Specimen(places, whole, median)


@kernel
def _counted(channels: Array, places: Array, pairs: Array, counts: Array, found: Array) -> None:
    """Low, high, σ and median of each 8-bit channel in which there can be no padding or debris.

    Counting spares a photograph a dozen sorts.
    """
    size = places.shape[1]
    for i in range(size):
        z, y, x = place(places[0, i], channels.shape[2] * channels.shape[3], channels.shape[3])
        beside = x + places[1, i] - places[0, i]
        for index in range(len(channels)):  # a short loop, so that many pixels are fetched at once
            line = channels[index, np.uint64(z), np.uint64(y)]
            pairs[index, i, 0], pairs[index, i, 1] = line[np.uint64(x)], line[np.uint64(beside)]
    for index in range(len(channels)):
        values, flats, rises = counts[index, 0], counts[index, 1], counts[index, 2]
        for i in range(size):
            value = pairs[index, i, 0]
            rise = np.uint8(abs(np.int32(pairs[index, i, 1]) - np.int32(value)))
            values[value] += 1
            flats[value] += rise == 0
            rises[rise] += 1
        kept = left = int(_QUIET * size)
        total = plateaus = so_far = 0
        for level in range(256):
            is_common = flats[level] > 1 + int(_TAIL * size)
            plateaus += is_common and flats[level] >= _FLAT * values[level]
            values[level] = so_far = so_far + values[level]
            total += level * min(rises[level], left)
            left -= min(rises[level], left)
        tail, debris = round(_TAIL * size), round(_MOST_DEBRIS * size)
        lowest, highest = _ranked(values, tail), _ranked(values, size - 1 - tail)
        low, high = _ranked(values, debris), _ranked(values, size - 1 - debris)
        has_debris = low < high and max(low - lowest, highest - high) > _FAR * (high - low)
        if not plateaus and not has_debris:
            found[index, 0], found[index, 1] = lowest, highest
            found[index, 2] = total / max(kept, 1) / _QUIET_MEAN
            found[index, 3] = _ranked(values, size // 2)


@inline
def _ranked(cumulative: Array, rank: int) -> int:
    value = 0
    for level in range(len(cumulative)):
        value += cumulative[level] <= rank
    return value
