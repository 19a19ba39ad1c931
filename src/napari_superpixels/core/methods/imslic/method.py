"""The public functions of IMSLIC: its superpixels, and its measure of content."""

from typing import Any

import numpy as np

from ... import options
from ...image.axes import ChannelAxis
from ...image.coarse import block_side, coarsen
from ...image.scaling import Scaling
from ...progress import Progress, stage
from ...typing import Array
from ..adaptive.borders import polish
from ..call import Rng, start_call
from ..manifold import COARSE_WIDTH, pixel_areas, stretch
from .lloyd import Variant, tessellate


def imslic(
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
    init: str = options.INIT.default,
    centroid: str = options.CENTROID.default,
    search: str = options.SEARCH.default,
    refine: bool = options.REFINE.default,
    start_label: int = options.START_LABEL.default,
    scaling: Scaling | None = None,
    max_num_iter: int = options.MAX_NUM_ITER.default,
    rng: Rng = options.RNG.default,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Content-sensitive superpixels: small where the image is busy, large where it is plain.

    Parameters
    ----------
    image : (M, N[, C]) or (P, M, N[, C]) array
        Any real dtype and range. Pixels that are not finite get label 0.
    n_segments : int
        How many regions. There are fewer only if the usable pixels are fewer, and more only if
        the mask has more islands, or so many specks that they would take over a fifth.
    compactness : float
        Higher gives rounder regions. Its scale does not depend on the image or on `n_segments`.
    channel_axis : int, None or "auto"
        With "auto", a last axis of at most 4 holds channels, unless the image is 2-D.
    convert2lab : bool or None
        Whether the channels are sRGB. By default three channels in the last axis are, as is
        opaque RGBA. Other channels are each scaled robustly.
    channel_weights : (C,) array, optional
        The relative weight of each channel, after scaling.
    depth : array of the image's spatial shape, optional
        Distance from the camera in any unit. 0, NaN and infinity are holes.
    depth_weight : float
        How much depth counts beside the image.
    mask : array of the image's spatial shape, optional
        The pixels to segment. The others get label 0 and have no influence.
    spacing : sequence of float, optional
        Pixel size along each spatial axis, in any unit.
    seeds : (n, ndim) array, optional
        Starting centres in pixel coordinates, in place of `n_segments`. Seed i becomes label
        i + 1. Islands of the mask with no seed get the labels after those.
    init : {"stratified", "random", "grid"}
        How the first centres are placed.
    centroid : {"mean", "lmds"}
        A region's centre: its area-weighted mean position, or its landmark-MDS centroid.
    search : {"global", "window"}
        Geodesics from all centres at once, or within a window around each.
        ``init="random", centroid="lmds", search="window"`` is the published algorithm.
    refine : bool
        Whether to finish with `refine_borders`.
    start_label : {1, 0}
        The first id, as in scikit-image's `slic`. With 0, every id is one less, and pixels that
        are masked out or not finite get -1.
    scaling : Scaling, optional
        From `fit_scaling`, for a tile or frame of a larger whole. It takes the place of
        `convert2lab`, `channel_weights` and `depth_weight`.
    max_num_iter : int
        The most iterations to run.
    rng : int, numpy.random.Generator or None
        Seed for ``init="random"``.
    workers : int, optional
        Threads to use; all cores by default. The labels do not depend on it.
    progress : callable, optional
        Called with the fraction done. Raising from it cancels the run.

    Returns
    -------
    labels : int32 array of the image's spatial shape
        1 to K with none missing, each one face-connected piece.

    References
    ----------
    Liu, Yu, Li and He, "Intrinsic manifold SLIC: a simple and efficient method for computing
    content-sensitive superpixels", IEEE TPAMI, 2018. doi:10.1109/TPAMI.2017.2686857

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> int(imslic(astronaut(), 300).max())
    300
    """
    variant = Variant(
        options.INIT.check(init), options.CENTROID.check(centroid), options.SEARCH.check(search)
    )
    refine, bent = options.REFINE.check(refine), not variant.as_published
    call = start_call(
        image, n_segments, bent, compactness=compactness, channel_axis=channel_axis,
        convert2lab=convert2lab, channel_weights=channel_weights, depth=depth,
        depth_weight=depth_weight, mask=mask, spacing=spacing, seeds=seeds, scaling=scaling,
        max_num_iter=max_num_iter, rng=rng, workers=workers, progress=progress,
        start_label=start_label,
    ).without_specks()  # fmt: skip
    if not call.count:
        return call.finish(None)
    labels = tessellate(call, variant, stage(call.report, 0.1, 0.5 if refine else 1))
    if refine:
        polish(call, labels, stage(call.report, 0.5, 1))
    return call.finish(labels)


def content_density(
    image: Any, n_segments: int = options.N_SEGMENTS.default, **shared_options: Any
) -> Array:
    """The area on IMSLIC's manifold of each pixel: 1 where flat, 0 where masked out.

    `imslic` gives each region an equal share of its sum. The arguments are those that all
    methods share; the result is float32, of the image's spatial shape.
    """
    bent = True  # as for `imslic` with its default options
    call = start_call(image, n_segments, bent, **shared_options)
    scene = call.scene
    if not call.count:
        return np.zeros(call.source.shape, np.float32)
    pitch = scene.pitch(call.count)
    coarse = coarsen(scene, block_side(pitch, COARSE_WIDTH))
    areas = pixel_areas(coarse.scene, stretch(pitch, call.roundness), call.count)
    density = scene.grid.inner(coarse.enlarged(areas)).copy()
    call.report(1.0)
    return density.reshape(call.source.shape)
