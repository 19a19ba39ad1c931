"""What a model asks of an image, and one frame as the model sees it."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from ...core import METHODS
from ...core.image.depth import log_depth
from ...core.options import Option
from ...core.typing import Array
from ...files.units import in_unit
from ...pipeline import Picture
from ...pipeline.picture.reading import COLOURS, GREY

METHOD = Option("method", "imslic", "The method that makes the regions.", choices=tuple(METHODS))
REGION_SIDE = 5.5  # in grains
MOST_ZOOM = 16  # between an image's pixel size and the one that was taught

_UNNAMED = "|".join([r"channel \d+", *GREY, *COLOURS])


class ChannelStack(NamedTuple):
    """One 2-D or 3-D image as (z, y, x) arrays."""

    channels: list[Array]  # depth is last, as its logarithm
    usable: Array | None  # None if every pixel is
    sizes: Array  # of a pixel, in grains; infinite across a flat image
    colour: bool
    holes: Array | None  # where depth is unknown; None without depth


@dataclass(frozen=True)
class FeatureSpec:
    """How images are cut into regions and described.

    The `grain` is the finest detail that counts, and every other length is a multiple of it. It
    is in `unit`, as is `pixel_size`, the finest side of the pixels that were taught. Where they
    had no size, `pixel_size` is None and the grain is in pixels.
    """

    method: str
    channels: tuple[str, ...]
    colour: bool
    depth: bool
    ndim: int
    grain: float
    pixel_size: float | None
    unit: str | None

    def sizes(self, spacing: tuple[float, ...] | None, unit: str | None = None) -> Array:
        """The sides of a pixel along z, y and x, in grains."""
        sides = np.ones(self.ndim) if spacing is None else np.array(spacing[-self.ndim :], float)
        if sides.shape != (self.ndim,) or not (np.isfinite(sides) & (sides > 0)).all():
            raise ValueError(f"spacing must be {self.ndim} positive numbers, not {spacing!r}")
        taught, finest = self.pixel_size or 1, None
        if spacing is not None and self.pixel_size is not None:
            finest = in_unit(sides.min(), unit or self.unit, self.unit or unit)
        if finest is not None and not 1 / MOST_ZOOM <= finest / taught <= MOST_ZOOM:
            raise ValueError(
                f"the image's pixel size is {finest:g} and the model's {taught:g} "
                f"{self.unit or 'units'}, over {MOST_ZOOM} times apart: correct its spacing, or "
                "teach a model on such images"
            )
        sides *= (finest or taught) / sides.min() / self.grain
        # Rounding gives the same result in any unit.
        return np.array([math.inf] * (3 - self.ndim) + [float(f"{side:.5g}") for side in sides])

    def frame(self, picture: Picture) -> ChannelStack:
        """Read one frame of a picture, with its channels in the order that was taught."""
        order = self.match(picture)
        sizes = self.sizes(picture.spacing, picture.unit)
        picture = picture.loaded()
        channels = [picture.pixels[..., i] for i in order]
        if (palette := self._palette(picture)) is not None:
            channels = [colour.take(channels[0], mode="clip") for colour in palette.T[:3]]
        depth = picture.depth if self.depth else None
        return make_frame(channels, sizes, picture.mask, depth, self.colour)

    def match(self, picture: Picture) -> list[int]:
        """Where each of the model's channels is in a picture. Raises if that cannot serve."""
        if len(picture.space) != self.ndim:
            raise ValueError(
                f"the model is {self.ndim}-D, but {picture.name} is {len(picture.space)}-D. If its "
                "first axis is time or depth, say so with axes, such as TYX or ZYX"
            )
        if self.depth and picture.depth is None:
            raise ValueError(f"the model was taught with depth, which {picture.name} lacks")
        if self._palette(picture) is not None:
            return [0]
        names = picture.channel_names
        found = [_find(name, names) for name in self.channels]
        missing = [name for name, at in zip(self.channels, found, strict=True) if at is None]
        if not missing:
            return [at for at in found if at is not None]
        unnamed = all(re.fullmatch(_UNNAMED, name) for name in self.channels)
        if len(names) == len(self.channels) and (unnamed or names == GREY):
            return list(range(len(names)))
        raise ValueError(
            f"{picture.name} has no channel {', '.join(map(repr, missing))}, which the model "
            f"needs; it has {', '.join(map(repr, names))}. To say which it is, give "
            f'channel_names, or a flag such as --channels "{len(names)}={missing[0]}"'
        )

    def _palette(self, picture: Picture) -> Array | None:
        """That of a lone channel, for a model that was taught on the colours which it shows."""
        is_lone = self.colour and len(picture.channel_names) == 1
        return picture.raw.palette if is_lone and picture.raw else None


def make_frame(
    channels: list[Array], sizes: Array, mask: Array | None, depth: Array | None, colour: bool
) -> ChannelStack:
    """A frame of 2-D or 3-D arrays. Pixels that are masked or not finite are not usable."""
    usable = np.ones(channels[0].shape, bool) if mask is None else np.array(mask, bool)
    for channel in channels:
        if np.ma.is_masked(channel):
            usable &= ~np.ma.getmaskarray(channel)
        if channel.dtype.kind == "f":
            usable &= np.isfinite(np.asarray(channel))
    usable, holes = as_volume(usable), None
    channels = [as_volume(channel) for channel in channels]
    if depth is not None:
        distance = log_depth(as_volume(depth))
        holes = ~(np.isfinite(distance) & usable)
        channels += filled([np.where(holes, 0, distance)], ~holes)
    return ChannelStack(channels, None if usable.all() else usable, sizes, colour, holes)


def as_volume(array: Array) -> Array:
    """A 2-D array as a volume of one slice."""
    return np.asarray(array)[None] if np.ndim(array) == 2 else np.asarray(array)


def filled(volumes: list[Array], known: Array | None) -> list[Array]:
    """Each unknown pixel takes the nearest known value, so that a mask's rim is no edge."""
    if known is None or known.all():
        return volumes
    if not known.any():
        return [np.zeros(known.shape, np.float32) for _ in volumes]
    nearest = scipy.ndimage.distance_transform_edt(
        ~known, return_distances=False, return_indices=True
    )
    return [volume[tuple(nearest)] for volume in volumes]


def _find(name: str, names: tuple[str, ...]) -> int | None:
    alike = [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    return names.index(name) if name in names else alike[0] if len(alike) == 1 else None
