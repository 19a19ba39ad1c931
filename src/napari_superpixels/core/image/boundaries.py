"""Puts any boundary map on one scale, and weighs it by how much it has to say.

A map that has nothing to do with the image counts for nothing, and so does one that only repeats
the image's gradient. Walls count in any case: they are lines drawn in the map's highest value.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..typing import Array
from .boundary_sample import BoundarySample, known_values, sample_boundaries
from .source import Source

WALL, SUREST = 1.0, 0.3  # the strengths of a wall, and of the surest boundary that is not one

_USUAL, _LEAST_POWER = 0.15, 0.4  # a power lifts the median boundary to this share of the surest
_SHORTEST_WALL = 16  # pixels
_PIXELS_TO_A_STROKE, _ANY_STROKES = 10_000, 16  # how many loose lines anyone would draw
_FRAGMENTED = 2, 4  # times as many take a map's weight away
# The ranges of each correlation over which a map's weight goes from nothing to full, or back.
_RELATED, _REPEATING, _STRUCTURED = (0.12, 0.25), (0.38, 0.52), (0.08, 0.16)


class Strengths(np.ndarray[Any, Any]):
    """A map that is on the common scale already, as each tile of a larger map is."""

    weight = 1.0  # that of the scale which made it


class BoundaryScale(NamedTuple):
    """How a map's values become strengths. By default they all become 0."""

    floor: float = 0.0  # the value where there is no boundary
    span: float = 1.0
    power: float = 1.0
    weight: float = 0.0  # from 0 to 1
    wall: float = math.nan  # the value of walls, if there can be any

    def apply(self, boundaries: Any) -> Strengths:
        """float32 strengths of the same shape: from 0 to `SUREST`, and `WALL` on walls."""
        values = known_values(boundaries)
        shares = np.fmin(np.fmax((values - self.floor) / self.span, 0), 1).astype(np.float32)
        strengths = shares**self.power * (self.weight * SUREST)
        highest = values == self.wall
        if np.count_nonzero(highest) >= _SHORTEST_WALL:
            lines = scipy.ndimage.label(highest, np.ones((3,) * values.ndim))[0][highest]
            highest[highest] = np.bincount(lines)[lines] >= _SHORTEST_WALL
            strengths[highest] = WALL
        scaled = strengths.view(Strengths)
        scaled.weight = self.weight
        return scaled


def boundary_strengths(boundaries: Any, source: Source) -> tuple[Array | None, float]:
    """A caller's map as flat strengths, and its weight. None if there is no map, or none of use."""
    if boundaries is None:
        return None, 0.0
    values = source.aligned("boundaries", boundaries)
    if not isinstance(boundaries, Strengths):
        values = known_values(values, source.usable)
        values = boundaries = fit_boundary_scale([sample_boundaries(values, source)]).apply(values)
    return source.grid.embed(values, np.float32) if values.any() else None, boundaries.weight


def fit_boundary_scale(samples: Sequence[BoundarySample | None]) -> BoundaryScale:
    """One scale for the image whose tiles gave these samples."""
    seen = [sample for sample in samples if sample is not None]
    if not seen:
        return BoundaryScale()
    tiles = BoundarySample(*map(np.array, zip(*seen, strict=True)))
    values, top = tiles.values, tiles.highest.max()
    weights = np.broadcast_to(tiles.pixels[:, None], values.shape)
    floor = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    if top - floor <= (floor - tiles.lowest.min()) / 2:  # mostly high: that marks no boundaries
        return BoundaryScale()

    soft, usual, surest = (values > floor) & (values < top), top, top
    if soft.any():
        levels = np.quantile(
            values[soft], [0.5, 0.995], weights=weights[soft], method="inverted_cdf"
        )
        usual, surest = levels
    span = surest - floor
    power = np.log(_USUAL) / np.log(min((usual - floor) / span, _USUAL))
    weight, wall = _weight(tiles), top
    drawable = _ANY_STROKES + tiles.pixels.sum() / _PIXELS_TO_A_STROKE
    excess = tiles.loose_lines[tiles.highest == top].sum() / drawable
    if weight and excess > 1:  # thresholded edges, not walls; and in very many pieces, texture
        weight, wall = weight * np.interp(excess, _FRAGMENTED, (1, 0)), math.nan
    return BoundaryScale(*map(float, (floor, span, max(power, _LEAST_POWER), weight, wall)))


def _weight(tiles: BoundarySample) -> float:
    """How much a map counts, by the channel that says most. Each field has a row for each tile."""
    tiny = np.finfo(float).tiny
    # Either sign will do: a membrane's map lies where an image of nuclei is plainest.
    related = np.abs(np.average(tiles.related, 0, tiles.pixels * tiles.variation + tiny)).max()
    repeating = np.average(tiles.repeating, 0, tiles.pixels).max()
    both, near, far = np.average(tiles.structure, 0, tiles.pixels)
    structured = (both / (np.sqrt(near) * np.sqrt(far) + tiny)).max()
    # An image that is blank, or mere noise, cannot speak against a map.
    fitting = max(np.interp(related, _RELATED, (0, 1)), np.interp(structured, _STRUCTURED, (1, 0)))
    return float(fitting * np.interp(repeating, _REPEATING, (1, 0)))
