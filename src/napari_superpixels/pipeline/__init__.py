"""What every way in shares, from an image to its labels, record and table. It knows no GUI."""

from .measure import measure
from .outputs import save_labels
from .picture import Picture
from .picture.opening import as_picture, open_picture
from .picture.reading import Reading
from .segmenting.recipe import Recipe, segment, segment_to_file

__all__ = [
    "Picture",
    "Reading",
    "Recipe",
    "as_picture",
    "measure",
    "open_picture",
    "save_labels",
    "segment",
    "segment_to_file",
]
