"""Opening and reading images: the only guesser of axes, colour, depth and channel files.

Four types carry an image:

- `batch.inputs.Item` names the files of an image that is not read yet, so that it is cheap to send.
- `files.raw.RawImage` is what a file or layer states, with nothing guessed.
- `Picture` has every guess settled and one order of axes. All the work is done on it.
- `files.ImageFile` is for users of `read_image`, with the axes in the file's own order.
"""

import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...files import source_files
from ...files.axes import POSITION
from ...files.lazy import sliceable as sliceable
from ...files.raw import RawImage

if TYPE_CHECKING:
    from .reading import Reading

FrameIndex = tuple[int, ...]

MAPS = ("mask", "depth", "boundaries")
_SMALL_BYTES = 2**28

_CORNER = 64
_BLOCK_BYTES = 2**22


class Provenance(NamedTuple):
    """Where an input came from: the name of its file or layer, and any files that hold it."""

    name: str
    paths: tuple[Path, ...] = ()


@dataclass(frozen=True, eq=False)
class Picture:
    """An image in one order of axes, whatever it came from. Arrays are NumPy's or dask's.

    Attributes
    ----------
    pixels : array
        Of `shape`, and then a last axis of channels.
    axes : str
        A letter for each axis of `shape`: any number of P (images that stand alone), then T, Z,
        Y and X. Only Y and X are always there.
    spacing, origin : tuple of float or None
        Along Z, Y and X: the pixel size, and the centre of the first pixel, both in `unit`.
    zoom : tuple of float or None
        Along Z, Y and X: how many pixels of the full image one of these spans.
    mask, depth, boundaries : array or None
        Of `shape`.
    seeds : (n, len(axes)) array or None
        In pixels. NaN along an axis of frames means every frame.
    """

    name: str
    pixels: Any = field(repr=False)
    axes: str
    channel_names: tuple[str, ...]
    colour: bool = False
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    origin: tuple[float, ...] | None = None
    zoom: tuple[float, ...] | None = None
    time_step: tuple[float, str | None] | None = None
    mask: Any = field(default=None, repr=False)
    depth: Any = field(default=None, repr=False)
    boundaries: Any = field(default=None, repr=False)
    seeds: Any = field(default=None, repr=False)
    inputs: Mapping[str, Provenance] = field(default_factory=dict)  # "source", and given MAPS
    raw: RawImage | None = field(default=None, repr=False)  # for results in the file's own format
    reading: "Reading | None" = field(default=None, repr=False)  # with which its files gave it

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the labels."""
        return tuple(self.pixels.shape[:-1])

    @property
    def space(self) -> str:
        """The axes of one frame. A volume of one slice is flat."""
        return "ZYX" if "Z" in self.axes and self.shape[-3] > 1 else "YX"

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.shape[-len(self.space) :]

    @property
    def frame_count(self) -> int:
        return math.prod(self.shape[: -len(self.space)])

    @property
    def is_movie(self) -> bool:
        return "T" in self.axes and self.shape[self.axes.index("T")] > 1

    @property
    def is_small(self) -> bool:
        """Whether it may be read whole without a second thought."""
        return math.prod(self.pixels.shape) * self.pixels.dtype.itemsize <= _SMALL_BYTES

    def maps(self) -> dict[str, Any]:
        """Those of the mask, depth and boundaries that there are."""
        return {name: getattr(self, name) for name in MAPS if getattr(self, name) is not None}

    def frames(self) -> list[FrameIndex]:
        """The index of each frame, with time changing fastest. A lone frame has the index ()."""
        return list(np.ndindex(self.shape[: -len(self.space)]))

    def frame(self, index: FrameIndex) -> "Picture":
        """One 2-D or 3-D frame. Nothing is read."""
        ndim, seeds = len(self.space), self.seeds
        if seeds is not None:
            places = seeds[:, :-ndim]
            seeds = seeds[(np.isnan(places) | (places == index)).all(axis=1), -ndim:]
        parts: dict[str, Any] = {name: array[index] for name, array in self.maps().items()}
        for name in ("spacing", "origin", "zoom"):
            parts[name] = getattr(self, name) and getattr(self, name)[-ndim:]
        return replace(self, pixels=self.pixels[index], axes=self.space, seeds=seeds, **parts)

    def loaded(self) -> "Picture":
        """The same in memory."""
        arrays: dict[str, Any] = {"pixels": self.pixels, **self.maps()}
        if all(isinstance(array, np.ndarray) for array in arrays.values()):
            return self
        from dask.base import compute

        return replace(self, **compute(arrays)[0])  # together, as they may share a file

    def channels(self) -> dict[str, Any]:
        """Each channel by name."""
        return {name: self.pixels[..., i] for i, name in enumerate(self.channel_names)}

    def select(self, names: Sequence[str]) -> "Picture":
        """The picture of some of its channels."""
        if unknown := [name for name in names if name not in self.channel_names]:
            raise ValueError(
                f"{self.name} has no channel {unknown[0]}; it has {', '.join(self.channel_names)}"
            )
        if tuple(names) == self.channel_names:
            return self
        pixels = self.pixels[..., [self.channel_names.index(name) for name in names]]
        return replace(self, pixels=pixels, channel_names=tuple(names), colour=False)

    def image_arguments(self) -> dict[str, Any]:
        """One frame, as keyword arguments that the methods take."""
        grey = len(self.channel_names) == 1
        return {
            "image": self.pixels[..., 0] if grey else self.pixels,
            "channel_axis": None if grey else -1,
            "convert2lab": self.colour,
            "spacing": self.spacing,
            **self.maps(),
        }


def arrange(array: Any, axes: str, wanted: str) -> Any:
    """An array with the axes `wanted`. Those that it gains or loses have length 1."""
    array = sliceable(array)
    array = array[tuple(slice(None) if axis in wanted else 0 for axis in axes)]
    kept = [axis for axis in axes if axis in wanted]
    order = sorted(range(len(kept)), key=lambda i: wanted.index(kept[i]))
    return array.transpose(order)[tuple(slice(None) if x in axes else None for x in wanted)]


def placement(picture: Picture) -> dict[str, Any]:
    """The arguments of `write_labels` that lay labels on a picture. All frames share one axis."""
    space = picture.axes.lstrip(POSITION + "T")
    return {
        "axes": space if space == picture.axes else f"T{space}",
        "spacing": picture.spacing,
        "unit": picture.unit,
        "origin": picture.origin,
        "time_step": picture.time_step,
        "like": picture.raw,
    }


def file_shape(picture: Picture) -> tuple[int, ...]:
    """The shape of a picture's labels with the axes of `placement`."""
    frames = len(picture.axes) - len(picture.axes.lstrip(POSITION + "T"))
    return (math.prod(picture.shape[:frames]), *picture.shape[frames:]) if frames else picture.shape


def fingerprints(picture: Picture) -> dict[str, str]:
    """One for the image, as "source", and one for each of its maps.

    A small picture is known by all its pixels. To decode a large one would take as long as a
    quarter of the work, so it is known by its files' bytes and a few of its pixels.
    """
    if picture.is_small:
        picture = picture.loaded()
    found = {}
    for name, array in {"source": picture.pixels, **picture.maps()}.items():
        dtype = array.dtype.newbyteorder("=")
        digest = hashlib.sha256(f"{[n for n in array.shape if n > 1]} {dtype}".encode())
        if not picture.is_small:
            paths = picture.inputs[name].paths if name in picture.inputs else ()
            digest.update(_checksum(file for path in paths for file in source_files(path)))
            array = _corner(array)
        digest.update(np.ascontiguousarray(array, dtype).data)
        found[name] = digest.hexdigest()[:32]
    return found


def _corner(array: Any) -> Any:
    """A block from the middle, where there is most likely something to see."""
    sides = [_CORNER if length > 4 * _CORNER else 2 for length in array.shape]
    middle = [length // 2 for length in array.shape]
    return np.asarray(array[tuple(slice(m, m + n) for m, n in zip(middle, sides, strict=True))])


def _checksum(files: Iterable[Path]) -> bytes:
    total = 0
    for path in files:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                total = zlib.crc32(block, total)
    return total.to_bytes(4)
