"""An image that remembers how it was described, so that teaching again is quick."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ..core.grid.pool import Pool
from ..core.image.limits import check_size
from ..core.progress import Progress, ignore
from ..core.typing import Array
from ..pipeline import Picture, as_picture
from ..pipeline.picture import FrameIndex, fingerprints
from ..pipeline.picture.reading import ReadingDefaults
from .features.appearance import Appearance, appearance_of
from .features.edges import Edges
from .features.guides import find_grain, guides_of, scaled_channels
from .features.pixels import PixelFeatures
from .features.regions import FrameRegions, find_regions
from .normalise.brightness import Relief, relief_of
from .normalise.exposure import Exposure, measure_exposure
from .normalise.light import Levels
from .normalise.spec import ChannelStack, FeatureSpec

Kept = TypeVar("Kept")


class Prepared:
    """What `prepare` returns. Its pixels must not change while it is in use.

    All but `frame` are for a lone frame. If that is too large to read, `patches` are samples that
    stand for it, and only its `part`s are described.
    """

    def __init__(
        self, picture: Picture, remember: bool = True, patches: Sequence[Picture] = ()
    ) -> None:
        self.picture = picture
        self._patches = patches
        self._whole: Prepared | None = None
        self._remember = remember
        self._frames: dict[FrameIndex, Prepared] = {}
        self._kept: dict[str, list[tuple[Hashable, Any]]] = defaultdict(list)

    @property
    def whole(self) -> "Prepared":
        """The frame that this is a part of, or itself."""
        return self._whole or self

    def frame(self, index: FrameIndex) -> "Prepared":
        """One frame of `picture.frames()`, which shares what is remembered."""
        if not index and not self.picture.shape[: -len(self.picture.space)]:
            return self
        frame = self._frames.get(index) or Prepared(self.picture.frame(index))
        if self._remember:
            self._frames[index] = frame
        return frame

    def part(self, piece: Picture) -> "Prepared":
        """A piece of a large frame. It has the exposure of the whole, and teaches in its name."""
        part = Prepared(piece)
        part._whole = self
        return part

    def fingerprint(self, spec: FeatureSpec) -> str:
        """That of the pixels in the channels that `spec` uses."""
        names = tuple(self.picture.channel_names[i] for i in spec.match(self.picture))
        return self.once(
            "fingerprint", names, lambda: fingerprints(self.picture.select(names))["source"]
        )

    def key(self, spec: FeatureSpec) -> int:
        """From its pixels. Added to a flat index, it tells a place in any image from all others."""
        return int(self.fingerprint(spec)[:15], 16)

    def grain(self, spec: FeatureSpec) -> float:
        """The width of the finest detail, in the frame's own pixels."""
        spec = replace(spec, grain=1, pixel_size=None)
        return self.once("grain", spec, lambda: find_grain(self.read(spec), self.exposure(spec)))

    def samples(self, spec: FeatureSpec) -> list[ChannelStack]:
        """The frame, or the patches that stand for it."""
        return [spec.frame(patch) for patch in self._patches] or [self.read(spec)]

    def exposure(self, spec: FeatureSpec, pool: Pool | None = None) -> Exposure:
        whole = self.whole
        return whole.once(
            "exposure", self.view(spec), lambda: measure_exposure(whole.samples(spec), pool)
        )

    def relief(self, spec: FeatureSpec) -> Relief:
        return self.once(
            "relief", self.view(spec), lambda: relief_of(self.read(spec), self.exposure(spec))
        )

    def guides(self, spec: FeatureSpec, levels: Levels) -> list[Array]:
        return guides_of(self._scaled(spec, levels), self.read(spec))

    def edges(self, spec: FeatureSpec, levels: Levels) -> Edges:
        key = self.view(spec), levels
        return self.once("edges", key, lambda: Edges(self.guides(spec, levels), self.sizes(spec)))

    def regions(
        self, spec: FeatureSpec, levels: Levels, pool: Pool, report: Progress = ignore
    ) -> FrameRegions:
        """Two are kept: teaching may look at a frame by its own levels before the taught ones."""

        def find() -> FrameRegions:
            channels = self._scaled(spec, levels)
            return find_regions(self.read(spec), levels, channels, spec.method, pool, report)

        key = self.view(spec), spec.method, levels._replace(empty=False, shown=())
        return self.once("regions", key, find, keep=2)

    def pixel_features(self, spec: FeatureSpec, levels: Levels, keep: bool = True) -> PixelFeatures:
        """They are large, so the last step that needs them does not `keep` them."""

        def find() -> PixelFeatures:
            return PixelFeatures.of(self.guides(spec, levels), self.sizes(spec), spec.colour)

        return self.once("pixel features", (self.view(spec), levels), find, keep=int(keep))

    def appearance(self, spec: FeatureSpec, levels: Levels, pool: Pool) -> Appearance:
        def measure() -> Appearance:
            regions, guides = self.regions(spec, levels, pool), self.guides(spec, levels)
            return appearance_of(self.read(spec), spec, levels, regions, guides)

        return self.once("appearance", (self.view(spec), spec.method, levels), measure)

    def sizes(self, spec: FeatureSpec) -> Array:
        """The sides of a pixel along z, y and x, in grains."""
        return spec.sizes(self.picture.spacing, self.picture.unit)

    def view(self, spec: FeatureSpec) -> Hashable:
        """All of `spec` that bears on how this frame's pixels are read."""
        return spec.channels, spec.colour, spec.depth, spec.ndim, tuple(self.sizes(spec))

    def once(self, name: str, key: Hashable, make: Callable[[], Kept], keep: int = 1) -> Kept:
        """What `make` gives, unless it is among the last `keep` things of this name."""
        others = [entry for entry in self._kept[name] if entry[0] != key]
        found = [entry for entry in self._kept[name] if entry[0] == key] or [(key, make())]
        self._kept[name] = (found + others)[:keep]
        return found[0][1]

    def read(self, spec: FeatureSpec) -> ChannelStack:
        picture = self.picture
        # Filters, features and probabilities take about this much on top of what a method does.
        check_size(picture.shape, len(spec.channels) + 2, picture.pixels.dtype.itemsize + 20)
        self.picture = picture.loaded()
        return self.once("channels", self.view(spec), lambda: spec.frame(self.picture))

    def _scaled(self, spec: FeatureSpec, levels: Levels) -> list[Array]:
        key = self.view(spec), levels.low, levels.span, levels.padding
        return self.once("scaled", key, lambda: scaled_channels(self.read(spec), levels))


def prepare(image: Any, **options: Any) -> Prepared:
    """An image that `train` and `Model.predict` describe only once, however often it is passed.

    The results are the same as for the image itself. `options` are those of `train`.
    """
    return image if isinstance(image, Prepared) else Prepared(as_picture(image, **options))


def as_prepared(image: Any, like: ReadingDefaults | None = None, **options: Any) -> Prepared:
    """As `prepare`, but a new one forgets each frame of a movie once it is done with."""
    if isinstance(image, Prepared):
        if options:
            raise TypeError(f"give {', '.join(options)} to prepare, not with its result")
        return image
    return Prepared(as_picture(image, like=like, **options), remember=False)
