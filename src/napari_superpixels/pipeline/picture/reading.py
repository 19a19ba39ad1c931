"""From what a file or layer says to a picture: its colour, transparency, depth and pixel size."""

import math
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ...files.axes import POSITION, SPATIAL, is_colour
from ...files.lazy import as_dask
from ...files.raw import NO_NAME, RGBA, RawImage, distinct_names, is_nodata
from ...files.units import common_spacing, in_unit, time_step_of, unit_symbol
from . import Picture, arrange

ALPHA, DEPTH, CHANNEL = FOURTH_CHANNELS = ("alpha", "depth", "channel")
GREY, COLOURS = ("intensity",), RGBA[:3]

_SAMPLE_SIDE = 512
_NOISELESS = 0.002  # of the spread, between neighbours


@dataclass(frozen=True)
class Reading:
    """What the user says about an image, in place of what it says itself."""

    axes: str | None = None
    spacing: Sequence[float] | None = None
    unit: str | None = None
    fourth_channel: str | None = None
    convert2lab: bool | None = None
    per_frame: bool = False  # one result for each frame, with no lasting ids
    pixel_size: float | None = None  # to work at
    tissue: bool | None = None  # whether to leave out a slide's background
    pattern: str | None = None  # such as "{well}_w{channel}", where each channel has a file
    channels: Mapping[str, str] | None = None  # new names, by {channel}, name or position from 1

    def __post_init__(self) -> None:
        if self.fourth_channel not in (None, *FOURTH_CHANNELS):
            raise ValueError(
                f"fourth_channel must be one of {FOURTH_CHANNELS}, not {self.fourth_channel!r}"
            )
        if self.convert2lab not in (None, True, False):
            raise TypeError(f"convert2lab must be True, False or None, not {self.convert2lab!r}")


def read_picture(raw: RawImage, axes: str, reading: Reading, name: str) -> Picture:
    """The picture of an image whose axes are settled."""
    spacing, unit = pixel_spacing(raw, axes, reading)
    spatial = [axes.index(axis) for axis in SPATIAL if axis in axes]
    letters = axes.replace("T", POSITION) if reading.per_frame else axes
    wanted = "".join(axis * letters.count(axis) for axis in f"{POSITION}TZYX")
    pixels, *levels = (arrange(level, letters, wanted + "C") for level in (raw.data, *raw.levels))
    picture = Picture(
        name,
        pixels,
        wanted,
        _named(raw.channel_names, pixels.shape[-1]),
        spacing=spacing,
        unit=unit,
        origin=None if reading.spacing is not None else raw.origin(spatial, unit),
        time_step=time_step_of(raw.lengths.get(raw.axes.find("T"))) if "T" in letters else None,
        raw=raw,
    )
    fourth = reading.fourth_channel or guess_last_channel(raw, axes)
    if reading.fourth_channel and pixels.shape[-1] != 4:
        raise ValueError(f"fourth_channel needs four channels, which {name} has not")
    picture = at_pixel_size(picture, levels, reading.pixel_size, raw.nodata)
    colour, by_name = is_colour(raw, axes), not reading.fourth_channel
    picture = _sort_channels(picture, fourth, colour, by_name, pixels)
    picture = _with_file_mask(picture, raw, letters)
    if reading.convert2lab and len(picture.channel_names) != 3:
        raise ValueError(f"convert2lab needs red, green and blue, which {name} has not")
    if reading.convert2lab is not None:
        picture = replace(picture, colour=reading.convert2lab)
    return picture


def join_channels(pictures: Sequence[Picture], names: Sequence[str]) -> Picture:
    """Pictures of one shape as the channels of the first. `names` tell them apart."""
    if len(pictures) == 1:
        return pictures[0]
    channels = [
        name if len(picture.channel_names) == 1 else f"{name} {channel}"
        for picture, name in zip(pictures, names, strict=True)
        for channel in picture.channel_names
    ]
    pixels = np.concatenate([as_dask(picture.pixels) for picture in pictures], axis=-1)
    unique = _named(channels, len(channels))
    return replace(pictures[0], pixels=pixels, channel_names=unique, colour=False)


def guess_last_channel(raw: RawImage, axes: str) -> str | None:
    """What the last of four channels holds, or that of others if it is transparency. Else None."""
    count = raw.data.shape[axes.index("C")] if "C" in axes else 1
    if count != 4:
        return ALPHA if raw.alpha and count > 1 else None
    names = [(name or "").lower() for name in raw.channel_names]
    if len(names) == 4 and (DEPTH in names[3] or names == list("rgbd")):
        return DEPTH
    if names and not raw.alpha and not re.fullmatch(NO_NAME, names[-1]):
        return ALPHA if names[-1] in ("a", "alpha") else CHANNEL
    sample = _sample(raw, axes)
    colour, fourth = sample[..., :3], sample[..., 3]
    as_colour, shown = is_colour(raw, axes), fourth[fourth != 0]
    top = 1 if colour.max() <= 1 else 255
    beyond_colours = colour.max() <= top < fourth.max() and np.ptp(fourth) > 0
    opaque = (shown == shown.max()).mean() if shown.size else 1
    if raw.alpha and opaque == 1:
        return ALPHA
    if as_colour and not beyond_colours and opaque > (0.02 if raw.alpha else 0.5):
        return ALPHA
    roughness = _roughness(fourth)
    smooth = roughness <= max(min(_roughness(colour[..., i]) for i in range(3)) / 2, _NOISELESS)
    if as_colour:
        is_depth = beyond_colours or smooth
    else:  # one bright stain beside three dim ones is beyond their range too
        is_depth = beyond_colours and smooth and (roughness <= _NOISELESS or _go_together(colour))
    if is_depth and fourth.min() >= 0:
        return DEPTH
    return ALPHA if raw.alpha else CHANNEL


def _with_file_mask(picture: Picture, raw: RawImage, axes: str) -> Picture:
    """The picture without the pixels that its file masks out. A part of the file has no mask."""
    lengths = tuple(n for axis, n in zip(axes, raw.data.shape, strict=True) if axis != "C")
    if raw.mask is None or tuple(raw.mask.shape) != lengths:
        return picture
    mask = on_pixels_of(picture, arrange(raw.mask, axes.replace("C", ""), picture.axes))
    return replace(picture, mask=mask if picture.mask is None else mask & picture.mask)


def _is_stain(name: str) -> bool:
    return not re.fullmatch(f"{NO_NAME}|r|g|b|{'|'.join(COLOURS)}", name.lower())


def _sort_channels(
    picture: Picture, last: str | None, colour: bool, by_name: bool, stored: Any
) -> Picture:
    """Take transparency and depth out of the channels. `stored` are the full image's pixels."""
    pixels, names = picture.pixels, picture.channel_names
    named = [i for i, name in enumerate(names) if by_name and DEPTH in name.lower()]
    if last in (ALPHA, DEPTH):
        at, rest = len(names) - 1, pixels[..., :-1]
    elif len(named) == 1 < len(names):
        last, at = DEPTH, named[0]
        rest = np.delete(pixels, at, axis=-1)
    elif colour and last is None:
        return replace(picture, channel_names=COLOURS, colour=True)
    else:
        return picture
    names = names[:at] + names[at + 1 :]
    colour = len(names) == 3 and not any(map(_is_stain, names))
    names = COLOURS if colour else _named(names, len(names))
    picture = replace(picture, pixels=rest, channel_names=names, colour=colour)
    if last == DEPTH:
        # A mean of depth and holes would be neither, so a coarser picture takes single pixels.
        depth = on_pixels_of(picture, stored[..., at])
        nodata = picture.raw.nodata if picture.raw else None
        return replace(picture, depth=without_depth_nodata(depth, nodata))
    return replace(picture, mask=pixels[..., at] > 0)


def pixel_spacing(raw: RawImage, axes: str, reading: Reading) -> tuple[Any, str | None]:
    """The pixel size along Z, Y and X, and its unit. It is rounded, so layer and file agree."""
    spatial = [axis for axis in axes if axis in SPATIAL]
    long = [x for x in spatial if x != "Z" or raw.data.shape[axes.index(x)] > 1]
    lengths = {axis: raw.lengths.get(axes.index(axis)) for axis in spatial}
    if reading.spacing is not None:
        given = np.asarray(reading.spacing, float)
        if given.shape not in ((len(spatial),), (len(long),)) or not ((given > 0).all()):
            raise ValueError(f"spacing must be a positive size for each of {', '.join(spatial)}")
        named = spatial if len(given) == len(spatial) else long
        lengths = {x: (size, reading.unit) for x, size in zip(named, given, strict=True)}
    if long != spatial and not (lengths.get("Z") or (None,))[0]:
        lengths["Z"] = lengths["X"]  # a lone slice of no stated thickness
    sizes, unit = common_spacing([lengths[axis] for axis in SPATIAL if axis in spatial])
    return sizes and tuple(float(f"{size:.12g}") for size in sizes), unit_symbol(unit)


def _named(given: Sequence[str | None], count: int) -> tuple[str, ...]:
    """What tables and models call this many channels."""
    return GREY if count == 1 else distinct_names(given, count)


def _sample(raw: RawImage, axes: str) -> Any:
    """The middle of the first plane, with channels last."""
    data = raw.levels[-1] if raw.levels else raw.data
    index = [slice(None) if axis == "C" else slice(1) for axis in axes]
    for axis in map(axes.index, "YX"):
        start = max(data.shape[axis] - _SAMPLE_SIDE, 0) // 2
        index[axis] = slice(start, start + _SAMPLE_SIDE)
    sample = arrange(np.asarray(data[tuple(index)]), axes, "YXC").astype(float)
    return np.nan_to_num(sample, posinf=0, neginf=0)


def _roughness(values: Any) -> float:
    """The usual step between neighbours, against the spread. Holes do not count."""
    values = values[values != 0]
    if values.size < 2 or not np.ptp(values):
        return 0
    return float(np.quantile(np.abs(np.diff(values)), 0.75) / values.std())


def _go_together(channels: Any) -> bool:
    """Whether channels rise and fall together, as a photograph's do and stains seldom do."""
    columns = channels.reshape(-1, channels.shape[-1]).T
    return bool(np.ptp(columns, axis=1).all() and np.corrcoef(columns).min() > 0.5)


def at_pixel_size(
    picture: Picture, levels: Sequence[Any], size: Any, nodata: float | None
) -> Picture:
    """The picture as near to that pixel size as its pyramid and whole blocks allow.

    Values of `nodata` become NaN, before any are averaged.
    """
    if size is None:
        return replace(picture, pixels=without_nodata(picture.pixels, nodata))
    if not (isinstance(size, numbers.Real) and 0 < float(size) < math.inf):
        raise ValueError(f"pixel_size must be a positive number, not {size!r}")
    ndim = 3 if "Z" in picture.axes else 2
    spacing = np.array(picture.spacing or (1.0,) * ndim)
    wanted = float(size) / spacing[-1]
    least_miss = math.inf
    for level in (picture.pixels, *levels):  # of equally good ones, the coarsest is read fastest
        level_zoom = np.divide(picture.shape[-ndim:], level.shape[-ndim - 1 : -1])
        side = int(np.clip(round(wanted / level_zoom[-1]), 1, min(level.shape[-3:-1])))
        miss = max(abs(math.log(level_zoom[-1] * side / wanted)), 0.05)  # any near one will do
        if miss <= least_miss:
            least_miss, pixels, zoom, block = miss, level, level_zoom, side
    pixels = without_nodata(pixels, nodata)
    if block > 1:
        pixels = _block_means(pixels, block)
        zoom[-2:] *= block
    if (zoom == 1).all():
        return replace(picture, pixels=pixels)
    origin = np.add(picture.origin or 0, spacing * (zoom - 1) / 2)
    return replace(
        picture,
        pixels=pixels,
        spacing=tuple(float(f"{step:.12g}") for step in spacing * zoom),
        origin=tuple(origin.tolist()),
        zoom=tuple(zoom.tolist()),
    )


def without_nodata(pixels: Any, nodata: float | None) -> Any:
    """The pixels with NaN for a file's mark of missing ones. Channels are last."""
    if nodata is None or math.isnan(nodata):
        return pixels
    missing = is_nodata(pixels, nodata)
    if pixels.dtype.kind != "f":  # one channel of a colour may well have the value that marks black
        missing = missing.all(axis=-1, keepdims=True)
    return np.where(missing, np.float32(np.nan), pixels)


def without_depth_nodata(depth: Any, nodata: float | None) -> Any:
    """Depth with 0 for a file's mark of missing pixels. It keeps its type, whose top is a hole."""
    return depth if nodata is None else np.where(is_nodata(depth, nodata), 0, depth)


def on_pixels_of(picture: Picture, array: Any) -> Any:
    """A map of the full image at the picture's pixel size: the value under each pixel's centre."""
    zoom = picture.zoom or ()
    for axis in range(-min(len(zoom), array.ndim), 0):
        if zoom[axis] != 1 and array.shape[axis] > 1:
            centres = ((np.arange(picture.shape[axis]) + 0.5) * zoom[axis]).astype(int)
            array = np.take(array, centres.clip(max=array.shape[axis] - 1), axis)
    return array


def _block_means(pixels: Any, block: int) -> Any:
    import dask.array as da

    blocks = dict.fromkeys((pixels.ndim - 3, pixels.ndim - 2), block)
    exact = np.result_type(pixels.dtype, np.float32)
    return da.coarsen(np.mean, as_dask(pixels).astype(exact), blocks, trim_excess=True)


@dataclass(frozen=True)
class ReadingDefaults:
    """What the user said of an image, beside what its file said.

    What was said holds for another file only where that one says the same of itself, or nothing.

    Attributes
    ----------
    file_axes, file_size
        What the file stated: its axes, with "?" for any unnamed, and its pixel size.
    unit, zoom
        That of `reading.pixel_size`; and how many of the file's pixels that spanned.
    """

    reading: Reading = field(default_factory=Reading)
    file_axes: str = ""
    file_size: float | None = None
    unit: str | None = None
    zoom: float = 1

    @classmethod
    def of(cls, picture: Picture) -> "ReadingDefaults":
        """That of a picture, or of a part of one. Of an array, only a coarser size counts."""
        zoom = (picture.zoom or (1.0,))[-1]
        if picture.reading is None or picture.raw is None:
            size = picture.spacing[-1] if picture.zoom and picture.spacing else None
            return cls(Reading(pixel_size=size), unit=picture.unit, zoom=zoom) if size else cls()
        return cls(picture.reading, _axes(picture.raw), _width(picture.raw)[0], picture.unit, zoom)

    @classmethod
    def from_plain(cls, entries: Mapping[str, Any]) -> "ReadingDefaults":
        """The inverse of `as_plain`."""
        return cls(**{**entries, "reading": Reading(**entries["reading"])})

    def as_plain(self) -> dict[str, Any]:
        return asdict(self)

    def completed(self, given: Reading, raw: RawImage) -> Reading:
        """`given`, with what it leaves open taken from here as far as that suits this file."""
        taught, (size, unit) = self.reading, _width(raw)
        changes: dict[str, Any] = {"tissue": taught.tissue}
        if _axes(raw) == self.file_axes:
            changes["axes"] = taught.axes
        if 4 in raw.data.shape:
            changes["fourth_channel"] = taught.fourth_channel
        if {3, 4} & set(raw.data.shape):
            changes["convert2lab"] = taught.convert2lab
        says_no_more = size is None or np.isclose(size, self.file_size or 0, rtol=1e-6, atol=0)
        if given.spacing is None and says_no_more:
            changes |= {"spacing": taught.spacing, "unit": taught.unit}
        reading = replace(given, **{k: v for k, v in changes.items() if getattr(given, k) is None})
        if reading.pixel_size is not None or taught.pixel_size is None:
            return reading
        if reading.spacing is not None:
            size, unit = reading.spacing[-1], reading.unit
        physical = self.unit and unit and in_unit(taught.pixel_size, self.unit, unit)
        return replace(reading, pixel_size=physical or self.zoom * (size or 1))


def _axes(raw: RawImage) -> str:
    return raw.axes.ljust(raw.data.ndim, "?")


def _width(raw: RawImage) -> tuple[float | None, str | None]:
    sizes, unit = common_spacing([raw.lengths.get(raw.axes.find("X"))])
    return sizes[0] if sizes else None, unit
