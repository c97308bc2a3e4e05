"""examples/fetch_procgen.py, with a repository of the test's own."""

import hashlib
import subprocess
from pathlib import Path

import pytest
from builders import ROOT

from lesion.pipeline.registration import Entry, Registration
from lesion.study.file import StudyFile


@pytest.fixture
def script(here, monkeypatch):
    Path("theirs").mkdir()
    Path("theirs/model.pth").write_bytes(b"weights")
    git = "git -c user.name=x -c user.email=x@example.org"
    subprocess.run(f"{git} init -q; {git} add .; {git} commit -qm x", shell=True, cwd="theirs")
    monkeypatch.syspath_prepend(ROOT / "examples")
    script = __import__("fetch_procgen")
    monkeypatch.setattr(script, "WEIGHTS", "HEAD:model.pth")
    return script


def test_only_weights_with_the_right_hash_are_kept(script, monkeypatch):
    target = Path("model.pth")
    with pytest.raises(SystemExit, match="but should have"):
        script.fetch_weights("theirs", target)
    assert not target.exists()
    monkeypatch.setattr(script, "WEIGHTS_SHA256", hashlib.sha256(b"weights").hexdigest())
    script.fetch_weights("theirs", target)
    assert target.read_bytes() == b"weights"
    target.write_bytes(b"others")
    with pytest.raises(SystemExit, match="but should have"):
        script.fetch_weights("theirs", target)


def test_the_study_is_as_registered():
    file = StudyFile(ROOT / "examples/procgen.yaml")
    registered = Registration.of(file).entries[-1]
    assert Entry.of(file, registered.task_code, played=[]) == registered
