"""The caller's arrays, checked, and the method that is to be run on their tiles."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import METHODS
from ..core.image.boundaries import BoundaryScale
from ..core.image.source import open_source
from ..core.typing import Array

ALIGNED = ("mask", "depth", "boundaries")  # options with a value for each pixel

Pixels = dict[str, Array]  # "image", with channels last, and any of ALIGNED


@dataclass(frozen=True)
class Call:
    """A method with the options that are the same for every tile."""

    method: Callable[..., Array]
    options: Mapping[str, Any]
    boundary_scale: BoundaryScale | None = None  # of the whole map

    def __call__(self, pixels: Pixels, count: int) -> Array:
        arrays = dict(pixels)
        if self.boundary_scale:  # or the method would judge each tile's map by itself
            arrays["boundaries"] = self.boundary_scale.apply(arrays["boundaries"])
        return self.method(arrays.pop("image"), count, **arrays, **self.options)

    def shared(self, *names: str) -> dict[str, Any]:
        """Those of these options that are set."""
        return {name: self.options[name] for name in names if name in self.options}


def unwrap_method(method: Any) -> tuple[Callable[..., Array], dict[str, Any]]:
    """The function behind a name or a `functools.partial`, and the options bound to it."""
    if isinstance(method, functools.partial) and not method.args:
        return method.func, dict(method.keywords)
    if callable(method):
        return method, {}
    if isinstance(method, str) and method in METHODS:
        return METHODS[method], {}
    raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")


def as_array(name: str, array: Any, shape: tuple[int, ...] | None = None) -> Any:
    """Something with a shape that gives pixels when sliced. None of them is read."""
    if hasattr(array, "dims"):
        array = array.data  # xarray
    if not isinstance(getattr(array, "dtype", None), np.dtype):
        array = np.asarray(array)
    if any(math.isnan(length) for length in array.shape):
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    if 0 in array.shape:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if shape is not None and tuple(array.shape) != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but must have the image's spatial shape {shape}"
        )
    return array


def usable_pixels(pixels: Pixels) -> Array | None:
    """Which pixels get a label, or None if all do. Raises as the methods would on bad values."""
    source = open_source(pixels["image"], -1, pixels.get("mask"), pixels.get("depth"))
    return None if source.usable is None else source.usable.reshape(source.shape)
