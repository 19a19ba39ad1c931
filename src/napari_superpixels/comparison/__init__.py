"""Run several methods on the same images, then score and plot them. Imports no GUI."""

from .cases import Case, Dataset, open_dataset
from .contenders import Contender, available_methods, parse_contenders, suited
from .plots import (
    plot_against_compactness,
    plot_against_count,
    plot_against_size,
    plotted_keys,
    save_plot,
)
from .runs import Plan, Row, as_columns, compare, summarise

__all__ = [
    "Case",
    "Contender",
    "Dataset",
    "Plan",
    "Row",
    "as_columns",
    "available_methods",
    "compare",
    "open_dataset",
    "parse_contenders",
    "plot_against_compactness",
    "plot_against_count",
    "plot_against_size",
    "plotted_keys",
    "save_plot",
    "suited",
    "summarise",
]
