"""Which layers are an image, and what the user says of how to read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from napari.layers import Image, Labels, Layer, Points, Shapes

from ...files.axes import POSITION, Guess, guess_axes
from ...pipeline.picture.reading import DEPTH
from .sources import raw_image

SPACE, CHANNEL, TIME, EACH = ROLES = ("space", "channel", "time", "each")
_LETTER_OF_ROLE = dict(zip(ROLES, "XCT" + POSITION, strict=True))

SIDE_INPUTS: dict[str, tuple[type[Layer], ...]] = {
    "mask": (Labels, Shapes, Image),
    "depth": (Image, Labels),  # napari opens a 32-bit depth file as Labels
    "boundaries": (Image, Labels),
    "seeds": (Points,),
}


@dataclass(frozen=True, eq=False)
class LayerImage:
    """The layers that are an image's channels, if any. `add_superpixels` describes the rest."""

    layers: Sequence[Any] = ()
    axes: Sequence[str] | None = None
    current_slice: bool = False
    level: int = 0
    pixel_size: float | None = None
    fourth_channel: str | None = None
    convert2lab: bool | None = None
    depth: Any = None
    mask: Any = None
    seeds: Any = None
    boundaries: Any = None

    def side_inputs(self) -> dict[str, Any]:
        """The layers or arrays that are given beside the image, by argument."""
        return {
            name: getattr(self, name) for name in SIDE_INPUTS if getattr(self, name) is not None
        }

    def inputs(self) -> list[Layer]:
        """Every layer that is read."""
        return [
            *self.layers,
            *(side for side in self.side_inputs().values() if isinstance(side, Layer)),
        ]

    def with_depth_apart(self) -> "LayerImage":
        """The same with no layer as both channel and depth. An RGB-D layer becomes the first."""
        depth, layers = self.depth, [layer for layer in self.layers if layer is not self.depth]
        raw = raw_image(depth) if isinstance(depth, Image) else None
        if raw and dict(zip(guess_axes(raw).axes, raw.data.shape, strict=True)).get("C") == 4:
            return replace(self, layers=[depth, *layers], depth=None, fourth_channel=DEPTH)
        return replace(self, layers=layers)

    def guess(self) -> Guess:
        """The axes' letters as the first layer and its shape suggest them."""
        return guess_letters(self.layers[0], has_depth=self.depth is not None)

    def letters(self) -> str:
        """A letter for each axis of the layers. ValueError if their roles are wrong or in doubt."""
        first = self.layers[0]
        if self.axes is None:
            if (guess := self.guess()).sure:
                return guess.axes
            raise ValueError(
                f"The axes of {first.name}, of shape {tuple(first.data.shape)}, could be channels, "
                "slices or time. Say which: in the Axis rows of a dock, or in the console as in "
                f"axes={roles_of(guess.axes)}."
            )
        roles, rgb = list(self.axes), getattr(first, "rgb", False)
        if len(roles) != first.ndim or not set(roles) <= set(ROLES):
            note = " (its colours are no axis)" if rgb else ""
            raise ValueError(
                f"axes must give one of {ROLES} for each of the {first.ndim} axes of {first.name}"
                f"{note}, not {self.axes!r}"
            )
        for role in (CHANNEL, TIME):
            if roles.count(role) > 1:
                raise ValueError(f'only one of the axes can have the role "{role}"')
        if rgb and CHANNEL in roles:
            raise ValueError(
                f'the colours of {first.name} are its channels, so no axis can be "channel"'
            )
        return "".join(_LETTER_OF_ROLE[role] for role in roles)


def guess_letters(layer: Layer, *, has_depth: bool = False) -> Guess:
    """A letter for each axis of a layer."""
    guess = guess_axes(raw_image(layer), has_depth=has_depth)
    return Guess(guess.axes[: layer.ndim], guess.sure)


def roles_of(letters: str) -> tuple[str, ...]:
    return tuple({"C": CHANNEL, "T": TIME, POSITION: EACH}.get(letter, SPACE) for letter in letters)
