"""Pieces that the kernels of several files share. `caching` watches this file for them."""

import numpy as np

from ..typing import Array, Scalar
from .jit import inline


@inline
def place(pixel: Scalar, plane: Scalar, row: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """The z, y and x of a flat index. Unsigned division is the quicker."""
    z, rest = divmod(np.uint32(pixel), np.uint32(plane))
    y, x = divmod(rest, np.uint32(row))
    return np.int64(z), np.int64(y), np.int64(x)


@inline
def mahalanobis(features: Array, count: int, pixel: Scalar, model: Array) -> Scalar:
    """The squared distance of a pixel's `count` features from a row of `fit_models`."""
    u = np.uint64
    if count == 3:  # written out, which saves a seventh of the time of moving borders in colour
        a, b = features[0, u(pixel)] - model[4], features[1, u(pixel)] - model[5]
        c = features[2, u(pixel)] - model[6]
        c = model[10] * a + model[11] * b + model[12] * c
        a, b = model[7] * a, model[8] * a + model[9] * b
        return a * a + b * b + c * c
    total, column = np.float32(0), 4 + count
    for i in range(count):
        whitened = np.float32(0)
        for j in range(i + 1):
            whitened += model[u(column + j)] * (features[j, u(pixel)] - model[u(4 + j)])
        total, column = total + whitened * whitened, column + i + 1
    return total
