"""Batches of files and folders: what the commands and the panel both do."""

import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...assay import Assay, Regions
from ...assay.light import White, estimate_white
from ...assay.measuring import measure_frame
from ...core.options import WORKERS
from ...core.progress import Progress, ignore
from ...files.atomic import StrPath
from ...pipeline import Picture, Reading
from ...pipeline.batch.folder_tables import (
    CHILDREN,
    GROUPS,
    LABEL_SUFFIXES,
    OBJECTS,
    PLATE,
    REGIONS,
    REPORT,
    SUMMARY,
    FolderTables,
)
from ...pipeline.batch.inputs import Item, Partners, Say, find_items, pattern_advice, some
from ...pipeline.batch.ledger import Entry, checksum
from ...pipeline.batch.names import names_one_file, read_otherwise, with_outputs
from ...pipeline.batch.resuming import Policy, State, remove, state_of
from ...pipeline.batch.workers import Batch, ImageOutcome, work_through
from ...pipeline.picture.reading import ReadingDefaults
from ...pipeline.tiles import Resources, crop
from ..analysis import STAGE_NAMES, Analysis, CellAnalysis, children_of, prepare_for
from ..model import Model, load
from ..storing import SUFFIX
from .folder import write_folder
from .job import CHECK, ERRORS, GEOJSON, ROIS, ObjectsJob, image_summary

_TRIED_IMAGES = 5  # for one on which to check the options
_IMAGES_FOR_WHITE = 16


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
    **options: Any,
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
    **options
        Any of those below.

    Other Parameters
    ----------------
    expand, body, count, stains, white, positive, keep, by
        In place of those of the model's `Assay`. One that is 0 or empty is turned off.
    regions, truth, geojson, rois, overwrite, resume, movie, series, tile, workers
        As the command's flags.
    suffix : {".tif", ".ome.zarr"}
    reading : Reading
        How to read the images, where neither they nor the model say. It holds any pattern.
    maps : dict
        The file or folder of a "mask" or of "depth".
    keep_edits : bool
        Even with `overwrite`, replace no file that a user has edited.
    on_cluster : bool
        Work in tiles on the current dask client.
    progress, say, tell : callable
        They get the fraction done; each remark; and each outcome with the number of images.
    """
    if min_pixels is not None and not 0 <= min_pixels < math.inf:
        raise ValueError(f"min_pixels must be 0 or more, not {min_pixels!r}")
    assay = _take_assay(options, model)
    analysis = Analysis.of(model, assay, objects, split=split, min_pixels=min_pixels)
    return _run(analysis, None, inputs, Path(output), **options)


def measure_batch(
    inputs: Sequence[StrPath], labels: StrPath, output: StrPath, **options: Any
) -> Report:
    """As `classify_batch`, with no model, for objects that another tool has found.

    `labels` is a folder with a file of numbered objects for each image, matched by name; or the
    file of a single image. `options` are those of `classify_batch`, but for `body`.
    """
    assay = _take_assay(options, None)
    if assay.body is not None:
        raise ValueError("body needs a model with that class: give expand instead")
    if Path(labels).resolve() == Path(output).resolve():
        raise ValueError(f"the labels are in {output}: give another folder for the results")
    analysis = CellAnalysis(assay=assay, children=children_of(assay, None))
    return _run(analysis, Partners(Path(labels), "labels"), inputs, Path(output), **options)


def earlier_outcomes(folder: Path, output: Path, like: ReadingDefaults) -> list[ImageOutcome]:
    """What a batch of this folder left in `output`, if both are there. Nothing is computed."""
    if not (folder.is_dir() and output.is_dir()):
        return []
    tables = FolderTables(output)
    items = with_outputs(find_items([folder], like=like), output, _output_kinds(LABEL_SUFFIXES[0]))
    tables.open([], overwrite=False)
    entries = tables.entries()
    return [
        ImageOutcome(item, image_summary(tables, item.base, []))
        if item.base in entries
        else ImageOutcome(item, error="It has no results. Apply again to see why.")
        for item in items
    ]


def _run(
    analysis: CellAnalysis,
    labels: Partners | None,
    inputs: Sequence[StrPath],
    output: Path,
    *,
    regions: StrPath | Model | None = None,
    truth: StrPath | None = None,
    geojson: bool = False,
    rois: bool = False,
    suffix: str = LABEL_SUFFIXES[0],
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
) -> Report:
    if names_one_file(output):
        raise ValueError(
            f"the output {output} names one file, but there are several: give a folder"
        )
    if suffix not in LABEL_SUFFIXES:
        raise ValueError(f"suffix must be {' or '.join(LABEL_SUFFIXES)}, not {suffix!r}")
    resources = Resources(None if workers is None else WORKERS.check(workers), tile, on_cluster)
    policy = Policy(overwrite, resume, keep_edits)
    region_model, drawn_regions = _regions(regions)
    job = ObjectsJob(
        analysis=replace(analysis, region_model=region_model),
        tables=FolderTables(output),
        suffix=suffix,
        extras=[kind for kind, is_asked in ((GEOJSON, geojson), (ROIS, rois)) if is_asked],
        labels=labels,
        regions=drawn_regions,
        truths=None if truth is None else Partners(Path(truth), "truth"),
    )
    like = analysis.model.reading_defaults if isinstance(analysis, Analysis) else None
    partners = [files for files in (job.labels, job.regions, job.truths) if files]
    items = find_items(
        list(map(Path, inputs)), reading, like=like, maps=maps, partners=partners, movie=movie,
        series=series, say=say,
    )  # fmt: skip
    _check_inputs(job, items)
    _check_assay(job, items)
    kinds = _output_kinds(suffix)
    if labels is not None:
        kinds[:2] = reversed(kinds[:2])  # the first to be made are the objects, not the classes
    items = with_outputs(items, output, kinds, (path for x in partners for path in x.files))
    job.tables.open(_joint_files(job, items), policy.discards_edits)
    job = _with_white(job, items, policy)
    return _work(Batch(job, policy, resources), items, progress, say, tell)


def _work(
    batch: Batch,
    items: Sequence[Item],
    progress: Progress,
    say: Say,
    tell: Callable[[ImageOutcome, int], object],
) -> Report:
    """Work through the images. The folder gets its tables even if that is interrupted."""
    job, policy = batch.job, batch.policy
    outcomes: list[ImageOutcome] = []
    assert isinstance(job, ObjectsJob)
    superseded = _superseded_files(job.tables, items, policy)
    notices = list(dict.fromkeys(model.notice for model in _models(job.analysis) if model.notice))
    for notice in notices:
        say(notice)

    def finish() -> Report:
        done = [outcome.item for outcome in outcomes if outcome.error is None]
        _discard_superseded(job.tables, done, superseded, say)
        by, checked = job.analysis.assay.by, {item.base for item in done}
        written, warnings, scores = write_folder(
            job.tables, by, checked, notices, policy.discards_edits
        )
        tables = [path for path in written if path.suffix == ".csv"]
        pages = [path for path in written if path not in tables]
        return Report(outcomes, tables, " ".join(warnings) or None, pages, scores)

    try:
        with closing(work_through(items, batch, progress)) as working:
            for outcome in working:
                outcomes.append(outcome)
                if outcome.error is not None and policy.overwrite and not outcome.is_in_the_way:
                    job.tables.forget(outcome.item.base)  # its old rows would pass for new ones
                tell(outcome, len(items))
    except BaseException:
        if warning := finish().warning:
            say(warning)
        raise
    return finish()


def _take_assay(options: dict[str, Any], model: Model | None) -> Assay:
    """The model's assay, with the settings that are taken out of `options`."""
    changes: dict[str, Any] = {}
    for setting in fields(Assay):
        if (value := options.pop(setting.name, None)) is not None:
            value = tuple(value) if isinstance(value, np.ndarray) else value
            changes[setting.name] = value or None  # 0 or "" turns a saved setting off
    if changes.get("expand") or changes.get("body"):  # one takes the other's place
        changes = {"expand": None, "body": None} | changes
    if "count" in changes:
        counted = changes["count"] or ()
        counted = counted if isinstance(counted, list | tuple) else [counted]
        changes["count"] = [_class_or_model(model, given) for given in counted if given]
    assay = replace(model.assay if model else Assay(), **changes)
    if changes.get("white") and not assay.stains:
        raise ValueError("white is the glass for stains: give both")
    return assay


def _class_or_model(model: Model | None, given: Any) -> str | Model:
    names = list(model.names.values()) if model else []
    if isinstance(given, Model) or given in names:
        return given
    if not Path(given).is_file():
        classes = f" or one of the classes {', '.join(names)}" if names else ""
        raise ValueError(f"count needs a model's file{classes}, not {given}")
    return load(given)


def _regions(given: StrPath | Model | None) -> tuple[Model | None, Partners | None]:
    """The model that finds the regions, or the files that hold them."""
    if not isinstance(given, str | os.PathLike):
        return given, None
    if Path(given).suffix in (SUFFIX, ".spproj"):
        return load(given), None
    return None, Partners(Path(given), "regions")


def _output_kinds(suffix: str) -> list[str]:
    return [*(name + suffix for name in STAGE_NAMES), CHECK, ERRORS, GEOJSON, ROIS]


def _models(analysis: CellAnalysis) -> list[Model]:
    main = analysis.model if isinstance(analysis, Analysis) else None
    models = [main, analysis.region_model, *(child.model for child in analysis.children)]
    return [model for model in models if model is not None]


def _check_inputs(job: ObjectsJob, items: Sequence[Item]) -> None:
    if advice := pattern_advice(items):
        raise ValueError(advice)
    for partners in filter(None, (job.labels, job.truths)):
        uses = Counter(path for item in items for path in partners.of(item))
        if shared := [path for path, count in uses.items() if count > 1]:
            cure = "run each folder of images alone, or name a file after each series"
            raise ValueError(
                f"{shared[0]} is one file of {partners.kind}, but would serve {uses[shared[0]]} "
                f"images: {'give a folder' if partners.is_one_for_all else cure}"
            )
        if not uses:
            raise ValueError(
                f"the {partners.kind} folder holds no {partners.kind} with the name of an image, "
                f"such as {items[0].name}"
            )
    known = ["file", "series", "frame", *items[0].fields]
    by = (job.analysis.assay.by or "").split(",")
    if unknown := [name for name in by if name and name not in known]:
        raise ValueError(
            f"there is no field {unknown[0]} to group by; there are {', '.join(known)}"
        )


def _check_assay(job: ObjectsJob, items: Sequence[Item]) -> None:
    """Measure a few pixels of the first image that can serve, so that a bad option fails now."""
    analysis = job.analysis
    if analysis.assay == Assay() and not (job.regions or analysis.region_model):
        return
    frames = (_first_frame(analysis, item) for item in items[:_TRIED_IMAGES])
    if (whole := next(filter(None, frames), None)) is None:
        return
    corner = crop(whole, ((0, 2),) * len(whole.shape)).loaded()
    for model in _models(analysis):
        prepare_for(model, corner)
    empty = np.zeros(corner.shape, np.int32)
    names = ["objects", *(stage.name for stage in analysis.stages())]
    found = analysis.found(dict.fromkeys(names, empty), [Regions(empty)] if job.regions else [])
    measure_frame(corner, found, analysis.assay, Resources())


def _first_frame(analysis: CellAnalysis, item: Item) -> Picture | None:
    with suppress(ValueError, OSError):  # it is reported when its turn comes
        picture = item.open()
        return analysis.frame(picture, picture.frames()[0]).picture
    return None


def _with_white(job: ObjectsJob, items: Sequence[Item], policy: Policy) -> ObjectsJob:
    """One white for all the images: that which the folder has already, or else theirs."""
    analysis, tables = job.analysis, job.tables
    if not analysis.assay.stains or analysis.assay.white:
        return job
    renews_all = policy.overwrite and not policy.resume
    renewed = {item.base for item in items} if renews_all else set()
    white: White | None = None
    for base, entry in tables.entries().items():
        if base not in renewed:
            white = white or (entry.outputs[tables.part(base).name].record or {}).get("white")
    if white is None:
        spread = items[:: math.ceil(len(items) / _IMAGES_FOR_WHITE)]
        white = estimate_white(filter(None, (_first_frame(analysis, item) for item in spread)))
    return replace(job, analysis=replace(analysis, assay=replace(analysis.assay, white=white)))


def _superseded_files(
    tables: FolderTables, items: Sequence[Item], policy: Policy
) -> dict[Path, list[Path]]:
    """By base, the results of files that are now read as other images, and so would count twice."""
    entries = tables.entries()
    files: dict[Path, list[Path]] = {}
    edited = []
    for base in read_otherwise(items, entries):
        files[base] = []
        for name, noted in entries[base].outputs.items():
            path = base.with_name(name)
            state = state_of(path, noted, checksum(path) if path.exists() else None)
            if state in (State.INTACT, State.EDITED):
                files[base].append(path)
            if state is State.EDITED:
                edited.append(name)
    if edited and not policy.discards_edits:
        raise FileExistsError(
            f"{tables.folder} holds results of the same files, read as other images; give another "
            f"output folder, or pass --overwrite, which would discard your edits in {some(edited)}"
        )
    return files


def _discard_superseded(
    tables: FolderTables, done: Sequence[Item], superseded: Mapping[Path, Sequence[Path]], say: Say
) -> None:
    """Earlier results go only once an image of their files is done."""
    bases = read_otherwise(done, {base: Entry.read(base) for base in superseded})
    for base in bases:
        tables.forget(base)
        for path in superseded[base]:
            remove(path)
    if bases:
        names = some([base.name for base in bases])
        say(f"The results of {names} are removed, as their files are now read as other images.")


def _joint_files(job: ObjectsJob, items: Sequence[Item]) -> list[str]:
    has_wells = "well" in items[0].fields
    wanted = {
        CHILDREN: job.analysis.children,
        REGIONS: job.regions or job.analysis.region_model,
        GROUPS: has_wells or job.analysis.assay.by,
        PLATE: has_wells,
    }
    return [OBJECTS, SUMMARY, REPORT, *(name for name, is_wanted in wanted.items() if is_wanted)]
