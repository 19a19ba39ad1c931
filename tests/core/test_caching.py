"""Whatever becomes of the cache of compiled kernels, or of numba's private parts, a run works."""

import os
import subprocess
import sys

import numpy as np
import pytest

from napari_superpixels.core.grid.jit import kernel

PROGRAM = (
    "import numpy; from napari_superpixels.core.grid.members import _reserve as kernel\n"
    "print(kernel(numpy.full((5, 3), 10, 'i4'), numpy.empty(3, int)))"
)

WITH_LANES = """
import numpy
from napari_superpixels.core.grid import blur, layout, pool
grid = layout.Grid((1, 5, 20))
ones = grid.embed(numpy.ones(grid.shape), "f4")
print(round(blur.blurred(grid, ones[None], ones > 0, 1, pool.Pool(1)).sum()))
"""
# numba needs these itself, so they are gone only while the kernels are being declared.
HIDDEN = """
import numba.core.{module} as module
kept = module.__dict__.pop("{name}")
import napari_superpixels.core
module.{name} = kept
"""
LOSSES = {
    "options": "import numba.core.cpu as cpu; del cpu.CPUTargetOptions.__mro__[1]._nrt",
    "serializer": HIDDEN.format(module="serialize", name="dumps"),
    "cache internals": """
from numba.core.dispatcher import Dispatcher, FunctionCache
class Opaque:
    def __init__(self, function):
        cache = FunctionCache(function)
        self.load_overload, self.save_overload = cache.load_overload, cache.save_overload
Dispatcher.enable_caching = lambda self: setattr(self, "_cache", Opaque(self.py_func))
""",
    "events": HIDDEN.format(module="event", name="register"),
}
BREAKAGES = {
    "an option is refused": """
from numba.core.options import TargetOptions
apply = TargetOptions._apply
def refusing(self, flags, options):
    assert "no_cfunc_wrapper" not in options or options.get("_nrt", True)
    apply(self, flags, options)
TargetOptions._apply = refusing
""",
    "lanes cannot be imported": "import numba.extending as e; del e.type_callable",
    "lanes cannot be lowered": "from llvmlite import ir; ir.VectorType.as_pointer = None",
}


def run(folder, program):
    """What a new process said on the side. It must get the right result."""
    done = subprocess.run(
        [sys.executable, "-c", program],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder)},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == "100"
    return done.stderr


def compiles(folder, first=""):
    return "Compiling" in run(folder, f"{first}\n{PROGRAM}")


def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path):
    assert compiles(tmp_path)
    for suffix, damage in [
        ("nbi", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: b""),
        ("nbc", lambda data: data[:1000] + bytes(2000) + data[3000:]),
    ]:
        for path in tmp_path.rglob(f"*.{suffix}"):
            path.write_bytes(damage(path.read_bytes()))
        assert compiles(tmp_path)
    assert not compiles(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("room", [100, 5000])
def test_a_cache_that_cannot_be_written_in_full_is_done_without(tmp_path, room):
    assert compiles(tmp_path, f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({room},) * 2)")
    assert not list(tmp_path.rglob("*.nbc"))


def test_kernels_work_where_no_folder_can_hold_a_cache(tmp_path):
    assert compiles(tmp_path, "import numba.core.caching as c; c.CacheImpl._locator_classes = []")


@pytest.mark.parametrize("loss", LOSSES)
def test_kernels_are_compiled_and_cached_without_a_private_part(tmp_path, loss):
    assert "more slowly" not in run(tmp_path, LOSSES[loss] + WITH_LANES)
    assert list(tmp_path.rglob("*.nbc"))
    assert "Compiling" not in run(tmp_path, LOSSES[loss] + WITH_LANES)


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_kernel_that_cannot_be_compiled_runs_all_the_same(tmp_path, breakage):
    is_compiled = "\nassert hasattr(blur._blur.form, 'signatures') == " + str("option" in breakage)
    assert "more slowly" in run(tmp_path, BREAKAGES[breakage] + WITH_LANES + is_compiled)


@kernel
def refuse(calls):
    calls[0] += 1
    raise ValueError("from inside")


def test_an_error_inside_a_kernel_is_not_tried_again():
    calls = np.zeros(1)
    with pytest.raises(ValueError, match="from inside"):
        refuse(calls)
    assert calls == 1
