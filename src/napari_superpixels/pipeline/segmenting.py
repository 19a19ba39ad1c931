"""One image of a batch, from its file to its labels and what is made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.progress import Progress, stage
from ..files.seeds import Seeds
from .batch.names import Item
from .batch.resuming import Policy, differences_in_version_1
from .outputs import EXTRAS, stored_labels, write_extras
from .picture import Picture
from .picture.maps import with_seed_file
from .recipe import Recipe
from .run import check_tile, segment_to_file


@dataclass(frozen=True)
class Segmenting:
    """The work of ``superpixels segment`` on each item, for `work_through`."""

    recipe: Recipe
    policy: Policy
    extras: Sequence[str] = ()
    seeds: Seeds | None = None
    on_cluster: bool = False
    as_given: Mapping[str, Any] = field(default_factory=dict)  # to compare with records of 0.1.0

    def __call__(
        self, item: Item, picture: Picture, workers: int | None, progress: Progress
    ) -> list[Path]:
        """Write the outputs that are due, and list them."""
        if self.recipe.tile:  # a bad one is refused before any pixel is read
            check_tile(picture, self.recipe)
        picture = picture.loaded() if picture.is_small and not self.on_cluster else picture
        picture = picture if self.seeds is None else with_seed_file(picture, self.seeds)
        recipe = replace(self.recipe, options={**self.recipe.options, "workers": workers})
        record = recipe.record(picture)
        due = self.policy.due(
            item,
            record,
            [item.output(kind) for kind in self.extras],
            [item.output(kind) for kind in EXTRAS if kind not in self.extras],
            lambda stored: differences_in_version_1(item, self.as_given, stored),
        )
        extras = {kind: item.output(kind) for kind in EXTRAS if item.output(kind) in due}
        share = 0.7 if extras else 1
        if item.labels in due:
            with self.policy.checkpoint(item, record) as checkpoint:
                segment_to_file(
                    picture, recipe, item.labels, record=record, overwrite=self.policy.overwrite,
                    on_cluster=self.on_cluster, checkpoint=checkpoint,
                    progress=stage(progress, 0, share),
                )  # fmt: skip
            for path in extras.values():
                path.unlink(missing_ok=True)  # or an interruption would leave it out of date
        if extras:
            labels = stored_labels(item.labels, picture)
            write_extras(picture, labels, extras, stage(progress, share, 1))
        return due
