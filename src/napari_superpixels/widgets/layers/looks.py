"""How superpixels are drawn: thin outlines in 2-D, see-through solids in 3-D."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap, label_colormap

from ...core.typing import Array

# Of middling lightness, so that it shows on white and on black, and of a hue that few scenes have.
_OUTLINE_COLOUR = "#12a8b8"
_OUTLINE_OPACITY, _SOLID_OPACITY = 0.85, 0.3


def outline_style() -> dict[str, Any]:
    """The arguments of a Labels layer of superpixels."""
    return {"colormap": _outline_colours(), "opacity": _OUTLINE_OPACITY}


def refresh_quickly(layer: Labels) -> None:
    """Redraw new pixels."""
    layer.refresh(thumbnail=False, extent=False)


@contextmanager
def quick_outlines(layer: Labels) -> Iterator[None]:
    """Within this, the layer draws napari's outlines by our method, which is faster."""
    _replace_contour(layer, both_sides=True)
    try:
        yield
    finally:
        vars(layer).pop("_calculate_contour", None)


def outlines(labels: Array, both_sides: bool) -> Array:
    """The labels of the pixels on one side of each border, or on both, and 0 elsewhere."""
    border = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        values, marks = np.moveaxis(labels, axis, 0), np.moveaxis(border, axis, 0)
        unlike = values[1:] != values[:-1]
        marks[:-1] |= unlike
        marks[1:] |= unlike if both_sides else unlike & (values[:-1] == 0)  # 0 is not drawn
    return labels * border


def show_as_outlines(viewer: ViewerModel, layer: Labels) -> None:
    """Outlines in 2-D. napari draws none in 3-D, where solid labels would hide the image."""
    reference, dims = weakref.ref(layer), viewer.dims
    _replace_contour(layer, both_sides=False)
    layer.contour = 1
    looks = {2: (layer.contour, layer.opacity), 3: (0, _SOLID_OPACITY)}
    shown, is_solid = 2, False

    def switch() -> None:
        nonlocal shown
        layer = reference()
        wanted = 2 if layer is None else min(dims.ndisplay, layer.ndim)
        if layer is not None and wanted != shown:
            looks[shown], shown = (layer.contour, layer.opacity), wanted
            layer.contour, layer.opacity = looks[shown]

    def recolour(event: Any) -> None:
        """Solids of one colour could not be told apart."""
        nonlocal is_solid
        if is_solid != (event.source.contour == 0):
            is_solid = not is_solid
            event.source.colormap = label_colormap(49) if is_solid else _outline_colours()

    layer.events.contour.connect(recolour)
    switch()
    dims.events.ndisplay.connect(switch)


def _outline_colours() -> CyclicLabelColormap:
    return CyclicLabelColormap(colors=["transparent", _OUTLINE_COLOUR])


def _replace_contour(layer: Labels, both_sides: bool) -> None:
    """napari's own lines are two pixels wide, and no public setting makes them thinner."""
    if _is_replaceable(getattr(Labels, "_calculate_contour", None)):
        ours = partial(_calculate_contour, weakref.ref(layer), both_sides)
        vars(layer)["_calculate_contour"] = ours


@cache
def _is_replaceable(method: Any) -> bool:
    """Whether napari's private method still takes and gives what ours does."""
    labels, part = np.tri(6, dtype=np.int32) + 1, (slice(1, 5), slice(0, 4))
    with suppress(Exception):
        layer = Labels(labels)
        layer.contour = 1
        is_same_call = list(signature(method).parameters)[1:] == ["labels", "data_slice"]
        ours = outlines(labels, both_sides=True)[part]
        return is_same_call and np.array_equal(method(layer, labels, part), ours)
    return False


def _calculate_contour(
    reference: "weakref.ref[Labels]", both_sides: bool, labels: Array, data_slice: tuple[slice, ...]
) -> Array | None:
    layer = reference()
    assert layer is not None
    if layer.contour != 1 or labels.ndim != 2:
        return Labels._calculate_contour(layer, labels, data_slice)
    around = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in data_slice)
    inner = tuple(
        slice(side.start - wider.start, side.stop - wider.start)
        for side, wider in zip(data_slice, around, strict=True)
    )
    return outlines(labels[around], both_sides)[inner]
