"""A picture's depth without holes, as an array and as a file."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ... import core
from ...core.progress import Progress, ignore
from ...files.atomic import atomic_output
from ..picture import Picture, file_shape, placement

_BIGTIFF_ABOVE_BYTES = 2**31


def check_has_depth(picture: Picture) -> None:
    """Raise ValueError unless there is a depth map to fill."""
    if picture.depth is None:
        raise ValueError(f"{picture.name} has no depth to fill: give its depth map")


def filled_depth(frame: Picture, workers: int | None = None) -> np.ndarray:
    """One frame's depth without holes, as float32 in its own unit."""
    check_has_depth(frame)
    frame = frame.loaded()
    filled = core.fill_depth(
        frame.pixels, frame.depth, channel_axis=-1, convert2lab=frame.colour, workers=workers
    )
    return filled.astype(np.float32, copy=False)


def write_filled_depth(
    path: Path, picture: Picture, workers: int | None = None, progress: Progress = ignore
) -> None:
    """Write all frames as a TIFF, in place of any file there."""
    import tifffile

    def frames() -> Iterator[np.ndarray]:
        for done, index in enumerate(picture.frames()):
            progress(done / picture.frame_count)
            yield filled_depth(picture.frame(index), workers)

    shape = file_shape(picture)
    with atomic_output(path, overwrite=True) as draft:
        tifffile.imwrite(
            draft,
            frames(),
            shape=shape,
            dtype=np.float32,
            bigtiff=4 * math.prod(shape) > _BIGTIFF_ABOVE_BYTES,
            photometric="minisblack",
            metadata={"axes": placement(picture)["axes"]},
        )
