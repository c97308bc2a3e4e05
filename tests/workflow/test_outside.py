"""What a job reads counts wherever it lies, and where the project lies does not count."""

import os
import py_compile
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from builders import read
from projects import SPLITS, Project, bare

pytestmark = pytest.mark.slow

WORLDS = """
import gymnasium
gymnasium.register("Paying-v0", entry_point="engine:Paying")
"""
ENGINE = """
import importlib.metadata, os, sqlite3, subprocess, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium, numpy as np
from constants import BONUS

class Paying(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, far, model, level):
        files = [Path(__file__).with_name("pay.txt"), Path("latest").resolve(), "../near.txt", far]
        self.pay = BONUS + int(level) + int(sum(ThreadPoolExecutor(4).map(np.loadtxt, files)))
        self.pay += sqlite3.connect("pay.db").execute("select * from pay").fetchone()[0]
        self.pay += os.system(f"test -s {model}")
        self.pay += int(subprocess.check_output("cat told.txt", shell=True))
        importlib.metadata.entry_points(group="none")  # it lists all folders on the import path
        Path("/proc/uptime").read_text()
        with tempfile.TemporaryDirectory() as scratch:
            os.system(f"date +%N > {scratch}/now")
            Path(scratch, "now").read_text()

    def reset(self, *, seed=None, options=None):
        return np.float32([seed % 2]), {}

    def step(self, action):
        return np.float32([0]), float(self.pay), True, False, {}
"""
STUDY = """
task: {id: "worlds:Paying-v0", options: {far: FAR, model: model.xml, level: "${env:LEVEL}"}}
inputs: [declared]
SPLITS
agents: {it: {adapter: lesion.agents.random_policy:RandomPolicy, options: {actions: 2}}}
conditions: {}
analyses: {}
"""


class Site(Project):
    """Its task is an installed package, which reads from all over."""

    def run(self, command, fails=False, **variables):
        usual = {"PYTHONPATH": str(self.home / "site-packages"), "LEVEL": "0"}
        return super().run(command, fails, **usual | variables)

    def pay(self):
        self.run("snakemake results")
        estimates = read(self.folder / "results/quick/it", "estimates")
        return estimates.query("condition == 'control' and metric == 'return'").estimate.item()

    def changed(self, **variables):
        output = self.run("lesion verify || true", **variables)
        return set(re.findall(r"broken: (.*): this .*not what made", output))


@pytest.fixture
def site(tmp_path):
    study = STUDY.replace("FAR", str(tmp_path / "far.txt")).replace("SPLITS", SPLITS)
    site = Site(bare(tmp_path / "lab/study", it=study).folder)
    site.home = tmp_path
    texts = {"worlds.py": WORLDS, "engine/__init__.py": ENGINE, "constants.py": "BONUS = 1\n"}
    texts = {f"site-packages/{name}": text for name, text in texts.items()}
    zeros = "site-packages/engine/pay.txt far.txt v1.txt v2.txt lab/near.txt lab/study/told.txt"
    zeros += " lab/study/model.xml lab/study/declared/a.txt"
    for name, text in (texts | dict.fromkeys(zeros.split(), "0\n")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (site.folder / "latest").symlink_to(tmp_path / "v1.txt")
    with closing(sqlite3.connect(site.folder / "pay.db", isolation_level=None)) as database:
        database.execute("create table pay as select 0 as amount")
    assert site.pay() == 1
    return site


def test_each_thing_that_was_read_is_a_cause(site):
    for name in ("site-packages/engine/pay.txt", "far.txt", "lab/near.txt", "v2.txt"):
        (site.home / name).write_text("10\n")
    for name in ("told.txt", "model.xml"):
        (site.folder / name).write_text("100\n")
    (site.folder / "latest").unlink()
    (site.folder / "latest").symlink_to(site.home / "v2.txt")
    with closing(sqlite3.connect(site.folder / "pay.db", isolation_level=None)) as database:
        database.execute("update pay set amount = 1000")
    # Python itself would go on running the cached bytecode.
    constants = site.home / "site-packages/constants.py"
    py_compile.compile(constants)
    before = constants.stat()
    constants.write_text("BONUS = 2\n")
    os.utime(constants, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert site.changed(LEVEL="1") == {
        *("installed:constants.py", "installed:engine/pay.txt", "../../far.txt", "../near.txt"),
        *("latest/@", "pay.db", "told.txt", "model.xml", "env:LEVEL"),
    }
    assert site.pay() == 1142


def test_a_move_or_other_line_endings_are_no_cause(site):
    for name in ("far.txt", "site-packages/constants.py", "lab/study/declared/a.txt"):
        (site.home / name).write_bytes((site.home / name).read_bytes().replace(b"\n", b"\r\n"))
    (site.folder / "notes.md").touch()
    (site.home / "old/deep").mkdir(parents=True)
    site.folder = shutil.move(site.home / "lab", site.home / "old/deep/lab") / "study"
    assert "Nothing to be done" in site.run("snakemake results")

    for path in (site.home / "far.txt", site.folder.parent / "near.txt"):
        path.write_text("5\n")
    assert site.changed() == {"../../far.txt", "../near.txt"}
