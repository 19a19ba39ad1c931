"""Where each image's outputs go. An image keeps the name that it has in a folder of results."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePath

from ...files import check_labels_output, image_stem, is_label_slot
from ...files.formats import SUFFIXES, is_image
from ..picture import fingerprints
from .inputs import Item
from .ledger import (
    Entry,
    OutputRecord,
    decisive,
    entries_in,
    file_key,
    place_of,
    restore_entries,
    stored_record,
)
from .migrations import upgrade

_OTHER_SUFFIX = re.compile(r"\.(bmp|gif|webp|npz|csv|h5|hdf5|gz|geojson|zip)$")


def with_outputs(
    items: Sequence[Item], output: Path, kinds: Sequence[str], other_inputs: Iterable[Path] = ()
) -> list[Item]:
    """The items with their outputs. No output is that of another item, nor part of any input.

    `output` is a folder, or the name of a single image's labels, which are the first of `kinds`.
    The folder's ledger is brought up to date, as it tells which images have results already.
    """
    if names_one_file(output):
        check_labels_output(output, overwrite=True)
        if len(items) > 1:
            raise ValueError(
                f"the output {output} names one file, but there are {len(items)} images or "
                "series: give a folder"
            )
        named = [replace(items[0], base=_base_of(output), labels=output)]
        upgrade(named[0].base.parent)
    elif output.exists() and not output.is_dir():
        raise ValueError(f"the output {output} is a file: give a folder, a .tif or an .ome.zarr")
    else:
        upgrade(output)
        restore_entries(output)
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


def identity(item: Item) -> Entry:
    """The ledger's entry for an image, with no outputs."""
    files = [file_key(path) for path in item.files or [item.whole_path]]
    return Entry(item.name, item.series_name, place_of(item.whole_path), files)


def read_otherwise(items: Sequence[Item], entries: Mapping[Path, Entry]) -> list[Path]:
    """The bases of earlier images whose files are now parts of other images, or the reverse."""
    used = {(key, item.series_name) for item in items for key in identity(item).files}
    bases = {item.base for item in items}
    return [
        base
        for base, entry in entries.items()
        if base not in bases and any((key, entry.series) in used for key in entry.files)
    ]


def _bases(items: Sequence[Item], output: Path, kind: str) -> list[Path]:
    """Those that the images have already; else their stems, and what tells namesakes apart."""
    short = _short_names({item.whole_path for item in items})
    wanted = [output / _with_series(short[item.whole_path], item) for item in items]
    if not output.is_dir():
        return wanted
    choices = [[output / name for name in _possible_names(item)] for item in items]
    entries = _entries(output, {base for bases in choices for base in bases}, kind)
    earlier = _by_name_or_files(items, entries)
    earlier |= _by_pixels(items, choices, wanted, entries, earlier)
    # The results of an image from another folder stay, even if it is not in this batch.
    holders = {base: (x.source, x.series) for base, x in entries.items() if x.place}
    holders |= {base: (items[n].name, items[n].series_name) for n, base in earlier.items()}
    taken = {str(base).casefold() for base in holders}
    in_tables = {(base.parent, *name) for base, name in holders.items()}

    def is_free(base: Path, item: Item) -> bool:
        is_listed = (base.parent, item.name, item.series_name) in in_tables
        return str(base).casefold() not in taken and not is_listed

    reserved, bases = {*wanted, *entries}, []
    for number, (item, base) in enumerate(zip(items, wanted, strict=True)):
        if number not in earlier and not is_free(base, item):
            others = (x for x in choices[number] if x not in reserved and is_free(x, item))
            base = next(others, base)
            reserved.add(base)
        bases.append(earlier.get(number, base))
    return bases


def _entries(output: Path, bases: set[Path], kind: str) -> dict[Path, Entry]:
    """Those in the folders of these bases. Lone labels have none, so their record stands in."""
    entries: dict[Path, Entry] = {}
    for folder in {output, *(base.parent for base in bases)}:
        entries |= entries_in(folder)
    for base in bases - entries.keys():
        if (labels := Path(f"{base}_{kind}")).exists():
            record = (stored_record(labels) or {}).get("options", {})
            entries[base] = Entry(outputs={labels.name: OutputRecord("", decisive(record))})
    return entries


def _by_name_or_files(items: Sequence[Item], entries: Mapping[Path, Entry]) -> dict[int, Path]:
    """By an item's number, the base of its earlier results. A pattern may give it another name."""
    by_name = {(x.place, x.source, x.series): base for base, x in entries.items()}
    by_files = {(frozenset(x.files), x.series): base for base, x in entries.items()}
    found = {}
    for number, image in enumerate(map(identity, items)):
        named = by_name.get((image.place, image.source, image.series))
        if base := named or by_files.get((frozenset(image.files), image.series)):
            found[number] = base
    return found


def _by_pixels(
    items: Sequence[Item],
    choices: Sequence[Sequence[Path]],
    wanted: Sequence[Path],
    entries: Mapping[Path, Entry],
    known: Mapping[int, Path],
) -> dict[int, Path]:
    """The same for the other items, which may have been moved or renamed since."""
    taken, found = set(known.values()), {}
    folders = {place_of(item.whole_path): item.whole_path.parent for item in items}
    renamed = defaultdict(list)
    for base, entry in entries.items():
        if base not in taken and entry.place in folders and entry.files:
            name = entry.files[0].partition("/")[2]
            if not (folders[entry.place] / name).exists():
                renamed[entry.fingerprint].append(base)
    for number, item in enumerate(items):
        namesakes = [base for base in choices[number] if base in entries and base not in taken]
        is_settled = all(base == wanted[number] and not entries[base].place for base in namesakes)
        if number in known or (is_settled and not renamed):
            continue
        with suppress(ValueError, OSError):  # it is reported when its turn comes
            fingerprint = fingerprints(item.open())["source"]
            same = [base for base in namesakes if entries[base].fingerprint == fingerprint]
            same += [base for base in renamed.get(fingerprint, ()) if base not in taken]
            if same:
                found[number] = same[0]
                taken.add(same[0])
    return found


def _possible_names(item: Item) -> Iterator[str]:
    """All that `_short_names` might call an image, the shortest first."""
    folders = _folder_names(item.whole_path)
    for start in range(len(folders), -1, -1):
        for name in dict.fromkeys([image_stem(item.name), item.name]):
            yield _with_series(str(Path(*folders[start:], name)), item)


def _folder_names(source: PurePath) -> list[str]:
    """Those that lead to an image. A drive counts as a folder, since it may be all that differs."""
    drive = re.sub(r"\W+", "_", source.drive).strip("_")
    return [name for name in (drive, *source.parent.parts[1:]) if name]


def _with_series(name: str, item: Item) -> str:
    return f"{name}_{item.series_name}" if item.series_name else name


def _short_names(sources: Iterable[Path]) -> dict[Path, str]:
    """Each image's stem. Namesakes keep their folders and, if that is not enough, their suffix."""
    names = {source: image_stem(source) for source in sources}
    for group in _namesakes(names):
        folders = [_folder_names(source) for source in group]
        levels = zip(*folders, strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        for source, parts in zip(group, folders, strict=True):
            names[source] = str(Path(*parts[shared:], names[source]))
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
