"""Sample images that ship with scikit-image, as napari layer data. No download, no GUI."""

from typing import Any

import numpy as np
from skimage import data

LayerData = tuple[Any, dict[str, Any], str]

# The stereo pair's calibration, from the docstring of skimage.data.stereo_motorcycle.
_FOCAL_LENGTH_PX, _BASELINE_MM, _PRINCIPAL_POINT_OFFSET_PX = 994.978, 193.001, 31.086


def photograph() -> list[LayerData]:
    """A cup of coffee, by Rachel Michetti (CC0)."""
    return [(data.coffee(), {"name": "coffee"}, "image")]


def histology() -> list[LayerData]:
    """Colonic glands stained for FHL2, from the Center for Microscopy and Molecular Imaging."""
    return [(data.immunohistochemistry(), {"name": "histology"}, "image")]


def rgbd() -> list[LayerData]:
    """A motorcycle from the Middlebury 2014 stereo data, with depth in mm and 0 in its holes."""
    colour, _, disparity = data.stereo_motorcycle()
    depth = _FOCAL_LENGTH_PX * _BASELINE_MM / (disparity + _PRINCIPAL_POINT_OFFSET_PX)
    depth = np.nan_to_num(depth).round().astype(np.uint16)
    return [
        (depth, {"name": "motorcycle depth", "colormap": "turbo"}, "image"),
        (colour, {"name": "motorcycle"}, "image"),
    ]
