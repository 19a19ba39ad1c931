"""Writing labels as OME-Zarr, with a pyramid."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..record import KEY
from ..units import TIME_UNITS, UNITS
from .metadata import Metadata
from .stream import Frames, Progress, id_dtype, store_labels

_CHUNK_DEPTH = 8
_COARSEST_SIDE = 1024
_COARSEST_VOXELS = 2**27  # napari shows the coarsest level whole in 3-D


def write(path: Path, labels: Any, metadata: Metadata, progress: Progress) -> None:
    """Write OME-Zarr 0.5."""
    strides = _strides(labels, metadata.axes)
    depth = 1 if isinstance(labels, Frames) and metadata.axes[0] == "Z" else _CHUNK_DEPTH
    dtype = id_dtype(np.dtype(labels.dtype), np.uint64)
    store_labels(labels, path, metadata.axes, dtype, depth, progress, strides[1:])
    ome = {"version": "0.5", "multiscales": [_pyramid(metadata, strides)], "image-label": {}}
    # Last, so that what a killed process leaves behind is not an image.
    zarr.create_group(path, attributes={"ome": ome, KEY: metadata.record})


def _strides(labels: Any, axes: str) -> list[list[int]]:
    """For each level, from the finest, the step between its pixels along each axis."""
    strides = [[1] * len(axes)]
    while True:
        sides = {
            axis: -(-n // step)
            for axis, n, step in zip(axes, labels.shape, strides[-1], strict=True)
            if axis != "T"
        }
        longest = max(sides.values())
        if longest <= _COARSEST_SIDE and math.prod(sides.values()) <= _COARSEST_VOXELS:
            return strides
        halved = "ZYX" if 2 * sides.get("Z", 0) > longest else "YX"
        strides.append([s * (1 + (a in halved)) for a, s in zip(axes, strides[-1], strict=True)])


def _pyramid(metadata: Metadata, strides: list[list[int]]) -> dict[str, Any]:
    step, time_unit = metadata.time_step or (1.0, None)
    time = {"type": "time", **({"unit": TIME_UNITS[time_unit]} if time_unit else {})}
    unit = {"unit": UNITS[metadata.unit][0]} if metadata.unit in UNITS else {}
    axes = [
        {"name": axis.lower(), **(time if axis == "T" else {"type": "space", **unit})}
        for axis in metadata.axes
    ]
    sizes = np.array([{"T": step, **metadata.sizes}.get(axis, 1.0) for axis in metadata.axes])
    # Every level starts with the first pixel of the finest, so they share its translation.
    origin = [metadata.origins.get(axis, 0.0) for axis in metadata.axes]
    shift = [{"type": "translation", "translation": origin}] if any(origin) else []
    levels = [
        {
            "path": str(i),
            "coordinateTransformations": [
                {"type": "scale", "scale": (sizes * stride).tolist()},
                *shift,
            ],
        }
        for i, stride in enumerate(strides)
    ]
    return {"name": "superpixels", "type": "nearest", "axes": axes, "datasets": levels}
