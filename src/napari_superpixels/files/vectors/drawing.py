"""Shapes drawn in QuPath or Fiji, as a mask, as scribbles or as labels."""

import gzip
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from ...core.typing import Array
from ..atomic import StrPath
from ..axes import check_label_axes
from ..formats import natural_order
from ..lazy import LazyArray
from ..marks import Colour, class_colour
from . import geojson, roi_set
from .canvas import Canvas, make_canvas
from .shapes import Shape, check_grid

_CHUNK = 1024

GEOJSON_SUFFIXES = (".geojson", ".json")
SUFFIXES = (*GEOJSON_SUFFIXES, ".geojson.gz", ".json.gz", ".geojson.zip", ".zip", ".roi")

_LARGEST_ENTRY = 2**31  # in bytes, once unpacked


@dataclass(frozen=True, eq=False)
class Drawing:
    """The shapes of one file, on the pixels of one image. Its arrays are painted when sliced.

    Where shapes overlap, the smaller lies on top, and lines and points on top of all.
    """

    path: Path
    shape: tuple[int, ...]
    class_names: tuple[str, ...]
    """The name of class 1, 2 and so on, in alphabetical order."""
    class_colours: tuple[Colour, ...]
    from_fiji: bool
    plane_axes: Array = field(repr=False)
    """For each shape: how many of its frame and its slice it states."""
    class_values: Array = field(repr=False)
    """For each shape: its class, or 0."""
    _canvas: Canvas = field(repr=False)
    _areas: Array = field(repr=False)
    _labels: Array = field(repr=False)
    _regions: Array = field(repr=False)

    @property
    def mask(self) -> LazyArray:
        """True in whatever a shape encloses. Lines and points enclose nothing."""
        if not self._areas.any():
            raise ValueError(f"{self.path} encloses nothing; a mask needs closed shapes, not lines")
        return self._painted(self._areas)

    @property
    def classes(self) -> LazyArray:
        """Scribbles: the class of the shape on each pixel, from 1; 0 where none has a class."""
        if not self.class_names:
            cure = "in Fiji, give each class its own group, name or colour"
            if not self.from_fiji:
                cure = "in QuPath, set the class of each annotation"
            raise ValueError(f"the shapes of {self.path} do not tell their classes: {cure}")
        return self._painted(self.class_values)

    @property
    def labels(self) -> LazyArray:
        """Each shape's label, if `write_vectors` gave it one, or else a new number."""
        return self._painted(self._labels)

    @property
    def regions(self) -> dict[str, LazyArray]:
        """For each name of a region, in alphabetical order: True in what its shapes enclose.

        A closed shape is named by its class, else by its own name, else "region". Regions may nest
        and overlap. Where something is drawn, the cells that QuPath found in it are no regions.
        """
        return {name: self._painted(self._regions == name) for name in self._region_names()}

    @property
    def region_layers(self) -> list[tuple[LazyArray, dict[int, str]]]:
        """The same regions as a few label images, each with the names of its values.

        Regions that lie apart share an image, so that many of them cost little more than one.
        """
        names = self._region_names()
        numbers = {name: number for number, name in enumerate(names, 1)}
        values = np.array([numbers.get(name, 0) for name in self._regions], np.int32)
        taken: list[Array] = []
        layers: list[dict[int, str]] = []
        for name, number in numbers.items():
            footprint = self._canvas.footprint(values == number, self.shape[-2:])
            overlaps = [bool((footprint & covered).any()) for covered in taken]
            if all(overlaps):
                taken.append(footprint)
                layers.append({number: name})
            else:
                free = overlaps.index(False)
                taken[free] |= footprint
                layers[free][number] = name
        return [(self._painted(values * np.isin(values, list(layer))), layer) for layer in layers]

    def _region_names(self) -> list[str]:
        names = sorted(set(self._regions.tolist()) - {""}, key=natural_order)
        if not names:
            raise ValueError(f"{self.path} encloses nothing; a region needs a closed shape")
        return names

    def _painted(self, values: Array) -> LazyArray:
        chunks = (1,) * (len(self.shape) - 2) + tuple(min(n, _CHUNK) for n in self.shape[-2:])
        return LazyArray(partial(self._canvas.paint, values), self.shape, values.dtype, chunks)


def read_vectors(
    path: StrPath,
    shape: Sequence[int],
    axes: str | None = None,
    *,
    scale: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Drawing:
    """Read what was drawn on an image in QuPath (GeoJSON, packed or not) or Fiji (`.zip`, `.roi`).

    Parameters
    ----------
    path : path
    shape : tuple of int
        The image's, without channels.
    axes : {"YX", "ZYX", "TYX", "TZYX"}, optional
        Three axes are a volume unless this says otherwise.
    scale, offset : float or (y, x), optional
        The size of a pixel of the result, and its top left corner, in the pixels drawn on.
    """
    path, shape = Path(path), tuple(map(int, shape))
    axes, grid = check_label_axes(axes, shape), check_grid(scale, offset)
    sizes = dict(zip(axes, shape, strict=True))
    frames, slices = sizes.get("T", 1), sizes.get("Z", 1)
    try:
        entries = unpack(path)
        from_fiji = all(name.suffix.lower() == ".roi" for name, _ in entries)
        if from_fiji:
            shapes = roi_set.read(entries, frames, slices)
        else:
            shapes = [drawn for _, text in entries for drawn in geojson.read(text)]
        shapes = [drawn for drawn in shapes if drawn.polygons or drawn.lines]
        shapes = _on_planes(shapes, frames, slices)
        canvas = make_canvas(shapes, axes, grid)
        # With an offset the image is one part of what was drawn on, and may well be blank.
        if shapes and offset is None and not canvas.reaches(shape[-2:]):
            raise ValueError(
                f"no shape covers a pixel of an image {shape[-1]} wide and {shape[-2]} high; they "
                "must be drawn on this image, and saved in pixels"
            )
    except ValueError as error:
        raise ValueError(f"cannot use {path}: {error}") from None

    colours = {drawn.class_name: drawn.colour for drawn in reversed(shapes) if drawn.colour}
    names = sorted({drawn.class_name for drawn in shapes if drawn.class_name}, key=natural_order)
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names, 1)}
    return Drawing(
        path,
        shape,
        class_names=tuple(names),
        class_colours=tuple(colours.get(x) or class_colour(i) for i, x in enumerate(names)),
        from_fiji=from_fiji,
        plane_axes=np.array([(s.t is not None) + (s.z is not None) for s in shapes], int),
        class_values=np.array(
            [numbers.get(s.class_name, 0) for s in shapes], np.min_scalar_type(len(names))
        ),
        _canvas=canvas,
        _areas=np.array([bool(drawn.polygons) for drawn in shapes], bool),
        _labels=_labels(shapes),
        _regions=_regions(shapes),
    )


def _on_planes(shapes: list[Shape], frames: int, slices: int) -> list[Shape]:
    last_t = max((shape.t or 0 for shape in shapes), default=0)
    last_z = max((shape.z or 0 for shape in shapes), default=0)
    # Of a plain stack, one program says slices where another says frames.
    mean_frames = slices == 1 and frames > 1 and last_z > 0 and last_t == 0
    mean_slices = frames == 1 and slices > 1 and last_t > 0 and last_z == 0
    if mean_frames or mean_slices:
        shapes = [shape._replace(t=shape.z, z=shape.t) for shape in shapes]
        last_t, last_z = last_z, last_t
    for what, last, count in (("frame", last_t, frames), ("slice", last_z, slices)):
        if last >= count:
            raise ValueError(
                f"a shape lies on {what} {last + 1}, but the image has {count}; they must be "
                "drawn on this image"
            )
    return shapes


def _labels(shapes: list[Shape]) -> Array:
    labels = np.array([shape.label or 0 for shape in shapes], np.int64)
    new = labels == 0
    labels[new] = labels.max(initial=0) + 1 + np.arange(new.sum())
    return labels.astype(np.int32) if np.abs(labels).max(initial=0) < 2**31 else labels


def _regions(shapes: list[Shape]) -> Array:
    """The name of each shape's region; "" if it is part of none."""
    closed = np.array([bool(shape.polygons) for shape in shapes], bool)
    drawn = closed & np.array([not shape.is_detection for shape in shapes], bool)
    names = np.array([shape.region or "region" for shape in shapes], object)
    return np.where(drawn if drawn.any() else closed, names, "")


def is_drawing(path: StrPath) -> bool:
    """Whether this is named as a file that `read_vectors` reads."""
    return Path(path).name.lower().endswith(SUFFIXES)


def drawing_stem(path: StrPath) -> str:
    """The name without its format's suffixes: "a" for "a.geojson.gz"."""
    name = Path(path).name
    lengths = [len(suffix) for suffix in SUFFIXES if name.lower().endswith(suffix)]
    return name[: len(name) - max(lengths, default=0)]


def unpack(path: Path) -> list[tuple[Path, bytes]]:
    """The name and content of each GeoJSON text or ROI in a file. ROIs come alone if it has any."""
    if not is_drawing(path):
        raise ValueError(f"its suffix is none of {', '.join(SUFFIXES)}")
    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as file:
                return [(Path(path.stem), _content(file))]
        if path.suffix.lower() != ".zip":
            return [(Path(path.name), path.read_bytes())]
        with zipfile.ZipFile(path) as archive:
            # macOS adds a hidden twin of each file.
            entries = [x for x in archive.infolist() if not Path(x.filename).name.startswith("._")]
            rois = [x for x in entries if x.filename.lower().endswith(".roi")]
            texts = [x for x in entries if x.filename.lower().endswith(GEOJSON_SUFFIXES)]
            return [(Path(x.filename), _content(archive.open(x))) for x in rois or texts]
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"it is damaged, or not a {path.suffix[1:].upper()} file ({error})"
        ) from None


def _content(file: IO[bytes] | gzip.GzipFile) -> bytes:
    content = bytearray()
    while block := file.read(2**20):
        content += block
        if len(content) > _LARGEST_ENTRY:
            raise ValueError(f"it unpacks to over {_LARGEST_ENTRY >> 20} MB")
    return bytes(content)
