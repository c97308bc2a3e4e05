"""Fits a stand-in to an agent by DAgger (Ross, Gordon and Bagnell, 2011).

The agent plays the first round of train episodes. In each later round the stand-in plays, and the
agent says what it would have done, so the stand-in learns to recover from its own mistakes.
"""

from dataclasses import replace
from itertools import cycle, islice
from math import inf

import numpy as np

from lesion.agents.base import AgentWrapper, Output, State
from lesion.agents.hooks import NO_HOOKS, TRANSITION, Hook, StepHooks
from lesion.agents.stand_in import FrameWindow, StandInAgent, Weights
from lesion.errors import Unavailable
from lesion.experiments.witnesses.search import Attempt, Search
from lesion.rollout.runner import Runner, Schedule, Transition
from lesion.tasks.spaces import Observation

_MOST_INPUTS = 8192
_MOST_NUMBERS = 40_000_000  # of all inputs that are kept
_ROUNDS = 8
# Rounds in a row that may bring no gain. A robot's stand-in may fall for several, and then walk.
_PATIENCE, _PATIENCE_IN_A_BOX = 2, 4
_LEAST_GAIN = 0.1
_UPDATES = 150  # in the first round, and so many more in each later one


def fit_stand_in(
    search: Search, seeds: range, frames: int, to_beat: float = inf
) -> tuple[Weights, Attempt]:
    """Returns the weights of the round that did best in validation, and how they did. `seeds` are
    the train seeds, and `frames` the past steps that the stand-in sees. A round brings no gain
    unless its loss is clearly below that of all earlier ones, and below `to_beat`."""
    from lesion.training.distillation import Student

    task, window = search.task, FrameWindow(search.task, frames)
    if not 0 < window.size <= _MOST_INPUTS:
        raise Unavailable(
            f"a stand-in takes 1 to {_MOST_INPUTS:,} numbers, and the observation has "
            f"{window.size:,}."
        )
    teacher, unplayed = _Teacher(search.runner, window), cycle(seeds)
    episodes = max(2, len(search.lengths) // 2)
    patience = _PATIENCE if task.actions.counts else _PATIENCE_IN_A_BOX
    student, stale = None, 0
    rounds: list[tuple[Weights, Attempt]] = []
    while len(rounds) < _ROUNDS and stale < patience:
        inputs, actions = teacher.label(Schedule.for_testing(task, islice(unplayed, episodes)))
        student = student or Student(inputs, actions, task.actions.counts)
        student.fit(inputs, actions, _UPDATES * (len(rounds) + 1))
        teacher.pupil = StandInAgent(task, student.weights())
        attempt = search.attempt(agent=teacher.pupil)
        rounds.append((teacher.pupil.weights, attempt))
        # The first to pass with a loss has often only just done so, and the next is safer.
        if attempt.passed and (attempt.loss <= 0 or any(a.passed for _, a in rounds[:-1])):
            return rounds[-1]
        stale = 0 if attempt.passed or attempt.loss < (1 - _LEAST_GAIN) * to_beat else stale + 1
        to_beat = min(to_beat, attempt.loss)
    return min(rounds, key=lambda fitted: (not fitted[1].passed, fitted[1].loss))


class _Teacher(AgentWrapper):
    """Lets its `pupil` act, if it has one, and notes at each step what the agent would do. Its
    state is the agent's, and then the pupil's past frames."""

    def __init__(self, runner: Runner, window: FrameWindow) -> None:
        super().__init__(runner.agent)
        self._runner, self._window = runner, window
        self.pupil: StandInAgent | None = None
        self._inputs: list[np.ndarray] = []
        self._actions: list[np.ndarray] = []

    def label(self, schedule: Schedule) -> tuple[np.ndarray, np.ndarray]:
        """Plays these episodes. Returns the inputs [row, input] and the agent's actions [row, …]
        of all that it has played so far, or of the latest that fit into memory."""
        self._seeds = schedule.seeds
        replace(self._runner, agent=self).play(schedule, [Hook.always(TRANSITION, self._note)])
        latest = slice(-_MOST_NUMBERS // self._window.size, None)
        self._inputs = [np.concatenate(self._inputs)[latest]]
        self._actions = [np.concatenate(self._actions)[latest]]
        return self._inputs[0], self._actions[0]

    def initial_state(self, batch: int) -> State:
        return self.agent.initial_state(batch), self._window.initial(batch)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        self._seen, past = self._window.step(observation, state[1])
        self._advice = output = self.agent.step(
            *self.agent.recall(observation, state[0]), mask, NO_HOOKS
        )
        if self.pupil:
            output = self.pupil.step(observation, state[1], mask, NO_HOOKS)
        return replace(output, state=(self._advice.state, past))

    def remember(self, state: State, actions: np.ndarray) -> State:
        return self.agent.remember(state[0], actions), state[1]

    def _note(self, transition: Transition, episodes: np.ndarray, step: int) -> None:
        context, space = transition.context, self._runner.task.actions
        # A forced move teaches nothing. The first step is kept, so that there is always a row.
        rows = context.active & (space.leaves_choice(context.legal) | (step == 0))
        actions = self._runner.select_actions(context, self._advice, self._seeds[episodes], rows)
        self._inputs.append(self._seen[rows])
        self._actions.append(space.clipped(actions[rows]))
