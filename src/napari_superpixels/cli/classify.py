"""``superpixels classify``: flags to a batch."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from . import flags
from .flags import given, numbers


def classify(
    model: Annotated[Path, Argument(help="A model, from train or from napari.")],
    inputs: flags.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="A folder.")],
    objects: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="Count this class; give it once for each.  [default: all but the background]",
        ),
    ] = None,
    split: Annotated[bool, Option(help="Separate objects that touch.")] = True,
    min_pixels: Annotated[
        int | None, Option(help="Leave out smaller objects. By default the model says.")
    ] = None,
    expand: Annotated[
        float | None, Option(help="A cytoplasm this far round each object, in the image's unit.")
    ] = None,
    body: Annotated[
        str | None, Option(metavar="CLASS", help="In place of --expand: cells fill this class.")
    ] = None,
    count: Annotated[
        list[str] | None,
        Option(metavar="CLASS_OR_MODEL", help="Count these in each cell; give it once for each."),
    ] = None,
    regions: Annotated[
        Path | None,
        Option(help="Named regions: shapes or labels, in a file or a folder by name; or a model."),
    ] = None,
    stains: Annotated[
        str | None, Option(metavar="hdab|he", help="Also measure these stains' optical density.")
    ] = None,
    positive: Annotated[
        str | None, Option(help='What makes a cell positive, such as "ratio_protein > 1.2".')
    ] = None,
    by: Annotated[
        str | None, Option(metavar="FIELD", help="What groups.csv sums over.  [default: well]")
    ] = None,
    truth: Annotated[
        Path | None, Option(help="True objects to score against: a folder matched by name.")
    ] = None,
    geojson: flags.GeoJson = False,
    rois: flags.Rois = False,
    format: flags.LabelFormat = None,
    overwrite: flags.Overwrite = False,
    resume: flags.Resume = False,
    pattern: flags.FilePattern = None,
    channels: flags.Channels = None,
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
    tile: flags.TileSize = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Apply a model to image files, and write labels, tables and a report."""
    from ..classify import load
    from ..classify.batch import classify_batch
    from ..classify.batch.report import scores_text
    from .reporting import console, exit_if_any_failed

    reading = flags.make_reading(
        axes, spacing, unit, channels, pattern=pattern, fourth_channel=fourth_channel,
        pixel_size=pixel_size, tissue=tissue,
    )  # fmt: skip
    taught = load(model)
    by_text = {str(value): value for value in taught.names} | {x: x for x in taught.names.values()}
    with console(_describe, scheduler) as shown:
        report = classify_batch(
            taught, inputs, output, objects=[by_text.get(x, x) for x in objects or ()], split=split,
            min_pixels=min_pixels, expand=expand, body=body, count=count, regions=regions,
            stains=stains, positive=positive, by=by, truth=truth, geojson=geojson, rois=rois,
            suffix=(format or flags.Format.tif).suffix, overwrite=overwrite, resume=resume,
            reading=reading, maps=given(mask=mask, depth=depth), movie=movie, series=series,
            tile=numbers(tile, int, "--tile"), on_cluster=bool(scheduler), workers=workers,
            progress=shown.progress, say=shown.warn, tell=shown.tell,
        )  # fmt: skip
    if report.tables:
        typer.echo(f"The tables are {', '.join(map(str, report.tables))}")
    if report.pages:
        typer.echo(f"Look at {' and '.join(map(str, reversed(report.pages)))}")
    if report.scores:
        typer.echo(f"On the images that did not teach the model, {scores_text(report.scores)}")
    if doubtful := sum(bool(x.result and x.result.warning) for x in report.outcomes):
        typer.echo(f"Warning: {doubtful} of {len(report.outcomes)} images are doubtful", err=True)
    if report.warning:
        typer.echo(f"Warning: {report.warning}", err=True)
    exit_if_any_failed(report.outcomes)


def _describe(done: Any) -> str:
    return done.numbers() + f" (specks left out: {done.specks:,})" * bool(done.specks)
