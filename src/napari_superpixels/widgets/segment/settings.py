"""Everything that the user chooses for one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari.layers import Image, Layer

from ...core.options import N_SEGMENTS

METHOD = "imslic"
MEAN, CENTRES, DENSITY = EXTRAS = ("mean", "centres", "density")
OVERLAYS = ("depth", "mask", "seeds", "boundaries")


@dataclass(frozen=True, eq=False)
class Settings:
    """The arguments of `add_superpixels`, which describes them."""

    layers: tuple[Image, ...]
    method: str = METHOD
    n_segments: int = N_SEGMENTS.default
    diameter: float | None = None
    axes: tuple[str, ...] | None = None
    current_slice: bool = False
    level: int = 0
    fourth_channel: str | None = None
    depth: Any = None
    mask: Any = None
    seeds: Any = None
    boundaries: Any = None
    extras: tuple[str, ...] = ()
    folder: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def overlays(self) -> dict[str, Any]:
        """The layers or arrays that are given beside the image, by argument."""
        return {name: getattr(self, name) for name in OVERLAYS if getattr(self, name) is not None}

    def inputs(self) -> list[Layer]:
        """Every layer that the run reads."""
        return [*self.layers, *(x for x in self.overlays().values() if isinstance(x, Layer))]
