"""Tasks that are lists of steps, and agents that are one rule."""

import gymnasium
import numpy as np
from gymnasium import spaces

import lesion


class Scripted(gymnasium.Env):
    """`plan(rng, cue)` gives an episode as a list of steps: what is seen, the action that pays, and
    how much. An episode succeeds if its last action pays."""

    def __init__(self, plan, actions=2, labelled=False):
        self.plan, self.labelled = plan, labelled
        width = len(plan(np.random.default_rng(0), 0)[0][0])
        self.observation_space = spaces.Box(-99, 99, (width,))
        self.action_space = spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = (options or {}).get("cue", int(self.np_random.integers(2)))
        self.steps, self.time = self.plan(self.np_random, self.cue), 0
        return self._shown()

    def step(self, action):
        _, best, pay = self.steps[self.time]
        over = self.time == len(self.steps) - 1
        self.time += not over
        seen, info = self._shown()
        return seen, pay * (action == best), over, False, info

    def _shown(self):
        labels = {"cue": self.cue, "cue_visible": self.time == 0} if self.labelled else {}
        return np.float32(self.steps[self.time][0]), labels


class Rule:
    def __init__(self, rule, size=1):
        self.rule, self.size = rule, size

    def initial_state(self, batch):
        return np.zeros((batch, self.size)) if self.size else None

    def step(self, seen, state, mask):
        action, state = self.rule(seen, state)
        return action.astype(int), state


def examine(plan, agent, episodes=100, actions=2, labelled=False, **study):
    study = {"conditions": {}, "analyses": {}} | study
    study = {key: value for key, value in study.items() if value is not None}
    return lesion.examine(
        lambda: Scripted(plan, actions, labelled), agent, episodes=episodes, **study
    )


def verdict(found, question):
    return found["verdicts"].set_index("question").loc[question, "verdict"]


def page_one(found):
    return " ".join(found.scorecard["answer"])


def sign(rng):
    return int(rng.choice([-1, 1]))


def keeps_first_sign(seen, state):
    kept = np.where(state != 0, state, np.sign(seen[:, :1]))
    return kept[:, 0] > 0, kept


def in_view(rng, cue):
    side = sign(rng)
    return [([side], side > 0, 1)] * 8


def delayed(lag):
    def plan(rng, cue):
        side = sign(rng)
        return (
            [([0], 0, 0)] * 5 + [([side], 0, 0)] + [([0], 0, 0)] * (lag - 1) + [([0], side > 0, 1)]
        )

    return plan
