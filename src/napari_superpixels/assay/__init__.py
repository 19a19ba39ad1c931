"""From objects and their picture to the numbers of an experiment: cells, regions and wells."""

from .rule import Rule
from .settings import Assay

__all__ = ["Assay", "Rule"]
