"""What was stored by a release works under today's wheel, after the upgrade step in CHANGELOG.md.

Each folder in released/ holds a user's project, with the results that one release made of it
(format-1: commit fc730d4; format-2: commit 426aab8). They are never to be edited or made again.
"""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from builders import ROOT, read
from projects import PDF, Project

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: path.name)
@pytest.mark.slow
def test_an_upgrade_retrains_nothing_and_changes_no_score(stored, tmp_path):
    project = Project(shutil.copytree(stored, tmp_path / "mine"))
    installed = project.folder / ".venv/lib/site-packages"  # inside the project, as is usual
    project.run(f"pip install -q --no-deps --no-build-isolation --target {installed} '{ROOT}'")
    old, new = (folder / "results/quick/mine" for folder in (stored, project.folder))

    def run(command):
        return project.run(command, PYTHONPATH=str(installed))

    assert "train quick/mine/leaky/0" in run("lesion why mine learns")
    if stored.name == "format-1":
        assert "parts.py:6" in run("! lesion check")
        project.edit("parts.py", "from lesion.agents.layers.base import", "from lesion import")
    assert run("! lesion verify").count("another version made these results") == 1
    output = run("snakemake report && lesion verify --replay 2 && lesion why mine learns")
    assert PDF in output and "Every link holds." in output and "[0, 1,000)" in output
    assert "will retrain" not in output and "Training mine" not in output
    assert not [name for name, content in project.artifacts().items() if b"made-up-key" in content]
    for table, source in (("estimates", "condition"), ("analyses", "analysis")):
        before, after = (read(folder, table) for folder in (old, new))
        before = before[~before[source].str.startswith("verdict-")]
        after = before[["agent", source, "level", "metric"]].merge(after, how="left")
        pd.testing.assert_series_equal(
            after["estimate"], before["estimate"], check_index=False, rtol=1e-4
        )
    assert read(new, "claims")["registered"].tolist() == [True]

    # The next upgrade: corrections reach the results, and training stays.
    project.edit(installed / "lesion/rollout/runner.py", "no action is legal", "nothing is legal")
    dry = run("snakemake -n report")
    assert "Testing mine" in dry and "Training mine" not in dry
    project.edit("parts.py", "0.9 * state", "0.8 * state")
    dry = run("snakemake -n report")
    assert re.search(r"will retrain quick/mine/leaky, runs 0, 1: parts(.py)? changed", dry)
