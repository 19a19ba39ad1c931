"""Measures what a frame looks like, whatever its exposure and however many objects it has."""

from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..filters import coarse_steps, coarser, level_of, on_grid, resampled, sample
from ..normalise.light import Levels
from ..normalise.padding import known_pixels
from ..normalise.spec import REGION_SIDE, ChannelStack, FeatureSpec
from .guides import guides_of
from .regions import FrameRegions, close_looks, slopes_of

_REGIONS = 300  # in each of the two samples of a frame
_GRID = 40  # points along y and x, at which a frame is searched for odd patches
_PARTS, _SMALLEST_PART = 4, 40  # along y and x, whose sharpness is judged; their side in grains
_HAS_EDGES = 0.02  # a part's strength of edges, over that of the strongest part


class Measures(NamedTuple):
    """Each has a value for each guide."""

    sharpness: Array  # log2 of its edges' slope at 1 grain over that at 4, each times its σ
    polarity: Array  # 1 for bright things on a dark ground, -1 for the reverse
    clipped: Array  # the share of pixels that pile up at the highest value
    shown: Array  # whether the guide shows enough for the first two to mean something


class Appearance(NamedTuple):
    """Of one frame."""

    measures: Measures
    typical: Array  # `close_looks` of some regions, drawn evenly
    at_edges: Array  # the same, drawn where there is structure, which a sparse field has little of
    grid: Array  # the same as (y, x, looks), at even steps through the middle slice
    grid_area: float  # that each of its points stands for, in grains
    softer_parts: Array  # for each guide, the sharpness that a quarter of the parts fall short of


def appearance_of(
    frame: ChannelStack,
    spec: FeatureSpec,
    levels: Levels,
    regions: FrameRegions,
    guides: list[Array],
) -> Appearance:
    """From all that classifying has made of the frame."""
    features, known = regions.features[1:], known_pixels(frame, levels.padding)
    if not len(features):
        features = regions.features
    fine, coarse = (slopes_of(features, spec, scale).astype(float) for scale in (1, 4))
    # Noise has a slope too, which is all that the flattest regions have.
    fine, coarse = (
        np.sqrt(np.maximum(x**2 - np.quantile(x, 0.1, axis=0) ** 2, 1e-12)) for x in (fine, coarse)
    )
    clipped = [_clipped(x if known is None else x[known]) for x in frame.channels]
    measures = Measures(
        np.log2((coarse**3 * fine).sum(axis=0) / (coarse**4).sum(axis=0)),
        np.array([_polarity(guide, frame.sizes) for guide in guides]),
        np.array(guides_of(list(np.array(clipped)), frame)),
        np.array(guides_of(list(np.array(levels.shown)), frame)) > 0.5,
    )
    looks, rng = close_looks(features, spec), np.random.default_rng(0)
    turns = rng.exponential(size=len(looks))
    at_edges = np.argsort(turns[::-1] / np.minimum(coarse.max(axis=1), 0.5) ** 2)[:_REGIONS]
    typical = np.argsort(turns)[:_REGIONS]
    middle = regions.rows[len(regions.rows) // 2]
    steps = (
        np.maximum(np.array(middle.shape) / _GRID, REGION_SIDE / frame.sizes[1:]).astype(int) + 1
    )
    points = middle[:: steps[0], :: steps[1]]
    grid = np.where(points[..., None] > 0, looks[points - 1], np.nan)
    softer_parts = _softer_parts(regions, fine, coarse)
    at_edges = np.setdiff1d(at_edges, typical)
    return Appearance(
        measures,
        looks[typical],
        looks[at_edges],
        grid,
        float((steps * frame.sizes[1:]).prod()),
        softer_parts,
    )


def _softer_parts(regions: FrameRegions, fine: Array, coarse: Array) -> Array:
    """From the regions' slopes. A part with next to no edges is not judged."""
    rows = on_grid(regions.rows, coarse_steps(regions.sizes))
    sides = np.array(regions.rows.shape[1:]) * regions.sizes[1:]
    counts = np.clip(sides // _SMALLEST_PART, 1, _PARTS).astype(int)
    y, x = (np.arange(n) * count // n for n, count in zip(rows.shape[1:], counts, strict=True))
    parts = np.zeros(len(fine) + 1, int)
    parts[rows] = y[:, None] * counts[1] + x
    sharpness = []
    for fine_slopes, coarse_slopes in zip(fine.T, coarse.T, strict=True):
        strengths = np.bincount(parts[1:], coarse_slopes**4)
        has_edges = strengths >= _HAS_EDGES * strengths.max()
        steepness = np.bincount(parts[1:], coarse_slopes**3 * fine_slopes)
        sharpness.append(np.quantile(np.log2(steepness[has_edges] / strengths[has_edges]), 1 / 4))
    return np.array(sharpness)


def _polarity(guide: Array, sizes: Array) -> float:
    """The skew of what is up to 6 grains wide. Inverting the image turns its sign."""
    fine = coarser(level_of(guide), 1 / sizes)
    coarse = coarser(fine, 6 / sizes)
    band = resampled(fine, coarse.steps) - coarse.values
    band = np.clip(sample(band), -1.5, 1.5).astype(float)
    cubes = band * band * band
    return float(cubes.sum() / (np.abs(cubes).sum() + 1e-30))


def _clipped(values: Array) -> float:
    """Between their share of the bright pixels and of all, so that dust counts little."""
    levels, counts = np.unique(sample(values), return_counts=True)
    if len(levels) < 2:
        return 0
    bright = counts[levels >= levels[0] / 2 + levels[-1] / 2].sum()
    return max(counts[-1] - counts[-2], 0) / np.sqrt(bright * counts.sum())
