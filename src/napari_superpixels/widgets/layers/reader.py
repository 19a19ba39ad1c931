"""Files as layers, with their channels, axes, pixel size and place: napari's reader."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.notifications import show_info

from ...files import is_image, list_images, read_raw, vectors
from ...files.atomic import StrPath
from ...files.axes import guess_axes
from ...files.raw import RawImage
from ...pipeline.picture.opening import open_raw
from .image_layers import LayerData, image_layers, series_layers
from .label_layers import drawing_layer, labels_layer
from .metadata import FILE, unwrapped
from .sources import open_stack

_MOST_LAYERS = 64


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list[LayerData]] | None:
    """`read` if these are images, or a folder of them."""
    paths = [Path(x) for x in ([path] if isinstance(path, str | os.PathLike) else path)]
    known = all(
        is_image(x) or vectors.is_drawing(x) or (x.is_dir() and list_images(x)) for x in paths
    )
    return read if known else None


def read(path: StrPath | Sequence[StrPath]) -> list[LayerData]:
    """The layers of each image in a file. A folder, or several files, are one stack."""
    paths = [Path(x) for x in ([path] if isinstance(path, str | os.PathLike) else path)]
    if vectors.is_drawing(paths[0]):
        return [drawing_layer(napari.current_viewer(), paths[0])]
    if len(paths) > 1 or not is_image(paths[0]):
        frames = paths if len(paths) > 1 else list_images(paths[0])
        layers = image_layers(open_stack(frames), frames[0].resolve().parent.name)
        for _, options, _ in layers:
            options["metadata"][FILE]["frames"] = list(map(str, frames))
        return layers
    first = open_raw(paths[0])
    if first.is_labels or _looks_like_labels(first):
        viewer = napari.current_viewer()
        layer, settle = labels_layer(viewer, first)
        if viewer is not None:
            _once_added(viewer, settle)
        return [layer]
    layers = series_layers(first)
    count = min(len(first.series_names), max(_MOST_LAYERS // len(layers), 1))
    for number in range(1, count):
        layers += series_layers(read_raw(paths[0], series=number, lazy=True), visible=False)
    if count < len(first.series_names):
        show_info(
            f"{paths[0].name} holds {len(first.series_names)} images, and {count} are open. For "
            "another, use napari_superpixels.open_image(viewer, path, series) in the console."
        )
    return layers


def open_image(viewer: ViewerModel, path: StrPath, series: int | str = 0) -> list[Layer]:
    """Open one image of a file, by its number or name, as the plugin's reader would."""
    layers = series_layers(open_raw(Path(path), series))
    return [viewer.add_layer(Layer.create(*layer)) for layer in layers]


def open_labels(viewer: ViewerModel, path: StrPath) -> Labels:
    """Open labels that this package wrote, with their options. Superpixels show as outlines.

    They lie on the topmost image of their shape. If there is none, they take the file's pixel size.
    Shapes from QuPath or Fiji are painted on the topmost image.
    """
    if vectors.is_drawing(Path(path)):
        return viewer.add_layer(Layer.create(*drawing_layer(viewer, Path(path))))
    raw = open_raw(Path(path))
    if raw.data.dtype.kind not in "iu" or "C" in raw.axes:
        raise ValueError(f"{Path(path).name} holds an image, not labels: use File > Open")
    data, settle = labels_layer(unwrapped(viewer), raw)
    layer: Any = Layer.create(*data)
    viewer.add_layer(layer)
    settle(layer)
    return layer


def _looks_like_labels(raw: RawImage) -> bool:
    """As napari's own reader has it."""
    wide = raw.data.dtype.kind in "iu" and raw.data.dtype.itemsize >= 4
    return wide and raw.samples is None and "C" not in guess_axes(raw).axes and not raw.levels


def _once_added(viewer: ViewerModel, action: Callable[[Any], None]) -> None:
    """A reader hands over arguments, but outlines can be set only on the layer."""

    def on_inserted(event: Any) -> None:
        viewer.layers.events.inserted.disconnect(on_inserted)
        if isinstance(event.value, Labels) and event.value.metadata.get(FILE) is not None:
            action(event.value)

    viewer.layers.events.inserted.connect(on_inserted, position="last")
