"""Checked settings as arrays and arguments. A plan keeps no layer, so any thread may use it."""

import copy
import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Labels, Layer, Points, Shapes

from ... import core
from ...core.grid.jit import Array
from ...core.image.limits import fits_in_memory
from ...core.options import N_SEGMENTS, tuning_options
from .layout import Index, Layout
from .overlays import Outlines, Raster, Seeds
from .roles import (
    ALPHA,
    CHANNEL,
    DEPTH,
    FOURTH_CHANNELS,
    channel_count,
    guess_fourth_channel,
    guess_roles,
)
from .settings import EXTRAS, Settings

_KINDS: dict[str, tuple[type[Layer], ...]] = {
    "depth": (Image, Labels),  # napari opens a 32-bit depth file as Labels
    "mask": (Labels, Shapes, Image),
    "seeds": (Points,),
    "boundaries": (Image, Labels),
}
_FROM_LAYERS = {"channel_axis": "axes", "spacing": "the layer's scale"}


class Plan:
    """One run. Nothing is read from a lazy layer until a frame is asked for."""

    def __init__(self, settings: Settings, dims: Dims) -> None:
        self.method = _check(settings)
        image = settings.layers[0]
        roles = settings.axes or guess_roles(image, has_depth=settings.depth is not None)
        layout = Layout(image, roles, settings.level, dims if settings.current_slice else None)
        self.layout = layout
        self.arrays = [_level_of(layer, image, layout) for layer in settings.layers]
        self.is_rgb = [layer.rgb for layer in settings.layers]
        self.channel_counts = [channel_count(layer, layout.roles) for layer in settings.layers]
        self.fourth = _fourth_channel(settings, layout)
        if self.fourth in (ALPHA, DEPTH):
            self.channel_counts[0] = 3
        is_colour = len(self.arrays) == 1 and (
            self.fourth in (ALPHA, DEPTH) or (image.rgb and self.fourth is None)
        )
        self.options = {"spacing": layout.spacing, **settings.options}
        if sum(self.channel_counts) > 1 and not is_colour:
            self.options.setdefault("convert2lab", False)
        self.options["channel_axis"] = -1 if sum(self.channel_counts) > 1 else None

        self._rasters: dict[str, Raster | Outlines] = {
            name: Outlines(source, image, layout)
            if isinstance(source, Shapes)
            else Raster(name, source, image, layout)
            for name, source in settings.overlays().items()
            if name != "seeds"
        }
        self.seeds = None if settings.seeds is None else Seeds(settings.seeds, image, layout)
        self.n_segments, self.diameter = settings.n_segments, settings.diameter
        self.extras, self.folder, self.name = settings.extras, settings.folder, image.name
        self.record = _record(settings, self)
        itemsize = max(np.dtype(array.dtype).itemsize for array in self.arrays)
        self.fits = fits_in_memory(layout.spatial_shape, sum(self.channel_counts), itemsize)
        if not self.fits:
            self._check_tiles()

    def _check_tiles(self) -> None:
        obstacles = {
            "take no seeds": self.seeds is not None,
            "give no extra layers": bool(self.extras),
            'do not keep ids through time (use the role "each")': self.layout.time is not None,
        }
        if found := [text for text, present in obstacles.items() if present]:
            raise ValueError(
                f"{self.name} is too large for memory, so it goes by tiles, which "
                f"{' and '.join(found)}. Or choose a coarser level."
            )

    def recounted(self, n_segments: int, *, extras: bool, **notes: Any) -> "Plan":
        """The same plan with another count, and with more in its record."""
        plan = copy.copy(self)
        plan.n_segments, plan.diameter, plan.extras = n_segments, None, self.extras * extras
        plan.record = {**self.record, "n_segments": n_segments, **notes}
        plan.record.pop("diameter", None)
        return plan

    @property
    def pixel_arguments(self) -> list[str]:
        """The method's arguments that have a value for each pixel."""
        implied = {ALPHA: ["mask"], DEPTH: ["depth"]}.get(self.fourth or "", [])
        return list(dict.fromkeys(["image", *self._rasters, *implied]))

    def read_layer(self, number: int, frame: Index) -> Array:
        """One layer's part of a frame, with a last axis of channels."""
        values, channel = np.asarray(self.arrays[number][frame]), self.layout.channel
        if channel is not None:
            return np.moveaxis(values, sum(axis < channel for axis in self.layout.space), -1)
        return values if self.is_rgb[number] else values[..., None]

    def read(self, name: str, frame: Index) -> Array:
        """One of the `pixel_arguments`, on a frame or part of one."""
        if name == "image":
            parts = [self.read_layer(i, frame)[..., :n] for i, n in enumerate(self.channel_counts)]
            image = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
            return image if image.shape[-1] > 1 else image[..., 0]
        if name == "depth" and self.fourth == DEPTH:
            return self.read_layer(0, frame)[..., 3]
        if name != "mask":
            return self._rasters[name].read(frame)
        masks = [self._rasters[name].read(frame)] if name in self._rasters else []
        masks += [self.read_layer(0, frame)[..., 3]] if self.fourth == ALPHA else []
        return np.all([np.nan_to_num(mask) != 0 for mask in masks], axis=0)

    def arguments(self, frame: Index) -> dict[str, Any]:
        """All of the method's arguments for one frame."""
        arguments: dict[str, Any] = {name: self.read(name, frame) for name in self.pixel_arguments}
        mask = arguments.get("mask")
        pixels = math.prod(self.layout.spatial_shape) if mask is None else int(mask.sum())
        if self.seeds is not None:
            arguments["seeds"] = self.seeds.read(frame)
        return {**arguments, "n_segments": self.count(pixels), **self.options}

    def count(self, pixels: int) -> int:
        """How many superpixels to make of this many pixels."""
        if self.diameter is None:
            return self.n_segments
        return self.layout.count_for(self.diameter, pixels)


def _check(settings: Settings) -> Callable[..., Array]:
    if not settings.layers:
        raise ValueError("There is no image to segment. Open one, or try File > Open Sample.")
    for layer in settings.layers:
        if not isinstance(layer, Image):
            raise TypeError(
                f"layers must be Image layers or their names, not {type(layer).__name__}"
            )
    if settings.method not in core.METHODS:
        raise ValueError(f"method must be one of {tuple(core.METHODS)}, not {settings.method!r}")
    method = core.METHODS[settings.method]
    for name in (*settings.options, *settings.overlays()):
        if name in _FROM_LAYERS:
            raise TypeError(f"{name} is no option here: set {_FROM_LAYERS[name]} instead")
        if name not in inspect.signature(method).parameters:
            raise TypeError(f"the method {settings.method} takes no {name}")
    for name, source in settings.overlays().items():
        if isinstance(source, Layer) and not isinstance(source, _KINDS[name]):
            kinds = " or ".join(kind.__name__ for kind in _KINDS[name])
            raise TypeError(f"{name} must be a layer of type {kinds}, which {source.name} is not")
    N_SEGMENTS.check(settings.n_segments)
    diameter: Any = settings.diameter
    if diameter is not None and not (
        isinstance(diameter, numbers.Real) and 0 < float(diameter) < 1e100
    ):
        raise ValueError(f"diameter must be a positive number, not {diameter!r}")
    if not set(settings.extras) <= set(EXTRAS):
        raise ValueError(f"extras must be among {EXTRAS}, not {settings.extras!r}")
    return method


def _level_of(layer: Image, first: Image, layout: Layout) -> Any:
    for data in layer.data if layer.multiscale else [layer.data]:
        fits = tuple(data.shape[: layer.ndim]) == layout.shape
        if fits and not (layer.rgb and layout.channel is not None):
            return data
    raise ValueError(
        f"layers that are channels of one image must have one shape, but {first.name} has "
        f"{layout.shape} and {layer.name} has {tuple(layer.data.shape)}"
    )


def _fourth_channel(settings: Settings, layout: Layout) -> str | None:
    image, fourth = settings.layers[0], settings.fourth_channel
    if fourth is None:
        fourth = guess_fourth_channel(image, layout.roles)
    elif fourth not in FOURTH_CHANNELS:
        raise ValueError(f"fourth_channel must be one of {FOURTH_CHANNELS}, not {fourth!r}")
    elif channel_count(image, layout.roles) != 4:
        raise ValueError(f"fourth_channel needs four channels, which {image.name} has not")
    if fourth == DEPTH and settings.depth is not None:
        raise ValueError(
            f"depth is given twice, as a layer and as the fourth channel of {image.name}: drop the "
            f'layer, or read the fourth channel as "{ALPHA}" or "{CHANNEL}"'
        )
    return fourth


def _record(settings: Settings, plan: Plan) -> dict[str, Any]:
    """What a result keeps of its making, in plain values."""
    layout, overlays = plan.layout, settings.overlays().items()
    size = "n_segments" if settings.diameter is None else "diameter"
    defaults = {option.name: option.default for option in tuning_options(plan.method)}
    record = {
        "method": settings.method,
        size: getattr(settings, size) if settings.seeds is None else None,
        "layers": [layer.name for layer in settings.layers],
        "axes": list(layout.roles),
        "slice": layout.fixed or None,
        "level": layout.level,
        "fourth_channel": plan.fourth,
        **{name: x.name if isinstance(x, Layer) else "an array" for name, x in overlays},
        **defaults,
        **plan.options,
    }
    del record["channel_axis"]
    return {name: value for name, value in record.items() if value is not None}
