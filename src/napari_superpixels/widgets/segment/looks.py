"""How superpixels are drawn: bright outlines in 2-D, see-through solids in 3-D."""

import weakref
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from numba import int32, int64, uint8
from skimage.color import hsv2rgb

from ...core.grid.jit import Array
from ..common import FRAME_AXES, ROLE

RECORD = "superpixels"
"""The key of `Layer.metadata` under which a result keeps its method and options."""

_OUTLINE_OPACITY, _SOLID_OPACITY = 0.9, 0.3
_HUES = 47


def warm_up() -> None:
    """Do on a worker thread what would stall the window as napari draws its first labels."""
    import_module("pandas")
    # Only compiled, never run: napari's parallel kernel may not run on two threads at once.
    with suppress(ImportError, AttributeError):  # it is private, and absent without numba
        kernel = import_module("napari.utils.colormaps._accelerated_cmap")
        for values, colours in ((int32[:, ::1], uint8[:, ::1]), (int32[::1], uint8[::1])):
            kernel._zero_preserving_modulo_inner_loop.compile((values, int64, int64, colours))


def add_labels(
    viewer: ViewerModel,
    data: Any,
    name: str,
    record: dict[str, Any],
    frame_axes: tuple[int, ...],
    place: dict[str, Any],
) -> Labels:
    """Add superpixels as a layer that the other widgets recognise."""
    # Yellow to cyan: napari's own colours include dark ones, which are lost on an image.
    hues = np.linspace(0.12, 0.55, _HUES)[np.arange(_HUES) * 18 % _HUES]
    colours = hsv2rgb(np.column_stack([hues, np.full(_HUES, 0.75), np.ones(_HUES)]))
    layer = Labels(
        data,
        name=name,
        metadata={ROLE: "superpixels", FRAME_AXES: frame_axes, RECORD: record},
        colormap=CyclicLabelColormap(colors=[(0, 0, 0, 0), *np.insert(colours, 3, 1, axis=1)]),
        opacity=_OUTLINE_OPACITY,
        **place,
    )
    layer.contour = 1
    _follow_view(viewer, layer)
    viewer.add_layer(layer)
    return layer


def refresh_quickly(layer: Labels) -> None:
    """Redraw new pixels. napari's outlines, made for any thickness, are most of a drag step."""
    if layer.contour == 1:
        # A private hook: a napari without it just draws the outlines itself.
        vars(layer)["_calculate_contour"] = lambda labels, part: thin_outlines(labels)[part]
    try:
        layer.refresh(thumbnail=False, extent=False)
    finally:
        vars(layer).pop("_calculate_contour", None)


def thin_outlines(labels: Array) -> Array:
    """The labels of the pixels that have an unlike face neighbour, and 0 elsewhere."""
    border = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        values, marks = np.moveaxis(labels, axis, 0), np.moveaxis(border, axis, 0)
        unlike = values[1:] != values[:-1]
        marks[1:] |= unlike
        marks[:-1] |= unlike
    return labels * border


def _follow_view(viewer: ViewerModel, layer: Labels) -> None:
    """napari draws no outlines in 3-D, where solid labels would hide the image."""
    reference, dims = weakref.ref(layer), viewer.dims
    looks = {2: (layer.contour, layer.opacity), 3: (0, _SOLID_OPACITY)}
    shown = 2

    def switch() -> None:
        nonlocal shown
        layer = reference()
        wanted = 2 if layer is None else min(dims.ndisplay, layer.ndim)
        if layer is not None and wanted != shown:
            looks[shown], shown = (layer.contour, layer.opacity), wanted
            layer.contour, layer.opacity = looks[shown]

    switch()
    dims.events.ndisplay.connect(switch)
