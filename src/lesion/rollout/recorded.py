"""Keeps what a task showed in some episodes, so that they can be shown again where the task itself
would not repeat them."""

from collections import defaultdict
from dataclasses import fields

import numpy as np

from lesion.rollout.store import StepStore
from lesion.tasks.base import NO_ANSWER, Batch, Cue, Frame, Outcome
from lesion.tasks.spaces import Observation, Space, values_of, with_arrays

_LABELS = [field.name for field in fields(Frame) if field.name not in ("observation", "infos")]
_BLANKS = {"mask": True, "answer": NO_ANSWER}
_RESULTS = [field.name for field in fields(Outcome) if field.name != "metrics"]


class RecordedEpisodes:
    """The frames and outcomes of the episodes with these `seeds`, without their metrics."""

    def __init__(self, space: Space, seeds: np.ndarray) -> None:
        self._space = space
        self._row_of = {seed: row for row, seed in enumerate(seeds.tolist())}
        self._stores: dict[str, StepStore] = defaultdict(lambda: StepStore(len(seeds)))
        self._blanks: dict[str, np.ndarray] = {}
        """For each array, what stands in a row that lacks it."""
        self.cues: dict[int, Cue] = {}
        self.lengths = np.zeros(len(seeds), np.int64)

    def keep(self, frame: Frame, outcome: Outcome, active: np.ndarray, rows: np.ndarray) -> None:
        """Keeps the next step of the `active` episodes of a batch, which has these `rows` here."""
        self._example: Observation = frame.observation
        arrays = values_of(self._space, frame.observation)
        arrays |= {name: getattr(frame, name) for name in _LABELS}
        arrays |= {name: getattr(outcome, name) for name in _RESULTS}
        if frame.infos is not None:
            arrays["infos"] = np.fromiter(frame.infos, object, len(active))
        rows = rows[active]
        for name, values in arrays.items():
            if values is not None:
                self._stores[name].keep(values[active], rows, self.lengths[rows])
                self._blanks[name] = np.full_like(values[:1], _BLANKS.get(name, 0))
        self.lengths[rows] += 1

    def start(self, seeds: np.ndarray) -> Batch:
        """A batch that shows those episodes again, whatever actions it is given."""
        return _RecordedBatch(self, np.array([self._row_of[seed] for seed in seeds.tolist()]))

    def step(self, rows: np.ndarray, step: int) -> tuple[Frame, Outcome]:
        """That step of these episodes; the last one of an episode that has ended."""
        steps = np.minimum(step, self.lengths[rows] - 1)
        arrays = {
            name: store.overlay(self._blanks[name].repeat(len(rows), axis=0), rows, steps)
            for name, store in self._stores.items()
            if store.has(rows, steps).any()
        }
        labels = {name: arrays.get(name) for name in (*_LABELS, "infos")}
        frame = Frame(with_arrays(self._example, arrays), **labels)  # type: ignore[arg-type]
        results = {name: arrays.get(name) for name in _RESULTS}
        # The runner may have cut an episode that the task would have let go on.
        results["truncated"] = arrays["truncated"] | (step + 1 >= self.lengths[rows])
        return frame, Outcome(**results)  # type: ignore[arg-type]


class _RecordedBatch(Batch):
    def __init__(self, episodes: RecordedEpisodes, rows: np.ndarray) -> None:
        self._episodes, self._rows, self._step = episodes, rows, 0
        self.cues = [episodes.cues[row] for row in rows.tolist()]

    def observe(self) -> Frame:
        frame, self._outcome = self._episodes.step(self._rows, self._step)
        return frame

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        self._step += 1
        return self._outcome
