"""Filling superpixels of an annotation with a class, and spreading the clicks over the rest."""

import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.layers import Labels

from ...core.regions import Stroke, similarity_graph, spread_classes
from ...core.typing import Array
from ..layers.geometry import LayerIndex, in_layer
from ..layers.label_frames import LabelFrames
from ..layers.live import checksum

_BACKGROUND_MARK = -1  # to `spread_classes`, 0 is no mark
_MOST_STATES = 200  # more than napari can undo


class Clicks:
    """Which pixels of one frame of an annotation the user filled; the others are guesses.

    napari's undo brings back only the annotation, so the answer is kept for each of its states.
    """

    def __init__(self, annotation: Array, filled: Array | None = None) -> None:
        self._states: dict[int, bytes] = {}
        self.note(annotation, annotation != 0 if filled is None else filled)

    def filled(self, annotation: Array) -> Array:
        """The user's pixels. Those that changed in another way, as by napari's brush, count too."""
        if not np.array_equal(annotation, self._annotation):
            if (packed := self._states.get(checksum(annotation))) is None:
                filled = self._filled | (annotation != self._annotation)
            else:
                bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8))
                filled = bits[: annotation.size].view(bool).reshape(annotation.shape)
            self.note(annotation, filled)
        return self._filled.copy()

    def note(self, annotation: Array, filled: Array) -> None:
        self._annotation, self._filled = annotation.copy(), filled
        self._states[checksum(annotation)] = zlib.compress(np.packbits(filled).data, 1)
        if len(self._states) > _MOST_STATES:
            del self._states[next(iter(self._states))]


_clicks = weakref.WeakKeyDictionary[Labels, dict[str, Clicks]]()


def clicks_of(annotation: Labels) -> dict[str, Clicks]:
    """The clicks on each frame of a layer that has any, by `frame_key`."""
    return _clicks.setdefault(annotation, {})


def frame_key(frame: LayerIndex) -> str:
    return "_".join(["frame", *(str(entry) for entry in frame if not isinstance(entry, slice))])


class Filler:
    """Edits an annotation layer by the superpixels in `frames`, which has their image too."""

    def __init__(self, annotation: Labels, frames: LabelFrames, background: int | None) -> None:
        self._layer, self.frames, self._background = annotation, frames, background
        self._graph: tuple[tuple[str, int], Any] | None = None
        self.is_waiting = False  # whether the last spread lacked a second class

    @contextmanager
    def stroke(
        self, frame: LayerIndex, value: int, spreads: bool
    ) -> Iterator[Callable[[Array], None]]:
        """One step of undo. It gives a function that draws on to a point in the frame's pixels."""
        layer, frames = self._layer, self.frames
        labels = frames.data[frame] if frames.frame_axes else frames.data
        path = Stroke(labels, background=self._background)
        # Without spreading, a stroke reads only its surroundings.
        filled = self._clicks(frame).filled(layer.data[frame]) if spreads else None

        def draw_to(point: Array) -> None:
            for indices in path.extend(point):
                _paint(layer, in_layer(indices, frame), value)
                if filled is not None:
                    filled[indices] = True

        with layer.block_history():
            yield draw_to
            if filled is not None:
                self._spread(frame, filled)

    def spread(self, frame: LayerIndex) -> None:
        """Fill the rest of a frame from what the user has filled so far."""
        self._spread(frame, self._clicks(frame).filled(self._layer.data[frame]))

    def graph(self, frame: LayerIndex) -> Any:
        """The graph of a frame's superpixels. A worker thread may call it ahead of a click."""
        labels = self.frames.labels(frame)
        key, known = (frame_key(frame), checksum(labels)), self._graph
        if known is None or known[0] != key:
            picture = self.frames.picture_at(frame).loaded()
            arguments = picture.image_arguments()
            for unused in ("mask", "boundaries"):
                arguments.pop(unused, None)
            regions = self.frames.regions(labels)[0]
            known = self._graph = key, similarity_graph(regions, **arguments)
        return known[1]

    def _clicks(self, frame: LayerIndex) -> Clicks:
        clicks, key = clicks_of(self._layer), frame_key(frame)
        if key not in clicks:
            clicks[key] = Clicks(self._layer.data[frame])
        return clicks[key]

    def _spread(self, frame: LayerIndex, filled: Array) -> None:
        annotation = self._layer.data[frame]
        marks, values = np.zeros(annotation.shape, np.int32), annotation[filled].astype(np.int32)
        marks[filled] = np.where(values == 0, _BACKGROUND_MARK, values)
        self.is_waiting = not values.size or np.ptp(values) == 0
        classes = spread_classes(self.graph(frame), marks)
        np.maximum(classes, 0, out=classes)
        changed = np.unravel_index(np.flatnonzero(classes != annotation), classes.shape)
        self._layer.data_setitem(in_layer(changed, frame), classes[changed])
        self._clicks(frame).note(self._layer.data[frame], filled)


def _paint(layer: Labels, indices: tuple[Any, ...], value: int) -> None:
    # napari skips what changes nothing, but such a click is an edit and a step of undo too.
    if (layer.data[indices] == value).all():
        layer.data_setitem(tuple(index[:1] for index in indices), int(not value), refresh=False)
    layer.data_setitem(indices, value)
