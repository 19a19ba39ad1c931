"""Whatever becomes of the cache of compiled kernels, a run works."""

import os
import subprocess
import sys

import pytest

PROGRAM = (
    "import numpy; from napari_superpixels.core.grid.members import _reserve as kernel\n"
    "print(kernel(numpy.full((5, 3), 10, 'i4'), numpy.empty(3, int)))"
)


def compiles(folder, first=""):
    """Whether a new process had to compile. It must get the right result either way."""
    done = subprocess.run(
        [sys.executable, "-c", f"{first}\n{PROGRAM}"],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder)},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == "100"
    return "Compiling" in done.stderr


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


def test_kernels_work_and_are_cached_without_numbas_private_parts(tmp_path):
    hide = (
        "import numba.core.cpu as cpu, numba.core.serialize as serialize\n"
        "del cpu.CPUTargetOptions.__mro__[1]._nrt\n"
        "import sys; sys.modules['numba.core.serialize'] = None\n"
        "from napari_superpixels.core.grid import caching\n"
        "from napari_superpixels.core.grid.members import _reserve\n"
        "sys.modules['numba.core.serialize'] = serialize\n"
        "assert not caching.UNCOUNTED and type(_reserve._cache).__module__.startswith('numba')"
    )
    assert compiles(tmp_path, hide)
    assert not compiles(tmp_path, hide)
