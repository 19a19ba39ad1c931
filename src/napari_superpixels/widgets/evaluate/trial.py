"""One comparison of methods on the frames of an image: its runs, and their labels."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import comparison
from ...comparison import Case, Row
from ...comparison.runs import group
from ...core.progress import Progress
from ...pipeline.tiles import fits
from ..layers.families import note_origin
from ..layers.layout import blank
from ..layers.live import LiveLayer
from ..layers.metadata import RECORD, ROLE
from ..layers.pictures import read_layers, result_metadata
from .reference import FrameCase, Reference


class PackedRun(NamedTuple):
    """Labels shrink so well that every result can be kept for a click."""

    row: Row
    frame: FrameCase
    labels: bytes


class Trial:
    """It takes its frames from the reference as that is now. A worker thread may call `run`."""

    def __init__(self, reference: Reference) -> None:
        self._image = reference.image.with_depth_apart()
        if not self._image.layers:
            raise ValueError("Select the image to compare the methods on, under Image.")
        self._picture, self._layout = picture, layout = read_layers(self._image)
        if not fits(picture):
            raise ValueError(f"{picture.name} is too large for memory. Compare on a crop.")
        shown = layout.frame_at(self._image.layers[0].world_to_data(reference.viewer.dims.point))
        indices = {frame: layout.target(frame) for frame in picture.frames()}
        self._frames = reference.cases(picture, layout.result_shape, indices, indices[shown])
        self._runs: list[PackedRun] = []
        self.rows: list[Row] = []

    def run(
        self, methods: Sequence[str], counts: Sequence[int], progress: Progress
    ) -> Iterator[list[PackedRun]]:
        """The runs of each frame together, so that every mean is over the same frames."""
        place = 0

        def cases() -> Iterator[Case]:
            nonlocal place
            for place, frame in enumerate(self._frames):  # noqa: B007
                if (case := frame.read()) is not None:
                    yield case

        first = next(cases(), None)
        if first is None:
            raise ValueError("The ground truth has no labelled pixel here.")
        plan = comparison.Plan([comparison.suited(name, first) for name in methods], counts)
        runs = []
        for row, labels in comparison.compare(
            cases(), plan, progress=lambda part: progress((place + part) / len(self._frames))
        ):
            packed = zlib.compress(np.ascontiguousarray(labels, np.int32).data, 1)
            runs.append(PackedRun(row, self._frames[place], packed))
            if len(runs) == len(plan) or len(self._frames) == 1:
                yield runs
                runs = []

    def add(self, runs: list[PackedRun]) -> None:
        self._runs += runs
        self.rows += [run.row for run in runs]

    def extent(self) -> str:
        """A sentence on which frames the points are of; nothing for an image of one frame."""
        names = list(dict.fromkeys(row["image"] for row in self.rows))
        if self._picture.frame_count == 1:
            return ""
        if len(names) == 1:
            return f"These runs are of {names[0]}."
        return f"Each point is the mean of {len(names)} frames."

    def with_means(self) -> list[Row]:
        """The rows and, if there are several frames, the mean of each method and count."""
        if len(group(self.rows, "image")) == 1:
            return self.rows
        means = [
            {"method": method, "image": "mean", "n_segments": count} | comparison.mean_figures(rows)
            for (method, count), rows in group(self.rows, "method", "n_segments").items()
        ]
        return [*self.rows, *means]

    def show(self, live: LiveLayer, method: str, n_segments: int) -> Any:
        """Show the labels of one method and count over the image."""
        image, layout = self._image.layers[0], self._layout
        record = {"method": method, "n_segments": n_segments}
        data = blank(layout.result_shape, np.int32)
        for row, frame, packed in self._runs:
            if record.items() <= row.items():
                labels = np.frombuffer(zlib.decompress(packed), np.int32)
                data[frame.own_part] = labels.reshape(frame.picture.shape)
        metadata = result_metadata(image, layout, self._picture)
        metadata |= {ROLE: "superpixels", RECORD: record}
        name = f"{method} {n_segments}"
        layer = live.show("labels", data, image, metadata, layout.place, reuse=False, name=name)
        note_origin(layer, self._image)
        return layer
