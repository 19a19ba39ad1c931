"""The files of a folder as one lazy stack. Scenes of several sizes are padded, and masked there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.typing import Array
from ...files import read_raw
from ...files.axes import POSITION, guess_axes, is_colour
from ...files.lazy import LazyArray, Slices, as_dask
from ...files.raw import UNKNOWN, RawImage
from ...pipeline.picture import FrameIndex, Picture, arrange
from ...pipeline.picture.opening import stack_frames
from ...pipeline.picture.reading import Reading, read_picture
from ...pipeline.segmenting.scenes import are_unrelated


class Header(NamedTuple):
    """What a file says of its image, before any pixel is read."""

    raw: RawImage  # with blank data, so that no file is held open
    axes: str

    @property
    def space(self) -> str:
        """Its axes other than the channels."""
        return "".join(letter for letter in "TZYX" if letter in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.raw.data.shape[self.axes.index(letter)] for letter in self.space)

    @property
    def channels(self) -> int:
        return self.raw.data.shape[self.axes.index("C")] if "C" in self.axes else 1


def header(path: Path) -> Header:
    stamp = path.stat()
    return _header(path, stamp.st_mtime_ns, stamp.st_size)


@lru_cache(maxsize=2**15)
def _header(path: Path, *stamp: int) -> Header:
    raw = read_raw(path, lazy=True)
    blank = np.broadcast_to(np.zeros((), raw.data.dtype), raw.data.shape)
    raw = replace(raw, data=blank, samples=None, mask=None, levels=[])
    return Header(raw, guess_axes(raw).axes)


def open_stack(paths: Sequence[Path], lengths: Mapping[str, int] | None = None) -> RawImage:
    """Files along a first axis: P for unrelated scenes, and else unknown, as time or depth.

    `lengths` are those of the axes T and Z, where the files' names give them.
    """
    if not paths:
        raise ValueError("the folder holds no images")
    if lengths:
        return stack_frames(paths, stack=lengths)
    headers = list(map(header, paths))
    kinds = {(tuple(raw.data.shape), raw.data.dtype) for raw, _ in headers}
    if len(kinds) > 1 or "T" in headers[0].axes:
        stack = _padded_stack(paths, headers)
    else:
        stack = stack_frames(paths)
        picture = read_picture(stack, stack.axes, Reading(), "stack")
        is_movie = not (picture.is_movie and are_unrelated(picture))
        stack = replace(stack, axes=(UNKNOWN if is_movie else POSITION) + stack.axes[1:])
    if any(raw.lengths != headers[0].raw.lengths for raw, _ in headers):
        stack = replace(stack, lengths={}, origins={})  # one layer has one pixel size
    return stack


def padded(read: Callable[[int], Array], shape: tuple[int, ...], dtype: Any) -> Any:
    """A lazy stack of `read(0)`, `read(1)` and so on, each filled up with zeros."""
    lazy = LazyArray(partial(_read_padded, read, shape, dtype), shape, np.dtype(dtype))
    return as_dask(lazy, (1, *shape[1:]))


def scene_at(picture: Picture, frame: FrameIndex) -> Picture:
    """One frame of a picture under a name of its own. That of a file has the file's size."""
    part, paths = picture.frame(frame), picture.inputs["source"].paths
    if picture.frame_count == 1:
        return part
    if len(paths) != picture.shape[0] or len(frame) > 1 or picture.zoom:
        return replace(part, name=f"frame {', '.join(map(str, frame))}")
    box = tuple(map(slice, header(paths[frame[0]]).shape[-len(part.shape) :]))
    arrays = {"pixels": part.pixels, **part.maps()}
    if picture.axes[0] == POSITION and picture.mask is not None:
        arrays = {name: array[box] for name, array in arrays.items()}
    return replace(part, name=paths[frame[0]].name, **arrays)


class _Unpadded(Picture):
    def frame(self, index: FrameIndex) -> Picture:
        return scene_at(Picture(**vars(self)), index)


def unpadded(picture: Picture) -> Picture:
    """The same picture, whose frames come as `scene_at` gives them, unless they are a movie's."""
    return picture if picture.is_movie else _Unpadded(**vars(picture))


def _padded_stack(paths: Sequence[Path], headers: Sequence[Header]) -> RawImage:
    first = max(headers, key=lambda scene: scene.channels)
    in_colour = is_colour(*first)
    is_mixed = any(scene.channels != first.channels for scene in headers)
    for path, scene in zip(paths, headers, strict=True):
        is_photograph = is_colour(*scene) or scene.channels == 1 + scene.raw.alpha
        fits = scene.channels == first.channels or (in_colour and is_photograph)
        if scene.space != first.space or not fits:
            raise ValueError(
                f"{path.name}, of shape {scene.raw.data.shape}, has other axes or channels than "
                f"{paths[headers.index(first)].name}, of shape {first.raw.data.shape}. Put each "
                "kind of image in a folder of its own."
            )
    channels = 3 if is_mixed else first.channels
    space = (len(paths), *np.max([scene.shape for scene in headers], axis=0).tolist())
    dtype = np.result_type(*{scene.raw.data.dtype for scene in headers})
    data = padded(partial(_read_scene, list(paths), channels), (*space, channels), dtype)
    stack = RawImage(data, POSITION + first.space + "C", rgb=in_colour, path=paths[0])
    if channels == 1:
        stack.data, stack.axes = data[..., 0], stack.axes[:-1]
    elif not is_mixed:
        stack.alpha, stack.channel_names = first.raw.alpha, first.raw.channel_names
    stack.mask = padded(partial(_inside, [scene.shape for scene in headers]), space, bool)
    stack.nodata = first.raw.nodata
    for axis, letter in enumerate(first.space, 1):
        if (length := first.raw.lengths.get(first.axes.index(letter))) is not None:
            stack.lengths[axis] = length
    return stack


def _read_scene(paths: list[Path], channels: int, number: int) -> Array:
    """With this many channels last. Among colour images, a grey one gets three equal channels."""
    scene = header(paths[number])
    pixels = arrange(np.asarray(read_raw(paths[number]).data), scene.axes, scene.space + "C")
    if scene.channels < channels:
        return pixels[..., :1].repeat(channels, axis=-1)
    return pixels[..., :channels]


def _inside(shapes: list[tuple[int, ...]], number: int) -> Array:
    return np.ones(shapes[number], bool)


def _read_padded(
    read: Callable[[int], Array], shape: tuple[int, ...], dtype: Any, box: Slices
) -> Array:
    numbers = range(shape[0])[box[0]]
    frames = np.zeros((len(numbers), *shape[1:]), dtype)
    for frame, number in zip(frames, numbers, strict=True):
        values = read(number)
        frame[tuple(map(slice, values.shape))] = values
    return frames[:, *box[1:]]
