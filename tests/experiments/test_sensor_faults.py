"""What an agent is shown under each kind of `fault`."""

import gymnasium
import numpy as np
import pytest
from builders import examine, lab
from gymnasium import spaces

from lesion.agents.sources.adapter import PolicyAgent
from lesion.errors import SettingError

STEPS = 6


class Ramps(gymnasium.Env):
    """The first number counts the steps from 1, and the second does so in tens."""

    observation_space = spaces.Box(-1000, 1000, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 1
        return np.float32([1, 10]), {}

    def step(self, action):
        self.time += 1
        return np.float32([1, 10]) * self.time, 0.0, self.time > STEPS, False, {}


gymnasium.register("Ramps-v0", Ramps)
TRUE = np.arange(1, STEPS + 1)[:, None] * [1, 10]


def shown(**fault):
    """[episode, step, number]"""
    seen = []

    class Watcher:
        def initial_state(self, batch):
            seen.clear()

        def step(self, observation, state, mask):
            seen.append(observation)
            return np.zeros(len(observation), int), None

    examine(lab(lambda on: PolicyAgent(Watcher(), "it", on), "Ramps-v0", 60), do="fault", **fault)
    return np.stack(seen, axis=1)


def test_a_delay_repeats_the_first_reading_and_spares_other_parts():
    seen = shown(kind="delay", dose=2, channel=0)
    assert (seen[:, :, 0] == [1, 1, 1, 2, 3, 4]).all() and (seen[:, :, 1] == TRUE[:, 1]).all()


def test_a_late_onset_still_gives_the_true_past():
    assert (shown(kind="delay", dose=2, at=4)[:, :, 0] == [1, 2, 3, 4, 3, 6]).all()


def test_bias_and_noise_are_in_each_numbers_own_spread():
    spread = TRUE.std(axis=0)
    assert np.allclose(shown(kind="bias", dose=-0.5) - TRUE, -0.5 * spread, atol=1e-4)
    noise = (shown(kind="noise", dose=2) - TRUE).reshape(-1, 2)
    assert noise.std(axis=0) == pytest.approx(2 * spread, rel=0.1)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.15


def test_a_dropped_sensor_reads_zero_at_that_share_of_the_steps():
    seen = shown(kind="dropout", dose=0.3)
    dropped = (seen == 0).all(axis=2)
    assert dropped.mean() == pytest.approx(0.3, abs=0.07)
    assert (seen == TRUE)[~dropped].all()


@pytest.mark.parametrize(("kind", "dose"), [("delay", 0.5), ("dropout", 30), ("noise", -1)])
def test_a_dose_that_makes_no_sense_is_refused(kind, dose):
    with pytest.raises(SettingError, match="dose"):
        shown(kind=kind, dose=dose)
