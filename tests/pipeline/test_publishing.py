"""A training job that is killed before any one of its changes to files ends with the same bytes."""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from builders import ROOT, run_steps

from lesion.pipeline.engine.fingerprint import Fingerprints
from lesion.pipeline.engine.launch.worker import main
from lesion.pipeline.engine.receipts import receipt_matches
from lesion.pipeline.plan import Plan

STUDY = """
task: {id: lesion/Seal-v0, options: {delay: 1}}
splits: {validation: [100000, 100004]}
seeds: 1
training: {steps: 16, episodes: 4, checkpoints: 2, epochs: 1, learning_rate: RATE}
agents: {it: {memory: gru, width: 4}}
"""


def killed_before(change, job):
    """Whether the job got that far."""
    if (child := os.fork()) == 0:
        changes = itertools.count()

        def strike(event, arguments):
            if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == change:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(strike)
        os._exit(main(job, "log"))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.long
def test_at_every_moment(here):
    new = contents(run_steps(STUDY.replace("RATE", "0.1"), until="train") / "runs/it/0")
    (job,) = Plan({}).studies[0].training.values()
    shutil.rmtree("results")
    run_steps(STUDY.replace("RATE", "0.2"), until="train")
    Path("results/quick/it/runs/it/0.resume").unlink()
    shutil.copytree("results", "before")
    fingerprints = Fingerprints()  # kept, as at a run's start, or each job would parse them all
    for path in (*ROOT.glob("src/**/*.py"), *ROOT.glob("tests/**/*.py")):
        fingerprints.of(path)
    fingerprints.save()
    for change in itertools.count():
        shutil.rmtree("results")
        shutil.copytree("before", "results")
        if not killed_before(change, job):
            break
        assert not receipt_matches(job) or contents(job.outputs["run"]) == new
        assert not killed_before(-1, job)
        assert contents(job.outputs["run"]) == new
        # What the kill left in the scratch folder must not mislead a later repair either.
        shutil.rmtree(job.outputs["run"])
        assert not killed_before(-1, job)
        assert contents(job.outputs["run"]) == new
    assert change > 15
