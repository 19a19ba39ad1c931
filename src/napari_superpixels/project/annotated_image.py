"""One image of a project, with what was drawn on it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..classify.corrections import DELETE, Correction
from ..core.typing import Array
from ..pipeline import Picture
from ..pipeline.picture import FrameIndex
from .images import StoredPicture

_MOST_PIXELS = 2**25  # of a frame: beyond this, a stroke's answer takes too long to be of use
_MOST_PIXELS_OF_A_LEVEL = 2**23


class Strokes(NamedTuple):
    """The scribbled pixels of one frame: the flat index and the class of each."""

    places: Array
    marks: Array

    def as_array(self, shape: tuple[int, ...]) -> Array:
        array = np.zeros(shape, np.uint8)
        array.flat[self.places] = self.marks
        return array


_NONE = Strokes(np.zeros(0, np.intp), np.zeros(0, np.uint8))


class AnnotatedImage:
    """Its attributes are replaced and never changed, so another thread may read them.

    Attributes
    ----------
    scribbles : dict of Strokes
        By frame, for the frames that have any.
    missing : StoredPicture or None
        The record of an image whose file is gone, or has other pixels now. Its picture is blank,
        and its scribbles teach nothing.
    """

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.scribbles: Mapping[FrameIndex, Strokes] = {}
        self.corrections: tuple[Correction, ...] = ()
        self.missing: StoredPicture | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.scribbles or self.corrections)

    def draw(self, frame: FrameIndex, marks: Any) -> bool:
        """Set all of a frame's scribbles from an array; whether they changed."""
        flat = np.asarray(marks).ravel()
        places = np.flatnonzero(flat != 0)
        new = Strokes(places, flat[places].astype(np.uint8))
        if all(map(np.array_equal, self.scribbles.get(frame, _NONE), new)):
            return False
        self.scribbles = _without_empty({**self.scribbles, frame: new})
        return True

    def erase(self, value: int) -> None:
        """Remove the scribbles of one class, and the corrections that have it."""
        kept = [x for x in self.corrections if not (x.outlines and value in x.outlines.classes)]
        self.corrections = tuple(kept) if len(kept) < len(self.corrections) else self.corrections
        scribbles = {}
        for frame, (places, marks) in self.scribbles.items():
            scribbles[frame] = Strokes(places[marks != value], marks[marks != value])
        self.scribbles = _without_empty(scribbles)

    def marks(self, frame: FrameIndex) -> Array:
        """A frame's scribbles as an array."""
        return self.scribbles.get(frame, _NONE).as_array(self.picture.frame_shape)

    def values(self) -> set[int]:
        """The classes that are scribbled."""
        counts = (np.bincount(strokes.marks) for strokes in self.scribbles.values())
        return {value for of_frame in counts for value in np.flatnonzero(of_frame).tolist()}

    def outlined_values(self) -> set[int]:
        """The classes of the objects that its corrections teach."""
        taught = (x.outlines for x in self.corrections if x.outlines and x.action != DELETE)
        return {value for outlines in taught for value in outlines.classes.tolist()}

    def found_again(self, picture: Picture) -> None:
        """Take the pixels of a missing image from where its file is now."""
        maps = picture.maps() | self.picture.maps()
        of_file = {name: getattr(picture, name) for name in ("pixels", "inputs", "raw", "reading")}
        self.picture, self.missing = replace(self.picture, **of_file, **maps), None

    def reread(self, picture: Picture) -> None:
        """Take another picture of the same pixels, in which frames may be slices or the reverse."""
        old = self.picture
        if picture.shape != old.shape:
            raise ValueError(f"{old.name} had shape {old.shape}, and now has {picture.shape}")
        if picture.frame_shape != old.frame_shape:
            if self.corrections:
                raise ValueError("Undo this image's corrections first: its objects would change.")
            marks = np.zeros(old.shape, np.uint8)
            for frame in self.scribbles:
                marks[frame] = self.marks(frame)
            self.scribbles = {}
            for frame in picture.frames():
                self.draw(frame, marks[frame])
        self.picture = picture


def working_pixel_size(picture: Picture, has_levels: bool) -> float | None:
    """The pixel size at which to teach on an image, if its own is too fine for that."""
    most_pixels = _MOST_PIXELS_OF_A_LEVEL if has_levels else _MOST_PIXELS
    excess = math.prod(picture.frame_shape) / most_pixels
    if excess <= 1:
        return None
    return (picture.spacing or (1.0,))[-1] * 2 ** math.ceil(math.log2(excess) / 2)


def _without_empty(scribbles: Mapping[FrameIndex, Strokes]) -> dict[FrameIndex, Strokes]:
    return {frame: strokes for frame, strokes in sorted(scribbles.items()) if len(strokes.places)}
