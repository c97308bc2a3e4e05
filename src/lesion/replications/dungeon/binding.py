"""The binding task: recall the value that came with a key."""

from collections.abc import Sequence
from math import ceil
from typing import Annotated, Literal, Self

import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw
from pydantic import Field, model_validator

import lesion
from lesion import NO_ANSWER, Count, Counts, Cue, Frame, KeyMistake, Outcome, chance

FLAGS = ("query", "answer now")
BLANK = -1
_COLUMNS, _CELL_WIDTH, _CELL_HEIGHT = 6, 104, 56


class Binding(lesion.BatchedTask):
    """A fixed-length sequence holds key–value pairs among fillers, and one query.

    Steps: an opening token, `slots` tokens of which `pairs` are pairs, and a closing token. The
    query is the opening token (prospective) or the closing one (retrospective).
    Observation: the token's key and value, one-hot, and two flags. A filler is blank.
    Actions: a value. Until the closing token the mask leaves only the first.
    Reward and ending: at the closing token, 1 for the queried key's value, else 0.

    It gives no cue: which value matters depends on the query, so no state need hold one.
    """

    pairs: Counts = [8]
    """The number of pairs; of a list, each seed draws one."""
    slots: Counts = [16]
    """Of a list, each seed draws one, and holds at most that many pairs."""
    query: Literal["after", "before"] = "after"
    keys: Count = 64
    values: Annotated[Count, Field(ge=2)] = 8

    @model_validator(mode="after")
    def _pairs_fit(self) -> Self:
        for name, count in (("slots", max(self.slots)), ("keys", self.keys)):
            if max(self.pairs) > count:
                cause = f"{max(self.pairs)} pairs need as many {name}; there are {count}."
                raise KeyMistake(("pairs",), cause)
        return self

    @property
    def in_standard_units(self) -> bool:
        return True

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(0, 1, (self.keys + self.values + len(FLAGS),), np.float32)

    @property
    def action_count(self) -> int:
        return self.values

    @property
    def cue_distance(self) -> int:
        return max(self.slots) + 1 if self.query == "before" else max(self.slots)

    def trivial_success(self, seeds: np.ndarray) -> float:
        """Returns the success of naming the commonest value, which takes no binding."""
        values = Sequences(self, seeds).values
        counts = (values[:, :, None] == np.arange(self.values)).sum(axis=1)
        return float((counts.max(axis=1) / counts.sum(axis=1)).mean())

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Sequences":
        return Sequences(self, seeds)


class Sequences(lesion.Batch):
    """Episodes of `Binding`, whose tokens are `keys` and `values` [episode, step]."""

    def __init__(self, task: Binding, seeds: np.ndarray) -> None:
        """Draws each episode's length, its pairs and their slots, and its query."""
        self.cues = [None] * len(seeds)
        self._task, self._rows = task, np.arange(len(seeds))
        self.time = np.zeros(len(seeds), np.int64)
        pair_counts = chance.choice(task.pairs, "load", seeds)
        slots = chance.choice(task.slots, "length", seeds)
        self.last = slots + 1
        # The slots of rank below the pair count hold pairs, and that of rank 0 is asked for.
        places = np.arange(max(task.slots))
        inside = places < slots[:, None]
        ranks = _ranks(np.where(inside, chance.uniform("slots", seeds[:, None], places), 1))
        paired = inside & (ranks < pair_counts[:, None])
        asked = ranks.argmin(axis=1)
        shuffled = _ranks(chance.bits("keys", seeds[:, None], np.arange(task.keys)))
        keys = np.take_along_axis(shuffled, ranks % task.keys, 1)
        values = chance.integers(task.values, "values", seeds[:, None], places)
        self.answers = values[self._rows, asked]
        self.keys, self.values = (
            np.pad(np.where(paired, part, BLANK), [(0, 0), (1, 1)], constant_values=BLANK)
            for part in (keys, values)
        )
        query_step = self.last if task.query == "after" else 0
        self.keys[self._rows, query_step] = keys[self._rows, asked]

    def observe(self) -> Frame:
        task, last = self._task, self.time == self.last
        key, value = (part[self._rows, self.time, None] for part in (self.keys, self.values))
        flags = [(key != BLANK) & (value == BLANK), last[:, None]]
        parts = [key == np.arange(task.keys), value == np.arange(task.values), *flags]
        observation = np.concatenate(parts, axis=1, dtype=np.float32)
        mask = last[:, None] | (np.arange(task.values) == 0)
        return Frame(
            observation, mask, decision=last, answer=np.where(last, self.answers, NO_ANSWER)
        )

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        ended = active & (self.time == self.last)
        self.time = self.time + (active & ~ended)
        success = ended & (actions == self.answers)
        return Outcome(success.astype(float), ended, np.zeros_like(ended), success)


def _ranks(draws: np.ndarray) -> np.ndarray:
    """Returns each draw's place, from 0, when its row is sorted."""
    return draws.argsort(axis=1).argsort(axis=1)


class BindingEnv(lesion.SingleEnv[Sequences]):
    """The Gymnasium form of `lesion/Binding-v0`."""

    rules = Binding

    def text(self) -> str:
        return f"step {self.batch.time[0]}: {self._token(self.batch.time[0])}"

    def picture(self) -> np.ndarray:
        """Draws the tokens so far, with the current one lit."""
        count = self.batch.last[0] + 1
        size = (_COLUMNS * _CELL_WIDTH, ceil(count / _COLUMNS) * _CELL_HEIGHT)
        image = Image.new("RGB", size, "white")
        draw = ImageDraw.Draw(image)
        for step in range(count):
            x, y = step % _COLUMNS * _CELL_WIDTH, step // _COLUMNS * _CELL_HEIGHT
            colour = "#f7e7a8" if step == self.batch.time[0] else "#e6e8eb"
            draw.rectangle((x + 2, y + 2, x + _CELL_WIDTH - 3, y + _CELL_HEIGHT - 3), colour)
            if step <= self.batch.time[0]:
                centre = (x + _CELL_WIDTH / 2, y + _CELL_HEIGHT / 2)
                draw.text(centre, self._token(step), "#22252a", anchor="mm", font_size=28)
        return np.array(image)

    def _token(self, step: int) -> str:
        key, value = self.batch.keys[0, step], self.batch.values[0, step]
        if key == BLANK:
            return "-"
        return f"k{key}=?" if value == BLANK else f"k{key}={value}"
