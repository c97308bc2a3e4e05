import pytest
import torch

from lesion.errors import LesionError
from lesion.pipeline.launch.machine import claim_gpu, use_device


def test_jobs_spread_over_the_gpus(here):
    assert [claim_gpu(2) for _ in range(5)] == [0, 1, 0, 1, 0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu():
    assert use_device("auto") == "cpu"
    with pytest.raises(LesionError, match="finds no GPU"):
        use_device("cuda")
