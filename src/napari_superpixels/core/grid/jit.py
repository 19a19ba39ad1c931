"""How kernels are compiled.

Kernels are serial, never allocate, and release the GIL; `Pool` runs them side by side. numba's
cache notices changes to a kernel's own file only, so a kernel calls nothing, and reads no
constant, from another file. The exception is `lanes`, which `caching` watches.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from numba.core import event
from numpy.typing import NDArray

from . import simd  # noqa: F401 (importing it teaches numba about lanes)
from .caching import UNCOUNTED, harden_cache

Array = NDArray[Any]
Scalar = Any  # a number in a kernel, where numba treats np.float32 as float and np.int64 as int
Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger("napari_superpixels.compile")

_njit: Callable[..., Any] = partial(
    numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **UNCOUNTED
)
# Plain fastmath=True would assume no infinities.
_FAST_MATH = {"arcp", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk."""
    return _compile(function, fastmath=_FAST_MATH)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets them vectorise."""
    return _compile(function, fastmath=_FAST_MATH | {"reassoc"})


def inline(function: Function) -> Function:
    """A piece of a kernel in the same file."""
    return _njit(function, forceinline=True, no_cpython_wrapper=True, fastmath=_FAST_MATH)


def unrolled(count: int) -> tuple[int, ...]:
    """Pass this to have a kernel compiled anew for the usual counts of features, 1 and 3.

    numba knows a tuple's length, so `range(len(channels) or len(features))` then needs no loop.
    """
    return (0,) * count if count in (1, 3) else ()


def _compile(function: Function, fastmath: set[str]) -> Function:
    try:
        compiled = _njit(function, cache=True, fastmath=fastmath)
    except RuntimeError:  # neither the install nor the home folder can be written to
        return _njit(function, fastmath=fastmath)
    harden_cache(compiled)
    return compiled


class _CompileNotice(event.Listener):
    """Explains the wait, once a process. Loading from the cache fires no event."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("napari_superpixels"):
            self.told = True
            logger.warning("Compiling for this computer: some seconds, on first use only.")

    def on_end(self, ended: event.Event) -> None:
        """Nothing to say."""


event.register("numba:compile", _CompileNotice())
