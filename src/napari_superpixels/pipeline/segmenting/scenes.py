"""Tells a stack of unrelated scenes from a movie, by how alike its neighbouring frames are."""

import numpy as np
import scipy

from ...core.typing import Array
from ..picture import FrameIndex, Picture

SCENES_NOTE = "The frames show unrelated scenes, so each is segmented alone."

_PAIRS = 5  # of neighbouring frames, from all along the stack
_MOST_PIXELS = 2048  # along each side: of a larger frame, only the middle is read
_THUMBNAIL = 64  # pixels along the longer side
_SIGMAS = 0.7, 3.0  # detail between these sizes counts; shading is shared by unrelated scenes
_LEAST_DETAIL = 0.2  # of the variance: a frame with less is blank, or only noise
# Videos and time-lapses score 0.7 to 0.95, and different things on one table up to 0.6.
_SAME_SCENE = 0.65


def are_unrelated(picture: Picture) -> bool:
    """Whether most frames of a movie show another scene than the one before. It reads a few."""
    frames = picture.frames()[: picture.shape[picture.axes.index("T")]]
    firsts = np.unique(np.linspace(0, len(frames) - 2, _PAIRS).round().astype(int))
    details = {i: _details(picture, frames[i]) for i in {*firsts, *firsts + 1}}
    likenesses = np.array([_likeness(details[i], details[i + 1]) for i in firsts])
    return bool((likenesses < _SAME_SCENE).sum() > (likenesses >= _SAME_SCENE).sum())


def _details(picture: Picture, index: FrameIndex) -> list[Array]:
    """Two thumbnails of a frame's detail, from the even and the odd rows: only noise differs."""
    pixels = picture.pixels[index]
    pixels = pixels[len(pixels) // 2] if len(picture.space) == 3 else pixels
    top, left = (max(length - _MOST_PIXELS, 0) // 2 for length in pixels.shape[:2])
    grey = np.asarray(pixels[top : top + _MOST_PIXELS, left : left + _MOST_PIXELS]).mean(axis=-1)
    grey = np.nan_to_num(grey.astype(float), posinf=0, neginf=0)
    grey = grey.clip(*np.quantile(grey, [0.001, 0.999]))  # hot pixels are in every frame
    block = max(round(max(grey.shape) / _THUMBNAIL), 2)
    height, width = grey.shape[0] // block, grey.shape[1] // block
    if not (height and width):
        return [np.zeros((1, 1))] * 2
    blocks = grey[: height * block, : width * block].reshape(height, block, width, block)
    return [_band_pass(blocks[:, first::2].mean(axis=(1, 3))) for first in (0, 1)]


def _band_pass(thumbnail: Array) -> Array:
    """The detail, of length 1, in which no single bright object outweighs the rest."""
    fine, coarse = (scipy.ndimage.gaussian_filter(thumbnail - thumbnail.min(), x) for x in _SIGMAS)
    detail = fine - coarse
    detail = detail.clip(-2 * detail.std(), 2 * detail.std())
    return detail / (np.linalg.norm(detail) or 1)


def _likeness(one: list[Array], other: list[Array]) -> float:
    """The correlation of two frames at the best shift, as it would be without their noise.

    NaN if either shows nothing to judge by.
    """
    shares = [float((even * odd).sum()) for even, odd in (one, other)]
    if min(shares) < _LEAST_DETAIL:
        return np.nan
    correlations = np.fft.ifft2(np.fft.fft2(one[0]) * np.fft.fft2(other[1]).conj()).real
    return float(correlations.max() / np.sqrt(np.prod(shares)))
