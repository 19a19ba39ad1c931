"""The table of image formats, and finding images by it.

Each format has a module here with ``read(path, series, lazy) -> RawImage``. If it can hold labels,
that also has ``write(path, labels, metadata, progress)``; if an image may span several files,
``source_files(path)``.
"""

import importlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from ..atomic import StrPath


@dataclass(frozen=True)
class FileFormat:
    """A format, with the name of its module here and of the library that this needs."""

    name: str
    suffixes: tuple[str, ...]
    module_name: str
    library: str
    extra: str | None = None  # of this package, if the library is not in the base install
    label_suffixes: tuple[str, ...] = ()  # under which labels can be written

    def module(self) -> ModuleType:
        """ValueError with the line to install its library, if that is missing."""
        try:
            return importlib.import_module(f"{__name__}.{self.module_name}")
        except ModuleNotFoundError as error:
            if self.extra is None:
                raise
            raise ValueError(
                f"{self.name} needs the library {self.library}. Install it with: "
                f'pip install "napari-superpixels[{self.extra}]"'
            ) from error


TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
_ANY_TIFF = (*TIFF_SUFFIXES, *(f".ome{suffix}" for suffix in TIFF_SUFFIXES))
_ANY_ZARR = (".zarr", ".ome.zarr")
_ANY_NIFTI = (".nii", ".nii.gz")
_PLAIN_MRC = (".mrc", ".mrcs", ".map", ".rec", ".st")

TIFF = FileFormat("TIFF", _ANY_TIFF, "tiff", "tifffile", None, _ANY_TIFF)
ZARR = FileFormat("OME-Zarr", _ANY_ZARR, "ome_zarr", "zarr", None, _ANY_ZARR)
NIFTI = FileFormat("NIfTI", _ANY_NIFTI, "nifti", "nibabel", "formats", _ANY_NIFTI)
MRC = FileFormat(
    "MRC", (*_PLAIN_MRC, ".mrc.gz", ".map.gz"), "mrc", "mrcfile", "formats", _PLAIN_MRC
)
DICOM = FileFormat("DICOM", (".dcm", ".dicom", ".ima"), "dicom", "pydicom", "formats")
COMPANION = FileFormat("An OME-TIFF set", (".companion.ome",), "tiff", "tifffile")
FORMATS = (
    TIFF,
    COMPANION,
    ZARR,
    FileFormat("PNG or JPEG", PICTURE_SUFFIXES, "picture", "pillow"),
    FileFormat("NumPy", (".npy",), "npy", "numpy"),
    FileFormat("A whole slide", (".svs", ".ndpi"), "tiff", "tifffile"),
    FileFormat("CZI", (".czi",), "czi", "pylibCZIrw", "formats"),
    FileFormat("ND2", (".nd2",), "nikon", "nd2", "formats"),
    FileFormat("LIF", (".lif",), "lif", "liffile", "formats"),
    MRC,
    NIFTI,
    DICOM,
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)

_DICOM_MARK = slice(128, 132)


def image_suffix(path: StrPath) -> str:
    """The longest of `SUFFIXES` that ends this name, or ""."""
    name = Path(path).name.lower()[1:]
    return max((suffix for suffix in SUFFIXES if name.endswith(suffix)), key=len, default="")


def image_stem(path: StrPath) -> str:
    """The name without its format's suffixes: "a.1" for "a.1.ome.tif"."""
    name = Path(path).name
    return name[: len(name) - len(image_suffix(path))]


def is_system_file(name: str) -> bool:
    """Whether macOS or Windows leaves a file of this name in folders by itself."""
    return name in (".DS_Store", "Thumbs.db") or name.startswith("._")


def is_zarr(path: Path) -> bool:
    """Whether this is the folder of a zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def format_of(path: Path) -> FileFormat | None:
    """The format of a file, or of a folder that is one source of images."""
    named = _BY_SUFFIX.get(image_suffix(path))
    if not path.is_dir():
        return None if named is ZARR else named or (DICOM if _is_bare_dicom(path) else None)
    if named is ZARR or is_zarr(path):
        return ZARR
    found = list(_file_formats(path).values())
    return DICOM if 2 * found.count(DICOM) > len(found) else None


def dicom_files(folder: Path) -> list[Path]:
    """The DICOM files directly inside a folder."""
    found = (path for path, format in _file_formats(folder).items() if format is DICOM)
    return sorted(found, key=natural_order)


def _file_formats(folder: Path) -> dict[Path, FileFormat]:
    with suppress(PermissionError):
        files = (path for path in folder.iterdir() if path.name[0] != "." and path.is_file())
        return {path: format for path in files if (format := format_of(path))}
    return {}


def _is_bare_dicom(path: Path) -> bool:
    """Whether a file with no suffix, as scanners write them, starts as DICOM does."""
    if path.suffix[1:2].isalpha() or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    with suppress(PermissionError), path.open("rb") as file:
        return file.read(_DICOM_MARK.stop)[_DICOM_MARK] == b"DICM"
    return False


def is_image(path: StrPath) -> bool:
    """Whether this is a file of a known format, or a folder that is one source of images."""
    return Path(path).exists() and format_of(Path(path)) is not None


def source_files(path: StrPath) -> list[Path]:
    """The files whose bytes make up the images at `path`, in a fixed order."""
    path = Path(path)
    format = format_of(path)
    find = format and getattr(format.module(), "source_files", None)
    return sorted(find(path), key=natural_order) if find else [path]


def list_images(folder: StrPath) -> list[Path]:
    """The images directly inside a folder, with numbers in order (2 before 10).

    An OME-Zarr or DICOM folder is listed once, also when it is `folder` itself. So is an OME-TIFF
    that spans several files, by its companion file if it has one. Hidden files are skipped.
    """
    folder = Path(folder)
    if folder.is_dir() and is_image(folder):
        return [folder]
    found, in_a_set = [], set()
    for path in sorted(folder.iterdir(), key=natural_order):
        if path.name.startswith(".") or path in in_a_set or not is_image(path):
            continue
        parts = source_files(path) if format_of(path) in (TIFF, COMPANION) else []
        found.append(next((part for part in parts if format_of(part) is COMPANION), path))
        in_a_set.update(parts)
    return found


def natural_order(name: StrPath) -> tuple[list[str | int], str]:
    """A key that sorts names or paths without regard to case, and 2 before 10."""
    text = name if isinstance(name, str) else Path(name).as_posix()
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text
