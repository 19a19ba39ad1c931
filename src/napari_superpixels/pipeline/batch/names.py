"""Where each image's outputs go. An image keeps the name that it has in a folder of results."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...files import check_labels_output, image_stem, is_label_slot
from ...files.formats import SUFFIXES, is_image
from ..picture.fingerprint import fingerprints
from .inputs import Item
from .receipts import receipts_in, stored_record

_OTHER_SUFFIX = re.compile(r"\.(bmp|gif|webp|npz|csv|h5|hdf5|gz|geojson|zip)$")


def with_outputs(
    items: Sequence[Item], output: Path, kinds: Sequence[str], other_inputs: Iterable[Path] = ()
) -> list[Item]:
    """The items with their outputs. No output is that of another item, nor part of any input.

    `output` is a folder, or the name of a single image's labels, which are the first of `kinds`.
    """
    if names_one_file(output):
        check_labels_output(output, overwrite=True)
        if len(items) > 1:
            raise ValueError(
                f"the output {output} names one file, but there are {len(items)} images or "
                "series: give a folder"
            )
        named = [replace(items[0], base=_base_of(output), labels=output)]
    elif output.exists() and not output.is_dir():
        raise ValueError(f"the output {output} is a file: give a folder, a .tif or an .ome.zarr")
    else:
        bases = _bases(items, output, kinds[0])
        named = [
            replace(item, base=base, labels=Path(f"{base}_{kinds[0]}"))
            for item, base in zip(items, bases, strict=True)
        ]
    maps = (path for item in items for found in item.maps.values() for path in found)
    sources = (path for item in items for path in item.files or [item.source])
    _check_apart(named, kinds[1:], {*sources, *maps, *other_inputs})
    return named


def names_one_file(output: Path) -> bool:
    """Whether this is meant as one output, and not as a folder for them."""
    name = output.name.lower()
    return bool(name.endswith(SUFFIXES) or _OTHER_SUFFIX.search(name) or is_label_slot(output))


def _bases(items: Sequence[Item], output: Path, kind: str) -> list[Path]:
    """Those that the images have already; else their stems, and what tells namesakes apart."""
    short = _short_names({item.whole_path for item in items})
    wanted = [output / _with_series(short[item.whole_path], item) for item in items]
    earlier = _earlier_bases(items, wanted, output, kind)
    taken = {str(base).casefold() for base in earlier.values()}
    bases = []
    for number, (item, base) in enumerate(zip(items, wanted, strict=True)):
        if number not in earlier and str(base).casefold() in taken:
            others = (output / name for name in _possible_names(item))
            free = (x for x in others if str(x).casefold() not in taken and x not in wanted)
            base = next((x for x in free if not Path(f"{x}_{kind}").exists()), base)
        bases.append(earlier.get(number, base))
    return bases


def _earlier_bases(
    items: Sequence[Item], wanted: list[Path], output: Path, kind: str
) -> dict[int, Path]:
    """By an item's number, its results from a run that had other inputs, and so other names.

    They are known by their receipts. Where the image has been moved or renamed since, or there are
    no receipts, they are known by its pixels.
    """
    if not output.is_dir():
        return {}
    noted = cache(receipts_in)
    found: dict[int, Path] = {}
    candidates = [
        [x for name in _possible_names(item) if (x := Path(f"{output / name}_{kind}")).exists()]
        for item in items
    ]
    folders = {output, *(labels.parent for own in candidates for labels in own)}
    receipts = {labels: each for folder in folders for labels, each in noted(folder).items()}
    receipts = {x: each for x, each in receipts.items() if x.name.endswith(kind) and x.exists()}
    owners = {(each.place, each.file, each.series): x for x, each in receipts.items()}
    for number, item in enumerate(items):
        if labels := owners.get((item.place, item.first_file, item.series_name)):
            found[number] = labels
    taken, homes = set(found.values()), {item.place: item.whole_path.parent for item in items}
    source_of = cache(_source_fingerprint)
    of_renamed = defaultdict(list)
    for labels, each in receipts.items():
        if (
            labels not in taken
            and each.place in homes
            and not (homes[each.place] / each.file).exists()
        ):
            of_renamed[source_of(labels)].append(labels)
    for number, item in enumerate(items):
        free = [labels for labels in candidates[number] if labels not in taken]
        if number in found or not (of_renamed or set(free) - {Path(f"{wanted[number]}_{kind}")}):
            continue
        with suppress(ValueError, OSError):  # it is reported when its turn comes
            own = fingerprints(item.open())["source"]
            same = [*(x for x in free if source_of(x) == own), *of_renamed.get(own, ())]
            if labels := next((x for x in same if x not in taken), None):
                found[number] = labels
                taken.add(labels)
    return {n: Path(str(labels).removesuffix(f"_{kind}")) for n, labels in found.items()}


def _source_fingerprint(labels: Path) -> str | None:
    return (stored_record(labels) or {}).get("options", {}).get("fingerprints", {}).get("source")


def _possible_names(item: Item) -> Iterator[str]:
    """All that `_short_names` might call an image, the shortest first."""
    folders = item.whole_path.parent.parts[1:]
    for start in range(len(folders), -1, -1):
        for name in dict.fromkeys([image_stem(item.name), item.name]):
            yield _with_series(str(Path(*folders[start:], name)), item)


def _with_series(name: str, item: Item) -> str:
    return f"{name}_{item.series_name}" if item.series_name else name


def _short_names(sources: Iterable[Path]) -> dict[Path, str]:
    """Each image's stem. Namesakes keep their folders and, if that is not enough, their suffix."""
    names = {source: image_stem(source) for source in sources}
    for group in _namesakes(names):
        shared = os.path.commonpath([source.parent for source in group])
        for source in group:
            names[source] = str(source.parent.relative_to(shared) / names[source])
    for group in _namesakes(names):
        for source in group:
            names[source] = str(Path(names[source]).with_name(source.name))
    return names


def _namesakes(names: dict[Path, str]) -> list[list[Path]]:
    groups = defaultdict(list)
    for source, name in names.items():
        groups[name.casefold()].append(source)  # many file systems ignore case
    return [group for group in groups.values() if len(group) > 1]


def _base_of(output: Path) -> Path:
    name = image_stem(output).removesuffix("_labels")
    if not is_label_slot(output):
        return output.with_name(name)
    store = [parent for parent in output.parents if is_image(parent)][-1]
    inner = output.parent.parent.relative_to(store).parts
    return store.with_name("_".join([image_stem(store), *inner, name]))  # not among its chunks


def _check_apart(items: list[Item], others: Sequence[str], inputs: set[Path]) -> None:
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
