"""Reading Nikon ND2, with the library nd2."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from ..lazy import Slices
from ..raw import RawImage
from .reading import (
    SeriesKey,
    choose_series,
    file_pixels,
    mapped_chunks,
    position_name,
    positions,
    read_planes,
)

_IN_FRAME = "CYXS"


def read(path: Path, series: SeriesKey, lazy: bool | None) -> RawImage:
    """One stage position. Each channel of a colour camera is a series too."""
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        rgb = "S" in sizes
        kept = [axis for axis in sizes if axis in ("TZYXS" if rgb else "TZCYX")]
        places = positions({axis: n for axis, n in sizes.items() if axis not in kept})
        loops: dict[str, Any] = {loop.type: loop.parameters for loop in file.experiment}
        points = loops["XYPosLoop"].points if "XYPosLoop" in loops else []
        given = [
            position_name(points[place["P"]].name, {a: i for a, i in place.items() if a != "P"})
            if "P" in place and points[place["P"]].name
            else position_name(None, place)
            for place in places
        ]
        index, names = choose_series(given, series)
        axes, shape = "".join(kept).replace("S", "C"), [sizes[axis] for axis in kept]
        chunks = mapped_chunks(axes, shape)
        if file.attributes.compressionType == "lossless":
            chunks = [sizes[axis] if axis in _IN_FRAME else 1 for axis in kept]
        opener = partial(_open, place=places[index])
        data = file_pixels(path, opener, shape, file.dtype, chunks, lazy)
        raw = RawImage(data, axes, rgb=rgb, series=index, series_names=names)
        _describe(raw, file, places[index])
        return raw


def _describe(raw: RawImage, file: Any, place: dict[str, int]) -> None:
    channels, sizes = file.metadata.channels, file.sizes
    if not channels:
        return
    if not raw.rgb:
        raw.channel_names = [channel.channel.name for channel in channels]
    volume = channels[0].volume
    for axis, known, size in zip("XYZ", volume.axesCalibrated, volume.axesCalibration, strict=True):
        if known and axis in raw.axes:
            raw.lengths[raw.axes.index(axis)] = (size, "µm")
    if file.is_legacy:
        return
    first = file.frame_metadata(_frame_number(sizes, place)).channels[0]
    stage = first.position.stagePositionUm  # of the middle of the field
    for axis, middle in (("Y", stage.y), ("X", stage.x)):
        if (i := raw.axes.find(axis)) in raw.lengths and middle:
            raw.origins[i] = middle - raw.lengths[i][0] * (sizes[axis] - 1) / 2
    if "T" in sizes:  # the period that was asked for is often 0, for "as fast as possible"
        last = file.frame_metadata(_frame_number(sizes, {**place, "T": sizes["T"] - 1})).channels[0]
        elapsed = (last.time.relativeTimeMs - first.time.relativeTimeMs) / 1000
        raw.lengths[raw.axes.index("T")] = (elapsed / (sizes["T"] - 1), "s")


def _frame_number(sizes: dict[str, int], place: dict[str, int]) -> int:
    number = 0
    for axis, length in sizes.items():
        if axis not in _IN_FRAME:
            number = number * length + place.get(axis, 0)
    return number


@contextmanager
def _open(path: Path, place: dict[str, int]) -> Iterator[Any]:
    lock = threading.Lock()
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        leading = [axis for axis in sizes if axis not in _IN_FRAME and axis not in place]

        def read_frame(indices: tuple[int, ...], box: Slices) -> np.ndarray:
            number = _frame_number(sizes, {**place, **dict(zip(leading, indices, strict=True))})
            with lock:
                frame = file.read_frame(number)
            frame = frame[place["C"]] if "C" in place else frame
            return (frame[..., ::-1] if "S" in sizes else frame)[box]  # colour is stored as BGR

        yield partial(read_planes, read_frame, len(leading), file.dtype)
