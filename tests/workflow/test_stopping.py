"""A signal or a crash ends the whole run at once, and says what happened."""

import os
import signal
import time
from contextlib import suppress

import psutil
import pytest
from projects import SPLITS, bare

pytestmark = pytest.mark.slow

ENV = """
import ctypes, os, signal, subprocess, sys, time
from pathlib import Path
from hallway import Hallway

class Simulated(Hallway):
    def step(self, action):
        if os.environ["WHERE"] in sys.orig_argv[:4]:
            # A simulator in a session of its own, which ignores requests to end.
            command = ["sh", "-c", "trap '' TERM INT; sleep 600"]
            self.simulator = subprocess.Popen(command, start_new_session=True)
            Path("pids").write_text(f"{os.getpid()} {self.simulator.pid}")
            eval(os.environ["THEN"])
        return super().step(action)

    def close(self):
        if hasattr(self, "simulator"):
            Path("closed").touch()
"""
STUDY = f"task: {{id: simulated:Simulated}}\n{SPLITS}\nseeds: 1\nagents: {{it: {{memory: gru}}}}"
FORKED, ALONE = "lesion.pipeline.engine.launch.server", "lesion.pipeline.engine.launch"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "simulated.py").write_text(ENV)
    return bare(tmp_path, it=STUDY)


def pids(project):
    path = project.folder / "pids"
    return list(map(int, path.read_text().split())) if path.exists() else []


def running(project):
    alive = map(psutil.Process, filter(psutil.pid_exists, pids(project)))
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize(
    ("command", "where", "number"),
    [
        ("snakemake results --until train", FORKED, signal.SIGINT),
        ("snakemake results --until train", ALONE, signal.SIGTERM),
        ("dvc repro", FORKED, signal.SIGTERM),
    ],
)
def test_a_signal_to_the_first_process_alone_ends_all(project, command, where, number):
    stages = "stages: {it: {cmd: snakemake results --until train}}"
    project.run(f"git init -q; mkdir .dvc; echo '{stages}' > dvc.yaml")
    fork = str(int(where == FORKED))
    process = project.start(
        f"exec {command}", WHERE=where, THEN="time.sleep(600)", LESION_FORK=fork
    )
    while process.poll() is None and len(pids(project)) < 2:
        time.sleep(0.05)
    process.send_signal(number)
    process.communicate(timeout=120)  # it waits for all that hold the output open
    assert process.returncode and not running(project)
    assert (project.folder / "closed").exists()


def test_further_signals_do_not_keep_a_supervisor_from_cleaning_up(project):
    """In an ordinary stop it gets two, one from the workflow and one when its client ends."""
    command = "exec snakemake results --until train"
    process = project.start(command, WHERE=FORKED, THEN="time.sleep(600)", LESION_FORK="1")
    while process.poll() is None and len(pids(project)) < 2:
        time.sleep(0.05)
    supervisor = psutil.Process(pids(project)[0]).ppid()
    with suppress(ProcessLookupError):
        for _ in range(100_000):
            os.kill(supervisor, signal.SIGTERM)
    process.communicate(timeout=120)
    assert process.returncode and not running(project)


@pytest.mark.parametrize(
    ("where", "crash", "expected"),
    [
        (ALONE, "os.abort()", ["SIGABRT", 'simulated.py", line']),
        (FORKED, "ctypes.string_at(0)", ["SIGSEGV", 'simulated.py", line']),
        (FORKED, "signal.raise_signal(9)", ["SIGKILL", "lack of memory"]),
        ("snakemake", "ctypes.string_at(0)", ["SIGSEGV"]),
    ],
)
def test_a_crash_is_named_and_leaves_nothing_running(project, where, crash, expected):
    fork = str(int(where == FORKED))
    command = "ulimit -c 0; lesion report --cores 1"
    output = project.run(command, fails=True, WHERE=where, THEN=crash, LESION_FORK=fork)
    assert all(text in output for text in expected), output
    assert len(pids(project)) == 2 and not running(project)
