import subprocess
import sys
from textwrap import dedent

import pytest
import torch

from lesion.errors import LesionError
from lesion.pipeline.machine import claim_gpu, use_device


def test_jobs_spread_over_the_gpus(here):
    assert [claim_gpu(2) for _ in range(5)] == [0, 1, 0, 1, 0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu():
    assert use_device("auto") == "cpu"
    with pytest.raises(LesionError, match="finds no GPU"):
        use_device("cuda")


@pytest.mark.slow
def test_a_gpu_job_asks_for_repeatable_sums():
    """In a process of its own, since the settings are global."""
    code = """
        import os, torch
        from lesion.pipeline.machine import make_cuda_repeatable
        make_cuda_repeatable()
        assert torch.are_deterministic_algorithms_enabled()
        assert not (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)
        assert os.environ["CUBLAS_WORKSPACE_CONFIG"] in (":4096:8", ":16:8")
    """
    subprocess.run([sys.executable, "-W", "error", "-c", dedent(code)], check=True)
