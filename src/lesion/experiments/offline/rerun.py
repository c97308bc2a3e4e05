"""Runs an agent over recorded observations, and measures how an edit changes its actions.

The observations stay those of the recording whatever the agent does, so no task is stepped.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lesion import chance
from lesion.agents.base import AgentFailed, Demand, Output, flatten_state, unflatten_state
from lesion.agents.hooks import Hook, StepContext
from lesion.errors import Unavailable
from lesion.experiments.offline.recording import Recorded, Steps, donor_rows
from lesion.rollout.selector import probabilities
from lesion.tasks.base import Frame
from lesion.tasks.spaces import Observation, flat_size

_MOST_ROWS, _NUMBERS_A_BATCH = 2048, 2_000_000
_ROUNDING = 1e-5  # of the distance between two episodes
_CHECKED, _CHECKED_SINGLY, _CHECKED_STEPS = 128, 16, 8
FirstEdit = Callable[[Observation, np.ndarray], Observation]
"""(the first observations of some windows, those windows) → what to show in their place."""


@dataclass(frozen=True)
class Windows:
    """Stretches of the recording, each from a sampled step. To a hook, a window is an episode."""

    start: Steps
    lengths: np.ndarray

    def take(self, rows: np.ndarray) -> "Windows":
        return Windows(self.start.take(rows), self.lengths[rows])


def at_start(context: StepContext) -> np.ndarray:
    """A hook's `when`, for the first step of each window."""
    return context.active & (context.step == 0)


class Offline:
    """Compares what the agent does, as vectors. The distance between two is 1 for another choice,
    the total variation between two policies that are sampled, and Euclid's between two points of
    a Box. If `smooth`, it is Euclid's between centred logits, which has a gradient."""

    def __init__(self, recorded: Recorded, smooth: bool = False) -> None:
        self.recorded, self.smooth = recorded, smooth
        self._runner, self._actions = recorded.runner, recorded.runner.task.actions
        self.state_size = flatten_state(self._runner.agent.initial_state(1), 1).size
        self.row_size = flat_size(self._runner.task.observation_space) + self.state_size
        """How many numbers go into a step, by which work is sized."""
        fitting = np.clip(_NUMBERS_A_BATCH // self.row_size, 16, _MOST_ROWS)
        self.batch_size = 1 if self._runner.singly else int(fitting)

    def windows(self, start: Steps, length: int | np.ndarray) -> Windows:
        """Of that length, or to the end of the episode."""
        return Windows(start, np.minimum(length, self.recorded.lengths[start[0]] - start.steps))

    def to_last_choice(self, windows: Windows) -> Windows:
        """Each cut after the last step at which the action can change; to nothing, if none can."""
        (episodes, steps), places = windows.start, np.arange(self._choices.shape[1])
        last = np.maximum.accumulate(np.where(self._choices, places, -1), axis=1)
        ends = last[episodes, steps + windows.lengths - 1] + 1
        return Windows(windows.start, np.clip(ends - steps, 0, windows.lengths))

    @cached_property
    def between(self) -> np.ndarray:
        """[episode, step]: the distance to another episode's action; 0 where it has no choice."""
        found, every = np.zeros(self._choices.shape), Steps(*self._choices.nonzero())
        if len(every.steps):
            own = self._recorded(every)
            found[every] = self.distance(own - own[donor_rows(every)[0]])
        return found

    @cached_property
    def typical(self) -> float:
        """The mean distance between two episodes' actions, where they differ."""
        if not self.between.any():
            raise Unavailable("at each step the agent acts alike in all episodes.", "unchanged")
        return float(self.between[self.between > 0].mean())

    def distance(self, change: np.ndarray) -> np.ndarray:
        """The size of each difference [..., vector]."""
        if self.smooth or not self._actions.counts:
            return np.linalg.norm(change, axis=-1)
        return np.abs(change).sum(axis=-1) / (2 * len(self._actions.counts))

    def changes(
        self, windows: Windows, hooks: Sequence[Hook] = (), edit: FirstEdit | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each batch its windows, and how their vectors change [window, lag, vector]."""
        again = self.smooth or not self._repeats
        for rows in self._batches(windows):
            try:
                change = self._run(windows, rows, hooks, edit)
            except AgentFailed as error:
                raise Unavailable(f"the edit broke the agent: {error}", "broke") from error
            change -= self._run(windows, rows) if again else self._as_recorded(windows.take(rows))
            yield rows, np.nan_to_num(change, posinf=0, neginf=0)

    def distances(
        self, windows: Windows, hooks: Sequence[Hook] = (), edit: FirstEdit | None = None
    ) -> np.ndarray:
        """[window, lag]: the sizes of those changes; 0 beyond a window's end."""
        found = np.zeros((len(windows.lengths), windows.lengths.max(initial=1)), np.float32)
        for rows, change in self.changes(windows, hooks, edit):
            found[rows, : change.shape[1]] = self.distance(change)
        return found if self.smooth else found * (found > _ROUNDING * self.typical)

    def read_site(self, site: str, start: Steps, edit: FirstEdit | None = None) -> np.ndarray:
        """[row, …]: a site's value at these steps; NaN where the step does not call it."""
        windows, found = self.windows(start, 1), list[tuple[np.ndarray, np.ndarray]]()
        hook = Hook.always(site, lambda values, rows, _: found.append((rows, values.copy())))
        for rows in self._batches(windows):
            self._run(windows, rows, [hook], edit)
        if not found:
            raise Unavailable(f"the agent does not call {site} then.", "no-site")
        values = np.full((len(start.steps), *found[0][1].shape[1:]), np.nan, np.float32)
        for rows, own in found:
            values[rows] = own
        return values

    @cached_property
    def _choices(self) -> np.ndarray:
        """[episode, step]: whether it was played, and the mask left a choice."""
        found = self.recorded.played.copy()
        found[self.recorded.played] = self._has_choice(self._legal(Steps(*found.nonzero())))
        return found

    @cached_property
    def _repeats(self) -> bool:
        """Whether it acts as was recorded. If it draws noise instead, each edited run is set
        against an unedited one with the same draws."""
        sampled = self.recorded.sampled
        rows = np.argsort(chance.bits("checked", *sampled))
        rows = rows[: _CHECKED_SINGLY if self._runner.singly else _CHECKED]
        windows, differs, noisy = self.windows(sampled.take(rows), _CHECKED_STEPS), 0, False
        for rows in self._batches(windows):
            once = self._run(windows, rows)
            gaps = self.distance(once - self._as_recorded(windows.take(rows)))
            if wrong := (gaps > 100 * _ROUNDING * self.typical).sum():
                noisy |= not np.array_equal(once, self._run(windows, rows, seed=1))
                differs += wrong
        if differs > 0.05 * windows.lengths.sum() and not noisy:
            raise Unavailable(
                "given its recorded state and observations, the agent acts otherwise."
            )
        return not differs

    def _batches(self, windows: Windows) -> Iterator[np.ndarray]:
        """Windows of about one length go together, so that few steps are padding."""
        classes = np.ceil(np.log2(np.maximum(windows.lengths - 1, 0.5)))
        for one in np.unique(classes):
            rows = np.flatnonzero(classes == one)
            yield from np.array_split(rows, -(-len(rows) // self.batch_size))

    def _run(
        self,
        every: Windows,
        rows: np.ndarray,
        hooks: Sequence[Hook] = (),
        edit: FirstEdit | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        recorded, agent, windows = self.recorded, self._runner.agent, every.take(rows)
        seed = int(chance.integers(2**32, "offline", seed, int(rows[0]))[0])
        chance.seed_globals(seed)
        agent.begin(seed)
        state, vectors = agent.initial_state(len(rows)), []
        if self.state_size:
            state = unflatten_state(recorded.site.read(*windows.start), recorded.state_like)
        for lag, (at, active) in enumerate(_lags(windows)):
            observation, legal = recorded.observation(at), self._legal(at)
            observation = edit(observation, rows) if edit and not lag else observation
            frame = Frame(
                observation, recorded.read("mask", at), restarts=recorded.read("restarts", at)
            )
            context = StepContext(lag, rows, active, frame, legal)
            needed = active & self._has_choice(legal)
            output = self._runner.step_agent(context, state, hooks, Demand(active, needed))
            vectors.append(np.where(needed[:, None], self._vectors(output, legal), 0))
            state = agent.remember(output.state, recorded.read("taken", at))  # type: ignore[arg-type]
        return np.stack(vectors, axis=1)

    def _as_recorded(self, windows: Windows) -> np.ndarray:
        lags = np.arange(windows.lengths.max())
        rows, lags = np.nonzero(lags < windows.lengths[:, None])
        at = Steps(windows.start.episodes[rows], windows.start.steps[rows] + lags)
        found = np.zeros((len(windows.lengths), windows.lengths.max(), self._actions.size))
        found[rows, lags] = self._recorded(at) * self._has_choice(self._legal(at))[:, None]
        return found

    def _recorded(self, at: Steps) -> np.ndarray:
        return self._vectors(self.recorded.output(at), self._legal(at))

    def _legal(self, at: Steps) -> np.ndarray:
        mask = self.recorded.read("mask", at)
        if mask is None or not self._runner.agent.heeds_mask:
            return np.ones((len(at.steps), self._actions.size), bool)
        return mask

    def _has_choice(self, legal: np.ndarray) -> np.ndarray:
        return legal.sum(axis=1) > len(self._actions.counts)

    @cached_property
    def _samples(self) -> bool:
        """Whether it gives logits, and draws its actions from them."""
        at = self.recorded.sampled
        output = self.recorded.output(at)
        if output.logits is None or output.action is None:
            return output.action is None and self._runner.selector.sampled
        return bool((self._greedy(output.logits, self._legal(at)) != output.action).any())

    def _greedy(self, logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
        selector = replace(self._runner.selector, sampled=False)
        return selector.actions(self._actions, np.nan_to_num(logits), legal, np.zeros(0), 0)

    def _vectors(self, output: Output, legal: np.ndarray) -> np.ndarray:
        space, logits, action = self._actions, output.logits, output.action
        if space.counts and logits is not None and (self.smooth or self._samples):
            pairs = zip(space.parts(logits), space.parts(legal), strict=True)
            return np.hstack([(_centred if self.smooth else probabilities)(*p) for p in pairs])
        action = self._greedy(np.asarray(logits), legal) if action is None else action
        if space.single:
            return (action[:, None] == np.arange(space.size)).astype(float)
        if not space.counts and space.clips and not self.smooth:
            action = np.clip(action, *(np.ravel(getattr(space.space, e)) for e in ("low", "high")))
        return space.for_network(action).astype(float)


def _lags(windows: Windows) -> Iterator[tuple[Steps, np.ndarray]]:
    """At each lag the windows' steps, and which are still going; one that is over stays put."""
    episodes, steps = windows.start
    for lag in range(windows.lengths.max()):
        yield Steps(episodes, steps + np.minimum(lag, windows.lengths - 1)), lag < windows.lengths


def _centred(logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
    legal = legal & (logits > -1e7)  # an agent's own mask
    values = np.where(legal, logits, 0).astype(float)
    return (values - (values.sum(axis=1) / np.maximum(legal.sum(axis=1), 1))[:, None]) * legal
