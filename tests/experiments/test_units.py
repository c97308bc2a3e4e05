"""`top-k` and `difference` on an ordinary task, with agents whose state is planted."""

import builders
import numpy as np
import pytest

from lesion import Measure
from lesion.agents.base import Agent, Output
from lesion.experiments.analysis import ANALYSES


class Planted(Agent):
    """Of its 23 units, the last three hold the cue one-hot, and the others follow the noise."""

    def initial_state(self, batch):
        return np.zeros((batch, 23))

    def step(self, observation, state, mask, hooks):
        cue = np.maximum(state[:, -3:], observation[:, :3])
        noise = np.sin(observation[:, [3]] * np.arange(1, 21))
        return Output(np.hstack([noise, cue]), action=cue.argmax(axis=1) * mask.all(axis=1))


def measure(name, **options):
    lab = builders.lab(lambda task: Planted(), "hallway:Hallway", 300, cues=3)
    found = ANALYSES.find(name)(sites="state", **options).measure(lab)
    return {(m.metric, *m.level.values()): m.value for m in found if isinstance(m, Measure)}


@pytest.mark.parametrize("target", ["cue", "action"])
def test_the_top_units_are_the_planted_ones_for_three_classes(target):
    found = measure("top-k", target=target, at="decision", k=[1, 3])
    assert found["accuracy", "state", 1] == pytest.approx(2 / 3)  # one unit tells one cue apart
    assert found["accuracy", "state", 3] == 1
    assert found["shuffled", "state", 3] == pytest.approx(1 / 3, abs=0.1)


def test_twins_differ_by_the_cue_alone_and_only_once_it_has_shown():
    found = measure("difference", donor="twin", at=[0, 2])
    assert found["difference", "state", 0] == 0
    assert found["difference", "state", 2] == pytest.approx((2 / 23) ** 0.5)
    assert measure("difference", at=2)["difference", "state", 2] > 0.5


@pytest.mark.slow
def test_both_reach_the_pdf_on_a_task_with_no_labels(here):
    folder = builders.run_steps(
        """
        task: {id: CartPole-v1}
        splits: {train: [0, 100], validation: [100, 140], test: [200, 240]}
        seeds: 1
        training: {steps: 100, episodes: 4, checkpoints: 1}
        evaluation: {actions: sampled}
        agents: {it: {memory: gru, width: 8}}
        conditions: {}
        analyses:
          top: {do: top-k, target: return, sites: [state, features], k: [1, 100]}
          apart: {do: difference, sites: [state, features]}
        """,
        until="pdf",
    )
    metrics = set(builders.read(folder, "analyses").query("runs > 0")["metric"])
    assert metrics == {"r2", "r2_shuffled", "r2_untrained", "units", "difference"}
    assert "error, k = 1" in builders.pdf_text() and "moment of the episode" in builders.pdf_text()
