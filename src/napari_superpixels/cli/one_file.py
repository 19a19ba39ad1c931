"""Segments one file and writes its outputs."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .. import core, files
from ..core.methods.job import Progress, stage
from ..files.view import AxesView
from .batch import Item, match_map, stored_options
from .settings import Settings
from .subject import Subject


def process(item: Item, settings: Settings, progress: Progress) -> str:
    """Write the outputs that an item needs, and say what was done."""
    maps = {name: match_map(name, path, item.source) for name, path in settings.maps.items()}
    record = settings.record(item.source, maps)
    extras = [item.outlines] * settings.outlines + [item.table] * settings.table
    done = settings.resume and _is_done(item, record, [item.source, *maps.values()], settings)
    outputs = [path for path in extras if not path.exists()] if done else [item.labels, *extras]
    if not outputs:
        return f"already done in {item.labels}"
    for path in outputs:
        if path.exists() and not settings.overwrite:
            cure = "" if settings.resume else ", or --resume to skip images that are done"
            raise FileExistsError(f"{path} exists; pass --overwrite to replace it{cure}")
    files.check_labels_output(item.labels, overwrite=True)

    subject = Subject(item.source, maps, settings)
    share = 0.7 if item.table in outputs else 1
    if not done:
        _write_labels(subject, item.labels, record, settings, stage(progress, 0, share))
        for path in filter(Path.is_file, (item.outlines, item.table)):
            if path in extras:
                path.unlink()  # or after an interruption it would pass for that of the new labels
            else:
                warnings.warn(f"{path} is left from earlier labels", stacklevel=1)
    if extras:
        stored = files.read_image(item.labels)
        if item.outlines in outputs:
            labels = AxesView(stored.data, stored.axes, subject.image.label_axes)
            files.write_outlines(item.outlines, subject.image, labels)
        if item.table in outputs:
            files.write_csv(item.table, _table(subject, stored, stage(progress, share, 1)))
    return f"wrote {', '.join(map(str, outputs))}"


def _is_done(item: Item, record: dict[str, Any], read: list[Path], settings: Settings) -> bool:
    if not item.labels.exists():
        return False
    stored = stored_options(item.labels)
    made = item.labels.stat().st_mtime
    if stored is None:
        reason = "is not a result of this command"
    elif differing := [key for key in record | stored if stored.get(key) != record.get(key)]:
        reason = f"was made with another {', '.join(differing)}"
    elif changed := [path for path in read if path.stat().st_mtime > made]:
        reason = f"is older than {changed[0]}"
    else:
        return True
    if not settings.overwrite:
        raise FileExistsError(f"{item.labels} {reason}; add --overwrite to replace it")
    return False


def _write_labels(
    subject: Subject, path: Path, record: dict[str, Any], settings: Settings, progress: Progress
) -> None:
    image, axes = subject.image, subject.label_axes
    if axes != image.label_axes:
        warnings.warn(f"the labels have axes {axes}, not {image.label_axes}", stacklevel=1)
    options = {
        **settings.tuning,
        "channel_axis": subject.channel_axis,
        "convert2lab": image.convert2lab if settings.convert2lab is None else settings.convert2lab,
        "channel_weights": settings.channel_weights,
        "spacing": subject.spacing(subject.space),
        "workers": settings.workers,
        **({} if settings.seeds is None else {"seeds": settings.seeds}),
    }
    metadata: dict[str, Any] = {
        "axes": axes,
        "spacing": subject.spacing(axes),
        "unit": subject.unit,
        "options": record,
        "overwrite": settings.overwrite,
    }
    lacking = tuple(i for i, axis in enumerate(axes) if axis not in subject.space)
    if settings.tile or settings.on_cluster or not subject.fits:
        from .. import tiled

        lazy = _in_tiles(subject, settings, options, stage(progress, 0, 0.2))
        lazy = lazy[:, None] if "Z" in axes and "Z" not in subject.space else lazy
        labels = lazy if "T" in axes else lazy[0]
        report = stage(progress, 0.2, 1)
        tiled.store(labels, path, **metadata, workers=settings.workers, progress=report)
    elif subject.n_frames > 1:
        frames = _in_sequence(subject, settings, options, progress)
        labels = (np.expand_dims(frame, lacking)[0] for frame in frames)
        files.write_labels(path, labels, **metadata)
    else:
        maps = {name: np.asarray(each) for name, each in subject.maps_at(0).items()}
        labels = core.METHODS[settings.method](
            np.asarray(subject.frame(0)),
            settings.n_segments,
            **maps,
            **options,
            progress=stage(progress, 0, 0.8),
        )
        report = stage(progress, 0.8, 1)
        files.write_labels(path, np.expand_dims(labels, lacking), **metadata, progress=report)


def _in_tiles(
    subject: Subject, settings: Settings, options: dict[str, Any], progress: Progress
) -> Any:
    from .. import tiled

    if subject.n_frames > 1:
        warnings.warn("in tiles, ids do not persist from frame to frame", stacklevel=1)
    tile: Any = settings.tile and (settings.tile if len(settings.tile) > 1 else settings.tile[0])
    count = subject.n_frames
    frames = [
        tiled.segment(
            subject.frame(t),
            settings.n_segments,
            settings.method,
            tile=tile,
            progress=stage(progress, t / count, (t + 1) / count),
            **subject.maps_at(t),
            **options,
        )
        for t in range(count)
    ]
    return np.stack(frames)


def _in_sequence(
    subject: Subject, settings: Settings, options: dict[str, Any], progress: Progress
) -> Any:
    times = range(subject.n_frames)
    maps: dict[str, Any] = {}
    for name, (data, axes) in subject.maps.items():
        if name == "depth":
            maps[name] = (np.asarray(subject.maps_at(t)["depth"]) for t in times)
        elif "T" not in axes:
            maps[name] = np.asarray(subject.maps_at(0)[name])
        elif name == "mask":
            maps[name] = AxesView(data, axes, "T" + subject.space)
        else:
            raise ValueError("--boundaries must be one map for all the frames of a time series")
    frames = core.segment_sequence(
        (np.asarray(subject.frame(t)) for t in times),
        settings.n_segments,
        core.METHODS[settings.method],
        **maps,
        **options,
        **({} if settings.flow else {"flow": None}),
    )
    for done, labels in enumerate(frames, 1):
        progress(done / len(times))
        yield labels


def _table(subject: Subject, stored: files.ImageFile, progress: Progress) -> dict[str, Any]:
    """The region table; for a time series, that of each frame in turn."""
    measure: Any = core.region_table
    if not subject.fits:
        from ..tiled import region_table as measure
    parts, count = [], subject.n_frames
    for t in range(count):
        table = measure(
            AxesView(stored.data, stored.axes, subject.space, {"T": t}),
            subject.frame(t),
            channel_axis=subject.channel_axis,
            channel_names=None if subject.channel_axis is None else subject.image.channel_names,
            depth=subject.maps_at(t).get("depth"),
            spacing=subject.spacing(subject.space),
            progress=stage(progress, t / count, (t + 1) / count),
        )
        parts.append({"frame": np.full(len(table["label"]), t)} | table if count > 1 else table)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
