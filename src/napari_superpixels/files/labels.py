"""Writing labels without loss, with their pixel size and the record of how they were made."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..core.progress import Progress, reporter
from .atomic import StrPath, atomic_output, check_output
from .axes import check_label_axes
from .formats import FORMATS, ZARR, image_suffix, is_system_file
from .formats.ome_zarr import is_label_slot, listed
from .formats.writing import FrameStream, Metadata
from .raw import RawImage
from .read import read_raw
from .record import KEY, make_record
from .units import time_step_of, unit_symbol

_ZARR_METADATA = {"zarr.json", ".zgroup", ".zattrs"}


def check_labels_output(path: StrPath, overwrite: bool = False) -> None:
    """Raise what `write_labels` would raise about this path, so as to fail before a long run."""
    path = Path(path)
    _writer(path)
    check_output(path, overwrite)
    if path.is_dir() and any(path.iterdir()) and not _holds_only_labels(path):
        raise FileExistsError(
            f"{path} is a folder of other files, which are never replaced; choose another name"
        )


def _writer(path: Path) -> Any:
    if is_label_slot(path):
        return partial(ZARR.module().write, image=read_raw(path.resolve().parent.parent))
    for format in FORMATS:
        if image_suffix(path) in format.label_suffixes:
            return format.module().write
    raise ValueError(
        f"cannot write labels to {path}: name it .tif or .ome.zarr, or else .nii.gz or .mrc, the "
        "formats that hold every id and the pixel size"
    )


def _holds_only_labels(folder: Path) -> bool:
    """Whether this is a zarr folder that `write_labels` made, and nobody has added to."""
    try:
        attributes = zarr.open_group(folder, mode="r").attrs.asdict()
        ome: Any = attributes.get("ome", attributes)
        levels = {level["path"] for level in ome["multiscales"][0]["datasets"]}
    except (ValueError, OSError, LookupError, TypeError):
        return False
    entries = {entry.name for entry in folder.iterdir() if not is_system_file(entry.name)}
    return KEY in attributes and entries <= levels | _ZARR_METADATA


def write_labels(
    path: StrPath,
    labels: Any,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    origin: Sequence[float] | None = None,
    time_step: tuple[float, str | None] | None = None,
    like: RawImage | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write labels with their pixel size and the options used.

    Parameters
    ----------
    path : path
        Its suffix picks the format: ``.tif``, ``.zarr``, ``.nii``, ``.nii.gz`` or ``.mrc``. Labels
        at ``IMAGE.ome.zarr/labels/NAME`` become part of that image.
    labels : array or iterator of arrays
        Non-negative integers. A lazy array (zarr, dask) or an iterator of frames is read once, a
        block at a time, so it may be larger than memory.
    axes : {"YX", "ZYX", "TYX", "TZYX"}, optional
        By default the first axis is T for an iterator or a 4-D array, and Z for a 3-D array.
    spacing : sequence of float, optional
        Pixel size along each spatial axis.
    unit : str, optional
        The unit of `spacing` and `origin`.
    origin : sequence of float, optional
        The centre of the first pixel along each spatial axis.
    time_step : (float, str), optional
        The time between frames, and its unit, such as "s".
    like : RawImage, optional
        The image that was labelled, from `read_raw`. Labels in the format of a NIfTI, MRC or
        GeoTIFF image get its affine or georeference, as do NIfTI labels of a DICOM series.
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
        labels = FrameStream(labels) if isinstance(labels, Iterator) else np.asarray(labels)
    axes = _label_axes(labels, axes)
    sizes = _by_axis("spacing", spacing, axes, above=0)
    origins = _by_axis("origin", origin, axes, above=-math.inf)
    if any(origins.values()) and not sizes:
        sizes = dict.fromkeys(origins, 1.0)
    metadata = Metadata(axes, sizes, origins, unit, _time_step(time_step, axes), record, like)
    write = _writer(Path(path))
    listing = listed(Path(path).resolve()) if is_label_slot(path) else nullcontext()
    report = reporter(progress)
    with listing, atomic_output(path, overwrite) as draft:
        write(draft, labels, metadata, report)
        report(1.0)


def _label_axes(labels: Any, axes: str | None) -> str:
    shape = tuple(labels.shape)
    fewest_axes = 3 if isinstance(labels, FrameStream) else 2
    if not fewest_axes <= len(shape) <= 4 or not math.prod(shape):
        raise ValueError(f"labels must be an image, a volume or frames of them, not shape {shape}")
    is_movie = isinstance(labels, FrameStream) and len(shape) == 3
    return check_label_axes(axes or ("TYX" if is_movie else None), shape)


def _by_axis(name: str, given: Sequence[float] | None, axes: str, above: float) -> dict[str, float]:
    """A finite number for each spatial axis; none if `given` is None."""
    if given is None:
        return {}
    spatial, values = axes.removeprefix("T"), np.asarray(given, float)
    if values.shape != (len(spatial),) or not np.all((values > above) & np.isfinite(values)):
        kind = "a positive size" if above == 0 else "a coordinate"
        raise ValueError(f"{name} must be {kind} for each of {spatial}, not {given}")
    return dict(zip(spatial, values.tolist(), strict=True))


def _time_step(given: Any, axes: str) -> tuple[float, str | None] | None:
    if given is None:
        return None
    if not (isinstance(given, tuple | list) and len(given) == 2 and time_step_of(tuple(given))):
        raise ValueError(f'time_step must be a duration and its unit, as in (2, "s"), not {given}')
    return time_step_of(tuple(given)) if "T" in axes else None
