"""Users' text stays text in every output of the real workflow."""

import csv
import json
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import matplotlib
import pytest
from builders import pdf_text, write_project
from projects import PDF, SPLITS

TITLE = r"#panic() $x_{ \input{a} % <script>b()</script> $(touch hit) `touch hit`"
CUES = ["=1+1", r"$\bad$<b>#emph[c]"]
TASK = f"""
from hallway import Hallway

class Labelled(Hallway):
    def reset(self, *, seed=None, options=None):
        options = options and {{"cue": {CUES!r}.index(options["cue"])}}
        observation, info = super().reset(seed=seed, options=options)
        return observation, {{**info, "cue": {CUES!r}[info["cue"]]}}
"""
STUDY = f"""
title: {json.dumps(f"{TITLE} 𐌀", ensure_ascii=False)}
description: {json.dumps(TITLE)}
task: {{id: labelled:Labelled, wrappers: []}}
{SPLITS}
seeds: 1
training: {{steps: 8, episodes: 2, checkpoints: 1}}
agents: {{it: {{memory: gru, width: 4}}}}
conditions: {{reset: {{do: reset, at: 1}}}}
analyses: {{}}
published:
  "@SUM(A1)": {{agent: it, value: 0.5, note: {json.dumps("-" + TITLE)}}}
"""


@pytest.mark.slow
def test_in_the_pdf_tables_figures_page_and_shell(project):
    folder, reports = project.folder, project.folder / "reports/quick"
    for old in ("results", "reports"):
        shutil.rmtree(folder / old)
    write_project(folder, odd=STUDY)
    (folder / "labelled.py").write_text(TASK)
    warned = project.run("snakemake --cores 2 report").partition("warning: no font has")[2]
    assert "𐌀" in warned and "fonts: FOLDER" in warned
    assert not list(folder.rglob("hit"))

    text = pdf_text(folder / PDF).replace(" ", "")
    assert all(one.replace(" ", "") in text for one in (TITLE, "@SUM(A1)", *CUES))
    cells = {
        cell
        for path in folder.glob("re*/**/*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    }
    assert {"'=1+1", "'@SUM(A1)", f"'-{TITLE}"} <= cells
    assert not any(cell.startswith(("=", "@", "+", "-#")) for cell in cells)
    tex = "".join(path.read_text() for path in reports.rglob("*.tex"))
    tex = tex.replace(r"\allowbreak{}", "")
    assert "@SUM(A1)" in tex and r"\input" not in tex
    for path in reports.rglob("*.svg"):
        assert not any(node.tag.endswith("}b") for node in ET.parse(path).iter())
    page = (reports / "replays/odd/replay.html").read_text()
    assert "<b>" not in page and "<script>b()" not in page

    (folder / "fonts").mkdir()
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), folder / "fonts")
    assert "no font has" not in project.run("snakemake --cores 2 report --config fonts=fonts")
