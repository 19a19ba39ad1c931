"""How kernels are compiled.

Kernels are serial, never allocate, and release the GIL; `Pool` runs them side by side. numba's
cache notices changes to a kernel's own file only, so a kernel calls nothing, and reads no
constant, from another file, but for `lanes` and `pixels`, which `caching` watches.

Speed rests on parts of numba that a new release may change. A kernel that then fails to compile
is compiled without them, and failing that runs as plain Python, which it must always be.
"""

import inspect
import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import models, register_model, typeof_impl

from .caching import PRIVATE_OPTIONS, harden_cache

with suppress(Exception):
    from . import simd  # noqa: F401 (importing it teaches numba about lanes)

Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger("napari_superpixels.compile")

_njit: Callable[..., Any] = partial(numba.njit, nogil=True, error_model="numpy")
_FAST_MATH = {"arcp", "contract", "nsz"}  # plain fastmath=True would assume no infinities


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk."""
    return cast(Function, _Kernel(function, _FAST_MATH))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets them vectorise."""
    return cast(Function, _Kernel(function, _FAST_MATH | {"reassoc"}))


def inline(function: Function) -> Function:
    """A piece of a kernel."""
    return cast(Function, _Kernel(function, _FAST_MATH, inlined=True))


def unrolled(count: int) -> tuple[int, ...]:
    """Pass this to have a kernel compiled anew for the usual counts of features, 1, 3 and 4.

    numba knows a tuple's length, so `range(len(channels) or len(features))` then needs no loop.
    """
    return (0,) * count if count in (1, 3, 4) else ()


class _Kernel:
    """A function that runs in the fastest form that compiles."""

    def __init__(self, function: Any, fastmath: set[str], inlined: bool = False) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self._fastmath = fastmath
        private = PRIVATE_OPTIONS | {"no_cpython_wrapper": inlined, "forceinline": inlined}
        try:
            form = _njit(function, cache=not inlined, fastmath=self._fastmath, **private)
            if not inlined:
                harden_cache(form)
        except Exception:  # as where neither the install nor the home folder can be written to
            form = _njit(function, fastmath=self._fastmath, **private)
        # With NUMBA_DISABLE_JIT, numba gives the function back.
        self.form = self.fastest = np.errstate(all="ignore")(form) if form is function else form

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        form = self.form
        try:
            return form(*arguments, **named)
        except Exception as error:
            if _has_run(form, inspect.signature(self.py_func).bind(*arguments, **named).args):
                raise
            warnings.warn(
                f"numba {numba.__version__} cannot compile {self.py_func.__name__} as usual, so it "
                "runs more slowly. Upgrade napari-superpixels, or install an older numba. The "
                f"error was: {error!r:.1000}",
                RuntimeWarning,
                stacklevel=2,
            )
            self.form = self._compiled_plainly() if form is self.fastest else self._uncompiled()
        return self(*arguments, **named)

    def __reduce__(self) -> str:
        return str(self.py_func.__qualname__)  # another process imports it, as it would a function

    def _compiled_plainly(self) -> Any:
        return _njit(self._calling(_Kernel._compiled_plainly), fastmath=self._fastmath)

    def _uncompiled(self) -> Any:
        return np.errstate(all="ignore")(self._calling(_Kernel._uncompiled))

    def _calling(self, remake: Callable[["_Kernel"], Any]) -> Any:
        """A copy of the function, in which the kernels that it calls are made anew."""
        code, names = self.py_func.__code__, dict(self.py_func.__globals__)
        for name in code.co_names:
            if isinstance(names.get(name), _Kernel):
                names[name] = remake(names[name])
        return FunctionType(code, names, None, self.py_func.__defaults__, self.py_func.__closure__)


def _has_run(form: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether an error came from running a kernel, and not from compiling it."""
    return isinstance(form, FunctionType) or tuple(map(numba.typeof, arguments)) in form.signatures


class _Called(numba.types.Dispatcher):
    """A kernel as others see it. numba would compile it anew for each constant that it is given."""

    def get_call_type(self, context: Any, arguments: Any, named: Any) -> Any:
        return super().get_call_type(context, tuple(map(numba.types.unliteral, arguments)), named)


register_model(_Called)(models.OpaqueModel)


@typeof_impl.register(_Kernel)
def _type_in_a_kernel(called: _Kernel, context: Any) -> Any:
    return _Called(called.fastest)


with suppress(Exception):
    from numba.core import event

    class _CompileNotice(event.Listener):
        """Explains the wait, once a process. Loading from the cache fires no event."""

        told = False

        def on_start(self, started: event.Event) -> None:
            with suppress(Exception):
                if not self.told and "napari_superpixels" in started.data["dispatcher"].__module__:
                    self.told = True
                    logger.warning("Compiling for this computer: some seconds, on first use only.")

        def on_end(self, ended: event.Event) -> None:
            """Nothing to say."""

    event.register("numba:compile", _CompileNotice())
