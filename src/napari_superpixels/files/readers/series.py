"""Naming the images of a file, and choosing one."""

import re
from collections import Counter
from collections.abc import Sequence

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
    raise ValueError(
        f"it has no series {series!r}; it holds {len(names)}: {listed}{', …' * (len(names) > 12)}"
    )
