"""``superpixels train``: images and scribble files to a model's file."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..core import METHODS
from . import flags
from .flags import Options, reading_flags, with_groups


@with_groups(images=reading_flags)
def train(
    inputs: flags.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The model, such as nuclei.spmodel.")],
    scribbles: Annotated[
        Path | None,
        Option(help="A file, or a folder matched by name. By default, the images' own folder."),
    ] = None,
    outlines: Annotated[
        Path | None,
        Option(help="Numbered objects, as from Cellpose, QuPath or Fiji: a file, or a folder."),
    ] = None,
    outlined: Annotated[
        bool | None,
        Option(
            "--all-outlined/--some-outlined",
            help="Whether all that has no outline is background. It is asked for if in doubt.",
        ),
    ] = None,
    use: Annotated[
        str | None, Option(help="The channels to learn from, such as dna.  [default: all]")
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
    *,
    images: Options,
    workers: flags.Workers = None,
) -> None:
    """Teach a model from images and their scribbles or outlines, for classify."""
    from ..classify import PartlyOutlined, load
    from ..classify.storing import check_model_output
    from ..classify.teaching import train_on_files

    check_model_output(output, overwrite)
    named = flags.names(names, "--names", "nucleus,background or 1=cell,2=fat")
    earlier = None if model is None else load(model)
    try:
        taught = train_on_files(
            inputs, scribbles, outlines, outlined=outlined, use=use and use.split(","), names=named,
            model=earlier, say=typer.echo, method=method, region_size=region_size, workers=workers,
            **images,
        )  # fmt: skip
    except PartlyOutlined as error:
        raise ValueError(f"{error}. The flags are --some-outlined and --all-outlined") from error
    taught.save(output, overwrite=overwrite)
    typer.echo(f"Wrote {output}, with these classes:")
    for value in taught.classes:
        role = "the background" if value == taught.background else "counted as objects"
        typer.echo(f"  {value}: {taught.names[value]} ({role})")
    typer.echo(taught.quality_text)
    if taught.notice:
        typer.echo(f"Warning: {taught.notice}", err=True)
