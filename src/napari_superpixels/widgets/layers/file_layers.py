"""What a file holds, as layers: an image by channel, or labels and shapes on their image."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from ...core.image.limits import fits_in_memory
from ...files import image_stem
from ...files.axes import guess_axes, is_colour
from ...files.marks import from_hex, to_hex
from ...files.raw import RawImage, distinct_names
from ...files.units import TIME_UNITS, UNITS
from ...files.vectors import drawing_stem
from ...pipeline.picture import Picture, arrange, sliceable
from ...pipeline.picture.opening import open_drawing
from ...pipeline.picture.reading import Reading, read_picture
from .families import topmost_image
from .geometry import follow
from .label_frames import LabelFrames, image_under, label_letters
from .looks import label_colours, outline_style, show_as_outlines
from .metadata import AXES, CLASSES, FILE, RECORD, ROLE, LayerData
from .pictures import LayerImage, read_layers, result_metadata

_MOST_SPLIT = 12  # more channels are a spectrum, which stays one layer with a slider
_TINTS = ("cyan", "magenta", "yellow", "red", "green", "blue")
_STAIN_TINTS = {
    "blue": ("dapi", "hoechst", "blue"),
    "green": ("gfp", "fitc", "488", "green"),
    "red": ("rfp", "cherry", "tritc", "cy3", "red"),
    "magenta": ("cy5", "647"),
}


def series_layers(raw: RawImage, **style: Any) -> list[LayerData]:
    """The layers of one image of a file."""
    assert raw.path is not None
    name = f"{image_stem(raw.path)} {raw.series_names[raw.series]}".strip()
    return image_layers(raw, name, **style)


def image_layers(raw: RawImage, name: str, **style: Any) -> list[LayerData]:
    """A layer for each channel, unless they are colours, a spectrum or only a guess."""
    letters, sure = guess_axes(raw)
    picture = read_picture(raw, letters, Reading(), name)
    order = sorted(range(len(letters)), key=lambda axis: "PTZYXC".index(letters[axis]))
    count = raw.data.shape[letters.index("C")] if "C" in letters else 1
    is_rgb = picture.colour and is_colour(raw, letters)
    is_split = "C" in letters and not is_rgb and count <= _MOST_SPLIT and sure
    if "C" in letters and not (is_rgb or is_split):
        order = [order[-1], *order[:-1]]
    shown = "".join(letters[axis] for axis in (order[:-1] if is_rgb or is_split else order))
    options = file_placement(picture, shown) | {"rgb": is_rgb, "multiscale": bool(raw.levels)}
    options |= style
    if not sure or not raw.axes or "?" in raw.axes[:-2]:  # a guess stays one
        del options["axis_labels"]
    layers, names = [], distinct_names(raw.channel_names, count)
    for channel in range(count) if is_split else [None]:
        levels = [sliceable(level).transpose(order) for level in (raw.data, *raw.levels)]
        levels = levels if channel is None else [level[..., channel] for level in levels]
        axes = order if channel is None else order[:-1]
        look: dict[str, Any] = {"name": name}
        if channel is not None and count > 1:
            look |= {"name": f"{name} {names[channel]}", "colormap": tint(names, channel)}
            look["blending"] = "additive" if channel else "translucent_no_depth"
        part = {"path": str(raw.path), "series": raw.series, "axes": axes, "channel": channel}
        look["metadata"] = {FILE: {**part, "name": look["name"]}}
        layers.append((levels if raw.levels else levels[0], options | look, "image"))
    return layers


def file_placement(picture: Picture, letters: str) -> dict[str, Any]:
    """The arguments that give a layer with these axes the picture's pixel size and origin."""
    space = picture.axes.lstrip("PT")
    unit = UNITS[picture.unit][0] if picture.unit in UNITS else "pixel"
    scale = dict(zip(space, picture.spacing or (), strict=False))
    origin = dict(zip(space, picture.origin or (), strict=False))
    units = dict.fromkeys(scale, unit)
    if picture.time_step and picture.time_step[1] in TIME_UNITS:
        scale["T"], units["T"] = picture.time_step[0], TIME_UNITS[picture.time_step[1]]
    return {
        "scale": [scale.get(letter, 1) for letter in letters],
        "translate": [origin.get(letter, 0) for letter in letters],
        "units": [units.get(letter, "pixel") for letter in letters],
        "axis_labels": list(letters.lower()),
    }


def tint(names: Sequence[str], channel: int) -> str:
    """The colormap of one of these channels: its stain's usual one, if every name tells."""

    def of_stain(name: str) -> str | None:
        for colour, words in _STAIN_TINTS.items():
            if any(word in name.lower() for word in words):
                return colour
        return None

    tints = list(map(of_stain, names))
    if all(tints) and len(set(tints)) == len(tints):
        return str(tints[channel])
    return ("magenta", "green")[channel] if len(names) == 2 else _TINTS[channel % len(_TINTS)]


def labels_layer(
    viewer: ViewerModel | None, raw: RawImage
) -> tuple[LayerData, Callable[[Any], None]]:
    """Stored labels on their image, and what is left to do once they are a layer."""
    assert raw.path is not None
    letters = guess_axes(raw).axes
    picture = read_picture(raw, letters, Reading(), image_stem(raw.path))
    coarser = [arrange(level, letters, picture.axes) for level in raw.levels]
    levels = [picture.pixels[..., 0], *coarser]
    if fits_in_memory(picture.shape, 1, raw.data.dtype.itemsize) and picture.is_small:
        levels = [np.array(levels[0])]  # so that it can be edited
    record = dict((raw.record or {}).get("options", {}))
    kind = record.pop("role", "superpixels") if raw.record else None
    is_per_frame = record.get("axes", "")[:1] == "P"
    metadata = {ROLE: kind, RECORD: record, FILE: {"path": str(raw.path)}}
    metadata[AXES] = picture.axes.replace("T", "P") if is_per_frame else picture.axes
    options = {"name": picture.name, "metadata": metadata, **file_placement(picture, picture.axes)}
    image, layout = None, None
    if viewer is not None:
        probe = Labels(sliceable(levels[0]) if len(levels) == 1 else levels, **options)
        images = image_under(viewer, probe).layers
        if images:
            frames = LabelFrames(probe, label_letters(probe), LayerImage(images[:1]))
            image, (under, layout) = images[0], frames.as_in_image
            levels = [layout.to_result(level) for level in levels]
            options |= layout.place(image)
            metadata |= result_metadata(image, layout, under)

    def settle(layer: Labels) -> None:
        layer.editable = isinstance(layer.data, np.ndarray)
        if viewer is not None and kind == "superpixels":
            show_as_outlines(viewer, layer)
        if image is not None and layout is not None:
            follow(layer, image, layout.place)

    if kind == "superpixels":
        options |= outline_style() | ({} if viewer else {"opacity": 0.4})
    if kind in ("classes", "annotation") and "classes" in record:
        colours = {entry["value"]: entry["colour"] for entry in record["classes"]}
        options["colormap"] = label_colours(colours)
        if list(colours) == list(range(1, len(colours) + 1)):
            rgb = {entry["name"]: from_hex(entry["colour"]) for entry in record["classes"]}
            metadata[CLASSES] = rgb
    data = levels if len(levels) > 1 else levels[0]
    return (data, {**options, "multiscale": len(levels) > 1}, "labels"), settle


def drawing_layer(viewer: ViewerModel | None, path: Path) -> LayerData:
    """The shapes' classes or, if they have none, their numbers, on the topmost image."""
    images = [] if viewer is None else topmost_image(viewer).layers
    if not images:
        raise ValueError(f"Open the image that {path.name} was drawn on first.")
    picture, layout = read_layers(LayerImage(images[-1:]))
    drawing = open_drawing(path, picture)
    metadata = result_metadata(images[-1], layout, picture)
    options = {"name": drawing_stem(path), "metadata": metadata, **layout.place(images[-1])}
    if drawing.class_names:
        colours = {value: to_hex(rgb) for value, rgb in enumerate(drawing.class_colours, 1)}
        options["colormap"] = label_colours(colours, others="white")
    metadata[CLASSES] = dict(zip(drawing.class_names, drawing.class_colours, strict=True))
    data = layout.to_result(drawing.classes if drawing.class_names else drawing.labels)
    return np.array(data) if picture.is_small else sliceable(data), options, "labels"
