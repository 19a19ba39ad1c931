"""Each stage of an analysis as a step of a batch: its labels for all frames, in one file."""

import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.progress import Progress, ignore, stage
from ...pipeline import Picture
from ...pipeline.batch.inputs import Item
from ...pipeline.batch.ledger import digest, stored_record
from ...pipeline.job import Step, picture_record
from ...pipeline.picture import FrameIndex
from ...pipeline.run import Resources, only_value, save_frames, stored_labels, stored_objects
from ..analysis import (
    CELLS,
    CLASSES,
    OBJECTS,
    REGIONS,
    SCRATCH,
    STAGE_NAMES,
    Analysis,
    CellAnalysis,
    Frame,
    Stage,
    StageResult,
)
from ..corrections import store_corrections

SUFFIXES = (".tif", ".ome.zarr")


class LabelFiles:
    """Those of one image. A user may edit any of them, and the later stages then follow.

    `given_objects` is a file from another tool, which takes the place of the first two stages.
    """

    def __init__(
        self,
        analysis: CellAnalysis,
        item: Item,
        picture: Picture,
        suffix: str,
        resources: Resources,
        given_objects: Path | None = None,
    ) -> None:
        self._analysis, self._picture, self._resources = analysis, picture, resources
        self._given_objects = given_objects
        self.paths = {name: item.output(name + suffix) for name in STAGE_NAMES}
        self._first_frame = analysis.frame(picture, picture.frames()[0])
        self._labels: dict[str, Any] = {}
        options = {"channels": picture.channel_names, "tile": resources.tile}
        self.picture_record = picture_record(picture, options)
        if isinstance(analysis, Analysis):
            fingerprint = self.picture_record["fingerprints"]["source"]
            stages = analysis.stages(analysis.model.corrections_of(fingerprint))
        else:
            stages = [Stage(OBJECTS, (), {"role": OBJECTS}, self._read_given), *analysis.stages()]
        self.stages = {made.name: made for made in stages}

    def steps(self) -> list[Step]:
        """One for each kind of labels. That of a stage which is not asked for removes its file."""
        return [
            self._step(self.stages[name]) if name in self.stages else Step(path, None)
            for name, path in self.paths.items()
        ]

    def labels(self, name: str) -> Any:
        """Those of a stage, in the picture's shape: as they were just made, or from their file."""
        if name not in self._labels:
            self._labels[name] = self._read(name)
        return self._labels[name]

    def frame(self, index: FrameIndex) -> Frame:
        """The first frame is described once for all stages."""
        return self._analysis.frame(self._picture, index) if any(index) else self._first_frame

    def _step(self, made: Stage) -> Step:
        needs = [self.paths[name] for name in made.needs]
        if made.name == OBJECTS and self._given_objects is not None:
            needs = [self._given_objects]
        return Step(
            self.paths[made.name],
            partial(self._make, made),
            self._record(made),
            needs,
            is_costly=made.name in (CLASSES, OBJECTS),
            follow_edit=self._follow_objects if made.name == OBJECTS and made.needs else None,
        )

    def _record(self, made: Stage) -> dict[str, Any]:
        """A stage's options in plain values, with all that matters of the picture."""
        options = dict(made.options)
        if "model" in options:
            options["model"] = options["model"].digest
        if "corrections" in options:
            plain, arrays = store_corrections(options["corrections"], "")
            options["corrections"] = digest(plain, list(map(zlib.crc32, arrays.values())))
        return options | self.picture_record

    def _make(self, made: Stage, _: Path, resources: Resources, progress: Progress) -> None:
        """Run a stage on each frame, and save it. In tiles, the saving takes most of the time."""
        share = 0.3 if resources.in_tiles(self._picture, SCRATCH) else 0.95
        amended: dict[FrameIndex, Any] = {}
        frames = self._run(made, resources, stage(progress, 0, share), amended)
        with resources.computing(here=made.name not in (CLASSES, REGIONS)):
            self._save(made, frames, stage(progress, share, 1))
            if amended:
                classes = self.labels(CLASSES)
                frames = (amended.get(i, classes[i]) for i in self._picture.frames())
                self._save(self.stages[CLASSES], frames)

    def _run(
        self, made: Stage, resources: Resources, progress: Progress, amended: dict[FrameIndex, Any]
    ) -> Iterator[Any]:
        """Each frame's labels. Numbers of objects go on from frame to frame, as they are no tracks.

        Any classes that corrections change are put into `amended`.
        """
        count = 0
        for index, of_frame, report in resources.each_frame(self._picture, progress):
            needed = {name: self.labels(name)[index] for name in made.needs}
            labels, new, classes, _ = made.make(self.frame(index), needed, of_frame, report)
            if classes is not None:
                amended[index] = classes
            yield labels + (labels > 0) * np.int32(count) if count else labels
            count += new or 0

    def _save(self, made: Stage, frames: Iterable[Any], progress: Progress = ignore) -> None:
        picture, in_memory = self._picture, None
        if picture.frame_count == 1:
            frames = list(frames)
            in_memory = frames[0] if isinstance(frames[0], np.ndarray) else None
        path, record, workers = self.paths[made.name], self._record(made), self._resources.workers
        save_frames(
            path, picture, frames, record, overwrite=True, workers=workers, progress=progress
        )
        self._labels.pop(made.name, None)
        if in_memory is not None and picture.is_small:
            self._labels[made.name] = in_memory.reshape(picture.shape)

    def _read_given(self, frame: Frame, *_: object) -> StageResult:
        assert self._given_objects is not None
        if "given" not in self._labels:
            self._labels["given"] = stored_objects(self._given_objects, self._picture)
        return StageResult(self._labels["given"][frame.position])

    def _follow_objects(self) -> None:
        analysis, picture = self._analysis, self._picture
        assert isinstance(analysis, Analysis)
        with self._resources.computing(here=True):
            classes, objects = self.labels(CLASSES), self.labels(OBJECTS)
            frames = (
                analysis.classes_after_edit(picture.frame(index), classes[index], objects[index])
                for index in picture.frames()
            )
            self._save(self.stages[CLASSES], frames)

    def _read(self, name: str) -> Any:
        """Another program may have saved any of them as a plain mask."""
        path, picture = self.paths[name], self._picture
        labels = stored_labels(path, picture)
        is_ours = stored_record(path) is not None
        if name == REGIONS or (is_ours and not picture.is_small):
            return labels
        value = only_value(labels)
        if value is None or (is_ours and value == 1):
            return labels
        if name == CLASSES:
            return self._mask_as_classes(labels, value, path, is_ours)
        if name == CELLS and not (self.labels(OBJECTS) == value).any():
            raise ValueError(f"{path} is a plain mask, but each cell must have its object's number")
        return labels if name == CELLS else stored_objects(path, picture)

    def _mask_as_classes(self, mask: Any, value: int, path: Path, is_ours: bool) -> Any:
        analysis = self._analysis
        assert isinstance(analysis, Analysis)
        names, background = analysis.model.names, analysis.model.background
        if value == background or (is_ours and value in names):
            return mask  # a field that is all of one class
        if value not in names and len(analysis.counted) > 1:
            known = ", ".join(f"{value} ({name})" for value, name in names.items())
            raise ValueError(f"{path} is a plain mask, but must hold the classes {known}")
        classes = np.where(mask != 0, value if value in names else analysis.counted[0], background)
        return classes if self._picture.mask is None else classes * self._picture.mask
