"""numba's private options, and a safer cache. Where a part is gone, numba's own way is used.

numba's cache trusts its files, and a failure to write one stops the run. Here a file that is cut
short, damaged or cannot be written only means compiling again.
"""

import pickle
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_SHARED = "lanes.py", "simd.py", "pixels.py"  # these shape the kernels of other files

# Without reference counts, slicing is free and threads do not fight over shared arrays' counts.
PRIVATE_OPTIONS: dict[str, Any] = {}
with suppress(Exception):
    from numba.core.cpu import CPUTargetOptions

    _WANTED = {"_nrt": False, "no_cfunc_wrapper": True}
    PRIVATE_OPTIONS = {name: _WANTED[name] for name in _WANTED if hasattr(CPUTargetOptions, name)}


def harden_cache(kernel: Any) -> None:
    """Put checks around the cache of a kernel that was made with `cache=True`."""
    with suppress(Exception):
        kernel._cache = _Forgiving(kernel._cache)


@cache
def _shared_stamp() -> list[int]:
    return [zlib.crc32(Path(__file__).with_name(name).read_bytes()) for name in _SHARED]


class _Forgiving:
    """A kernel's cache, in which any failure is a miss."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        # The public way first imports all that numba needs to compile, which takes half a second.
        # Kernels without reference counts use none of it.
        self._load = cache._load_overload if "_nrt" in PRIVATE_OPTIONS else cache.load_overload
        cache._cache_file = _Checked(cache._cache_file)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return self._load(*arguments)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(Exception):
                self._cache.flush()  # or the damaged index would stop the next save too
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            self._cache.save_overload(*arguments)


class _Checked:
    """A cache's files, with a checksum: damaged machine code would crash the process."""

    def __init__(self, files: Any) -> None:
        from numba.core.serialize import dumps

        self._files, self._dumps = files, dumps
        self._source = repr((files._source_stamp, _shared_stamp()))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def save(self, key: Any, data: Any) -> None:
        packed = self._dumps(data)
        self._files.save(key, (self._checksum(key, packed), packed))

    def load(self, key: Any) -> Any:
        found = self._files.load(key)
        if found is None or found[0] != self._checksum(key, found[1]):
            return None
        return pickle.loads(found[1])

    def _checksum(self, key: Any, packed: bytes) -> int:
        # A write that failed half way can leave a new index beside an older kernel's code.
        return zlib.crc32(packed, zlib.crc32(f"{self._source}{key}".encode()))
