"""A cell round each object."""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import core
from ..core.typing import Array
from ..pipeline.picture import Picture, sliceable
from ..pipeline.run import Resources
from ..pipeline.tiles import map_frame, sample_patches, widest_halo
from .settings import Assay


def grow_cells(
    picture: Picture, objects: Any, *, expand: float | None = None, body: Any = None
) -> Any:
    """The cells of a picture's objects, with the same ids. They are lazy if a frame is large.

    Parameters
    ----------
    objects : array of int
        Of the picture's shape.
    expand : float, optional
        Each cell reaches this far round its object, in the unit of the pixel size.
    body : array of bool, optional
        In its place: the cells fill this mask, and their borders follow the image.
    """
    if not Assay(expand, None if body is None else "body").has_cells:
        raise ValueError("give expand or body, to say what the cells are")
    objects, body = (
        x if x is None else sliceable(x).reshape(picture.shape) for x in (objects, body)
    )
    frames = [
        frame_cells(picture.frame(i), objects[i], expand, body if body is None else body[i])
        for i in picture.frames()
    ]
    return np.stack(frames).reshape(picture.shape)


def frame_cells(
    frame: Picture,
    objects: Any,
    expand: float | None,
    body: Any,
    resources: Resources | None = None,
) -> Any:
    """`grow_cells` of one frame."""
    resources, labels = resources or Resources(), {"objects": objects}
    labels |= {} if body is None else {"body": body}
    if not resources.in_tiles(frame):
        return _grown(expand, None, frame.loaded(), **{k: np.asarray(x) for k, x in labels.items()})
    sides, halo, scaling = frame.spacing or (1.0,) * len(frame.shape), widest_halo(frame), None
    # Two tiles agree on a cell if both see all that could compete with it.
    spans = [(by * side, by < n / 5) for by, side, n in zip(halo, sides, frame.shape, strict=True)]
    farthest = min((span / 3 for span, is_cut in spans if is_cut), default=math.inf)
    if expand is None:
        patches = np.concatenate(
            [x.pixels.reshape(-1, *x.pixels.shape[-2:]) for x in sample_patches(frame)]
        )
        scaling = core.fit_scaling(patches, channel_axis=-1, convert2lab=False)
    elif expand <= farthest:
        halo = tuple(math.ceil(3 * expand / side) + 1 for side in sides)
    else:
        raise ValueError(f"in tiles, expand can be at most {farthest:.3g}")
    reach = expand or (farthest if farthest < math.inf else None)
    return map_frame(partial(_grown, reach, scaling), frame, halo, resources, **labels)


def _grown(
    reach: float | None, scaling: Any, frame: Picture, objects: Array, body: Array | None = None
) -> Array:
    if body is None:
        return core.grow(objects, distance=reach, mask=frame.mask, spacing=frame.spacing)
    return core.grow(
        objects, frame.pixels, reach, body | (objects != 0), frame.spacing,
        channel_axis=-1, scaling=scaling,
    )  # fmt: skip
