"""Each tuning option's default, range and meaning, for the functions, command and widgets."""

import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Option:
    """An option that takes one number, one word or a yes or no, as its default shows."""

    name: str
    default: Any
    help: str
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()

    def check(self, value: Any) -> Any:
        """The value as the default's type. Raises TypeError or ValueError if it cannot serve."""
        if value is self.default:
            return value
        if self.choices:
            if not isinstance(value, str) or value not in self.choices:
                raise ValueError(f"{self.name} must be one of {self.choices}, not {value!r}")
            return value
        if isinstance(self.default, bool):
            if not isinstance(value, bool | np.bool_):
                raise TypeError(f"{self.name} must be True or False, not {value!r}")
            return bool(value)
        whole = isinstance(self.default, int)
        kind = "a whole number" if whole else "a number"
        if isinstance(value, bool) or not isinstance(value, (int, float, numbers.Real)):
            raise TypeError(f"{self.name} must be {kind}, not {value!r}")
        number = float(value)
        in_range = math.isfinite(number) and self.low <= number <= self.high
        if not in_range or (whole and not number.is_integer()):
            top = "or more" if self.high == math.inf else f"to {self.high:g}"
            raise ValueError(f"{self.name} must be {kind}, {self.low:g} {top}, not {value!r}")
        return int(number) if whole else number


N_SEGMENTS = Option("n_segments", 300, "How many superpixels to make.", low=1)
COMPACTNESS = Option(
    "compactness", 10.0, "Higher gives rounder regions; lower follows edges more closely."
)
DEPTH_WEIGHT = Option("depth_weight", 1.0, "How much depth counts beside the image.", high=100)
MAX_NUM_ITER = Option("max_num_iter", 10, "The most iterations to run.", low=1)
RNG = Option("rng", 0, "Seed for the random numbers, which only init='random' draws.")
START_LABEL = Option("start_label", 1, "The first id. Masked pixels get one less.", high=1)
WORKERS = Option("workers", 1, "Threads to use.", low=1)
REFINE = Option("refine", False, "Afterwards, move borders pixel by pixel onto edges.")
INIT = Option(
    "init",
    "stratified",
    "First centres: in equal shares of the content, at random by content, or on a grid.",
    choices=("stratified", "random", "grid"),
)
CENTROID = Option(
    "centroid",
    "mean",
    "A region's centre: its mean position, or the paper's landmark-MDS centroid.",
    choices=("mean", "lmds"),
)
SEARCH = Option(
    "search",
    "global",
    "Geodesics from all centres at once, or in the paper's window around each.",
    choices=("global", "window"),
)
EUCLIDEAN_WEIGHT = Option(
    "euclidean_weight", 0.3, "The paper's lambda: 1 leaves the gradient term out.", high=1
)
TEXTURE_THRESHOLD = Option(
    "texture_threshold",
    100,
    "Filter windows with at least this many of 256 grey levels: 0 filters all, 257 none.",
    high=257,
)
FILTER_SIZE = Option("filter_size", 5, "Width of the bilateral filter in pixels.", low=1, high=31)
SIGMA_COLOR = Option(
    "sigma_color", 40.0, "The filter's sigma for values, in grey levels of 255.", low=0.01
)
SIGMA_SPATIAL = Option(
    "sigma_spatial", 10.0, "The filter's sigma for distance, in pixels.", low=0.01
)

_TUNING = (
    *(COMPACTNESS, DEPTH_WEIGHT, MAX_NUM_ITER, REFINE, INIT, CENTROID, SEARCH, RNG),
    *(EUCLIDEAN_WEIGHT, TEXTURE_THRESHOLD, FILTER_SIZE, SIGMA_COLOR, SIGMA_SPATIAL),
)


def tuning_options(method: Callable[..., Any]) -> list[Option]:
    """The options of a method that say how to segment, as opposed to what."""
    parameters = inspect.signature(method).parameters
    return [option for option in _TUNING if option.name in parameters]
