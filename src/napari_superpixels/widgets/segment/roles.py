"""A first reading of a layer: what each of its axes is, and what a fourth channel holds."""

import warnings
from typing import Any

import numpy as np
from napari.layers import Image

from ... import files
from ...core.image.axes import MAX_AUTO_CHANNELS
from ..common import full_resolution

SPACE, CHANNEL, TIME, EACH = ROLES = ("space", "channel", "time", "each")
ALPHA, DEPTH, _ = FOURTH_CHANNELS = ("alpha", "depth", CHANNEL)

_NAMES = {
    **dict.fromkeys(("x", "y", "z", "plane", "slice", "row", "col", "column"), SPACE),
    **dict.fromkeys(("c", "ch", "channel", "channels", "band", "bands", "wavelength"), CHANNEL),
    **dict.fromkeys(("t", "time", "frame", "frames"), TIME),
    **dict.fromkeys(("p", "position", "sample", "scene", "well"), EACH),
}
_SAMPLE_SIDE = 512


def source_file(layer: Image) -> files.ImageFile | None:
    """The TIFF or OME-Zarr that a layer came from, whose axes and pixel size napari drops."""
    path = str(layer.source.path or "").rstrip("/\\")
    if not path.lower().endswith((".tif", ".tiff", ".zarr")) or "://" in path:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return files.read_image(path, lazy=True)
    except (ValueError, OSError):  # it has gone, or says nothing about its axes
        return None


def file_axes(layer: Image, file: files.ImageFile | None) -> str | None:
    """The file's letter for each axis of the layer, if the layer is that file or one channel."""
    if file is None:
        return None
    shape = tuple(layer.level_shapes[0][: layer.ndim])
    lengths = dict(zip(file.axes, file.data.shape, strict=True))
    readings = (file.axes, file.label_axes)
    return next((x for x in readings if tuple(lengths[axis] for axis in x) == shape), None)


def guess_roles(layer: Image, *, has_depth: bool = False) -> tuple[str, ...]:
    """A role for each axis: by its name, else by the file, its unit, its length and its place."""
    shape = tuple(full_resolution(layer).shape[: layer.ndim])
    if len(shape) == 2:
        return (SPACE, SPACE)
    roles = [_NAMES.get(str(name).lower()) for name in layer.axis_labels]
    roles = [
        TIME if u.is_compatible_with("s") else r for r, u in zip(roles, layer.units, strict=True)
    ]
    file = source_file(layer) if None in roles else None
    letters = file_axes(layer, file)
    # A file without a pixel size may call any stack Z.
    if file and letters and (file.spacing or "Z" not in letters or len(letters) > 3):
        roles = [role or _NAMES[x.lower()] for role, x in zip(roles, letters, strict=True)]

    unknown = [axis for axis, role in enumerate(roles) if role is None]
    short = [i for i in unknown if 1 < shape[i] <= MAX_AUTO_CHANNELS and i != len(shape) - 2]
    if short and not layer.rgb and CHANNEL not in roles:
        roles[short[-1]] = CHANNEL
    for axis in reversed([axis for axis in unknown if roles[axis] is None]):
        calibrated = layer.units[axis].is_compatible_with("m") or layer.scale[axis] != 1
        is_video = has_depth or (layer.rgb and not calibrated)
        if roles.count(SPACE) < 2:
            roles[axis] = SPACE
        elif shape[axis] == 1:
            roles[axis] = EACH
        elif roles.count(SPACE) < 3 and not is_video:
            roles[axis] = SPACE
        else:
            roles[axis] = EACH if TIME in roles else TIME
    return tuple(map(str, roles))


def channel_count(layer: Image, roles: tuple[str, ...]) -> int:
    """How many channels one layer holds."""
    shape = full_resolution(layer).shape
    return shape[-1] if layer.rgb else shape[roles.index(CHANNEL)] if CHANNEL in roles else 1


def guess_fourth_channel(layer: Image, roles: tuple[str, ...]) -> str | None:
    """What the last of a layer's four channels holds; None if it has another number."""
    if channel_count(layer, roles) != 4:
        return None
    sample = _sample(layer, roles)
    colour, fourth = sample[..., :3], sample[..., 3]
    top = 1 if colour.max() <= 1 else 255
    if colour.max() <= top < fourth.max() and fourth.min() >= 0 and np.ptp(fourth):
        return DEPTH  # beyond the range that the colours keep to
    if not layer.rgb:
        return CHANNEL
    shown = fourth[fourth != 0]
    if not shown.size or (shown == shown.max()).mean() > 0.5:
        return ALPHA
    smoothest = min(_roughness(colour[..., i]) for i in range(3))
    return DEPTH if fourth.min() >= 0 and _roughness(fourth) < smoothest / 2 else CHANNEL


def _sample(layer: Image, roles: tuple[str, ...]) -> Any:
    """The middle of the first plane, with channels last."""
    data = layer.data[-1] if layer.multiscale else layer.data
    plane = [axis for axis, role in enumerate(roles) if role == SPACE][-2:]
    index: list[Any] = [slice(None) if role == CHANNEL else slice(1) for role in roles]
    for axis in plane:
        start = max(data.shape[axis] - _SAMPLE_SIDE, 0) // 2
        index[axis] = slice(start, start + _SAMPLE_SIDE)
    sample = np.asarray(data[tuple(index)]).astype(float)
    sample = sample if layer.rgb else np.moveaxis(sample, roles.index(CHANNEL), -1)
    return np.nan_to_num(sample, posinf=0, neginf=0)


def _roughness(values: Any) -> float:
    """The usual step between neighbours, against the spread. Holes do not count."""
    values = values[values != 0]
    if values.size < 2 or not np.ptp(values):
        return 0
    return float(np.quantile(np.abs(np.diff(values)), 0.75) / values.std())
