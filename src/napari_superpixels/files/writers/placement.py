"""What is stored beside labels, and where they lie on the image that they were made from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..axes import SPATIAL
from ..formats import FileFormat, format_of
from ..raw import RawImage
from ..units import in_unit, unit_symbol


@dataclass(frozen=True)
class Metadata:
    """The checked arguments of `write_labels`."""

    axes: str
    sizes: dict[str, float]  # by axis letter; empty if unknown
    origins: dict[str, float]  # the same
    unit: str | None
    time_step: tuple[float, str | None] | None
    record: dict[str, Any]
    like: RawImage | None

    def image_of(self, format: FileFormat) -> RawImage | None:
        """The image that was labelled, if it is from a file of this format."""
        path = self.like and self.like.path
        return self.like if path and path.exists() and format_of(path) is format else None


class Sampling(NamedTuple):
    """Label `i` along an axis has its centre at the image's pixel `offset + i * stride`."""

    stride: float = 1.0
    offset: float = 0.0


def label_shape(image: RawImage) -> tuple[int, ...]:
    """The shape of labels that have one id for each of the image's pixels."""
    return tuple(n for axis, n in zip(image.axes, image.data.shape, strict=True) if axis != "C")


def _lengths(axes: str, shape: tuple[int, ...], ignored: str) -> list[int]:
    return [n for axis, n in zip(axes, shape, strict=True) if axis not in ignored and n > 1]


def place(shape: tuple[int, ...], metadata: Metadata, image: RawImage) -> dict[str, Sampling]:
    """How labels sample the image along each spatial axis. Equal shapes mean the same pixels."""
    placed = dict.fromkeys(SPATIAL, Sampling())
    for ignored in ("C", "CT"):  # an iterator's frames are not counted yet
        if _lengths(metadata.axes, shape, ignored) == _lengths(
            image.axes, image.data.shape, ignored
        ):
            return placed
    for axis, count in zip(metadata.axes, shape, strict=True):
        i = image.axes.find(axis) if axis != "Z" or "Z" in image.axes else image.axes.find("?")
        if axis == "T" or (i < 0 and count == 1):
            continue
        length = image.data.shape[i] if i >= 0 else 1
        size, unit = image.lengths.get(i, (1.0, None))
        # In pixels of the image. Where either has no unit, they are taken to share one.
        pixels = in_unit(1 / size, metadata.unit, unit) if unit_symbol(unit) else None
        pixels = pixels or 1 / size
        stride = metadata.sizes[axis] * pixels if metadata.sizes else length / count
        offset = (stride - 1) / 2
        if metadata.origins:
            offset = metadata.origins[axis] * pixels - image.origins.get(i, 0.0) / size
        if i < 0 or offset < -stride or offset + (count - 1) * stride > length - 1 + stride:
            raise ValueError(
                f"labels of shape {shape} with this spacing and origin do not lie on {image.path}, "
                f"of shape {image.data.shape}; write them as .tif or .ome.zarr, without like="
            )
        placed[axis] = Sampling(stride, offset)
    return placed
