"""What lesion needs of a batched simulator: one object that steps many episodes at once."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from lesion.tasks.base import Cue, Info
from lesion.tasks.spaces import Observation


class Infos(Sequence[Info]):
    """The `info` of each of the first `count` slots, from one dict of `columns` [slot, …].

    As in Gymnasium, a column may be such a dict itself, and the column `_key` marks the slots that
    have `key`. The dicts are only built if they are read.
    """

    def __init__(self, columns: Mapping[str, Any], count: int) -> None:
        self.columns, self._count = columns, count
        self.keys = [key for key in columns if not str(key).startswith("_")]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, slot: Any) -> Any:
        return self._by_slot[slot]

    def __iter__(self) -> Any:
        return iter(self._by_slot)

    @cached_property
    def _by_slot(self) -> list[Info]:
        infos: list[Info] = [{} for _ in range(self._count)]
        for key in self.keys:
            column = self.columns[key]
            if isinstance(column, Mapping):
                column = Infos(column, self._count)
            elif not isinstance(column, list | tuple) and not np.ndim(column):  # one for all
                column = [column] * self._count
            present = self.columns.get(f"_{key}", [True] * self._count)
            for info, value, has in zip(infos, column, present, strict=False):
                if has:
                    info[key] = value
        return infos


class Step(NamedTuple):
    """A step of some slots. Where an episode ends, the observation and `info` are its own last
    ones, and not those of the next episode."""

    observation: Observation
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    infos: Sequence[Info]
    keys: Collection[str]
    """All the keys in `infos`."""


class Simulator(ABC):
    """Plays one episode in each slot. What a slot does after that episode counts for nothing, so
    short episodes get no extra weight. The spaces are those of a single episode."""

    env: Any
    """The user's object."""
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    slots: int | None = None
    """How many episodes it can hold, if there is a limit."""
    slots_may_interact = False
    """Whether an episode may depend on its slot, and on the rest of its batch."""
    seeds_each_slot = True
    max_episode_steps: int | None = None

    @abstractmethod
    def reset(
        self, seeds: np.ndarray, cues: Sequence[Cue]
    ) -> tuple[Observation, Sequence[Info], Collection[str]]:
        """Begins an episode for each seed. Returns the observations, the infos and their keys."""

    @abstractmethod
    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        """Takes the environment's own `actions` [episode, …]. Only the `active` ones matter."""

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    def close(self) -> None:  # noqa: B027
        """Frees what it holds."""


def ends_unseen(labels: Collection[str], scores: Collection[str]) -> str | None:
    """The message for labels that give one of the `scores`, in a simulator that has begun the next
    episode by the time they are called. They would score that one."""
    for name in sorted(set(labels) & set(scores)):
        return (
            f"the labels cannot give {name}, as the environment resets before they see an "
            f"episode's last state. Let its step() put {name} into info."
        )
    return None
