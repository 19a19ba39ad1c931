"""Plots of rows of results, as matplotlib figures that need no pyplot and no display."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.metrics import METRICS
from ..files import atomic_output
from .contenders import family_of
from .runs import Row, figure_keys, group, summarise

PANEL_INCHES = 4.2, 3.3
PLOT_FORMATS = "png", "svg", "pdf"
MARKERS = "osD^vPX"
AXIS_TITLES = {"count": "Superpixels returned", "seconds": "Seconds", "pixels": "Pixels"}


def plot_against_count(
    rows: Sequence[Row], keys: Sequence[str] | None = None, figure: Figure | None = None
) -> Figure:
    """One panel for each of `keys` against the count returned, and one line a contender.

    Points are means over images, and bars show the spread over seeds.

    Parameters
    ----------
    rows : sequence of dict
        From `compare`. Of several scales, the one nearest 1 is shown.
    keys : sequence of str, optional
        Metrics, or ``"seconds"``. By default, all that the rows hold.
    figure : Figure, optional
        Cleared and drawn on, in place of a new one.
    """
    curves = _by_method(_at_original_size(rows))
    return _draw(curves, "count", keys or plotted_keys(rows), "n_segments", figure)


def plot_against_size(rows: Sequence[Row], figure: Figure | None = None) -> Figure:
    """Time against pixels, for rows at several scales, at the first count that was asked for."""
    curves = _by_method(_at_first_count(rows))
    return _draw(curves, "pixels", ["seconds"], "scale", figure, _count_title(rows))


def plot_against_compactness(rows: Sequence[Row], figure: Figure | None = None) -> Figure:
    """Error and recall against measured compactness, at the first count that was asked for.

    A line joins the variants that differ only in their compactness option. With no truth,
    explained variation is shown.
    """
    curves = defaultdict(list)
    for point in summarise(_at_first_count(_at_original_size(rows))):
        curves[family_of(point["method"])].append(point)
    keys = ["corrected_undersegmentation_error", "boundary_recall"]
    if "boundary_recall" not in figure_keys(rows):
        keys = ["explained_variation"]
    return _draw(curves, "compactness", keys, "compactness", figure, _count_title(rows))


def save_plot(figure: Figure, path: Path, overwrite: bool = False) -> None:
    """Write a figure in the format that its suffix names."""
    kind = path.suffix[1:].lower()
    if kind not in PLOT_FORMATS:
        raise ValueError(f"cannot write a plot to {path.name}: name it .png, .svg or .pdf")
    with atomic_output(path, overwrite) as draft:
        figure.savefig(draft, format=kind, dpi=110)


def plotted_keys(rows: Sequence[Row]) -> list[str]:
    """The keys that `plot_against_count` can show for these rows."""
    return [key for key in figure_keys(rows) if key != "count"]


def axis_title(key: str) -> str:
    """A metric's name for people; ``seconds`` and ``pixels`` have one too."""
    return AXIS_TITLES.get(key) or METRICS[key].title


def _by_method(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return {name: points for (name,), points in group(summarise(rows), "method").items()}


def _at_original_size(rows: Sequence[Row]) -> list[Row]:
    scales = {row["scale"] for row in rows}
    scale = min(sorted(scales), key=lambda scale: abs(math.log(scale)), default=1)
    return [row for row in rows if row["scale"] == scale]


def _at_first_count(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["n_segments"] == rows[0]["n_segments"]]


def _count_title(rows: Sequence[Row]) -> str:
    return f"{rows[0]['n_segments']} superpixels asked for" if rows else ""


def _draw(
    curves: dict[str, list[Row]],
    x: str,
    keys: Sequence[str],
    order: str,
    figure: Figure | None,
    title: str = "",
) -> Figure:
    if not curves:
        raise ValueError("rows is empty; there is nothing to plot")
    known = plotted_keys([point for points in curves.values() for point in points])
    if unknown := [key for key in keys if key not in known]:
        raise ValueError(f"cannot plot {', '.join(unknown)}; choose from {', '.join(known)}")
    columns = math.ceil(math.sqrt(len(keys))) if len(keys) > 3 else len(keys)
    lines = math.ceil(len(keys) / columns)
    width = PANEL_INCHES[0] * max(columns, 1.4)
    grow_for_legend = figure is None
    figure = figure or Figure(figsize=(width, PANEL_INCHES[1] * lines))
    figure.clear()
    figure.set_layout_engine("constrained")
    curves = {name: sorted(points, key=itemgetter(order)) for name, points in curves.items()}
    for place, key in enumerate(keys, 1):
        _panel(figure.add_subplot(lines, columns, place), curves, x, key)

    entry_inches = 0.9 + 0.085 * max(map(len, curves))
    across = max(1, int(figure.get_figwidth() / entry_inches))
    handles, _ = figure.axes[0].get_legend_handles_labels()
    legend = figure.legend(handles, curves, loc="outside lower center", ncols=across, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    if grow_for_legend:
        figure.set_figheight(figure.get_figheight() + 0.25 * math.ceil(len(curves) / across))
    if title:
        figure.suptitle(title, fontsize="medium")
    return figure


def _panel(axes: Axes, curves: dict[str, list[Row]], x: str, y: str) -> None:
    palette = colormaps["tab10"]
    for i, (name, points) in enumerate(curves.items()):
        xs, ys = [point[x] for point in points], [point[y] for point in points]
        colour = palette(i % palette.N)
        marker = MARKERS[i % len(MARKERS)]
        axes.plot(xs, ys, color=colour, marker=marker, ms=4, label=name)
        spread = [point[f"{y}_sd"] or 0.0 for point in points]
        if any(spread):
            axes.errorbar(xs, ys, spread, fmt="none", ecolor=colour, capsize=3)
    axes.set_xlabel(axis_title(x))
    better = "lower" if y == "seconds" else METRICS[y].better
    axes.set_ylabel(f"{axis_title(y)}\n({better} is better)")
    if y == "seconds":
        axes.set_yscale("log")
    if x == "pixels":
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(ticker.EngFormatter())
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    axes.grid(alpha=0.3)
