"""One run: what the user chose, as a picture and a recipe, and the work, a frame at a time."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Layer

from ... import core, files, pipeline
from ...core.progress import Progress
from ...core.regions import centres, mean_image
from ...core.typing import Array
from ...files.units import unit_symbol
from ...pipeline import Picture, Recipe
from ...pipeline.picture import FrameIndex
from ...pipeline.picture.maps import on_tissue
from ...pipeline.segmenting.job import filled_depth
from ...pipeline.segmenting.recipe import diameter_of, method_arguments, needs_tiles
from ..layers.geometry import Layout
from ..layers.pictures import LayerImage, read_layers
from ..layers.scenes import unpadded
from ..layers.writer import unused_path

MEAN, CENTRES, DENSITY, DEPTH = EXTRAS = ("mean", "centres", "density", "depth")
RESULTS_FOLDER = "superpixels"
_DENSITY_OPTIONS = ("compactness", "channel_weights", "depth_weight", "scaling", "workers")


@dataclass(frozen=True, eq=False)
class Request:
    """All that one run needs. A worker thread may use all but `image`, which holds layers."""

    image: LayerImage
    recipe: Recipe
    picture: Picture
    layout: Layout
    tissue: bool = False
    extras: tuple[str, ...] = ()
    folder: Path | None = None  # for the labels, if they go in tiles
    record: dict[str, Any] = field(default_factory=dict)  # once it is `prepared`

    def prepared(self) -> "Request":
        """The same with its tissue and its record, both of which read pixels."""
        picture = self.picture.loaded() if self.picture.is_small else self.picture
        picture = on_tissue(picture) if self.tissue else picture
        return replace(self, picture=picture, tissue=False, record=self.recipe.record(picture))

    def diameter(self) -> float:
        """The superpixels' diameter at the recipe's count on a whole frame, to three digits."""
        return float(f"{diameter_of(self.first_frame(), self.recipe.n_segments):.3g}")

    def first_frame(self) -> Picture:
        return unpadded(self.picture).frame(self.picture.frames()[0])

    def summary(self) -> str:
        """A line on how it is read, such as "500 × 741, colour, depth. About 40 px across."."""
        picture, count = self.picture, len(self.picture.channel_names)
        shape = " × ".join(map(str, picture.frame_shape))
        if self.first_frame().shape != picture.frame_shape:
            shape = f"up to {shape}"
        parts = [f"{picture.frame_count} frames of {shape}" if picture.frame_count > 1 else shape]
        if picture.unit and picture.spacing:
            sizes = " × ".join(f"{size:.3g}" for size in picture.spacing[-len(picture.space) :])
            parts.append(f"pixels of {sizes} {picture.unit}")
        if picture.colour:
            parts.append("colour")
        else:
            parts.append("1 channel" if count == 1 else f"{count} channels")
        if picture.reading and picture.reading.pattern:
            parts[-1] += f" ({', '.join(picture.channel_names)}) from {picture.reading.pattern}"
        if picture.depth is not None and self.image.depth is None:
            parts.append("depth")
        for name, layer in self.image.side_inputs().items():
            if isinstance(layer, Layer):
                parts.append(name if name == layer.name else f"{name} from {layer.name}")
        text = ", ".join(parts) + "."
        if picture.is_movie:
            text += " A movie: ids persist through it."
        elif picture.frame_count > 1:
            text += " Each is segmented alone."
        if picture.seeds is None and self.image.mask is None and not self.tissue:
            if self.recipe.diameter is None:
                text += f" About {self.diameter():g} {unit_symbol(picture.unit) or 'px'} across."
            else:
                frame = self.first_frame()
                text += f" {self.recipe.count(frame, frame.pixels[..., 0].size):,} superpixels."
        if self.folder is not None:
            text += f" Too large for memory: the labels will be saved in {self.folder}."
        return text


def make_request(
    image: LayerImage,
    recipe: Recipe,
    dims: Dims,
    *,
    tissue: bool = False,
    extras: tuple[str, ...] = (),
    folder: Path | None = None,
) -> Request:
    """The checked request. Nothing is read from a lazy layer yet."""
    if not image.layers:
        raise ValueError("There is no image to segment. Open one, or try File > Open Sample.")
    for layer in image.layers:
        if not isinstance(layer, Image):
            kind = type(layer).__name__
            raise TypeError(f"layers must be Image layers or their names, not {kind}")
    if not set(extras) <= set(EXTRAS):
        raise ValueError(f"extras must be among {EXTRAS}, not {extras!r}")
    picture, layout = read_layers(image, dims)
    if DEPTH in extras and picture.depth is None:
        raise ValueError("Filled depth needs a depth map: choose one under Depth.")
    if not needs_tiles(picture, recipe):
        return Request(image, recipe, picture, layout, tissue, extras)
    if extras:
        raise ValueError(f"{picture.name} goes in tiles, which give no extra layers")
    return Request(image, recipe, picture, layout, tissue, (), folder or _lasting_folder(picture))


def _lasting_folder(picture: Picture) -> Path:
    """Beside the image's file if that can be written to, else in the home folder."""
    for source in picture.inputs["source"].paths[:1]:
        folder = source.resolve().parent
        is_in_zarr = any(part.endswith(".zarr") for part in folder.parts)
        if not is_in_zarr and os.access(folder, os.W_OK):
            return folder / RESULTS_FOLDER
    return Path.home() / RESULTS_FOLDER


@dataclass
class FinishedFrame:
    """One finished frame with the extras that were asked for, or all frames in a file."""

    request: Request
    frame: FrameIndex
    labels: Any  # for a file, its levels
    path: Path | None = None
    mean: Array | None = None  # with channels last
    centres: Array | None = None  # rows of an id and its position
    density: Array | None = None
    depth: Array | None = None


def compute(request: Request, progress: Progress) -> Iterator[FinishedFrame]:
    """Segment every frame. It touches no layer and no widget."""
    request = request.prepared()
    picture, recipe = request.picture, request.recipe
    if request.folder is None:
        for frame, labels in pipeline.segment(unpadded(picture), recipe, progress):
            yield with_extras(request, frame, labels)
        return
    name = re.sub(r"[^\w.-]+", "_", picture.name)[:80]
    path = unused_path(request.folder, name, "_labels.ome.zarr")
    pipeline.segment_to_file(picture, recipe, path, record=request.record, progress=progress)
    stored = files.read_raw(path)
    yield FinishedFrame(request, (), [stored.data, *stored.levels], path)


def with_extras(request: Request, index: FrameIndex, labels: Array) -> FinishedFrame:
    """A frame's labels, and what else the request wants of them."""
    done = FinishedFrame(request, index, labels)
    if not request.extras:
        return done
    frame = unpadded(request.picture).frame(index).loaded()
    ids = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    if MEAN in request.extras:
        done.mean = mean_image(labels, frame.pixels, -1)
    if CENTRES in request.extras:
        done.centres = np.column_stack([ids, centres(labels)])
    if DENSITY in request.extras:
        arguments = method_arguments(frame, request.recipe)
        names = {*frame.image_arguments(), *_DENSITY_OPTIONS} - {"boundaries"}
        shared = {name: value for name, value in arguments.items() if name in names}
        done.density = core.content_density(n_segments=max(len(ids), 1), **shared)
    if DEPTH in request.extras:
        done.depth = filled_depth(frame)
    return done
