"""What the Segment widget does, as a function."""

import os
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...core.options import N_SEGMENTS
from ...core.progress import ignore
from ...pipeline.segmenting.recipe import METHOD, Recipe
from ..layers.metadata import unwrapped
from ..layers.pictures import LayerImage
from ..layers.sources import in_field_order
from .request import compute, make_request
from .results import Results

_FROM_LAYERS = {"channel_axis": "axes", "spacing": "the layer's scale"}


def add_superpixels(
    viewer: ViewerModel,
    layers: Any,
    method: str = METHOD,
    n_segments: int = N_SEGMENTS.default,
    *,
    diameter: float | None = None,
    axes: Sequence[str] | None = None,
    current_slice: bool = False,
    level: int = 0,
    pixel_size: float | None = None,
    tissue: bool = False,
    fourth_channel: str | None = None,
    depth: Any = None,
    mask: Any = None,
    seeds: Any = None,
    boundaries: Any = None,
    extras: Sequence[str] = (),
    folder: str | os.PathLike[str] | None = None,
    progress: Callable[[float], object] | None = None,
    **options: Any,
) -> Labels:
    """Segment image layers, and add the superpixels as a new Labels layer that lies on them.

    Wherever a layer is wanted, its name serves too. The call returns when the result is whole.

    Parameters
    ----------
    viewer : napari.Viewer
        The viewer that has the layers, and gets the result.
    layers : Image layer, or a sequence of them
        Several layers are the channels of one image.
    method : {"imslic", "ssgd", "adaptive"}
        The method of that name in `core`.
    n_segments : int
        How many superpixels to make of each frame.
    diameter : float, optional
        In place of `n_segments`: that of a disc or ball of a superpixel's mean size, in the
        unit of the pixel size.
    axes : sequence of {"space", "channel", "time", "each"}, optional
        The role of each axis; the colours of an RGB layer are no axis. Ids persist along
        "time", and "each" gives one result for each index. They must be given where the layer,
        its file and its shape leave doubt.
    current_slice : bool
        Segment only what the viewer shows. The rest of the result is 0.
    level : int
        The level of a multiscale layer; 0 is the finest.
    pixel_size : float, optional
        In place of `level`: work at about this coarser pixel size.
    tissue : bool
        Leave out a slide's empty background.
    fourth_channel : {"alpha", "depth", "channel"}, optional
        How to read the last of a layer's four channels. By default its values decide.
    depth, boundaries : Image layer or array, optional
        A depth map; a boundary map for the method "adaptive".
    mask : Labels, Shapes or Image layer, or array, optional
        The pixels to segment.
    seeds : Points layer or (n, ndim) array, optional
        Starting centres, in place of `n_segments`. An array is in pixels.
    extras : sequence of {"mean", "centres", "density", "depth"}
        More layers to add: the mean-colour image, the centres as Points (Tracks through time),
        IMSLIC's content density, and the depth map with its holes filled.
    folder : path, optional
        Where the labels of an image too large for memory go. By default in a folder
        "superpixels" beside its file or, if it has none, in the home folder.
    progress : callable, optional
        Called with the fraction done. Raising from it cancels, and keeps the finished frames.
    **options
        Any other option of the method, such as `compactness`; and `flow` and `tile`, as in the
        command.

    Returns
    -------
    napari.layers.Labels
        Its ``metadata["superpixels"]`` holds the method and options.
    """
    viewer = unwrapped(viewer)

    def find(layer: Any) -> Any:
        if not isinstance(layer, str):
            return unwrapped(layer)
        if layer not in viewer.layers:
            names = [known.name for known in viewer.layers]
            raise ValueError(f"no layer is named {layer!r}; the viewer has {names}")
        return viewer.layers[layer]

    is_many = isinstance(layers, Sequence | Set) and not isinstance(layers, str)
    if isinstance(layers, Set):  # the viewer's selection has no order of its own
        layers = sorted(layers, key=viewer.layers.index)
    for name in set(options) & set(_FROM_LAYERS):
        raise TypeError(f"{name} is no option here: set {_FROM_LAYERS[name]} instead")
    channels = [find(layer) for layer in (layers if is_many else [layers])]
    image = LayerImage(
        in_field_order(channels) or channels,
        axes=axes,
        current_slice=current_slice,
        level=level,
        pixel_size=pixel_size,
        fourth_channel=fourth_channel,
        convert2lab=options.pop("convert2lab", None),
        depth=find(depth),
        mask=find(mask),
        seeds=find(seeds),
        boundaries=find(boundaries),
    )
    flow, tile = options.pop("flow", True), options.pop("tile", None)
    sides = None if tile is None else np.atleast_1d(tile).tolist()
    request = make_request(
        image,
        Recipe(method, n_segments, diameter, options, bool(flow), sides),
        viewer.dims,
        tissue=tissue,
        extras=(extras,) if isinstance(extras, str) else tuple(extras),
        folder=None if folder is None else Path(folder),
    )
    output = Results(viewer).begin(request)
    try:
        for piece in compute(request, progress or ignore):
            output.add(piece)
    finally:
        output.close()
    return output.labels
