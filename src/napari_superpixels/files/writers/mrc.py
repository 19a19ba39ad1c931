"""Writing labels as MRC, on the image's own grid."""

import json
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from ...core.progress import Progress
from ..formats import MRC
from ..readers.mrc import directions, grid, read_header
from ..record import KEY
from ..units import in_unit
from .placement import Metadata, Sampling, place
from .stream import TILE, id_dtype, in_file_order, staged

_LINE = 80  # the extended header holds lines of text
_MODES = {2**15 - 1: 1, 2**16 - 1: 6, 2**24: 2}  # by largest id: int16, uint16, float32
_GRID = ("nxstart", "nystart", "nzstart", "mx", "my", "mz", "cella", "origin")
_SYMMETRY = ("mapc", "mapr", "maps", "cellb")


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
        for name in _SYMMETRY + _GRID * same:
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
