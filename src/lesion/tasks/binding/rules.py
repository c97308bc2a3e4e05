"""The binding task's rules, for a batch of episodes."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from lesion import chance
from lesion.study.fields import ONE_OR_MORE, Count, KeyMistake
from lesion.tasks.base import NO_ANSWER, Batch, BatchedTask, Cue, Frame, Outcome

FLAGS = ("filler", "query", "answer now")
BLANK = -1


class Binding(BatchedTask):
    """A fixed-length sequence holds key–value pairs among fillers, and one query.

    Steps: an opening token, `slots` tokens of which `pairs` are pairs, and a closing token. The
    query is the opening token (prospective) or the closing one (retrospective).
    Observation: the token's key and value, one-hot, and three flags.
    Actions: a value. Until the closing token the mask leaves only the first.
    Reward and ending: at the closing token, 1 for the queried key's value, else 0.

    It gives no cue: which value matters depends on the query, so no state need hold one.
    """

    pairs: Annotated[list[Count], Field(min_length=1), ONE_OR_MORE] = Field(default=[8])
    """The load; of a list, each seed draws one."""
    slots: Count = 16
    query: Literal["after", "before"] = "after"
    keys: Count = 64
    values: Annotated[Count, Field(ge=2)] = 8

    @model_validator(mode="after")
    def _pairs_fit(self) -> Self:
        for name in ("slots", "keys"):
            if max(self.pairs) > getattr(self, name):
                cause = (
                    f"{max(self.pairs)} pairs need as many {name}; there are {getattr(self, name)}."
                )
                raise KeyMistake(("pairs",), cause)
        return self

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(0, 1, (self.keys + self.values + len(FLAGS),), np.float32)

    @property
    def action_count(self) -> int:
        return self.values

    @property
    def cue_distance(self) -> int:
        return self.slots + (self.query == "before")

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Sequences":
        return Sequences(self, seeds)


class Sequences(Batch):
    def __init__(self, task: Binding, seeds: np.ndarray) -> None:
        self.cues = [None] * len(seeds)
        self._task, self._rows, self.time = task, np.arange(len(seeds)), 0
        loads = np.array(task.pairs)[chance.integers(len(task.pairs), "load", seeds)]
        # The slots of rank below the load hold pairs, and that of rank 0 is the one asked for.
        ranks = _permutations("slots", seeds, task.slots)
        paired, asked = ranks < loads[:, None], ranks.argmin(axis=1)
        keys = np.take_along_axis(_permutations("keys", seeds, task.keys), ranks % task.keys, 1)
        values = chance.integers(task.values, "values", seeds[:, None], np.arange(task.slots))
        self.answers = values[self._rows, asked]
        self.keys, self.values = (
            np.pad(np.where(paired, part, BLANK), [(0, 0), (1, 1)], constant_values=BLANK)
            for part in (keys, values)
        )
        self.keys[:, -1 if task.query == "after" else 0] = keys[self._rows, asked]

    def observe(self) -> Frame:
        task, count = self._task, len(self._rows)
        last = self.time == task.slots + 1
        key, value = self.keys[:, self.time, None], self.values[:, self.time, None]
        flags = [key == BLANK, (key != BLANK) & (value == BLANK), np.full((count, 1), last)]
        parts = [key == np.arange(task.keys), value == np.arange(task.values), *flags]
        mask = np.tile(last | (np.arange(task.values) == 0), (count, 1))
        answer = self.answers if last else np.full(count, NO_ANSWER)
        observation = np.concatenate(parts, axis=1, dtype=np.float32)
        return Frame(observation, mask, decision=np.full(count, last), answer=answer)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        ended = active & (self.time == self._task.slots + 1)
        self.time = min(self.time + 1, self._task.slots + 1)
        success = ended & (actions == self.answers)
        return Outcome(success.astype(float), ended, np.zeros_like(ended), success)


def _permutations(name: str, seeds: np.ndarray, size: int) -> np.ndarray:
    return chance.bits(name, seeds[:, None], np.arange(size)).argsort(axis=1)
