"""Success, wherever a benchmark puts it; and an environment that outlives its reset."""

import warnings

import gymnasium
import numpy as np
import pytest
import torch
from walks import Steering, Walk

import lesion
from lesion.errors import LesionError, LesionWarning


class Reporting(gymnasium.Wrapper):
    """Even seeds are solved at the steps in `when`, of four."""

    def __init__(self, report, when=(4,)):
        super().__init__(Walk())
        self.report, self.when = report, when

    def step(self, action):
        *result, _ = self.env.step(action)
        self.env.solved = self.env.seed % 2 == 0 and self.env.time in self.when
        return *result, self.report(self.env.solved)


def success(env, **task):
    rows = lesion.examine(env, Steering(), episodes=4, conditions={}, analyses={}, task=task)
    return rows["estimates"].query("metric == 'success'")["estimate"].item()


@pytest.mark.parametrize(
    "report",
    [
        lambda solved: {"success": torch.tensor([solved])},
        lambda solved: {"is_success": 1.0 if solved else np.nan},
        lambda solved: {"is_success": {"task": solved, "grasp": True}},
        lambda solved: {"is_success": False, "final_info": {"is_success": solved}},
        lambda solved: {"final_info": np.array([{"success": solved}])},
        lambda solved: {"success": False, "episode": {"success_once": solved}},
    ],
)
def test_it_is_found(report):
    assert success(lambda: Reporting(report)) == 0.5


def test_success_that_comes_and_goes_is_refused_until_a_reading_is_chosen():
    def passing(key):
        return lambda: Reporting(lambda solved: {key: True} if solved else {}, when=(2,))

    with pytest.raises(LesionError, match=r"50% .* some step, but 0% .*task\.success: any or last"):
        success(passing("success"))
    assert success(passing("success"), success="any") == 0.5
    assert success(passing("success"), success="last") == 0
    with pytest.warns(LesionWarning, match="earlier step"):
        assert success(passing("is_success")) == 0


def test_benchmarks_that_count_any_step_are_known_by_their_package():
    meta_world = type("Reach", (Reporting,), {"__module__": "metaworld.envs"})
    assert success(lambda: meta_world(lambda solved: {"success": float(solved)}, (2,))) == 0.5

    def lift():
        env = Reporting(lambda _: {}, when=(2,))
        own = {"__module__": "robosuite.wrappers", "_check_success": lambda self: self.solved}
        env.env = type("Lift", (Walk,), own)()
        return env

    assert success(lift) == 0.5


class Sticky(Walk):
    """Starts where the last episode's seed says."""

    seed = 0

    def reset(self, *, seed=None, options=None):
        before = self.seed
        super().reset(seed=seed)
        self.place += before / 1e6
        return np.float32([self.place]), {}


def test_what_an_environment_carries_over_is_not_blamed_on_the_agent():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lesion.examine(Sticky, Steering(), episodes=6, conditions={}, analyses={})
    said = " ".join(str(one.message) for one in caught)
    assert "carries something over reset()" in said
    assert "memory" not in said
