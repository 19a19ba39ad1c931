"""For formats that are read a plane at a time, or have more axes than TCZYX."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..lazy import Slices
from .pixels import check_planes


def positions(sizes: Mapping[str, int]) -> list[dict[str, int]]:
    """Every place along these axes. Each is a series of its own."""
    check_planes(int(np.prod(list(sizes.values()), dtype=float)))
    places = itertools.product(*map(range, sizes.values()))
    return [dict(zip(sizes, place, strict=True)) for place in places]


def position_name(name: str | None, place: Mapping[str, int]) -> str:
    """The name of the series at a place, such as "Tiles_M3"."""
    return "_".join([*([name] if name else []), *(f"{axis}{i}" for axis, i in place.items())])


def read_planes(
    read: Callable[[tuple[int, ...], Slices], Any], leading: int, dtype: Any, box: Slices
) -> np.ndarray:
    """A box, from `read(indices along the leading axes, the rest of the box)`."""
    block = np.empty([span.stop - span.start for span in box], dtype)
    for place in np.ndindex(block.shape[:leading]):
        indices = tuple(span.start + i for span, i in zip(box, place, strict=False))
        block[place] = read(indices, box[leading:])
    return block
