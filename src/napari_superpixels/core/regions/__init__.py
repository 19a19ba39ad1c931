"""From labels, made by any tool, to tables, annotations and figure masks.

Label 0 is the background and belongs to no region. scipy's and scikit-image's subpackages
load on first use, so that importing this package stays quick.
"""

from .annotation import Stroke, carry_annotation, fill_regions, objects
from .closure import closures
from .graph import Adjacency, adjacency
from .growth import grow
from .split import plan_split, split_region
from .spreading import SimilarityGraph, similarity_graph, spread_classes
from .table import centres, mean_image, region_table, value_image

__all__ = [
    "Adjacency",
    "SimilarityGraph",
    "Stroke",
    "adjacency",
    "carry_annotation",
    "centres",
    "closures",
    "fill_regions",
    "grow",
    "mean_image",
    "objects",
    "plan_split",
    "region_table",
    "similarity_graph",
    "split_region",
    "spread_classes",
    "value_image",
]
