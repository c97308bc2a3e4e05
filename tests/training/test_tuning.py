"""`tune` and `recipe: auto`: what pilots see, what they pick, and that all get the same effort."""

import json
from pathlib import Path

import pytest
from builders import pdf_text, read, run_steps, write_project
from typer.testing import CliRunner

from lesion.cli.main import app
from lesion.errors import LesionError
from lesion.files import read_json
from lesion.pipeline.engine.launch.worker import run_inline
from lesion.pipeline.plan import Plan
from lesion.pipeline.verify.links import check_tuning
from lesion.training.recipes import recipes_for
from lesion.training.tuning import Pilot, RoundScore, contenders, rounds, winner

TASK = """
    task: {id: lesion/Seal-v0, options: {delay: 3}}
    splits: {train: [0, 200], validation: [1000, 1040], test: [2000, 2040]}
    seeds: 1
    conditions: {}
    analyses: {}
"""
TUNED = f"""{TASK}
    training: {{steps: 4000, checkpoints: 2, episodes: 64}}
    agents:
      past: {{memory: history, width: 16, tune: {{window: [1, 3, 2]}}}}
      none: {{memory: none, width: 16}}
"""


def race(**means):
    return {
        name: [RoundScore(steps=3000 * 2**i, mean=mean, error=0.01) for i, mean in enumerate(own)]
        for name, own in means.items()
    }


def test_a_recipe_drops_out_after_two_rounds_behind_and_the_first_wins_a_tie():
    assert (rounds(2000), rounds(130_000)) == ([200], [3250, 6500, 13_000])
    assert contenders(race(a=[0, 0], b=[1, 0], c=[0, 1]), 2) == ["b", "c"]
    assert contenders(race(a=[0, 0], b=[1, 1], c=[0, 0]), 2) == []
    assert winner(race(a=[0, 0], b=[1, 1, 0.5], c=[1, 1, 0.52])) == "b"
    assert winner(race(a=[0.5], b=[0.6], c=[None])) == "b"
    assert winner(race(a=[None], b=[None])) == "a"


def test_a_race_that_was_cut_short_for_one_recipe_is_not_fair():
    def fair(**means):
        recipes = {name: {} for name in "abc"}
        return Pilot(
            values={}, allowance=120_000, race=race(**means), recipes=recipes
        ).race_followed_rules

    assert fair(a=[0, 0], b=[1, 1, 1], c=[1, 1, 1])
    assert not fair(a=[0, 1], b=[1, 1, 1], c=[1, 1, 1])
    assert not fair(a=[0, 0, 2], b=[1, 1, 1], c=[1, 1, 1])
    assert not fair(b=[1, 1, 1], c=[1, 1, 1])


def test_a_recipe_sets_nothing_that_the_study_writes():
    written = ["horizon", "training.episodes", "training.gamma"]
    for settings in recipes_for("gru", written, False).values():
        assert {"horizon", "training.gamma", "training.batch_size"}.isdisjoint(settings)
        assert {"gain", "training.minibatch_size"} <= set(settings)
    assert "horizon" not in recipes_for("plugin:Mine", [], False)["delayed"]
    assert [next(iter(recipes_for("gru", [], box))) for box in (False, True)] == [
        "delayed",
        "control",
    ]


@pytest.mark.slow
def test_tune_locks_the_best_on_validation_and_others_get_as_many_pilots(here):
    folder = run_steps(TUNED, until="pdf")
    lock = read_json(folder / "locks/past/0/selection.json")
    assert (lock["tuned"], lock["tuning"]["chosen"]) == ({"window": 3}, 1)
    assert read(folder, "estimates").query("agent == 'past'")["estimate"].iloc[0] == 1
    rival = read_json(folder / "locks/none/0/selection.json")["tuning"]["pilots"]
    rates = [pilot["values"].get("training.learning_rate") for pilot in rival]
    assert rates == [None, pytest.approx(2e-3 / 3, rel=0.01), 6e-3]
    assert {pilot["steps"] for pilot in rival + lock["tuning"]["pilots"]} == {4096}
    assert "tried the same number of settings (3)" in pdf_text()
    assert "too short to hold the cue" not in pdf_text()

    plan = Plan({})
    assert not any("test" in path for j in plan.studies[0].pilots.values() for path in j.inputs)
    assert not list(check_tuning(plan.studies[0]))
    forged = read_json(path := folder / "pilots/past/0.json")
    forged["best"] |= {"smin": 1, "return": 9}
    path.write_text(json.dumps({"format": 1, **forged, "allowance": 9000}))
    assert "other values or steps" in next(check_tuning(plan.studies[0])).cause
    with pytest.raises(LesionError, match="not trained with the settings of its best pilot"):
        run_inline(plan.graph.jobs["select quick/it/past/0"], Path(), Path())


def test_equal_effort_varies_the_rate_that_an_agent_has_and_never_a_swept_one(here):
    def rates(agent):
        agents = f"{{a: {agent}, b: {{memory: gru, tune: {{horizon: [4, 16, 64]}}}}}}"
        write_project(here, it=f"{TASK}    training: {{recipe: auto}}\n    agents: {agents}")
        pilots = Plan({}).studies[0].pilots
        return [pilots[f"a/{n}"].settings["values"]["training.learning_rate"] for n in (1, 2)]

    assert rates("{memory: gru}") == [0.00233, 0.021]
    assert rates("{memory: gru, training: {learning_rate: 0.003}}") == [0.001, 0.009]
    with pytest.raises(LesionError, match=r"agents.a.sweep: .* `tune` of 3 combinations"):
        rates("{memory: gru, sweep: {training.learning_rate: [0.001, 0.003]}}")


def test_each_swept_setting_is_an_agent_and_a_new_value_leaves_the_others_jobs(here):
    def jobs(widths):
        agent = f"{{memory: gru, sweep: {{width: {widths}, training: {{gamma: [0.5]}}}}}}"
        write_project(here, it=f"{TASK}    agents: {{gru: {agent}}}")
        return {name: job.settings for name, job in Plan({}).studies[0].training.items()}

    few, more = jobs([8, 16]), jobs(["8", 4, 16])
    assert list(few) == ["gru-width-8-gamma-0p5/0", "gru-width-16-gamma-0p5/0"]
    assert [(one["agent"]["width"], one["training"]["gamma"]) for one in few.values()] == [
        (8, 0.5),
        (16, 0.5),
    ]
    assert few.items() < more.items()


@pytest.mark.slow
def test_auto_solves_repeat_previous_and_discloses_its_pick(here):
    folder = run_steps(
        """
        task: {id: popgym-RepeatPreviousEasy-v0}
        splits: {validation: [100000, 100032], test: [200000, 200032]}
        seeds: 1
        training: {recipe: auto, steps: 40000, checkpoints: 1}
        agents: {gru: {memory: gru}}
        conditions: {}
        analyses: {}
        """,
        until="pdf",
    )
    assert read(folder, "estimates")["estimate"].iloc[0] > 0.9
    assert read_json(folder / "runs/gru/0/run.json")["tuned"]["training.gamma"] == 0.5
    assert "immediate optimizer: soap" in pdf_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ("training: {episodes: 20000}\nagents: {a: {memory: gru}}", "2: training.episodes"),
        ("agents:\n  a: {memory: gru, width: 4000}", "3: agents.a.width"),
        (
            "training: {episodes: 1}\nagents: {a: {memory: transformer, window: 300, width: 256}}",
            "2: training.chunk",
        ),
    ],
)
def test_check_refuses_training_that_cannot_fit(here, settings, key):
    length = 999 if "chunk" in key else 49
    write_project(
        here, it=f"task: {{id: lesion/Seal-v0, options: {{delay: {length}}}}}\n{settings}"
    )
    result = CliRunner().invoke(app, ["check", "--memory", "2"])
    assert result.exit_code == 2
    assert f"it.yaml:{key}: training a on episodes of {length + 1:,} steps takes" in result.output
