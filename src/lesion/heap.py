"""Keeps glibc's allocator quick for small networks, and lean for large ones."""

import ctypes
from contextlib import suppress

import psutil

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings
_SLACK = 256 * 2**20  # bytes that the process may grow by between two trims
_trimmed_to = 0  # its resident bytes after the last trim


def keep_freed_memory() -> None:
    """Makes the allocator reuse freed memory. Otherwise each large tensor gets fresh pages from the
    kernel, which takes a tenth of a small network's time."""
    with suppress(OSError, AttributeError):  # not glibc
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # smaller blocks come from the heap
        mallopt(_TRIM_THRESHOLD, 128 * 2**20)  # free bytes that the heap may keep


def trim() -> None:
    """Hands free pages back, if the process has grown much since it last did.

    Before 2.38 glibc cannot reuse a freed tensor whose neighbours are taken. A loop that keeps a
    little of each step then grows by a whole tensor a step.
    """
    global _trimmed_to
    process = psutil.Process()
    if process.memory_info().rss > _trimmed_to + _SLACK:
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        _trimmed_to = process.memory_info().rss
