"""The adaptive method's last step, for labels from any tool."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...grid.connectivity import label_pieces
from ...progress import stage
from ...typing import Array
from ..call import start_call
from .borders import polish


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
