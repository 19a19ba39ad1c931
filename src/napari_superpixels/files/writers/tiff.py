"""Writing labels as OME-TIFF, which is a GeoTIFF too if the image is."""

import json
import math
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...core.progress import Progress
from ..record import KEY
from ..units import UNITS
from .geotiff import map_tags
from .placement import Metadata
from .stream import TILE, id_dtype, in_file_order, staged

_TILED_ABOVE_PIXELS = 4096**2  # smaller planes go in strips, which more programs read
_BIGTIFF_ABOVE_BYTES = 2**31


def write(path: Path, labels: Any, metadata: Metadata, progress: Progress) -> None:
    dtype = id_dtype(np.dtype(labels.dtype), np.uint32)  # OME-TIFF has no 64-bit integers
    georeference = map_tags(tuple(labels.shape), metadata)
    labels, progress = staged(labels, path, metadata.axes, dtype, progress)
    tiled = math.prod(labels.shape[-2:]) > _TILED_ABOVE_PIXELS
    pieces = in_file_order(labels, dtype, (TILE, TILE) if tiled else labels.shape[-2:], progress)
    tifffile.imwrite(
        path,
        (piece for _, piece in pieces),
        shape=labels.shape,
        dtype=dtype,
        bigtiff=math.prod(labels.shape) * dtype.itemsize > _BIGTIFF_ABOVE_BYTES,
        ome=True,
        metadata=_ome(metadata, labels.shape),
        photometric="minisblack",
        compression="zlib",
        tile=(TILE, TILE) if tiled else None,
        extratags=georeference,
        buffersize=2**26,
        **_resolution(metadata),
    )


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
    ome["UUID"] = str(
        uuid.uuid5(uuid.NAMESPACE_OID, ome["Description"])
    )  # so runs give the same bytes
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
