"""Superpixels of arrays larger than memory, a tile at a time, on dask."""

from .running import cluster, store
from .segmentation import segment
from .table import region_table

__all__ = ["cluster", "region_table", "segment", "store"]
