"""A plot of one figure against the count, in napari's colours, whose points can be clicked."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from napari.components import ViewerModel
from napari.utils.theme import get_theme

from ...comparison import Row, picked_point, plot_against_count, summarise


class Plot(FigureCanvasQTAgg):
    def __init__(self, viewer: ViewerModel, on_pick: Callable[[Row], object]) -> None:
        super().__init__(Figure(figsize=(3.2, 3)))  # the size that it asks of the dock
        self._viewer, self._on_pick = viewer, on_pick
        self._drawn: tuple[Sequence[Row], str, tuple[str, int] | None] = ([], "", None)
        self.setMinimumSize(260, 240)
        self.mpl_connect("button_press_event", self._on_click)
        self.mpl_connect("resize_event", self._redraw)  # the legend's columns follow the width
        viewer.events.theme.connect(self._redraw)
        self._redraw()

    def show_rows(self, rows: Sequence[Row], key: str, chosen: tuple[str, int] | None) -> None:
        """Plot `key`, with a ring around the chosen method and count."""
        self._drawn = rows, key, chosen
        self._redraw()

    def _redraw(self, _: Any = None) -> None:
        (rows, key, chosen), theme = self._drawn, get_theme(self._viewer.theme)
        ink, figure = theme.text.as_hex(), self.figure
        figure.clear()
        if rows:
            (axes,) = plot_against_count(rows, [key], figure).axes
            for point in summarise(rows):
                if (point["method"], point["n_segments"]) == chosen:
                    axes.scatter(point["count"], point[key], 150, "none", edgecolors=ink)
            axes.set_facecolor("none")
            axes.tick_params(which="both", colors=ink, labelsize="small")
            axes.spines[:].set_color(ink)
            for text in figure.findobj(Text):
                text.set(color=ink, fontsize="small")
        figure.set_facecolor(theme.background.as_hex())
        self.draw_idle()

    def _on_click(self, event: Any) -> None:
        if (point := picked_point(event)) is not None:
            self._on_pick(point)
