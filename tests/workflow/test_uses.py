"""A job depends on whatever it really used, however it got there."""

import re
import shutil

import pytest
from builders import read
from projects import SPLITS, bare
from safetensors.numpy import save_file

from lesion.pipeline.engine import job_environment

pytestmark = pytest.mark.slow

ADAPTER = """
import glob, importlib, os, runpy, sys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load_file

WEIGHTS = Path("weights")

sys.path.insert(0, "elsewhere")
import inserted, twice
if not TYPE_CHECKING:
    import guarded

class Agent:
    def __init__(self):
        importlib.import_module("by_" + "name")
        runpy.run_path("script.py")
        Path("data.txt").read_text(), list(Path("levels").iterdir())
        try:
            open("optional.txt")
        except OSError:
            pass
        Path("flag").exists(), Path("gone").exists(), glob.glob("later/*.json")
        try:
            import local_settings
        except ImportError:
            pass
        Path("settings.txt").write_text(Path("settings.txt").read_text())
        with open("own.log", "a") as log:
            log.write("built")
        load_file(WEIGHTS / "first.safetensors")
        os.mkdir(f"traces/{len(os.listdir('traces'))}")

    def initial_state(self, batch): return None
    def step(self, observation, state, mask): return np.zeros(len(mask), int), None
"""
MODULES = "elsewhere/inserted guarded by_name script twice config/studies/twice unused".split()
STUDY = f"""
task: {{id: hallway:Hallway}}
inputs: [declared]
{SPLITS}
agents: {{it: {{adapter: reaching:Agent}}}}
conditions: {{}}
analyses: {{}}
"""
WORDS = """
import os, sys
from pathlib import Path
from hallway import Hallway

class Words(Hallway):
    def __init__(self):
        super().__init__(length=1)
        self.order = list({f"word {i}" for i in range(50)})
        if "snakemake" not in sys.modules:  # in a job
            with open("orders.log", "a") as log:
                print(self.order, os.environ.get("ATEN_CPU_CAPABILITY"), file=log)

    def step(self, action):
        if "snakemake" not in sys.modules and (ending := os.environ.get("ENDING")):
            eval(ending)
        return super().step(action)
"""


def test_modules_and_files_count_however_they_are_reached(tmp_path):
    project = bare(tmp_path, it=STUDY)
    files = [
        *(f"{name}.py" for name in MODULES),
        "data.txt",
        "levels/a",
        "declared/deep/a",
        "gone",
        "traces/a",
        "weights/first.safetensors",
        "settings.txt",
    ]
    for path in (tmp_path / name for name in files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x = 1\n")
    (tmp_path / "reaching.py").write_text(ADAPTER)
    save_file({}, tmp_path / "weights/first.safetensors")
    project.run("snakemake --cores 1 results")
    for idle in ("unused.py", "twice.py", "own.log", "levels/a", "levels/a~", "notes.txt"):
        (tmp_path / idle).write_text("x = 2\n")
    assert "Nothing to be done" in project.run("snakemake results")

    edited = [
        *(f"{name}.py" for name in MODULES[:4]),
        "config/studies/twice.py",
        "data.txt",
        "settings.txt",
    ]
    added = ["optional.txt", "levels/b", "declared/deep/b", "config/studies/hallway.py"]
    (tmp_path / "gone").unlink()
    save_file({}, tmp_path / "weights/first.safetensors", {"other": "weights"})
    (tmp_path / "later").mkdir()
    for name in [*edited, *added, "flag", "local_settings.py"]:
        (tmp_path / name).write_text((tmp_path / "hallway.py").read_text())
    broken = re.findall(
        r"broken: (.*): this .*not what made", project.run("lesion verify", fails=True)
    )
    looked_for = {"optional.txt", "flag/?", "gone/?", "later/*", "local_settings.py/?"}
    others = {"levels/*", "declared/**", "hallway.py", "weights/first.safetensors"}
    assert set(broken) == {*edited, *looked_for, *others}
    assert "control it/it/0" in project.jobs("snakemake results")
    assert read(tmp_path / "results/quick/it", "estimates")["estimate"][0] == 0.5

    shutil.rmtree(tmp_path / "declared")
    output = project.run("snakemake results", fails=True)
    assert (
        "error: config/studies/it.yaml:3: inputs: there is no file or folder 'declared'" in output
    )
    assert ": done" not in output


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = f"task: {{id: words:Words}}\n{SPLITS}\nseeds: 1\ntraining: {{steps: 8, episodes: 2}}\n"
    project = bare(tmp_path_factory.mktemp("words"), it=study + "agents: {it: {memory: gru}}")
    (project.folder / "words.py").write_text(WORDS)
    project.run("unset PYTHONHASHSEED; snakemake results --until select")
    return project


def test_every_job_orders_a_set_alike_and_the_pin_can_be_lifted(trained, tmp_path):
    project = trained.copy(tmp_path / "copy")
    command = (
        "unset PYTHONHASHSEED; snakemake results --until audit --config pin_instructions=false"
    )
    project.run(command, LESION_FORK="0")
    lines = (project.folder / "orders.log").read_text().splitlines()
    orders, pins = zip(*(line.rsplit(" ", 1) for line in lines), strict=True)
    assert len(set(orders)) == 1
    assert (pins[0], pins[-1]) == (job_environment(True).get("ATEN_CPU_CAPABILITY", "None"), "None")


@pytest.mark.parametrize(
    ("ending", "fork", "message"),
    [
        ("sys.exit('licence expired')", "1", "SystemExit: licence expired (at words.py:"),
        ("sys.exit()", "0", "error: SystemExit"),
        ("os._exit(0)", "0", "The job ended early"),
    ],
)
def test_an_exit_while_retraining_fails_the_job(trained, tmp_path, ending, fork, message):
    project = trained.copy(tmp_path / "copy")
    project.edit("config/studies/it.yaml", "steps: 8", "steps: 9")
    output = project.run("snakemake results --until select", True, ENDING=ending, LESION_FORK=fork)
    assert message in output
    assert "hash quick" not in output
