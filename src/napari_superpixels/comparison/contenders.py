"""Methods and their variants by name, as in ``"imslic:init=random,compactness=5/10"``."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from .. import core
from ..core.progress import Progress
from ..core.typing import Array
from . import peers
from .cases import Case

SHAPE_OPTIONS = ("compactness", "ruler", "ratio", "prior")


@dataclass(frozen=True)
class Contender:
    """A method, and the options that make it a variant."""

    method: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The text that `parse_contenders` turns back into this contender."""
        options = ",".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.method}:{options}" if options else self.method

    @property
    def takes_seed(self) -> bool:
        return self.method in core.METHODS and "rng" not in self.options

    def segment(
        self, case: Case, n_segments: int, seed: int | None = None, progress: Progress | None = None
    ) -> Array:
        """Labels that are 0 only where there is no superpixel. Peers get no depth or seed."""
        if self.method == "slic":
            return peers.slic(case, n_segments, **self.options)
        if self.method in peers.OPENCV:
            return peers.OPENCV[self.method](case, n_segments, **self.options)
        options: dict[str, Any] = {
            "channel_axis": case.channel_axis,
            "spacing": case.spacing,
            "depth": case.depth,
            "mask": case.mask,
            "progress": progress,
        }
        if seed is not None:
            options["rng"] = seed
        return core.METHODS[self.method](case.image, n_segments, **{**options, **self.options})


def available_methods(case: Case | None = None) -> list[str]:
    """The names of the installed methods, or of those that take this kind of image."""
    opencv = (case is None or peers.suits_opencv(case)) and peers.has_opencv()
    return [*core.METHODS, "slic", *(peers.OPENCV if opencv else ())]


def suited(method: str, case: Case) -> Contender:
    """A method with its defaults, but for slic's compactness where that would give a grid."""
    if method == "slic" and not case.is_rgb:
        return Contender(method, {"compactness": peers.SLIC_PLAIN_COMPACTNESS})
    return Contender(method)


def parse_contenders(specs: Iterable[str]) -> list[Contender]:
    """Read ``METHOD`` or ``METHOD:OPTION=VALUE,...``; ``VALUE/VALUE`` gives a variant for each.

    A value is a number, True, False, None or a word. Repeated contenders are dropped.
    """
    contenders = [contender for spec in specs for contender in _parse(spec)]
    for method in dict.fromkeys(contender.method for contender in contenders):
        if method in peers.OPENCV:
            if not peers.has_opencv():
                raise ValueError(f"method {method!r} needs opencv-contrib-python-headless")
        elif method != "slic" and method not in core.METHODS:
            raise ValueError(
                f"method {method!r} is unknown; choose from {', '.join(available_methods())}"
            )
    return list({contender.name: contender for contender in contenders}.values())


def family_of(name: str) -> str:
    """The name shared by the variants that differ only in how round they are asked to be."""
    [variant] = _parse(name)
    rest = {key: value for key, value in variant.options.items() if key not in SHAPE_OPTIONS}
    return Contender(variant.method, rest).name


def _parse(spec: str) -> list[Contender]:
    method, _, options = spec.partition(":")
    choices: dict[str, list[Any]] = {}
    for option in options.split(",") if options else ():
        key, _, values = (part.strip() for part in option.partition("="))
        if not key.isidentifier() or not values or key in choices:
            raise ValueError(
                f"method {spec!r} has a bad or repeated option, {option!r}; "
                "write METHOD:OPTION=VALUE,OPTION=VALUE"
            )
        choices[key] = [_value(value.strip()) for value in values.split("/")]
    return [
        Contender(method.strip(), dict(zip(choices, values, strict=True)))
        for values in product(*choices.values())
    ]


def _value(text: str) -> Any:
    # Left as a word, "false" would count as true.
    if text.capitalize() in ("True", "False", "None"):
        text = text.capitalize()
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
