"""Runs a request, a frame at a time. Nothing here touches a layer or a widget."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import core, files, pipeline
from ...core.progress import Progress
from ...core.regions import centres, mean_image
from ...core.typing import Array
from ...pipeline.picture import FrameIndex
from ...pipeline.segmenting.depth import filled_depth
from ...pipeline.segmenting.frames import method_arguments
from ..layers.stacks import unpadded
from .request import CENTRES, DENSITY, DEPTH, MEAN, Request

_DENSITY_OPTIONS = ("compactness", "channel_weights", "depth_weight", "scaling", "workers")


@dataclass
class FinishedFrame:
    """One finished frame with the extras that were asked for, or all frames in a file."""

    request: Request
    frame: FrameIndex
    labels: Any  # for a file, its levels
    path: Path | None = None
    mean: Array | None = None  # with channels last
    centres: Array | None = None  # rows of an id and its position
    density: Array | None = None
    depth: Array | None = None


def compute(request: Request, progress: Progress) -> Iterator[FinishedFrame]:
    """Segment every frame."""
    request = request.prepared()
    picture, recipe = request.picture, request.recipe
    if request.folder is None:
        for frame, labels in pipeline.segment(unpadded(picture), recipe, progress):
            yield with_extras(request, frame, labels)
        return
    path = request.unused_path()
    pipeline.segment_to_file(picture, recipe, path, record=request.record, progress=progress)
    stored = files.read_raw(path)
    yield FinishedFrame(request, (), [stored.data, *stored.levels], path)


def with_extras(request: Request, index: FrameIndex, labels: Array) -> FinishedFrame:
    """A frame's labels, and what else the request wants of them."""
    done = FinishedFrame(request, index, labels)
    if not request.extras:
        return done
    frame = unpadded(request.picture).frame(index).loaded()
    ids = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    if MEAN in request.extras:
        done.mean = mean_image(labels, frame.pixels, -1)
    if CENTRES in request.extras:
        done.centres = np.column_stack([ids, centres(labels)])
    if DENSITY in request.extras:
        arguments = method_arguments(frame, request.recipe)
        names = {*frame.image_arguments(), *_DENSITY_OPTIONS} - {"boundaries"}
        shared = {name: value for name, value in arguments.items() if name in names}
        done.density = core.content_density(n_segments=max(len(ids), 1), **shared)
    if DEPTH in request.extras:
        done.depth = filled_depth(frame)
    return done
