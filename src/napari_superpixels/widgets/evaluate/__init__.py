"""The Evaluate dock: score superpixels or objects from any tool, and compare methods."""

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel

from ..common.forms import add_tabs
from ..common.jobs import on_close
from ..layers.metadata import unwrapped
from .compare import Compare
from .objects import ScoreObjects
from .reference import Reference
from .superpixels import ScoreSuperpixels


class EvaluateWidget(Container[Widget]):
    """Which method and count suit this image, and how good are these objects?"""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.reference = Reference(unwrapped(napari_viewer))
        self.evaluate = ScoreSuperpixels(self.reference)
        self.compare = Compare(self.reference)
        self.objects = ScoreObjects(self.reference)
        super().__init__(widgets=[self.reference], labels=False)
        pages = {"Superpixels": self.evaluate, "Compare": self.compare, "Objects": self.objects}
        self.tabs = add_tabs(self, pages)
        on_close(self, self._cancel)

    def _cancel(self) -> None:
        for tab in (self.evaluate, self.compare, self.objects):
            tab.job.cancel()
