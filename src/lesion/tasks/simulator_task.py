"""A batched simulator as a task."""

from collections.abc import Iterator, Sequence

import numpy as np

from lesion.tasks.base import Batch, Cue, Frame, Info, Outcome
from lesion.tasks.gymnasium_adapter import GymnasiumTask
from lesion.tasks.simulator import Simulator
from lesion.tasks.spaces import as_batch, flat_size

_MOST_EPISODES = 1024  # in a batch
_NUMBERS_PER_BATCH = 2**22


class SimulatorTask(GymnasiumTask):
    """The task of a pool that holds a Simulator. Its `info` is read as Gymnasium's is."""

    @property
    def simulator(self) -> Simulator:
        return self._instances.first

    @property
    def batch_size(self) -> int:
        fitting = max(1, _NUMBERS_PER_BATCH // flat_size(self.observation_space))
        return self.simulator.slots or min(_MOST_EPISODES, 2 ** int(np.log2(fitting)))

    @property
    def largest_batch(self) -> int | None:
        return self.simulator.slots

    @property
    def episodes_depend_on_batch(self) -> bool:
        return self.simulator.slots_may_interact

    @property
    def seeded_as_a_whole(self) -> bool:
        return not self.simulator.seeds_each_slot

    @property
    def gymnasium_env(self) -> None:
        return None

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> Batch:
        """Starts a batch. There is only one simulator, so this ends the batch before."""
        return _SimulatorBatch(self, seeds, cues)

    def _first_infos(self, count: int) -> Iterator[Info]:
        for first in range(0, count, self.batch_size):
            seeds = np.arange(first, min(count, first + self.batch_size))
            yield from self.simulator.reset(seeds, [None] * len(seeds))[1]


class _SimulatorBatch(Batch):
    def __init__(self, task: SimulatorTask, seeds: np.ndarray, cues: Sequence[Cue]) -> None:
        self._task = task
        _ = task.cues  # finding them resets the simulator
        self._observation, infos, keys = task.simulator.reset(seeds, cues)
        task.example = self._observation
        self._reader = task.reader(infos, keys)
        self.cues = self._reader.cues

    def observe(self) -> Frame:
        frame = self._reader.frame(as_batch(self._task.observation_space, self._observation))
        self._task.gave_mask |= frame.mask is not None
        return frame

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        step = self._task.simulator.step(self._task.actions.batch_for_env(actions), active)
        self._observation = step.observation
        scores = step.reward.astype(float), step.terminated & active, step.truncated & active
        return self._reader.outcome(scores, step.infos, step.keys, active)
