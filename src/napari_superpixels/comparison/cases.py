"""One image to segment, with all that is known about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from skimage import transform

from ..core.image.axes import ChannelAxis, resolve_channel_axis, spatial_shape
from ..core.typing import Array
from ..pipeline import Picture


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
        for role, array in [*(("truth", truth) for truth in self.truths), *self._maps().items()]:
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
