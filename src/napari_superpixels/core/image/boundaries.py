"""Puts any boundary map on one scale, and weighs it by how much it has to say.

A map that has nothing to do with the image counts for nothing, and so does one that only repeats
the image's gradient. Walls count in any case: they are lines drawn in the map's highest value.

The two are compared at pairs of nearby places. Within a pair, each says which place is more of a
boundary. Their agreement, from -1 to 1, depends neither on units nor on where things tend to lie.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..typing import Array
from .depth import known_log_depth
from .source import Source

_DRAWN, _COMPARED, _KEPT = 16_384, 1500, 4096  # pairs, those of them compared, and values kept
_APART = 8  # pixels between the places of a pair
_MOST_CHANNELS = 4

WALL, SUREST = 1.0, 0.3  # the strengths of a wall, and of the surest boundary that is not one

_USUAL, _LEAST_POWER = 0.15, 0.4  # a power lifts the median boundary to this share of the surest
_SHORTEST_WALL = 16  # pixels
_PIXELS_TO_A_STROKE, _ANY_STROKES = 10_000, 16  # how many loose lines anyone would draw
_FRAGMENTED = 2, 4  # times as many take a map's weight away
# The ranges of each correlation over which a map's weight goes from nothing to full, or back.
_RELATED, _REPEATING, _STRUCTURED = (0.12, 0.25), (0.38, 0.52), (0.08, 0.16)


class BoundarySample(NamedTuple):
    """What is known of a map, or of one tile of it. Agreements have an entry for each channel."""

    pixels: Array  # how many are usable
    lowest: Array
    highest: Array
    loose_lines: Array  # pieces of the highest value, less the loops that they close
    values: Array
    variation: Array  # the mean squared difference within a pair
    related: Array  # agreement with the image's contrast, where the map differs most
    repeating: Array  # agreement with the image's gradient everywhere, at three widths
    structure: Array  # the image's own differences at two widths: their product, and squares


def known_values(boundaries: Any, usable: Array | None = None) -> Array:
    """A map as floats, with NaN where it is not finite or the image is not usable."""
    values = np.ma.filled(boundaries, 0)
    values = values.astype(np.result_type(values.dtype, np.float32))
    values[np.isinf(values) if usable is None else np.isinf(values) | ~usable] = np.nan
    return values


def sample_boundaries(values: Array, source: Source) -> BoundarySample | None:
    """The sample of a (z, y, x) map from `known_values`, or None if no value is known."""
    from skimage import measure  # slow to load

    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return None
    lowest, highest = np.array([np.nanmin(values), np.nanmax(values)], float)
    if lowest < 0:
        raise ValueError("boundaries has negative values: give 0 where there is no boundary")
    rng, last = np.random.default_rng(0), np.array(values.shape)[:, None] - 1
    here = np.array(np.unravel_index(rng.choice(known, _DRAWN), values.shape))
    there = here.copy()
    there[rng.integers(3 - source.grid.ndim, 3, _DRAWN), np.arange(_DRAWN)] += _APART
    pairs = np.stack([here, np.minimum(there, last)], axis=1)
    first, second = values[*pairs].astype(float)
    rises = np.nan_to_num(second - first)

    # Pairs are taken in proportion to their squared rise, or thin lines would go unseen.
    sums = np.cumsum(rises**2)
    telling = np.searchsorted(sums, (np.arange(_COMPARED) + 0.5) / _COMPARED * sums[-1])
    _, contrasts, _ = _image_rises(source, pairs[..., telling], 2)
    widths = [_image_rises(source, pairs[..., :_COMPARED], step) for step in (1, 2, 3)]
    (near, far, _), _, gradients = np.stack(widths, axis=1)
    top = (values == highest).reshape(-1, values.shape[-1])
    return BoundarySample(
        pixels=np.array(len(known)),
        lowest=lowest,
        highest=highest,
        loose_lines=np.array(measure.euler_number(top) if np.count_nonzero(top) > 1 else 1),
        values=first[:_KEPT].copy(),
        variation=sums[-1] / _DRAWN,
        related=(np.sign(rises[telling]) * np.sign(contrasts)).mean(axis=-1),
        repeating=(np.sign(rises[:_COMPARED]) * np.sign(gradients)).mean(axis=-1),
        structure=np.stack([near * far, near**2, far**2]).mean(axis=-1),
    )


def _image_rises(source: Source, pairs: Array, step: int) -> Array:
    """How much higher three measures are at each pair's second place, as (3, channels, pairs).

    They are of the ring of pixels `step` away: its mean, its contrast, which sees ridges as well
    as edges, and its Sobel gradient.
    """
    along_z = (-1, 0, 1) if source.grid.ndim == 3 else (0,)
    moves = np.array([move for move in product(along_z, (-1, 0, 1), (-1, 0, 1)) if any(move)])
    sobel = moves * 0.5 ** np.abs(moves).sum(axis=1, keepdims=True)
    ring = tuple(
        np.clip(places + step * offsets[:, None, None], 0, length - 1)
        for places, offsets, length in zip(pairs, moves.T, source.grid.shape, strict=True)
    )
    every = -(-len(source.values) // _MOST_CHANNELS)
    channels = [channel[ring] for channel in source.values[::every]]
    if source.depth is not None:
        channels.append(known_log_depth(source.depth[ring]))
    ring_values = np.stack(channels, axis=1, dtype=float)
    with np.errstate(all="ignore"):  # what is not usable may hold anything
        mean = ring_values.mean(axis=0)
        ring_values -= mean
        slopes = np.einsum("ma,m...->a...", sobel, ring_values)
        measures = np.stack([mean, (ring_values**2).sum(axis=0), (slopes**2).sum(axis=0)])
        rises = measures[:, :, 1] - measures[:, :, 0]
    usable = True if source.usable is None else source.usable[ring].all(axis=(0, 1))
    return np.where(np.isfinite(rises) & usable, rises, 0)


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
    known = [sample for sample in samples if sample is not None]
    if not known:
        return BoundaryScale()
    tiles = BoundarySample(*map(np.array, zip(*known, strict=True)))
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
