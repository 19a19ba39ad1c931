"""What DICOM headers say about each frame."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels.utils import pixel_dtype


class DicomFrame(NamedTuple):
    """One picture of a file. Lengths are in mm."""

    name: str  # of the file
    number: int
    stack: tuple[Any, ...]  # the same for frames that belong in one array
    title: str
    order: tuple[float, ...]  # among frames at one place
    shape: tuple[int, ...]
    dtype: np.dtype
    pixel: tuple[float, ...]  # height and width; empty if unknown
    orientation: tuple[float, ...]  # the directions of X and of Y; empty if unknown
    position: tuple[float, ...]  # empty if unknown
    thickness: float | None
    milliseconds: float | None  # between the frames of a movie
    rescale: tuple[float, float]
    padding: float | None


def frames_of(path: Path) -> tuple[DicomFrame, ...]:
    """The frames of a file; none if it has no picture, as a report has not."""
    status = path.stat()
    return _frames_of(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=2**14)  # each series of a folder needs the headers of all
def _frames_of(path: Path, *_: int) -> tuple[DicomFrame, ...]:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        return ()
    if "TotalPixelMatrixRows" in header:
        raise ValueError("DICOM whole slides are not supported; convert it to OME-TIFF")
    count = int(header.get("NumberOfFrames") or 1)
    if count > path.stat().st_size:
        raise ValueError(f"{path.name} is too short for the {count:,} frames that it claims")
    return tuple(_frame(path.name, header, i, count) for i in range(count))


def _frame(name: str, header: Any, number: int, count: int) -> DicomFrame:
    groups = [
        *header.get("PerFrameFunctionalGroupsSequence", [])[number : number + 1],
        *header.get("SharedFunctionalGroupsSequence", []),
    ]
    items = [
        element.value[0]
        for group in groups
        for element in group
        if element.VR == "SQ" and element.value
    ]

    def numbers(*keywords: str) -> tuple[float, ...]:
        """The first that is given, for this frame or for the file."""
        values = (holder.get(key) for key in keywords for holder in (*items, header))
        value = next((value for value in values if value not in (None, "")), ())
        return tuple(np.array(value, float).ravel().tolist())

    def one(*keywords: str, default: Any = None) -> Any:
        return next(iter(numbers(*keywords)), default)

    orientation = numbers("ImageOrientationPatient")
    placed = orientation and (count == 1 or groups)  # otherwise it places only the first frame
    position = numbers("ImagePositionPatient") if placed else ()
    thickness = one("SpacingBetweenSlices", "SliceThickness")
    if len(offsets := numbers("GridFrameOffsetVector")) > 1:
        thickness = offsets[1] - offsets[0]
    indexed = header.PhotometricInterpretation == "PALETTE COLOR"
    colours = (3,) if indexed or header.SamplesPerPixel == 3 else ()
    shape = (header.Rows, header.Columns, *colours)
    pixel = numbers("PixelSpacing", "ImagerPixelSpacing")
    is_slice = count == 1 and (position or thickness)
    series_title = f"{header.get('SeriesNumber') or ''} {header.get('SeriesDescription') or ''}"
    if indexed:
        dtype = np.dtype(f"u{header.RedPaletteColorLookupTableDescriptor[2] // 8}")
    else:
        dtype = pixel_dtype(header, as_float="PixelRepresentation" not in header)
    order_keys = ("TemporalPositionIndex", "TemporalPositionIdentifier", "InstanceNumber")
    slope = one("RescaleSlope", "DoseGridScaling", default=1)
    return DicomFrame(
        name=name,
        number=number,
        stack=(
            header.get("SeriesInstanceUID") if is_slice else name,
            tuple(header.get("ImageType") or ()),
            one("EchoNumbers"),
            shape,
            *np.round([*pixel, *orientation], 2).tolist(),
        ),
        title=series_title.strip() if is_slice else name.removesuffix(".dcm"),
        order=tuple(one(key, default=0) for key in order_keys),
        shape=shape,
        dtype=dtype,
        pixel=pixel,
        orientation=orientation,
        position=position,
        thickness=abs(thickness) if thickness else None,
        milliseconds=one("FrameTime"),
        rescale=(slope, one("RescaleIntercept", default=0)),
        padding=one("PixelPaddingValue"),
    )
