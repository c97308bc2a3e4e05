"""How many GPUs this machine offers to the workflow."""

import subprocess
import sys
from functools import cache


@cache
def gpu_count() -> int:
    """Asked in another process: planning imports no torch."""
    code = "import torch; print(torch.cuda.device_count())"
    answer = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    return int(answer.stdout.split()[-1]) if answer.returncode == 0 else 0
