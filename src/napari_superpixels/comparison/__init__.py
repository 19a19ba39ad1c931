"""Run several methods on the same images, then score and plot them. Imports no GUI."""

from .cases import Case
from .contenders import Contender, available_methods, parse_contenders, suited
from .datasets import Dataset, open_dataset
from .plots import (
    axis_title,
    picked_point,
    plot_against_compactness,
    plot_against_count,
    plot_against_size,
    plotted_keys,
    save_plot,
)
from .runs import Plan, Row, Run, as_columns, compare, mean_figures, score, summarise

__all__ = [
    "Case",
    "Contender",
    "Dataset",
    "Plan",
    "Row",
    "Run",
    "as_columns",
    "available_methods",
    "axis_title",
    "compare",
    "mean_figures",
    "open_dataset",
    "parse_contenders",
    "picked_point",
    "plot_against_compactness",
    "plot_against_count",
    "plot_against_size",
    "plotted_keys",
    "save_plot",
    "score",
    "suited",
    "summarise",
]
