"""The workflow under the real DVC, with a local folder as its remote."""

import json
import sys
from pathlib import Path

import pytest
from projects import Project, from_control, from_training

ONE = "config/studies/one.yaml"
COMMIT = "git add -A && git commit -qm pinned"


@pytest.fixture(scope="module")
def origin(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dvc")
    project = built.copy(folder / "origin")
    project.run(f"git init -q && dvc remote add -d store {folder / 'remote'}")
    assert project.jobs("dvc repro") == set()  # Snakemake has done the work already
    project.run(f"{COMMIT} && dvc push")
    return project


@pytest.fixture
def clone(origin, tmp_path):
    origin.run(f"git clone -q . {tmp_path / 'clone'}")
    return Project(tmp_path / "clone")


@pytest.mark.slow
def test_pull_edit_and_go_back(clone, built):
    clone.run("dvc pull")
    assert clone.is_idle()
    assert clone.artifacts() == built.artifacts()

    clone.edit(ONE, "learning_rate: 1e-3", "learning_rate: 5e-1")
    clone.edit("hallway.py", "over and action == self.cue", "False")
    users = {"audit two", "witness two/mine/0"} | from_control("two/mine/0")
    assert clone.jobs("dvc repro") == from_training("one/gru/0") | users
    assert clone.is_idle()
    changes = json.loads(clone.run("dvc metrics diff --json"))["reports/quick/headline.json"]
    assert "differs: two estimates: mine control success: 1 [" in clone.run("lesion compare")
    assert changes["studies.two.success.mine"]["diff"] == -1

    clone.run(f"{COMMIT} && git checkout -q HEAD~ && dvc checkout")
    assert clone.is_idle()
    assert clone.artifacts() == built.artifacts()


@pytest.mark.long
def test_without_a_pull_it_warns_recomputes_and_agrees_with_the_lock(clone):
    """Also with the environment not activated, as `make setup` leaves it."""
    (clone.folder / ".venv").mkdir()
    (clone.folder / ".venv/bin").symlink_to(Path(sys.executable).parent)
    output = clone.run(".venv/bin/dvc repro", PATH="/usr/bin:/bin")
    assert "warning: dvc.lock pins results/quick/one" in output
    assert "train quick/one/gru/0: done" in output
    assert clone.run("git status --porcelain") == ""


@pytest.mark.long
def test_force_trains_each_run_once_more(clone):
    clone.run("dvc pull")
    output = clone.run("dvc repro --force")
    assert output.count("train quick/one/gru/0: done") == output.count("pdf quick: done") == 1
    assert clone.run("git status --porcelain") == ""


@pytest.mark.slow
def test_an_experiment_overrides_a_study_key(clone):
    """DVC rewrites the file. The same rate in another spelling retrains nothing."""
    clone.run("dvc pull")
    overrides = f"-S {ONE}:training.learning_rate=0.001 -S {ONE}:claims.good.above=1e-3"
    assert clone.jobs(f"dvc exp run {overrides}") == {"claims one", "pdf"}
    assert "above 0.1%" in (clone.folder / "reports/quick/tables/one/claims.csv").read_text()
