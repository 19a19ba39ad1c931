"""A folder of scenes: its images, and the depth maps and truths that bear their names."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...comparison.datasets import read_truths
from ...core.typing import Array
from ...files import image_stem, is_image, list_images, read_raw
from ...pipeline.batch.inputs import Item, Partners
from ...pipeline.picture.opening import open_picture
from ...pipeline.picture.reading import Reading
from .image_layers import LayerData
from .metadata import MATCHED
from .stacks import header, padded

DEPTH, TRUTH = "depth", "truth"
_IMAGE_FOLDERS = "images?|imgs?|rgb|colou?r"
_FOLDERS = {DEPTH: "depths?", TRUTH: "(ground.?)?truths?|gt"}
_MASK_FOLDERS = "masks?|labels"  # are truths only if the user opens them

Matches = list[Path | None]
"""A file for each scene, or None where there is none."""


def images_folder(folder: Path) -> Path:
    """The folder itself, unless it holds no images and has a folder of them, as a data set does."""
    inside = [] if list_images(folder) else _subfolders(folder, _IMAGE_FOLDERS)
    return inside[0] if inside else folder


def scene_files(folder: Path) -> list[Path]:
    """The images of a folder, without those such as "a_depth" and "a_mask" beside an "a"."""
    paths = list_images(folder)
    partners = {path for kind in _FOLDERS for path in match(paths, folder, kind)}
    return [path for path in paths if path not in partners]


def kind_of_folder(folder: Path) -> str | None:
    """What a folder's name says that it holds, if that is depth maps or truths."""
    names = _FOLDERS | {TRUTH: f"{_FOLDERS[TRUTH]}|{_MASK_FOLDERS}"}
    return next((kind for kind in names if re.fullmatch(names[kind], folder.name.lower())), None)


def match(scenes: Sequence[Path], folder: Path, kind: str) -> Matches:
    """The one image in a folder that is named after each scene."""
    partners, matches = Partners(folder, kind), Matches()
    for scene in scenes:
        found = list(filter(is_image, partners.named_after(Item(scene, Reading()))))
        if scene.parent == folder:  # there "a.png" is another scene than "a.jpg"
            found = [path for path in found if image_stem(path) != image_stem(scene)]
        matches.append(found[0] if len(found) == 1 else None)
    return matches


def find_matches(scenes: Sequence[Path], kind: str) -> Matches:
    """The depth maps or truths in a folder of that name inside or beside the scenes', or in it."""
    home = scenes[0].parent
    inside, beside = (_subfolders(place, _FOLDERS[kind]) for place in (home, home.resolve().parent))
    for folder in (*inside, *beside, home):
        is_home = folder != home and folder.resolve() == home.resolve()
        if not is_home and any(matches := match(scenes, folder, kind)):
            return matches
    return [None] * len(scenes)


def matched_layer(scenes: Sequence[Path], matches: Matches, kind: str, **options: Any) -> LayerData:
    """A stack of depth maps or truths that lies on that of the scenes. Missing ones are 0."""
    found = [path for path in matches if path is not None]
    shape = (len(scenes), *np.max([header(scene).shape for scene in scenes], axis=0).tolist())
    folder = found[0].parent
    matched = {"folder": str(folder), "files": [path and str(path) for path in matches]}
    name = folder.name if kind_of_folder(folder) else kind
    options |= {"name": name, "metadata": {MATCHED: matched}, "multiscale": False}
    if kind == TRUTH:
        return padded(partial(_read_truth, scenes, matches), shape, np.int32), options, "labels"
    dtype = np.result_type(*{header(path).raw.data.dtype for path in found})
    data = padded(partial(_read_depth, scenes, matches), shape, dtype)
    farthest = float(np.nanmax(np.asarray(read_raw(found[0]).data), initial=0))
    limits = (0, farthest if 0 < farthest < np.inf else 1)
    return data, options | {"rgb": False, "contrast_limits": limits}, "image"


def depth_of(scene: Path, path: Path) -> Array:
    """A scene's depth map, as the command would read it."""
    return np.asarray(open_picture(scene, depth=path).depth)


def _read_depth(scenes: Sequence[Path], matches: Matches, number: int) -> Array:
    if (path := matches[number]) is None:
        return np.zeros(header(scenes[number]).shape)
    return np.nan_to_num(depth_of(scenes[number], path), posinf=0)


def _read_truth(scenes: Sequence[Path], matches: Matches, number: int) -> Array:
    shape, path = header(scenes[number]).shape, matches[number]
    truth = np.zeros(shape, np.int32) if path is None else read_truths(path)[0]
    if truth.shape != shape:
        raise ValueError(f"the truth {path} has shape {truth.shape}, but its image has {shape}")
    return truth


def _subfolders(folder: Path, names: str) -> list[Path]:
    named = (path for path in folder.glob("*") if re.fullmatch(names, path.name.lower()))
    return sorted(path for path in named if path.is_dir() and list_images(path))
