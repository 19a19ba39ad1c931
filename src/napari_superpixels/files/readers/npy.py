"""Reading NumPy files."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..raw import UNKNOWN, RawImage
from .pixels import file_pixels, mapped_chunks, read_mapped
from .series import Series, choose_series


def read(path: Path, series: Series, lazy: bool | None) -> RawImage:
    """The array, memory-mapped unless `lazy`: a mapped array pickles whole."""
    choose_series([None], series)
    data = np.lib.format.open_memmap(path, mode="r")
    if lazy and data.ndim >= 2:
        layout: dict[str, Any] = {
            "offset": data.offset,
            "order": "F" if np.isfortran(data) else "C",
        }
        opener = partial(_open, dtype=data.dtype, shape=data.shape, **layout)
        plane = "YXC" if data.ndim > 2 and data.shape[-1] <= 4 else "YX"
        chunks = mapped_chunks(plane.rjust(data.ndim, UNKNOWN), data.shape)
        data = file_pixels(path, opener, data.shape, data.dtype, chunks, lazy)
    return RawImage(data, UNKNOWN * data.ndim)


def _open(path: Path, **layout: Any) -> Any:
    return nullcontext(partial(read_mapped, path, **layout))
