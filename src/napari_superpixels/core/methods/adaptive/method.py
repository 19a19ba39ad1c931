"""The adaptive method: over-segment, merge, and refine the borders, which also serves alone."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ... import options
from ...grid.connectivity import label_pieces
from ...image.axes import ChannelAxis
from ...image.scaling import Scaling
from ...progress import Progress, stage
from ...typing import Array
from ..call import MethodCall, Rng, start_call
from .borders import move_borders, polish
from .cells import oversegment
from .halving import enlarge, halve
from .merging import merge_order, replay

# Large regions have room to follow a long shape: they need smooth borders more than a pull to
# their centres. Both are by the number of dimensions.
_SMOOTHNESS, _PULL = {2: 1.6, 3: 0.35}, {2: 0.2, 3: 0.8}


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
    return call.finish(_merge_cells(call))


def refine_borders(image: Any, labels: Any, **adaptive_options: Any) -> Array:
    """Move the borders of any label image onto the image's edges.

    Every label keeps its id, and none of its pieces splits or vanishes. Pixels labelled 0,
    masked out or not finite stay as they are, so add 1 to labels that count from 0.

    Parameters
    ----------
    image : array
        As for `imslic`.
    labels : integer array of the image's spatial shape
    **adaptive_options
        Those of `adaptive`, but for `seeds` and `start_label`.

    Returns
    -------
    labels : array with the shape and dtype of the input

    Examples
    --------
    >>> from skimage.data import coins
    >>> from skimage.segmentation import slic
    >>> rough = slic(coins(), 200, channel_axis=None)
    >>> bool(refine_borders(coins(), rough).max() == rough.max())
    True
    """
    if adaptive_options.get("seeds") is not None:
        raise ValueError("seeds have no part in refining: the labels are the start")
    if "start_label" in adaptive_options:
        raise TypeError("start_label has no part in refining: add 1 to labels that count from 0")
    labels = np.asarray(labels)
    if labels.dtype.kind not in "biu":
        raise TypeError(f"labels must be integers, not {labels.dtype}: use labels.astype(int)")
    call = start_call(image, 1, **adaptive_options)
    grid, pool = call.scene.grid, call.scene.pool
    aligned = call.source.aligned("labels", labels)
    movable = (aligned != 0) & grid.inner(call.scene.usable)
    ids, compact = np.unique(aligned[movable], return_inverse=True)
    refined = labels.copy()
    if len(ids):
        pieces = grid.zeros(np.int32)
        grid.inner(pieces)[movable] = compact + 1
        piece_ids = ids[label_pieces(grid, pieces, len(ids), pool) - 1]
        scene = replace(call.scene, pixels=len(compact))
        polish(replace(call, scene=scene, count=len(piece_ids)), pieces, stage(call.report, 0.1, 1))
        refined.reshape(grid.shape)[movable] = piece_ids[grid.inner(pieces)[movable] - 1]
    call.report(1.0)
    return refined


def _merge_cells(call: MethodCall) -> Array:
    """Flat labels by the three steps, on a copy of half the size where regions are large."""
    in_blocks, coarse = halve(call)
    block = math.prod(coarse.block.tolist())
    cells = oversegment(in_blocks, block)
    call.report(0.4)
    merges = merge_order(in_blocks, cells, call.count, stage(call.report, 0.4, 0.6), block)
    labels, moments = enlarge(coarse, replay(cells, merges, call.scene.pool, call.seeds))
    del in_blocks, coarse, cells
    if block == 1:
        polish(call, labels, stage(call.report, 0.6, 1), moments)
    else:
        ndim = call.scene.grid.ndim
        roundness, pull = _SMOOTHNESS[ndim] * call.roundness, _PULL[ndim]
        move_borders(
            call.scene, labels, call.count, roundness, call.boundaries, pull=pull, moments=moments
        )
    return labels
