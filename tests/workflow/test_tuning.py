"""Pilots under the real Snakemake: what makes them stale, and what carries them over."""

import pytest
from projects import PDF

ONE, PILOT = "config/studies/one.yaml", "results/quick/one/pilots/{}/1.json"


@pytest.mark.long
def test_pilots_outlast_a_new_test_a_new_seed_and_a_rename(project):
    project.edit(ONE, "width: 8}", "tune: {width: [4, 8]}}")
    project.edit(ONE, "training: {", "training: {recipe: auto, ")
    assert {"pilot one/gru/0", "pilot one/gru/1", "train one/gru/0"} <= project.jobs()
    assert "picked by pilots: " in project.run("lesion verify && lesion why one good")
    first = project.artifacts()

    project.run(f"rm -r {PILOT.format('gru')} results/.store")
    assert "pilot one/gru/1" in project.jobs()
    assert project.artifacts() == first

    project.edit(ONE, "test: [200, 220]", "test: [300, 320]")
    project.edit(ONE, "seeds: [0]", "seeds: [0, 1]")
    assert {job for job in project.jobs() if job[:5] in ("pilot", "train")} == {"train one/gru/1"}

    project.run(f"sed -i 's/gru:/small:/; s/agent: gru/agent: small/' {ONE}")
    project.edit("src/lesion/agents/memories/gru.py", "2 * width", "width * 2")
    project.run("lesion clean --yes")
    output = project.run("lesion keep && snakemake report")
    assert output.endswith(PDF + "\n") and "Tuning" not in output and "Training" not in output
    assert project.artifacts()[PILOT.format("small")] == first[PILOT.format("gru")]

    project.edit(PILOT.format("small"), '"allowance": 96', '"allowance": 960')
    assert "has other values or steps" in project.run("lesion verify", fails=True)
