"""From objects and their picture to the numbers of an experiment: cells, regions and wells."""

from .cells import grow_cells
from .measuring import Found, Tables, measure_cells
from .regions import Regions, read_regions
from .settings import Assay
from .wells import group_table

__all__ = [
    "Assay",
    "Found",
    "Regions",
    "Tables",
    "group_table",
    "grow_cells",
    "measure_cells",
    "read_regions",
]
