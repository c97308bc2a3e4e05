"""Records what an agent saw and did, and a site's values, for the offline measures to read."""

from collections import defaultdict
from functools import cached_property, partial
from math import ceil
from typing import NamedTuple

import numpy as np

from lesion import chance
from lesion.agents.base import Output, State
from lesion.agents.hooks import TRANSITION, Hook, StepContext
from lesion.errors import Unavailable
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.offline.variables import VariableLog
from lesion.methods.donors import step_donors
from lesion.rollout.runner import Runner, Transition
from lesion.rollout.store import StepStore
from lesion.rollout.trace import ForcedActions, Trace
from lesion.tasks.base import Frame
from lesion.tasks.spaces import Observation, values_of, with_arrays

_GROUP_SIZE = 4  # episodes that are sampled at the same steps, so that each sample has a donor


class Steps(NamedTuple):
    """Some steps of a recording: row i is step `steps[i]` of episode `episodes[i]`."""

    episodes: np.ndarray
    steps: np.ndarray

    def take(self, rows: np.ndarray) -> "Steps":
        return Steps(self.episodes[rows], self.steps[rows])


class Recording:
    """Plays a set of episodes, and keeps what was seen, done and held in them.

    Observations, the agent's outputs and the actions are kept at every step. The value of `site`,
    and the task's variables if `with_variables`, are kept at the `sampled` steps: the first, and a
    random one in every `stride`. With `forced` actions, the agent is made to take those.
    """

    def __init__(
        self,
        split: EpisodeSet,
        site: str | None,
        stride: int = 1,
        with_variables: bool = False,
        forced: ForcedActions | None = None,
    ) -> None:
        self.runner, self.schedule = split.runner, split.schedule
        self.site, self.stride = site, stride
        new_store = partial(StepStore, len(split.schedule))
        self.held = new_store()
        """The value of the site at the sampled steps."""
        self.seen: dict[str, StepStore] = defaultdict(new_store)
        """The arrays of the observation, under the names that `parts_of` gives them."""
        self._others: dict[str, StepStore] = defaultdict(new_store)
        self.example_state: State = None
        """A state that the agent returned. The initial one may be of other types."""

        hooks = [Hook.always(TRANSITION, self._keep)]
        if site:
            hooks.append(Hook(site, self._when_sampled, self.held.keep))
        if with_variables:
            self.variables = VariableLog(split, self._when_sampled)
            hooks.append(self.variables.hook)
        self.trace = self.runner.play(self.schedule, hooks, forced, replayable=True)
        self.lengths = self.trace.length
        """Each episode's number of steps [episode]."""

    @cached_property
    def played(self) -> np.ndarray:
        """Marks the steps that were played [episode, step]."""
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    @cached_property
    def every_step(self) -> Steps:
        """All steps that were played, in the order of their episodes and then of their steps."""
        return Steps(*np.nonzero(self.played))

    @cached_property
    def sampled(self) -> Steps:
        """The steps at which the site was kept, in the same order."""
        was_sampled = self.held.has if self.site else self._is_sampled
        sampled = self.every_step.take(was_sampled(*self.every_step))
        if not len(sampled.steps):
            raise Unavailable(f"the agent does not call {self.site}.", "no-site")
        return sampled

    @cached_property
    def donors(self) -> tuple[np.ndarray, np.ndarray]:
        """For each sampled step, its donor's row among them, and whether that is the same step."""
        return step_donors(*self.sampled)

    @cached_property
    def activations(self) -> np.ndarray:
        """The site at the sampled steps, as finite numbers [row, unit]."""
        return finite_rows(self.held.read(*self.sampled))

    def activations_of(self, runner: Runner) -> np.ndarray | None:
        """Returns the `activations` of another runner's agent, which is made to take the same
        actions. Returns None if it does not call the site at all of the sampled steps."""
        assert self.site
        held = StepStore(len(self.schedule))
        hook = Hook(self.site, self._when_sampled, held.keep)
        runner.replay(self.trace, self.schedule, [hook])
        if not held.has(*self.sampled).all():
            return None
        return finite_rows(held.read(*self.sampled))

    def observation(self, at: Steps) -> Observation:
        """Returns the observations at these steps, as a batch."""
        arrays = {name: store.read(*at) for name, store in self.seen.items()}
        return with_arrays(self._example_observation, arrays)

    def mask(self, at: Steps) -> np.ndarray | None:
        """Returns the action masks [row, action] at these steps, or None if the task has none."""
        if "mask" not in self._others:
            return None
        all_legal = np.ones((len(at.steps), self.runner.task.action_count), bool)
        return self._others["mask"].overlay(all_legal, *at)

    def frame(self, at: Steps) -> Frame:
        """Returns what the task gave the agent at these steps, without its labels."""
        return Frame(self.observation(at), self.mask(at), restarts=self._read("restarts", at))

    def output(self, at: Steps) -> Output:
        """Returns the logits or the action that the agent gave at these steps, with no state."""
        return Output(None, self._read("logits", at), self._read("action", at))

    def actions(self, at: Steps) -> np.ndarray:
        """Returns the actions [row, …] that were taken at these steps."""
        return self._others["taken"].read(*at)

    def _read(self, name: str, at: Steps) -> np.ndarray | None:
        return self._others[name].read(*at) if name in self._others else None

    def _when_sampled(self, context: StepContext) -> np.ndarray:
        return self._is_sampled(context.episodes, context.step)

    def _is_sampled(self, episodes: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        """Marks the first step, and one random step in each stride, which a group shares."""
        if self.stride == 1:
            return np.ones(len(episodes), bool)
        groups = episodes // _GROUP_SIZE
        offsets = chance.integers(self.stride, "sampled", groups, steps // self.stride)
        return (offsets == steps % self.stride) | (steps == 0)

    def _keep(self, transition: Transition, episodes: np.ndarray, step: int) -> None:
        """Stores one step's observation, mask, outputs and actions, for the running episodes."""
        frame, active = transition.context.frame, transition.context.active
        self._example_observation = frame.observation
        self.example_state = transition.output.state
        arrays = values_of(self.runner.task.observation_space, frame.observation)
        others = {
            "mask": frame.mask,
            "restarts": frame.restarts,
            "logits": transition.output.logits,
            "action": transition.output.action,
            "taken": transition.actions,
        }
        for name, values in arrays.items():
            self.seen[name].keep(np.asarray(values)[active], episodes[active], step)
        for name, given in others.items():
            if given is not None:
                self._others[name].keep(np.asarray(given)[active], episodes[active], step)


def stride_for(split: EpisodeSet, control: Trace, rows: float) -> int:
    """Returns the stride that samples about `rows` rows of the split, if its episodes are as
    long as those of `control`."""
    return max(1, ceil(len(split.schedule) * control.length.mean() / rows))


def finite_rows(values: np.ndarray) -> np.ndarray:
    """Flattens `values` [row, …] to [row, unit]. NaN and infinity, by which an agent may mark what
    it lacks, become 0."""
    return np.nan_to_num(values.reshape(len(values), -1).astype(float), posinf=0, neginf=0)
