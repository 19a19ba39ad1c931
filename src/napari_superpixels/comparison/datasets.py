"""Folders of images with their ground truth: the BSDS500 layout, or a plain one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io

from ..core.labels import colours_as_labels
from ..core.metrics import connected_pieces
from ..core.typing import Array
from ..files import image_stem, list_images, read_image
from ..pipeline import Reading, open_picture
from .cases import Case, case_of
from .runs import blame


class CaseFiles(NamedTuple):
    name: str
    image: Path
    truths: Sequence[Path]
    depth: Path | None


@dataclass(frozen=True)
class Dataset:
    """The cases in a folder, each read only when its turn comes. `open_dataset` makes one."""

    entries: Sequence[CaseFiles]
    unlabelled: bool
    semantic: bool
    axes: str | None

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Case]:
        for entry in self.entries:
            with blame(entry.name):
                case = self._read(entry)
            yield case

    def _read(self, entry: CaseFiles) -> Case:
        picture = open_picture(entry.image, Reading(self.axes), depth=entry.depth)
        if picture.frame_count > 1:
            raise ValueError("the image is a time series; save each frame to a file of its own")
        frame = picture.frame(picture.frames()[0]).loaded()  # now, and not on a method's clock
        axes = self.axes and self.axes.upper().replace("C", "")
        truths = [truth for path in entry.truths for truth in read_truths(path, axes)]
        scored = None
        if self.unlabelled and truths:
            scored = np.logical_and.reduce([truth != 0 for truth in truths])
        truths = [connected_pieces(truth) for truth in truths] if self.semantic else truths
        return case_of(replace(frame, name=entry.name), truths, scored)


def open_dataset(
    folder: str | PathLike[str],
    *,
    splits: Sequence[str] = (),
    limit: int | None = None,
    unlabelled: bool = False,
    semantic: bool = False,
    axes: str | None = None,
) -> Dataset:
    """Find a folder's images and their truths, and check that none is missing.

    Parameters
    ----------
    folder : path
        Holds ``images/SPLIT/`` and ``groundTruth/SPLIT/``, as BSDS500 does; or ``images/``, and
        optionally ``truth/`` and ``depth/``, with files of the same names. A folder
        ``truth/NAME/`` holds several truths for one image.
    splits : sequence of str
        The BSDS500 splits to read; by default, all.
    limit : int, optional
        Read only the first images, in order of name.
    unlabelled : bool
        0 in a truth marks pixels that are not to be scored.
    semantic : bool
        A truth holds classes, and each connected piece of a class is a segment.
    axes : str, optional
        The images' axes, such as "CYX", where the files do not say.
    """
    root = Path(folder)
    if limit is not None and limit < 1:
        raise ValueError(f"limit must be 1 or more, not {limit}")
    if not (root / "images").is_dir():
        raise FileNotFoundError(f"{root} has no images/ folder; name the folder that holds it")
    if (root / "groundTruth").is_dir():
        found = _bsds_entries(root, splits)
    elif splits:
        raise ValueError(f"{root} has no groundTruth/ folder, and so no splits; leave split out")
    else:
        found = _plain_entries(root)
    entries = list(islice(found, limit))
    if not entries:
        raise FileNotFoundError(f"{root / 'images'} holds no TIFF, PNG, JPEG or other image")
    return Dataset(entries, unlabelled, semantic, axes)


def _bsds_entries(root: Path, splits: Sequence[str]) -> Iterator[CaseFiles]:
    known = [path.name for path in _subfolders(root / "images")]
    if unknown := [split for split in splits if split not in known]:
        raise ValueError(f"split {unknown[0]!r} is not in {root}; choose from {', '.join(known)}")
    for split in dict.fromkeys(splits or known):
        for image in list_images(root / "images" / split):
            truth = root / "groundTruth" / split / f"{image.stem}.mat"
            if not truth.is_file():
                raise FileNotFoundError(f"{image} has no truth: {truth} is missing")
            yield CaseFiles(f"{split}/{image.name}", image, [truth], None)


def _plain_entries(root: Path) -> Iterator[CaseFiles]:
    truths, depths = _by_stem(root / "truth"), _by_stem(root / "depth")
    for image in list_images(root / "images"):
        truth = _partner(image, truths, root / "truth")
        several = list_images(truth) if truth and truth.is_dir() else [truth] if truth else []
        yield CaseFiles(image.name, image, several, _partner(image, depths, root / "depth"))


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir())


def _by_stem(folder: Path) -> dict[str, list[Path]] | None:
    if not folder.is_dir():
        return None
    images = list_images(folder)
    subfolders = set(_subfolders(folder)) - set(images)  # an OME-Zarr folder is an image
    found = {path.name: [path] for path in subfolders if list_images(path)}
    for path in images:
        found.setdefault(image_stem(path), []).append(path)
    return found


def _partner(image: Path, by_stem: dict[str, list[Path]] | None, folder: Path) -> Path | None:
    if by_stem is None:
        return None
    found = by_stem.get(image_stem(image), [])
    if len(found) != 1:
        raise ValueError(
            f"{folder} must hold one image named {image_stem(image)}, to go with {image.name}, "
            f"but holds {len(found)}"
        )
    return found[0]


def read_truths(path: Path, axes: str | None = None) -> list[Array]:
    """The true segments in a file. That of BSDS500 holds those of several people."""
    if path.suffix == ".mat":
        try:
            cells = scipy.io.loadmat(path)["groundTruth"]
            return [cell["Segmentation"][0, 0] for cell in cells.ravel()]
        except (scipy.io.matlab.MatReadError, LookupError, ValueError) as error:
            raise ValueError(f"{path} is not a BSDS500 ground truth: {error}") from error
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise ValueError(f"{path} is a JPEG, which blurs labels; save the truth as PNG or TIFF")
    file = read_image(path, axes)
    if file.channel_axis is None:
        return [np.asarray(file.data)]
    colours = np.moveaxis(np.asarray(file.data), file.channel_axis, -1)
    return [colours_as_labels(colours, str(path))]
