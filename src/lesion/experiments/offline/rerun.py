"""Runs an agent over recorded observations, and measures how an edit changes its actions.

The observations stay those of the recording whatever the agent does, so no task is stepped.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.agents.base import AgentFailed, Demand, Output, flatten_state, unflatten_state
from lesion.agents.hooks import Hook, StepContext
from lesion.errors import Unavailable
from lesion.experiments.offline.recording import Recording, Steps
from lesion.methods.donors import step_donors
from lesion.methods.features import centred_logits
from lesion.rollout.selector import probabilities
from lesion.tasks.spaces import Observation, flat_size

_FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 16, 2048
_NUMBERS_PER_BATCH = 2_000_000
_ROUNDING = 1e-5  # a change below this share of the typical distance is only rounding error
# How many windows `_acts_as_recorded` runs again, in batches and one at a time.
_CHECKED_WINDOWS, _CHECKED_WINDOWS_SINGLY = 128, 16
_CHECKED_STEPS = 8
FirstEdit = Callable[[Observation, np.ndarray], Observation]
"""(the first observations of some windows, those windows' rows) → what to show in their place."""


@dataclass(frozen=True)
class Windows:
    """Stretches of a recording. Each starts at a sampled step, and has one of `lengths` [window].

    To a hook, a window is an episode, and the lag since its start is the step.
    """

    start: Steps
    lengths: np.ndarray

    def take(self, rows: np.ndarray) -> "Windows":
        return Windows(self.start.take(rows), self.lengths[rows])


def at_start(context: StepContext) -> np.ndarray:
    """A hook's `when` that marks the first step of each window."""
    return context.active & (context.step == 0)


def step_budget(row_size: int, singly: bool) -> float:
    """Returns how many steps a measure may take, if `row_size` numbers go into each."""
    return float(np.clip(1e8 / row_size, 20_000, 160_000)) / (8 if singly else 1)


class OfflineRunner:
    """Runs the agent of a recording over windows of it, from the recorded states.

    What the agent does is compared as a vector. The distance is 1 between two different choices,
    the total variation between two policies that are sampled, and Euclid's between two points of
    a Box. If `smooth`, it is Euclid's between centred logits, which has a gradient.
    """

    def __init__(self, recording: Recording, smooth: bool = False) -> None:
        self.recording, self.smooth = recording, smooth
        self._runner = runner = recording.runner
        self._space = runner.task.actions
        self._state_size = flatten_state(runner.agent.initial_state(1), 1).size
        row_size = flat_size(runner.task.observation_space) + self._state_size
        self.budget = step_budget(row_size, runner.singly)
        """How many of the agent's steps a measure may take."""
        batch_size = np.clip(_NUMBERS_PER_BATCH // row_size, _FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS)
        self._batch_size = 1 if runner.singly else int(batch_size)

    def windows(self, start: Steps, length: int | np.ndarray) -> Windows:
        """Returns windows of that length, or shorter where the episode ends first."""
        steps_left = self.recording.lengths[start.episodes] - start.steps
        return Windows(start, np.minimum(length, steps_left))

    def cut_after_last_choice(self, windows: Windows) -> Windows:
        """Cuts each window after its last step with a choice of action; to length 0 without one."""
        episodes, steps = windows.start
        choice_steps = np.where(self._choices, np.arange(self._choices.shape[1]), -1)
        latest_choice = np.maximum.accumulate(choice_steps, axis=1)
        ends = latest_choice[episodes, steps + windows.lengths - 1] + 1
        return Windows(windows.start, np.clip(ends - steps, 0, windows.lengths))

    @cached_property
    def donor_distances(self) -> np.ndarray:
        """The distance [episode, step] to another episode's action; 0 where there is no choice."""
        distances = np.zeros(self._choices.shape)
        choices = Steps(*self._choices.nonzero())
        if len(choices.steps):
            vectors = self._recorded_vectors(choices)
            donors, _ = step_donors(*choices)
            distances[choices] = self.distance(vectors - vectors[donors])
        return distances

    @cached_property
    def typical_distance(self) -> float:
        """The mean distance between two episodes' actions, where they differ."""
        if not self.donor_distances.any():
            raise Unavailable("at each step the agent acts alike in all episodes.", "unchanged")
        return float(self.donor_distances[self.donor_distances > 0].mean())

    def distance(self, change: np.ndarray) -> np.ndarray:
        """Returns the size […] of each difference between action vectors […, vector]."""
        if self.smooth or not self._space.counts:
            return np.linalg.norm(change, axis=-1)
        return np.abs(change).sum(axis=-1) / (2 * len(self._space.counts))

    def changes(
        self, windows: Windows, hooks: Sequence[Hook] = (), edit: FirstEdit | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each batch, yields its rows among the windows, and how the `hooks` and the `edit`
        change their action vectors [window, lag, vector]."""
        needs_unedited_run = self.smooth or not self._acts_as_recorded
        for rows in self._batches(windows):
            try:
                change = self._run(windows, rows, hooks, edit)
            except AgentFailed as error:
                raise Unavailable(f"the edit broke the agent: {error}", "broke") from error
            if needs_unedited_run:
                change -= self._run(windows, rows)
            else:
                change -= self._as_recorded(windows.take(rows))
            yield rows, np.nan_to_num(change, posinf=0, neginf=0)

    def distances(
        self, windows: Windows, hooks: Sequence[Hook] = (), edit: FirstEdit | None = None
    ) -> np.ndarray:
        """Returns the sizes of the `changes` [window, lag]; 0 beyond a window's end."""
        sizes = np.zeros((len(windows.lengths), windows.lengths.max(initial=1)), np.float32)
        for rows, change in self.changes(windows, hooks, edit):
            sizes[rows, : change.shape[1]] = self.distance(change)
        if not self.smooth:
            sizes[sizes <= _ROUNDING * self.typical_distance] = 0
        return sizes

    def read_site(self, site: str, at: Steps, edit: FirstEdit | None = None) -> np.ndarray:
        """Returns any site's value [row, …] at these steps; NaN where a step does not call it."""
        batches: list[tuple[np.ndarray, np.ndarray]] = []
        hook = Hook.always(site, lambda values, rows, _: batches.append((rows, values.copy())))
        windows = self.windows(at, 1)
        for rows in self._batches(windows):
            self._run(windows, rows, [hook], edit)
        if not batches:
            raise Unavailable(f"the agent does not call {site} then.", "no-site")
        values = np.full((len(at.steps), *batches[0][1].shape[1:]), np.nan, np.float32)
        for rows, batch in batches:
            values[rows] = batch
        return values

    @cached_property
    def _choices(self) -> np.ndarray:
        """Marks the steps [episode, step] at which the mask left a choice."""
        choices = self.recording.played.copy()
        choices[self.recording.played] = self._space.leaves_choice(
            self._legal(self.recording.every_step)
        )
        return choices

    @cached_property
    def _acts_as_recorded(self) -> bool:
        """Whether a sample of unedited windows repeats the recording. An agent that draws noise
        does not, so each of its edited runs is set against an unedited one with the same draws."""
        sampled = self.recording.sampled
        count = _CHECKED_WINDOWS_SINGLY if self._runner.singly else _CHECKED_WINDOWS
        checked = np.argsort(chance.bits("checked", *sampled))[:count]
        windows = self.windows(sampled.take(checked), _CHECKED_STEPS)
        mismatches, is_noisy = 0, False
        for rows in self._batches(windows):
            vectors = self._run(windows, rows)
            gaps = self.distance(vectors - self._as_recorded(windows.take(rows)))
            mismatched = gaps > 100 * _ROUNDING * self.typical_distance
            if mismatched.any():
                is_noisy |= not np.array_equal(vectors, self._run(windows, rows, seed=1))
                mismatches += mismatched.sum()
        if mismatches > 0.05 * windows.lengths.sum() and not is_noisy:
            reason = "given its recorded state and observations, the agent acts otherwise."
            raise Unavailable(reason)
        return mismatches == 0

    def _batches(self, windows: Windows) -> Iterator[np.ndarray]:
        """Yields the rows of each batch. Windows of about one length go together, so that few
        steps are padding."""
        length_classes = np.ceil(np.log2(np.maximum(windows.lengths - 1, 0.5)))
        for length_class in np.unique(length_classes):
            rows = np.flatnonzero(length_classes == length_class)
            yield from np.array_split(rows, ceil(len(rows) / self._batch_size))

    def _run(
        self,
        windows: Windows,
        rows: np.ndarray,
        hooks: Sequence[Hook] = (),
        edit: FirstEdit | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        """Runs these `rows` of the windows as a batch. Returns vectors [window, lag, vector]."""
        recording, agent = self.recording, self._runner.agent
        start, lengths = windows.start.take(rows), windows.lengths[rows]
        seed = int(chance.integers(2**32, "offline", seed, int(rows[0]))[0])
        chance.seed_globals(seed)
        agent.begin(seed)
        state = agent.initial_state(len(rows))
        if self._state_size:
            state = unflatten_state(recording.held.read(*start), recording.example_state)
        vectors = []
        for lag in range(lengths.max()):
            active = lag < lengths  # a window that is over stays at its last step
            at = Steps(start.episodes, start.steps + np.minimum(lag, lengths - 1))
            frame, legal = recording.frame(at), self._legal(at)
            if edit and lag == 0:
                frame = replace(frame, observation=edit(frame.observation, rows))
            context = StepContext(lag, rows, active, frame, legal)
            choosing = active & self._space.leaves_choice(legal)
            output = self._runner.step_agent(context, state, hooks, Demand(active, choosing))
            vectors.append(np.where(choosing[:, None], self._vectors(output, legal), 0))
            state = agent.remember(output.state, recording.actions(at))
        return np.stack(vectors, axis=1)

    def _as_recorded(self, windows: Windows) -> np.ndarray:
        """Returns the recorded action vectors [window, lag, vector]; 0 where there is no choice."""
        longest = windows.lengths.max()
        rows, lags = np.nonzero(np.arange(longest) < windows.lengths[:, None])
        at = Steps(windows.start.episodes[rows], windows.start.steps[rows] + lags)
        vectors = np.zeros((len(windows.lengths), longest, self._space.size))
        choosing = self._space.leaves_choice(self._legal(at))
        vectors[rows, lags] = self._recorded_vectors(at) * choosing[:, None]
        return vectors

    def _recorded_vectors(self, at: Steps) -> np.ndarray:
        return self._vectors(self.recording.output(at), self._legal(at))

    def _legal(self, at: Steps) -> np.ndarray:
        """Marks the actions [row, action] that the agent may take at these steps."""
        mask = self.recording.mask(at)
        if mask is None or not self._runner.agent.heeds_mask:
            return np.ones((len(at.steps), self._space.size), bool)
        return mask

    @cached_property
    def _samples_actions(self) -> bool:
        """Whether the agent gives logits, and its actions are drawn from them."""
        at = self.recording.sampled
        output = self.recording.output(at)
        if output.action is None:
            return self._runner.selector.sampled
        if output.logits is None:
            return False
        return bool((self._greedy(output.logits, self._legal(at)) != output.action).any())

    def _greedy(self, logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
        selector = replace(self._runner.selector, sampled=False)
        return selector.actions(self._space, np.nan_to_num(logits), legal, np.zeros(0), 0)

    def _vectors(self, output: Output, legal: np.ndarray) -> np.ndarray:
        """Returns what the agent does as vectors [row, vector], as the class describes."""
        space, logits, action = self._space, output.logits, output.action
        if space.counts and logits is not None and (self.smooth or self._samples_actions):
            as_vector = centred_logits if self.smooth else probabilities
            parts = zip(space.parts(logits), space.parts(legal), strict=True)
            return np.hstack([as_vector(part, allowed) for part, allowed in parts])
        if action is None:
            action = self._greedy(np.asarray(logits), legal)
        if space.single:
            return (action[:, None] == np.arange(space.size)).astype(float)
        if isinstance(space.space, spaces.Box) and space.clips and not self.smooth:
            action = np.clip(action, space.space.low.ravel(), space.space.high.ravel())
        return space.for_network(action).astype(float)
