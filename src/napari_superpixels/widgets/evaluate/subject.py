"""The frame on show, read as the Segment widget reads it, as a case to compare methods on."""

from typing import Any

import numpy as np
from napari.layers import Image

from ...comparison import Case
from ...core.labels import Array
from ..segment.lazy import blank
from ..segment.plan import Plan
from ..segment.roles import EACH, TIME
from ..segment.settings import Settings
from .reference import Reference


class Subject:
    """Holds no layer, so a worker thread may call `read`."""

    def __init__(self, reference: Reference, depth: Image | None) -> None:
        images = [layer for layer in reference.images.value if layer is not depth]
        if not images:
            raise ValueError("Select the image to compare the methods on, under Images.")
        record, dims = reference.record(), reference.viewer.dims
        settings = Settings(
            tuple(images),
            depth=depth,
            axes=tuple(record["axes"]) if "axes" in record else None,
            level=record.get("level", 0),
            fourth_channel=record.get("fourth_channel"),
        )
        self._plan = plan = Plan(settings, dims)
        self.layout = layout = plan.layout
        if not plan.fits:
            raise ValueError(f"{plan.name} is too large for memory. Compare on a crop of it.")
        pixel = np.rint(images[0].world_to_data(dims.point)).astype(int).tolist()
        self._frame = tuple(
            min(max(at, 0), length - 1) if role in (TIME, EACH) else slice(0, length)
            for role, length, at in zip(layout.roles, layout.shape, pixel, strict=True)
        )
        self._read_truth = reference.truth_reader(layout.result_shape, layout.target(self._frame))
        self.record = {key: plan.record[key] for key in ("layers", "axes", "level")}

    def read(self) -> Case:
        arguments = self._plan.arguments(self._frame)
        image, channel_axis = arguments["image"], arguments["channel_axis"]
        if arguments.get("convert2lab") is False:  # a case's last axis of three would be RGB
            image, channel_axis = np.moveaxis(image, -1, 0), 0
        truths, scored = self._read_truth()
        return Case(
            self._plan.name,
            image,
            truths,
            channel_axis=channel_axis,
            spacing=arguments["spacing"],
            depth=arguments.get("depth"),
            mask=arguments.get("mask"),
            scored=scored,
        )

    def layer_data(self, labels: Array) -> Any:
        """Labels of this frame, within the shape that a layer over the image needs."""
        data = blank(self.layout.result_shape, labels.dtype)
        data[self.layout.target(self._frame)] = labels
        return data
