"""What the Segment widget does, as a function."""

import os
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels

from ...core.options import N_SEGMENTS
from .compute import compute
from .large import compute_large
from .plan import Plan
from .results import Results
from .settings import METHOD, Settings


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
    layers : Image layer, or a sequence of them
        Several layers are the channels of one image.
    method : {"imslic", "ssgd", "adaptive"}
    n_segments : int
        How many superpixels to make of each frame.
    diameter : float, optional
        In place of `n_segments`: that of a disc or ball of a superpixel's mean size, in the
        layer's units.
    axes : sequence of {"space", "channel", "time", "each"}, optional
        The role of each axis; the colours of an RGB layer are no axis. Ids persist along
        "time", and "each" gives one result for each index. By default, as the widget reads them.
    current_slice : bool
        Segment only what the viewer shows. The rest of the result is 0.
    level : int
        The level of a multiscale layer; 0 is the finest.
    fourth_channel : {"alpha", "depth", "channel"}, optional
        How to read the last of a layer's four channels. By default its values decide.
    depth, boundaries : Image layer or array, optional
        A depth map; a boundary map for the method "adaptive".
    mask : Labels layer, Shapes layer or array, optional
        The pixels to segment.
    seeds : Points layer or (n, ndim) array, optional
        Starting centres, in place of `n_segments`. An array is in pixels.
    extras : sequence of {"mean", "centres", "density"}
        More layers to add: the mean-colour image, the centres as Points (Tracks through time),
        and IMSLIC's content density.
    folder : path, optional
        Where the labels of an image too large for memory go; by default the temporary folder.
    progress : callable, optional
        Called with the fraction done. Raising from it cancels, and keeps the finished frames.
    **options
        Any other option of the method, such as `compactness`.

    Returns
    -------
    napari.layers.Labels
        Its ``metadata["superpixels"]`` holds the method and options.
    """

    def find(layer: Any) -> Any:
        if not isinstance(layer, str):
            return layer
        if layer not in viewer.layers:
            names = [x.name for x in viewer.layers]
            raise ValueError(f"no layer is named {layer!r}; the viewer has {names}")
        return viewer.layers[layer]

    is_many = isinstance(layers, Sequence | Set) and not isinstance(layers, str)
    if isinstance(layers, Set):  # the viewer's selection has no order of its own
        layers = sorted(layers, key=viewer.layers.index)
    settings = Settings(
        tuple(map(find, layers if is_many else [layers])), method, n_segments, diameter,
        None if axes is None else tuple(axes), current_slice, level, fourth_channel,
        find(depth), find(mask), find(seeds), find(boundaries),
        (extras,) if isinstance(extras, str) else tuple(extras),
        None if folder is None else Path(folder), options,
    )  # fmt: skip
    plan = Plan(settings, viewer.dims)
    report = progress or (lambda fraction: None)
    output = Results(viewer).begin(settings, plan)
    try:
        if plan.fits:
            for piece in compute(plan, report):
                output.add(piece)
        else:
            output.show_levels(*compute_large(plan, report))
    finally:
        output.close()
    return output.labels
