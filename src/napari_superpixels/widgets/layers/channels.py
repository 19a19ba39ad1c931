"""Layers as channels: of one file, or of a field that has a file for each."""

import re
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer

from ...files import image_stem
from ...files.axes import guess_axes, is_colour
from ...files.formats import image_suffix, natural_order
from ...files.lazy import as_dask
from ...files.raw import RawImage
from ...pipeline.picture.fields import CHANNEL, FieldOfView, Pattern
from ...pipeline.picture.instruments import suggest_pattern
from ...pipeline.picture.opening import find_field
from .metadata import FILE
from .sources import part_of_file, provenance, raw_image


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
    try:
        paths = [
            path
            for path in folder.iterdir()
            if image_suffix(path) and not path.name.startswith(".")
        ]
    except PermissionError:
        return None
    return suggest_pattern(
        [path for path in sorted(paths) if like in (None, _without_numbers(path))]
    )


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
    each_level = zip(*([raw.data, *raw.levels] for raw in raws), strict=False)
    data, *levels = (np.stack(list(map(as_dask, level)), axis=-1) for level in each_level)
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
    """A layer's name if the user chose it, less the number that napari adds to one in use."""
    name, file = re.sub(r" \[\d+\]$", "", layer.name), provenance(layer).name
    first_names = (
        layer.metadata.get(FILE, {}).get("name"),
        image_stem(file),
        Path(file).stem,
        file,
    )
    return None if name in first_names else name
