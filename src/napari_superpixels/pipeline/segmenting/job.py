"""The job of ``superpixels segment``: an image's labels, and what is made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from ... import files
from ...core.progress import Progress
from ...files.seeds import Seeds
from ..batch.inputs import Item
from ..job import Done, Step
from ..measure import measure
from ..outputs import write_outline_shapes, write_picture
from ..picture import Picture
from ..picture.maps import with_seed_file
from ..run import Resources, stored_labels
from .depth import check_has_depth, write_filled_depth
from .frames import segment_to_file
from .recipe import Recipe

TABLE, OUTLINES, GEOJSON, ROIS, FILLED_DEPTH = EXTRAS = (
    "table.csv",
    "outlines.png",
    "outlines.geojson",
    "rois.zip",
    "depth_filled.tif",
)


@dataclass(frozen=True)
class Segmenting:
    """A `Job`."""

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

    def done(self, item: Item, written: list[Path]) -> Done:
        return Done(written)
