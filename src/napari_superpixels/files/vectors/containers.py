"""The files in which QuPath and Fiji save shapes: plain, zipped or gzipped."""

import gzip
import zipfile
import zlib
from pathlib import Path
from typing import IO

from ..atomic import StrPath

GEOJSON_SUFFIXES = (".geojson", ".json")
SUFFIXES = (*GEOJSON_SUFFIXES, ".geojson.gz", ".json.gz", ".geojson.zip", ".zip", ".roi")

_LARGEST_ENTRY = 2**31  # in bytes, once unpacked


def is_drawing(path: StrPath) -> bool:
    """Whether this is named as a file that `read_vectors` reads."""
    return Path(path).name.lower().endswith(SUFFIXES)


def drawing_stem(path: StrPath) -> str:
    """The name without its format's suffixes: "a" for "a.geojson.gz"."""
    name = Path(path).name
    return name[
        : len(name) - max((len(x) for x in SUFFIXES if name.lower().endswith(x)), default=0)
    ]


def unpack(path: Path) -> list[tuple[Path, bytes]]:
    """The name and content of each GeoJSON text or ROI in a file. ROIs come alone if it has any."""
    if not is_drawing(path):
        raise ValueError(f"its suffix is none of {', '.join(SUFFIXES)}")
    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as file:
                return [(Path(path.stem), _content(file))]
        if path.suffix.lower() != ".zip":
            return [(Path(path.name), path.read_bytes())]
        with zipfile.ZipFile(path) as archive:
            # macOS adds a hidden twin of each file.
            entries = [x for x in archive.infolist() if not Path(x.filename).name.startswith("._")]
            rois = [x for x in entries if x.filename.lower().endswith(".roi")]
            texts = [x for x in entries if x.filename.lower().endswith(GEOJSON_SUFFIXES)]
            return [(Path(x.filename), _content(archive.open(x))) for x in rois or texts]
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(
            f"it is damaged, or not a {path.suffix[1:].upper()} file ({error})"
        ) from None


def _content(file: IO[bytes] | gzip.GzipFile) -> bytes:
    content = bytearray()
    while block := file.read(2**20):
        content += block
        if len(content) > _LARGEST_ENTRY:
            raise ValueError(f"it unpacks to over {_LARGEST_ENTRY >> 20} MB")
    return bytes(content)
