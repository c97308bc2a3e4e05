"""A stand-in: a small feed-forward network that imitates an agent, played in NumPy."""

import numpy as np

from lesion.agents.base import Agent, Output, State
from lesion.agents.hooks import StepHooks
from lesion.tasks.base import Task
from lesion.tasks.parts import newest_columns
from lesion.tasks.spaces import Observation

Weights = dict[str, np.ndarray]
"""`centre` and `scale` [input], and for each layer i from 0 `weight.i` [out, in] and `bias.i`."""
LAYERS = 3


class FrameWindow:
    """Makes a stand-in's inputs: the present observation as numbers, after the last `frames` before
    it. Of a frame stack only the newest frame counts."""

    def __init__(self, task: Task, frames: int) -> None:
        self._task, self.frames = task, frames
        self.columns = newest_columns(task)
        self.size = (frames + 1) * len(self.columns)

    def initial(self, batch: int) -> np.ndarray:
        """The past frames [batch, number] before the first step."""
        return np.zeros((batch, self.size - len(self.columns)), np.float32)

    def step(self, observation: Observation, past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the inputs [batch, size], and the past frames for the next step."""
        inputs = np.hstack([past, self._task.numbers(observation)[:, self.columns]])
        return inputs, inputs[:, len(self.columns) :]


class StandInAgent(Agent):
    """Gives logits, or for a Box the action itself. Its state is the past frames, if it has any."""

    has_critic = False

    def __init__(self, task: Task, weights: Weights) -> None:
        self.weights, self._actions = weights, task.actions
        self.window = FrameWindow(task, len(weights["centre"]) // len(newest_columns(task)) - 1)

    def initial_state(self, batch: int) -> State:
        return self.window.initial(batch)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        inputs, state = self.window.step(observation, state)
        values = (inputs - self.weights["centre"]) / self.weights["scale"]
        for layer in range(LAYERS):
            if layer:
                values = np.where(values > 0, values, np.expm1(np.minimum(values, 0)))  # ELU
            values = values @ self.weights[f"weight.{layer}"].T + self.weights[f"bias.{layer}"]
        if self._actions.counts:
            return Output(state, logits=values)
        return Output(state, action=values.astype(self._actions.space.dtype))
