"""Reading MRC and CCP4 maps, with mrcfile."""

import warnings
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from ..raw import UNKNOWN, RawImage
from ..record import find_record
from .pixels import file_pixels, mapped_chunks, open_mapped
from .series import SeriesKey, choose_series

_HEADER_BYTES = 1024


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """The array as stored: sections, rows and columns are Z, Y and X."""
    choose_series([None], series)
    header, extended = read_header(path)
    shape = mrcfile.utils.data_shape_from_header(header)
    shape = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    stored = mrcfile.utils.data_dtype_from_header(header)
    if stored == np.int8 and header.dmax > 127:  # older programs wrote unsigned bytes
        stored = np.dtype(np.uint8)
    # Space group 0 marks a stack of pictures, but also many a tomogram.
    axes = f"{UNKNOWN}{'Z' if header.ispg else UNKNOWN}YX"[-len(shape) :]
    record = find_record(extended.decode("latin-1"))
    layout = {"dtype": stored, "shape": shape}
    if path.suffix.lower() == ".gz":
        opener = partial(_inflate, **layout)
    else:
        offset = _HEADER_BYTES + int(header.nsymbt)
        if offset + np.prod(shape, dtype=float) * stored.itemsize > path.stat().st_size:
            raise ValueError("the file is truncated")
        opener = partial(open_mapped, offset=offset, **layout)
    dtype = np.int32 if record else np.float32 if stored.type is np.float16 else stored
    data = file_pixels(path, opener, shape, dtype, mapped_chunks(axes, shape), lazy)
    raw = RawImage(data, axes, rgb=False, record=record)
    for i, (size, origin) in zip(reversed(range(len(shape))), grid(header), strict=False):
        if size:
            raw.lengths[i], raw.origins[i] = (size, "Å"), origin
    return raw


def read_header(path: Path) -> tuple[Any, bytes]:
    """The header and the extended header."""
    with _open(path, header_only=True) as file:
        mapping = sorted(map(int, (file.header.mapc, file.header.mapr, file.header.maps)))
        if mapping not in ([1, 2, 3], [0, 0, 0]) or file.extended_header is None:
            raise ValueError("it has no MRC header")
        return file.header, file.extended_header.tobytes()


def directions(header: Any) -> str:
    """The directions in space, of xyz, in which the columns, rows and sections follow."""
    order = (header.mapc, header.mapr, header.maps)
    return "".join("xyz"[number - 1] for number in order) if all(order) else "xyz"


def grid(header: Any) -> list[tuple[float, float]]:
    """The size (0 if unknown) and the first centre, in Å, of the columns, rows and sections."""
    found = []
    starts = (header.nxstart, header.nystart, header.nzstart)
    for direction, start in zip(directions(header), starts, strict=True):
        count = int(header[f"m{direction}"])
        size = float(f"{header.cella[direction] / count:.7g}") if count else 0.0
        origin = header.origin[direction] if any(header.origin.item()) else start * size
        found.append((size, float(origin)))
    return found


def _open(path: Path, header_only: bool) -> Any:
    with warnings.catch_warnings():  # microscopes' own files break the standard in harmless ways
        warnings.simplefilter("ignore", RuntimeWarning)
        return mrcfile.open(path, permissive=True, header_only=header_only)


def _inflate(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> Any:
    with _open(path, header_only=False) as file:
        if file.data is None:
            raise ValueError("the file is truncated")
        return nullcontext(file.data.view(dtype).reshape(shape).__getitem__)
