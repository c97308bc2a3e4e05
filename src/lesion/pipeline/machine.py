"""The devices, cores and memory that jobs may use."""

import fcntl
import itertools
import os
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from lesion.errors import LesionError
from lesion.files import SCRATCH


def use_device(wanted: str) -> str:
    """Makes `cpu`, `cuda` or `auto` torch's default device, and returns the one taken."""
    if wanted == "cpu":
        return wanted
    import torch

    if not torch.cuda.is_available():
        if wanted == "auto":
            return "cpu"
        raise LesionError(f"device is cuda, but torch {torch.__version__} finds no GPU here.")
    torch.set_default_device(f"cuda:{claim_gpu(torch.cuda.device_count())}")
    make_cuda_repeatable()
    return "cuda"


def make_cuda_repeatable() -> None:
    """Makes CUDA deterministic, since an edited episode is compared with its untouched control.

    Call it before the first computation on a GPU, when cuBLAS reads its variable.
    """
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.benchmark = False
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def claim_gpu(count: int) -> int:
    """Returns the number of the first GPU that the fewest jobs share, out of `count`. The claim is
    a lock, held until this process ends."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for slot in itertools.count():
        lock = os.open(SCRATCH / f"gpu-{socket.gethostname()}-{slot}", os.O_CREAT | os.O_WRONLY)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        os.close(lock)
    return slot % count


@cache
def gpu_count() -> int:
    """Counts the GPUs. Another process is asked, which spares this one a driver's threads."""
    code = "import torch; print(torch.cuda.device_count())"
    answer = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    return int(answer.stdout.split()[-1]) if answer.returncode == 0 else 0


def usable_cores() -> int:
    """Counts the cores that `snakemake --cores all` would take."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def machine_memory() -> int:
    """Returns the bytes of memory here, or a container's limit if that is lower."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(int(Path("/sys/fs/cgroup/memory.max").read_text()), total)
    return total
