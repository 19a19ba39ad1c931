"""Compares a boundary map with its image at pairs of nearby places.

Within a pair, the map and the image each say which place is more of a boundary. Their agreement,
from -1 to 1, depends neither on units nor on where in the picture things tend to lie.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..typing import Array
from .depth import known_log_depth
from .source import Source

_DRAWN, _COMPARED, _KEPT = 16_384, 1500, 4096  # pairs, those of them compared, and values kept
_APART = 8  # pixels between the places of a pair
_MOST_CHANNELS = 4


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
    seen = np.stack(channels, axis=1, dtype=float)
    with np.errstate(all="ignore"):  # what is not usable may hold anything
        mean = seen.mean(axis=0)
        seen -= mean
        slopes = np.einsum("ma,m...->a...", sobel, seen)
        measures = np.stack([mean, (seen**2).sum(axis=0), (slopes**2).sum(axis=0)])
        rises = measures[:, :, 1] - measures[:, :, 0]
    usable = True if source.usable is None else source.usable[ring].all(axis=(0, 1))
    return np.where(np.isfinite(rises) & usable, rises, 0)
