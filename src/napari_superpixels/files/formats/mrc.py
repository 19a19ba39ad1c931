"""MRC and CCP4 maps, with mrcfile. Labels are written on the image's own grid."""

import json
import warnings
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from ...core.progress import Progress
from ..raw import UNKNOWN, RawImage
from ..record import KEY, find_record
from ..units import in_unit
from . import MRC
from .reading import SeriesKey, choose_series, file_pixels, mapped_chunks, open_mapped
from .writing import TILE, Metadata, Sampling, id_dtype, in_file_order, place, staged

_HEADER_BYTES = 1024

_LINE = 80  # the extended header holds lines of text
_MODES = {2**15 - 1: 1, 2**16 - 1: 6, 2**24: 2}  # by largest id: int16, uint16, float32
_GRID = ("nxstart", "nystart", "nzstart", "mx", "my", "mz", "cella", "origin")
_SYMMETRY = ("mapc", "mapr", "maps", "cellb")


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


def write(path: Path, labels: Any, metadata: Metadata, progress: Progress) -> None:
    """Write labels as 16-bit integers, or as floats if ids pass 65,535: MRC has no int32."""
    image = metadata.image_of(MRC)
    source = read_header(image.path)[0] if image and image.path else None
    placed = place(tuple(labels.shape), metadata, image) if image else {}
    dtype = id_dtype(np.dtype(labels.dtype), np.uint64)
    labels, progress = staged(labels, path, metadata.axes, dtype, progress)
    sides = (TILE, labels.shape[-1])
    pieces = in_file_order(labels, dtype, sides, lambda f: progress(f / 2))
    ranges = np.array([(rows.min(), rows.max()) for _, rows in pieces])
    lowest, highest = int(ranges.min()), int(ranges.max())
    if highest > max(_MODES):
        raise ValueError(
            f"labels hold the id {highest}, and MRC holds none over {max(_MODES):,}; write them as "
            ".tif or .ome.zarr"
        )
    mode = next(mode for most, mode in _MODES.items() if highest <= most)
    text = json.dumps({KEY: metadata.record})
    record = np.frombuffer(text.ljust(len(text) + -len(text) % _LINE).encode(), "V1")
    with mrcfile.new_mmap(path, labels.shape, mode, extended_header=record, exttyp="MRCO") as file:
        for key, rows in in_file_order(labels, dtype, sides, lambda f: progress((1 + f) / 2)):
            file.data[key] = rows
        if metadata.axes == "TYX":
            file.set_image_stack()
        file.reset_header_stats()
        file.header.dmin, file.header.dmax = lowest, highest
        _place(file.header, metadata, source, placed)


def _place(header: Any, metadata: Metadata, source: Any, placed: dict[str, Sampling]) -> None:
    if source is None:
        factor = in_unit(1, metadata.unit, "Å") or 0  # a size of 0 is unknown
        cells = [
            (metadata.sizes.get(axis, 0) * factor, metadata.origins.get(axis, 0) * factor)
            for axis in "XYZ"
        ]
    else:
        same = all(sampling == Sampling() for sampling in placed.values())
        for name in (*_SYMMETRY, *_GRID) if same else _SYMMETRY:
            header[name] = source[name]
        if same:
            return
        cells = [
            (size * placed[axis].stride, origin + size * placed[axis].offset)
            for axis, (size, origin) in zip("XYZ", grid(source), strict=True)
        ]
    counts = [int(header[name]) for name in ("mx", "my", "mz")]
    for direction, count, (size, origin) in zip(directions(header), counts, cells, strict=True):
        header[f"m{direction}"] = count
        header.cella[direction], header.origin[direction] = size * count, origin
