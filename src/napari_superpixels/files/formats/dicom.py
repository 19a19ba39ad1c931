"""Reading a DICOM file, or the series in a folder, with pydicom."""

from collections import defaultdict
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from pydicom import dcmread, uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array, pixel_dtype

from ..lazy import Slices
from ..raw import UNKNOWN, RawImage
from . import dicom_files
from .reading import SeriesKey, choose_series, file_pixels, read_planes

_SAME_PLACE_MM = 0.005
_UNEVEN = 0.1  # of the usual gap between slices

_CODECS: dict[str, Any] = {
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_decode,
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
}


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
    header = dcmread(path, stop_before_pixels=True)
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


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """One series, with its slices in order of place, and rescaled, as to Hounsfield units."""
    stacks = _stacks(path)
    index, names = choose_series([stack[0].title for stack in stacks], series)
    letters, table = _arrange(stacks[index])
    frames, first = [frame for row in table for frame in row], table[0][0]
    sizes = {a: n for a, n in zip(letters, (len(table), len(table[0])), strict=True) if n > 1}
    axes = "".join(sizes) + "YXC"[: len(first.shape)]
    rescales = {frame.rescale for frame in frames}
    dtype = np.result_type(*{frame.dtype for frame in frames})
    if rescales != {(1, 0)}:
        dtype = np.result_type(dtype, np.float32)
    sources = [(frame.name, frame.number, *frame.rescale) for frame in frames]
    opener = partial(_open, sources=sources, leading=tuple(sizes.values()), dtype=dtype)
    shape, chunks = (*sizes.values(), *first.shape), (*[1] * len(sizes), *first.shape)
    data = file_pixels(path, opener, shape, dtype, chunks, lazy)
    raw = RawImage(data, axes, rgb="C" in axes, series=index, series_names=names)
    if first.padding is not None and len(rescales) == 1:
        raw.nodata = first.padding * first.rescale[0] + first.rescale[1]
    lengths: dict[str, Any] = dict(zip("YX", first.pixel, strict=False))
    lengths[UNKNOWN] = first.thickness
    origins = {}
    if first.position:
        directions = dict(zip("XYZ", _directions(first), strict=True))
        origins = {axis: float(along @ first.position) for axis, along in directions.items()}
        lengths["Z"] = float(f"{_slice_step(table[0]) @ directions['Z']:.7g}")
    for i, axis in enumerate(axes):
        if lengths.get(axis):
            raw.lengths[i], raw.origins[i] = (lengths[axis], "mm"), origins.get(axis, 0.0)
    if "T" in axes and first.milliseconds:
        raw.lengths[0] = (first.milliseconds, "ms")
    return raw


def source_files(path: Path) -> list[Path]:
    """The file itself, or the DICOM files directly inside a folder."""
    return dicom_files(path) if path.is_dir() else [path]


def patient_affine(path: Path, series: int) -> np.ndarray | None:
    """From column, row and slice to mm to the patient's right, front and head, as in NIfTI."""
    slices = _arrange(_stacks(path)[series])[1][0]
    first = slices[0]
    if not (first.position and first.pixel):
        return None
    across, down, _ = _directions(first)
    columns = [across * first.pixel[1], down * first.pixel[0], _slice_step(slices), first.position]
    return np.vstack([np.diag([-1, -1, 1]) @ np.column_stack(columns), [0, 0, 0, 1]])


def _stacks(path: Path) -> list[list[DicomFrame]]:
    stacks = defaultdict(list)
    for file in source_files(path):
        for frame in frames_of(file):
            stacks[frame.stack].append(frame)
    return list(stacks.values())


def _directions(frame: DicomFrame) -> np.ndarray:
    across, down = np.reshape(frame.orientation, (2, 3))
    return np.array([across, down, np.cross(across, down)])


def _slice_step(slices: list[DicomFrame]) -> np.ndarray:
    if len(slices) == 1:
        return _directions(slices[0])[2] * (slices[0].thickness or 1)
    return np.subtract(slices[-1].position, slices[0].position) / (len(slices) - 1)


def _arrange(frames: list[DicomFrame]) -> tuple[str, list[list[DicomFrame]]]:
    """The frames by time and slice, and the letters of those two axes."""
    frames = sorted(frames, key=lambda frame: frame.order)
    if not all(frame.position for frame in frames):
        if frames[0].milliseconds:
            return "TZ", [[frame] for frame in frames]
        return f"T{UNKNOWN}", [frames]
    heights = np.array([frame.position for frame in frames]) @ _directions(frames[0])[2]
    order = np.argsort(heights)
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM) + 1)
    if len({len(place) for place in places}) > 1:
        raise ValueError("some of its slices are there more often than others: remove any copies")
    gaps = np.diff([heights[place[0]] for place in places])
    if len(gaps) and np.ptp(gaps) > _UNEVEN * np.median(gaps):
        raise ValueError(
            f"its slices are from {gaps.min():.3g} to {gaps.max():.3g} mm apart. Add the missing "
            "ones, or put an evenly spaced run in a folder of its own"
        )
    return "TZ", [[frames[i] for i in row] for row in np.sort(places, axis=1).T]


def _open(path: Path, sources: list[Any], leading: tuple[int, ...], dtype: np.dtype) -> Any:
    folder = path if path.is_dir() else path.parent
    load = lru_cache(maxsize=1)(dcmread)  # one file may hold all the frames

    def read_frame(indices: tuple[int, ...], box: Slices) -> np.ndarray:
        at = int(np.ravel_multi_index(indices, leading)) if leading else 0
        name, number, slope, intercept = sources[at]
        file = load(folder / name)
        frame = pixel_array(file, index=number)
        if file.PhotometricInterpretation == "PALETTE COLOR":
            frame = apply_color_lut(frame, file)[..., :3]
        return frame[box] if (slope, intercept) == (1, 0) else frame[box] * slope + intercept

    return nullcontext(partial(read_planes, read_frame, len(leading), dtype))


def is_available(syntax: str) -> bool:
    """With `decode`, what pydicom asks of a plugin. This one decodes JPEG with imagecodecs."""
    return syntax in _CODECS


def decode(stream: bytes, runner: Any) -> bytes:
    """One grey frame. The colour space of others would be in doubt."""
    if runner.samples_per_pixel != 1:
        raise NotImplementedError("only grey images are decoded")
    frame = _CODECS[runner.transfer_syntax](stream)
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()


# This module is pydicom's plugin for lossless and 12-bit JPEG. Its own are tried first.
for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(__name__, (__name__, "decode"))
