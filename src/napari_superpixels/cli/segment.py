"""``superpixels segment``: flags to a reading and a recipe."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..core import METHODS
from ..core.options import N_SEGMENTS, tuning_options
from . import flags
from .flags import given, numbers

if TYPE_CHECKING:
    from ..pipeline.batch.inputs import Item


def _with_tuning_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace `**tuning` with the methods' options, so that none is written down twice."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    owners = {name: tuning_options(method) for name, method in METHODS.items()}
    for option in dict.fromkeys(chain.from_iterable(owners.values())):
        names = [name for name, options in owners.items() if option in options]
        only = "" if len(names) == len(owners) else f"; {' and '.join(names)} only"
        flag = Option(
            help=f"{option.help}  [default: {option.default}{only}]",
            metavar="|".join(option.choices) or None,
            show_default=False,
        )
        hint: Any = Annotated[type(option.default) | None, flag]
        command.__annotations__[option.name] = hint
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(option.name, kind, default=None, annotation=hint))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


@_with_tuning_options
def segment(
    inputs: flags.Inputs,
    output: Annotated[
        Path,
        Option("--output", "-o", help="A folder or, for one image, a name such as a.tif."),
    ],
    n_segments: Annotated[
        int | None,
        Option("--n-segments", "-n", help=f"{N_SEGMENTS.help}  [default: {N_SEGMENTS.default}]"),
    ] = None,
    diameter: Annotated[
        float | None,
        Option("--diameter", "-d", help="In place of -n: a typical width, in the image's unit."),
    ] = None,
    method: Annotated[
        str, Option("--method", "-m", metavar="|".join(METHODS), help="How to segment.")
    ] = next(iter(METHODS)),
    outlines: Annotated[
        bool, Option("--outlines", help="Also write a picture of the borders on the image.")
    ] = False,
    table: Annotated[
        bool, Option("--table", help="Also write each region's size, shape and intensity as CSV.")
    ] = False,
    geojson: flags.GeoJson = False,
    rois: flags.Rois = False,
    fill_depth: Annotated[
        bool, Option("--fill-depth", help="Also write the depth with its holes filled, as TIFF.")
    ] = False,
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
    per_frame: Annotated[
        bool, Option("--per-frame", help="Segment each frame alone, with no lasting ids.")
    ] = False,
    pixel_size: flags.PixelSize = None,
    tissue: flags.Tissue = None,
    mask: flags.Mask = None,
    depth: flags.Depth = None,
    boundaries: Annotated[
        Path | None,
        Option(help="A boundary map, for adaptive. A file, or a folder matched by name."),
    ] = None,
    seeds: Annotated[
        Path | None, Option(help="Starting centres in place of -n: a CSV file of points.")
    ] = None,
    fourth_channel: flags.FourthChannel = None,
    convert2lab: flags.Convert2Lab = None,
    channel_weights: Annotated[
        str | None, Option(help="The weight of each channel, such as 1,0.5,0.")
    ] = None,
    flow: Annotated[bool, Option(help="Follow motion in a time series by optical flow.")] = True,
    workers: flags.Workers = None,
    tile: flags.TileSize = None,
    scheduler: flags.Scheduler = None,
    **tuning: Any,
) -> None:
    """Make superpixels of image files, and write the labels."""
    from ..files.seeds import read_seeds
    from ..pipeline import Recipe
    from ..pipeline.batch.inputs import find_items, pattern_advice
    from ..pipeline.batch.names import names_one_file, with_outputs
    from ..pipeline.batch.resuming import Policy
    from ..pipeline.batch.workers import Batch, work_through
    from ..pipeline.segmenting.job import EXTRAS, Segmenting
    from ..pipeline.tiles import Resources
    from .reporting import console, exit_if_any_failed

    if n_segments is not None and diameter is not None:
        raise ValueError("-n and --diameter both set the size: give one of them")
    suffix = (format or flags.Format.tif).suffix
    if format and names_one_file(output) and (format == "zarr") != (output.suffix == ".zarr"):
        raise ValueError(f"--format {format} contradicts --output {output}: leave it out")
    reading = flags.make_reading(
        axes, spacing, unit, channels, fourth_channel=fourth_channel, convert2lab=convert2lab,
        pattern=pattern, per_frame=per_frame, pixel_size=pixel_size, tissue=tissue,
    )  # fmt: skip
    weights = numbers(channel_weights, float, "--channel-weights")
    count = N_SEGMENTS.default if n_segments is None else n_segments
    options = given(**tuning, channel_weights=weights, workers=workers)
    recipe = Recipe(method, count, diameter, options, flow, numbers(tile, int, "--tile"))
    if boundaries is not None:
        recipe.check_takes("boundaries")
    points = None if seeds is None else read_seeds(seeds)
    asked = (table, outlines, geojson, rois, fill_depth)
    extras = [kind for kind, wanted in zip(EXTRAS, asked, strict=True) if wanted]
    job = Segmenting(recipe, extras, points)
    batch = Batch(job, Policy(overwrite, resume), Resources(workers, recipe.tile, bool(scheduler)))
    maps, outcomes = given(mask=mask, depth=depth, boundaries=boundaries), []
    with console(lambda done: f"wrote {', '.join(map(str, done.written))}", scheduler) as shown:
        items = find_items(inputs, reading, maps=maps, movie=movie, series=series, say=shown.warn)
        items = with_outputs(items, output, [f"labels{suffix}", *EXTRAS])
        if advice := pattern_advice(items):
            shown.warn(advice)
        if movie and _are_unrelated(items[0]):
            shown.warn(
                "these images show unrelated scenes, but --movie follows them as one. "
                "Without it, each is segmented alone, which is faster and more accurate"
            )
        for outcome in work_through(items, batch, shown.progress):
            outcomes.append(outcome)
            shown.tell(outcome, len(items))
    exit_if_any_failed(outcomes)


def _are_unrelated(item: "Item") -> bool:
    from ..pipeline.segmenting.scenes import are_unrelated

    with suppress(Exception):  # a file that cannot be read is reported when its turn comes
        picture = item.open()
        return picture.is_movie and are_unrelated(picture)
    return False
