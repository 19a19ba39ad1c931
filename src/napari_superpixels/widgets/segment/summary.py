"""One line on how a plan reads its layers, so that nothing folded away acts unseen."""

import math

from napari.layers import Layer

from ...files.units import unit_symbol
from .plan import Plan
from .roles import DEPTH
from .settings import Settings


def summarise(settings: Settings, plan: Plan) -> str:
    """Such as "500 × 741, colour, depth from kinect. About 40 px across."."""
    layout, channels = plan.layout, sum(plan.channel_counts)
    shape = " × ".join(map(str, layout.spatial_shape))
    parts = [f"{layout.frame_count} frames of {shape}" if layout.frame_count > 1 else shape]
    if channels == 3 and plan.options.get("convert2lab") is not False:
        parts.append("colour")
    else:
        parts.append(f"{channels} channel{'s' * (channels > 1)}")
    parts += ["depth"] * (plan.fourth == DEPTH)
    overlays = settings.overlays().items()
    parts += [f"{name} from {x.name}" for name, x in overlays if isinstance(x, Layer)]
    text = ", ".join(parts) + "."
    if settings.seeds is None and "mask" not in plan.pixel_arguments:
        if settings.diameter is None:
            diameter = rounded(layout.diameter_for(settings.n_segments))
            text += f" About {diameter:g} {unit_symbol(layout.unit) or 'px'} across."
        else:
            text += f" {plan.count(math.prod(layout.spatial_shape)):,} superpixels."
    return text + ("" if plan.fits else " Too large for memory: it will go by tiles.")


def rounded(size: float) -> float:
    """To three digits."""
    return float(f"{size:.3g}")
