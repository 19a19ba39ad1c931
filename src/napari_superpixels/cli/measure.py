"""``superpixels measure``: the batch of ``classify``, for objects from any tool."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags
from .flags import given, numbers


def measure(
    inputs: flags.Inputs,
    labels: Annotated[
        Path,
        Option(help="Numbered objects, as from Cellpose or StarDist: a folder matched by name."),
    ],
    output: flags.OutputFolder,
    expand: flags.Expand = None,
    count: Annotated[
        list[str] | None,
        Option(metavar="MODEL", help="Count this model's objects in each cell; give it for each."),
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
) -> None:
    """Measure the objects that any tool has found, and write tables and a report."""
    from ..classify.batch import measure_batch
    from .reporting import console, describe_objects, print_report

    reading = flags.make_reading(
        axes, spacing, unit, channels, pattern=pattern, fourth_channel=fourth_channel,
        pixel_size=pixel_size, tissue=tissue,
    )  # fmt: skip
    with console(describe_objects, None) as shown:
        report = measure_batch(
            inputs, labels, output, expand=expand, count=count, regions=regions, stains=stains,
            white=numbers(white, float, "--white"), keep=keep, positive=positive, by=by,
            truth=truth, geojson=geojson, rois=rois, suffix=(format or flags.Format.tif).suffix,
            overwrite=overwrite, resume=resume, reading=reading,
            maps=given(mask=mask, depth=depth), movie=movie, series=series,
            tile=numbers(tile, int, "--tile"), workers=workers, progress=shown.progress,
            say=shown.warn, tell=shown.tell,
        )  # fmt: skip
    print_report(report)
