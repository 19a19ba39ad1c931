"""Reading NumPy files."""

from functools import partial
from pathlib import Path

import numpy as np

from ..raw import UNKNOWN, RawImage
from .reading import SeriesKey, choose_series, file_pixels, mapped_chunks, open_mapped


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """The array, memory-mapped unless `lazy`: a mapped array pickles whole."""
    choose_series([None], series)
    data = np.lib.format.open_memmap(path, mode="r")
    if lazy and data.ndim >= 2:
        order = "F" if np.isfortran(data) else "C"
        opener = partial(
            open_mapped, dtype=data.dtype, shape=data.shape, offset=data.offset, order=order
        )
        plane = "YXC" if data.ndim > 2 and data.shape[-1] <= 4 else "YX"
        chunks = mapped_chunks(plane.rjust(data.ndim, UNKNOWN), data.shape)
        data = file_pixels(path, opener, data.shape, data.dtype, chunks, lazy)
    return RawImage(data, UNKNOWN * data.ndim)
