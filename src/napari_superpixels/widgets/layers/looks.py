"""How labels are drawn. Superpixels have thin outlines in 2-D, and are see-through in 3-D."""

import weakref
from collections.abc import Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap, label_colormap

from ...core.typing import Array

# Of middling lightness, so that it shows on white and on black, and of a hue that few scenes have.
_OUTLINE_COLOUR = "#12a8b8"
_OUTLINE_OPACITY, _SOLID_OPACITY = 0.85, 0.3
_WIDEST_OUTLINE = 12  # pixels


def outline_style() -> dict[str, Any]:
    """The arguments of a Labels layer of superpixels."""
    colours = CyclicLabelColormap(colors=["transparent", _OUTLINE_COLOUR])
    return {"colormap": colours, "opacity": _OUTLINE_OPACITY}


def label_colours(colours: Mapping[int, Any], others: str = "transparent") -> DirectLabelColormap:
    """A colour for each label."""
    fixed: dict[Any, str] = {None: others, 0: "transparent"}
    return DirectLabelColormap(color_dict={**colours, **fixed})


def show_as_outlines(viewer: ViewerModel, layer: Labels) -> None:
    """Outlines in 2-D. napari draws none in 3-D, where solid labels would hide the image."""
    reference, dims, camera = weakref.ref(layer), viewer.dims, viewer.scene.camera
    draw_outlines(layer, both_sides=False)
    layer.contour = width = _outline_width(layer, camera.zoom)
    looks = {2: (layer.contour, layer.opacity), 3: (0, _SOLID_OPACITY)}
    shown, is_solid = 2, False

    def switch() -> None:
        nonlocal shown
        layer = reference()
        wanted = 2 if layer is None else min(dims.ndisplay, layer.ndim)
        if layer is not None and wanted != shown:
            looks[shown], shown = (layer.contour, layer.opacity), wanted
            layer.contour, layer.opacity = looks[shown]

    def follow_zoom() -> None:
        nonlocal width
        layer = reference()
        if layer is None or dims.ndisplay == 3 or layer.contour != width:  # the user has set it
            return
        if (width := _outline_width(layer, camera.zoom)) != layer.contour:
            layer.contour = width

    def recolour(event: Any) -> None:
        """Solids of one colour could not be told apart."""
        nonlocal is_solid
        if is_solid != (event.source.contour == 0):
            is_solid = not is_solid
            event.source.colormap = label_colormap(49) if is_solid else outline_style()["colormap"]

    layer.events.contour.connect(recolour)
    switch()
    dims.events.ndisplay.connect(switch)
    camera.events.zoom.connect(follow_zoom)


def _outline_width(layer: Labels, zoom: float) -> int:
    """The layer's pixels in one of the screen's. A thinner line would fall apart into dots."""
    pixels = 1 if layer.multiscale else 1 / (zoom * abs(layer.scale[-1]))
    return int(np.clip(np.ceil(pixels - 0.1), 1, _WIDEST_OUTLINE))


def draw_outlines(layer: Labels, both_sides: bool) -> None:
    """Give a layer our outlines. napari's are slow and two pixels wide, with no public setting.

    If its private method changes, the layer keeps napari's outlines.
    """
    theirs = getattr(Labels, "_calculate_contour", None)
    if theirs is not None and list(signature(theirs).parameters)[1:] == ["labels", "data_slice"]:
        vars(layer)["_calculate_contour"] = partial(_contour, weakref.ref(layer), both_sides)


def _contour(
    reference: Any, both_sides: bool, labels: Array, data_slice: tuple[slice, ...]
) -> Array | None:
    width = reference().contour
    if width == 0 or labels.ndim != 2:
        return Labels._calculate_contour(reference(), labels, data_slice)
    around = tuple(slice(max(side.start - width, 0), side.stop + width) for side in data_slice)
    inner = tuple(
        slice(side.start - wider.start, side.stop - wider.start)
        for side, wider in zip(data_slice, around, strict=True)
    )
    return _outlines(labels[around], width, both_sides)[inner]


def _outlines(labels: Array, width: int, both_sides: bool) -> Array:
    """The labels of the pixels on one side of each border, or on both, and 0 elsewhere."""
    border = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        values, marks = np.moveaxis(labels, axis, 0), np.moveaxis(border, axis, 0)
        unlike = values[width:] != values[:-width]
        marks[:-width] |= unlike
        marks[width:] |= unlike if both_sides else unlike & (values[:-width] == 0)  # 0 is not drawn
    return labels * border
