"""NIfTI, with nibabel. Labels are written on the image's own affine."""

import json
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

from ...core.progress import Progress
from ..lazy import Slices
from ..raw import RawImage
from ..record import KEY, find_record
from ..units import in_unit
from . import DICOM, NIFTI
from .reading import SeriesKey, choose_series, file_pixels, rescaled
from .writing import TILE, Metadata, id_dtype, in_file_order, label_shape, place, staged

UNITS = {"meter": "m", "mm": "mm", "micron": "µm"}
TIME_UNITS = {"sec": "s", "msec": "ms", "usec": "µs"}
STORED_AXES = "XYZTC"

_INFLATED_IN_MEMORY = 2**26  # bytes

_LONGEST_SIDE_OF_VERSION_1 = 32767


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
    axes = "".join(kept) + ("C" if colours else "")
    shape = [*(sizes[axis] for axis in kept), *colours]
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


def write(path: Path, labels: Any, metadata: Metadata, progress: Progress) -> None:
    """Write a plane at a time, which nibabel's own writer does not."""
    header = _header(tuple(labels.shape), metadata)  # fails before the labels are computed
    dtype = id_dtype(np.dtype(labels.dtype), np.uint32)  # few programs read 64-bit NIfTI
    labels, progress = staged(labels, path, metadata.axes, dtype, progress)
    header = _header(tuple(labels.shape), metadata)  # an iterator's length is known only now
    header.set_data_dtype(dtype)
    header.set_intent("label")
    record = json.dumps({KEY: metadata.record}).encode()
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", record))
    with ImageOpener(str(path), "wb") as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for _, rows in in_file_order(labels, dtype, (TILE, labels.shape[-1]), progress):
            file.write(rows.tobytes())


def _header(shape: tuple[int, ...], metadata: Metadata) -> Any:
    sizes = dict(zip(metadata.axes, shape, strict=True))
    stored = [sizes.get(axis, 1) for axis in STORED_AXES[: 4 if "T" in sizes else len(sizes)]]
    version = nibabel.Nifti2Header if max(shape) > _LONGEST_SIDE_OF_VERSION_1 else None
    header: Any = (version or nibabel.Nifti1Header)()
    image = metadata.image_of(NIFTI) or metadata.image_of(DICOM)
    sform, qform, unit, time_step = None, None, "mm", None
    if image and image.path and metadata.image_of(NIFTI):
        source = load(image.path)
        header = nibabel.Nifti2Header() if version else type(source.header)()
        sform, qform = source.header.get_sform(coded=True), source.header.get_qform(coded=True)
        qform = qform if qform[1] else (source.affine, 0)  # which still sets the voxel size
        unit = source.header.get_xyzt_units()[0]
        if shape == label_shape(image) and "C" not in image.axes:
            stored = source.shape
            time_step = (source.header["pixdim"][4], source.header.get_xyzt_units()[1])
    elif image and image.path:
        affine = DICOM.module().patient_affine(image.path, image.series)
        sform = qform = None if affine is None else (affine, "scanner")
    to_image = np.eye(4)
    if image and qform:
        placed = place(shape, metadata, image)
        to_image[range(3), range(3)], to_image[:3, 3] = np.transpose([placed[a] for a in "XYZ"])
    else:
        affine, unit = _plain_affine(metadata)
        sform = qform = (affine, "aligned")
    header.set_data_shape(stored)
    header.set_qform(qform[0] @ to_image, qform[1])
    if sform and sform[1]:
        header.set_sform(sform[0] @ to_image, sform[1])
    header["pixdim"][4], time_unit = time_step or _time_step(metadata)
    header.set_xyzt_units(unit, time_unit)
    return header


def _plain_affine(metadata: Metadata) -> tuple[np.ndarray, str]:
    names = {symbol: name for name, symbol in UNITS.items()}
    unit = metadata.unit if metadata.unit in names else "µm"
    factor = in_unit(1, metadata.unit, unit)
    affine = np.eye(4)
    for i, axis in enumerate("XYZ"):
        affine[i, i] = metadata.sizes.get(axis, 1 / (factor or 1)) * (factor or 1)
        affine[i, 3] = metadata.origins.get(axis, 0) * (factor or 1)
    return affine, names[unit] if factor else "unknown"


def _time_step(metadata: Metadata) -> tuple[float, str]:
    size, unit = metadata.time_step or (1.0, None)
    if unit in (seconds := {"ns": 1e-9, "min": 60, "h": 3600, "d": 86400}):
        return size * seconds[unit], "sec"
    return size, next((name for name, symbol in TIME_UNITS.items() if symbol == unit), "unknown")
