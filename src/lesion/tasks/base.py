"""What the episode runner needs of a task: many episodes, stepped together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.study.fields import Settings
from lesion.tasks.actions import Actions
from lesion.tasks.frame_stack import History, Samples
from lesion.tasks.spaces import Flattener, Observation, values_of

NO_ANSWER = -1
_RANDOM_EPISODES, _RANDOM_STEPS = 8, 32
Cue = Hashable
Env = gymnasium.Env[Any, Any]
Info = dict[str, Any]


@dataclass(frozen=True)
class Frame:
    """What a batch shows before a step. Only the observation and the mask reach the agent.

    A label that the task does not give is None. Rows of finished episodes hold any valid value.
    """

    observation: Observation
    mask: np.ndarray | None = None
    cue_visible: np.ndarray | None = None
    decision: np.ndarray | None = None
    answer: np.ndarray | None = None
    """The correct action, or NO_ANSWER."""
    cue: np.ndarray | None = None
    """Where a cue can change within an episode: the one in force, as an index into `Task.cues`."""
    infos: Sequence[Info] | None = None
    """Each episode's `info`, from which a study's variables are read."""
    restarts: np.ndarray | None = None
    """The episodes in which the agent begins afresh, as after a lost life in an Atari game."""


@dataclass
class StudyNames:
    """What a study's `task.parts` and `task.variables` name."""

    parts: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """The result of a step. `success` and `metrics` are read where an episode ends."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray | None = None
    metrics: dict[str, np.ndarray] = field(default_factory=dict)
    success_lost: np.ndarray | None = None
    """Where `success` is false now, though it was true at an earlier step."""


class Batch(ABC):
    """Episodes in progress. None is ever reset: a finished one just waits."""

    cues: list[Cue]
    """The cue that each episode really has, or None."""

    @abstractmethod
    def observe(self) -> Frame:
        """The current frame, in arrays that later steps do not overwrite."""

    @abstractmethod
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Advance the episodes where `active` is true."""


class Task(ABC):
    """A source of episodes, each a pure function of its seed, its cue and the actions.

    A property here hides a batched task's option of that name, so new ones take unlikely names.
    """

    @property
    @abstractmethod
    def observation_space(self) -> spaces.Space[Any]:
        """The space of one episode's observation."""

    @cached_property
    def numbers(self) -> Callable[[Observation], np.ndarray]:
        """A function that flattens a batch of observations to [batch, features]."""
        return Flattener(self.observation_space)

    @property
    @abstractmethod
    def action_count(self) -> int:
        """How many actions there are; for other spaces than Discrete, the size of `actions`."""

    @cached_property
    def actions(self) -> Actions:
        return Actions(spaces.Discrete(self.action_count))

    @cached_property
    def study_names(self) -> StudyNames:
        """The parts and variables that the study names for this task."""
        return StudyNames()

    @property
    def declared_space(self) -> spaces.Space[Any]:
        """The observation space as an outside library sees it."""
        return self.observation_space

    @property
    def in_standard_units(self) -> bool:
        """Whether its observations and returns are about 0 … 1, so that training need not measure
        them. See `training.normalize`."""
        return False

    @property
    def cues(self) -> Sequence[Cue]:
        """The values a cue can take; empty if episodes have no cue."""
        return ()

    @property
    def cue_distance(self) -> int | None:
        """How many steps back a perfect agent may have to remember, if that is known."""
        return None

    @property
    def channels(self) -> Sequence[str]:
        """A name for each element of the flattened observation, if the task has names."""
        return ()

    @property
    def metrics(self) -> Sequence[str] | None:
        """The metrics that episodes end with; None if only playing can tell."""
        return ()

    @property
    def batch_size(self) -> int:
        """How many episodes to play at once. Results do not depend on it."""
        return 1000

    @property
    def largest_batch(self) -> int | None:
        """How many episodes can be in progress at once, if there is a limit."""
        return None

    @property
    def episodes_depend_on_batch(self) -> bool:
        """Whether a seed may give another episode in another batch, or in another place in it."""
        return False

    @property
    def seeded_as_a_whole(self) -> bool:
        """Whether a batch has one seed, so that an episode is known by its batch and its slot."""
        return False

    @property
    def environment_name(self) -> str:
        """What to call it, if the study names only a function that makes it."""
        return type(self).__name__

    @property
    def enforces_mask(self) -> bool:
        """Whether a masked action is an error. In Gymnasium a mask is only advice."""
        return True

    @property
    def has_advisory_mask(self) -> bool:
        """Whether the episodes played so far had a mask that is not enforced."""
        return False

    @property
    def class_names(self) -> set[str]:
        """The names of the classes that its environment is made of."""
        return set()

    @property
    def drifting_wrappers(self) -> list[str]:
        """The names of its wrappers that update running statistics, so that no episode stands
        alone."""
        return []

    @property
    def uneven_cues(self) -> bool:
        """Whether it clearly draws some cues more often than others, left to itself."""
        return False

    @property
    def unbatchable(self) -> str | None:
        """Why its episodes are known to work only one at a time."""
        return None

    @property
    def declared_time_limit(self) -> int | None:
        """The step at which it ends an episode by itself, if that is known."""
        return None

    @cached_property
    def observed_history(self) -> History:
        """What its observations keep of earlier ones."""
        return History()

    @cached_property
    def observed_in_random_play(self) -> Samples:
        """The first observations of a few episodes."""
        return self.play_at_random(_RANDOM_STEPS)

    def play_at_random(self, steps: int) -> Samples:
        """The observations of a few episodes of random play, cut after `steps` steps. This ends any
        batch in progress."""
        episodes = [self._play_random_episode(seed, steps) for seed in range(_RANDOM_EPISODES)]
        return {
            name: [np.concatenate([step[name] for step in seen]) for seen in episodes]
            for name, values in episodes[0][0].items()
            if values.dtype != object
        }

    def _play_random_episode(self, seed: int, steps: int) -> list[dict[str, np.ndarray]]:
        """Plays one episode at random, and returns the parts of each step's observation by name."""
        chance.seed_globals(seed)
        batch = self.start(np.array([seed]), [None])
        space = self.observation_space
        seen = []
        for step in range(steps):
            frame = batch.observe()
            seen.append(values_of(space, frame.observation))
            draws = chance.uniform("history", seed, step, np.arange(self.action_count))[None]
            outcome = batch.step(self.actions.pick(draws, frame.mask), np.ones(1, bool))
            if outcome.terminated[0] or outcome.truncated[0]:
                return [*seen, values_of(space, batch.observe().observation)]
        return seen

    def in_given_order(self, observation: Observation) -> Observation:
        """The observation with a dict's keys in the order that the environment gives them, as a
        plain loop sees them. Elsewhere they have the order of the space, which Gymnasium may have
        sorted."""
        return observation

    @property
    def gymnasium_env(self) -> Env | None:
        """One of its environments, if it has that form."""
        return None

    @property
    def success_is_ambiguous(self) -> bool:
        """Whether it reports success in a way that some benchmarks read at any step, and others
        at the last one. This is known once episodes have been played."""
        return False

    def trivial_success(self, seeds: np.ndarray) -> float:
        """The success on these episodes of a policy that has not learned what the task is about."""
        return 1 / len(self.cues) if self.cues else 0.0

    @abstractmethod
    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> Batch:
        """Begin an episode per seed, asking for its cue; None leaves the cue to the seed."""


class BatchedTask(Settings, Task):
    """A task written for NumPy batches. Its fields are its options."""

    def assign_cues(self, seeds: np.ndarray, asked: Sequence[Cue]) -> np.ndarray:
        """Each episode's cue as an index. Left to themselves, consecutive seeds take turns."""
        index = {cue: i for i, cue in enumerate(self.cues)}
        invalid = [cue for cue in asked if cue is not None and cue not in index]
        if invalid:
            raise ValueError(f"the cue should be one of {list(index)}, but is {invalid[0]!r}")
        chosen = np.array([index.get(cue, -1) for cue in asked])
        return np.where(chosen < 0, seeds % len(index), chosen)
