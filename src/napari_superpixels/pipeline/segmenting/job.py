"""The job of ``superpixels segment``: an image's labels, and what is made from them."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ... import files
from ...core.progress import Progress
from ...files.seeds import Seeds
from ..batch.inputs import Item
from ..job import Done, Record, Step
from ..measure import measure
from ..outputs import write_outline_shapes, write_picture
from ..picture import Picture
from ..picture.maps import with_seed_file
from ..run import Resources, stored_labels
from .frames import segment_to_file
from .recipe import Recipe

TABLE, OUTLINES, GEOJSON, ROIS = EXTRAS = (
    "table.csv",
    "outlines.png",
    "outlines.geojson",
    "rois.zip",
)


@dataclass(frozen=True)
class Segmenting:
    """A `Job`. `as_given` are the options as 0.1.0 would have recorded them."""

    recipe: Recipe
    extras: Sequence[str] = ()
    seeds: Seeds | None = None
    as_given: Record = field(default_factory=dict)

    def steps(self, item: Item, picture: Picture, resources: Resources) -> list[Step]:
        picture = picture if self.seeds is None else with_seed_file(picture, self.seeds)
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
            elif kind == OUTLINES:
                write_picture(path, picture, labels())
            else:
                numbers = table() if kind == GEOJSON else None
                write_outline_shapes(path, picture, labels(), numbers, progress=progress)

        compare = partial(_differences_in_version_1, item, self.as_given)
        first = Step(item.labels, segment, record, is_costly=True, compare_version_1=compare)
        return [first] + [
            Step(item.output(x), partial(extra, x), needs=[item.labels], is_asked=x in self.extras)
            for x in EXTRAS
        ]

    def done(self, item: Item, written: list[Path]) -> Done:
        return Done(written)


def _differences_in_version_1(item: Item, given: Record, stored: Record) -> list[str]:
    """Version 1 holds the options as they were `given`, and full paths but no fingerprints."""
    paths = {"source": item.source, **item.map_files()}
    differing = [x for x in {**given, **stored} if x not in paths and given.get(x) != stored.get(x)]
    made = item.labels.stat().st_mtime
    for name, path in paths.items():
        old = Path(str(stored.get(name, "")).replace("\\", "/"))
        is_other = old.name != path.resolve().name or path.stat().st_mtime > made
        if is_other or (old.exists() and not _are_copies(old, path)):
            differing.append(name)
    return differing


def _are_copies(one: Path, other: Path) -> bool:
    return one.samefile(other) or (one.is_file() and filecmp.cmp(one, other, shallow=False))
