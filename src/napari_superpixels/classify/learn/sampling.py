"""Draws the pixels that teach the networks."""

from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..filters import grown
from .examples import Marks
from .marks import TaughtFrame

_NEAR = 4  # grains from an object
_LEAST_NEAR = 0.3  # of a sample lies in or near objects, however rare they are
_SCRIBBLED = 0.03  # of a sample, at most, is chosen for being scribbled


class Sample(NamedTuple):
    """Some pixels of one frame, in ascending order."""

    places: Array
    classes: Array
    pixels: Array  # how many marked pixels each stands for


def draw_sample(
    taught: TaughtFrame, marks: Marks, background: int, count: int, seed: int = 0
) -> Sample:
    """About `count` of the marked pixels. Scribbles, and pixels near objects, are likelier."""
    classes, chances = np.zeros(taught.shape, np.int32), np.zeros(taught.shape, np.float32)
    classes.flat[marks.places] = marks.classes
    is_marked = classes > 0
    if (usable := taught.frame.read(taught.spec).usable) is not None:
        is_marked &= usable
    is_near = grown(is_marked & (classes != background), _NEAR, taught.frame.sizes(taught.spec))
    chances[is_marked] = count / max(int(is_marked.sum()), 1)
    for share, places in (
        (_LEAST_NEAR, np.flatnonzero(is_near & is_marked)),
        (_SCRIBBLED, taught.scribbles.places[is_marked.take(taught.scribbles.places)]),
    ):
        chances.flat[places] = np.maximum(chances.take(places), share * count / max(len(places), 1))
    places = np.flatnonzero(np.random.default_rng(seed).random(taught.shape, np.float32) < chances)
    pixels = 1 / np.minimum(chances.take(places), 1)
    return Sample(places, classes.take(places).astype(np.int64), pixels)
