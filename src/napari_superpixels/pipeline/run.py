"""The only chooser of memory or tiles, and the one way from a picture's frames to a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import files
from ..core.image.limits import fits_in_memory
from ..core.progress import Progress, ignore, stage
from ..files.atomic import StrPath
from .picture import FrameIndex, Picture, sliceable
from .picture.marks import read_objects
from .picture.opening import open_raw
from .picture.placement import file_shape, placement


@dataclass(frozen=True)
class Resources:
    """What a job may use for one picture."""

    workers: int | None = None  # threads; all cores by default
    tile: Sequence[int] | None = None  # to work in tiles even if all fits
    on_cluster: bool = False  # whether tiles go to the current dask client
    checkpoint: Path | None = None  # a folder for the tiles that are done

    def in_tiles(self, picture: Picture, scratch: int = 0) -> bool:
        """Whether the work on a frame goes in tiles. `scratch` is as for `fits`."""
        return bool(self.tile) or self.on_cluster or not fits(picture, scratch)

    def each_frame(
        self, picture: Picture, progress: Progress
    ) -> Iterator[tuple[FrameIndex, "Resources", Progress]]:
        """Each frame's index, with a checkpoint and a share of the progress of its own."""
        count = picture.frame_count
        for number, index in enumerate(picture.frames()):
            own = replace(self, checkpoint=self.checkpoint and self.checkpoint / str(number))
            yield index, own, stage(progress, number / count, (number + 1) / count)


def fits(picture: Picture, scratch: int = 0) -> bool:
    """Whether a frame fits in memory with its superpixels, and `scratch` more bytes a value."""
    channels, itemsize = len(picture.channel_names), picture.pixels.dtype.itemsize
    return fits_in_memory(picture.frame_shape, channels + 2 * bool(scratch), itemsize + scratch)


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
    first, described = (
        next(frames),
        {**placement(picture), "options": record, "overwrite": overwrite},
    )
    if not isinstance(first, np.ndarray):
        from .. import tiled

        labels: Any = first if first.shape == shape else np.stack([first, *frames]).reshape(shape)
        tiled.store(labels, path, **described, workers=workers, progress=progress)
    elif picture.frame_count > 1:
        each = (frame.reshape(shape[1:]) for part in ([first], frames) for frame in part)
        files.write_labels(path, each, **described)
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
    if raw.record is None or np.prod(raw.data.shape) != np.prod(picture.shape):
        return read_objects(path, picture).astype(np.int32)
    return sliceable(raw.data).reshape(picture.shape)
