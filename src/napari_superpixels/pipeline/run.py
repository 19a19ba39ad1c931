"""The only chooser of memory, sequence or tiles."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import core, files
from ..core.image.limits import fits_in_memory
from ..core.progress import Progress, ignore, stage
from ..files.atomic import StrPath
from .picture import FrameIndex, Picture
from .picture.placement import file_shape, placement
from .recipe import Recipe


def fits(picture: Picture) -> bool:
    """Whether one frame, and the work on it, fit in memory."""
    channels, itemsize = len(picture.channel_names), picture.pixels.dtype.itemsize
    return fits_in_memory(picture.frame_shape, channels, itemsize)


def needs_tiles(picture: Picture, recipe: Recipe, on_cluster: bool = False) -> bool:
    """Whether the work goes in tiles. ValueError if it must and cannot."""
    if picture.boundaries is not None:
        recipe.check_takes("boundaries")
    if fits(picture) and not (recipe.tile or on_cluster):
        return False
    why = f"{picture.name} goes in tiles" + ("" if fits(picture) else ", as it is too large")
    if picture.is_movie:
        raise ValueError(
            f"{why}, and tiles do not keep ids through time. For one result a frame, pass "
            '--per-frame, or in napari give the time axis the role "one result each" ("each"). '
            "Or work at a coarser pixel size"
        )
    if picture.seeds is not None:
        raise ValueError(f"{why}, and tiles take no seeds. Give a count or a diameter")
    return True


def check_tile(picture: Picture, recipe: Recipe) -> None:
    """ValueError if the recipe's tiles are too small or too many for this picture."""
    from ..tiled.layout import plan_tiling

    plan_tiling(picture.frame_shape, (1,) * len(picture.space), 1, _tile(recipe))


def segment(
    picture: Picture, recipe: Recipe, progress: Progress = ignore
) -> Iterator[tuple[FrameIndex, np.ndarray]]:
    """Each frame's index and labels, in turn, for frames that fit in memory."""
    indices = picture.frames()
    length = picture.shape[picture.axes.index("T")] if picture.is_movie else 1
    for start in range(0, len(indices), length):
        report = stage(progress, start / len(indices), (start + length) / len(indices))
        run = indices[start : start + length]
        if picture.is_movie:
            yield from zip(run, _in_sequence(picture, run, recipe, report), strict=True)
            continue
        frame = picture.frame(run[0]).loaded()
        labels = recipe.function(**method_arguments(frame, recipe), progress=report)
        if len(indices) == 1 and not labels.any():
            raise ValueError("there is nothing to segment: all is masked out, transparent or NaN")
        yield run[0], labels


def segment_to_file(
    picture: Picture,
    recipe: Recipe,
    path: StrPath,
    *,
    record: dict[str, Any] | None = None,
    overwrite: bool = False,
    on_cluster: bool = False,
    checkpoint: Path | None = None,
    progress: Progress = ignore,
) -> None:
    """Segment a picture of any size into a file, with its record.

    Tiles that are done are kept in the folder `checkpoint`, for a run that is interrupted.
    """
    tiles = needs_tiles(picture, recipe, on_cluster)
    files.check_labels_output(path, overwrite)
    record = record or recipe.record(picture)
    shape = file_shape(picture)
    if tiles:
        from .. import tiled

        frames = _in_tiles(picture, recipe, checkpoint, stage(progress, 0, 0.1))
        labels: Any = frames[0] if len(shape) == frames[0].ndim else np.stack(frames).reshape(shape)
        tiled.store(
            labels, path, **placement(picture), options=record, overwrite=overwrite,
            workers=recipe.options.get("workers"), progress=stage(progress, 0.1, 1),
        )  # fmt: skip
    elif picture.frame_count > 1:
        each = (labels.reshape(shape[1:]) for _, labels in segment(picture, recipe, progress))
        files.write_labels(path, each, **placement(picture), options=record, overwrite=overwrite)
    else:
        [(_, labels)] = segment(picture, recipe, stage(progress, 0, 0.8))
        save_labels(path, picture, labels, record, overwrite, stage(progress, 0.8, 1))


def save_labels(
    path: StrPath,
    picture: Picture,
    labels: Any,
    record: dict[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = ignore,
) -> None:
    """Write any labels of a picture, with its axes, pixel size and place."""
    labels = labels.reshape(file_shape(picture))
    files.write_labels(
        path, labels, **placement(picture), options=record, overwrite=overwrite, progress=progress
    )


def method_arguments(frame: Picture, recipe: Recipe) -> dict[str, Any]:
    """All the arguments of a method for one frame."""
    arguments = {"n_segments": recipe.count(frame), **frame.image_arguments(), **recipe.options}
    if frame.seeds is not None:
        if not len(frame.seeds):
            raise ValueError("one of the frames has no seeds: add points there")
        arguments["seeds"] = frame.seeds
    if frame.colour and np.shape(weights := arguments.get("channel_weights", ())) == (4,):
        arguments["channel_weights"] = weights[:3]  # the fourth is for transparency or depth
    return arguments


def _in_sequence(
    picture: Picture, indices: list[FrameIndex], recipe: Recipe, progress: Progress
) -> Iterator[np.ndarray]:
    def through_time(name: str) -> Iterator[np.ndarray]:
        return (np.asarray(picture.frame(index).image_arguments()[name]) for index in indices)

    arguments = method_arguments(picture.frame(indices[0]), recipe)
    arguments |= {name: through_time(name) for name in ("image", *picture.maps())}
    arguments |= {} if recipe.flow else {"flow": None}
    done = [0]  # the frames are an iterator, so the fractions reported are of one frame
    for labels in core.segment_sequence(
        arguments.pop("image"),
        method=recipe.function,
        progress=lambda fraction: progress((done[0] + fraction) / len(indices)),
        **arguments,
    ):
        yield labels
        done[0] += 1


def _tile(recipe: Recipe) -> Any:
    return recipe.tile and (tuple(recipe.tile) if len(recipe.tile) > 1 else recipe.tile[0])


def _in_tiles(
    picture: Picture, recipe: Recipe, checkpoint: Path | None, progress: Progress
) -> list[Any]:
    from .. import tiled

    indices, frames = picture.frames(), []
    for number, index in enumerate(indices):
        arguments = method_arguments(picture.frame(index), recipe)
        frames.append(
            tiled.segment(
                arguments.pop("image"),
                method=recipe.function,
                tile=_tile(recipe),
                checkpoint=checkpoint and checkpoint / str(number),
                progress=stage(progress, number / len(indices), (number + 1) / len(indices)),
                **arguments,
            )
        )
    return frames
