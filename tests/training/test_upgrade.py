"""What an older version trained, with other defaults, is played and reported as it was."""

import json
from pathlib import Path

import builders
import numpy as np
import pytest
import safetensors.torch
import torch
from builders import pdf_text, run_steps

from lesion.agents.hooks import NO_HOOKS
from lesion.agents.sources.checkpoint import open_checkpoint
from lesion.pipeline.engine.launch.worker import run_inline
from lesion.pipeline.engine.receipts import input_hashes, write_receipt
from lesion.pipeline.engine.usage import Used
from lesion.pipeline.plan import Plan
from lesion.training.selection import RunSummary

STUDY = """
    task: {id: "scaled:Lamp"}
    splits: {validation: [100000, 100020], test: [200000, 200020]}
    seeds: 2
    training: {steps: 200, checkpoints: 1}
    agents: {ours: {memory: none, width: 8}}
    conditions: {}
    analyses: {}
"""


@pytest.mark.parametrize("normalized", [False, True])
def test_an_old_checkpoint_still_divides_bytes_by_255(normalized):
    task = builders.task("scaled:Lamp", light=(200, 5), dtype="uint8")
    network = builders.network(task, "none", width=4)
    header = {"format": 1, "inputs": 3, "actions": 3, "memory": "none", "options": {}}
    header |= {"width": 4, "head_width": 4}
    tensors = network.state_dict()
    seen = task.start(np.arange(2), [None] * 2).observe().observation
    numbers = torch.as_tensor(seen) / 255
    if normalized:
        header["normalized"], numbers = [[0, 3]], (numbers - 2) / 2
        for name, size in (("input_scale", 3), ("value_scale", 1)):
            tensors[f"{name}.count"] = torch.tensor(9.0)
            tensors |= {f"{name}.{key}": torch.full((size,), 2.0) for key in ("mean", "deviation")}
    content = safetensors.torch.save(tensors, {"lesion": json.dumps(header)})
    logits = open_checkpoint(Path("old"), content, task).step(seen, (), None, NO_HOOKS).logits
    np.testing.assert_allclose(logits, network.heads(network.encode(numbers))[0].detach(), 1e-6)


@pytest.mark.slow
def test_the_report_tells_runs_of_two_versions_apart(here):
    folder = run_steps(STUDY, until="train")
    summary = RunSummary.load(path := folder / "runs/ours/0/run.json")
    summary.units = None  # as in a run from before they were measured
    summary.save(path)
    for job in Plan({}).graph.jobs.values():
        if job.label != "train quick/it/ours/0":
            run_inline(job, Path(), Path())
            outputs = {one: Path(one) for one in job.outputs.values()}
            write_receipt(job, input_hashes(job), Used({}, {}), outputs, Path(job.receipt))
    assert "trained in two ways" in builders.read(folder, "estimates")["note"][0]
    text = pdf_text()
    assert "were trained in two ways" in text
    assert "(run 0), observations and rewards were not standardised" in text
    assert "(run 1), Box observations and the critic" in text
