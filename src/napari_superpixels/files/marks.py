"""What was painted in an image file: the one reader of masks, scribbles and numbered objects.

Each is stored as numbers, in a palette or in colours. A mask asks only which pixels are drawn, and
they may be most of the image. The others ask what each drawn pixel is, too.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy

from ..core.typing import Array
from .axes import guess_axes, is_colour
from .formats import PICTURE_SUFFIXES, image_suffix
from .lazy import sliceable
from .raw import RawImage, is_nodata

_FEW_COLOURS = 8  # are all meant, however thin their strokes
_MANY_SHADES = 32  # are an image, not paint
_FLAT = 0.75  # of the pixels are like the next one in paint, and few in a photograph
_UNSEEN = 16  # of 255, from the ground: a soft brush's faintest trace

Colour = tuple[int, int, int]

# Okabe and Ito's, which stay apart with any colour vision.
CLASS_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2")


class Mark(NamedTuple):
    """What a file says of one class or object. It says at least one of these."""

    number: int | None = None
    name: str | None = None
    colour: str | None = None


class Scribbles(NamedTuple):
    """A value for each pixel, perhaps lazy and 0 where nothing is drawn, and what each means."""

    marks: Any
    legend: dict[int, Mark]

    def meaning(self, value: int) -> Mark:
        """The mark that a value stands for: just its number, unless the legend has it."""
        return self.legend.get(value, Mark(number=value))


def paint_of(raw: RawImage) -> tuple[Array, Array] | None:
    """The colours or greys, and any transparency, each along a last axis. None for numbers."""
    axes = guess_axes(raw).axes
    if "C" not in axes or not (raw.alpha or is_colour(raw, axes)):
        return None
    data = np.moveaxis(np.asarray(raw.data), axes.index("C"), -1)
    colour, alpha = np.split(data, [-1 if raw.alpha else 3], axis=-1)
    return colour, alpha


def read_mask(raw: RawImage, title: str) -> Any:
    """An array that is not 0 where something is drawn. Errors call the file `title`."""
    if raw.palette is not None:
        return _drawn_in_palette(raw, raw.palette, title)
    if (paint := paint_of(raw)) is None:
        return _numbers(raw)
    colour, alpha = paint
    if not alpha.all():  # on a transparent background any paint counts, even black
        return alpha[..., 0] != 0
    drawn = colour.any(axis=-1)
    if drawn.all() and (colour != colour.reshape(-1, colour.shape[-1])[0]).any():
        raise _no_background(title)
    return drawn


def read_marks(raw: RawImage, title: str, image: Any = None) -> Scribbles:
    """The classes or objects. Numbers keep their values, and each colour gets one.

    `image`, with its channels last, is what the paint may lie on a copy of.
    """
    if raw.palette is not None:
        return _indexed(raw, raw.palette, title)
    if (paint := paint_of(raw)) is not None:
        return _painted(*paint, image, title)
    entries = (raw.record or {}).get("options", {}).get("classes", ())  # if this package wrote it
    legend = {x["value"]: Mark(x["value"], x["name"], x["colour"]) for x in entries}
    return Scribbles(_numbers(raw), legend)


def _numbers(raw: RawImage) -> Any:
    """The values before any calibration, which may turn 0 into anything. No-data becomes 0."""
    is_calibrated = raw.samples is not None and raw.samples.shape == raw.data.shape
    numbers = sliceable(raw.samples if is_calibrated else raw.data)
    if raw.nodata is None:
        return numbers
    data = sliceable(raw.data)
    return np.where(is_nodata(data, raw.nodata) | np.isnan(data), 0, numbers)


def _drawn_in_palette(raw: RawImage, palette: Array, title: str) -> Any:
    """Where a palette image is drawn on: what is not transparent, or else not the background."""
    indices = sliceable(raw.samples)
    colours = palette[:, :3]
    opaque = palette[:, 3] > 0
    starts_at_zero = indices.shape == raw.data.shape or not colours[0].any()  # a ramp, or black
    if opaque.all() and starts_at_zero:
        return indices != 0
    indices = np.asarray(indices).astype(np.intp)
    used = np.bincount(indices.ravel(), minlength=len(colours)) > 0
    if not opaque[used].all():
        return opaque[indices]
    if starts_at_zero:
        return indices != 0
    # Paint programs order a palette as they like. The rim of a mask is mostly background.
    rim = np.concatenate([indices.take([0, -1], axis).ravel() for axis in (-2, -1)])
    black = used & ~colours.any(axis=1)
    if black[rim].mean() > 0.5:
        return ~black[indices]
    if (rim == 0).mean() > 0.5 and not black.any():
        return indices != 0
    raise _no_background(title)


def _indexed(raw: RawImage, palette: Array, title: str) -> Scribbles:
    """The marks of a palette image: a TIFF's numbers, or a PNG's, which may stand for colours."""
    if image_suffix(raw.path or "") not in PICTURE_SUFFIXES:
        return Scribbles(sliceable(raw.samples), {})
    indices, colours = np.asarray(raw.samples).astype(np.int32), palette[:, :3]
    drawn = np.asarray(_drawn_in_palette(raw, palette, title))
    used = np.unique(indices[drawn]).tolist()
    if (colours[used] == colours[used, :1]).all() and 0 not in used:
        return Scribbles(indices * drawn, {})
    if np.array_equal(drawn, indices != 0):
        legend = {i: Mark(number=i, colour=to_hex(colours[i])) for i in used}
        return Scribbles(_without_blends(indices, title), legend)
    legend = {i + 1: Mark(colour=to_hex(colours[i])) for i in used}
    return Scribbles(_without_blends((indices + 1) * drawn, title), legend)


def _painted(colour: Array, alpha: Array, image: Any, title: str) -> Scribbles:
    """Paint on a transparent or plain ground, or on a copy of the image."""
    is_grey, is_black = (colour == colour[..., :1]).all(axis=-1), ~colour.any(axis=-1)
    is_opaque = alpha.all()
    if is_grey.all() and is_opaque and is_black.mean() > 0.5:
        return Scribbles(colour[..., 0], {})
    shown = colour >> 8 if colour.dtype == np.uint16 else colour
    codes = (np.broadcast_to(shown, (*is_grey.shape, 3)) @ [2**16, 2**8, 1]).astype(np.int32)
    is_ground = codes == np.median(codes)
    if not is_opaque:
        drawn = alpha[..., 0] > alpha.max() / 2
    elif (changed := _changed(colour, image)) is not None:
        drawn = changed
    elif 0.5 < is_grey.mean() < 1 and len(np.unique(codes[is_grey])) > _MANY_SHADES:
        drawn = ~is_grey
    elif is_ground.mean() > 0.5:
        drawn = np.abs(shown - shown[is_ground][0].astype(int)).max(axis=-1) > _UNSEEN
    elif is_black.any() and (codes[..., 1:] == codes[..., :-1]).mean() > _FLAT:
        drawn = ~is_black  # objects that fill the field
    else:
        raise ValueError(
            f"{title} does not show what is paint: save the paint alone, on a transparent or "
            "black background"
        )
    used, which = np.unique(codes[drawn], return_inverse=True)
    marks = np.zeros(codes.shape, np.int32)
    marks[drawn] = which + 1
    marks = _without_blends(marks, title)
    if is_grey.all() and is_opaque and np.array_equal(drawn, ~is_black):
        return Scribbles(colour[..., 0], {})
    return Scribbles(marks, {i: Mark(colour=f"#{x:06x}") for i, x in enumerate(used.tolist(), 1)})


def _changed(colour: Array, image: Any) -> Array | None:
    """Where a copy of the image was painted on; None if it is no copy, or just as black."""
    if image is None or image.shape != colour.shape:
        return None
    same = (colour == np.asarray(image)).all(axis=-1)
    return ~same if same.mean() > 0.5 and len(np.unique(colour[same])) > _MANY_SHADES else None


def _without_blends(marks: Array, title: str) -> Array:
    """The marks without the many colours that a soft brush leaves at the rim of its strokes.

    Blends fill no area. If most colours do, the brush was hard, and the smallest is meant too.
    """
    counts = np.bincount(marks.ravel())
    corner = marks[..., :-1, :-1]
    others = (marks[..., 1:, :-1], marks[..., :-1, 1:], marks[..., 1:, 1:])
    solid = np.logical_and.reduce([corner == other for other in others])
    fills_area = np.bincount(corner[solid], minlength=len(counts)) > counts / 4
    colours = np.count_nonzero(counts[1:])
    if colours <= _FEW_COLOURS or fills_area[1:].sum() > colours / 2:
        return marks
    meant = marks * fills_area[marks]
    strokes = scipy.ndimage.label(marks, np.ones((3,) * marks.ndim))[0]
    are_rims = np.isin(strokes[marks > 0], strokes[meant > 0]).mean() >= 0.9
    if not are_rims or fills_area.sum() > _MANY_SHADES:
        raise ValueError(
            f"{title} has {colours} colours: paint each class in one, with a hard, opaque brush"
        )
    return meant


def _no_background(title: str) -> ValueError:
    return ValueError(
        f"{title} does not show which of its colours is the background: save it as a grey image "
        "that is 0 outside, or with a transparent background"
    )


def class_colour(index: int) -> Colour:
    """The colour of the class at this position, counted from 0."""
    return from_hex(CLASS_COLOURS[index % len(CLASS_COLOURS)])


def from_hex(colour: str) -> Colour:
    """Red, green and blue from "#rrggbb"."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def to_hex(colour: Iterable[int]) -> str:
    """The text "#rrggbb" for red, green and blue from 0 to 255."""
    return "#" + bytes(map(int, colour)).hex()
