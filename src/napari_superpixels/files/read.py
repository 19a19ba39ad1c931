"""Finding image files, and reading one of any format."""

import errno
import math
import os
import re
from pathlib import Path

import numpy as np

from .atomic import StrPath
from .axes import LETTERS, SPATIAL, are_valid, check_axes, guess_axes
from .image_file import ImageFile, Stored
from .ome_zarr import is_zarr, read_zarr
from .picture import read_picture
from .tiff import read_tiff
from .units import common_spacing

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
SUFFIXES = (*TIFF_SUFFIXES, *PICTURE_SUFFIXES, ".npy", ".zarr")


def read_image(path: StrPath, axes: str | None = None, *, lazy: bool | None = None) -> ImageFile:
    """Read a TIFF, PNG, JPEG, NumPy or OME-Zarr image, with its axes and pixel size.

    Rows and columns are as napari shows them. Palette and CMYK images become RGB, and colour
    goes in the last axis.

    Parameters
    ----------
    path : path
        The file, or the OME-Zarr folder.
    axes : str, optional
        A letter of TCZYX for each axis, in place of what the file says. The C of a colour image
        may be left out.
    lazy : bool, optional
        Whether a TIFF is read only when sliced; by default, if it is over 1 GiB. OME-Zarr is
        always lazy, and NumPy files are always memory-mapped.

    Returns
    -------
    ImageFile

    Raises
    ------
    ValueError, OSError
        If the file cannot be read or its axes are ambiguous. The message names the file.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    try:
        return _settle(path, _read(path, lazy), axes)
    except (MemoryError, PermissionError, Warning):
        raise
    except Exception as error:  # decoders raise all kinds of error on damaged files
        raise ValueError(f"cannot read {path}: {str(error) or repr(error)}") from error


def list_images(folder: StrPath) -> list[Path]:
    """The images directly inside a folder, with numbers in order (2 before 10).

    An OME-Zarr folder is one image, also when it is `folder` itself. Hidden files are skipped.
    """
    folder = Path(folder)
    if is_zarr(folder):
        return [folder]
    found = (path for path in folder.iterdir() if not path.name.startswith(".") and _is_image(path))
    return sorted(found, key=_natural_order)


def image_stem(path: StrPath) -> str:
    """The name without its format's suffixes: "a.1" for "a.1.ome.tif"."""
    path = Path(path)
    stem = path.stem if path.suffix.lower() in SUFFIXES else path.name
    return re.sub(r"(?i)(?<=.)\.ome$", "", stem)


def _is_image(path: Path) -> bool:
    suffix = path.suffix.lower()
    return (suffix == ".zarr" or is_zarr(path)) if path.is_dir() else suffix in SUFFIXES


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def _read(path: Path, lazy: bool | None) -> Stored:
    suffix = path.suffix.lower()
    if is_zarr(path):
        return read_zarr(path)
    if path.is_dir():
        raise ValueError("it is a folder with no zarr metadata")
    if suffix in TIFF_SUFFIXES:
        return read_tiff(path, lazy)
    if suffix in PICTURE_SUFFIXES:
        return read_picture(path)
    if suffix == ".npy":
        return Stored(np.lib.format.open_memmap(path, mode="r"))
    raise ValueError(f"the formats are {', '.join(SUFFIXES)}, with .zarr as a folder")


def _settle(path: Path, stored: Stored, axes: str | None) -> ImageFile:
    shape, dtype = tuple(stored.data.shape), stored.data.dtype
    if not 2 <= len(shape) <= len(LETTERS) or not math.prod(shape) or dtype.kind not in "biuf":
        raise ValueError(
            f"an image has 2 to 5 axes of real numbers, not shape {shape} and type {dtype}"
        )
    axes = _choose_axes(stored, shape, axes)
    record = stored.record or {}
    spacing, unit = common_spacing(
        [stored.lengths.get(i) for i, axis in enumerate(axes) if axis in SPATIAL],
        default_unit=record.get("unit"),
    )
    rgb = stored.rgb is not False and axes.endswith("C") and shape[-1] in (3, 4)
    count = shape[axes.index("C")] if "C" in axes else 0
    names = _channel_names(stored.channel_names, count, rgb)
    return ImageFile(path, stored.data, axes, spacing, unit, rgb, names, record.get("options"))


def _choose_axes(stored: Stored, shape: tuple[int, ...], axes: str | None) -> str:
    if axes is not None:
        if stored.rgb and len(axes) == len(shape) - 1 and "C" not in axes.upper():
            axes += "C"
        return check_axes(axes, shape)
    if are_valid(stored.axes) and len(stored.axes) == len(shape):
        return stored.axes
    if stored.axes.count("C") > 1 or (len(shape) > 3 and set(stored.axes) & set("TZ")):
        raise ValueError(
            f"its axes, {stored.axes} of shape {shape}, are not a choice of {LETTERS}. Name them "
            f"with axes= or --axes, as in {'TZYXC'[-len(shape) :]} or {'TCZYX'[-len(shape) :]}"
        )
    if stored.axes[1:] == "YXC":
        return "ZYXC"
    return guess_axes(shape)


def _channel_names(given: list[str | None], count: int, rgb: bool) -> tuple[str, ...]:
    if rgb:
        return ("red", "green", "blue", "alpha")[:count]
    if len(given) != count:
        given = [None] * count
    names = [name or f"channel {i}" for i, name in enumerate(given)]
    return tuple(name if names.count(name) == 1 else f"{name} {i}" for i, name in enumerate(names))
