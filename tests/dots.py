"""A tiny field of bright dots, and scribbles that teach them."""

import numpy as np

CENTRES = [(14, 14), (14, 46), (46, 16), (44, 46)]


def dots(centres=CENTRES, seed=0):
    y, x = np.indices((64, 64))
    inside = np.any([np.hypot(y - cy, x - cx) <= 8 for cy, cx in centres], axis=0)
    return (40 + 150 * inside + np.random.default_rng(seed).normal(0, 4, y.shape)).astype(np.uint8)


def marks():
    scribbles = np.zeros((64, 64), np.uint8)
    scribbles[14, 9:20] = scribbles[39:50, 46] = 1
    scribbles[30, 2:62] = scribbles[2:62, 30] = 2
    return scribbles
