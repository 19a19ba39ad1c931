"""Measures what a frame looks like, whatever its exposure and however many objects it has."""

from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..filters import coarser, level_of, resampled, sample
from ..normalise.light import Levels
from ..normalise.padding import known_pixels
from ..normalise.spec import ChannelStack, FeatureSpec
from .guides import guides_of
from .regions import FrameRegions, close_looks, slopes_of

_REGIONS = 300  # in each of the two samples of a frame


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
    return Appearance(measures, looks[typical], looks[np.setdiff1d(at_edges, typical)])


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
