"""A folder of scenes as lazy stacks: its images, and the depth maps and truths of their names.

Scenes of several sizes are padded, and masked there.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...comparison.cases import read_truths
from ...core.typing import Array
from ...files import image_stem, is_image, list_images, read_raw
from ...files.axes import POSITION, guess_axes, is_colour
from ...files.lazy import LazyArray, Slices, as_dask
from ...files.raw import UNKNOWN, RawImage
from ...pipeline.batch.inputs import Item, Partners
from ...pipeline.picture import FrameIndex, Picture, arrange
from ...pipeline.picture.opening import open_picture, stack_frames
from ...pipeline.picture.reading import Reading, read_picture
from ...pipeline.segmenting.scenes import are_unrelated
from .metadata import MATCHED, LayerData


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


def _padded(read: Callable[[int], Array], shape: tuple[int, ...], dtype: Any) -> Any:
    """A lazy stack of `read(0)`, `read(1)` and so on, each filled up with zeros."""

    def read_box(box: Slices) -> Array:
        numbers = range(shape[0])[box[0]]
        frames = np.zeros((len(numbers), *shape[1:]), dtype)
        for frame, number in zip(frames, numbers, strict=True):
            values = read(number)
            frame[tuple(map(slice, values.shape))] = values
        return frames[:, *box[1:]]

    return as_dask(LazyArray(read_box, shape, np.dtype(dtype)), (1, *shape[1:]))


def _stack_shape(scenes: Sequence[Path]) -> tuple[int, ...]:
    return (len(scenes), *np.max([header(scene).shape for scene in scenes], axis=0).tolist())


def scene_at(picture: Picture, frame: FrameIndex) -> Picture:
    """One frame of a picture under a name of its own. That of a file has the file's size."""
    part, paths = picture.frame(frame), picture.inputs["source"].paths
    if picture.frame_count == 1:
        return part
    if len(paths) != picture.shape[0] or len(frame) > 1 or picture.zoom:
        return replace(part, name=f"frame {', '.join(map(str, frame))}")
    arrays = {"pixels": part.pixels, **part.maps()}
    if picture.axes[0] == POSITION and picture.mask is not None:
        box = tuple(map(slice, header(paths[frame[0]]).shape[-len(part.shape) :]))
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
    space = _stack_shape(paths)
    dtype = np.result_type(*{scene.raw.data.dtype for scene in headers})
    data = _padded(partial(_read_scene, list(paths), channels), (*space, channels), dtype)
    stack = RawImage(data, POSITION + first.space + "C", rgb=in_colour, path=paths[0])
    if channels == 1:
        stack.data, stack.axes = data[..., 0], stack.axes[:-1]
    elif not is_mixed:
        stack.alpha, stack.channel_names = first.raw.alpha, first.raw.channel_names
    stack.mask = _padded(lambda number: np.ones(headers[number].shape, bool), space, bool)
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


DEPTH, TRUTH = "depth", "truth"
_IMAGE_FOLDERS = "images?|imgs?|rgb|colou?r"
_FOLDERS = {DEPTH: "depths?", TRUTH: "(ground.?)?truths?|gt"}
_MASK_FOLDERS = "masks?|labels"  # are truths only if the user opens them

Matches = list[Path | None]
"""A file for each scene, or None where there is none."""


def images_folder(folder: Path) -> Path:
    """The folder itself, unless it holds no images and has a folder of them, as a data set does."""
    inside = [] if list_images(folder) else _subfolders(folder, _IMAGE_FOLDERS)
    return inside[0] if inside else folder


def scene_files(folder: Path) -> list[Path]:
    """The images of a folder, without those such as "a_depth" and "a_mask" beside an "a"."""
    paths = list_images(folder)
    partners = {path for kind in _FOLDERS for path in match_files(paths, folder, kind)}
    return [path for path in paths if path not in partners]


def kind_of_folder(folder: Path) -> str | None:
    """What a folder's name says that it holds, if that is depth maps or truths."""
    names = _FOLDERS | {TRUTH: f"{_FOLDERS[TRUTH]}|{_MASK_FOLDERS}"}
    return next((kind for kind in names if re.fullmatch(names[kind], folder.name.lower())), None)


def match_files(scenes: Sequence[Path], folder: Path, kind: str) -> Matches:
    """The one image in a folder that is named after each scene."""
    partners, matches = Partners(folder, kind), Matches()
    for scene in scenes:
        found = list(filter(is_image, partners.named_after(Item(scene, Reading()))))
        if scene.parent == folder:  # there "a.png" is another scene than "a.jpg"
            found = [path for path in found if image_stem(path) != image_stem(scene)]
        matches.append(found[0] if len(found) == 1 else None)
    return matches


def find_matches(scenes: Sequence[Path], kind: str) -> Matches:
    """The depth maps or truths in a folder of that name inside or beside the scenes', or in it."""
    home = scenes[0].parent
    inside, beside = (_subfolders(place, _FOLDERS[kind]) for place in (home, home.resolve().parent))
    for folder in (*inside, *beside, home):
        is_home = folder != home and folder.resolve() == home.resolve()
        if not is_home and any(matches := match_files(scenes, folder, kind)):
            return matches
    return [None] * len(scenes)


def matched_layer(scenes: Sequence[Path], matches: Matches, kind: str, **options: Any) -> LayerData:
    """A stack of depth maps or truths that lies on that of the scenes. Missing ones are 0."""
    found = [path for path in matches if path is not None]
    shape = _stack_shape(scenes)
    folder = found[0].parent
    matched = {"folder": str(folder), "files": [path and str(path) for path in matches]}
    name = folder.name if kind_of_folder(folder) else kind
    options |= {"name": name, "metadata": {MATCHED: matched}, "multiscale": False}
    if kind == TRUTH:
        return _padded(partial(_read_truth, scenes, matches), shape, np.int32), options, "labels"
    dtype = np.result_type(*{header(path).raw.data.dtype for path in found})
    data = _padded(partial(_read_depth, scenes, matches), shape, dtype)
    farthest = float(np.nanmax(np.asarray(read_raw(found[0]).data), initial=0))
    limits = (0, farthest if 0 < farthest < np.inf else 1)
    return data, options | {"rgb": False, "contrast_limits": limits}, "image"


def depth_of(scene: Path, path: Path) -> Array:
    """A scene's depth map, as the command would read it."""
    return np.asarray(open_picture(scene, depth=path).depth)


def _read_depth(scenes: Sequence[Path], matches: Matches, number: int) -> Array:
    if (path := matches[number]) is None:
        return np.zeros(header(scenes[number]).shape)
    return np.nan_to_num(depth_of(scenes[number], path), posinf=0)


def _read_truth(scenes: Sequence[Path], matches: Matches, number: int) -> Array:
    shape, path = header(scenes[number]).shape, matches[number]
    truth = np.zeros(shape, np.int32) if path is None else read_truths(path)[0]
    if truth.shape != shape:
        raise ValueError(f"the truth {path} has shape {truth.shape}, but its image has {shape}")
    return truth


def _subfolders(folder: Path, names: str) -> list[Path]:
    named = (path for path in folder.glob("*") if re.fullmatch(names, path.name.lower()))
    return sorted(path for path in named if path.is_dir() and list_images(path))
