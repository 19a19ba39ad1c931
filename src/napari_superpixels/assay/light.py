"""What an image shows where there is nothing: a camera's background, or the white of the glass."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.typing import Array
from ..pipeline.picture import Picture
from ..pipeline.picture.maps import is_bright_field
from ..pipeline.tiles import crop, sample_boxes

# The optical density of each stain in red, green and blue: Ruifrok and Johnston's, as in QuPath.
_HAEMATOXYLIN = (0.651, 0.701, 0.290)
STAINS = {
    "hdab": {"haematoxylin": _HAEMATOXYLIN, "dab": (0.269, 0.568, 0.778)},
    "he": {"haematoxylin": _HAEMATOXYLIN, "eosin": (0.216, 0.801, 0.558)},
}

White = tuple[float, ...]  # the red, green and blue of bare glass

_SQUARE = 6  # pixels a side: their mean has little of the noise
_EMPTIEST = 0.02  # the share of the squares that is taken to hold nothing
_MOST_PATCHES = 32
_STRONGEST_TINT = 0.7  # of a lamp: its weakest colour over its strongest
_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
_OTHER_TINT = 0.83  # of glass against the white: its weakest colour over its strongest
_DARKEST_GLASS, _BRIGHTEST_GLASS = 0.75, 1.1  # an image's brightest level, over the white


class Background(NamedTuple):
    """For each channel, the level of the emptiest parts of a frame. NaN if it has no pixels."""

    levels: Array
    is_glass: bool  # whether those are the brightest parts, and the signal lies below them


def find_background(frame: Picture, is_slide: bool = False) -> Background:
    """The darkest small squares or, on a bright-field slide, the brightest.

    Unless `is_slide` says so, the content decides, as fluorescence is often saved in colour too.
    """
    means = _square_means(frame)
    if not len(means):
        return Background(np.full(len(frame.channel_names), np.nan), is_slide)
    is_glass = frame.colour and (is_slide or is_bright_field(means))
    return Background(np.quantile(means, 1 - _EMPTIEST if is_glass else _EMPTIEST, 0), is_glass)


def estimate_white(frames: Iterable[Picture]) -> White | None:
    """One white for frames from one scanner: the brightest glass in any. None if none is in colour.

    Where tissue hides all the glass, the top of the images' scale stands in for it.
    """
    brightest = []
    scales: tuple[int, ...] = _FULL_SCALES
    for frame in frames:
        if frame.colour:
            brightest.append(np.nan_to_num(find_background(frame, is_slide=True).levels))
            scales = (255,) if frame.pixels.dtype == np.uint8 else _FULL_SCALES
    if not brightest:
        return None
    if glass := [levels for levels in brightest if _could_be_glass(levels)]:
        return tuple(max(glass, key=np.sum).tolist())
    top = float(np.max(brightest))
    full_scale = min((scale for scale in scales if scale >= top), default=top)
    return (float(full_scale),) * 3


def doubt_of_white(brightest: Array, white: White) -> str:
    """Why a white does not suit an image with these brightest levels; mostly nothing."""
    shares = brightest / np.array(white)
    is_other_lamp = _could_be_glass(brightest) and shares.min() < _OTHER_TINT * shares.max()
    if is_other_lamp or shares.max() < _DARKEST_GLASS or shares.max() > _BRIGHTEST_GLASS:
        used, found = (",".join(f"{level:.4g}" for level in x) for x in (white, brightest))
        return f"the white for the stains is {used}, but the brightest part is {found}"
    return ""


def with_stains(frame: Picture, stains: str, white: White | None = None) -> Picture:
    """A colour frame with two more channels: each stain's optical density, to base 10."""
    if not frame.colour:
        raise ValueError(
            f"stains needs a colour image, but {frame.name} has {', '.join(frame.channel_names)}"
        )
    vectors = np.array(list(STAINS[stains].values()))
    vectors = np.vstack([vectors, np.cross(*vectors)])
    unmixing = np.linalg.inv(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[:, :2]
    glass = np.array(white or estimate_white([frame]), np.float32)
    densities = -np.log10(np.maximum(frame.pixels / glass, np.float32(1 / 255)))
    amounts = sum(densities[..., i, None] * unmixing[i].astype(np.float32) for i in range(3))
    pixels = np.concatenate([frame.pixels, amounts], axis=-1)
    names = (*frame.channel_names, *STAINS[stains])
    return replace(frame, pixels=pixels, channel_names=names, colour=False)


def _could_be_glass(levels: Array) -> bool:
    """A lamp is warm or cold, but never pink: green that is weaker than both others is eosin."""
    red, green, blue = levels
    is_pale = levels.min() >= _STRONGEST_TINT * levels.max() > 0
    return bool(is_pale and green >= 0.95 * min(red, blue))


def _square_means(frame: Picture) -> Array:
    """(n, channels): the means of squares inside any mask. Among noisy ones, flat is padding."""
    patch_means, patch_varies = [], []
    for box in sample_boxes(frame)[:_MOST_PATCHES]:
        patch = crop(frame, box).loaded()
        usable = np.ones(patch.shape, bool) if patch.mask is None else patch.mask
        values = _by_square(patch.pixels)[:, _by_square(usable[..., None]).all(axis=(0, 2))]
        patch_means.append(values.mean(axis=0, dtype=float))
        patch_varies.append((values != values[:1]).any(axis=(0, 2)))
    means, varies = np.concatenate(patch_means), np.concatenate(patch_varies)
    is_known = np.isfinite(means).all(axis=1)
    is_noisy = varies.sum() > 0.2 * len(varies)
    return means[is_known & varies] if is_noisy else means[is_known]


def _by_square(array: Array) -> Array:
    """(pixels in a square, squares, channels) of an array whose channels are last."""
    height, width, channels = array.shape[-3:]
    side = min(_SQUARE, height, width)
    whole = array[..., : height // side * side, : width // side * side, :]
    squares = whole.reshape(-1, height // side, side, width // side, side, channels)
    return squares.transpose(2, 4, 0, 1, 3, 5).reshape(side * side, -1, channels)
