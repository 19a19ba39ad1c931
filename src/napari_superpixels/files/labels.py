"""Writing labels without loss, as OME-TIFF or OME-Zarr."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import zarr

from .atomic import StrPath, atomic_output, check_output
from .axes import check_axes
from .label_stream import TILE, Frames, Progress, as_ids, id_dtype, store_labels
from .read import TIFF_SUFFIXES
from .record import KEY, make_record
from .units import UNITS, unit_symbol

_LABEL_AXES = ("YX", "ZYX", "TYX", "TZYX")
_ZARR_CHUNK_DEPTH = 8
_TILED_ABOVE_PIXELS = 4096**2  # smaller planes go in strips, which more programs read
_BIGTIFF_ABOVE_BYTES = 2**31


@dataclass(frozen=True)
class _Metadata:
    axes: str
    sizes: dict[str, float]  # by axis letter; empty if unknown
    unit: str | None
    record: dict[str, Any]


def check_labels_output(path: StrPath, overwrite: bool = False) -> None:
    """Raise what `write_labels` would raise about this path, so as to fail before a long run."""
    path = Path(path)
    if path.suffix.lower() not in (*TIFF_SUFFIXES, ".zarr"):
        raise ValueError(
            f"cannot write labels to {path}: name it .tif or .ome.zarr, the formats that hold "
            "every id and the pixel size"
        )
    check_output(path, overwrite)
    if path.is_dir() and any(path.iterdir()) and not _holds_only_labels(path):
        raise FileExistsError(
            f"{path} is a folder of other files, which are never replaced; choose another name"
        )


def _holds_only_labels(folder: Path) -> bool:
    """Whether this is a zarr folder that `write_labels` made, and nobody has added to."""
    try:
        attributes = zarr.open_group(folder, mode="r").attrs.asdict()
        ome: Any = attributes["ome"]
        levels = {level["path"] for level in ome["multiscales"][0]["datasets"]}
    except (ValueError, OSError, LookupError, TypeError):
        return False
    entries = {entry.name for entry in folder.iterdir()} - {"zarr.json", ".DS_Store", "Thumbs.db"}
    return KEY in attributes and entries <= levels


def write_labels(
    path: StrPath,
    labels: Any,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write labels as OME-TIFF or OME-Zarr, with their pixel size and the options used.

    Parameters
    ----------
    path : path
        Its suffix, ``.tif`` or ``.zarr``, picks the format.
    labels : array or iterator of arrays
        Non-negative integers. A lazy array (zarr, dask) or an iterator of frames is read once, a
        block at a time, so it may be larger than memory.
    axes : {"YX", "ZYX", "TYX", "TZYX"}, optional
        By default the first axis is T for an iterator or a 4-D array, and Z for a 3-D array.
    spacing : sequence of float, optional
        Pixel size along each spatial axis.
    unit : str, optional
        The unit of `spacing`.
    options : mapping, optional
        Numbers, text, paths and lists to store. `read_image` gives them back as ``.options``.
    overwrite : bool
        Replace an existing output.
    progress : callable, optional
        Called with the fraction done; raising from it cancels, and leaves nothing.
    """
    check_labels_output(path, overwrite)
    unit = None if spacing is None else unit_symbol(unit)
    record = make_record(options, unit)
    if not hasattr(labels, "shape"):
        labels = Frames(labels) if isinstance(labels, Iterator) else np.asarray(labels)
    axes = _label_axes(labels, axes)
    metadata = _Metadata(axes, _sizes(spacing, axes), unit, record)
    write = _write_zarr if Path(path).suffix.lower() == ".zarr" else _write_tiff
    report = progress or (lambda _: None)
    with atomic_output(path, overwrite) as draft:
        write(draft, labels, metadata, report)
        report(1.0)


def _label_axes(labels: Any, axes: str | None) -> str:
    shape = tuple(labels.shape)
    if not 2 + isinstance(labels, Frames) <= len(shape) <= 4 or not math.prod(shape):
        raise ValueError(f"labels must be an image, a volume or frames of them, not shape {shape}")
    if axes is None:
        return "TYX" if isinstance(labels, Frames) and len(shape) == 3 else "TZYX"[-len(shape) :]
    if (axes := check_axes(axes, shape)) not in _LABEL_AXES:
        raise ValueError(f"axes of labels must be one of {', '.join(_LABEL_AXES)}, not {axes}")
    return axes


def _sizes(spacing: Sequence[float] | None, axes: str) -> dict[str, float]:
    if spacing is None:
        return {}
    spatial, sizes = axes.removeprefix("T"), np.asarray(spacing, float)
    if sizes.shape != (len(spatial),) or not np.all((sizes > 0) & np.isfinite(sizes)):
        raise ValueError(f"spacing must be a positive size for each of {spatial}, not {spacing}")
    return dict(zip(spatial, sizes.tolist(), strict=True))


def _write_zarr(path: Path, labels: Any, metadata: _Metadata, progress: Progress) -> None:
    unit = {"unit": UNITS[metadata.unit][0]} if metadata.unit in UNITS else {}
    axes = [
        {"name": "t", "type": "time"}
        if axis == "T"
        else {"name": axis.lower(), "type": "space", **unit}
        for axis in metadata.axes
    ]
    scale = {"type": "scale", "scale": [metadata.sizes.get(axis, 1.0) for axis in metadata.axes]}
    level = {"path": "0", "coordinateTransformations": [scale]}
    ome = {
        "version": "0.5",
        "multiscales": [{"name": "superpixels", "axes": axes, "datasets": [level]}],
        "image-label": {},
    }
    depth = 1 if isinstance(labels, Frames) and metadata.axes[0] == "Z" else _ZARR_CHUNK_DEPTH
    dtype = id_dtype(np.dtype(labels.dtype), np.uint64)
    store_labels(labels, path / "0", metadata.axes, dtype, depth, progress)
    # Last, so that what a killed process leaves behind is not an image.
    zarr.create_group(path, attributes={"ome": ome, KEY: metadata.record})


def _write_tiff(path: Path, labels: Any, metadata: _Metadata, progress: Progress) -> None:
    dtype = id_dtype(np.dtype(labels.dtype), np.uint32)  # OME-TIFF has no 64-bit integers
    start = 0.0
    if not isinstance(labels, np.ndarray):
        # TIFF is written plane by plane, which would compute a 3-D chunk once for each of its
        # slices, and it needs the number of frames first.
        start = 0.9
        staged = path.with_name(f"{path.name}.blocks")
        labels = store_labels(labels, staged, metadata.axes, dtype, 1, lambda f: progress(0.9 * f))
    tiled = math.prod(labels.shape[-2:]) > _TILED_ABOVE_PIXELS
    ome: dict[str, Any] = {"axes": metadata.axes, "Description": json.dumps({KEY: metadata.record})}
    for axis, size in metadata.sizes.items():
        ome[f"PhysicalSize{axis}"] = size
        ome[f"PhysicalSize{axis}Unit"] = metadata.unit if metadata.unit in UNITS else "pixel"
    tifffile.imwrite(
        path,
        _segments(labels, dtype, tiled, lambda f: progress(start + (1 - start) * f)),
        shape=labels.shape,
        dtype=dtype,
        bigtiff=math.prod(labels.shape) * dtype.itemsize > _BIGTIFF_ABOVE_BYTES,
        ome=True,
        metadata=ome,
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


def _resolution(metadata: _Metadata) -> dict[str, Any]:
    """The plain TIFF tags, for programs that do not read OME metadata."""
    if metadata.unit not in UNITS:
        return {}
    per_centimetre = [0.01 / (metadata.sizes[axis] * UNITS[metadata.unit][1]) for axis in "XY"]
    if max(per_centimetre) >= 2**32:
        return {}
    return {"resolution": tuple(per_centimetre), "resolutionunit": "centimeter"}
