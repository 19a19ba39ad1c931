"""Other libraries' methods behind one signature. Each returns labels above 0."""

import math
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from skimage import exposure, segmentation

from ..core.typing import Array
from .cases import Case

# slic's default of 10 is meant for Lab, which spans 100. Other images it scales to span 1.
SLIC_PLAIN_COMPACTNESS = 0.1
OPENCV_ITERATIONS = 10
# OpenCV crashes the process, rather than raising, on very small or very large superpixels.
OPENCV_MIN_WIDTH = 4


def slic(case: Case, n_segments: int, **options: Any) -> Array:
    """scikit-image's slic, with its own defaults."""
    if case.spacing is not None:  # slic reads it in absolute units
        options.setdefault("spacing", np.divide(case.spacing, min(case.spacing)))
    image, mask = case.channels_last, case.mask
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        finite = np.logical_and.reduce(np.isfinite(image), axis=-1)
        mask = finite if mask is None else mask & finite
    options.setdefault("convert2lab", case.is_rgb)
    return segmentation.slic(
        image, n_segments, channel_axis=-1, start_label=1, mask=mask, **options
    )


def opencv_slic(variant: str, case: Case, n_segments: int, *, ruler: float = 10.0) -> Array:
    import cv2

    algorithm, width = getattr(cv2.ximgproc, variant), _width(case, n_segments)
    state = cv2.ximgproc.createSuperpixelSLIC(_lab(case), algorithm, width, ruler)
    return _iterate_and_connect(state)


def opencv_lsc(case: Case, n_segments: int, *, ratio: float = 0.075) -> Array:
    import cv2

    width = _width(case, n_segments)
    state = cv2.ximgproc.createSuperpixelLSC(_lab(case), width, ratio)
    return _iterate_and_connect(state)


def opencv_seeds(case: Case, n_segments: int, *, prior: int = 2) -> Array:
    import cv2

    # Each level halves the blocks, and the smallest must still hold pixels.
    levels = min(4, int(math.log2(_width(case, n_segments))))
    rows, columns = case.shape
    state = cv2.ximgproc.createSuperpixelSEEDS(columns, rows, 3, n_segments, levels, prior)
    state.iterate(_lab(case), OPENCV_ITERATIONS)
    return np.asarray(state.getLabels(), np.int32) + 1


def opencv_scan(case: Case, n_segments: int) -> Array:
    import cv2

    # Threads take a band each: 8 of them by default, but here none thinner than a superpixel.
    bands = min(8, case.shape[0] // _width(case, n_segments))
    rows, columns = case.shape
    state = cv2.ximgproc.createScanSegment(columns, rows, n_segments, bands)
    state.iterate(_lab(case))
    # It leaves some pixels at -1. They must be scored, so they may not become 0.
    return np.asarray(state.getLabels(), np.int32) + 2


OPENCV: dict[str, Callable[..., Array]] = {
    "opencv-slic": partial(opencv_slic, "SLIC"),
    "opencv-slico": partial(opencv_slic, "SLICO"),
    "opencv-mslic": partial(opencv_slic, "MSLIC"),
    "opencv-lsc": opencv_lsc,
    "opencv-seeds": opencv_seeds,
    "opencv-scan": opencv_scan,
}


@cache
def has_opencv() -> bool:
    """Whether OpenCV is installed with its contributed modules."""
    if find_spec("cv2") is None:
        return False
    import cv2

    return hasattr(cv2, "ximgproc")


def suits_opencv(case: Case) -> bool:
    return len(case.shape) == 2 and case.channels_last.shape[-1] in (1, 3) and case.mask is None


def _width(case: Case, n_segments: int) -> int:
    """The side of a square superpixel, for a case and a count that OpenCV can take."""
    if not suits_opencv(case):
        raise ValueError("OpenCV's methods take only 2-D grey or RGB, unmasked; leave them out")
    width = math.sqrt(math.prod(case.shape) / n_segments)
    if not OPENCV_MIN_WIDTH <= width <= min(case.shape) / 4:
        raise ValueError(
            f"n_segments={n_segments} makes superpixels {width:.1f} pixels wide, but OpenCV's "
            f"methods need from {OPENCV_MIN_WIDTH} to a quarter of the shorter side of "
            f"{case.shape}; change the count or leave them out"
        )
    return round(width)


def _lab(case: Case) -> Array:
    """8-bit Lab, which OpenCV's documentation asks for. Other types are stretched to 8 bits."""
    import cv2

    image = case.channels_last
    if image.dtype != np.uint8:
        if not np.isfinite(image).all():
            raise ValueError("OpenCV's methods take no image with NaN or infinity; leave them out")
        image = exposure.rescale_intensity(image.astype(float), out_range=np.uint8)
    rgb = np.ascontiguousarray(np.broadcast_to(image, (*case.shape, 3)))
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)


def _iterate_and_connect(state: Any) -> Array:
    state.iterate(OPENCV_ITERATIONS)
    state.enforceLabelConnectivity()
    return state.getLabels() + 1
