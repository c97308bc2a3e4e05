"""The tutorial's own commands, from a git URL, with no checkout at hand and spaces in every path.

pip builds a wheel from that URL, so this is the test of the wheel too.
"""

import re
import shlex
import shutil
import sysconfig
import venv

import pytest
from builders import ROOT, pdf_text, read, verdicts
from projects import Project

PAGE = (ROOT / "docs/tutorial.md").read_text()


def install(folder):
    """A new environment that borrows the libraries of this one, but not its lesion."""
    source, home = folder / "source", folder / "an environment"
    made = ("results", "reports", "logs", "cache", "tmp", "__pycache__", ".*_cache", ".hypothesis")
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(*made, ".git", ".venv", ".snakemake")
    )
    shutil.copytree(ROOT / "src/lesion/results", source / "src/lesion/results")  # code, not made
    Project(source).run("git init -q && git add -A && git commit -qm all")
    venv.create(home, symlinks=True)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    for tool in ("pip", "snakemake", "dvc"):
        (home / "bin" / tool).write_text(
            f'#!/bin/sh\nexec {shlex.quote(str(home / "bin/python"))} -P -m {tool} "$@"\n'
        )
        (home / "bin" / tool).chmod(0o755)
    return source, home


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    source, home = install(tmp_path)
    (work := tmp_path / "my work").mkdir()
    for name, code in re.findall(r"Save this as `(\S+)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL):
        (work / name).write_text(code)
    first, *rest = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    offline = " --no-deps --no-build-isolation"
    commands = [
        first.strip().replace("/path/to/lesion", str(source)) + offline,
        f"rm -rf {source}",
        *rest,
    ]
    variables = {"PATH": f"{home / 'bin'}:/usr/bin:/bin", "PYTHONPATH": ""}
    output = Project(work).run("set -e\n" + "\n".join(commands), **variables)

    assert "my study/reports/quick/report.pdf\n" in output
    assert "Every link holds." in output
    assert "seal is valid" in output
    study = work / "my study"
    results = study / "results/quick/examine"
    assert verdicts(results)["agent"] == ["yes", "n/a", "n/a"]
    assert read(results, "claims")["verdict"].tolist() == ["supported"]
    assert "control quick/examine/agent/0: done" not in output
    assert "control quick/examine/agent/0: done" in (study / "logs/workflow.log").read_text()
    assert "agent,needs-memory,yes" in (study / "answers.csv").read_text()
    assert "path: results/quick/examine" in (study / "dvc.lock").read_text()
    text = pdf_text(study / "reports/quick/report.pdf")
    assert "was not locked by this workflow" in text
    assert "does not rely on channel 2" in text
    assert "came from outside, as 2 runs" in (study / "reports/quick/methods.tex").read_text()
    assert (
        r"\newcommand{\lesionExamineAgentWipedHorizon}{2.4}"
        in (study / "reports/quick/macros.tex").read_text()
    )
