"""``superpixels segment``: flags to a reading and a recipe."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from inspect import Parameter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..core import METHODS
from ..core.options import N_SEGMENTS, tuning_options
from . import flags
from .flags import Options, batch_flags, given, numbers, reading_flags, with_groups

if TYPE_CHECKING:
    from ..pipeline.batch.inputs import Item


def _tuning_flags() -> Callable[..., Options]:
    """The group of the methods' options, made from their descriptions in the core."""
    options_of = {name: tuning_options(method) for name, method in METHODS.items()}
    parameters = []
    for option in dict.fromkeys(chain.from_iterable(options_of.values())):
        methods = [name for name, options in options_of.items() if option in options]
        only = "" if len(methods) == len(METHODS) else f"; {' and '.join(methods)} only"
        flag = Option(
            help=f"{option.help}  [default: {option.default}{only}]",
            metavar="|".join(option.choices) or None,
            show_default=False,
        )
        hint: Any = Annotated[type(option.default) | None, flag]
        parameters.append(
            Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        )
    return flags.set_flags(lambda **values: given(**values), parameters)


@with_groups(batch=batch_flags, images=reading_flags, tuning=_tuning_flags())
def segment(
    inputs: flags.Inputs,
    output: Annotated[
        Path,
        Option("--output", "-o", help="A folder or, for one image, a name such as a.tif."),
    ],
    *,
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
    fill_depth: Annotated[
        bool, Option("--fill-depth", help="Also write the depth with its holes filled, as TIFF.")
    ] = False,
    batch: Options,
    images: Options,
    per_frame: Annotated[
        bool, Option("--per-frame", help="Segment each frame alone, with no lasting ids.")
    ] = False,
    boundaries: Annotated[
        Path | None,
        Option(help="A boundary map, for adaptive. A file, or a folder matched by name."),
    ] = None,
    seeds: Annotated[
        Path | None, Option(help="Starting centres in place of -n: a CSV file of points.")
    ] = None,
    convert2lab: Annotated[
        bool | None, Option(help="Whether the channels are sRGB. By default the file says.")
    ] = None,
    channel_weights: Annotated[
        str | None, Option(help="The weight of each channel, such as 1,0.5,0.")
    ] = None,
    flow: Annotated[bool, Option(help="Follow motion in a time series by optical flow.")] = True,
    scheduler: flags.Scheduler = None,
    tuning: Options,
) -> None:
    """Make superpixels of image files, and write the labels."""
    from ..files.seeds import read_seeds
    from ..pipeline import Recipe
    from ..pipeline.batch.inputs import find_items, pattern_advice
    from ..pipeline.batch.names import names_one_file, with_outputs
    from ..pipeline.batch.resuming import Policy
    from ..pipeline.batch.workers import Batch, work_through
    from ..pipeline.segmenting.job import EXTRAS, SegmentJob
    from ..pipeline.tiles import Resources
    from .reporting import console, exit_if_any_failed

    if n_segments is not None and diameter is not None:
        raise ValueError("-n and --diameter both set the size: give one of them")
    suffix = batch.get("suffix", ".tif")
    is_other_format = suffix.endswith(".zarr") != (output.suffix == ".zarr")
    if "suffix" in batch and names_one_file(output) and is_other_format:
        raise ValueError(f"--format contradicts --output {output}: leave it out")
    images["reading"] = replace(images["reading"], convert2lab=convert2lab, per_frame=per_frame)
    images["maps"] |= given(boundaries=boundaries)

    workers, tile = batch.get("workers"), batch.get("tile")
    weights = numbers(channel_weights, float, "--channel-weights")
    count = N_SEGMENTS.default if n_segments is None else n_segments
    options = given(**tuning, channel_weights=weights, workers=workers)
    recipe = Recipe(method, count, diameter, options, flow, tile)
    if boundaries is not None:
        recipe.check_takes("boundaries")
    asked = (table, outlines, batch["geojson"], batch["rois"], fill_depth)
    extras = [kind for kind, is_asked in zip(EXTRAS, asked, strict=True) if is_asked]
    job = SegmentJob(recipe, extras, None if seeds is None else read_seeds(seeds))
    policy = Policy(batch["overwrite"], batch["resume"])
    work = Batch(job, policy, Resources(workers, tile, bool(scheduler)))

    outcomes = []
    with console(lambda done: f"wrote {', '.join(map(str, done.written))}", scheduler) as shown:
        items = find_items(inputs, **images, say=shown.warn)
        items = with_outputs(items, output, [f"labels{suffix}", *EXTRAS])
        if advice := pattern_advice(items):
            shown.warn(advice)
        if images["movie"] and _are_unrelated(items[0]):
            shown.warn(
                "these images show unrelated scenes, but --movie follows them as one. "
                "Without it, each is segmented alone, which is faster and more accurate"
            )
        for outcome in work_through(items, work, shown.progress):
            outcomes.append(outcome)
            shown.tell(outcome, len(items))
    exit_if_any_failed(outcomes)


def _are_unrelated(item: "Item") -> bool:
    from ..pipeline.segmenting.scenes import are_unrelated

    with suppress(Exception):  # a file that cannot be read is reported when its turn comes
        picture = item.open()
        return picture.is_movie and are_unrelated(picture)
    return False
