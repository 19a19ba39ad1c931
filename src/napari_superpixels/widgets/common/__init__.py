"""What every dock needs: forms, choosing layers, and background work."""

from .forms import Fold, Form, Note, agrees, ask_path, scrolling, side_by_side
from .jobs import BackgroundTask, on_close
from .pickers import LayerPicker, LayersPicker

__all__ = [
    "BackgroundTask",
    "Fold",
    "Form",
    "LayerPicker",
    "LayersPicker",
    "Note",
    "agrees",
    "ask_path",
    "on_close",
    "scrolling",
    "side_by_side",
]
