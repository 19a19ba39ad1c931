"""The table of image formats, and finding images by it."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from .atomic import StrPath


@dataclass(frozen=True)
class Format:
    """A format, and the module of `readers` that reads it."""

    name: str
    suffixes: tuple[str, ...]
    module: str
    library: str
    extra: str | None = None  # of this package, if the library is not in the base install

    def reader(self) -> ModuleType:
        """The module; ValueError with the line to install its library, if that is missing."""
        try:
            return importlib.import_module(f"{__package__}.readers.{self.module}")
        except ModuleNotFoundError as error:
            if self.extra is None:
                raise
            raise ValueError(
                f"{self.name} needs the library {self.library}. Install it with: "
                f'pip install "napari-superpixels[{self.extra}]"'
            ) from error


TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
TIFF = Format("TIFF", (*TIFF_SUFFIXES, *(f".ome{s}" for s in TIFF_SUFFIXES)), "tiff", "tifffile")
ZARR = Format("OME-Zarr", (".zarr", ".ome.zarr"), "ome_zarr", "zarr")
FORMATS = (
    TIFF,
    ZARR,
    Format("PNG or JPEG", PICTURE_SUFFIXES, "picture", "pillow"),
    Format("NumPy", (".npy",), "npy", "numpy"),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)


def image_suffix(path: StrPath) -> str:
    """The longest of `SUFFIXES` that ends this name, or ""."""
    name = Path(path).name.lower()[1:]
    return max((suffix for suffix in SUFFIXES if name.endswith(suffix)), key=len, default="")


def image_stem(path: StrPath) -> str:
    """The name without its format's suffixes: "a.1" for "a.1.ome.tif"."""
    name = Path(path).name
    return name[: len(name) - len(image_suffix(path))]


def is_zarr(path: Path) -> bool:
    """Whether this is the folder of a zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def format_of(path: Path) -> Format | None:
    """The format of a file, or of a folder that is one source of images."""
    named = _BY_SUFFIX.get(image_suffix(path))
    if path.is_dir():
        return ZARR if named is ZARR or is_zarr(path) else None
    return None if named is ZARR else named


def is_image(path: StrPath) -> bool:
    """Whether this is a file of a known format, or a folder that is one source of images."""
    return Path(path).exists() and format_of(Path(path)) is not None


def source_files(path: StrPath) -> list[Path]:
    """The files whose bytes make up the images at `path`, in a fixed order."""
    path = Path(path)
    format = format_of(path)
    find = format and getattr(format.reader(), "source_files", None)
    return sorted(find(path), key=natural_order) if find else [path]


def list_images(folder: StrPath) -> list[Path]:
    """The images directly inside a folder, with numbers in order (2 before 10).

    An OME-Zarr folder is one image, also when it is `folder` itself. So is an OME-TIFF that spans
    several files. Hidden files are skipped.
    """
    folder = Path(folder)
    if folder.is_dir() and is_image(folder):
        return [folder]
    found, seen = [], set()
    for path in sorted(folder.iterdir(), key=natural_order):
        if path.name.startswith(".") or path in seen or not is_image(path):
            continue
        found.append(path)
        if format_of(path) is TIFF:
            seen.update(source_files(path))
    return found


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A key that sorts 2 before 10."""
    parts = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name
