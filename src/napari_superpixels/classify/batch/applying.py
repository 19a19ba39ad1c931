"""A model applied to files and folders: what the command and the panel both do."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...assay import Assay, Found, Regions
from ...assay.measuring import measure_frame
from ...core.options import WORKERS
from ...core.progress import Progress, ignore
from ...files.atomic import StrPath
from ...pipeline import Reading
from ...pipeline.batch.folder_tables import OBJECTS, SUMMARY
from ...pipeline.batch.inputs import Item, Partners, Say, find_items, pattern_advice
from ...pipeline.batch.names import names_one_file, with_outputs
from ...pipeline.batch.resuming import Policy
from ...pipeline.batch.workers import Batch, ImageOutcome, work_through
from ...pipeline.run import Resources
from ...pipeline.tiles import crop
from ..analysis import Analysis
from ..model import Model, load
from ..storing import SUFFIX
from .folder import GROUPS, PLATE, REPORT, write_folder
from .job import (
    CHECK,
    CHILDREN,
    ERRORS,
    GEOJSON,
    REGIONS,
    ROIS,
    Classifying,
    folder_tables,
)
from .label_files import MOST_CHILDREN, SUFFIXES, label_kinds

_TRIED_IMAGES = 5  # for one on which to check the options


class Report(NamedTuple):
    """What came of a batch."""

    outcomes: list[ImageOutcome]  # each with an `error`, or a `result` with `written` and `counts`
    tables: list[Path]  # objects.csv, summary.csv and any others, unless no image has a result
    warning: str | None
    pages: Sequence[Path] = ()  # report.html, and any map of the plate
    scores: Mapping[str, float] = {}  # against the truths, of the images that did not teach


def classify_batch(
    model: Model,
    inputs: Sequence[StrPath],
    output: StrPath,
    *,
    objects: Sequence[int | str] | None = None,
    split: bool = True,
    min_pixels: float | None = None,
    regions: StrPath | Model | None = None,
    truth: StrPath | None = None,
    geojson: bool = False,
    rois: bool = False,
    suffix: str = SUFFIXES[0],
    overwrite: bool = False,
    resume: bool = False,
    keep_edits: bool = False,
    reading: Reading | None = None,
    maps: Mapping[str, Path] | None = None,
    movie: bool = False,
    series: str | None = None,
    tile: Sequence[int] | None = None,
    on_cluster: bool = False,
    workers: int | None = None,
    progress: Progress = ignore,
    say: Say = str,
    tell: Callable[[ImageOutcome, int], object] = lambda outcome, count: None,
    **assay: Any,
) -> Report:
    """Write each image's labels and picture, and the folder's tables and report.

    An image that fails does not stop the rest. Raising from `progress` cancels, and the tables
    then hold the images that were done.

    Parameters
    ----------
    model : Model
    inputs : list of paths
        Image files, or folders of them.
    output : path
        A folder.
    objects : list, optional
        The classes that become objects, by name or value. By default all but the background.
    split, min_pixels
        As for `Model.objects`.
    suffix : {".tif", ".ome.zarr"}
    reading : Reading, optional
        How to read the images, where neither they nor the model say. It holds any pattern.
    maps : dict, optional
        The file or folder of a "mask" or of "depth".
    keep_edits : bool
        Even with `overwrite`, replace no file that a user has edited.
    on_cluster : bool
        Work in tiles on the current dask client.
    say, tell : callable
        One gets each remark before the work; the other each outcome, and the number of images.
    **assay
        `expand`, `body`, `count`, `stains`, `positive` and `by`, in place of those of the model's
        `Assay`. One that is 0 or empty is turned off.
    regions, truth, geojson, rois, overwrite, resume, movie, series, tile, workers
        As the command's flags.
    """
    output = Path(output)
    if names_one_file(output):
        raise ValueError(
            f"the output {output} names one file, but there are several: give a folder"
        )
    if suffix not in SUFFIXES:
        raise ValueError(f"suffix must be {' or '.join(SUFFIXES)}, not {suffix!r}")
    if min_pixels is not None and not 0 <= min_pixels < math.inf:
        raise ValueError(f"min_pixels must be 0 or more, not {min_pixels!r}")
    resources = Resources(None if workers is None else WORKERS.check(workers), tile, on_cluster)
    analysis = Analysis.of(model, _assay(model, assay), objects, split=split, min_pixels=min_pixels)
    if len(analysis.children) > MOST_CHILDREN:
        raise ValueError(f"at most {MOST_CHILDREN} classes can be counted in the cells")
    job = Classifying(
        analysis=analysis,
        tables=folder_tables(output),
        suffix=suffix,
        extras=[GEOJSON] * geojson + [ROIS] * rois,
        regions=_regions(regions),
        truths=None if truth is None else Partners(Path(truth), "truth"),
    )
    partners = [x for x in (job.regions, job.truths) if isinstance(x, Partners)]
    items = find_items(
        list(map(Path, inputs)), reading, like=model.reading_defaults, maps=maps, partners=partners,
        movie=movie, series=series, say=say,
    )  # fmt: skip
    if advice := pattern_advice(items):
        raise ValueError(advice)
    if job.truths and job.truths.is_one_for_all and len(items) > 1:
        raise ValueError(f"{truth} is one truth, but there are {len(items)} images: give a folder")
    if job.truths and not any(map(job.truths.of, items)):
        raise ValueError(
            f"{truth} holds no truth with the name of an image, such as {items[0].name}"
        )
    _check_assay(job, items)
    kinds = [*label_kinds(suffix), CHECK, ERRORS, GEOJSON, ROIS]
    items = with_outputs(items, output, kinds, (path for x in partners for path in x.files))
    job.tables.open(_joint_files(job, items), overwrite and not keep_edits)
    for notice in filter(
        None, {x.notice for x in (model, *analysis.assay.count) if isinstance(x, Model)}
    ):
        say(notice)
    outcomes = []
    try:
        for outcome in work_through(
            items, Batch(job, Policy(overwrite, resume, keep_edits), resources), progress
        ):
            outcomes.append(outcome)
            if outcome.error is not None and overwrite and not outcome.is_in_the_way:
                job.tables.forget(outcome.item)  # its old rows would pass for new ones
            tell(outcome, len(items))
    finally:
        done = {outcome.item.base for outcome in outcomes if outcome.error is None}
        written, warnings, scores = write_folder(job, done, overwrite and not keep_edits)
    tables = [path for path in written if path.suffix == ".csv"]
    pages = [path for path in written if path not in tables]
    return Report(outcomes, tables, " ".join(warnings) or None, pages, scores)


def _assay(model: Model, given: Mapping[str, Any]) -> Assay:
    changes: dict[str, Any] = {
        name: value or None for name, value in given.items() if value is not None
    }
    if changes.get("expand") or changes.get("body"):  # one takes the other's place
        changes = {"expand": None, "body": None} | changes
    if "count" in changes:
        counted = changes["count"] or ()
        counted = counted if isinstance(counted, list | tuple) else [counted]
        changes["count"] = [_class_or_model(model, each) for each in counted if each]
    return replace(model.assay, **changes)


def _class_or_model(model: Model, given: Any) -> str | Model:
    if isinstance(given, Model) or given in model.names.values():
        return given
    if not Path(given).is_file():
        known = ", ".join(model.names.values())
        raise ValueError(f"count needs a model's file or one of the classes {known}, not {given}")
    return load(given)


def _regions(given: StrPath | Model | None) -> Partners | Model | None:
    if not isinstance(given, str | os.PathLike):
        return given
    is_model = Path(given).suffix in (SUFFIX, ".spproj")
    return load(given) if is_model else Partners(Path(given), "regions")


def _check_assay(job: Classifying, items: Sequence[Item]) -> None:
    """Measure a few pixels of the first image that can serve, so that a bad option fails now."""
    analysis, assay = job.analysis, job.analysis.assay
    fields = ["file", "series", "frame", *items[0].fields]
    if unknown := [name for name in (assay.by or "").split(",") if name and name not in fields]:
        raise ValueError(
            f"there is no field {unknown[0]} to group by; there are {', '.join(fields)}"
        )
    for item in items[:_TRIED_IMAGES] if assay != Assay() or job.regions else ():
        frame = None
        with suppress(ValueError, OSError):  # it is reported when its turn comes
            picture = item.open()
            analysis.prepare(whole := picture.frame(picture.frames()[0]))
            frame = crop(whole, ((0, 2),) * len(whole.shape)).loaded()
        if frame is not None:
            others = [child.model for child in analysis.children] + [job.regions]
            for other in (x for x in others if isinstance(x, Model)):
                Analysis(other, assay, other.classes).prepare(frame)
            none = np.zeros(frame.shape, np.int32)
            children = {child.name: none for child in analysis.children}
            cells, regions = none if assay.has_cells else None, [Regions(none)] * bool(job.regions)
            found = Found(none, analysis.names, None, cells, children, regions)
            measure_frame(frame, found, assay, Resources())
            return


def _joint_files(job: Classifying, items: Sequence[Item]) -> list[str]:
    has_wells = "well" in items[0].fields
    wanted = {
        CHILDREN: job.analysis.children,
        REGIONS: job.regions,
        GROUPS: has_wells or job.analysis.assay.by,
        PLATE: has_wells,
    }
    return [OBJECTS, SUMMARY, REPORT, *(name for name, is_wanted in wanted.items() if is_wanted)]
