"""The edits behind `uses-cue`: each gives the agent, step by step, another episode's state.

An agent may decide at any time, and may keep a plan in place of the cue, so no single step will do.
Exact twins settle the question. The other edits run only where twins are missing or inexact.
"""

from collections import defaultdict
from functools import partial
from typing import Literal

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.experiments.abilities import Unavailable
from lesion.experiments.bench import Bench
from lesion.experiments.donors import partners
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.yoke import Yoke, play_yoked
from lesion.rollout.hooks import Hook, Visit
from lesion.rollout.trace import NEVER, first_true, last_true

_MOST_BYTES = 500_000_000
_SPARE = "the task's twins are exact, so this further test is not needed."


class _CueEdit(Intervention):
    invents_values = False

    @property
    def needs_cues(self) -> bool:
        return True


class TwinState(_CueEdit):
    """The state of the twin, which plays its own episode."""

    def edit(self, trial: Trial) -> Visit:
        bench = trial.lab.test
        yoke, tape = _yoke(bench), _Tape(bench)
        trial.keep_only(yoke.honoured & tape.holds)
        bench.player.play(bench.twins.schedule.take(tape.rows), [tape.hook])
        return partial(tape.values, np.arange(len(bench.schedule)))


class YokedState(_CueEdit):
    """Just after each sight of the cue, the state of a twin that has made the agent's own moves.

    It brings nothing but the cue: not the twin's place, nor anything else that the twin saw.
    """

    def edit(self, trial: Trial) -> Visit:
        bench = trial.lab.test
        yoke, tape = _yoke(bench), _Tape(bench)
        if yoke.exact:
            raise Unavailable(_SPARE)
        strayed = first_true(yoke.strays)
        clean = (strayed == NEVER) | (strayed > last_true(yoke.shown & yoke.shared))
        if bench.control.shown is None:  # twins that never look alike may differ in anything
            clean &= yoke.cue_hidden
        if (yoke.honoured & clean).mean() < 0.25:
            raise Unavailable("twins differ in more than the cue before it is last seen.")
        trial.keep_only(yoke.honoured & clean & tape.holds)
        play_yoked(bench.player, bench.twins.schedule, bench.control, [tape.hook])
        after_sight = np.pad(yoke.shown & yoke.shared, [(0, 0), (1, 1)])

        def visit(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            due = after_sight[episodes, min(step, after_sight.shape[1] - 1)]
            twins = tape.values(np.arange(len(clean)), values, episodes, step)
            return np.where(due[:, None], twins, values)

        return visit


class MatchedState(_CueEdit):
    """The state of another test episode: if there is one, of one that looks the same while the
    cue is hidden."""

    cue: Literal["same", "other"]

    def edit(self, trial: Trial) -> Visit:
        bench = trial.lab.test
        if bench.yoke.exact:
            raise Unavailable(_SPARE)
        tape, donors = _Tape(bench), np.full(len(bench.schedule), -1)
        donors[tape.rows] = _matched(bench, tape.rows)[int(self.cue == "other")]
        trial.keep_only(donors >= 0)
        bench.observe([tape.hook])
        return partial(tape.values, donors)


def _yoke(bench: Bench) -> Yoke:
    if not bench.yoke.usable:
        raise Unavailable("reset(options={'cue': …}) does not set the cue that is asked for.")
    if not bench.yoke.differs.any():
        raise Unavailable("twins look alike at every step, so the agent never sees their cues.")
    return bench.yoke


def _matched(bench: Bench, rows: np.ndarray) -> np.ndarray:
    """[same or other cue, row]: the donors of `rows`, from among them; −1 for none."""
    control = bench.control
    labels, seeds = bench.labels_at(control.recall)[rows], control.seeds[rows]
    donors = np.array([partners(labels, seeds, same) for same in (True, False)])
    if control.shown is None:
        return donors
    steps = np.arange(control.views.shape[1])
    hidden = ~control.shown & (steps <= control.recall[:, None])
    looks = (chance.bits(control.views, steps) * hidden).sum(axis=1)[rows]
    for look in np.unique(looks):
        alike = np.flatnonzero(looks == look)
        found = np.array([partners(labels[alike], seeds[alike], same) for same in (True, False)])
        both = (found >= 0).all(axis=0)  # or the two donors would differ in more than their cue
        donors[:, alike[both]] = alike[found[:, both]]
    return donors


class _Tape:
    """The states of a play at every step, for as many of the first episodes as fit in memory."""

    def __init__(self, bench: Bench) -> None:
        sizes = bench.control.length.cumsum() * bench.initial_state.nbytes
        self.holds = sizes <= _MOST_BYTES
        self.rows = np.flatnonzero(self.holds)
        if len(self.rows) < 2:
            raise Unavailable("the states of two episodes would fill over 500 MB.")
        self._batches: dict[int, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        self._steps: dict[int, tuple[np.ndarray, ...]] = {}
        self.hook = Hook(STATE, lambda now: self.holds[now.episodes], self._keep)

    def _keep(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        self._batches[step].append((episodes, values))

    def values(
        self, donors: np.ndarray, own: np.ndarray, episodes: np.ndarray, step: int
    ) -> np.ndarray:
        """An episode that outlasts its donor keeps its `own`."""
        if step in self._batches:
            parts = zip(*self._batches.pop(step), strict=True)
            self._steps[step] = tuple(map(np.concatenate, parts))
        if step not in self._steps:
            return own
        kept, states = self._steps[step]
        places = kept.searchsorted(donors[episodes]) % len(kept)
        return np.where((kept[places] == donors[episodes])[:, None], states[places], own)
