"""The public function of SSGD."""

from typing import Any

from ... import options
from ...image.axes import ChannelAxis
from ...image.scaling import Scaling
from ...progress import Progress, stage
from ...typing import Array
from ..adaptive.borders import polish
from ..call import Rng, start_call
from .clustering import cluster
from .texture import Filter


def ssgd(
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
    euclidean_weight: float = options.EUCLIDEAN_WEIGHT.default,
    texture_threshold: int = options.TEXTURE_THRESHOLD.default,
    filter_size: int = options.FILTER_SIZE.default,
    sigma_color: float = options.SIGMA_COLOR.default,
    sigma_spatial: float = options.SIGMA_SPATIAL.default,
    refine: bool = options.REFINE.default,
    start_label: int = options.START_LABEL.default,
    scaling: Scaling | None = None,
    max_num_iter: int = options.MAX_NUM_ITER.default,
    rng: Rng = options.RNG.default,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Superpixels of about equal size that are slow to cross a gradient.

    The parameters not listed here are those of `imslic`. This method draws no random numbers.

    Parameters
    ----------
    euclidean_weight : float
        The paper's λ, from 0 to 1: the share of plain distance beside the gradient term.
    texture_threshold : int
        A window with at least this many of 256 grey levels is filtered: 0 filters all, 257 none.
    filter_size : int
        The width of the bilateral filter, in pixels along the finest axis.
    sigma_color, sigma_spatial : float
        The filter's σ for values, in grey levels of 255, and for distance, in pixels.

    Returns
    -------
    labels : int32 array of the image's spatial shape
        1 to K with none missing, each one face-connected piece.

    References
    ----------
    Zhang and Zhang, "SSGD: superpixels using the shortest gradient distance".

    Examples
    --------
    >>> from skimage.data import coins
    >>> int(ssgd(coins(), 200).max())
    200
    """
    texture = Filter(
        options.TEXTURE_THRESHOLD.check(texture_threshold),
        options.FILTER_SIZE.check(filter_size),
        options.SIGMA_COLOR.check(sigma_color),
        options.SIGMA_SPATIAL.check(sigma_spatial),
    )
    euclidean_weight = options.EUCLIDEAN_WEIGHT.check(euclidean_weight)
    refine = options.REFINE.check(refine)
    call = start_call(
        image, n_segments, compactness=compactness, channel_axis=channel_axis,
        convert2lab=convert2lab, channel_weights=channel_weights, depth=depth,
        depth_weight=depth_weight, mask=mask, spacing=spacing, seeds=seeds, scaling=scaling,
        max_num_iter=max_num_iter, rng=rng, workers=workers, progress=progress,
        start_label=start_label,
    ).without_specks()  # fmt: skip
    if not call.count:
        return call.finish(None)
    labels = cluster(call, texture, euclidean_weight, stage(call.report, 0.1, 0.7 if refine else 1))
    if refine:
        polish(call, labels, stage(call.report, 0.7, 1))
    return call.finish(labels)
