"""Reading NIfTI, with nibabel."""

import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from numpy.lib.recfunctions import structured_to_unstructured

from ..lazy import Slices
from ..raw import RawImage
from ..record import find_record
from .pixels import file_pixels, rescaled
from .series import SeriesKey, choose_series

UNITS = {"meter": "m", "mm": "mm", "micron": "µm"}
TIME_UNITS = {"sec": "s", "msec": "ms", "usec": "µs"}
STORED_AXES = "XYZTC"

_INFLATED_IN_MEMORY = 2**26  # bytes


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """The voxels as stored, not reoriented: the axes i, j and k are X, Y and Z."""
    choose_series([None], series)
    image = load(path)
    header, proxy = image.header, image.dataobj
    if not 2 <= proxy.ndim <= len(STORED_AXES):
        raise ValueError(f"an image has 2 to 5 axes, not shape {proxy.shape}")
    needed = proxy.offset + math.prod(proxy.shape) * proxy.dtype.itemsize
    if path.suffix.lower() != ".gz" and needed > path.stat().st_size:
        raise ValueError("the file is truncated")
    sizes = dict(zip(STORED_AXES, proxy.shape, strict=False))
    kept = [axis for axis in reversed(sizes) if sizes[axis] > 1 or axis in "YX"]
    colours = [len(proxy.dtype.names)] if proxy.dtype.names else []
    axes, shape = "".join(kept) + "C" * len(colours), [*(sizes[a] for a in kept), *colours]
    chunks = [*(sizes[axis] if axis in "YX" else 1 for axis in kept), *colours]
    opener = partial(_open, layout=(proxy.shape, proxy.dtype, proxy.offset), kept=kept)
    stored = file_pixels(path, opener, shape, np.uint8 if colours else proxy.dtype, chunks, lazy)
    data = stored if colours else rescaled(stored, float(proxy.slope), float(proxy.inter))
    raw = RawImage(data, axes, rgb=bool(colours), is_labels=header.get_intent()[0] == "label")
    raw.samples = None if data is stored else stored
    comments = (extension.content for extension in header.extensions if extension.get_code() == 6)
    raw.record = next(filter(None, (find_record(c.decode("latin-1")) for c in comments)), None)
    unit, time_unit = header.get_xyzt_units()
    placed = header["sform_code"] or header["qform_code"]
    for axis, (size, origin) in grid(image.affine).items():
        if axis in axes:
            raw.lengths[axes.index(axis)] = (size, UNITS.get(unit))
            raw.origins[axes.index(axis)] = origin if placed else 0.0
    if "T" in axes and time_unit in TIME_UNITS:
        raw.lengths[axes.index("T")] = (float(f"{header['pixdim'][4]:.7g}"), TIME_UNITS[time_unit])
    return raw


def load(path: Path) -> Any:
    """The image, with no voxel read."""
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ValueError("it holds no NIfTI image")
    return image


def grid(affine: np.ndarray) -> dict[str, tuple[float, float]]:
    """By axis, the voxel size and the first voxel's place in the direction of that axis."""
    steps = affine[:3, :3].T
    return {
        axis: (float(f"{size:.7g}"), float(step @ affine[:3, 3] / size))
        for axis, step, size in zip("XYZ", steps, np.linalg.norm(steps, axis=1), strict=True)
        if size > 0
    }


@contextmanager
def _open(path: Path, layout: tuple[Any, ...], kept: list[str]) -> Iterator[Any]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(ImageOpener(str(path)))
        if path.suffix.lower() == ".gz":  # in which each step back would start from the top again
            packed, file = file, stack.enter_context(SpooledTemporaryFile(_INFLATED_IN_MEMORY))
            shutil.copyfileobj(packed, file)
        proxy = ArrayProxy(file, layout, mmap=False)

        def read_box(box: Slices) -> np.ndarray:
            spans = dict(zip(kept, box, strict=False))
            block = proxy[tuple(spans.get(axis, 0) for axis in STORED_AXES[: proxy.ndim])].T
            if block.dtype.names:
                block = structured_to_unstructured(block)[..., box[-1]]
            return np.require(block, requirements="W")

        yield read_box
