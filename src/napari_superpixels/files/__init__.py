"""Files to arrays with axes and pixel size, and results back to files."""

from .atomic import atomic_output, check_output
from .image_file import ImageFile
from .labels import check_labels_output, write_labels
from .outlines import write_outlines
from .read import image_stem, list_images, read_image
from .table import write_csv

__all__ = [
    "ImageFile",
    "atomic_output",
    "check_labels_output",
    "check_output",
    "image_stem",
    "list_images",
    "read_image",
    "write_csv",
    "write_labels",
    "write_outlines",
]
