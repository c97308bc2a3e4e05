"""Users' parts have the interface that the built-in ones have."""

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
witnesses: {{kinds: []}}
conditions: {{idle: {{do: plugin:Idle, at: 1}}}}
analyses: {{mine: {{do: plugin:Charge}}}}
claims: {{charged: {{agent: it, analysis: mine, metric: charge, where: {{step: 2}}, above: 5}}}}
"""


@pytest.mark.slow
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


def slip(code):
    analyses = f'analyses: {{mine: {{do: plugin:Slip, code: "[{code}]"}}}}'
    return read(run_steps(STUDY.partition("analyses")[0] + analyses), "analyses").iloc[0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("Measure.rate({}, 'm', seen(1) * 3)", "m is 3, but Measure.rate"),
        ("Measure.of_run({}, 'm', 0.25)", "m is 0.25, but Measure.rate"),
        ("Measure.mean({}, 'm', seen(at)) for at in (1, 2)", "yielded m twice"),
        ("('m', 3)", "no Measure or Exhibit"),
    ],
)
def test_what_would_give_a_wrong_interval_is_refused(here, code, message):
    with pytest.raises((LesionError, ValueError), match=message):
        slip(code)


@pytest.mark.parametrize("values", ["seen(1) > 0", "np.ones(20)"])
def test_the_mean_of_a_rate_has_a_rates_interval(here, values):
    row = slip(f"Measure.mean({{}}, 'r', {values})")
    assert (row["estimate"], row["low"]) == (1, pytest.approx(0.839, abs=0.001))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("values", "note"),
    [("seen(99)", "too few episodes"), ("seen(1) * np.nan", "NaN"), ("seen(1, 'stat')", "no site")],
)
def test_what_was_not_measured_says_why(here, values, note):
    assert note in slip(f"Measure.mean({{}}, 'm', {values})")["note"]


@pytest.mark.slow
def test_loosely_written_parts_give_what_they_mean(here):
    parts = "conditions: {wipe: {do: plugin:Wipe, at: 1}}\nanalyses: {mine: {do: plugin:Loss}}"
    folder = run_steps(STUDY.partition("conditions")[0] + parts, until="pdf")
    wiped = read(folder, "estimates").query("condition == 'wipe' and metric == 'success'")
    assert wiped["estimate"].tolist() == [0.5]
    text = pdf_text()
    assert all(one in text for one in ("Its steps are [0, 1].", "steps taken 4.250", "−30.0%"))


def test_a_memory_that_learns_otherwise_than_it_plays_is_refused(here):
    agents = "seeds: 1\ntraining: {steps: 8}\nagents: {it: {memory: plugin:Torn}}"
    with pytest.raises(LesionError, match=r"step\(\) and forward\(\) of Sums"):
        run_steps(STUDY.partition("agents")[0] + agents)


@pytest.mark.parametrize(
    "source",
    [
        "from lesion.agents.layers.base import MemoryLayer",
        "def make():\n    import lesion.rollout.hooks",
    ],
)
def test_an_import_of_a_module_that_lesion_lacks_gets_the_remedy(here, source):
    (here / "outdated.py").write_text(source)
    line = source.count("\n") + 1
    with pytest.raises(LesionError, match=rf"outdated.py:{line}\b.*`from lesion import …`"):
        run_steps(STUDY.replace("hallway:Hallway", "outdated:make"))


def test_every_public_name_can_be_imported():
    assert all(getattr(lesion, name) is not None for name in lesion.__all__)


@pytest.mark.slow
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
