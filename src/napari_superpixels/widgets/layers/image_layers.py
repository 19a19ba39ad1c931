"""An image of a file as layers: named channels, named axes, pixel size and place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...files import image_stem
from ...files.axes import guess_axes, is_colour
from ...files.raw import RawImage, distinct_names
from ...files.units import TIME_UNITS, UNITS
from ...pipeline.picture import Picture, sliceable
from ...pipeline.picture.reading import Reading, read_picture
from .metadata import FILE

LayerData = tuple[Any, dict[str, Any], str]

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
    options = {
        **file_placement(picture, shown),
        "rgb": is_rgb,
        "multiscale": bool(raw.levels),
        **style,
    }
    if not (sure and "?" not in raw.axes[:-2] and raw.axes):  # a guess stays one
        del options["axis_labels"]
    if is_rgb and picture.depth is not None:  # napari would take the depth for opacity
        top = 1 if raw.data.dtype.kind == "f" and np.nanmax(picture.pixels[:64]) <= 1 else 255
        options |= {"blending": "opaque", "contrast_limits": (0, top)}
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
