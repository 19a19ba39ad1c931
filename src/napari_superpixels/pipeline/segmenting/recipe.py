"""How to segment, checked once, and the record of it that is stored with the labels."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import core
from ...core.options import N_SEGMENTS, WORKERS, tuning_options
from ..job import picture_record
from ..picture import Picture

METHOD = "imslic"


@dataclass(frozen=True)
class Recipe:
    """A method, a size and the method's options. `diameter` takes the place of `n_segments`."""

    method: str = METHOD
    n_segments: int = N_SEGMENTS.default
    diameter: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    flow: bool = True  # whether to follow motion in a movie
    tile: Sequence[int] | None = None  # to work in tiles even if all fits

    def __post_init__(self) -> None:
        if self.method not in core.METHODS:
            raise ValueError(
                f"method must be one of {', '.join(core.METHODS)}, not {self.method!r}"
            )
        N_SEGMENTS.check(self.n_segments)
        size: Any = self.diameter
        if size is not None and not (isinstance(size, numbers.Real) and 0 < float(size) < 1e100):
            raise ValueError(f"diameter must be a positive number, not {size!r}")
        for name in self.options:
            self.check_takes(name)
        if self.options.get("start_label", 1) != 1:
            raise ValueError("start_label must be 1 here: in layers and files, 0 is the background")
        self.tuning()
        if self.options.get("workers") is not None:
            WORKERS.check(self.options["workers"])

    @property
    def function(self) -> Callable[..., Any]:
        return core.METHODS[self.method]

    def check_takes(self, name: str) -> None:
        """TypeError unless the method has this option."""
        owners = [
            method
            for method, function in core.METHODS.items()
            if name in inspect.signature(function).parameters
        ]
        if self.method not in owners:
            cure = f": that is for {' or '.join(owners)}" if owners else ""
            raise TypeError(f"the method {self.method} takes no {name}{cure}")

    def tuning(self) -> dict[str, Any]:
        """All the method's tuning options, with their defaults."""
        values = {}
        for option in tuning_options(self.function):
            value = self.options.get(option.name, option.default)
            is_unseeded = option.name == "rng" and not isinstance(value, numbers.Real | str)
            values[option.name] = None if is_unseeded else option.check(value)
        return values

    def count(self, frame: Picture, pixels: int | None = None) -> int:
        """How many regions to make of a frame, or of this many of its pixels."""
        if self.diameter is None:
            return int(self.n_segments)
        pixels = _usable_pixels(frame) if pixels is None else pixels
        size = _ball(len(frame.space)) * self.diameter ** len(frame.space)
        return max(round(min(pixels * math.prod(frame.spacing or ()) / size, pixels)), 1)

    def record(self, picture: Picture) -> dict[str, Any]:
        """All that decides a picture's labels, in plain values. It reads the pixels."""
        seeds, weights = picture.seeds, self.options.get("channel_weights")
        size = {"n_segments": int(self.n_segments) if seeds is None else len(seeds)}
        record = {
            "method": self.method,
            **(size if self.diameter is None or seeds is not None else {"diameter": self.diameter}),
            **self.tuning(),
            "channel_weights": weights,
            "scaling": "given" if self.options.get("scaling") is not None else None,
            "seeds": None if seeds is None else seeds[:, ~np.isnan(seeds[0])],
            "flow": None if self.flow or not picture.is_movie else False,
            "tile": self.tile,
        }
        return picture_record(picture, record)


def diameter_of(frame: Picture, count: int) -> float:
    """The diameter that gives this count on a whole frame."""
    ndim = len(frame.space)
    size = math.prod(frame.shape) * math.prod(frame.spacing or ()) / count
    return float((size / _ball(ndim)) ** (1 / ndim))


def _ball(ndim: int) -> float:
    """The size of a disc or ball of diameter 1."""
    return math.pi / (2 * ndim)


def _usable_pixels(frame: Picture) -> int:
    usable = frame.mask
    if frame.pixels.dtype.kind == "f":
        finite = np.isfinite(frame.pixels).all(axis=-1)
        usable = finite if usable is None else usable & finite
    return math.prod(frame.shape) if usable is None else int(usable.sum())
