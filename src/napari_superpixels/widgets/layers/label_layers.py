"""Stored labels, and shapes from QuPath or Fiji, as Labels layers on their image."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from ...core.image.limits import fits_in_memory
from ...files import image_stem
from ...files.axes import guess_axes
from ...files.marks import from_hex
from ...files.raw import RawImage
from ...files.vectors import drawing_stem
from ...pipeline.picture import arrange, sliceable
from ...pipeline.picture.opening import open_drawing
from ...pipeline.picture.reading import Reading, read_picture
from .families import topmost_image
from .geometry import follow
from .image_layers import LayerData, file_placement
from .label_frames import LabelFrames, image_under, label_letters
from .layer_image import LayerImage
from .looks import outline_style, show_as_outlines
from .metadata import AXES, CLASSES, FILE, RECORD, ROLE
from .pictures import read_layers, result_metadata


def labels_layer(
    viewer: ViewerModel | None, raw: RawImage
) -> tuple[LayerData, Callable[[Any], None]]:
    """Stored labels on their image, and what is left to do once they are a layer."""
    assert raw.path is not None
    letters = guess_axes(raw).axes
    picture = read_picture(raw, letters, Reading(), image_stem(raw.path))
    levels = [
        picture.pixels[..., 0],
        *(arrange(level, letters, picture.axes) for level in raw.levels),
    ]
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
        options["colormap"] = DirectLabelColormap(color_dict={None: "transparent", **colours})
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
        colours: Any = {
            value: np.divide(rgb, 255) for value, rgb in enumerate(drawing.class_colours, 1)
        }
        options["colormap"] = DirectLabelColormap(color_dict={None: "white", **colours})
    metadata[CLASSES] = dict(zip(drawing.class_names, drawing.class_colours, strict=True))
    data = layout.to_result(drawing.classes if drawing.class_names else drawing.labels)
    return np.array(data) if picture.is_small else sliceable(data), options, "labels"
