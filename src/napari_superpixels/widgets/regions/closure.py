"""The Closure tab: step through the ranked figures and keep one as a mask."""

from typing import Any

import numpy as np
from magicgui.widgets import Container, Slider, SpinBox, Widget
from napari.layers import Image

from ...core.progress import Progress
from ...core.regions import closures
from ...core.regions.closure import N_SOLUTIONS
from ..common import BackgroundTask
from ..common.forms import Form, Note
from ..common.pickers import LayerPicker
from ..layers.geometry import blank
from ..layers.label_frames import LabelFrames
from ..layers.live import LiveLayer
from ..layers.metadata import inherited
from ..layers.pictures import LayerImage
from .shared import SharedLayers


class Closure(Container[Widget]):
    def __init__(self, source: SharedLayers) -> None:
        self._source, self._viewer = source, source.viewer
        self._figures: Any = []
        self.preview = LiveLayer(self._viewer)
        self.edges = LayerPicker(
            self._viewer,
            Image,
            optional=True,
            label="Edge map",
            tooltip="Bright where there is an edge. With none, edges come from the image",
        )
        self.n_solutions = SpinBox(label="Outlines to find", value=N_SOLUTIONS, min=1, max=100)
        self.job = BackgroundTask(self._viewer)
        self.run = self.job.button("Find outlines", self._find)
        self.rank = Slider(label="Outline shown", value=1, min=1, max=N_SOLUTIONS, enabled=False)
        self.keep = self.job.button("Keep as a mask", self._keep, enabled=False)
        form = Form([self.edges, self.n_solutions, self.rank])
        about = Note("Outlines the object that stands out most from its surroundings.")
        super().__init__(widgets=[about, form, self.run, self.keep, self.job], labels=False)
        self.rank.changed.connect(self._step)
        self.edges.chosen.connect(source.choice.leave_out)

    def _find(self) -> None:
        layer, edge_layer = self._source.superpixel_layer(), self.edges.value
        if edge_layer is None:
            frames = self._source.frames()
        else:
            frames = LabelFrames(layer, self._source.letters(layer), LayerImage([edge_layer]))
        frame, count = frames.shown(self._viewer, layer), self.n_solutions.value

        def work(progress: Progress) -> Any:
            picture = frames.picture_at(frame).loaded()
            channels = picture.channels() or frames.channels(frame)
            if edge_layer is not None and len(channels) > 1:
                raise ValueError("The edge map must have one channel.")
            return closures(
                picture.pixels if picture.colour else channels,
                frames.regions(frames.labels(frame))[0],
                count,
                edges=None if edge_layer is None else next(iter(channels.values())),
                channel_axis=-1,
                depth=picture.depth,
                spacing=picture.spacing,
                progress=progress,
            )

        def show(figures: Any) -> None:
            self._figures = figures
            self._layer, self._frame = layer, frame
            self.rank.enabled = self.keep.enabled = len(figures) > 0
            if len(figures) == 0:
                raise ValueError(
                    "No outline is better supported than the image's frame. Try more "
                    "superpixels, or an edge map."
                )
            with self.rank.changed.blocked():
                self.rank.value, self.rank.max = 1, len(figures)
            self._step()

        layers = [*self._source.inputs(), edge_layer]
        self.job.start(work, show, message="Finding contours…", layers=layers)

    def _mask(self) -> Any:
        mask = blank(tuple(self._layer.data.shape), np.uint8)
        mask[self._frame] = self._figures[self.rank.value - 1]
        return mask

    def _step(self) -> None:
        if len(self._figures):
            mask, metadata = self._figures[self.rank.value - 1], inherited(self._layer, "preview")
            style: dict[str, Any] = {"name": "closure preview", "opacity": 0.5}
            self.preview.show("labels", self._mask(), self._layer, metadata, **style).visible = True
            self.job.say(
                f"Solution {self.rank.value} of {len(self._figures)} covers {mask.mean():.0%} "
                "of the image. Move the slider to see the others."
            )

    def _keep(self) -> None:
        name = f"figure {self.rank.value}"
        self._source.add_labels(self._mask(), self._layer, "figure", name=name)
        self.preview.hide()
