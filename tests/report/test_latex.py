"""The report's LaTeX, through pdflatex."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from builders import pdf_text, run_steps

STUDY = r"""
    title: Is α ≥ 50% of $x_1$ & \\input{y}?
    source: "A #source"
    task:
      id: hallway:Hallway
      parts: {"angle θ ≥ 0": "0:2", "шум 噪声": 2, "[a]*very_long_name_of_a_part_with_no_space_in_it": 3}
    splits: {train: [0, 10], validation: [1000, 1040], test: [2000, 2040]}
    agents:
      an-agent-with-a-name-that-goes-on-and-on: {adapter: keeper:Keeper, sweep: {options.keeps: [true, false]}}
      it: {adapter: keeper:Keeper}
    claims: {solves_it: {agent: it, above: 0.5}}
    findings: {"It ~works^ {always}": {claims: solves_it}}
    published: {"σ ≤ 2": {agent: it, value: 0.9, note: "100% <sure>"}}
"""  # noqa: E501


def compiled(folder, body):
    """The log of an article with this body."""
    if not shutil.which("pdflatex"):
        missing = pytest.fail if os.environ.get("LESION_REQUIRE_TOOLS") else pytest.skip
        missing("the LaTeX output is tested with pdflatex, and there is none on PATH")
    start = r"\documentclass{article}\usepackage{booktabs}\input{macros}\begin{document}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    return run.stdout


@pytest.mark.slow
def test_everything_compiles_and_no_table_is_overfull(here):
    run_steps(STUDY, until="pdf")
    folder = Path("reports/quick")
    tables = [path.relative_to(folder).as_posix() for path in folder.glob("tables/*/*.tex")]
    assert len(tables) > 10
    assert "Overfull" not in compiled(folder, "\n".join(rf"\input{{{path}}}" for path in tables))
    assert "very_long_name" in pdf_text(folder / "paper.pdf").replace(" ", "_").replace("__", "_")

    names = re.findall(r"newcommand\{(\\\w+)\}", (folder / "macros.tex").read_text())
    assert len(set(names)) == len(names) and not [name for name in names if "Again" in name]
    uses = [r"\input{methods} It has \lesionItItControlSuccess.", *names]
    compiled(folder, "\n\n".join(uses))
    assert "It has 100.0%." in pdf_text(folder / "paper.pdf")
