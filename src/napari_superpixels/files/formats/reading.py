"""What all readers share: choosing a series, and reading its pixels now or when they are sliced."""

import itertools
import math
import os
import re
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..lazy import LazyArray, Slices, as_dask, sliceable

LAZY_ABOVE_BYTES = 2**30
MAX_PIXELS = 10**13
MAX_PLANES = 10**6

Opener = Callable[[Path], AbstractContextManager[Callable[[Slices], Any]]]
"""Opens a file and gives a function, safe in threads, that reads a box. It must pickle."""

_MOST_OPEN = 16  # a movie may be thousands of files
_MAPPED_SIDE = 512
_opened: deque["weakref.ref[_FileReader]"] = deque()


SeriesKey = int | str

_SIDE_PICTURE = re.compile(r"(?i)(label|macro|thumbnail|overview|preview)( image)?")
_LONGEST_NAME = 80


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into a ValueError that names the file."""
    try:
        yield
    except (MemoryError, PermissionError, FileNotFoundError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"cannot read {path}: {str(error) or repr(error)}") from error


def check_size(shape: Sequence[int]) -> None:
    """Refuse a shape that only a damaged header claims."""
    if math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"it claims shape {tuple(shape)}, over the limit of {MAX_PIXELS:,} values in an image"
        )


def check_planes(count: int) -> None:
    """Refuse more planes than can be listed one by one."""
    if count > MAX_PLANES:
        raise ValueError(f"it claims {count:,} planes, over the limit of {MAX_PLANES:,} in a file")


def is_lazy(lazy: bool | None, nbytes: int) -> bool:
    """What was asked for, or else whether the image is large."""
    return nbytes > LAZY_ABOVE_BYTES if lazy is None else lazy


def file_pixels(
    path: Path,
    opener: Opener,
    shape: Sequence[int],
    dtype: Any,
    chunks: Sequence[int],
    lazy: bool | None,
) -> Any:
    """A NumPy array, or if `lazy` (by default, if large) an array that pickles as a path."""
    shape, dtype = tuple(map(int, shape)), np.dtype(dtype).newbyteorder("=")
    check_size(shape)
    if is_lazy(lazy, math.prod(shape) * dtype.itemsize):
        sides = tuple(int(min(side, n)) for side, n in zip(chunks, shape, strict=True))
        return LazyArray(_FileReader(path.absolute(), opener, dtype), shape, dtype, sides)
    with opener(path) as read:
        return np.asarray(read(tuple(slice(0, n) for n in shape)), dtype)


def open_mapped(path: Path, **layout: Any) -> Any:
    """An `Opener` of uncompressed pixels, once it is given the other arguments of `np.memmap`.

    It maps the file afresh for each box, so that the pages read do not pile up in this process.
    """
    return nullcontext(lambda box: np.array(np.memmap(path, mode="r", **layout)[box]))


def mapped_chunks(axes: str, shape: Sequence[int]) -> list[int]:
    """Chunks for uncompressed data, in which any box is cheap."""
    last = axes.index("X")
    return [_MAPPED_SIDE if a in "YX" else shape[i] if i > last else 1 for i, a in enumerate(axes)]


class _Handle:
    """An open file, which closes when the last thread lets go of it."""

    def __init__(self, path: Path, opener: Opener) -> None:
        stack = ExitStack()
        self.read, self.process = stack.enter_context(opener(path)), os.getpid()
        weakref.finalize(self, stack.close)


class _FileReader:
    def __init__(self, path: Path, opener: Opener, dtype: np.dtype) -> None:
        self.path, self.opener, self.dtype = path, opener, dtype
        self.handle: _Handle | None = None
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _FileReader, (self.path, self.opener, self.dtype)

    def __call__(self, box: Slices) -> np.ndarray:
        with naming(self.path):
            handle = self._open()
            return np.asarray(handle.read(box), self.dtype)

    def _open(self) -> _Handle:
        with self.lock:
            handle = self.handle
            if handle is None or handle.process != os.getpid():  # a fork shares the file position
                handle = self.handle = _Handle(self.path, self.opener)
                _opened.append(weakref.ref(self))
                if len(_opened) > _MOST_OPEN and (oldest := _opened.popleft()()):
                    oldest.handle = None
            return handle


def converted(stored: Any, convert: Callable[[np.ndarray], np.ndarray], whole: int = 0) -> Any:
    """`convert(stored)`, lazily if that is lazy. It may change only the last `whole` axes."""
    if isinstance(stored, np.ndarray):
        return convert(stored)
    kept = stored.ndim - whole
    pixel = convert(np.zeros((1,) * kept + stored.shape[kept:], stored.dtype))
    blocks = as_dask(stored).rechunk(dict.fromkeys(range(kept, stored.ndim), -1))
    chunks = (*blocks.chunks[:kept], *pixel.shape[kept:])
    new_axes = list(range(stored.ndim, pixel.ndim))
    return blocks.map_blocks(convert, chunks=chunks, new_axis=new_axes, meta=pixel)


def moved_last(stored: Any, axis: int) -> Any:
    """`stored` with this axis as its last."""
    return stored if axis == stored.ndim - 1 else np.moveaxis(sliceable(stored), axis, -1)


def looked_up(stored: Any, table: np.ndarray) -> Any:
    """The rows of `table` that `stored` indexes."""
    return converted(stored, partial(np.take, table, axis=0))


def rescaled(stored: Any, slope: float, intercept: float) -> Any:
    """`stored * slope + intercept`, in a type that loses nothing."""
    if (slope, intercept) == (1, 0):
        return stored
    return converted(stored, partial(_rescale, slope=slope, intercept=intercept))


def _rescale(block: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    return (block * np.float64(slope) + intercept).astype(np.result_type(block.dtype, np.float32))


def read_planes(
    read: Callable[[tuple[int, ...], Slices], Any], leading: int, dtype: Any, box: Slices
) -> np.ndarray:
    """A box, from `read(indices along the leading axes, the rest of the box)`."""
    block = np.empty([span.stop - span.start for span in box], dtype)
    for place in np.ndindex(block.shape[:leading]):
        indices = tuple(span.start + i for span, i in zip(box, place, strict=False))
        block[place] = read(indices, box[leading:])
    return block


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
