"""The adaptive method: over-segment, merge, and refine the borders."""

from typing import Any

from ... import options
from ...image.axes import ChannelAxis
from ...image.scaling import Scaling
from ...progress import Progress
from ...typing import Array
from ..call import Rng, start_call
from .growing import grow


def adaptive(
    image: Any,
    n_segments: int = options.N_SEGMENTS.default,
    *,
    compactness: float = options.COMPACTNESS.default,
    channel_axis: ChannelAxis = "auto",
    convert2lab: bool | None = None,
    channel_weights: Any = None,
    depth: Any = None,
    depth_weight: float = options.DEPTH_WEIGHT.default,
    mask: Any = None,
    spacing: Any = None,
    seeds: Any = None,
    boundaries: Any = None,
    start_label: int = options.START_LABEL.default,
    scaling: Scaling | None = None,
    max_num_iter: int = options.MAX_NUM_ITER.default,
    rng: Rng = options.RNG.default,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """The most accurate superpixels: small cells, merged at a learnt cost, then refined.

    This is the project's own method. The parameters not listed here are those of `imslic`. It
    draws no random numbers, and `max_num_iter` caps its passes over the borders.

    Parameters
    ----------
    boundaries : array of the image's spatial shape, optional
        How sure a boundary is at each pixel, such as a membrane probability, on any scale. The
        map counts as far as it fits the image and adds to it. Lines drawn in its highest value
        are walls, which hold whatever the image shows.

    Returns
    -------
    labels : int32 array of the image's spatial shape
        1 to K with none missing, each one face-connected piece.

    Examples
    --------
    >>> from skimage.data import coins
    >>> int(adaptive(coins(), 100).max())
    100
    """
    call = start_call(
        image, n_segments, compactness=compactness, channel_axis=channel_axis,
        convert2lab=convert2lab, channel_weights=channel_weights, depth=depth,
        depth_weight=depth_weight, mask=mask, spacing=spacing, seeds=seeds, boundaries=boundaries,
        scaling=scaling, max_num_iter=max_num_iter, rng=rng, workers=workers, progress=progress,
        start_label=start_label,
    ).without_specks()  # fmt: skip
    if not call.count:
        return call.finish(None)
    return call.finish(grow(call))
