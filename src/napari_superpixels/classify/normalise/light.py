"""Undoes a change of light, and never one of the specimen.

A channel in which the taught classes differ by brightness keeps the taught scale, times the gain
that its background shows. Any other is scaled to its own edges, short of magnifying mere noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from .brightness import DIFFERENT, Brightness
from .exposure import CLEAREST, LEAST_CLARITY, ChannelExposure, Exposure, as_columns
from .gain import Stain, dark_gain, light_gain, sheet_gain

_FAINTEST = 1 / 8  # of the taught contrast over noise: a fainter image is not stretched in full
_MOTTLING = 2.5  # contrast over noise that a background can have by itself
_MANY_FAINT = 0.1  # faint things that are no objects, for each pixel of the objects
_MANY_PALE = 0.4  # the same on a slide, whose stroma is always a little stained
_STAINING = (0.85, 2.5)  # from slide to slide; a much paler one may be a negative control
_MOST_TINT = 0.8  # a lamp's weakest colour over its strongest, beside the taught lamp's


class Levels(NamedTuple):
    """For each channel, `(value - low) / span` is what the learner sees."""

    low: tuple[float, ...]
    span: tuple[float, ...]
    noise: tuple[float, ...]  # σ of a pixel
    gain: tuple[float, ...]  # of the light; 1 for a channel that is scaled to its own edges
    black: tuple[float, ...]  # the level of no light
    empty: bool  # whether there is nothing but background
    padding: tuple[float, ...] | None
    full: bool = False  # whether no background is to be seen
    shown: tuple[bool, ...] = ()  # whether it has edges that are clear enough to be judged


class _Scale(NamedTuple):
    """The taught scale of one channel, at the light of the `reference`."""

    reference: ChannelExposure
    spans: tuple[float, float]  # the least and the most
    reaches: tuple[float, float]  # the same for the way from the background down to `low`


@dataclass(frozen=True, eq=False)
class Light:
    """What the taught images say about brightness. With no `taught` rows, it never counts."""

    clarity: Array  # each channel's lowest contrast over noise; infinite if it was always blank
    taught: Brightness
    background: int = 0
    colour: bool = False
    depth: bool = False

    def levels(self, exposure: Exposure) -> Levels:
        """How to scale a frame of this exposure."""
        if sheet := self._as_sheet(exposure):
            return sheet
        rows, blanks = [], []
        gains = self._gains(exposure.channels)
        for i, measured in enumerate(self._with_lamp(exposure.channels, gains)):
            low, span, blank = _own_levels(measured, self.clarity[i])
            gain, black = 1.0, 0.0
            if scale := self._scales[i]:
                gain, blank = gains[i], measured.blank
                ground = self._ground(measured, i)
                black = ground - gain * self._ground(scale.reference, i)
                low = ground - _within(ground - measured.low, scale.reaches, gain)
                span = _within(measured.span, scale.spans, gain)
            rows.append((low, span, measured.noise, gain, black))
            blanks.append(blank)
        # Where classes differ only in texture, an image with no edges need not be empty.
        has_edges = (np.isfinite(self.clarity) & (self.clarity > 1.01 * LEAST_CLARITY)).any()
        least = _FAINTEST * np.minimum(self.clarity, CLEAREST)
        shown = ~np.array(blanks) & ([measured.clarity for measured in exposure.channels] > least)
        levels = _levels(rows, all(blanks) and bool(has_edges), exposure)
        return levels._replace(shown=tuple(shown.tolist()))

    @cached_property
    def is_bright(self) -> Array:
        """For each channel, whether the objects are darker than the background."""
        contrasts = np.zeros((0, len(self.clarity)))
        for rows in self._frames:
            levels, ground = self.taught.levels[rows], self.taught.classes[rows] == self.background
            ground_level = levels[ground] if ground.any() else self.taught.exposures[rows[0], :, 2]
            spans = self.taught.exposures[rows[0], :, 1]
            contrasts = np.vstack([contrasts, (levels[~ground] - ground_level) / spans])
        if self.colour and len(contrasts):
            contrasts[:, :3] = contrasts[:, :3].mean(axis=1, keepdims=True)
        return contrasts.sum(axis=0) < 0

    @cached_property
    def counts(self) -> Array:
        """For each channel, whether its brightness tells the taught classes apart.

        It does if kinds of object differ by it, or if faint things are no objects. In the colours
        of a slide it always does, since they say how much stain there is.
        """
        taught, counts = self.taught, np.zeros(len(self.clarity), bool)
        if len(taught.classes):
            counts |= taught.rejected.mean(axis=0) > _MANY_FAINT
            counts[:3] |= self.colour and self.is_bright[0]
            contrasts = self._contrasts(self._plain_gains)
            kinds = set(taught.classes.tolist()) - {self.background}
            means = np.array(
                [np.median(contrasts[taught.classes == value], axis=0) for value in kinds]
            )
            if len(kinds) > 1:
                noise = np.median(taught.noises / self._plain_gains, axis=0)
                least, most = means.min(axis=0), means.max(axis=0)
                counts |= (most > DIFFERENT * least) & (most - least > noise)
        return counts & self._has_light

    @cached_property
    def _frames(self) -> list[Array]:
        """The rows of each taught frame."""
        keys = self.taught.frames
        return [np.flatnonzero(keys == key) for key in dict.fromkeys(keys.tolist())]

    @cached_property
    def _exposures(self) -> list[list[ChannelExposure]]:
        """Those of each row."""
        rows = self.taught.exposures.tolist()
        return [[ChannelExposure(*channel) for channel in row] for row in rows]

    @cached_property
    def _references(self) -> list[ChannelExposure | None]:
        """For each channel, the first taught exposure that shows something."""
        return [
            next((row[i] for row in self._exposures if not row[i].blank), None)
            for i in range(len(self.clarity))
        ]

    @cached_property
    def _plain_gains(self) -> Array:
        """Those of each row, with each channel judged alone."""
        return np.array([self._gains(row, alone=True) for row in self._exposures])

    @cached_property
    def _scales(self) -> list[_Scale | None]:
        """For each channel: the scale that it keeps, or None if it goes by its own edges alone.

        A channel that counts keeps one scale, unless the stain varied: where the classes agree
        better on each taught frame's own scale, it may have any in their range.
        """
        scales: list[_Scale | None] = [None] * len(self.clarity)
        # Faint things that nobody marked must not be stretched into objects in a control either.
        floored = (self.taught.faint > _MANY_FAINT).any(axis=0) & self._has_light & ~self.counts
        if not (self.counts | floored).any():
            return scales
        gains = np.array([self._gains(row) for row in self._exposures])
        on_one = self._disagreement(self._contrasts(gains))
        on_own = self._disagreement(self._contrasts(as_columns(self.taught.exposures).span))
        varied = floored | (on_own < on_one / 2)
        varied[:3] |= self._is_counterstain
        for i in np.flatnonzero(self.counts | floored).tolist():
            rows = [n for n, row in enumerate(self._exposures) if not row[i].blank]
            rows = rows if varied[i] else rows[:1]
            measured = [self._exposures[n][i] for n in rows]
            sizes = np.transpose(
                [(channel.span, self._ground(channel, i) - channel.low) for channel in measured]
            )
            limits = (_limits(x, floored[i], self._is_counterstain) for x in sizes / gains[rows, i])
            scales[i] = _Scale(measured[0], *limits)
        return scales

    @property
    def _has_light(self) -> Array:
        """For each channel: did it show something, and is it no depth?"""
        is_depth = np.arange(len(self.clarity)) >= len(self.clarity) - self.depth
        return np.isfinite(self.clarity) & ~is_depth

    @property
    def _is_counterstain(self) -> bool:
        """Is one class stained on a slide, with little that is paler marked as background?"""
        is_slide = self.colour and self.is_bright[0] and len(set(self.taught.classes)) == 2
        return bool(is_slide and self.taught.rejected.mean(axis=0).max() < _MANY_PALE)

    def _ground(self, measured: ChannelExposure, channel: int) -> float:
        """The level of the background."""
        return measured.top if self.is_bright[channel] else measured.low

    def _contrasts(self, units: Array) -> Array:
        """How far each row's class is from its frame's background, towards the objects."""
        grounds = [[self._ground(x, i) for i, x in enumerate(row)] for row in self._exposures]
        return (self.taught.levels - grounds) / units * np.where(self.is_bright, -1, 1)

    def _disagreement(self, contrasts: Array) -> Array:
        """For each channel, how much the contrast of a kind of object differs between frames."""
        classes = self.taught.classes
        kinds = [contrasts[classes == value] for value in set(classes) - {self.background}]
        size = np.max([np.abs(of_kind).mean(axis=0) for of_kind in kinds], axis=0, initial=1e-300)
        return np.sum([of_kind.std(axis=0) for of_kind in kinds], axis=0) / size + 0.05

    def _gains(self, channels: Sequence[ChannelExposure], alone: bool = False) -> list[float]:
        """Each channel's light over that of its reference."""
        pairs = list(zip(channels, self._references, strict=True))
        # A stain that all kinds of object have alike is as bright in a control as anywhere.
        common = [
            Stain(measured, taught)
            for i, (measured, taught) in enumerate(pairs[: 0 if alone else len(pairs) - self.depth])
            if taught and not (self.counts[i] or self.is_bright[i] or measured.blank)
        ]
        return [
            (light_gain(measured, taught) if bright else dark_gain(measured, taught, common))
            if taught
            else 1.0
            for (measured, taught), bright in zip(pairs, self.is_bright, strict=True)
        ]

    def _with_lamp(
        self, channels: tuple[ChannelExposure, ...], gains: list[float]
    ) -> list[ChannelExposure]:
        """Where no glass is in view, the palest stain is not taken for a lamp of its colour.

        Changes `gains` to match.
        """
        adjusted = list(channels)
        if self.colour and self.is_bright[0] and self.counts[:3].all():
            least = _MOST_TINT * max(gains[:3])
            for i in range(3):
                if gains[i] < least:
                    adjusted[i], gains[i] = (
                        adjusted[i]._replace(top=adjusted[i].top * least / gains[i]),
                        least,
                    )
        return adjusted

    def _as_sheet(self, exposure: Exposure) -> Levels | None:
        """The levels of a field that is all one class, as its level and noise show; else None."""
        taught, choices = self.taught, []
        count = len(self.clarity) - self.depth
        for row, channels in enumerate(self._exposures):
            stains = [Stain(*pair) for pair in zip(exposure.channels, channels, strict=True)]
            if taught.classes[row] != self.background:
                levels, noises = taught.levels[row], taught.noises[row]
                if fit := sheet_gain(stains[:count], self.is_bright, levels, noises):
                    choices.append((fit.misfit, row, fit.gain))
        if not choices:
            return None
        _, row, gain = min(choices)
        rows = []
        for i, measured in enumerate(exposure.channels):
            then, scale = self._exposures[row][i], self._scales[i]
            low, span, _ = _own_levels(then if i < count else measured, self.clarity[i])
            if scale and len(set(scale.spans)) == 1:
                span = scale.spans[0] * self._gains(self._exposures[row])[i]
            if i < count:
                low, span = measured.middle - gain * (taught.levels[row, i] - low), gain * span
            rows.append((low, span, measured.noise, gain if scale else 1.0, 0.0))
        return _levels(rows, False, exposure)._replace(full=True)


def own_levels(exposure: Exposure) -> Levels:
    """Each channel between the two sides of its own edges, whatever was taught."""
    rows = [
        (measured.low, measured.span, measured.noise, 1.0, 0.0) for measured in exposure.channels
    ]
    return _levels(rows, exposure.blank, exposure)


def _own_levels(measured: ChannelExposure, taught_clarity: float) -> tuple[float, float, bool]:
    """Low, span, and whether the channel is blank.

    The span is never so small that a smudge or noise would look like the taught objects.
    """
    clear = min(taught_clarity, CLEAREST) if math.isfinite(taught_clarity) else LEAST_CLARITY
    blank = measured.blank or measured.clarity < min(_FAINTEST * clear, _MOTTLING)
    span = max(measured.span, clear * measured.noise * (1 if blank else _FAINTEST))
    return measured.low - (measured.middle - measured.low) * (span / measured.span - 1), span, blank


def _limits(taught: Array, is_floor: bool, is_counterstain: bool) -> tuple[float, float]:
    """The least and the most for a size, from those of the taught frames."""
    if is_floor:
        return taught.min() / 2, np.inf
    if is_counterstain:
        taught = np.unique(taught)
        taught = np.append(taught, np.median(taught) * np.array(_STAINING))
        return np.quantile(taught, 0.1), taught.max()
    return taught.min(), taught.max()


def _within(value: float, limits: tuple[float, float], gain: float) -> float:
    return min(max(value, gain * limits[0]), gain * limits[1])


def _levels(rows: Sequence[tuple[float, ...]], empty: bool, of: Exposure) -> Levels:
    low, span, noise, gain, black = (
        tuple(map(float, column)) for column in zip(*rows, strict=True)
    )
    return Levels(low, span, noise, gain, black, empty, of.padding, shown=(False,) * len(rows))
