"""Axis letters: checking those given, and the one rule for those that nobody gave."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core.image.axes import MAX_AUTO_CHANNELS
from .raw import UNKNOWN, RawImage

LETTERS = "TCZYX"
SPATIAL = "ZYX"
POSITION = "P"
"""An axis along which each index is an image of its own. Files have none, layers any number."""

LETTER_OF_NAME = {
    **dict.fromkeys(["t", "time", "frame", "frames"], "T"),
    **dict.fromkeys(["c", "ch", "channel", "channels", "band", "bands", "wavelength"], "C"),
    **dict.fromkeys(["z", "plane", "slice"], "Z"),
    **dict.fromkeys(["y", "row"], "Y"),
    **dict.fromkeys(["x", "col", "column"], "X"),
}

_READINGS = {
    3: ("CYX", "ZYX", "TYX"),
    4: ("CZYX", "ZCYX", "TCYX", "TZYX", "ZYXC", "TYXC"),
    5: ("TCZYX", "TZCYX", "TZYXC"),
}


class Guess(NamedTuple):
    """A letter for each axis, and whether the shape leaves no serious doubt about them."""

    axes: str
    sure: bool


def are_valid(axes: str) -> bool:
    """Whether these are distinct letters of TCZYX, with Y and X among them."""
    return len(set(axes)) == len(axes) and set("YX") <= set(axes) <= set(LETTERS)


def check_axes(axes: str, shape: tuple[int, ...]) -> str:
    """`axes` in capitals; ValueError unless it names each axis of `shape`."""
    if not isinstance(axes, str):
        raise TypeError(f'axes must be a string such as "ZYX", not {axes!r}')
    if len(axes) != len(shape) or not are_valid(axes.upper()):
        raise ValueError(
            f"axes={axes!r} (--axes) does not fit shape {shape}: give {len(shape)} different "
            f"letters from {LETTERS}, with Y and X among them"
        )
    return axes.upper()


def check_label_axes(axes: str | None, shape: Sequence[int]) -> str:
    """The axes of labels of this shape, in capitals. Three are a volume unless `axes` says not."""
    letters = "TZYX"[-len(shape) :] if axes is None else axes.upper()
    if letters not in ("YX", "ZYX", "TYX", "TZYX") or len(letters) != len(shape) or 0 in shape:
        raise ValueError(
            f"axes must be YX, ZYX, TYX or TZYX, a letter for each axis of the shape "
            f"{tuple(shape)}, and no axis may be empty" + (f"; got {axes!r}" if axes else "")
        )
    return letters


def is_colour(raw: RawImage, axes: str) -> bool:
    """Whether the channels are RGB, with or without a fourth. Nothing else decides this.

    They are if the file or layer says so or, where it cannot say, if they are the last axis.
    """
    tagged = axes.endswith("C") if raw.rgb is None else raw.rgb and "C" in axes
    return tagged and raw.data.shape[axes.index("C")] in (3, 4)


def settle_axes(raw: RawImage, axes: str | None = None, *, has_depth: bool = False) -> str:
    """The given axes, or else a sure guess. ValueError, with the readings, if there is none."""
    shape = tuple(raw.data.shape)
    if axes is not None:
        lacks_colour = raw.rgb and len(axes) == len(shape) - 1 and "C" not in axes.upper()
        return check_axes(axes + "C" if lacks_colour else axes, shape)
    guess = guess_axes(raw, has_depth=has_depth)
    if guess.sure and are_valid(guess.axes):
        return guess.axes
    *others, last = _READINGS.get(len(shape), _READINGS[5])
    raise ValueError(
        f"the axes of shape {shape} are ambiguous: they could be {', '.join(others)} or {last} "
        f'(T time, C channels, Z slices). Say which, as in axes="{others[0]}" or --axes {others[0]}'
    )


def guess_axes(raw: RawImage, *, has_depth: bool = False) -> Guess:
    """Fill in the axes that are not named, by their lengths and places."""
    shape = tuple(raw.data.shape)
    letters = list(raw.axes.ljust(len(shape), UNKNOWN))
    for axis, letter in enumerate(letters):
        if letter != POSITION and (letter not in LETTERS or letter in letters[axis + 1 :]):
            letters[axis] = UNKNOWN
    last, sure = len(shape) - 1, True
    if "C" not in letters and len(shape) > 2:
        short = [
            axis
            for axis, length in enumerate(shape)
            if letters[axis] == UNKNOWN and axis != last - 1
            if length <= MAX_AUTO_CHANNELS and (length > 1 or axis == last)
        ]
        if short:
            letters[short[-1]], sure = "C", short[-1] == last
    unknown = [axis for axis, letter in enumerate(letters) if letter == UNKNOWN]
    for letter in "XY":
        if letter not in letters and unknown:
            letters[unknown.pop()] = letter
    in_colour = is_colour(raw, "".join(letters))
    for axis in sorted(unknown, key=lambda axis: (shape[axis] == 1, -axis)):
        has_thickness = bool(raw.lengths.get(axis, (None,))[0])
        is_video = shape[axis] > 1 and (has_depth or (in_colour and not has_thickness))
        letters[axis] = next((x for x in ("T" if is_video else "ZT") if x not in letters), POSITION)
    return Guess("".join(letters), sure and sum(shape[axis] > 1 for axis in unknown) < 2)
