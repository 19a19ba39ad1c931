"""What every widget needs: choosing layers, reading them, background work and result layers."""

from .jobs import Job, on_close
from .layers import (
    FRAME_AXES,
    ROLE,
    EditWatcher,
    LiveLayer,
    frame_axes,
    full_resolution,
    pixel_size,
    placement,
    role,
)
from .pickers import LayerPicker, LayersPicker

__all__ = [
    "FRAME_AXES",
    "ROLE",
    "EditWatcher",
    "Job",
    "LayerPicker",
    "LayersPicker",
    "LiveLayer",
    "frame_axes",
    "full_resolution",
    "on_close",
    "pixel_size",
    "placement",
    "role",
]
