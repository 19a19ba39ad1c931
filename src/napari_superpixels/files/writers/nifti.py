"""Writing labels as NIfTI, on the image's own affine."""

import json
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener

from ...core.progress import Progress
from ..formats import DICOM, NIFTI
from ..readers.nifti import STORED_AXES, TIME_UNITS, UNITS, load
from ..record import KEY
from ..units import in_unit
from .placement import Metadata, label_shape, place
from .stream import TILE, id_dtype, in_file_order, staged

_LONGEST_SIDE_OF_VERSION_1 = 32767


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
        affine = DICOM.reader().patient_affine(image.path, image.series)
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
