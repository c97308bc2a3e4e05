"""The `paper` presets are meant for a GPU. Here each largest agent takes a few steps on the CPU."""

import pytest
from builders import ROOT

from lesion.files import read_json
from lesion.pipeline.engine.launch.worker import run_inline
from lesion.pipeline.plan import Plan


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "agent", "parameters"),
    [
        ("tmaze", "transformer", 2.9e6),
        ("tmaze", "lstm", 2.9e6),
        ("binding", "transformer.retrospective", None),
        ("cheese", "impala", None),
    ],
)
def test_a_few_updates(monkeypatch, tmp_path, study, agent, parameters):
    monkeypatch.chdir(ROOT)
    graph = Plan({"preset": "paper", "studies": study}).graph
    job = graph.jobs[f"train paper/{study}/{agent}/2000"]
    assert job.device == "auto"
    for split in graph.before(job):
        split.settings["stop"] = split.settings["start"] + 2
        run_inline(split, tmp_path, tmp_path)
    job.settings["training"] |= {"steps": 70, "episodes": 2, "epochs": 1, "checkpoints": 1}
    for stage in job.settings["training"].get("curriculum", []):
        stage["steps"] = None
    summary = read_json(run_inline(job, tmp_path, tmp_path)["run"] / "run.json")
    assert summary["failure"] is None
    assert summary["steps"] >= 70
    assert parameters is None or summary["parameters"] == pytest.approx(parameters, rel=0.02)
