"""Which images a command means, and where the outputs of each go."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..files import check_labels_output, image_stem, list_images, read_image
from ..files.read import SUFFIXES

_SUFFIXES = {"tif": ".tif", "zarr": ".ome.zarr"}
_FILE_SUFFIXES = (*SUFFIXES, ".bmp", ".gif", ".webp", ".npz", ".csv", ".h5", ".hdf5", ".nii", ".gz")


@dataclass(frozen=True)
class Item:
    """One image, and the names of its outputs."""

    source: Path
    labels: Path
    outlines: Path
    table: Path


def plan_batch(
    inputs: Sequence[Path], output: Path, format: str | None, maps: Sequence[Path]
) -> list[Item]:
    """An item for each image. No output is that of another item, nor any input."""
    for path in maps:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
    sources = _sources(inputs, maps)
    if output.suffix.lower() in _FILE_SUFFIXES:
        items = [_single(sources, output, format)]
    elif output.exists() and not output.is_dir():
        raise ValueError(f"--output {output} is a file: give a folder, a .tif or an .ome.zarr")
    else:
        suffix = _SUFFIXES[format or "tif"]
        items = [
            _item(source, output / name, output / f"{name}_labels{suffix}")
            for source, name in _names(sources).items()
        ]
    read = {path.resolve() for path in [*sources, *(f for path in maps for f in _images(path))]}
    holders = {parent: path for path in read for parent in path.parents}
    for item in items:
        for path in (item.labels, item.outlines, item.table):
            inside = {holders[path.resolve()]} if path.resolve() in holders else set()
            if clash := inside | read & {path.resolve(), *path.resolve().parents}:
                raise ValueError(
                    f"the output {path} would change the input {clash.pop()}: choose another "
                    "--output"
                )
    return items


def match_map(option: str, path: Path, source: Path) -> Path:
    """The mask, depth or boundary file of an image: `path`, or the one in it of the same name."""
    found = _images(path)
    if found == [path]:
        return path
    stem = image_stem(source)
    found = [each for each in found if image_stem(each) in (stem, f"{stem}_{option}")]
    if len(found) != 1:
        raise ValueError(
            f"--{option} {path} must hold one image named {stem} or {stem}_{option}, "
            f"but holds {len(found)}"
        )
    return found[0]


def stored_options(labels: Path) -> dict[str, Any] | None:
    """The options with which these labels were made; None if they are not this program's."""
    try:
        return read_image(labels, lazy=True).options
    except (ValueError, OSError):
        return None


def _images(path: Path) -> list[Path]:
    return list_images(path) if path.is_dir() and path.suffix.lower() != ".zarr" else [path]


def _sources(inputs: Sequence[Path], maps: Sequence[Path]) -> list[Path]:
    """Each image once. In a folder, the maps and the outputs of earlier runs do not count."""
    sources: dict[Path, Path] = {}
    map_files = {path.resolve() for path in maps}
    for given in inputs:
        found = _images(given)
        if found != [given]:
            ours = {
                image_stem(path).removesuffix("_labels")
                for path in found
                if image_stem(path).endswith("_labels") and stored_options(path) is not None
            }
            outputs = {f"{name}_{kind}" for name in ours for kind in ("labels", "outlines")}
            found = [
                path
                for path in found
                if image_stem(path) not in outputs and path.resolve() not in map_files
            ]
        if not found:
            raise ValueError(f"{given} holds no images; the formats are {', '.join(SUFFIXES)}")
        for path in found:
            sources.setdefault(path.resolve(), path)
    return list(sources.values())


def _single(sources: list[Path], output: Path, format: str | None) -> Item:
    check_labels_output(output, overwrite=True)
    if len(sources) > 1:
        raise ValueError(f"--output {output} names one file: give a folder for several images")
    if format is not None and (format == "zarr") != (output.suffix.lower() == ".zarr"):
        raise ValueError(f"--format {format} contradicts --output {output}: leave it out")
    return _item(sources[0], output.with_name(image_stem(output).removesuffix("_labels")), output)


def _item(source: Path, base: Path, labels: Path) -> Item:
    return Item(source, labels, Path(f"{base}_outlines.png"), Path(f"{base}_table.csv"))


def _names(sources: list[Path]) -> dict[Path, str]:
    """Each image's stem. Namesakes keep their folders and, if that is not enough, their suffix."""
    whole = {source: Path(os.path.normpath(source.absolute())) for source in sources}
    names = {source: image_stem(whole[source]) for source in sources}
    for group in _namesakes(names):
        shared = os.path.commonpath([whole[source].parent for source in group])
        for source in group:
            names[source] = str(whole[source].parent.relative_to(shared) / names[source])
    for group in _namesakes(names):
        for source in group:
            names[source] = str(Path(names[source]).with_name(whole[source].name))
    for one, other, *_ in _namesakes(names):
        raise ValueError(f"{one} and {other} would have the same outputs: rename one of them")
    return names


def _namesakes(names: dict[Path, str]) -> list[list[Path]]:
    groups = defaultdict(list)
    for source, name in names.items():
        groups[name.casefold()].append(source)  # many file systems ignore case
    return [group for group in groups.values() if len(group) > 1]
