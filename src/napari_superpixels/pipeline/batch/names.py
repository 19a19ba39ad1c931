"""Which images a batch means, and where the outputs of each go."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...files import check_labels_output, image_stem, is_label_slot, list_images, read_raw, vectors
from ...files.formats import PICTURE_SUFFIXES, SUFFIXES, is_image
from ..picture import Picture
from ..picture.opening import open_picture
from ..picture.reading import Reading

# What follows an image's name in those of its outputs. The images among them are no inputs.
OUTPUT_IMAGES = ("labels", "outlines", "classes", "objects", "check")
_OTHER_SUFFIXES = (
    ".bmp",
    ".gif",
    ".webp",
    ".npz",
    ".csv",
    ".h5",
    ".hdf5",
    ".gz",
    ".geojson",
    ".zip",
)


@dataclass(frozen=True)
class Item:
    """One image of a batch. Its outputs are called `base`, an underscore, and their kind."""

    source: Path
    base: Path
    labels: Path
    series: int = 0
    series_name: str = ""  # if the file holds several
    frames: tuple[Path, ...] = ()  # if `source` is a folder that holds a movie
    maps: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # the files that might serve

    @property
    def title(self) -> str:
        return f"{self.source} ({self.series_name})" if self.series_name else str(self.source)

    def output(self, kind: str) -> Path:
        """Such as that of "table.csv"."""
        return Path(f"{self.base}_{kind}")

    def map_files(self) -> dict[str, Path]:
        """The mask, depth and boundaries of this image."""
        for name, found in self.maps.items():
            if len(found) != 1:
                stem = image_stem(self.source)
                raise ValueError(
                    f"the {name} folder must hold one image named {stem} or {stem}_{name}, but "
                    f"holds {len(found)}"
                )
        return {name: found[0] for name, found in self.maps.items()}

    def open(self, reading: Reading) -> Picture:
        source = self.frames or self.source
        return open_picture(source, reading, series=self.series, like=None, **self.map_files())


def plan_batch(
    inputs: Sequence[Path],
    output: Path,
    *,
    main: str = "labels.tif",
    others: Sequence[str] = (),
    maps: Mapping[str, Path] | None = None,
    movie: bool = False,
    series: str | None = None,
) -> list[Item]:
    """An item for each image. No output is that of another item, nor part of any input.

    `output` is a folder, or the name of the `main` output of a single image. `others` are the
    kinds of its other outputs. With `movie`, a folder holds the frames of one image.
    """
    maps = maps or {}
    for path in maps.values():
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
    sources = _movies(inputs) if movie else dict.fromkeys(find_images(inputs, maps.values()), ())
    if names_one_file(output):
        check_labels_output(output, overwrite=True)
    elif output.exists() and not output.is_dir():
        raise ValueError(f"the output {output} is a file: give a folder, a .tif or an .ome.zarr")
    partners = {name: Partners(path, name) for name, path in maps.items()}
    items = []
    for source, name in _names(list(sources)).items():
        chosen = {0: ""} if movie else _series(source, series)
        for number, title in chosen.items():
            base = output / (f"{name}_{title}" if title else name)
            found = {key: each.of(source, title) for key, each in partners.items()}
            labels = Path(f"{base}_{main}")
            items.append(Item(source, base, labels, number, title, sources[source], found))
    if names_one_file(output):
        if len(items) > 1:
            raise ValueError(
                f"the output {output} names one file, but there are {len(items)} images or "
                "series: give a folder"
            )
        items = [replace(items[0], base=_base_of(output), labels=output)]
    read = [*sources, *(path for each in partners.values() for path in each.files)]
    _check_apart(items, others, [*read, *(path for each in sources.values() for path in each)])
    return items


def names_one_file(output: Path) -> bool:
    """Whether this is meant as one output, and not as a folder for them."""
    return output.name.lower().endswith((*SUFFIXES, *_OTHER_SUFFIXES)) or is_label_slot(output)


def find_images(inputs: Sequence[Path], excluded: Iterable[Path] = ()) -> list[Path]:
    """Each image once. In a folder, `excluded` files, scribbles and earlier outputs are none."""
    sources: dict[Path, Path] = {}
    left_out = {path.resolve() for path in excluded}
    for given in inputs:
        found = _images(given)
        if found != [given]:
            found = [path for path in _without_outputs(found) if path.resolve() not in left_out]
        if not found:
            raise ValueError(f"{given} holds no images; the formats are {', '.join(SUFFIXES)}")
        for path in found:
            sources.setdefault(path.resolve(), path)
    return list(sources.values())


def stored_record(labels: Path) -> dict[str, Any] | None:
    """The record of labels that this package wrote; else None."""
    try:
        return read_raw(labels, lazy=True).record
    except (ValueError, OSError):
        return None


class Partners:
    """One file for all images, or a folder with one for each: "a" or "a_mask" for "a"."""

    def __init__(self, path: Path, kind: str) -> None:
        self._path, self._kind = path, kind
        self.files = _images(path)
        self._by_stem = defaultdict(list)
        for file in self.files:
            self._by_stem[image_stem(file)].append(file)
        if self.files != [path] and kind not in ("depth", "boundaries"):
            for file in sorted(path.glob("[!.]*")):
                if vectors.is_drawing(file):
                    self.files.append(file)
                    self._by_stem[vectors.drawing_stem(file)].append(file)

    def of(self, source: Path, series_name: str = "") -> list[Path]:
        """The files that might be an image's."""
        if self.files == [self._path]:
            return self.files
        stem = image_stem(source)
        for name in [f"{stem}_{series_name}"] * bool(series_name) + [stem]:
            found = self._by_stem.get(name, []) + self._by_stem.get(f"{name}_{self._kind}", [])
            if found := [path for path in found if path.resolve() != source.resolve()]:
                break
        return found


def _images(path: Path) -> list[Path]:
    return list_images(path) if path.is_dir() and not is_image(path) else [path]


def _without_outputs(found: list[Path]) -> list[Path]:
    parts = {path: image_stem(path).rpartition("_") for path in found}
    made = {path for path, part in parts.items() if part[2] in OUTPUT_IMAGES}
    ours = {path for path in made if not _is_picture(path) and stored_record(path) is not None}
    names = {parts[path][0] for path in ours}
    pictures = {path for path in made if _is_picture(path) and parts[path][0] in names}
    stems = set(map(image_stem, found))
    drawn = {path for path, part in parts.items() if part[2] == "scribbles" and part[0] in stems}
    left_out = ours | pictures | drawn
    return [path for path in found if path not in left_out]


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def _movies(inputs: Sequence[Path]) -> dict[Path, tuple[Path, ...]]:
    """Each folder is one movie, and files that are named one by one are one."""
    loose = tuple(path for path in inputs if _images(path) == [path])
    movies = {path: tuple(find_images([path])) for path in inputs if path not in loose}
    return movies | ({loose[0].resolve().parent: loose} if loose else {})


def _series(source: Path, wanted: str | None) -> dict[int, str]:
    """The numbers of a file's images, with their names if there are several."""
    try:
        names = ("",) if _is_picture(source) else read_raw(source, lazy=True).series_names
    except (ValueError, OSError):  # it is reported when its turn comes
        return {0: ""}
    chosen = {i: name for i, name in enumerate(names) if wanted in (None, name)}
    chosen = chosen or {i: name for i, name in enumerate(names) if wanted == str(i)}
    if not chosen:
        listed = ", ".join(name or str(i) for i, name in enumerate(names[:20]))
        raise ValueError(f"{source} has no series {wanted!r}, but has {listed}")
    return chosen if len(names) > 1 else {0: ""}


def _base_of(output: Path) -> Path:
    name = image_stem(output).removesuffix("_labels")
    if not is_label_slot(output):
        return output.with_name(name)
    store = [parent for parent in output.parents if is_image(parent)][-1]
    inner = output.parent.parent.relative_to(store).parts
    return store.with_name("_".join([image_stem(store), *inner, name]))  # not among its chunks


def _check_apart(items: list[Item], others: Sequence[str], inputs: list[Path]) -> None:
    folders = {path for path in inputs if path.is_dir() and not is_image(path)}
    read = {path.resolve() for path in inputs if path not in folders}
    holders = {parent: path for path in read for parent in path.parents}
    owners: dict[str, Item] = {}
    for item in items:
        if (other := owners.setdefault(str(item.base).casefold(), item)) is not item:
            raise ValueError(f"{other.title} and {item.title} would have the same outputs")
        for path in (item.labels, *map(item.output, others)):
            whole = path.resolve()
            around = set() if is_label_slot(path) else set(whole.parents)
            if clash := holders.get(whole) or next(iter(read & {whole, *around}), None):
                raise ValueError(
                    f"the output {path} would change the input {clash}: choose another"
                )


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
    return names


def _namesakes(names: dict[Path, str]) -> list[list[Path]]:
    groups = defaultdict(list)
    for source, name in names.items():
        groups[name.casefold()].append(source)  # many file systems ignore case
    return [group for group in groups.values() if len(group) > 1]
