"""The type names that all modules share."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Scalar = Any  # a number in a kernel, where numba treats np.float32 as float and np.int64 as int
