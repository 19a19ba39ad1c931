"""The images of a file: listing and naming them, and choosing one."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from .pixels import check_planes

SeriesKey = int | str

_SIDE_PICTURE = re.compile(r"(?i)(label|macro|thumbnail|overview|preview)( image)?")
_LONGEST_NAME = 80


def is_side_picture(name: str | None) -> bool:
    """Whether this is what scanners call their photographs of the slide."""
    return bool(_SIDE_PICTURE.fullmatch(name or ""))


def choose_series(given: Sequence[str | None], series: SeriesKey) -> tuple[int, tuple[str, ...]]:
    """The index of `series`, and for each image a different name that suits any file system."""
    if not given:
        raise ValueError("it holds no image")
    names = [re.sub(r"[^\w.+-]+", "_", name or "")[-_LONGEST_NAME:].strip("._") for name in given]
    counts = Counter(name.casefold() for name in names)
    if len(names) == 1:
        names = [""]
    elif "" in counts or len(counts) < len(names):
        names = [f"{name or 'series'}_{i}" for i, name in enumerate(names)]
    if isinstance(series, str):
        for known in (names, given, [str(i) for i in range(len(names))]):
            if known.count(series) == 1:
                return known.index(series), tuple(names)
    elif 0 <= series < len(names):
        return int(series), tuple(names)
    listed = ", ".join(f"{i} {name}".strip() for i, name in enumerate(names[:12]))
    more = ", …" if len(names) > 12 else ""
    raise ValueError(f"it has no series {series!r}; it holds {len(names)}: {listed}{more}")


def positions(sizes: Mapping[str, int]) -> list[dict[str, int]]:
    """Every place along these axes. Each is a series of its own."""
    check_planes(int(np.prod(list(sizes.values()), dtype=float)))
    places = itertools.product(*map(range, sizes.values()))
    return [dict(zip(sizes, place, strict=True)) for place in places]


def position_name(name: str | None, place: Mapping[str, int]) -> str:
    """The name of the series at a place, such as "Tiles_M3"."""
    return "_".join([*([name] if name else []), *(f"{axis}{i}" for axis, i in place.items())])
