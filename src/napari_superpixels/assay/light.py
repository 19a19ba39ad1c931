"""What an image shows where there is nothing: a camera's background, or the white of the glass."""

from dataclasses import replace

import numpy as np

from ..core.typing import Array
from ..pipeline.picture import Picture
from ..pipeline.tiles import crop, sample_boxes

# The optical density of each stain in red, green and blue: Ruifrok and Johnston's, as in QuPath.
_HAEMATOXYLIN = (0.651, 0.701, 0.290)
STAINS = {
    "hdab": {"haematoxylin": _HAEMATOXYLIN, "dab": (0.269, 0.568, 0.778)},
    "he": {"haematoxylin": _HAEMATOXYLIN, "eosin": (0.216, 0.801, 0.558)},
}

_SQUARE = 6  # pixels a side: their mean has little of the noise
_EMPTIEST = 0.02  # the share of the squares that is taken to hold nothing
_MOST_PATCHES = 32
_NEUTRAL = 0.85  # the least of red, green and blue over the most, on glass


def backgrounds(frame: Picture) -> Array:
    """For each channel, the level of the emptiest small squares.

    They are the darkest or, in a colour image, the brightest. NaN if there are none.
    """
    means = _squares(frame)
    if not len(means):
        return np.full(len(frame.channel_names), np.nan)
    return np.quantile(means, 1 - _EMPTIEST if frame.colour else _EMPTIEST, axis=0)


def with_stains(frame: Picture, stains: str) -> Picture:
    """A colour frame with two more channels: each stain's optical density, to base 10."""
    if not frame.colour:
        raise ValueError(
            f"stains needs a colour image, but {frame.name} has {', '.join(frame.channel_names)}"
        )
    vectors = np.array(list(STAINS[stains].values()))
    vectors = np.vstack([vectors, np.cross(*vectors)])
    unmixing = np.linalg.inv(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[:, :2]
    white = _white(frame).astype(np.float32)
    densities = -np.log10(np.maximum(frame.pixels / white, np.float32(1 / 255)))
    amounts = sum(densities[..., i, None] * unmixing[i].astype(np.float32) for i in range(3))
    pixels = np.concatenate([frame.pixels, amounts], axis=-1)
    names = (*frame.channel_names, *STAINS[stains])
    return replace(frame, pixels=pixels, channel_names=names, colour=False)


def _white(frame: Picture) -> Array:
    """The glass. Where tissue hides it all, the brightest is stained, and full scale stands in."""
    brightest = backgrounds(frame)
    if brightest.min() >= _NEUTRAL * brightest.max() > 0:
        return brightest
    top = np.nan_to_num(brightest.max())
    scales = (255,) if frame.pixels.dtype == np.uint8 else (1, 255, 1023, 4095, 16383, 65535)
    return np.full(3, next((scale for scale in scales if scale >= top), top), float)


def _squares(frame: Picture) -> Array:
    """(n, channels): the means of squares inside any mask. Among noisy ones, flat is padding."""
    means, varied = [], []
    for box in sample_boxes(frame)[:_MOST_PATCHES]:
        patch = crop(frame, box).loaded()
        free = np.ones(patch.shape, bool) if patch.mask is None else patch.mask
        values = _by_square(patch.pixels)[:, _by_square(free[..., None]).all(axis=(0, 2))]
        means.append(values.mean(axis=0, dtype=float))
        varied.append((values != values[:1]).any(axis=(0, 2)))
    every, varies = np.concatenate(means), np.concatenate(varied)
    known = np.isfinite(every).all(axis=1)
    is_noisy = varies.sum() > 0.2 * len(varies)
    return every[known & (varies | ~is_noisy)]


def _by_square(array: Array) -> Array:
    """(pixels in a square, squares, channels) of an array whose channels are last."""
    height, width, channels = array.shape[-3:]
    side = min(_SQUARE, height, width)
    whole = array[..., : height // side * side, : width // side * side, :]
    squares = whole.reshape(-1, height // side, side, width // side, side, channels)
    return squares.transpose(2, 4, 0, 1, 3, 5).reshape(side * side, -1, channels)
