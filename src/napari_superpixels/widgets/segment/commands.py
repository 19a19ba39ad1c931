"""Settings as text that does the same: a Python call, and a command line."""

import math
import os
import shlex
import subprocess
from typing import Any

from ...files.units import unit_symbol
from .plan import Plan
from .roles import ALPHA, CHANNEL, DEPTH, EACH, SPACE, TIME
from .settings import Settings


def python_call(settings: Settings) -> str:
    """A call for napari's console."""
    names = [layer.name for layer in settings.layers]
    size = "n_segments" if settings.diameter is None else "diameter"
    arguments: dict[str, Any] = {
        "method": settings.method,
        size: getattr(settings, size) if settings.seeds is None else None,
        "axes": settings.axes,
        "current_slice": settings.current_slice or None,
        "level": settings.level or None,
        "fourth_channel": settings.fourth_channel,
        **{name: layer.name for name, layer in settings.overlays().items()},
        "extras": settings.extras or None,
        "folder": settings.folder and str(settings.folder),
        **settings.options,
    }
    words = ["viewer", repr(names if len(names) > 1 else names[0])]
    words += [f"{name}={value!r}" for name, value in arguments.items() if value is not None]
    return f"from napari_superpixels import add_superpixels\nadd_superpixels({', '.join(words)})"


def command_line(settings: Settings, plan: Plan) -> tuple[str, list[str]]:
    """The command, and a sentence on each thing that must be done first or that it cannot say."""
    layout, image, notes = plan.layout, settings.layers[0], []
    if image.source.path and len(settings.layers) == 1 and not layout.level and not layout.fixed:
        words = [str(image.source.path)]
    else:
        words = ["IMAGE.tif"]
        notes.append("Save what is segmented as one file, IMAGE.tif.")
    words += ["-o", "superpixels", "-m", settings.method]
    if settings.seeds is None:
        words += ["-n", str(plan.count(math.prod(layout.spatial_shape)))]
        if settings.diameter is not None and "mask" in plan.pixel_arguments:
            notes.append("-n is for the whole image: scale it by the share that the mask covers.")

    spatial = iter("ZYX"[-len(layout.space) :])
    letters = {CHANNEL: "C", TIME: "T", EACH: "T"}
    roles = [role for axis, role in enumerate(layout.roles) if axis not in layout.fixed]
    axes = "".join(next(spatial) if role == SPACE else letters[role] for role in roles)
    if len(settings.layers) > 1 and not image.rgb and CHANNEL not in roles:
        axes = "C" + axes
    if axes.count("T") > 1:
        raise ValueError("The command takes one axis of frames, and this layer has more.")
    if layout.each:
        notes.append("The command keeps ids from frame to frame; for none, save a file a frame.")
    words += ["--axes", axes] if len(axes) > 2 else []
    words += ["--spacing", ",".join(f"{size:.10g}" for size in layout.spacing)]
    words += ["--unit", unit] if (unit := unit_symbol(layout.unit)) else []

    if plan.fourth == DEPTH:
        words[0] = "COLOUR.tif"
        words += ["--depth", "DEPTH.tif"]
        notes.append("Save the colour and the fourth channel apart, as COLOUR.tif and DEPTH.tif.")
    elif plan.fourth == ALPHA:
        notes.append("If any pixels are transparent, save the image as RGB and add a --mask.")
    for name, layer in settings.overlays().items():
        path = layer.source.path or f"{name.upper()}.{'csv' if name == 'seeds' else 'tif'}"
        words += [f"--{name}", str(path)]
        if not layer.source.path:
            notes.append(f"Save {layer.name} as {path}.")
    for name, value in plan.options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif name not in ("spacing", "channel_axis"):
            words += [
                f"--{flag}",
                ",".join(map(str, value if isinstance(value, list) else [value])),
            ]
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(["superpixels", "segment", *words]), notes
