"""Files as layers, with their channels, axes, pixel size and place: napari's reader."""

import itertools
import math
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.notifications import show_info

from ...files import is_image, list_images, read_raw, vectors
from ...files.atomic import StrPath
from ...files.axes import guess_axes
from ...files.raw import RawImage
from ...pipeline.batch.inputs import some
from ...pipeline.picture.fields import FieldOfView, Pattern, without_thumbnails
from ...pipeline.picture.opening import find_field, open_raw
from ...pipeline.segmenting.scenes import SCENES_NOTE
from . import scenes
from .file_layers import drawing_layer, image_layers, labels_layer, series_layers, tint
from .geometry import bring_into_view, first_index_shown, go_to_frame
from .live import show_colours
from .metadata import FILE, MATCHED, LayerData, role, unwrapped
from .pictures import LayerImage, read_layers
from .scenes import header, open_stack
from .sources import is_one_stain, pattern_beside
from .writer import prefer_our_writer

_SCENE = "scene"
_MOST_LAYERS = 64
_MOST_OF_A_PLATE = 18  # napari is slow to add a layer, and a few images are enough to teach on


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list[LayerData]] | None:
    """`read` if these are images, drawings, or a folder of images."""
    return read if all(map(_is_readable, _paths(path))) else None


def _is_readable(path: Path) -> bool:
    if is_image(path) or vectors.is_drawing(path):
        return True
    return path.is_dir() and bool(list_images(scenes.images_folder(path)))


def read(path: StrPath | Sequence[StrPath]) -> list[LayerData]:
    """The layers of each image in a file, or of each field in a folder of channels' files.

    Any other folder, or several files, are one stack, with the depth maps and truths that bear
    their names.
    """
    prefer_our_writer()
    paths = _paths(path)
    if vectors.is_drawing(paths[0]):
        return [drawing_layer(napari.current_viewer(), paths[0])]
    is_folder = len(paths) == 1 and not is_image(paths[0])
    if is_folder:
        if (layers := _read_for_open_scenes(paths[0])) is not None:
            return layers
        paths = without_thumbnails(scenes.scene_files(scenes.images_folder(paths[0])))
    if (viewer := napari.current_viewer()) is not None:
        _once_added(viewer, Image, lambda layer: show_colours(viewer, LayerImage([layer])))
    if len(paths) == 1:
        return _read_file(paths[0])
    pattern = next(filter(None, map(pattern_beside, paths[:_MOST_LAYERS])), None)
    fields = Pattern(pattern).group(paths) if pattern else []
    is_joined = any(len(field.paths) > 1 for field in fields)
    if not (is_joined and is_one_stain(read_raw(fields[0].paths[0], lazy=True))):
        return _scene_layers(paths)
    if is_folder:
        images = (_field_layers(field, pattern, visible=field is fields[0]) for field in fields)
        name = paths[0].resolve().parent.name
        return _first_few(images, len(fields), name, "drop its files", _MOST_OF_A_PLATE)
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
        The viewer that gets the layers.
    path : str or Path
        The image's file.
    series : int or str
        The number or name of an image in a file that holds several.
    pattern : str, optional
        Such as "{well}_s{site}_w{channel}". The files beside `path` that differ from it only in
        {channel} are opened with it, as its channels.
    channels : dict, optional
        New names for channels, by their {channel}, name or position from 1.

    Returns
    -------
    list of napari.layers.Image
        A layer for each channel, or one for a colour image.
    """
    prefer_our_writer()
    field = find_field([Path(path)], pattern, is_lone=True)
    if field is None:
        described = series_layers(open_raw(Path(path), series))
    else:
        described = _field_layers(field, pattern, series)
    for _, options, _ in described:
        options["metadata"][FILE] |= {"pattern": pattern, "channels": dict(channels or {})}
    layers = [Layer.create(*layer_data) for layer_data in described]
    if field or channels:
        # This refuses what does not fit, before any layer is added.
        picture = read_layers(LayerImage(layers))[0]
        if channels and len(picture.channel_names) == len(layers) > 1:
            for layer, name in zip(layers, picture.channel_names, strict=True):
                layer.name = name if name in channels.values() else layer.name
                layer.metadata[FILE]["channels"] = {}  # from now on the layers' names tell
    viewer.layers.extend(layers)
    show_colours(unwrapped(viewer), LayerImage(layers))
    return layers


def open_labels(viewer: ViewerModel, path: StrPath) -> Labels:
    """Open labels that this package wrote, with their record. Superpixels show as outlines.

    They lie on the topmost image of their shape. If there is none, they take the file's pixel size.

    Parameters
    ----------
    viewer : napari.Viewer
        The viewer that gets the layer.
    path : str or Path
        A file of labels. Shapes from QuPath or Fiji are painted on the topmost image.

    Returns
    -------
    napari.layers.Labels
    """
    prefer_our_writer()
    if vectors.is_drawing(path):
        return viewer.add_layer(Layer.create(*drawing_layer(viewer, Path(path))))
    raw = open_raw(Path(path))
    if raw.data.dtype.kind not in "iu" or "C" in raw.axes:
        raise ValueError(f"{Path(path).name} holds an image, not labels: use File > Open")
    data, settle = labels_layer(unwrapped(viewer), raw)
    layer: Any = viewer.add_layer(Layer.create(*data))
    settle(layer)
    return layer


def _paths(path: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(name) for name in ([path] if isinstance(path, str | os.PathLike) else path)]


def _read_file(path: Path) -> list[LayerData]:
    first = open_raw(path)
    if first.is_labels or _looks_like_labels(first):
        viewer = napari.current_viewer()
        layer, settle = labels_layer(viewer, first)
        if viewer is not None:
            _once_added(viewer, Labels, settle)
        return [layer]
    count, layers = len(first.series_names), series_layers(first)
    with suppress(ValueError):  # a field that has a channel twice is no reason not to open a file
        if is_one_stain(first) and (field := find_field([path], pattern_beside(path), True)):
            names = [paths[0].name for paths in field.files.values()]
            layers[0][1].update(_channel_style(field, names.index(path.name)))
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
    for number, of_image in enumerate(images):
        if layers and len(layers) + len(of_image) > most:
            show_info(f"{name} holds {count} images, and {number} are open. For another, {cure}.")
            break
        layers += of_image
    return layers


def _field_layers(
    field: FieldOfView, pattern: str | None, series: int | str = 0, visible: bool = True
) -> list[LayerData]:
    """A layer for each channel. One that has several files is a stack of them."""
    layers = []
    for number, (channel, paths) in enumerate(field.files.items()):
        style = {**_channel_style(field, number), "visible": visible}
        if len(paths) > 1:
            is_named = math.prod(field.stack.values()) == len(paths)  # by slice or time
            name = f"{field.name if is_named else paths[0].resolve().parent.name} {channel}"
            layers += _stack_layers(paths, name.strip(), field.stack if is_named else {}, **style)
        else:
            raw = open_raw(paths[0], series) if visible else read_raw(paths[0], lazy=True)
            layers += series_layers(raw, **style)
        layers[-1][1]["metadata"][FILE]["pattern"] = pattern
    return layers


def _channel_style(field: FieldOfView, number: int) -> dict[str, Any]:
    """A channel's tint. It is additive, so that files show together in any order of dropping."""
    names = list(field.files)
    return {"colormap": tint(names, number), "blending": "additive"} if len(names) > 1 else {}


def _scene_layers(paths: list[Path]) -> list[LayerData]:
    """A stack of images, and hidden ones of their depth maps and truths."""
    paths, notes = _without_damaged(paths)
    layers = _stack_layers(paths, paths[0].resolve().parent.name, {})
    options = layers[0][1]
    if options.get("axis_labels", [""])[0] == _SCENE:
        notes.append(SCENES_NOTE)
    place = {key: options[key] for key in ("scale", "translate", "units")}
    if len(place["scale"]) == 1 + len(header(paths[0]).shape):  # the layers have no channel axis
        for kind in (scenes.DEPTH, scenes.TRUTH):
            if any(matches := scenes.find_matches(paths, kind)):
                layers.append(scenes.matched_layer(paths, matches, kind, visible=False, **place))
                notes.append(_note_on_matches(paths, matches, kind))
    if notes:
        show_info(" ".join(notes))
    if (viewer := napari.current_viewer()) is not None:
        _once_added(viewer, Image, lambda layer: _start_at_first(viewer, layer, paths))
    return layers


def _without_damaged(paths: list[Path]) -> tuple[list[Path], list[str]]:
    """The files that can be read, and a sentence on any others."""
    errors = {}
    for path in paths:
        try:
            header(path)
        except (ValueError, OSError) as error:
            errors[path] = error
    if len(errors) == len(paths):
        raise errors[paths[0]]
    notes = [f"Left out, as unreadable: {some([path.name for path in errors])}."] if errors else []
    return [path for path in paths if path not in errors], notes


def _note_on_matches(paths: list[Path], matches: scenes.Matches, kind: str) -> str:
    lacking = [path.name for path, match in zip(paths, matches, strict=True) if match is None]
    return f"No {kind} for {some(lacking)}." if lacking else f"Each has its {kind}."


def _read_for_open_scenes(folder: Path) -> list[Any] | None:
    """A folder of depth maps or truths, in the order of a stack that is open; else None."""
    viewer, kind = napari.current_viewer(), scenes.kind_of_folder(folder)
    if viewer is None or kind is None:
        return None
    for layer in reversed(viewer.layers):
        matched = layer.metadata.get(MATCHED)
        if matched and Path(matched["folder"]).resolve() == folder.resolve():
            layer.visible = True
            return [(None,)]  # napari's word for no new layer
        paths = list(map(Path, layer.metadata.get(FILE, {}).get("frames", ())))
        if paths and scenes.kind_of_folder(paths[0].parent) is None:
            matches = scenes.match_files(paths, folder, kind)
            if any(matches) and layer.ndim == 1 + len(header(paths[0]).shape):
                show_info(_note_on_matches(paths, matches, kind))
                place = {"scale": layer.scale, "translate": layer.translate, "units": layer.units}
                return [scenes.matched_layer(paths, matches, kind, **place)]
    return None


def _start_at_first(viewer: ViewerModel, layer: Layer, paths: list[Path]) -> None:
    """Show the first of a stack of scenes, and from now on fill the canvas with the one shown."""
    if layer.axis_labels[0] != _SCENE:
        return
    stack, shown = weakref.ref(layer), None

    def fit() -> None:
        nonlocal shown
        layer = stack()
        if layer is not None and layer.visible and layer in viewer.layers:
            number = first_index_shown(viewer, layer)
            if sizes[number] != shown:
                shown = sizes[number]
                bring_into_view(viewer, layer, shown)

    sizes = [header(path).shape[-2:] for path in paths]
    go_to_frame(viewer, layer, (0,))
    viewer.dims.events.point.connect(fit)
    fit()


def _stack_layers(
    frames: Sequence[Path], name: str, stack: Mapping[str, int], **style: Any
) -> list[LayerData]:
    layers = image_layers(open_stack(frames, stack), name, **style)
    for _, options, _ in layers:
        if "p" in options.get("axis_labels", ()):
            options["axis_labels"][options["axis_labels"].index("p")] = _SCENE
        options["metadata"][FILE] |= {"frames": list(map(str, frames)), "stack": dict(stack)}
    return layers


def _looks_like_labels(raw: RawImage) -> bool:
    """Whether napari's own reader would open it as labels: integers of 32 bits or more."""
    wide = raw.data.dtype.kind in "iu" and raw.data.dtype.itemsize >= 4
    return wide and raw.samples is None and "C" not in guess_axes(raw).axes and not raw.levels


def _once_added(viewer: ViewerModel, kind: type[Layer], action: Callable[[Any], None]) -> None:
    """Call `action` on the next layer added. A reader gives arguments, and none sets outlines."""

    def on_inserted(event: Any) -> None:
        if role(event.value) == "colour":  # another action has added it
            return
        viewer.layers.events.inserted.disconnect(on_inserted)
        if isinstance(event.value, kind) and event.value.metadata.get(FILE) is not None:
            action(event.value)

    viewer.layers.events.inserted.connect(on_inserted, position="last")
