"""Evaluate and Compare as tabs, under one choice of image and ground truth."""

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..common import on_close, scrolling
from ..layers.metadata import unwrapped
from .compare import Compare
from .evaluate import Evaluate
from .reference import Reference


class EvaluateWidget(Container[Widget]):
    """Which method and count suit this image?"""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.reference = Reference(unwrapped(napari_viewer))
        self.evaluate = Evaluate(self.reference)
        self.compare = Compare(self.reference)
        super().__init__(widgets=[self.reference], labels=False)
        self.tabs = QTabWidget()
        for tool in (self.evaluate, self.compare):
            self.tabs.addTab(scrolling(tool.native), type(tool).__name__)
        self.native.layout().addWidget(self.tabs, stretch=1)
        on_close(self, self._cancel)

    def _cancel(self) -> None:
        self.evaluate.job.cancel()
        self.compare.job.cancel()
