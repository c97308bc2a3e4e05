"""What every built-in task must do."""

import builders
import gymnasium
import numpy as np
import pytest
from builders import gymnasium_task
from gymnasium.utils.env_checker import check_env

from lesion.agents.random_policy import UniformPolicy
from lesion.builtin import TASKS
from lesion.rollout.runner import Runner
from lesion.rollout.selector import ActionSelector

pytestmark = pytest.mark.parametrize("task_id", TASKS)


def random_play(task, count, **options):
    runner = Runner(task, UniformPolicy(task), 1000, ActionSelector(sampled=True))
    return runner.play(builders.schedule(task, count), **options)


def test_it_passes_gymnasiums_checks_and_renders(task_id):
    check_env(gymnasium.make(task_id).unwrapped)
    for mode, kind in (("rgb_array", np.ndarray), ("ansi", str)):
        env = gymnasium.make(task_id, render_mode=mode)
        env.reset(seed=1)
        frame = env.render()
        assert isinstance(frame, kind)
        assert len(set(np.ravel(frame).tolist() if mode == "rgb_array" else frame)) > 2


def test_both_forms_give_the_same_episodes(task_id):
    batched = builders.task(task_id)
    plain = gymnasium_task(lambda: gymnasium.make(task_id), batched.metrics)
    one, other = random_play(batched, 24), random_play(plain, 24)
    np.testing.assert_equal(vars(one), vars(other) | {"cue_in_force": None})


def test_an_episode_does_not_depend_on_its_batch(task_id):
    task = builders.task(task_id)
    np.testing.assert_equal(vars(random_play(task, 12)), vars(random_play(task, 12, batch_size=5)))
