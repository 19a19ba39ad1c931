"""Scoring superpixels, comparing methods and scoring objects as tabs, under one ground truth."""

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..common import on_close, scrolling
from ..layers.metadata import unwrapped
from .compare import Compare
from .evaluate import Evaluate
from .objects import ScoreObjects
from .reference import Reference


class EvaluateWidget(Container[Widget]):
    """Which method and count suit this image, and how good are these objects?"""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.reference = Reference(unwrapped(napari_viewer))
        self.evaluate = Evaluate(self.reference)
        self.compare = Compare(self.reference)
        self.objects = ScoreObjects(self.reference)
        super().__init__(widgets=[self.reference], labels=False)
        self.margins = (6, 2, 6, 2)
        self.tabs = QTabWidget()
        self._tools: dict[str, Evaluate | Compare | ScoreObjects] = {
            "Superpixels": self.evaluate,
            "Compare": self.compare,
            "Objects": self.objects,
        }
        for title, tool in self._tools.items():
            tool.margins = (2, 4, 2, 0)
            tool.native.layout().setSpacing(3)
            self.tabs.addTab(scrolling(tool.native), title)
        self.native.layout().addWidget(self.tabs, stretch=1)
        on_close(self, self._cancel)

    def _cancel(self) -> None:
        for tool in self._tools.values():
            tool.job.cancel()
