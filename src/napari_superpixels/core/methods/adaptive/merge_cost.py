"""The learnt part of the merge cost: one hidden layer, from a contact's cues to its risk.

Cues come from sums that add up as regions merge, and most are logarithms. They have one form for
any number of features, and in 2-D and 3-D, so one network serves every image. After a change to
them, run `benchmarks/fit_merge_cost.py`, which writes the weights.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...grid import scratch
from ...grid.jit import inline, kernel
from ...grid.lanes import LANES, Lanes, greater, load, spread, steps, store, total, where
from ...grid.neighbours import Contacts
from ...grid.pool import Pool
from ...image.boundaries import SUREST
from ...image.scene import Scene
from ...typing import Array, Scalar
from ..call import MethodCall
from .gaussians import log_determinants

# Of the image. The mean size is that of the regions that are left; sizes below are relative to it.
SETTING_CUES = ("mean size", "block", "colour", "features", "volume", "noise", "emptiness", "map")
# A slope is the mean step in the features across a border, and the map is its mean along one.
# The rise is that of n log det Σ in a merge. Contrasts are between the regions' surroundings.
BORDER_CUES = ("length", "map", "slope", "rise", "near contrast", "far contrast")
# Slope and rise are means round the outline. The tint is the distance from grey or the background.
REGION_CUES = ("size", "slope", "rise", "variance", "tint")

_RIDGE = 4.0  # added to each variance, with the noise's
# Added before a logarithm is taken, so that anything smaller counts as nothing.
_FAINT_MAP, _FAINT_SLOPE, _FAINT_RISE, _FAINT_CONTRAST, _FAINT_TINT = 0.01, 0.5, 0.05, 1.0, 4.0
_FIRST_FEATURE = 4  # in a row of moments

WEIGHTS_FILE = Path(__file__).with_name("weights.csv")
HIDDEN = LANES
USUAL_LOG_RISK = -4.0  # the output's bias

_OF_BORDER, _OF_REGION = len(BORDER_CUES), len(REGION_CUES)
_PIXELS_FOR_A_CONTACT = 4  # one takes about as long as this many pixels' work


class Cues(NamedTuple):
    """A description of all contacts."""

    setting: Array
    borders: Array  # a row for each contact
    regions: Array  # a row for each label
    ends: Array  # of each contact: its smaller region, then its larger
    pixels: Array  # in each contact's smaller region
    scatter: Array  # what each merge adds to the pixels' squared distances from their centre


class _Tables(NamedTuple):
    """Work space with a row for each label. Rows of lanes are laid out as the moments are."""

    log_dets: Array
    outlines: Array
    means: Array  # lanes
    near: Array  # lanes: the neighbours' means, weighed by their shares of the outline
    far: Array  # lanes: the same of the neighbours' `near`
    neutral: Array  # one row of lanes: the features that have no tint,
    tinted: Array  # and 1 for those that can have one


class Describer:
    """Describes a scene's regions, anew after each round of merges."""

    def __init__(self, call: MethodCall, cells: int, block: int) -> None:
        """`block` is how many of the image's pixels each of the scene's stands for."""
        scene, rows = call.scene, cells + 1
        self._scene, self._ridge = scene, _RIDGE + scene.noise**2
        self._setting = (
            math.log2(block), scene.scaling.colour, math.log2(len(scene.features)),
            scene.grid.ndim == 3, math.log2(self._ridge), scene.scaling.emptiness,
            call.boundary_weight,
        )  # fmt: skip
        self._regions = np.empty((rows, len(REGION_CUES)), np.float32)
        means = scratch.zeros((3, rows * LANES), np.float32)
        self._tables = _Tables(np.empty(rows), np.empty(rows, np.float32), *means, *_neutral(scene))

    def describe(self, moments: Array, contacts: Contacts, labels: Array) -> Cues:
        """The cues of the regions that are left, which have these `labels`."""
        scene, count, ndim = self._scene, len(contacts.pairs), self._scene.grid.ndim
        channels = len(scene.features)
        pairs = np.concatenate([contacts.pairs, labels.repeat(2).reshape(-1, 2)])
        log_dets = log_determinants(moments, pairs, channels, self._ridge, scene.pool)
        size = scene.pixels / len(labels)
        side = (size * scene.grid.pixel_size) ** (1 - 1 / ndim)
        cues = Cues(
            np.array([math.log2(size), *self._setting], np.float32),
            np.empty((count, len(BORDER_CUES)), np.float32),
            self._regions,
            np.empty_like(contacts.pairs),
            *np.empty((2, count), np.float32),
        )
        _describe(
            moments, labels, contacts, log_dets, channels, size, side, SUREST, self._tables, cues
        )
        np.log2(cues.borders, out=cues.borders)
        return cues


def _neutral(scene: Scene) -> Array:
    scaling, lanes = scene.scaling, np.zeros((2, LANES), np.float32)
    neutral, tinted = lanes
    if scaling.colour:
        tinted[_FIRST_FEATURE + 1 : _FIRST_FEATURE + 3] = 1  # CIELAB's a and b
    elif np.ndim(scaling.background):  # principal components have none
        image = slice(_FIRST_FEATURE, _FIRST_FEATURE + len(scaling.mixing))
        neutral[image], tinted[image] = scaling.mixing @ scaling.background, 1
    return lanes


@inline
def _add(rows: Array, k: Scalar, values: Lanes) -> None:
    store(rows, k * LANES, load(rows, k * LANES) + values, LANES)


@inline
def _squared_gap(rows: Array, a: Scalar, b: Scalar, counted: Lanes) -> Scalar:
    gap = where(counted, load(rows, a * LANES) - load(rows, b * LANES), 0)
    return total(gap * gap)


@kernel
def _describe(
    moments: Array,
    labels: Array,
    contacts: Contacts,
    joint_log_dets: Array,
    channels: int,
    mean_size: float,
    mean_side: float,
    surest: float,
    tables: _Tables,
    cues: Cues,
) -> None:
    """The regions' cues are sums over their borders, and the borders' contrasts need those sums.

    `joint_log_dets` are those of the contacts, and then of the labels. The borders' cues are left
    for numpy to take their logarithms, which it does many at a time.
    """
    f, u = np.float32, np.uint32
    pairs, amounts = contacts
    log_dets, outlines, means, near, far, neutral, tinted = tables
    _, borders, regions, ends, pixels, scatter = cues
    for i in range(len(labels)):
        k = u(labels[i])
        log_dets[k], share = joint_log_dets[len(pairs) + i], 1 / moments[k, 0]
        for column in range(_FIRST_FEATURE + channels):
            means[k * LANES + column] = moments[k, column] * share
        store(near, k * LANES, spread(f(0)), LANES)
        store(far, k * LANES, spread(f(0)), LANES)
        outlines[k] = regions[k, 1] = regions[k, 2] = 0

    for i in range(len(pairs)):
        a, b = u(pairs[i, 0]), u(pairs[i, 1])
        swap = (a ^ b) * (moments[a, 0] > moments[b, 0])  # a branch would be guessed wrong
        ends[i, 0], ends[i, 1] = a, b = u(a ^ swap), u(b ^ swap)
        small, large, joint = moments[a, 0], moments[b, 0], joint_log_dets[i]
        pixels[i], scatter[i] = small, small * large / (small + large)
        rise = f(abs((joint - log_dets[a]) * small + (joint - log_dets[b]) * large)) / scatter[i]
        length, per_length = amounts[i, 0], f(1) / amounts[i, 0]
        borders[i, 0] = length * f(1 / mean_side)
        borders[i, 1] = min(amounts[i, 1] * per_length, f(surest)) + f(_FAINT_MAP)
        borders[i, 2] = amounts[i, 2] * per_length + f(_FAINT_SLOPE)
        borders[i, 3] = rise + f(_FAINT_RISE)
        for side in range(2):
            k, other = (b, a) if side else (a, b)
            outlines[k] += length
            regions[k, 1] += amounts[i, 2]
            regions[k, 2] += rise * length
            _add(near, k, load(means, other * LANES) * length)

    for label in labels:
        k = u(label)
        mean, per_length = load(means, k * LANES), f(1) / (outlines[k] + f(1e-9))
        store(near, k * LANES, load(near, k * LANES) * per_length + mean * 0.5, LANES)
        tint = (mean - load(neutral, 0)) * load(tinted, 0)
        regions[k, 0] = np.log2(f(moments[k, 0] / mean_size))
        regions[k, 1] = np.log2(regions[k, 1] * per_length + f(_FAINT_SLOPE))
        regions[k, 2] = np.log2(regions[k, 2] * per_length + f(_FAINT_RISE))
        regions[k, 3] = log_dets[k] / channels
        regions[k, 4] = np.log2(total(tint * tint) + f(_FAINT_TINT))

    for i in range(len(pairs)):
        a, b = u(pairs[i, 0]), u(pairs[i, 1])
        _add(far, a, load(near, b * LANES) * (amounts[i, 0] / outlines[a]))
        _add(far, b, load(near, a * LANES) * (amounts[i, 0] / outlines[b]))

    is_place, is_feature = steps() < _FIRST_FEATURE, steps() > _FIRST_FEATURE - 1
    for i in range(len(pairs)):
        a, b = u(pairs[i, 0]), u(pairs[i, 1])
        scatter[i] *= _squared_gap(means, a, b, is_place)
        borders[i, 4] = _squared_gap(near, a, b, is_feature) + f(_FAINT_CONTRAST)
        borders[i, 5] = _squared_gap(far, a, b, is_feature) + f(_FAINT_CONTRAST)


@cache
def shipped_weights() -> Array:
    """The weights that come with the package. The file's first column names their rows."""
    return np.loadtxt(WEIGHTS_FILE, np.float32, delimiter=",", usecols=range(1, HIDDEN + 1))


def merge_risks(cues: Cues, weights: Array, pool: Pool) -> Array:
    """For each contact, the share of its smaller region that a merge is expected to mislabel.

    `weights` has a column for each hidden unit. Its rows are the output's weights, the biases, and
    the weights for the cues of the setting, the border, the smaller region and the larger.
    """
    first = 2 + len(cues.setting)
    bias = weights[1] + cues.setting @ weights[2:first]
    cue_weights, risks = weights[first:].ravel(), np.empty(len(cues.ends), np.float32)

    def evaluate(low: int, high: int) -> None:
        borders, ends = cues.borders[low:high], cues.ends[low:high]
        _evaluate(borders, cues.regions, ends, cue_weights, bias, weights[0], risks[low:high])

    pool.split(evaluate, 0, len(risks), _PIXELS_FOR_A_CONTACT * len(risks))
    return np.exp(risks, out=risks)


@kernel
def _evaluate(
    borders: Array,
    regions: Array,
    ends: Array,
    weights: Array,
    bias: Array,
    output: Array,
    log_risks: Array,
) -> None:
    """Each lane is a hidden unit."""
    for i in range(len(ends)):
        hidden = load(bias, 0)
        for cue in range(_OF_BORDER):
            hidden = hidden + borders[i, cue] * load(weights, cue * LANES)
        for side in range(2):
            k, first = np.uint32(ends[i, side]), _OF_BORDER + side * _OF_REGION
            for cue in range(_OF_REGION):
                hidden = hidden + regions[k, cue] * load(weights, (first + cue) * LANES)
        log_risk = total(greater(hidden, 0) * load(output, 0)) + np.float32(USUAL_LOG_RISK)
        log_risks[i] = min(log_risk, np.float32(0))
