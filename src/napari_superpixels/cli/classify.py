"""``superpixels classify``: flags to a batch."""

from functools import partial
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
    geojson: flags.GeoJson = False,
    rois: flags.Rois = False,
    format: flags.LabelFormat = None,
    overwrite: flags.Overwrite = False,
    resume: flags.Resume = False,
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
    tile: flags.Tile = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Apply a model to image files, and write classes, objects, pictures and tables."""
    from ..classify import load
    from ..classify.batch import classify_batch
    from .reporting import exit_if_any_failed, run_batch

    reading = flags.make_reading(
        axes, spacing, unit, fourth_channel=fourth_channel, pixel_size=pixel_size, tissue=tissue
    )
    taught = load(model)
    by_text = {str(value): value for value in taught.names} | {x: x for x in taught.names.values()}
    report = classify_batch(
        taught, inputs, output, objects=[by_text.get(x, x) for x in objects or ()], split=split,
        min_pixels=min_pixels, geojson=geojson, rois=rois,
        suffix=(format or flags.Format.tif).suffix, overwrite=overwrite, resume=resume,
        reading=reading, maps=given(mask=mask, depth=depth), movie=movie, series=series,
        tile=numbers(tile, int, "--tile"), on_cluster=bool(scheduler), workers=workers,
        runner=partial(run_batch, describe=_describe, workers=workers, scheduler=scheduler),
    )  # fmt: skip
    if report.tables:
        typer.echo(f"The tables are {report.tables[0]} and {report.tables[1]}")
    if report.warning:
        typer.echo(f"Warning: {report.warning}", err=True)
    exit_if_any_failed(report.outcomes)


def _describe(outcome: Any) -> str:
    counts = ", ".join(f"{name}: {count:,}" for name, count in outcome.result.counts.items())
    return counts or f"already done in {outcome.item.labels}"
