"""A request as text that does the same: a Python call, and a command line."""

import os
import shlex
import subprocess
from typing import Any

from ...files import list_images
from ...pipeline import Picture
from ...pipeline.picture.opening import open_picture
from ...pipeline.picture.reading import Reading
from ..layers.sources import all_channels, part_of_file
from .request import RESULTS_FOLDER, Request


def python_call(request: Request) -> str:
    """A call for napari's console."""
    choice, recipe = request.choice, request.recipe
    names = [layer.name for layer in choice.layers]
    arguments: dict[str, Any] = {
        "method": recipe.method,
        **_size(request),
        "axes": choice.axes,
        "current_slice": choice.current_slice or None,
        "level": choice.level or None,
        "tissue": request.tissue or None,
        "fourth_channel": choice.fourth_channel,
        **{name: layer.name for name, layer in choice.overlays().items()},
        "extras": request.extras or None,
        "folder": request.folder and str(request.folder),
        **recipe.options,
    }
    words = ["viewer", repr(names if len(names) > 1 else names[0])]
    words += [f"{name}={value!r}" for name, value in arguments.items() if value is not None]
    return f"from napari_superpixels import add_superpixels\nadd_superpixels({', '.join(words)})"


def command_line(request: Request) -> tuple[str, list[str]]:
    """The command, and a sentence on each layer that must be saved first."""
    choice, picture, layout, notes = request.choice, request.picture, request.layout, []
    if layout.letters.count("P") + layout.letters.count("T") - len(layout.fixed) > 1:
        raise ValueError("The command takes one axis of frames, and this layer has more.")
    letters = "".join(x for i, x in enumerate(layout.letters) if i not in layout.fixed)
    letters = letters.replace("P", "T") + "C" * choice.layers[0].rgb
    flags: dict[str, Any] = {"method": request.recipe.method, **_size(request)}
    part, paths = part_of_file(choice.layers[0]), picture.inputs["source"].paths
    is_whole = len(choice.layers) == 1 and not (part and part.is_one_of_several)
    is_whole = is_whole or all_channels(choice.layers) is not None
    if part and paths and is_whole and not layout.fixed:
        in_folder = len(paths) > 1 and list(paths) == list_images(paths[0].parent)
        sources = [str(path) for path in ([paths[0].parent] if in_folder else paths)]
        named = dict(zip(part.axes, letters, strict=False))
        letters = "".join(named.get(axis, "C") for axis in range(part.file.data.ndim))
        flags["movie"] = len(paths) > 1 or None
        flags["series"] = part.file.series_names[part.file.series] or None
        as_it_is = _as_the_command_reads(paths, part.file.series, choice.depth is not None)
    else:
        letters = "C" * (len(choice.layers) > 1 and "C" not in letters) + letters
        sources, as_it_is = ["IMAGE.tif"], None
        notes.append("Save what is segmented as one file, IMAGE.tif.")
    if len(letters) > 2 and (
        as_it_is is None
        or as_it_is.pixels.shape[-1] != len(picture.channel_names)
        or as_it_is.axes != picture.axes.replace("P", "T")
    ):
        flags["axes"] = letters
    zoom = picture.zoom or (1,) * len(picture.axes)
    full = picture.spacing and [
        float(f"{a / b:.10g}") for a, b in zip(picture.spacing, zoom, strict=False)
    ]
    own = as_it_is and as_it_is.spacing and [float(f"{size:.10g}") for size in as_it_is.spacing]
    if full and (full != (own or [1] * len(full)) or picture.unit != (as_it_is and as_it_is.unit)):
        flags |= {"spacing": full, "unit": picture.unit}
    flags |= {
        "pixel_size": picture.zoom and picture.spacing and picture.spacing[-1],
        "per_frame": ("P" in picture.axes and picture.frame_count > 1) or None,
        "tissue": request.tissue or None,
        "fourth_channel": choice.fourth_channel,
        **request.recipe.options,
    }
    for name, layer in choice.overlays().items():
        flags[name] = layer.source.path or f"{name.upper()}.{'csv' if name == 'seeds' else 'tif'}"
        notes += [] if layer.source.path else [f"Save {layer.name} as {flags[name]}."]
    words = ["superpixels", "segment", *sources, "-o", RESULTS_FOLDER]
    for name, value in flags.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            words += [
                f"--{flag}",
                ",".join(map(str, value)) if isinstance(value, list) else str(value),
            ]
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words), notes


def _size(request: Request) -> dict[str, Any]:
    name = "n_segments" if request.recipe.diameter is None else "diameter"
    return {name: getattr(request.recipe, name)} if request.choice.seeds is None else {}


def _as_the_command_reads(paths: Any, series: int, has_depth: bool) -> Picture | None:
    try:
        picture = open_picture(paths if len(paths) > 1 else paths[0], Reading(), series=series)
    except ValueError:  # its axes must be given
        return None
    return None if has_depth and len(picture.axes) > 2 else picture
