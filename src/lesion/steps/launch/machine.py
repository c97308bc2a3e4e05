"""Readies the process for a job: its memory allocator, and the device of its networks."""

import ctypes
from contextlib import suppress

from lesion.errors import LesionError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings


def keep_freed_memory() -> None:
    """Or each large tensor gets fresh pages from the kernel, a tenth of a small network's time."""
    with suppress(OSError, AttributeError):  # not glibc
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 128 * 2**20)


def use_device(wanted: str) -> str:
    """Make `cpu`, `cuda` or `auto` torch's default device, and return the one taken."""
    if wanted == "cpu":
        return wanted
    import torch

    if not torch.cuda.is_available():
        if wanted == "auto":
            return "cpu"
        raise LesionError(f"device is cuda, but torch {torch.__version__} finds no GPU here.")
    freest = max(range(torch.cuda.device_count()), key=lambda i: torch.cuda.mem_get_info(i)[0])
    torch.set_default_device(f"cuda:{freest}")
    return "cuda"
