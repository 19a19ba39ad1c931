"""The Regions dock: annotate, find closed contours and measure, under one choice of layers."""

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel

from ..common.forms import add_tabs
from ..common.jobs import on_close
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
        pages = {"Annotate": self.annotate, "Closure": self.closure, "Measure": self.measure}
        self.tabs = add_tabs(self, pages)
        on_close(self, self._release)

    def _release(self) -> None:
        self.annotate.release()
        self.annotate.job.guard(self.annotate.folder.end)()
        for tab in (self.annotate, self.closure, self.measure):
            tab.job.cancel()
