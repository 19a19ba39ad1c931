"""A picture's labels in files: saved, read back from any program, and drawn as outlines."""

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from .. import files
from ..core.image.limits import fits_in_memory
from ..core.progress import Progress, ignore
from ..files import vectors
from ..files.atomic import StrPath
from ..files.vectors import write_vectors
from .measure import Table
from .picture import Picture, file_shape, placement, sliceable
from .picture.marks import read_objects
from .picture.opening import open_raw

_MOST_GATHERED = 2**25  # pixels of a stack whose labels are held in memory together


def save_frames(
    path: StrPath,
    picture: Picture,
    frames: Iterable[Any],
    record: dict[str, Any],
    *,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress = ignore,
) -> None:
    """Write the labels of each frame: one at a time if they are in memory, else tile by tile."""
    shape, frames = file_shape(picture), iter(frames)
    described = {**placement(picture), "options": record, "overwrite": overwrite}
    first = next(frames)
    if not isinstance(first, np.ndarray):
        from .. import tiled

        labels: Any = first if first.shape == shape else np.stack([first, *frames]).reshape(shape)
        tiled.store(labels, path, **described, workers=workers, progress=progress)
    elif picture.frame_count > 1 and math.prod(shape) <= _MOST_GATHERED:  # a stream is slower
        labels = np.stack([first, *frames]).reshape(picture.shape)
        save_labels(path, picture, labels, record, overwrite)
    elif picture.frame_count > 1:
        stream = (frame.reshape(shape[1:]) for frame in chain([first], frames))
        files.write_labels(path, stream, **described)
    else:
        save_labels(path, picture, first, record, overwrite, progress)


def save_labels(
    path: StrPath,
    picture: Picture,
    labels: Any,
    record: dict[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = ignore,
) -> None:
    """Write any labels of a picture, with its axes, pixel size and place."""
    labels = labels.reshape(file_shape(picture))
    files.write_labels(
        path, labels, **placement(picture), options=record, overwrite=overwrite, progress=progress
    )


def stored_labels(path: Path, picture: Picture) -> Any:
    """Labels in the picture's shape, whichever program saved them. Large ones are lazy."""
    raw = open_raw(path)
    lengths = [[n for n in shape if n > 1] for shape in (raw.data.shape, picture.shape)]
    if raw.record is None or lengths[0] != lengths[1]:
        return _as_ids(read_objects(path, picture), path)
    return sliceable(raw.data).reshape(picture.shape)


def stored_objects(path: Path, picture: Picture) -> Any:
    """Numbered objects from any program. In a plain mask, such as of 0 and 255, each piece is one.

    Shapes from QuPath or Fiji serve too.
    """
    if vectors.is_drawing(path):
        return _as_ids(read_objects(path, picture), path)
    labels = stored_labels(path, picture)
    if only_value(labels) is None:
        return labels
    if not fits_in_memory(picture.shape, 1, 4):
        raise ValueError(f"{path} is a plain mask, and too large to number: give each object an id")
    labels, pieces, count = np.asarray(labels), np.zeros(picture.shape, np.int32), 0
    for index in picture.frames():
        numbers, in_frame = scipy.ndimage.label(labels[index])
        pieces[index] = np.where(numbers > 0, numbers + count, 0)
        count += in_frame
    return pieces if count > 1 else labels


def only_value(labels: Any) -> int | None:
    """The one value other than 0, if labels are a plain mask."""
    highest = int(labels.max())
    is_mask = highest > 0 and not ((labels > 0) & (labels < highest)).any()
    return highest if is_mask else None


def _as_ids(values: Any, path: Path) -> Any:
    """Labels as int32. A lazy array is checked when it is read."""
    if not isinstance(values, np.ndarray):
        return values.map_blocks(_as_ids, path, meta=np.zeros((0,) * values.ndim, np.int32))
    values = np.nan_to_num(values)
    with np.errstate(invalid="ignore"):
        ids = values.astype(np.int32)
    if (wrong := (ids != values) | (ids < 0)).any():
        raise ValueError(
            f"{path} must hold 0 for the background and a whole number below 2**31 for each "
            f"object, but has {values[wrong][0]}"
        )
    return ids


def write_picture(path: Path, picture: Picture, labels: Any) -> None:
    """The outlines over the middle slice and frame."""
    middle = tuple(length // 2 for length in picture.shape[:-2])
    image = files.ImageFile(Path(picture.name), picture.pixels[middle], "YXC", rgb=picture.colour)
    files.write_outlines(path, image, labels[middle], overwrite=True)


def write_outline_shapes(
    path: Path,
    picture: Picture,
    labels: Any,
    table: Table | None = None,
    nuclei: Any = None,
    **options: Any,
) -> None:
    """Outlines for QuPath or Fiji, in the full image's pixels. `options` are `write_vectors`'."""

    def as_in_a_file(array: Any) -> Any:
        shape = file_shape(picture)
        is_right = array is None or tuple(array.shape) == shape
        return array if is_right else sliceable(array).reshape(shape)

    write_vectors(
        path,
        as_in_a_file(labels),
        nuclei=as_in_a_file(nuclei),
        axes=placement(picture)["axes"],
        measurements=table,
        scale=picture.zoom and picture.zoom[-2:],
        overwrite=True,
        **options,
    )
