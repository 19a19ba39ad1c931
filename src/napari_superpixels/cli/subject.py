"""An image file with its mask, depth and pixel size, seen as frames for the methods."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.image.limits import fits_in_memory
from ..files import ImageFile, read_image
from ..files.view import AxesView
from .settings import Settings


class Subject:
    """What is to be segmented. A frame has the axes (Z)YX(C); no pixel is read until asked for."""

    def __init__(self, path: Path, maps: dict[str, Path], settings: Settings) -> None:
        self.image = image = read_image(path, settings.axes)
        self.data = _portable(image)
        self.lengths = dict(zip(image.axes, image.data.shape, strict=True))
        self.label_axes = "".join(axis for axis in "TZYX" if axis in image.axes)
        self.space = "ZYX" if self.lengths.get("Z", 1) > 1 else "YX"
        self.n_frames = self.lengths.get("T", 1)
        self.channel_axis = -1 if self.lengths.get("C", 1) > 1 else None
        self.sizes = self._sizes(settings.spacing)
        self.unit = image.unit if settings.spacing is None else settings.unit
        self.maps = {name: self._read_map(name, each) for name, each in maps.items()}
        shape = tuple(self.lengths[axis] for axis in self.space)
        self.fits = fits_in_memory(shape, self.lengths.get("C", 1), image.data.dtype.itemsize)

    def frame(self, t: int) -> AxesView:
        wanted = self.space + ("" if self.channel_axis is None else "C")
        return AxesView(self.data, self.image.axes, wanted, {"T": t})

    def maps_at(self, t: int) -> dict[str, Any]:
        """The mask, depth and boundaries of a frame."""
        return {name: AxesView(*each, self.space, {"T": t}) for name, each in self.maps.items()}

    def spacing(self, axes: str) -> list[float] | None:
        """Pixel size along the spatial ones of these axes."""
        return [self.sizes.get(axis, 1.0) for axis in axes if axis != "T"] if self.sizes else None

    def _sizes(self, given: list[float] | None) -> dict[str, float]:
        spatial = self.image.label_axes.replace("T", "")
        if given is None:
            return dict(zip(spatial, self.image.spacing or (), strict=False))
        if len(given) not in (len(spatial), len(self.space)) or 0 in given:
            raise ValueError(f"--spacing must be a positive size for each of {', '.join(spatial)}")
        return dict(zip(spatial if len(given) == len(spatial) else self.space, given, strict=True))

    def _read_map(self, name: str, path: Path) -> tuple[Any, str]:
        """The data, and its axes: those of the labels, with or without T."""
        own = self.image.label_axes
        long = "".join(axis for axis in own if axis in "YX" or self.lengths[axis] > 1)
        readings = [long, long.replace("T", "")]
        file = _read_as_any(path, [None, *readings])
        painted = file.rgb or (file.axes == "YXC" and path.suffix.lower() == ".png")
        data, axes = _one_channel(name, file) if painted else (_portable(file), file.axes)
        kept = "".join(a for a, n in zip(axes, data.shape, strict=True) if a in "YX" or n > 1)
        view = AxesView(data, axes, kept)
        # The shape decides, for a stack saved as slices may well hold frames.
        for reading in readings:
            if view.shape == tuple(self.lengths[axis] for axis in reading):
                return view, reading
        needed = " or ".join(
            dict.fromkeys(str(tuple(self.lengths[axis] for axis in each)) for each in readings)
        )
        raise ValueError(f"--{name} {path} has shape {view.shape}, but the image needs {needed}")


class _Portable:
    """A lazy file that goes to a cluster's workers as its path, and is opened again there."""

    def __init__(self, file: ImageFile) -> None:
        self.path, self.axes, self.data = file.path.resolve(), file.axes, file.data
        self.shape, self.dtype = file.data.shape, file.data.dtype
        self.chunks = getattr(file.data, "chunks", None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"data": None}

    def __getitem__(self, key: Any) -> Any:
        if self.data is None:
            self.data = read_image(self.path, self.axes, lazy=True).data
        return self.data[key]


def _portable(file: ImageFile) -> Any:
    return file.data if type(file.data) is np.ndarray else _Portable(file)


def _read_as_any(path: Path, readings: list[str | None]) -> ImageFile:
    errors = []
    for axes in readings:
        try:
            return read_image(path, axes)
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def _one_channel(name: str, file: ImageFile) -> tuple[Any, str]:
    """A map that a paint program has saved in colour, or with transparency."""
    pixels = np.asarray(file.data)
    colour, alpha = np.split(pixels, [3 if file.rgb else 1], axis=-1)
    if name == "mask":
        painted, opaque = colour.any(axis=-1), alpha.all(axis=-1)
        # On a transparent background, any paint counts, even black.
        return (painted if opaque.all() else opaque), file.label_axes
    if (colour != colour[..., :1]).any():
        raise ValueError(f"--{name} {file.path} is in colour: save the values as one channel")
    return colour[..., 0], file.label_axes
