"""The job of ``superpixels segment``: an image's labels, and what is made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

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

        def segment(path: Path, own: Resources, progress: Progress) -> None:
            where: dict[str, Any] = {"on_cluster": own.on_cluster, "checkpoint": own.checkpoint}
            segment_to_file(
                picture, recipe, path, record=record, overwrite=True, progress=progress, **where
            )

        def extra(kind: str, path: Path, _: Resources, progress: Progress) -> None:
            if kind == TABLE:
                fields = {x: [text] * len(table()["label"]) for x, text in item.fields.items()}
                files.write_csv(path, {**fields, **table()}, overwrite=True)
            elif kind == FILLED_DEPTH:
                write_filled_depth(path, picture, resources.workers, progress)
            elif kind == OUTLINES:
                write_picture(path, picture, labels())
            else:
                numbers = table() if kind == GEOJSON else None
                write_outline_shapes(path, picture, labels(), numbers, progress=progress)

        first = Step(item.labels, segment, record, is_costly=True)
        return [first] + [
            Step(item.output(x), partial(extra, x), needs=[item.labels], is_asked=x in self.extras)
            for x in EXTRAS
            if x != FILLED_DEPTH or picture.depth is not None
        ]

    def done(self, item: Item, written: list[Path]) -> Done:
        return Done(written)
