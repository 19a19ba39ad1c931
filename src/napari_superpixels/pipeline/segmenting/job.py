"""The job of ``superpixels segment``: an image's labels, and what is made from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from ... import core, files
from ...core.progress import Progress, ignore
from ...files.atomic import atomic_output
from ...files.seeds import Seeds
from ..batch.inputs import Item
from ..batch.resuming import Step
from ..batch.workers import ImageSummary
from ..measure import measure
from ..outputs import stored_labels, write_outline_shapes, write_picture
from ..picture import Picture, file_shape, placement
from ..picture.maps import with_seed_file
from ..tiles import Resources
from .recipe import Recipe, segment_to_file

TABLE, OUTLINES, GEOJSON, ROIS, FILLED_DEPTH = EXTRAS = (
    "table.csv",
    "outlines.png",
    "outlines.geojson",
    "rois.zip",
    "depth_filled.tif",
)

_BIGTIFF_ABOVE_BYTES = 2**31


@dataclass(frozen=True)
class SegmentJob:
    """The `Job` of ``superpixels segment``. `extras` are the outputs that are asked for."""

    recipe: Recipe
    extras: Sequence[str] = ()
    seeds: Seeds | None = None

    def steps(self, item: Item, picture: Picture, resources: Resources) -> list[Step]:
        picture = picture if self.seeds is None else with_seed_file(picture, self.seeds)
        if FILLED_DEPTH in self.extras:
            check_has_depth(picture)
        recipe = replace(self.recipe, options={**self.recipe.options, "workers": resources.workers})
        record = recipe.record(picture)
        labels = cache(lambda: stored_labels(item.labels, picture))
        table = cache(lambda: measure(picture, labels()))

        def write_labels(path: Path, resources: Resources, progress: Progress) -> None:
            with resources.computing(here=False):
                segment_to_file(
                    picture, recipe, path, record=record, overwrite=True, progress=progress,
                    on_cluster=resources.on_cluster, checkpoint=resources.checkpoint,
                )  # fmt: skip

        def write_extra(kind: str, path: Path, resources: Resources, progress: Progress) -> None:
            if kind == TABLE:
                rows = len(table()["label"])
                fields = {name: [text] * rows for name, text in item.fields.items()}
                files.write_csv(path, {**fields, **table()}, overwrite=True)
            elif kind == FILLED_DEPTH:
                write_filled_depth(path, picture, resources.workers, progress)
            elif kind == OUTLINES:
                write_picture(path, picture, labels())
            else:
                numbers = table() if kind == GEOJSON else None
                write_outline_shapes(path, picture, labels(), numbers, progress=progress)

        steps = [Step(item.labels, write_labels, record, is_costly=True)]
        for kind in EXTRAS:
            if kind != FILLED_DEPTH or picture.depth is not None:
                write, is_asked = partial(write_extra, kind), kind in self.extras
                steps.append(Step(item.output(kind), write, needs=[item.labels], is_asked=is_asked))
        return steps

    def done(self, item: Item, written: list[Path]) -> ImageSummary:
        return ImageSummary(written)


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
