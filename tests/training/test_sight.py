"""A recipe cannot win a race on a task whose rewards come too late for it."""

import builders
import pytest

from lesion.study.training import Training
from lesion.training.recipes import recipes_for
from lesion.training.run import Run, TrainingConfig
from lesion.training.sight import short_sighted
from lesion.training.tuning import Pilot, RoundScore


@pytest.mark.parametrize(
    ("options", "picked"),
    [
        ({"delay": 0}, "immediate"),
        ({"sown": 11, "delay": 5}, "control"),
        ({"sown": 2, "delay": 25, "visible": True}, "control"),
        ({"sown": 2, "delay": 25}, "delayed"),
    ],
)
def test_the_fastest_starter_wins_among_those_that_see_far_enough(tmp_path, options, picked):
    task, runs = builders.task("scaled:Sowing", **options), {}
    for name, dotted in recipes_for("none", [], continuous=False).items():
        settings = Training(**{key.partition(".")[2]: value for key, value in dotted.items()})
        config = TrainingConfig(task, 99, settings, range(100), range(100, 200))
        runs[name] = Run(config, builders.network(task, "none").config, 0, tmp_path / name)
    race = {name: [RoundScore(steps=1, mean=place)] for place, name in enumerate(runs)}
    assert Pilot(values={}, allowance=10, race=race).recipe == "immediate"
    barred = short_sighted(runs, race)
    assert Pilot(values={}, allowance=10, race=race, short_sighted=barred).recipe == picked
