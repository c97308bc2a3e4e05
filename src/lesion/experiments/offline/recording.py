"""What an agent saw and did in some episodes, kept so that it can be run again with no task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from lesion import chance
from lesion.agents.base import Output, State
from lesion.agents.hooks import TRANSITION, Hook, StepContext
from lesion.errors import Unavailable
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.store import StepStore
from lesion.rollout.runner import Runner, Transition
from lesion.rollout.trace import Trace
from lesion.tasks.spaces import Observation, edited, values_of

_GROUP = 4  # episodes that are sampled at the same steps, so that each sample has a donor


class Steps(NamedTuple):
    """Places in a recording, each array [row]."""

    episodes: np.ndarray
    steps: np.ndarray

    def take(self, rows: np.ndarray) -> "Steps":
        return Steps(self.episodes[rows], self.steps[rows])


class Recorded:
    """Its `hooks` keep every observation and action of the first `count` episodes of a play, and
    the value of `site` at the `sampled` steps: the first, and one in each `stride`."""

    trace: Trace
    """Set by `of`."""

    def __init__(self, runner: Runner, count: int, site: str | None, stride: int = 1) -> None:
        self.runner, self.count, self.stride = runner, count, stride
        self.site, self.lengths = StepStore(count), np.zeros(count, np.int64)
        self.arrays: dict[str, StepStore] = {}
        """Those of the observation, as `parts_of` names them."""
        self._tapes: dict[str, StepStore] = {}
        self.state_like: State = None
        """A state that it returned; the initial one may be of other types."""
        self.hooks = [Hook.always(TRANSITION, self._keep)]
        self.hooks += [Hook(site, self.is_sampled, self.site.keep)] if site else []
        self._site = site

    @classmethod
    def of(
        cls, split: EpisodeSet, site: str | None, stride: int, readers: Sequence[Hook] = ()
    ) -> Self:
        """Plays the split."""
        recorded = cls(split.runner, len(split.schedule), site, stride)
        recorded.trace = split.runner.play(split.schedule, [*recorded.hooks, *readers])
        return recorded

    def is_sampled(self, context: StepContext) -> np.ndarray:
        """A hook's `when`."""
        return self._sampled(context.episodes, context.step) & (context.episodes < self.count)

    @cached_property
    def played(self) -> np.ndarray:
        """[episode, step]"""
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    @cached_property
    def sampled(self) -> Steps:
        """In the order of their episodes, and then of their steps."""
        every = Steps(*np.nonzero(self.played))
        found = every.take(self.site.has(*every) if self._site else self._sampled(*every))
        if not len(found.steps):
            raise Unavailable(f"the agent does not call {self._site}.", "no-site")
        return found

    def observation(self, at: Steps) -> Observation:
        values = {name: tape.read(*at) for name, tape in self.arrays.items()}
        return edited(self._like, {name: lambda _, x=x: x for name, x in values.items()})

    def read(self, name: str, at: Steps) -> np.ndarray | None:
        """The `mask`, `restarts`, `logits`, the agent's own `action` or the one `taken`, if any."""
        tape = self._tapes.get(name)
        if tape is None or name != "mask":
            return None if tape is None else tape.read(*at)
        return tape.replace(np.ones((len(at.steps), self.runner.task.action_count), bool), *at)

    def output(self, at: Steps) -> Output:
        return Output(None, self.read("logits", at), self.read("action", at))

    def _sampled(self, episodes: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        if self.stride == 1:
            return np.ones(len(episodes), bool)
        drawn = chance.integers(self.stride, "sampled", episodes // _GROUP, steps // self.stride)
        return (drawn == steps % self.stride) | (steps == 0)

    def _keep(self, transition: Transition, episodes: np.ndarray, step: int) -> None:
        context, output = transition[:2]
        if not (rows := context.active & (episodes < self.count)).any():
            return
        frame, own = context.frame, episodes[rows]
        self._like, self.state_like, self.lengths[own] = frame.observation, output.state, step + 1
        given = {"mask": frame.mask, "logits": output.logits, "action": output.action}
        given["restarts"] = frame.restarts
        seen = values_of(self.runner.task.observation_space, frame.observation)
        for tapes, found in (self.arrays, seen), (self._tapes, given | {"taken": transition[2]}):
            for name, values in found.items():
                if values is not None:
                    if name not in tapes:
                        tapes[name] = StepStore(self.count)
                    tapes[name].keep(np.asarray(values)[rows], own, step)


def first_episodes(split: EpisodeSet, count: int) -> EpisodeSet:
    """The split, cut to so many episodes."""
    if count >= len(split.schedule):
        return split
    return replace(split, schedule=split.schedule.take(np.arange(count)), played=None, known=None)


def stride_for(split: EpisodeSet, control: Trace, rows: float) -> int:
    """The one that samples about so many `rows` of the split, if it plays as `control` did."""
    return max(1, ceil(len(split.schedule) * control.length.mean() / rows))


def donor_rows(at: Steps) -> tuple[np.ndarray, np.ndarray]:
    """For each row one of another episode, and whether that is of the same step, as it is wherever
    it can be. A row that has none is its own."""
    count = len(at.steps)
    order = np.lexsort((chance.bits("donor", *at), at.steps))
    first, ends = (
        at.steps[order].searchsorted(at.steps[order], side) for side in ("left", "right")
    )
    donors = np.empty(count, np.int64)
    donors[order] = order[first + (np.arange(count) - first + 1) % (ends - first)]
    aligned = donors != np.arange(count)
    for episode in np.unique(at.episodes[~aligned]):
        alone = np.flatnonzero(~aligned & (at.episodes == episode))
        if len(others := np.flatnonzero(at.episodes != episode)):
            donors[alone] = others[chance.integers(len(others), "donor", *at.take(alone))]
    return donors, aligned
