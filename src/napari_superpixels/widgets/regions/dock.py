"""The three region tools as tabs, under one choice of layers."""

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel
from qtpy.QtWidgets import QTabWidget

from ..common import on_close, scrolling
from ..layers.metadata import unwrapped
from .annotate import Annotate
from .closure import Closure
from .measure import Measure
from .shared import SharedLayers


class RegionsWidget(Container[Widget]):
    """From superpixels to masks and tables."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        self.source = SharedLayers(unwrapped(napari_viewer))
        self.annotate = Annotate(self.source)
        self.closure = Closure(self.source)
        self.measure = Measure(self.source)
        super().__init__(widgets=[self.source], labels=False)
        self.margins = (6, 2, 6, 2)
        self.tabs = QTabWidget()
        self._tools = (self.annotate, self.closure, self.measure)
        for tool in self._tools:
            tool.native.layout().addStretch()
            self.tabs.addTab(scrolling(tool.native), type(tool).__name__)
        self.native.layout().addWidget(self.tabs, stretch=1)
        on_close(self, self._release)

    def _release(self) -> None:
        self.annotate.release()
        self.annotate.job.guard(self.annotate.folder.end)()
        for tool in self._tools:
            tool.job.cancel()
