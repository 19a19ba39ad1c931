"""Lets each tile reuse the memory of the one before.

glibc hands a thread's freed memory back to the system, and fetching it again page by page adds a
fifth to a tile's time.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# mallopt's parameters. Setting one stops glibc from raising the two thresholds by itself.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_HIGHEST_THRESHOLD = 2**25  # to which it would have raised them, and twice that
_USUAL_PAD = 2**17


@contextmanager
def memory_reused() -> Iterator[None]:
    """Within this block, freed memory stays with the process."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _HIGHEST_THRESHOLD)
    libc.mallopt(_TRIM_THRESHOLD, 2 * _HIGHEST_THRESHOLD)
    libc.mallopt(_TOP_PAD, 4 * _HIGHEST_THRESHOLD)
    try:
        yield
    finally:
        libc.mallopt(_TOP_PAD, _USUAL_PAD)
        libc.malloc_trim(0)
