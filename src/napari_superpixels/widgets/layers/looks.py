"""How superpixels are drawn: bright outlines in 2-D, see-through solids in 3-D."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from inspect import signature
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from skimage.color import hsv2rgb

from ...core.typing import Array

_OUTLINE_OPACITY, _SOLID_OPACITY = 0.9, 0.3
_HUES = 47


def outline_style() -> dict[str, Any]:
    """The arguments of a Labels layer of superpixels."""
    # Yellow to cyan: napari's own colours include dark ones, which are lost on an image.
    hues = np.linspace(0.12, 0.55, _HUES)[np.arange(_HUES) * 18 % _HUES]
    colours = hsv2rgb(np.column_stack([hues, np.full(_HUES, 0.75), np.ones(_HUES)]))
    colormap = CyclicLabelColormap(colors=[(0, 0, 0, 0), *np.insert(colours, 3, 1, axis=1)])
    return {"colormap": colormap, "opacity": _OUTLINE_OPACITY}


def refresh_quickly(layer: Labels) -> None:
    """Redraw new pixels."""
    with quick_outlines(layer):
        layer.refresh(thumbnail=False, extent=False)


@contextmanager
def quick_outlines(layer: Labels) -> Iterator[None]:
    """Within this, the layer draws thin outlines by our method, which is faster than napari's."""
    if layer.contour == 1 and _is_replaceable(layer):
        vars(layer)["_calculate_contour"] = _calculate_contour
    try:
        yield
    finally:
        vars(layer).pop("_calculate_contour", None)


def _is_replaceable(layer: Labels) -> bool:
    """Whether napari's private method still takes and gives what ours does."""
    probe, part = np.tri(6, dtype=np.int32) + 1, (slice(1, 5), slice(0, 4))
    with suppress(Exception):
        theirs = Labels._calculate_contour
        same_call = list(signature(theirs).parameters)[1:] == ["labels", "data_slice"]
        return same_call and np.array_equal(
            theirs(layer, probe, part), _calculate_contour(probe, part)
        )
    return False


def _calculate_contour(labels: Array, data_slice: tuple[slice, ...]) -> Array:
    return thin_outlines(labels)[data_slice]


def thin_outlines(labels: Array) -> Array:
    """The labels of the pixels that have an unlike face neighbour, and 0 elsewhere."""
    border = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        values, marks = np.moveaxis(labels, axis, 0), np.moveaxis(border, axis, 0)
        unlike = values[1:] != values[:-1]
        marks[1:] |= unlike
        marks[:-1] |= unlike
    return labels * border


def show_as_outlines(viewer: ViewerModel, layer: Labels) -> None:
    """Outlines in 2-D. napari draws none in 3-D, where solid labels would hide the image."""
    layer.contour = 1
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
