"""Files as layers, with their channels, axes, pixel size and place: napari's reader."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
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
from ...pipeline.picture.fields import FieldOfView, Pattern
from ...pipeline.picture.opening import find_field, open_raw
from .channels import is_one_stain, pattern_beside
from .image_layers import LayerData, image_layers, series_layers, tint
from .label_layers import drawing_layer, labels_layer
from .layer_image import LayerImage
from .metadata import FILE, unwrapped
from .pictures import read_layers
from .sources import open_stack
from .writer import prefer_our_writer

_MOST_LAYERS = 64
_MOST_OF_A_PLATE = 18  # napari is slow to add a layer, and a few images are enough to teach on


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list[LayerData]] | None:
    """`read` if these are images, drawings, or a folder of images."""
    known = (
        is_image(x) or vectors.is_drawing(x) or (x.is_dir() and list_images(x))
        for x in _paths(path)
    )
    return read if all(known) else None


def read(path: StrPath | Sequence[StrPath]) -> list[LayerData]:
    """The layers of each image in a file, or of each field in a folder of channels' files.

    Any other folder, or several files, are one stack.
    """
    prefer_our_writer()
    paths = _paths(path)
    if vectors.is_drawing(paths[0]):
        return [drawing_layer(napari.current_viewer(), paths[0])]
    is_folder = len(paths) == 1 and not is_image(paths[0])
    paths = list_images(paths[0]) if is_folder else paths
    if len(paths) == 1:
        return _read_file(paths[0])
    pattern = next(filter(None, map(pattern_beside, paths[:_MOST_LAYERS])), None)
    fields = Pattern(pattern).group(paths) if pattern else []
    is_by_channel = any(len(field.files) > 1 for field in fields)
    if not (is_by_channel and is_one_stain(read_raw(fields[0].paths[0], lazy=True))):
        return _stack_layers(paths, paths[0].resolve().parent.name)
    if is_folder:
        layers = (_field_layers(field, pattern, visible=field is fields[0]) for field in fields)
        return _first_few(
            layers,
            len(fields),
            paths[0].resolve().parent.name,
            "drop its files",
            most=_MOST_OF_A_PLATE,
        )
    stacked = find_field(paths, pattern, is_lone=False)
    assert stacked is not None
    return _field_layers(stacked, pattern)


def open_image(
    viewer: ViewerModel,
    path: StrPath,
    series: int | str = 0,
    *,
    pattern: str | None = None,
    channels: Mapping[str, str] | None = None,
) -> list[Layer]:
    """Open one image as the plugin's reader would, and return its layers.

    Parameters
    ----------
    viewer : napari.Viewer
    path : path
    series : int or str
        The number or name of an image in a file that holds several.
    pattern : str, optional
        Such as "{well}_s{site}_w{channel}". The files beside `path` that differ from it only in
        {channel} are opened with it, as its channels.
    channels : dict, optional
        New names for channels, by their {channel}, name or position from 1.
    """
    prefer_our_writer()
    field = find_field([Path(path)], pattern, is_lone=True)
    made = (
        _field_layers(field, pattern, series)
        if field
        else series_layers(open_raw(Path(path), series))
    )
    for _, options, _ in made:
        options["metadata"][FILE] |= {"pattern": pattern, "channels": dict(channels or {})}
    layers = [Layer.create(*each) for each in made]
    if field or channels:
        picture = read_layers(LayerImage(layers))[
            0
        ]  # refuses what does not fit, before any is added
        if channels and len(picture.channel_names) == len(layers) > 1:
            for layer, name in zip(layers, picture.channel_names, strict=True):
                layer.name = name if name in channels.values() else layer.name
                layer.metadata[FILE]["channels"] = {}  # from now on the layers' names tell
    return [viewer.add_layer(layer) for layer in layers]


def open_labels(viewer: ViewerModel, path: StrPath) -> Labels:
    """Open labels that this package wrote, with their options. Superpixels show as outlines.

    They lie on the topmost image of their shape. If there is none, they take the file's pixel size.
    Shapes from QuPath or Fiji are painted on the topmost image.
    """
    prefer_our_writer()
    if vectors.is_drawing(path):
        return viewer.add_layer(Layer.create(*drawing_layer(viewer, Path(path))))
    raw = open_raw(Path(path))
    if raw.data.dtype.kind not in "iu" or "C" in raw.axes:
        raise ValueError(f"{Path(path).name} holds an image, not labels: use File > Open")
    data, settle = labels_layer(unwrapped(viewer), raw)
    layer: Any = Layer.create(*data)
    viewer.add_layer(layer)
    settle(layer)
    return layer


def _paths(path: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(x) for x in ([path] if isinstance(path, str | os.PathLike) else path)]


def _read_file(path: Path) -> list[LayerData]:
    first = open_raw(path)
    if first.is_labels or _looks_like_labels(first):
        viewer = napari.current_viewer()
        layer, settle = labels_layer(viewer, first)
        if viewer is not None:
            _once_added(viewer, settle)
        return [layer]
    count, layers = len(first.series_names), series_layers(first)
    with suppress(ValueError):  # a field that has a channel twice is no reason not to open a file
        field = (
            find_field([path], pattern_beside(path), is_lone=True) if is_one_stain(first) else None
        )
        for number, paths in enumerate(field.files.values() if field else ()):
            if field and paths[0].name == path.name:
                layers[0][1].update(_channel_style(field, number))
    others = (
        series_layers(read_raw(path, series=i, lazy=True), visible=False) for i in range(1, count)
    )
    cure = "use napari_superpixels.open_image(viewer, path, series) in the console"
    return _first_few(itertools.chain([layers], others), count, path.name, cure)


def _first_few(
    images: Iterable[list[LayerData]], count: int, name: str, cure: str, most: int = _MOST_LAYERS
) -> list[LayerData]:
    """The layers of as many images as napari handles well. A message tells how to open another."""
    layers: list[LayerData] = []
    for number, own in enumerate(images):
        if layers and len(layers) + len(own) > most:
            show_info(f"{name} holds {count} images, and {number} are open. For another, {cure}.")
            break
        layers += own
    return layers


def _field_layers(
    field: FieldOfView, pattern: str | None, series: int | str = 0, visible: bool = True
) -> list[LayerData]:
    """A layer for each channel. One that has several files is a stack of them."""
    layers = []
    for number, (channel, paths) in enumerate(field.files.items()):
        style = {**_channel_style(field, number), "visible": visible}
        if len(paths) > 1:
            layers += _stack_layers(paths, f"{paths[0].resolve().parent.name} {channel}", **style)
        else:
            raw = open_raw(paths[0], series) if visible else read_raw(paths[0], lazy=True)
            layers += series_layers(raw, **style)
        layers[-1][1]["metadata"][FILE]["pattern"] = pattern
    return layers


def _channel_style(field: FieldOfView, number: int) -> dict[str, Any]:
    """A channel's tint. It is additive, so that files show together in any order of dropping."""
    names = list(field.files)
    return {"colormap": tint(names, number), "blending": "additive"} if len(names) > 1 else {}


def _stack_layers(frames: Sequence[Path], name: str, **style: Any) -> list[LayerData]:
    layers = image_layers(open_stack(frames), name, **style)
    for _, options, _ in layers:
        options["metadata"][FILE]["frames"] = list(map(str, frames))
    return layers


def _looks_like_labels(raw: RawImage) -> bool:
    """Whether napari's own reader would open it as labels: integers of 32 bits or more."""
    wide = raw.data.dtype.kind in "iu" and raw.data.dtype.itemsize >= 4
    return wide and raw.samples is None and "C" not in guess_axes(raw).axes and not raw.levels


def _once_added(viewer: ViewerModel, action: Callable[[Any], None]) -> None:
    """Call `action` on the next layer added. A reader gives arguments, and none sets outlines."""

    def on_inserted(event: Any) -> None:
        viewer.layers.events.inserted.disconnect(on_inserted)
        if isinstance(event.value, Labels) and event.value.metadata.get(FILE) is not None:
            action(event.value)

    viewer.layers.events.inserted.connect(on_inserted, position="last")
