"""An image that remembers how it was described, so that teaching again is quick."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ...core.grid.pool import Pool
from ...core.image.limits import check_size
from ...core.progress import Progress
from ...pipeline import Picture, as_picture
from ...pipeline.picture import FrameIndex
from ...pipeline.picture.fingerprint import fingerprints
from ...pipeline.picture.precedent import Precedent
from .description import Described, describe_frame
from .exposure import Exposure, fit_levels
from .grain import find_grain
from .spec import ChannelStack, FeatureSpec

Kept = TypeVar("Kept")


class Prepared:
    """What `prepare` returns. Its pixels must not change while it is in use.

    For a frame that is too large to read, `patches` are samples that stand for it.
    """

    def __init__(
        self, picture: Picture, remember: bool = True, patches: Sequence[Picture] = ()
    ) -> None:
        self.picture = picture
        self._patches = patches
        self._whole = self
        self._remember = remember
        self._frames: dict[FrameIndex, Prepared] = {}
        self._kept: dict[str, tuple[Hashable, Any]] = {}

    def frame(self, index: FrameIndex) -> "Prepared":
        """One frame of `picture.frames()`, which shares what is remembered."""
        if not index and not self.picture.shape[: -len(self.picture.space)]:
            return self
        frame = self._frames.get(index) or Prepared(self.picture.frame(index))
        if self._remember:
            self._frames[index] = frame
        return frame

    def part(self, piece: Picture) -> "Prepared":
        """A piece of a large frame. It has the levels of the whole, and teaches in its name."""
        part = Prepared(piece)
        part._whole = self
        return part

    def fingerprint(self, spec: FeatureSpec) -> str:
        """That of a lone frame, or of the whole of a part, in the channels that `spec` uses."""
        whole = self._whole
        names = [whole.picture.channel_names[i] for i in spec.match(whole.picture)]
        return whole._once(
            "fingerprint", tuple(names), lambda: fingerprints(whole.picture.select(names))["source"]
        )

    def grain(self, spec: FeatureSpec) -> float:
        """The width of a lone frame's finest detail, in its own pixels."""
        spec = replace(spec, grain=1, pixel_size=None)
        return self._once("grain", spec, lambda: find_grain(self._read(spec), self.levels(spec)))

    def levels(self, spec: FeatureSpec) -> Exposure:
        """The levels of a lone frame, or of the whole of a part."""
        whole = self._whole
        return whole._once("levels", self._view(spec), lambda: fit_levels(whole._samples(spec)))

    def described(
        self, spec: FeatureSpec, levels: Exposure, pool: Pool, report: Progress
    ) -> Described:
        """A lone frame's regions and features."""
        return self._once(
            "described",
            (self._view(spec), spec.method, levels),
            lambda: describe_frame(self._read(spec), levels, spec.method, pool, report),
        )

    def _view(self, spec: FeatureSpec) -> Hashable:
        sizes = spec.sizes(self.picture.spacing, self.picture.unit)
        return spec.channels, spec.colour, spec.depth, spec.ndim, tuple(sizes)

    def _samples(self, spec: FeatureSpec) -> list[ChannelStack]:
        return [spec.frame(patch) for patch in self._patches] or [self._read(spec)]

    def _read(self, spec: FeatureSpec) -> ChannelStack:
        picture = self.picture
        # Filters, features and probabilities take about this much on top of what a method does.
        check_size(picture.shape, len(spec.channels) + 2, picture.pixels.dtype.itemsize + 20)
        self.picture = picture.loaded()
        return spec.frame(self.picture)

    def _once(self, name: str, key: Hashable, make: Callable[[], Kept]) -> Kept:
        kept = self._kept.get(name)
        if kept is None or kept[0] != key:
            kept = self._kept[name] = (key, make())
        return kept[1]


def prepare(image: Any, **options: Any) -> Prepared:
    """An image that `train` and `Model.predict` describe only once, however often it is passed.

    The results are the same as for the image itself. `options` are those of `train`.
    """
    return image if isinstance(image, Prepared) else Prepared(as_picture(image, **options))


def in_passing(image: Any, like: Precedent | None = None, **options: Any) -> Prepared:
    """As `prepare`, but a new one forgets each frame of a movie once it is done with."""
    if isinstance(image, Prepared):
        if options:
            raise TypeError(f"give {', '.join(options)} to prepare, not with its result")
        return image
    return Prepared(as_picture(image, like=like, **options), remember=False)
