"""What every way in shares, from an image to its labels, record and table. It knows no GUI."""

from .measure import measure
from .picture import Picture
from .picture.opening import as_picture, open_picture
from .picture.reading import Reading
from .run import save_labels
from .segmenting.frames import segment, segment_to_file
from .segmenting.recipe import Recipe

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
