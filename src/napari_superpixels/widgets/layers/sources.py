"""What a layer's file says where napari dropped it, and of which image it is a channel."""

import re
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer

from ...files import image_stem, is_image, list_images, read_raw
from ...files.axes import LETTER_OF_NAME, POSITION, guess_axes, is_colour
from ...files.formats import image_suffix, natural_order
from ...files.formats.reading import looked_up
from ...files.lazy import as_dask
from ...files.raw import UNKNOWN, RawImage, distinct_names
from ...pipeline.picture import Provenance, sliceable
from ...pipeline.picture.fields import CHANNEL, FieldOfView, Pattern
from ...pipeline.picture.instruments import suggest_pattern
from ...pipeline.picture.opening import find_field
from .geometry import conversion, full_resolution, pixel_size
from .metadata import AXES, FILE, TRUE_SIZE
from .scenes import open_stack

_AXIS_LETTERS = LETTER_OF_NAME | dict.fromkeys(
    ["p", "position", "sample", "scene", "well"], POSITION
)
_MOST_CHANNELS = 16  # slices, which the user may have split as channels
_WINDOW = 64  # pixels a side, by which a layer is recognised in its file


class FilePart(NamedTuple):
    """A layer as a part of its file."""

    file: RawImage
    axes: tuple[int, ...]  # the file's, for each axis of `data`
    channel: int | None  # if the layer is just one of them
    data: Any  # the layer's, or the true values where napari shows them as they are stored
    provenance: Provenance

    @property
    def channel_axis(self) -> int:
        """The file's axis that the layer lacks."""
        return min(set(range(self.file.data.ndim)) - set(self.axes))

    @property
    def as_opened(self) -> RawImage:
        """The file as `open_picture` takes it, to which several files are a movie."""
        is_stack = len(self.provenance.paths) > 1 and self.file.axes[0] in UNKNOWN + POSITION
        return replace(self.file, axes="T" + self.file.axes[1:]) if is_stack else self.file

    @property
    def is_one_of_several(self) -> bool:
        return self.channel is not None and self.file.data.shape[self.channel_axis] > 1

    @property
    def channel_name(self) -> str:
        assert self.channel is not None
        count = self.file.data.shape[self.channel_axis]
        return distinct_names(self.file.channel_names, count)[self.channel]


_parts = weakref.WeakKeyDictionary[Layer, tuple[Any, Any, FilePart | None]]()


def raw_image(layer: Layer) -> RawImage:
    """A layer's pixels and all that is known of them. Colours are a last axis beyond its own."""
    part = part_of_file(layer)
    levels = list(layer.data) if getattr(layer, "multiscale", False) else [layer.data]
    raw = RawImage(levels[0], levels=levels[1:], rgb=getattr(layer, "rgb", False))
    named = layer.metadata.get(AXES, "")
    if len(named) != layer.ndim:
        pairs = zip(layer.axis_labels, layer.units, strict=True)
        named = "".join(_letter(str(name), unit) for name, unit in pairs)
    if part is not None:
        file = part.file
        stated = [file.axes[i : i + 1] or UNKNOWN for i in part.axes]
        both = zip(named, stated, strict=False)
        named = "".join(in_file if in_layer == UNKNOWN else in_layer for in_layer, in_file in both)
        raw = replace(raw, data=part.data, nodata=file.nodata, mask=file.mask, path=file.path)
        if part.channel is None:
            raw = replace(raw, rgb=file.rgb, alpha=file.alpha, channel_names=file.channel_names)
        if part.axes == tuple(range(file.data.ndim)):
            raw.palette, raw.samples = file.palette, file.samples
            if part.data is not levels[0] or not raw.levels:
                raw.levels = file.levels
    raw.axes = named.ljust(raw.data.ndim, "C")
    raw.lengths, raw.origins = _geometry(layer, part)
    return raw


def provenance(layer: Layer) -> Provenance:
    """The layer's file, or else its name."""
    part = part_of_file(layer)
    return Provenance(layer.name) if part is None else part.provenance


def file_of(layer: Layer) -> tuple[RawImage, Provenance] | None:
    """The file, or the folder of frames, that a layer or the image under a result came from."""
    noted = layer.metadata.get(FILE, {})
    path = noted.get("path") or layer.source.path
    if not path or "://" in str(path) or not (noted or layer.source.reader_plugin == "napari"):
        return None
    try:
        stamp = Path(path).stat()
        frames = tuple(map(Path, noted.get("frames", ())))
        stack, series = tuple(noted.get("stack", {}).items()), noted.get("series", 0)
        return _open(Path(path), frames, stack, series, stamp.st_mtime_ns, stamp.st_size)
    except (ValueError, OSError):  # it has gone, or is of a kind that only napari reads
        return None


def part_of_file(layer: Layer) -> FilePart | None:
    """Where a layer's pixels lie in its file, unless their shape has changed since."""
    found, noted = file_of(layer), layer.metadata.get(FILE)
    if found is None or (noted is not None and "axes" not in noted):
        return None
    data, known = full_resolution(layer), _parts.get(layer)
    if known is None or known[0] is not data or known[1] is not found:
        known = _parts[layer] = data, found, _find_part(layer, data, *found)  # it decodes pixels
    return known[2]


def _find_part(layer: Layer, data: Any, file: RawImage, origin: Provenance) -> FilePart | None:
    shape, noted = tuple(data.shape), layer.metadata.get(FILE)
    if noted is not None:
        fits = shape == tuple(file.data.shape[axis] for axis in noted["axes"])
        return (
            FilePart(file, tuple(noted["axes"]), noted["channel"], data, origin) if fits else None
        )
    forms = [file.data, file.samples]
    if file.palette is not None and not file.rgb:  # napari shows a PNG's ramp as its colours
        forms.append(looked_up(file.samples, file.palette[:, :3]))
    ways = [(form, *way) for form in forms for way in _arrangements(file, form, shape)]
    for stored, axes, lacking in ways:
        channels = [None] if lacking is None else range(stored.shape[lacking])
        if same := [number for number in channels if _shows(data, stored, axes, lacking, number)]:
            channel = _likeliest_channel(layer, same)
            if stored is not file.data:
                data = sliceable(file.data)
                axes = tuple(range(data.ndim)) if lacking is None else axes
                data = data if lacking is None else data[(slice(None),) * lacking + (channel,)]
            return FilePart(file, axes, channel, data, origin)
    if ways and ways[0][0] is file.data and ways[0][2] is None:  # the user has changed the values
        changed = replace(file, levels=[], samples=None, palette=None)
        return FilePart(changed, ways[0][1], None, data, Provenance(origin.name))
    if shape[:-2] != file.data.shape[:-2] and shape[1:] == tuple(file.data.shape):
        stack = replace(file, data=data, axes=UNKNOWN + file.axes.ljust(len(shape) - 1, UNKNOWN))
        stack.lengths = {axis + 1: length for axis, length in file.lengths.items()}
        stack.levels, stack.origins, stack.samples = [], {}, None  # opened as a stack
        folder = Provenance(origin.paths[0].resolve().parent.name)
        return FilePart(stack, tuple(range(len(shape))), None, data, folder)
    return None


@lru_cache(maxsize=256)
def _open(
    path: Path, frames: tuple[Path, ...], stack: tuple[Any, ...], series: int, *stamp: int
) -> tuple[RawImage, Provenance]:
    if not frames and (is_image(path) or not path.is_dir()):
        return read_raw(path, series=series, lazy=True), Provenance(path.name, (path,))
    frames = frames or tuple(list_images(path))
    return open_stack(frames, dict(stack)), Provenance(frames[0].resolve().parent.name, frames)


def _arrangements(
    file: RawImage, stored: Any, shape: tuple[int, ...]
) -> list[tuple[tuple[int, ...], int | None]]:
    """The ways to this shape: as stored, with colours as planes, or without an axis of channels."""
    every = tuple(range(0 if stored is None else stored.ndim))
    ways: list[tuple[tuple[int, ...], int | None]] = [(every, None)]
    if file.rgb and stored is file.data:
        ways += [((*every[:i], every[-1], *every[i:-1]), None) for i in every[:-2]]
    letters = guess_axes(file).axes[: len(every)]
    for axis in sorted(every[: len(letters)], key=lambda axis: letters[axis] != "C"):
        if letters[axis] == "C" or (
            letters[axis] not in "YX" and stored.shape[axis] <= _MOST_CHANNELS
        ):
            ways.append((every[:axis] + every[axis + 1 :], axis))
    return [way for way in ways if tuple(stored.shape[axis] for axis in way[0]) == shape]


def _shows(
    data: Any, stored: Any, axes: tuple[int, ...], lacking: int | None, channel: Any
) -> bool:
    """Whether the middle of a layer has the stored values."""
    wide = sorted(axes, key=lambda axis: stored.shape[axis])[-2:]
    window = [
        slice(n // 2, n // 2 + (_WINDOW if i in wide else 1)) for i, n in enumerate(stored.shape)
    ]
    if lacking is not None:
        window[lacking] = slice(channel, channel + 1)
    order = axes if lacking is None else (*axes, lacking)
    theirs = np.asarray(stored[tuple(window)]).transpose(order)
    ours = np.asarray(data[tuple(window[axis] for axis in axes)])
    return np.array_equal(ours.ravel(), theirs.ravel(), equal_nan=True)


def _likeliest_channel(layer: Layer, channels: Sequence[int | None]) -> int | None:
    """Of channels that look alike, the one that napari's numbering of the layers suggests."""
    number = layer.name.rpartition(" [")[2].removesuffix("]")
    return int(number) if number.isdigit() and int(number) in channels else channels[0]


def _letter(name: str, unit: Any) -> str:
    return "T" if unit.is_compatible_with("s") else _AXIS_LETTERS.get(name.lower(), UNKNOWN)


def _geometry(layer: Layer, part: FilePart | None) -> tuple[dict[int, Any], dict[int, float]]:
    """Lengths and origins by axis: the layer's own, unless it has none and its file has."""
    sizes, unit = pixel_size(layer)
    in_pixels = [str(axis_unit) == "pixel" for axis_unit in layer.units]
    noted = layer.metadata.get(TRUE_SIZE)
    if all(in_pixels) and noted and np.array_equal(noted["scale"], layer.scale):
        return dict(noted["lengths"]), dict(noted["origins"])
    if all(in_pixels) and part is not None and np.allclose(sizes, 1, rtol=1e-9, atol=0):
        file, pairs = part.file, list(enumerate(part.axes))
        return (
            {i: file.lengths[axis] for i, axis in pairs if axis in file.lengths},
            {i: file.origins[axis] for i, axis in pairs if axis in file.origins},
        )
    lengths, origins, start = {}, {}, layer.data_to_world((0,) * layer.ndim)
    for axis, axis_unit in enumerate(layer.units):
        if axis_unit.is_compatible_with("s"):
            lengths[axis] = (float(layer.scale[axis]), str(axis_unit))
        elif not in_pixels[axis] or sizes[axis] != 1 or axis >= layer.ndim - 2:
            lengths[axis] = (sizes[axis], unit)
            origins[axis] = float(start[axis] * conversion(axis_unit, unit))
    return lengths, origins


class Membership(NamedTuple):
    """The image of which a layer is one channel."""

    image: Hashable
    rank: Any  # sorts the channels
    pattern: str | None = None  # if each channel has a file


_memberships = weakref.WeakKeyDictionary[Layer, tuple[Any, Membership | None]]()


def membership(layer: Layer) -> Membership | None:
    """The file or field of which a layer is a channel, or None. It is cached until new data."""
    if layer not in _memberships or _memberships[layer][0] is not layer.data:
        _memberships[layer] = layer.data, _find_membership(layer)
    return _memberships[layer][1]


def _find_membership(layer: Layer) -> Membership | None:
    if (part := part_of_file(layer)) is None:
        return None
    file, paths = part.as_opened, part.provenance.paths
    if part.is_one_of_several:
        return Membership((paths, file.series), part.channel)
    if not paths or not is_one_stain(file):
        return None
    pattern = layer.metadata.get(FILE, {}).get("pattern") or pattern_beside(paths[0])
    matches = [Pattern(pattern).match(path) or {} for path in paths] if pattern else []
    channels = {values.pop(CHANNEL, None) for values in matches}
    if len(channels) != 1 or None in channels:
        return None
    values = tuple(tuple(fields.values()) for fields in matches)
    image = (paths[0].resolve().parent, pattern, values, file.series)
    return Membership(image, natural_order(Path(paths[0].name)), pattern)


def is_one_stain(file: RawImage) -> bool:
    """Whether a file can be a channel of a field: it has one, perhaps in a false colour."""
    axes = guess_axes(file).axes
    return "C" not in axes or file.data.shape[axes.index("C")] == 1 or is_colour(file, axes)


def pattern_of(layer: Layer) -> str | None:
    """The pattern by which a layer's file is a channel of a field."""
    member = membership(layer)
    return member.pattern if member else None


def pattern_beside(path: Path) -> str | None:
    """The pattern of a file whose name differs plainly by channel from others in its folder.

    It is that of the whole folder where there is one, so that it fits the other wells too.
    """
    changed = path.parent.stat().st_mtime_ns
    for like in (None, _without_numbers(path)):
        pattern = _folder_pattern(path.parent.resolve(), like, changed)
        if pattern and Pattern(pattern).match(path):
            return pattern
    return None


@lru_cache(maxsize=64)
def _folder_pattern(folder: Path, like: str | None, changed: int) -> str | None:
    """The pattern of the files that are `like` this. `changed` only keeps the cache fresh."""
    paths = sorted(filter(image_suffix, folder.glob("[!.]*")))
    return suggest_pattern([path for path in paths if like in (None, _without_numbers(path))])


def _without_numbers(path: Path) -> str:
    return re.sub(r"[A-P]?\d+", "0", path.name)  # nor the letter of a well


def in_field_order(layers: Sequence[Any]) -> list[Any] | None:
    """The layers in the order of their channels, if they are different channels of one field."""
    members = [membership(layer) for layer in layers if isinstance(layer, Layer)]
    found = [member for member in members if member is not None and member.pattern]
    is_one_image = len({member.image for member in found}) == 1
    are_distinct = len({str(member.rank) for member in found}) == len(layers)
    if not (is_one_image and are_distinct and len(layers) > 1):
        return None
    return [layers[i] for i in sorted(range(len(layers)), key=lambda i: found[i].rank)]


def field_of(layers: Sequence[Layer]) -> FieldOfView | None:
    """The files of these layers by channel, if they are a field's, in their order."""
    if in_field_order(layers) != list(layers):
        return None
    paths = [path for layer in layers for path in provenance(layer).paths]
    return find_field(paths, pattern_of(layers[0]), is_lone=False)


def all_channels(layers: Sequence[Layer]) -> RawImage | None:
    """The layers as one image again, if they are the channels of one file, in their order."""
    parts = [part for layer in layers if (part := part_of_file(layer)) is not None]
    if len(layers) < 2 or [part.channel for part in parts] != list(range(len(layers))):
        return None
    file, raws = parts[0].file, [raw_image(layer) for layer in layers]
    if file.data.shape[parts[0].channel_axis] != len(layers) or len({raw.path for raw in raws}) > 1:
        return None
    by_level = zip(*([raw.data, *raw.levels] for raw in raws), strict=False)
    data, *levels = (np.stack(list(map(as_dask, level)), axis=-1) for level in by_level)
    letters = "".join("C" if i == parts[0].channel_axis else "?" for i in range(file.data.ndim))
    return replace(
        raws[0],
        data=data,
        levels=levels,
        axes=raws[0].axes + "C",
        rgb=is_colour(file, letters),
        alpha=file.alpha,
        channel_names=file.channel_names,
    )


def given_name(layer: Layer) -> str | None:
    """A layer's name if the user chose it."""
    name, file = bare_name(layer), provenance(layer).name
    from_our_reader = layer.metadata.get(FILE, {}).get("name")
    return None if name in (from_our_reader, image_stem(file), Path(file).stem, file) else name


def bare_name(layer: Layer) -> str:
    """A layer's name without the number that napari adds to one in use."""
    return re.sub(r" \[\d+\]$", "", layer.name)
