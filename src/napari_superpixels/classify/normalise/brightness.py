"""Measures how bright the marked classes are, and whether faint things lie among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..filters import (
    EVERY_PIXEL,
    cells_of,
    coarse_steps,
    coarser,
    extremes,
    level_of,
    resampled,
    sample,
)
from .exposure import ChannelExposure, Exposure, as_columns, noise_of, ripples
from .padding import known_pixels
from .spec import ChannelStack, filled

DIFFERENT = 1.5  # times the contrast of another thing, for brightness to tell the two apart

_UNLIKE = 4.0  # the same for things that nobody marked
_CREST, _FOOT = 6, 12  # grains within which a thing is about the highest, and falls away
_FEW = 20  # cells, which are too few to take a share of
_STANDS_OUT = 1.5  # times the noise of a pixel, once that is smoothed away


class Brightness(NamedTuple):
    """A row for each class in each taught frame, and then an axis of channels."""

    frames: Array  # a key for the frame
    classes: Array
    exposures: Array  # the frame's, with the fields of `ChannelExposure` along a last axis
    levels: Array  # the median of the marked pixels
    noises: Array  # their σ
    rejected: Array  # the share of marked things that are fainter than the objects, and background
    faint: Array  # the share of all things that are far fainter than any marked object

    @classmethod
    def none(cls, channels: int) -> "Brightness":
        whole, table = np.zeros(0, np.int64), np.zeros((0, channels))
        exposures = np.zeros((0, channels, len(ChannelExposure._fields)))
        return cls(whole, whole, exposures, table, table, table, table)


class Relief(NamedTuple):
    """A frame on a coarse grid: (channels, cells), in spans from the middle of each channel."""

    exposure: Exposure
    shape: tuple[int, ...]  # the frame's
    steps: Array
    smooth: Array
    ripples: Array
    raised: Array  # 1 where it stands above its surroundings, -1 where below, else 0

    def cells(self, places: Array) -> Array:
        """The cell of each of a sample of these pixels."""
        pixels = np.unravel_index(sample(places), self.shape)
        nearest = [x[at] for x, at in zip(cells_of(self.shape, self.steps), pixels, strict=True)]
        return np.ravel_multi_index(nearest, -(-np.array(self.shape) // self.steps))


class Marked(NamedTuple):
    """A taught frame, with the flat index and the class of each marked pixel."""

    key: int
    relief: Relief
    places: Array
    marks: Array


def relief_of(frame: ChannelStack, exposure: Exposure) -> Relief:
    """All that `measure_brightness` needs of a frame's pixels."""
    steps, rows = coarse_steps(frame.sizes), []
    channels = filled(frame.channels, known_pixels(frame, exposure.padding))
    for channel, measured in zip(channels, exposure.channels, strict=True):
        values = np.clip(
            np.subtract(channel, measured.middle, dtype=float) / measured.span, -1e4, 1e4
        )
        level = level_of(values)
        fine = resampled(level._replace(values=ripples(level.values)), steps)
        smooth = resampled(coarser(level, 1.5 / frame.sizes), steps)
        near, far = (
            extremes(smooth, smooth, np.rint(reach / frame.sizes / steps).astype(int), EVERY_PIXEL)
            for reach in (_CREST, _FOOT)
        )
        least = _STANDS_OUT * measured.noise / measured.span
        crest = smooth - far[0] > np.maximum(least, 5 * (near[1] - smooth))
        trough = far[1] - smooth > np.maximum(least, 5 * (smooth - near[0]))
        raised = (crest.view("i1") - trough).astype("i1")
        rows.append((smooth.ravel(), fine.ravel(), raised.ravel()))
    return Relief(exposure, channels[0].shape, steps, *map(np.stack, zip(*rows, strict=True)))


def measure_brightness(frames: Sequence[Marked], before: Brightness, background: int) -> Brightness:
    """The rows `before`, and those of these frames, which replace any of their frame and class."""
    rows = {row[:2]: row for row in zip(*before, strict=True)}
    for key, relief, places, marks in frames:
        exposures = np.array(relief.exposure.channels, float)
        measured = as_columns(exposures)
        for value in np.unique(marks):
            cells = relief.cells(places[marks == value])
            level = measured.middle + measured.span * np.median(relief.smooth[:, cells], axis=1)
            noise = measured.span * [
                max(noise_of(channel[cells]), 1e-3) for channel in relief.ripples
            ]
            rows[key, value] = (key, value, exposures, level, noise, 0 * level, 0 * level)
    table = Brightness(*map(np.array, zip(*rows.values(), strict=True)))
    for frame in frames:
        of_frame = table.frames == frame.key
        table.rejected[of_frame], table.faint[of_frame] = _faint_shares(frame, table, background)
    return table


def contrasts_of(table: Brightness, background: int) -> Array:
    """How far each row's level is above that of its frame's background."""
    grounds = as_columns(table.exposures).middle.copy()
    for row in np.flatnonzero(table.classes == background):
        grounds[table.frames == table.frames[row]] = table.levels[row]
    return table.levels - grounds


def _faint_shares(frame: Marked, table: Brightness, background: int) -> Array:
    """`Brightness.rejected` and `Brightness.faint` for one frame."""
    relief, objects = frame.relief, table.classes != background
    of_frame = objects & (table.frames == frame.key)
    contrasts = contrasts_of(table, background)[of_frame if of_frame.any() else objects]
    if not len(contrasts):
        return np.zeros((2, len(relief.smooth)))
    ground, inside = (
        relief.cells(frame.places[(frame.marks == background) == side]) for side in (True, False)
    )
    shares, is_filled = [], len(frame.places) > np.prod(relief.shape) / 2  # as by outlines
    for i, measured in enumerate(relief.exposure.channels):
        contrast = max(contrasts[:, i], key=abs) / measured.span or 1.0
        side = measured.low if contrast > 0 else measured.top
        base, sign = (side - measured.middle) / measured.span, np.sign(contrast)
        things, raised = np.flatnonzero(relief.raised[i] == sign), relief.raised[i]
        on_things, on_ground, on_objects = (
            (relief.smooth[i].take(cells) - base) / contrast
            for cells in (things, ground[raised[ground] == sign], inside)
        )
        faintest = np.quantile(on_objects, 0.1) / _UNLIKE if len(inside) else 0
        # Whoever outlines the objects has not pointed at every faint thing between them.
        rejected = ((on_ground < 1 / DIFFERENT) & ~(is_filled & (on_ground < faintest))).sum()
        marked = rejected + (raised[inside] == sign).sum()
        faint = (on_things < faintest).sum()
        shares.append((rejected / max(marked, _FEW), faint / max(len(things), _FEW)))
    return np.transpose(shares)
