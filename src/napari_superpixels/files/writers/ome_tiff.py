"""Writing labels as OME-TIFF."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..record import KEY
from ..units import UNITS
from .metadata import Metadata
from .stream import TILE, Progress, as_ids, id_dtype, store_labels

_TILED_ABOVE_PIXELS = 4096**2  # smaller planes go in strips, which more programs read
_BIGTIFF_ABOVE_BYTES = 2**31


def write(path: Path, labels: Any, metadata: Metadata, progress: Progress) -> None:
    dtype = id_dtype(np.dtype(labels.dtype), np.uint32)  # OME-TIFF has no 64-bit integers
    start = 0.0
    if not isinstance(labels, np.ndarray):
        # TIFF is written plane by plane, which would compute a 3-D chunk once for each of its
        # slices, and it needs the number of frames first.
        start = 0.9
        staged = path.with_name(f"{path.name}.blocks")
        labels = store_labels(labels, staged, metadata.axes, dtype, 1, lambda f: progress(0.9 * f))
    tiled = math.prod(labels.shape[-2:]) > _TILED_ABOVE_PIXELS
    tifffile.imwrite(
        path,
        _segments(labels, dtype, tiled, lambda f: progress(start + (1 - start) * f)),
        shape=labels.shape,
        dtype=dtype,
        bigtiff=math.prod(labels.shape) * dtype.itemsize > _BIGTIFF_ABOVE_BYTES,
        ome=True,
        metadata=_ome(metadata, labels.shape),
        photometric="minisblack",
        compression="zlib",
        tile=(TILE, TILE) if tiled else None,
        buffersize=2**26,
        **_resolution(metadata),
    )


def _segments(
    labels: Any, dtype: np.dtype, tiled: bool, progress: Progress
) -> Iterator[np.ndarray]:
    """Each plane, or each tile of each plane, in the file's order."""
    *leading, height, width = labels.shape
    rows, columns = (TILE, TILE) if tiled else (height, width)
    starts = [*map(range, leading), range(0, height, rows), range(0, width, columns)]
    total = math.prod(map(len, starts))
    for done, (*plane, y, x) in enumerate(itertools.product(*starts)):
        progress(done / total)
        yield as_ids(labels[(*plane, slice(y, y + rows), slice(x, x + columns))], dtype)


def _resolution(metadata: Metadata) -> dict[str, Any]:
    """The plain TIFF tags, for programs that do not read OME metadata."""
    if metadata.unit not in UNITS:
        return {}
    per_centimetre = [0.01 / (metadata.sizes[axis] * UNITS[metadata.unit][1]) for axis in "XY"]
    if max(per_centimetre) >= 2**32:
        return {}
    return {"resolution": tuple(per_centimetre), "resolutionunit": "centimeter"}


def _ome(metadata: Metadata, shape: tuple[int, ...]) -> dict[str, Any]:
    ome: dict[str, Any] = {"axes": metadata.axes, "Description": json.dumps({KEY: metadata.record})}
    unit = metadata.unit if metadata.unit in UNITS else "pixel"
    for axis, size in metadata.sizes.items():
        ome |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    if metadata.time_step and metadata.time_step[1]:  # OME-TIFF would take no unit for seconds
        ome["TimeIncrement"], ome["TimeIncrementUnit"] = metadata.time_step
    if any(metadata.origins.values()):
        ome["Plane"] = [
            {
                **{f"Position{axis}": place for axis, place in metadata.origins.items()},
                **{f"Position{axis}Unit": unit for axis in metadata.origins},
            }
            for _ in range(math.prod(shape[:-2]))
        ]
        for i, plane in enumerate(ome["Plane"] if "Z" in metadata.axes else ()):
            plane["PositionZ"] += i % shape[-3] * metadata.sizes["Z"]
    return ome
