"""One image of a batch, from its pixels to its classes, objects, picture and rows."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import files
from ..core.image.limits import fits_in_memory
from ..core.progress import Progress, stage
from ..pipeline import Picture, save_labels
from ..pipeline.batch.folder_tables import OBJECTS, SUMMARY, JointTables
from ..pipeline.batch.names import Item
from ..pipeline.batch.resuming import Policy
from ..pipeline.measure import Table
from ..pipeline.outputs import stored_labels, write_outline_shapes
from ..pipeline.picture import sliceable
from ..pipeline.picture.placement import file_shape, placement
from ..pipeline.recipe import picture_record
from .check import write_check
from .model.model import Model
from .summary import find_objects, object_table, summary_table

CHECK, GEOJSON, ROIS = EXTRAS = ("check.png", "objects.geojson", "objects.zip")


class Done(NamedTuple):
    """The files that were written for an image, and its objects by class unless all was done."""

    written: list[Path]
    counts: dict[str, int]


def fits(picture: Picture) -> bool:
    """Whether a frame can be classified in memory."""
    itemsize = picture.pixels.dtype.itemsize
    return fits_in_memory(picture.frame_shape, len(picture.channel_names) + 2, itemsize + 20)


@dataclass(frozen=True)
class Classifying:
    """The work on each item, for `work_through`. An item's `labels` are its classes."""

    model: Model
    fingerprint: str
    counted: tuple[int, ...]  # the classes that become objects
    split: bool
    min_pixels: float | None
    extras: Sequence[str]
    suffix: str
    policy: Policy
    tables: JointTables
    tile: Sequence[int] | None
    on_cluster: bool

    def __call__(
        self, item: Item, picture: Picture, workers: int | None, progress: Progress
    ) -> Done:
        """Write the outputs that are due."""
        self.model.spec.match(picture)
        picture = picture.loaded() if picture.is_small and not self.on_cluster else picture
        found = replace(item, labels=item.output(f"objects{self.suffix}"))
        of_classes, of_objects = self._records(picture)
        due = self.policy.due(item, of_classes, ()) + self.policy.due(
            found,
            of_objects,
            [item.output(kind) for kind in self.extras],
            [item.output(kind) for kind in EXTRAS if kind not in self.extras],
        )
        in_tiles = bool(self.tile) or self.on_cluster or not fits(picture)
        if found.labels in due:
            self.tables.forget(item)
        if item.labels in due:
            with self.policy.checkpoint(item, of_classes) as folder:
                report = stage(progress, 0, 0.6)
                frames = self._classes(picture, folder if in_tiles else None, workers, report)
                self._store(item.labels, picture, frames, of_classes, in_tiles, workers, report)
        if not due and self.tables.has(item, item.labels, found.labels):
            return Done([], {})
        with self._here():
            classes = sliceable(stored_labels(item.labels, picture)).reshape(picture.shape)
            if found.labels in due:
                with self.policy.checkpoint(found, of_objects) as folder:
                    report = stage(progress, 0.6, 0.8)
                    kept = folder if in_tiles else None
                    frames = self._objects(picture, classes, kept, workers, stage(report, 0, 0.8))
                    last = stage(report, 0.8, 1)
                    self._store(found.labels, picture, frames, of_objects, in_tiles, workers, last)
                for path in set(due) - {item.labels, found.labels}:
                    path.unlink(missing_ok=True)  # or an interruption would leave it out of date
            objects = stored_labels(found.labels, picture)
            table = object_table(
                self.model, picture, classes, objects, stage(progress, 0.8, 0.9),
                in_tiles=in_tiles, workers=workers,
            )  # fmt: skip
            last = stage(progress, 0.9, 1)
            counts = self._describe(item, picture, classes, objects, table, due, last)
        return Done(due, counts)

    def _records(self, picture: Picture) -> tuple[dict[str, Any], dict[str, Any]]:
        model = self.model
        looks = [
            {"value": v, "name": model.names[v], "colour": model.colours[v]} for v in model.classes
        ]
        options = {"model": self.fingerprint, "channels": picture.channel_names, "tile": self.tile}
        record = picture_record(picture, options) | {"classes": looks}
        names = [model.names[value] for value in self.counted]
        chosen = {"objects": names, "split": self.split, "min_pixels": self.min_pixels}
        return {"role": "classes", **record}, {"role": "objects", **record, **chosen}

    def _here(self) -> Any:
        """What reads the outputs stays off the cluster, whose workers need not see them."""
        if not self.on_cluster:
            return nullcontext()
        import dask

        return dask.config.set(scheduler="threads")

    def _classes(
        self, picture: Picture, checkpoint: Path | None, workers: int | None, progress: Progress
    ) -> Iterator[Any]:
        """Each frame's classes; lazy if there is a `checkpoint` for its tiles."""
        for number, (index, report) in enumerate(_each_frame(picture, progress)):
            frame = picture.frame(index)
            if checkpoint is None:
                yield self.model.predict(frame, workers=workers, progress=report).classes
            else:
                from .tiles import classes_in_tiles

                folder = checkpoint / str(number)
                yield classes_in_tiles(self.model, frame, self.tile, folder, lambda _: progress(0))

    def _objects(
        self,
        picture: Picture,
        classes: Any,
        checkpoint: Path | None,
        workers: int | None,
        progress: Progress,
    ) -> Iterator[Any]:
        """Each frame's objects. Their numbers go on from frame to frame, as they are no tracks."""
        total = 0
        for number, (index, report) in enumerate(_each_frame(picture, progress)):
            report(0)
            frame = picture.frame(index)
            find = partial(
                find_objects, self.model, frame, counted=self.counted, split=self.split,
                min_pixels=self.min_pixels,
            )  # fmt: skip
            if checkpoint is None:
                objects: Any = find(np.asarray(classes[index]))
                count = int(objects.max())
                objects[objects > 0] += total
            else:
                from .seams import objects_in_tiles

                objects, count = objects_in_tiles(
                    find, self.counted, classes[index], frame, checkpoint / str(number), total,
                    workers, report,
                )  # fmt: skip
            total += count
            yield objects

    def _store(
        self,
        path: Path,
        picture: Picture,
        frames: Iterator[Any],
        record: dict[str, Any],
        in_tiles: bool,
        workers: int | None,
        progress: Progress,
    ) -> None:
        shape, overwrite = file_shape(picture), self.policy.overwrite
        if in_tiles:
            from ..tiled import store

            each = list(frames)
            labels: Any = each[0] if each[0].shape == shape else np.stack(each).reshape(shape)
            store(
                labels, path, **placement(picture), options=record, overwrite=overwrite,
                workers=workers, progress=progress,
            )  # fmt: skip
        elif picture.frame_count > 1:
            planes = (frame.reshape(shape[1:]) for frame in frames)
            files.write_labels(
                path, planes, **placement(picture), options=record, overwrite=overwrite
            )
        else:
            save_labels(path, picture, next(frames), record, overwrite)

    def _describe(
        self,
        item: Item,
        picture: Picture,
        classes: Any,
        objects: Any,
        table: Table,
        due: list[Path],
        progress: Progress,
    ) -> dict[str, int]:
        """Write all that is made from the objects and their table, and count them."""
        model = self.model
        summary = summary_table(model, picture, classes, table, self.counted)
        summary["model"] = np.full(picture.frame_count, f"m{self.fingerprint[:7]}")
        self.tables.keep(item, {OBJECTS: table, SUMMARY: summary})
        names = [model.names[value] for value in self.counted]
        counts = {name: int(summary[f"count_{name}"].sum()) for name in names}
        if item.output(CHECK) in due:
            write_check(item.output(CHECK), model, picture, classes, objects, counts)
        colours = np.zeros((len(table["class"]), 3), int)
        for value, name in model.names.items():
            colours[table["class"] == name] = tuple(bytes.fromhex(model.colours[value][1:]))
        looks = {"class": table["class"], "colour": colours}
        for path in (item.output(GEOJSON), item.output(ROIS)):
            if path in due:
                write_outline_shapes(
                    path, picture, objects, table, classes=looks, progress=progress
                )
        return counts


def _each_frame(picture: Picture, progress: Progress) -> Iterator[tuple[Any, Progress]]:
    count = picture.frame_count
    for number, index in enumerate(picture.frames()):
        yield index, stage(progress, number / count, (number + 1) / count)
