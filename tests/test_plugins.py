"""Users' parts have the interface that the built-in ones have, today's and the released one."""

import shutil

import pytest
from builders import pdf_text, read, run_steps
from projects import SPLITS, Project

import lesion
from lesion.errors import LesionError

STUDY = f"""
task: {{id: hallway:Hallway}}
{SPLITS}
agents: {{it: {{adapter: handmade:uses_hint}}}}
conditions: {{idle: {{do: plugin:Idle, at: 1}}}}
analyses: {{mine: {{do: plugin:Charge}}}}
claims: {{charged: {{agent: it, analysis: mine, metric: charge, where: {{step: 2}}, above: 5}}}}
"""


def test_an_analysis_brings_its_metric_unit_and_figure_to_the_pdf(here):
    folder = run_steps(STUDY, until="pdf")
    text = pdf_text()
    assert "mine: stored charge, at the end 7.500 mV [7.500, 7.500]" in text
    assert "A panel of my own" in text and "The charge that the state holds." in text
    assert "the charge peaks at 7.5." in text and "is above 5 mV" in text
    # A name carries no meaning: these are no share, and no column of lesion's own.
    assert "mine: flips, at the end 3.200 [3.200, 3.200]" in text
    idle = read(folder, "estimates").query("condition == 'idle'").set_index("metric")["estimate"]
    assert (idle["length"], idle["answered"], idle["success"]) == (3.2, 3.2, 1)


def test_a_value_beyond_its_declared_bounds_is_an_error(here, monkeypatch):
    monkeypatch.setattr("plugin.Charge.metrics", (lesion.Metric.rate("charge"),))
    with pytest.raises(LesionError, match=r"charge of mine is 7\.5 for it, but its declared"):
        run_steps(STUDY.partition("claims")[0])


def test_copies_of_the_released_examples_run(here):
    """gallery/released/ has the files that the docs of commit fc730d4 point to, as they were."""
    folder = run_steps(f"""
        task: {{id: released.seal:Seal, options: {{delay: 2}}}}
        {SPLITS}
        seeds: 1
        training: {{steps: 48, episodes: 16, checkpoints: 1}}
        agents: {{copy: {{memory: released.gru:Gru, width: 8}}, own: {{memory: gru, width: 8}}}}
        conditions: {{zero: {{do: released.zero:Zero, fraction: 1, at: 1}}}}
        analyses: {{probe: {{do: released.probe:CueProbe, at: 1}}}}
    """)
    for table in (read(folder, name) for name in ("estimates", "analyses")):
        copy, own = (table[table["agent"] == name]["estimate"].dropna() for name in ("copy", "own"))
        assert len(own) and copy.tolist() == own.tolist()
    from released.conv import Conv

    assert Conv(channels=[2]).build([5, 5, 3], 4).fc.out_features == 4


def test_every_public_name_can_be_imported():
    assert all(getattr(lesion, name) is not None for name in lesion.__all__)


def test_examine_runs_without_the_replications(tmp_path):
    project = Project.create(tmp_path / "checkout")
    shutil.rmtree(project.folder / "src/lesion/replications")
    (project.folder / "still.py").write_text(
        "import numpy as np\n"
        "class Agent:\n"
        "    def initial_state(self, batch): return None\n"
        "    def step(self, observation, state, mask): return np.zeros(len(mask), int), None\n"
    )
    project.run("! python -c 'import lesion.replications'")
    project.run("lesion examine --env hallway:Hallway --agent still:Agent --episodes 20 --out out")
    assert "has no state" in pdf_text(project.folder / "out/reports/quick/report.pdf")
