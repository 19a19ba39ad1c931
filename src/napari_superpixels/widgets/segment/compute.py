"""Runs a plan, a frame at a time. Nothing here touches a layer or a widget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import core
from ...core.grid.jit import Array
from ...core.methods.job import Progress, stage
from ...core.regions import centres, mean_image
from .layout import Index
from .lazy import FrameSeries
from .plan import Plan
from .roles import DEPTH
from .settings import CENTRES, DENSITY, MEAN

_DENSITY_ARGUMENTS = (
    *("image", "n_segments", "compactness", "channel_axis", "convert2lab", "channel_weights"),
    *("depth", "depth_weight", "mask", "spacing", "scaling", "workers"),
)


@dataclass
class Piece:
    """One finished frame, with the extras that were asked for."""

    frame: Index
    labels: Array
    means: list[Array] = field(default_factory=list)  # for each layer, with channels last
    centres: Array | None = None  # rows of an id and its position
    density: Array | None = None
    white: float | None = None  # the top of the colours' range, where a fourth channel is depth


def compute(plan: Plan, progress: Progress) -> Iterator[Piece]:
    """Segment every frame of a plan that fits in memory."""
    all_series = plan.layout.series()
    for number, frames in enumerate(all_series):
        report = stage(progress, number / len(all_series), (number + 1) / len(all_series))
        arguments = plan.arguments(frames[0])
        if plan.layout.time is None:
            labels = plan.method(**arguments, progress=report)
            if len(all_series) == 1 and not labels.any():
                raise ValueError(
                    "There is nothing to segment: every pixel is masked out, transparent or NaN."
                )
            yield with_extras(plan, frames[0], labels)
            continue
        arguments |= {name: FrameSeries(plan, name, frames) for name in plan.pixel_arguments}
        series = core.segment_sequence(
            arguments.pop("image"), method=plan.method, **arguments, progress=report
        )
        for frame, labels in zip(frames, series, strict=True):
            yield with_extras(plan, frame, labels)


def with_extras(plan: Plan, frame: Index, labels: Array) -> Piece:
    """A frame's labels, and what else the plan wants of them."""
    piece = Piece(frame, labels)
    if plan.fourth == DEPTH and plan.is_rgb[0]:
        top = float(np.nan_to_num(plan.read_layer(0, frame)[..., :3], posinf=0).max())
        piece.white = 1 if top <= 1 else max(top, 255)
    if MEAN in plan.extras:
        piece.means = [
            mean_image(labels, plan.read_layer(number, frame)[..., :count], -1)
            for number, count in enumerate(plan.channel_counts)
        ]
    if CENTRES in plan.extras:
        ids = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
        piece.centres = np.column_stack([ids, centres(labels)])
    if DENSITY in plan.extras:
        arguments: dict[str, Any] = plan.arguments(frame) | {"n_segments": max(_count(labels), 1)}
        shared = {name: arguments[name] for name in _DENSITY_ARGUMENTS if name in arguments}
        piece.density = core.content_density(**shared)
    return piece


def _count(labels: Array) -> int:
    return int(np.count_nonzero(np.bincount(labels.ravel())[1:]))
