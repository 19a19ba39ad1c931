"""Opening and reading images: the only guesser of axes, colour, depth and channel files.

Four types carry an image:

- `batch.inputs.Item` names the files of an image that is not read yet, so that it is cheap to send.
- `files.raw.RawImage` is what a file or layer states, with nothing guessed.
- `Picture` has every guess settled and one order of axes. All the work is done on it.
- `files.ImageFile` is for users of `read_image`, with the axes in the file's own order.
"""

from .picture import (
    MAPS,
    FrameIndex,
    Picture,
    Provenance,
    arrange,
    file_shape,
    placement,
    sliceable,
)

__all__ = [
    "MAPS",
    "FrameIndex",
    "Picture",
    "Provenance",
    "arrange",
    "file_shape",
    "placement",
    "sliceable",
]
