"""`do: window`: lets the agent know only the last few steps of its past.

A wipe also puts the agent in a state that it never met in mid-episode, which can break one that
needs no past at all. Here the agent builds its own state, so only the lack of the past can harm it.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from lesion.agents.base import STATE, Demand, State, flatten_state, unflatten_state
from lesion.agents.hooks import TRANSITION, Hook, StepContext
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.timing import Timing
from lesion.rollout.runner import Runner, Transition
from lesion.study.fields import Index
from lesion.tasks.parts import Masks
from lesion.tasks.spaces import edited, values_of

LONGEST_WINDOW = 1024


class Window(Intervention):
    """Replaces the state with the one that the agent reaches, from its initial state, over the last
    `k` steps. That takes `k` + `settle` further steps of the agent for each step of the episode."""

    k: Annotated[Index, Field(le=LONGEST_WINDOW)]
    """How many past steps it is shown. With 0 it has only the present."""
    settle: Annotated[Index, Field(le=64)] = 4
    """How many more times it is shown the oldest step of a full window, to let it settle."""
    site: Literal["state"] = "state"

    default_timing = Timing(during="all")
    methods_phrase = "rebuilding the state from only the last few steps"
    plain_label = "only a window of its past"

    def edit(self, trial: Trial) -> "RecentPast":
        return RecentPast(trial.lab.test.runner, self.k, self.settle)

    def hooks(self, trial: Trial) -> list[Hook]:
        return self.edit(trial).hooks(trial.timing.firing(trial.first))


class RecentPast:
    """Follows one play, keeps its last `k` steps, and runs the agent over them again.

    `fresh` [unit] is the state to start from, if not the initial one. With `kept`, only what those
    masks mark has a past: the rest of each observation in the window is as it is at present.
    """

    def __init__(
        self,
        runner: Runner,
        k: int,
        settle: int,
        fresh: np.ndarray | None = None,
        kept: Masks | None = None,
    ) -> None:
        self._runner, self._k, self._settle = runner, k, settle
        self._fresh, self._kept = fresh, kept
        self._steps: deque[tuple[StepContext, np.ndarray]] = deque(maxlen=k)

    def hooks(self, fires: Callable[[StepContext], np.ndarray]) -> list[Hook]:
        """Returns the hooks that replace the state in the rows which `fires` marks."""

        def when(context: StepContext) -> np.ndarray:
            if context.step == 0:
                self._begin_batch(len(context.episodes))
            self._present = context
            return fires(context)

        return [Hook(STATE, when, self), Hook.always(TRANSITION, self._end_step)]

    def __call__(self, values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        """As a hook's function, returns the state [row, unit] after the window."""
        is_full = len(self._steps) == self._k  # or else it begins where the episode did
        if not is_full and self._kept is None:
            return values
        agent, rows = self._runner.agent, np.isin(self._present.episodes, episodes)
        steps = [(self._as_remembered(context), actions) for context, actions in self._steps]
        oldest = steps[0][0] if steps else self._present
        state = unflatten_state(self._start.copy(), self._initial)
        with agent.aside():
            for _ in range(self._settle if is_full else 0):
                state = self._advanced(state, oldest)
            for context, actions in steps:
                state = agent.remember(self._advanced(state, context), actions)
        return flatten_state(state, len(rows))[rows]

    def _begin_batch(self, size: int) -> None:
        self._steps.clear()
        with self._runner.agent.aside():
            self._initial = self._runner.agent.initial_state(size)
        self._start = flatten_state(self._initial, size)
        if self._fresh is not None:
            self._start[:] = self._fresh

    def _end_step(self, transition: Transition, episodes: np.ndarray, step: int) -> None:
        self._steps.append((transition.context, transition.actions))

    def _as_remembered(self, past: StepContext) -> StepContext:
        """Returns that step, with the present value in all of its observation that is not kept."""
        if self._kept is None:
            return past
        space = self._runner.task.observation_space
        present = values_of(space, self._present.frame.observation)
        edits = {name: partial(_mixed, kept, present[name]) for name, kept in self._kept.items()}
        observation = edited(past.frame.observation, edits)
        return replace(past, frame=replace(past.frame, observation=observation))

    def _advanced(self, state: State, context: StepContext) -> State:
        """Returns the state after the agent has seen that step."""
        active = self._present.active
        only_state = Demand(live=active, needed=np.zeros_like(active))
        return self._runner.step_agent(context, state, [], only_state).state


def _mixed(kept: np.ndarray, present: np.ndarray, past: np.ndarray) -> np.ndarray:
    return np.where(kept, past, present)
