"""``superpixels demo``: segment a sample, save the result and show it."""

import itertools
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the files. Nothing in it is replaced.")
    ] = Path("superpixels-demo"),
    show: Annotated[
        bool, Option(help="Open napari on the result, where napari and a display exist.")
    ] = True,
) -> None:
    """Segment a sample photograph, save the labels and their outlines, and open napari on them."""
    from .. import core, files, samples
    from ..core.options import N_SEGMENTS

    [(image, layer, _)] = samples.photograph()
    labels = core.imslic(image)
    labels_path, outlines_path = _unused_paths(output, layer["name"])
    options = {"method": "imslic", "n_segments": N_SEGMENTS.default}
    files.write_labels(labels_path, labels, options=options)
    files.write_outlines(outlines_path, image, labels)
    typer.echo(f"Made {labels.max()} superpixels of a sample photograph.")
    typer.echo(f"Labels:   {labels_path.resolve()}\nOutlines: {outlines_path.resolve()}")
    if not show:
        return
    if obstacle := _why_no_window():
        typer.echo(f"{obstacle} Open the outlines in any picture viewer.")
        return
    typer.echo("Opening napari. Close its window to finish.")
    # Qt aborts its process if it cannot open a window, so it gets a process of its own.
    window = [sys.executable, "-m", "napari_superpixels.widgets.segment.demo", str(labels_path)]
    if subprocess.run(window, check=False).returncode:
        typer.echo("napari could not open its window. Open the outlines in any picture viewer.")


def _unused_paths(folder: Path, name: str) -> tuple[Path, Path]:
    stems = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    pairs = ((folder / f"{stem}_labels.tif", folder / f"{stem}_outlines.png") for stem in stems)
    return next(pair for pair in pairs if not any(map(os.path.lexists, pair)))


def _why_no_window() -> str | None:
    if not find_spec("napari") or not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "napari or Qt is not installed (the extra [all] brings both)."
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return "There is no display for napari."
    return None
