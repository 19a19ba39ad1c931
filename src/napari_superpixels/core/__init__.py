"""Arrays in, arrays out: the methods, the metrics and the region tools, with no GUI."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .image.scaling import Scaling, fit_scaling
from .methods.adaptive.hierarchy import Hierarchy, hierarchy
from .methods.adaptive.method import adaptive, refine_borders
from .methods.filling.method import fill_depth
from .methods.imslic.method import content_density, imslic
from .methods.ssgd.method import ssgd
from .typing import Array

if TYPE_CHECKING:
    from . import metrics
    from .regions import adjacency, closures, grow, region_table
    from .sequence import segment_sequence

METHODS: dict[str, Callable[..., Array]] = {"imslic": imslic, "ssgd": ssgd, "adaptive": adaptive}

__all__ = [
    "METHODS",
    "Hierarchy",
    "Scaling",
    "adaptive",
    "adjacency",
    "closures",
    "content_density",
    "fill_depth",
    "fit_scaling",
    "grow",
    "hierarchy",
    "imslic",
    "metrics",
    "refine_borders",
    "region_table",
    "segment_sequence",
    "ssgd",
]


def __getattr__(name: str) -> Any:
    # These import scipy and scikit-image, which a program that only segments need not wait for.
    if name in ("metrics", "regions"):
        return import_module(f".{name}", __name__)
    if name in ("adjacency", "closures", "grow", "region_table"):
        return getattr(import_module(".regions", __name__), name)
    if name == "segment_sequence":
        return import_module(".sequence", __name__).segment_sequence
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
