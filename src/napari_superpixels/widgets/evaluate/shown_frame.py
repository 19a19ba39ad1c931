"""The frame on show, as a case to compare methods on."""

from typing import Any

from ...comparison import Case, Row
from ...comparison.cases import case_of
from ...core.typing import Array
from ...pipeline.run import fits
from ..layers.families import note_origin
from ..layers.layout import blank
from ..layers.live import LiveLayer
from ..layers.metadata import RECORD, ROLE
from ..layers.pictures import read_layers, result_metadata
from .reference import Reference


class ShownFrame:
    """The frame on show and its truth. A worker thread may call `read`."""

    def __init__(self, reference: Reference) -> None:
        self._image = reference.image.with_depth_apart()
        if not self._image.layers:
            raise ValueError("Select the image to compare the methods on, under Image.")
        self.picture, layout = read_layers(self._image)
        if not fits(self.picture):
            raise ValueError(f"{self.picture.name} is too large for memory. Compare on a crop.")
        frame = layout.frame_at(self._image.layers[0].world_to_data(reference.viewer.dims.point))
        self._layout, self._target = layout, layout.target(frame)
        self._frame = self.picture.frame(frame)
        self._read_truth = reference.truth_reader(layout.result_shape, self._target)

    def read(self) -> Case:
        return case_of(self._frame.loaded(), *self._read_truth())

    def show(self, live: LiveLayer, labels: Array, row: Row) -> Any:
        """Show one run's labels of this frame over the image."""
        image, layout = self._image.layers[0], self._layout
        data = blank(layout.result_shape, labels.dtype)
        data[self._target] = labels.reshape(self._frame.shape)
        record = {key: row[key] for key in ("method", "n_segments")}
        metadata = result_metadata(image, layout, self.picture)
        metadata |= {ROLE: "superpixels", RECORD: record}
        name = f"{row['method']} {row['count']}"
        layer = live.show("labels", data, image, metadata, layout.place, reuse=False, name=name)
        note_origin(layer, self._image)
        return layer
