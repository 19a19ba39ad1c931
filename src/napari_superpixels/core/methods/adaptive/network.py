"""The learnt part of the merge cost: one hidden layer, from a contact's cues to its risk.

`benchmarks/fit_merge_cost.py` writes the weights.
"""

from functools import cache
from pathlib import Path

import numpy as np

from ...grid.jit import kernel
from ...grid.lanes import LANES, greater, load, total
from ...grid.pool import Pool
from ...typing import Array
from .cues import Cues

WEIGHTS_FILE = Path(__file__).with_name("weights.csv")
HIDDEN = LANES
USUAL_LOG_RISK = -4.0  # the output's bias

_OF_BORDER, _OF_REGION = 6, 5  # cues: written out, as a kernel reads no constant of another file
_PIXELS_FOR_A_CONTACT = 4  # one takes about as long as this many pixels' work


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
    bias = weights[1] + (cues.setting[:, None] * weights[2:first]).sum(axis=0)
    own, risks = weights[first:].ravel(), np.empty(len(cues.ends), np.float32)

    def evaluate(low: int, high: int) -> None:
        borders, ends = cues.borders[low:high], cues.ends[low:high]
        _evaluate(borders, cues.regions, ends, own, bias, weights[0], risks[low:high])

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
