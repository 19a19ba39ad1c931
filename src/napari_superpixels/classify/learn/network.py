"""A small neural network with two hidden layers, fitted by Adam (Kingma and Ba, 2015).

The products of matrices are a kernel of our own. A library's would start threads beside ours, and
its sums could depend on how many there are.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.grid.jit import kernel, summing_kernel
from ...core.grid.lanes import LANES, greater, load, spread, store
from ...core.progress import Progress, ignore
from ...core.typing import Array

_HIDDEN = (32, 16)  # multiples of LANES
_BLOCK = 4  # rows that `_product` takes at once
_BATCH = 256
_FARTHEST = 5.0  # σ from the mean, beyond which a feature says no more
_RATE, _WARM_UP = 0.01, 30
_FEWEST_STEPS, _ROWS_PER_STEP = 300, 40


class Schedule(NamedTuple):
    """How long a network learns, and how firmly it is kept from learning by heart."""

    steps: int  # fewer are taken where there are few examples
    decay: float  # of the weights
    noise: float  # σ that is added to each standardised feature


class Network(NamedTuple):
    """From features to probabilities."""

    centre: Array
    spread: Array
    first: Array  # (inputs + 1, outputs) for each layer; the last row holds the offsets
    second: Array
    third: Array

    def probabilities(self, features: Array, outputs: int | None = None) -> Array:
        """(outputs, pixels) from (features, pixels), which it spoils. The pixels are `padded`.

        Outputs come in blocks, so the last few may mean nothing.
        """
        values = features
        _standardise(values, self.centre, self.spread)
        for layer, floor in ((self.first, 0), (self.second, 0), (self.third, -np.inf)):
            result = np.empty((layer.shape[1], values.shape[1]), np.float32)
            _product(layer[:-1].T, values, layer[-1], np.float32(floor), result)
            values = result
        return (1 + np.tanh(values[:outputs] / 2)) / 2  # the logistic function, at its fastest

    def of_rows(self, features: Array) -> Array:
        """(outputs, rows) from (rows, features)."""
        columns = np.zeros((len(self.centre), padded(len(features))), np.float32)
        columns[:, : len(features)] = features.T
        return self.probabilities(columns)[:, : len(features)]


def layer_widths(features: int, outputs: int) -> tuple[int, ...]:
    """From the inputs to the outputs."""
    return features, *_HIDDEN, -(-outputs // _BLOCK) * _BLOCK


def padded(pixels: int) -> int:
    """The next count of pixels that a network can take."""
    return -(-pixels // LANES) * LANES


def fit_network(
    features: Array,
    wanted: Array,
    weights: Array,
    schedule: Schedule,
    report: Progress = ignore,
) -> Network:
    """`features` is (rows, features). `wanted`, from 0 to 1, and `weights` are (rows, outputs)."""
    rng = np.random.default_rng(0)
    steps = min(schedule.steps, _FEWEST_STEPS + len(features) // _ROWS_PER_STEP)
    features = np.ascontiguousarray(features, np.float32)
    centre, scale = features.mean(axis=0), features.std(axis=0) + np.float32(1e-4)
    standard = np.clip((features - centre) / scale, -_FARTHEST, _FARTHEST)
    jitter = schedule.noise * rng.standard_normal((16 * _BATCH, len(centre)), np.float32)
    widths = layer_widths(len(centre), wanted.shape[1])
    layers = []
    for inputs, outputs in pairwise(widths):
        layer = rng.standard_normal((inputs + 1, outputs), np.float32) / np.float32(inputs**0.5)
        layer[-1] = 0
        layers.append(layer)
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    # Each layer's values for a batch, and the slopes of the loss by them: (units, rows).
    values = [np.zeros((width, _BATCH), np.float32) for width in widths]
    slopes = [np.zeros((width, _BATCH), np.float32) for width in widths]
    zeros, linear = np.zeros(max(widths), np.float32), np.float32(-np.inf)
    wanted, weights = np.asarray(wanted, np.float32), np.asarray(weights / _BATCH, np.float32)
    for step in range(1, steps + 1):
        if step % 64 == 1:
            report(step / steps)
        rows = rng.integers(len(features), size=_BATCH)
        _gather(standard, rows, jitter[rng.integers(15 * _BATCH) :], values[0])
        for i, layer in enumerate(layers):
            floor = linear if layer is layers[-1] else np.float32(0)
            _product(layer[:-1].T, values[i], layer[-1], floor, values[i + 1])
        _loss_slopes(values[-1], wanted, weights, rows, slopes[-1])
        rate = _RATE * min(step / _WARM_UP, 1.01 - step / steps) * (1 - 0.99**step) ** 0.5
        for i in reversed(range(len(layers))):
            if i > 0:
                _product(layers[i][:-1], slopes[i + 1], zeros, linear, slopes[i])
                slopes[i] *= values[i] > 0
            _descend(values[i], slopes[i + 1], rate, schedule.decay, moments[i], layers[i])
    return Network(centre, scale, *layers)


@kernel
def _standardise(features: Array, centre: Array, scale: Array) -> None:
    farthest = np.float32(_FARTHEST)
    for column in range(len(features)):
        line, middle, factor = features[column], centre[column], np.float32(1) / scale[column]
        for x in range(len(line)):
            line[x] = min(max((line[x] - middle) * factor, -farthest), farthest)


@kernel
def _product(left: Array, right: Array, offsets: Array, floor: np.float32, out: Array) -> None:
    """`out` = `left` @ `right` plus an offset for each row, and at least `floor`."""
    for x in range(0, right.shape[1], LANES):
        # More sums at once would not fit the registers of AVX2.
        for row in range(0, len(out), _BLOCK):
            first, second = spread(offsets[row]), spread(offsets[row + 1])
            third, fourth = spread(offsets[row + 2]), spread(offsets[row + 3])
            for k in range(len(right)):
                values = load(right[k], x)
                first = first + values * left[row, k]
                second = second + values * left[row + 1, k]
                third = third + values * left[row + 2, k]
                fourth = fourth + values * left[row + 3, k]
            for i, total in ((0, first), (1, second), (2, third), (3, fourth)):
                store(out[row + i], x, greater(total, floor), LANES)


@kernel
def _gather(features: Array, rows: Array, jitter: Array, out: Array) -> None:
    for i in range(len(rows)):
        line, noise = features[rows[i]], jitter[i]
        for column in range(len(line)):
            out[column, i] = line[column] + noise[column]


@kernel
def _loss_slopes(odds: Array, wanted: Array, weights: Array, rows: Array, out: Array) -> None:
    """Of the cross-entropy."""
    for output in range(wanted.shape[1]):
        for i, row in enumerate(rows):
            probability = 1 / (1 + np.exp(-odds[output, i]))
            out[output, i] = weights[row, output] * (probability - wanted[row, output])


@summing_kernel
def _descend(
    inputs: Array, slopes: Array, rate: float, decay: float, moments: Array, layer: Array
) -> None:
    """One step of Adam for one layer."""
    for k in range(len(layer)):
        for unit in range(layer.shape[1]):
            slope = np.float32(0)
            if k < len(inputs):
                for i in range(_BATCH):
                    slope += inputs[k, i] * slopes[unit, i]
                slope += np.float32(decay) * layer[k, unit]
            else:
                for i in range(_BATCH):
                    slope += slopes[unit, i]
            mean = moments[0, k, unit] + np.float32(0.1) * (slope - moments[0, k, unit])
            square = moments[1, k, unit] + np.float32(0.01) * (slope * slope - moments[1, k, unit])
            moments[0, k, unit], moments[1, k, unit] = mean, square
            layer[k, unit] -= np.float32(rate) * mean / (np.sqrt(square) + np.float32(1e-8))
