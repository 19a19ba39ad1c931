"""Cuts a frame into regions, and describes each by the means of filters of several widths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core import METHODS
from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from ...core.typing import Array
from ..filters import (
    EVERY_PIXEL,
    RegionMeans,
    blur,
    coarser,
    extremes,
    level_of,
    power_of_two,
    shape_table,
)
from ..normalise.light import Levels
from ..normalise.padding import known_pixels
from ..normalise.spec import REGION_SIDE, ChannelStack, FeatureSpec
from .guides import MOST_GUIDES, compressed, guides_of

SCALES = (1, 2, 4, 8, 16)  # σ of the filters, in grains

_WINDOWS = (4, 8, 16, 32)  # from a pixel to the side of the box whose extremes it is set against
_SMALLEST_REGION = 4  # pixels


class FrameRegions(NamedTuple):
    """A frame as regions. Row 0 stands for the pixels that are in none."""

    rows: Array  # (z, y, x): each pixel's region
    features: Array  # (regions + 1, features)
    pixels: Array  # of each region
    sizes: Array  # of a pixel, in grains


def find_regions(
    frame: ChannelStack,
    levels: Levels,
    channels: list[Array],
    method: str,
    pool: Pool,
    report: Progress,
) -> FrameRegions:
    """Cut a frame into regions, and describe them. `channels` are scaled."""
    known = known_pixels(frame, levels.padding)
    pixels = channels[0].size if known is None else np.count_nonzero(known)
    area = max(np.maximum(REGION_SIDE / frame.sizes, 1).prod(), _SMALLEST_REGION)
    flat = np.isinf(frame.sizes[0])
    part = 0 if flat else slice(None)
    rows = METHODS[method](
        np.stack([compressed(guide[part]) for guide in guides_of(channels, frame)]),
        max(round(pixels / area), 1),
        channel_axis=0,
        convert2lab=False,
        mask=None if known is None else known[part],
        spacing=frame.sizes[int(flat) :],
        workers=pool.workers,
        progress=stage(report, 0.05, 0.5),
    ).reshape(channels[0].shape)
    means = RegionMeans(rows)
    features = region_features(means, frame, levels, channels, pool, stage(report, 0.5, 1))
    return FrameRegions(rows, features, means.pixels, frame.sizes)


def feature_count(spec: FeatureSpec) -> int:
    """How many columns `region_features` gives."""
    channels = len(spec.channels) + spec.depth
    extra = channels * (channels > MOST_GUIDES) + 3 * spec.colour + spec.depth
    return _guide_columns(spec).stop + extra


def guide_means(features: Array, spec: FeatureSpec) -> Array:
    """(regions, guides): each region's own level in each guide."""
    return np.sinh(features[:, _guide_columns(spec)] * np.arcsinh(2)) / 2


def inner_looks(features: Array, spec: FeatureSpec) -> Array:
    """The columns that owe nothing to a region's surroundings: its own levels, and their spread."""
    columns = _guide_columns(spec)
    return np.hstack([features[:, columns], features[:, 1:][:, columns]])


def close_looks(features: Array, spec: FeatureSpec) -> Array:
    """The columns that neither noise nor far objects have much say in: levels, hue, and shapes
    that are 2 to 4 grains wide.
    """
    columns, guides = np.arange(feature_count(spec)), _guide_columns(spec)
    wide = range(_slope_column(spec, 2) - 1, _slope_column(spec, 8))
    is_close = np.isin(columns % guides.step, [0, 2, _slope_column(spec, 1), *wide])
    return features[:, is_close | (columns >= guides.stop)]


def slopes_of(features: Array, spec: FeatureSpec, scale: int) -> Array:
    """(regions, guides): the slope at one of `SCALES`."""
    return features[:, _slope_column(spec, scale) :][:, _guide_columns(spec)]


def region_features(
    means: RegionMeans,
    frame: ChannelStack,
    levels: Levels,
    channels: list[Array],
    pool: Pool,
    report: Progress,
) -> Array:
    """One row for each region of `means`. `channels` are scaled."""
    guides = guides_of(channels, frame)
    noises = guides_of(list(np.divide(levels.noise, levels.span)), frame)
    columns: list[Array] = []
    for start in range(0, len(guides), pool.workers):
        report(start / len(guides))
        columns += pool.map(
            lambda i: np.stack(
                [*_filtered(guides[i], float(noises[i]), frame.sizes, means)], dtype="f"
            ),
            range(start, min(start + pool.workers, len(guides))),
        )
    if len(guides) < len(channels):
        columns += [compressed(means.of(channel)) for channel in channels]
    if frame.colour:  # hue, which the channels' own levels hide
        gain = np.array(levels.gain)[:3, None]
        low = np.subtract(levels.low, levels.black)[:3, None] / gain
        span = np.array(levels.span)[:3, None] / gain
        light = np.array([means.of(channel) for channel in channels[:3]]) * span + low
        red, green, blue = np.arcsinh(light / (0.05 * span.max()))
        columns += [red - green, blue - green, red - blue]
    if frame.holes is not None:
        columns.append(means.of(frame.holes))
    return np.ascontiguousarray(np.vstack(columns, dtype=np.float32).T)


def _guide_columns(spec: FeatureSpec) -> slice:
    """The first of the columns that `_filtered` gives for each guide."""
    width = _slope_column(spec, SCALES[-1]) + 2 + spec.ndim + 3 * len(_WINDOWS)
    return slice(0, min(len(spec.channels) + spec.depth, MOST_GUIDES) * width, width)


def _slope_column(spec: FeatureSpec, scale: int) -> int:
    """Its place among the columns of one guide."""
    before = SCALES.index(scale)
    return 2 + before * (2 + spec.ndim) + min(before + 1, 2)


def _filtered(channel: Array, noise: float, sizes: Array, means: RegionMeans) -> Iterator[Array]:
    level = level_of(compressed(channel))
    mean = means.of(level.values)
    yield mean
    yield np.sqrt(np.maximum(means.of(level.values**2) - mean**2, 0))
    for scale in SCALES:
        level = coarser(level, scale / sizes)
        value, *shapes = means.table(shape_table(level), level.steps)
        if scale <= 2:  # a wider mean would say more about the neighbours than about the region
            yield value
        yield from shapes
        yield mean - value
    # A region's place between the extremes around it is the same for a dim object and a bright one.
    mean, steps = means.of(channel), EVERY_PIXEL
    pooled = (blur(channel, 1.5 / sizes),) * 2
    for window in _WINDOWS:
        strides = power_of_two(window / 2 / sizes) // steps
        pooled, steps = extremes(*pooled, strides - 1, strides), steps * strides
        radii = np.rint((window / sizes + 1) / steps - 1.01).astype(int)
        low, high = means.table(np.stack(extremes(*pooled, radii, EVERY_PIXEL)), steps)
        yield np.clip((mean - low) / (high - low + 1e-3), -1, 2)
        yield np.clip((mean - (low + high) / 2) / (high - low + 2 * noise + 0.05), -2, 2)
        yield np.arcsinh((mean - low) / (2 * max(noise, 0.01)))
