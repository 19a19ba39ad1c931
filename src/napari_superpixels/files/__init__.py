"""Files to arrays with axes and pixel size, and results back to files."""

from .atomic import atomic_output, check_output
from .formats import image_stem, is_image, list_images, source_files
from .formats.ome_zarr import is_label_slot
from .labels import check_labels_output, write_labels
from .outlines import write_outlines
from .read import ImageFile, read_image, read_raw
from .table import write_csv

__all__ = [
    "ImageFile",
    "atomic_output",
    "check_labels_output",
    "check_output",
    "image_stem",
    "is_image",
    "is_label_slot",
    "list_images",
    "read_image",
    "read_raw",
    "source_files",
    "write_csv",
    "write_labels",
    "write_outlines",
]
