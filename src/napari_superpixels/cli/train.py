"""``superpixels train``: images and scribble files to a model's file."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..core import METHODS
from . import flags
from .flags import given


def train(
    inputs: flags.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The model, such as nuclei.spmodel.")],
    scribbles: Annotated[
        Path | None,
        Option(help="A file, or a folder matched by name. By default, the images' own folder."),
    ] = None,
    names: Annotated[
        str | None,
        Option(
            help="Names for classes 1, 2 and so on: nucleus,background. Or 255=cell,#ff0000=fat."
        ),
    ] = None,
    model: Annotated[Path | None, Option(help="Teach this model further.")] = None,
    method: Annotated[
        str | None, Option("--method", "-m", metavar="|".join(METHODS), help="How to make regions.")
    ] = None,
    region_size: Annotated[
        float | None, Option(help="A region's side, in the image's unit. By default it is chosen.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier model.")] = False,
    axes: flags.Axes = None,
    spacing: flags.Spacing = None,
    unit: flags.Unit = None,
    series: flags.Series = None,
    movie: flags.Movie = False,
    pixel_size: flags.PixelSize = None,
    tissue: flags.Tissue = None,
    mask: flags.Mask = None,
    depth: flags.Depth = None,
    fourth_channel: flags.FourthChannel = None,
    workers: flags.Workers = None,
) -> None:
    """Teach a model from images and scribbles, for classify."""
    from ..classify import is_model, load
    from ..classify.teaching import train_on_files

    if output.exists() and not is_model(output):
        raise FileExistsError(f"{output} exists and is no model; choose another name")
    if output.exists() and not overwrite:
        raise FileExistsError(f"{output} exists; pass --overwrite to replace it")
    reading = flags.make_reading(
        axes, spacing, unit, fourth_channel=fourth_channel, pixel_size=pixel_size, tissue=tissue
    )
    earlier = None if model is None else load(model)
    taught = train_on_files(
        inputs, scribbles, names=_names(names), model=earlier, reading=reading,
        maps=given(mask=mask, depth=depth), movie=movie, series=series, say=typer.echo,
        method=method, region_size=region_size, workers=workers,
    )  # fmt: skip
    taught.save(output, overwrite=overwrite)
    typer.echo(f"Wrote {output}, with these classes:")
    for value in taught.classes:
        role = "the background" if value == taught.background else "counted as objects"
        typer.echo(f"  {value}: {taught.names[value]} ({role})")


def _names(text: str | None) -> dict[str, str]:
    names = {}
    for number, entry in enumerate(text.split(",") if text else (), 1):
        key, _, name = (part.strip() for part in entry.rpartition("="))
        if not name or (key or str(number)) in names:
            raise ValueError(f"--names must be like nucleus,background or 1=cell,2=fat: {text!r}")
        names[key or str(number)] = name
    return names
