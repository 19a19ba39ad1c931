"""Describes each region by the means of filters of several widths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core import METHODS
from ...core.grid.jit import Array
from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from .exposure import Exposure, known_pixels
from .filters import blur, coarser, extremes, level_of, power_of_two, region_sums, shape_table
from .spec import REGION_SIDE, ChannelStack, filled

SCALES = (1, 2, 4, 8, 16)  # σ of the filters, in grains
MOST_FILTERED = 8  # channels; more are filtered as this many means of neighbouring ones

_WINDOWS = (4, 8, 16, 32)  # from a pixel to the side of the box whose extremes it is set against
_SMALLEST_REGION = 4  # pixels
_EVERY_PIXEL = np.ones(3, int)


class Described(NamedTuple):
    """A frame as regions. Row 0 stands for the pixels that are in none."""

    rows: Array  # (z, y, x): each pixel's region
    features: Array  # (regions + 1, features)
    guides: list[Array]  # the channels that were filtered, between their levels
    sizes: Array
    usable: Array | None
    blank: bool


def describe_frame(
    frame: ChannelStack, levels: Exposure, method: str, pool: Pool, report: Progress
) -> Described:
    """Cut a frame into regions, and describe them."""
    known = known_pixels(frame, levels.padding)
    channels = scaled_channels(frame, levels, known)
    guides = guides_of(channels, frame, levels)[0]
    pixels = channels[0].size if known is None else np.count_nonzero(known)
    area = max(np.maximum(REGION_SIDE / frame.sizes, 1).prod(), _SMALLEST_REGION)
    flat = np.isinf(frame.sizes[0])
    part = 0 if flat else slice(None)
    rows = METHODS[method](
        np.stack([_compressed(guide[part]) for guide in guides]),
        max(round(pixels / area), 1),
        channel_axis=0,
        convert2lab=False,
        mask=None if known is None else known[part],
        spacing=frame.sizes[int(flat) :],
        workers=pool.workers,
        progress=stage(report, 0.05, 0.5),
    ).reshape(channels[0].shape)
    features = region_features(rows, frame, levels, channels, pool, stage(report, 0.5, 1))
    return Described(rows, features, guides, frame.sizes, frame.usable, all(levels.blank))


def scaled_channels(frame: ChannelStack, levels: Exposure, known: Array | None) -> list[Array]:
    """Each channel between its levels."""
    return [
        np.clip(np.subtract(channel, low, dtype=float) / span, -1e4, 1e4).astype(np.float32)
        for channel, low, span in zip(
            filled(frame.channels, known), levels.low, levels.span, strict=True
        )
    ]


def guides_of(
    channels: list[Array], frame: ChannelStack, levels: Exposure
) -> tuple[list[Array], Array]:
    """The images to filter, and the noise of each."""
    noises = np.divide(levels.noise, levels.span)
    if len(channels) <= MOST_FILTERED:
        return channels, noises
    depth = int(frame.holes is not None)
    groups = np.array_split(np.arange(len(channels) - depth), MOST_FILTERED - depth)
    groups += [np.array([-1])] * depth
    means = [np.mean([channels[i] for i in group], axis=0) for group in groups]
    return means, np.array([noises[group].mean() for group in groups])


def feature_count(channels: int, colour: bool, depth: bool, ndim: int) -> int:
    """How many columns `region_features` gives. `channels` leaves out depth."""
    filtered = 2 + len(SCALES) * (3 + ndim) - 3 + 3 * len(_WINDOWS)
    extra = (channels + depth) * (channels + depth > MOST_FILTERED) + 3 * colour + depth
    return min(channels + depth, MOST_FILTERED) * filtered + extra


def region_features(
    rows: Array,
    frame: ChannelStack,
    levels: Exposure,
    channels: list[Array],
    pool: Pool,
    report: Progress,
) -> Array:
    """One row for each number up to the highest in `rows`."""
    means = _Means(rows)
    guides, noises = guides_of(channels, frame, levels)
    columns: list[Array] = []
    for start in range(0, len(guides), pool.workers):
        report(start / len(guides))
        columns += pool.map(
            lambda i: np.stack([*_filtered(guides[i], noises[i], frame.sizes, means)], dtype="f"),
            range(start, min(start + pool.workers, len(guides))),
        )
    if len(guides) < len(channels):
        columns += [_compressed(means.of(channel)) for channel in channels]
    if frame.colour:  # hue, which the channels' own levels hide
        light = [
            means.of(c) * s + low
            for c, s, low in zip(channels[:3], levels.span, levels.low, strict=False)
        ]
        red, green, blue = np.arcsinh(np.divide(light, 0.05 * max(levels.span[:3])))
        columns += [red - green, blue - green, red - blue]
    if frame.holes is not None:
        columns.append(means.of(frame.holes))
    return np.ascontiguousarray(np.vstack(columns, dtype=np.float32).T)


class _Means:
    """Averages over regions."""

    def __init__(self, rows: Array) -> None:
        self.rows = np.ascontiguousarray(rows, np.int32)
        self.pixels = np.maximum(np.bincount(self.rows.ravel()), 1)

    def table(self, table: Array, steps: Array = _EVERY_PIXEL) -> Array:
        return region_sums(self.rows, len(self.pixels), table, steps).T / self.pixels

    def of(self, volume: Array) -> Array:
        return self.table(np.ascontiguousarray(volume[..., None], np.float32))[0]


def _compressed(values: Array) -> Array:
    """Still 0 and 1 at the levels, but logarithmic beyond, so that bright is no outlier."""
    return np.arcsinh(2 * values) / np.float32(np.arcsinh(2))


def _filtered(channel: Array, noise: float, sizes: Array, means: _Means) -> Iterator[Array]:
    level = level_of(_compressed(channel))
    own = means.of(level.values)
    yield own
    yield np.sqrt(np.maximum(means.of(level.values**2) - own**2, 0))
    for scale in SCALES:
        level = coarser(level, scale / sizes)
        shapes = means.table(shape_table(level), level.steps)
        yield from shapes[int(scale > 2) : 4 + np.isfinite(sizes[0])]
        yield own - shapes[0]
    # A region's place between the extremes around it is the same for a dim object and a bright one.
    own, steps = means.of(channel), _EVERY_PIXEL
    pooled = (blur(channel, 1.5 / sizes),) * 2
    for window in _WINDOWS:
        strides = power_of_two(window / 2 / sizes) // steps
        pooled, steps = extremes(*pooled, strides - 1, strides), steps * strides
        radii = np.rint((window / sizes + 1) / steps - 1.01).astype(int)
        low, high = means.table(np.stack(extremes(*pooled, radii, _EVERY_PIXEL), -1), steps)
        yield np.clip((own - low) / (high - low + 1e-3), -1, 2)
        yield np.clip((own - (low + high) / 2) / (high - low + 2 * noise + 0.05), -2, 2)
        yield np.arcsinh((own - low) / (2 * max(noise, 0.01)))
