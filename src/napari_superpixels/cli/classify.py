"""``superpixels classify``: flags to a batch."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import flags
from .flags import given, numbers


def classify(
    model: Annotated[Path, Argument(help="A model, from train or from napari.")],
    inputs: flags.Inputs,
    output: flags.OutputFolder,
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
    expand: flags.Expand = None,
    body: Annotated[
        str | None, Option(metavar="CLASS", help="In place of --expand: cells fill this class.")
    ] = None,
    count: Annotated[
        list[str] | None,
        Option(metavar="CLASS_OR_MODEL", help="Count these in each cell; give it once for each."),
    ] = None,
    regions: flags.Regions = None,
    stains: flags.Stains = None,
    white: flags.White = None,
    keep: flags.Keep = None,
    positive: flags.Positive = None,
    by: flags.By = None,
    truth: flags.Truth = None,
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
    from .reporting import console, describe_objects, print_report

    reading = flags.make_reading(
        axes, spacing, unit, channels, pattern=pattern, fourth_channel=fourth_channel,
        pixel_size=pixel_size, tissue=tissue,
    )  # fmt: skip
    taught = load(model)
    by_text = {str(value): value for value in taught.names} | {x: x for x in taught.names.values()}
    with console(describe_objects, scheduler) as shown:
        report = classify_batch(
            taught, inputs, output, objects=[by_text.get(x, x) for x in objects or ()], split=split,
            min_pixels=min_pixels, expand=expand, body=body, count=count, regions=regions,
            stains=stains, white=numbers(white, float, "--white"), keep=keep, positive=positive,
            by=by, truth=truth, geojson=geojson, rois=rois,
            suffix=(format or flags.Format.tif).suffix, overwrite=overwrite, resume=resume,
            reading=reading, maps=given(mask=mask, depth=depth), movie=movie, series=series,
            tile=numbers(tile, int, "--tile"), on_cluster=bool(scheduler), workers=workers,
            progress=shown.progress, say=shown.warn, tell=shown.tell,
        )  # fmt: skip
    print_report(report)
