"""Images with their ground truth: one by one, or a folder in the BSDS500 layout or a plain one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.io
from numpy.typing import NDArray
from skimage import transform

from ..core.image.axes import ChannelAxis, resolve_channel_axis, spatial_shape
from ..core.labels import colours_as_labels
from ..core.metrics import connected_pieces
from ..core.typing import Array
from ..files import image_stem, is_image, list_images, read_image
from ..pipeline import Picture, Reading, open_picture
from ..pipeline.batch.inputs import Item, Partners


@dataclass(frozen=True, eq=False)
class Case:
    """An image, and what to score its superpixels against.

    Attributes
    ----------
    name : str
        What the results call this image.
    image, channel_axis, spacing, depth, mask
        As for the methods.
    truths : sequence of label images
        With none, only the metrics that need no truth are computed.
    scored : array of bool, optional
        False where nobody labelled the pixel.
    """

    name: str
    image: Array
    truths: Sequence[Array] = ()
    channel_axis: ChannelAxis = "auto"
    spacing: Sequence[float] | None = None
    depth: Array | None = None
    scored: NDArray[np.bool_] | None = None
    mask: NDArray[np.bool_] | None = None

    def __post_init__(self) -> None:
        truths = [("truth", truth) for truth in self.truths]
        for role, array in [*truths, *self._maps().items()]:
            if array.shape != self.shape:
                raise ValueError(
                    f"{role} has shape {array.shape}, but the image has {self.shape}; "
                    "give it one value for each pixel"
                )

    def _maps(self) -> dict[str, Any]:
        maps = {"depth": self.depth, "scored": self.scored, "mask": self.mask}
        return {name: array for name, array in maps.items() if array is not None}

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the labels."""
        return spatial_shape(self.image.shape, self.channel_axis)

    @property
    def channels_last(self) -> Array:
        """A view of the image with a last axis of channels, even if there is only one."""
        axis = resolve_channel_axis(self.image.shape, self.channel_axis)
        return self.image[..., np.newaxis] if axis is None else np.moveaxis(self.image, axis, -1)

    @property
    def is_rgb(self) -> bool:
        """Whether the methods take the channels for sRGB."""
        axis = resolve_channel_axis(self.image.shape, self.channel_axis)
        return axis == len(self.shape) and self.image.shape[-1] == 3

    def resized(self, scale: float) -> Self:
        """This case with every spatial axis `scale` times as long."""
        if scale == 1:
            return self
        shape = [max(1, round(length * scale)) for length in self.shape]
        axis = resolve_channel_axis(self.image.shape, self.channel_axis)
        full_shape = shape if axis is None else np.insert(shape, axis, self.image.shape[axis])
        image = transform.resize(self.image, full_shape, preserve_range=True)
        if self.image.dtype.kind in "iu":
            image = image.round()

        # Labels and the holes in a depth map must not be blended.
        centres = [
            (2 * np.arange(new) + 1) * old // (2 * new)
            for new, old in zip(shape, self.shape, strict=True)
        ]
        nearest = np.ix_(*centres)
        return replace(
            self,
            image=image.astype(self.image.dtype),
            channel_axis=axis,
            truths=[truth[nearest] for truth in self.truths],
            **{name: array[nearest] for name, array in self._maps().items()},
        )


def case_of(frame: Picture, truths: Sequence[Array], scored: Any = None) -> Case:
    """The case of one frame that is in memory."""
    arguments = frame.image_arguments()
    image, axis = arguments["image"], arguments["channel_axis"]
    if axis is not None and not frame.colour:  # a case's last axis of three is RGB
        image, axis = np.moveaxis(image, -1, 0), 0
    mask = None if frame.mask is None or frame.mask.all() else frame.mask  # any mask changes slic
    return Case(frame.name, image, truths, axis, frame.spacing, frame.depth, scored, mask)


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
    known = sorted(path.name for path in (root / "images").glob("[!.]*") if path.is_dir())
    if unknown := [split for split in splits if split not in known]:
        raise ValueError(f"split {unknown[0]!r} is not in {root}; choose from {', '.join(known)}")
    for split in dict.fromkeys(splits or known):
        for image in list_images(root / "images" / split):
            truth = root / "groundTruth" / split / f"{image.stem}.mat"
            if not truth.is_file():
                raise FileNotFoundError(f"{image} has no truth: {truth} is missing")
            yield CaseFiles(f"{split}/{image.name}", image, [truth], None)


def _plain_entries(root: Path) -> Iterator[CaseFiles]:
    truths, depths = (
        Partners(root / kind, kind) if (root / kind).is_dir() else None
        for kind in ("truth", "depth")
    )
    for image in list_images(root / "images"):
        folder = root / "truth" / image_stem(image)  # of several truths
        paths = list_images(folder) if folder.is_dir() else []
        if truths and not paths:
            paths = [_partner(image, truths)]
        yield CaseFiles(image.name, image, paths, _partner(image, depths) if depths else None)


def _partner(image: Path, partners: Partners) -> Path:
    found = list(filter(is_image, partners.named_after(Item(image, Reading()))))
    if len(found) != 1:
        raise ValueError(
            f"{partners.kind}/ must hold one image named {image_stem(image)}, to go with "
            f"{image.name}, but holds {len(found)}"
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


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Say which of many images or methods a complaint about bad input is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{culprit}: {error}") from error
    except TypeError as error:
        raise TypeError(f"{culprit}: {error}") from error
