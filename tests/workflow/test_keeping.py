"""`lesion keep` carries training over a refactor or a rename, and over nothing else."""

import pytest
from projects import PDF

pytestmark = pytest.mark.slow

ONE, RUN = "config/studies/one.yaml", "results/quick/{}/runs/{}/0/step-000000096.safetensors"
GRU = "src/lesion/agents/memories/gru.py"


def test_a_refactor_with_a_rename(project, built):
    project.edit(GRU, "2 * width", "width * 2")
    project.run(f"sed -i 's/gru:/small:/; s/agent: gru/agent: small/' {ONE}")
    project.run(f"mv {ONE} config/studies/first.yaml; sed -i s/one/first/ config/config.yaml")
    listed = project.run("lesion clean --yes; lesion check")
    assert "will retrain quick/first/small/0: it has the settings of one/gru, since when" in listed

    assert "kept quick/first/small/0 (was quick/one/gru/0)" in project.run(
        "lesion keep first/small"
    )
    output = project.run("snakemake report")
    assert output.endswith(PDF + "\n")
    assert "will retrain" not in output and "train quick/first/small/0: done" not in output
    assert (
        project.artifacts()[RUN.format("first", "small")]
        == built.artifacts()[RUN.format("one", "gru")]
    )
    told = "by `lesion keep` from quick/one/gru/0, though lesion.agents.memories.gru changed"
    assert project.run("lesion verify && lesion why first good").count(told) == 2

    assert "Nothing to be done" in project.run("rm -r results/.store; snakemake report")

    # What was kept is as open to later edits as what was trained.
    project.edit("src/lesion/training/ppo.py", "_SPREAD_FLOOR = 0.25", "_SPREAD_FLOOR = 0.5")
    assert "lesion.training.ppo changed" in project.run("snakemake -n report")


def test_scores_that_do_not_reproduce_change_nothing(project):
    project.edit("src/lesion/rollout/recorder.py", "outcome.reward, 0)", "outcome.reward + 1, 0)")
    before = project.artifacts()
    output = project.run("lesion keep", fails=True)
    assert "refused quick/one/gru/0: at step 0 its validation return was" in output
    project.edit(ONE, "learning_rate: 1e-3", "learning_rate: 2e-3")
    assert "cannot keep quick/one/gru/0: its settings changed" in project.run(
        "lesion keep", fails=True
    )
    assert project.artifacts() == before


def test_a_reused_name_loses_nothing_and_another_task_is_not_kept(project, built):
    project.edit(
        ONE,
        "  gru: {memory: gru, width: 8}",
        "  gru: {memory: gru, width: 4}\n  small: {memory: gru, width: 8}",
    )
    project.run(f"sed 's/small:/third:/' {ONE} > config/studies/copy.yaml")
    assert "no training to keep" in project.run("lesion keep copy")  # `one` is still a study
    assert "kept quick/one/small/0 (was quick/one/gru/0)" in project.run("lesion keep one/small")
    kept = project.artifacts()[RUN.format("one", "small")]
    assert kept == built.artifacts()[RUN.format("one", "gru")]

    # Only training episodes are longer, so every validation score reproduces.
    seal = "src/lesion/replications/dungeon/seal.py"
    project.edit(seal, "cues), delays)", "cues), delays + (seeds < 100))")
    output = project.run("lesion keep one/small", fails=True)
    assert "in its first update the steps was 48.0, and is 64" in output
