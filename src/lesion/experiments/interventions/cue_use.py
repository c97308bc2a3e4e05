"""The edits behind `uses-cue`: each gives the agent, step by step, another episode's state.

An agent may decide at any time, and may keep a plan in place of the cue, so no single step will do.
Exact twins settle the question. The other edits run only where twins are missing or inexact.
"""

from typing import Literal

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.hooks import Hook, HookFn
from lesion.errors import Unavailable
from lesion.experiments.donors import partners
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.store import StepStore
from lesion.experiments.twins import Yoke, play_yoked
from lesion.rollout.trace import NEVER, first_true, last_true

_SPARE = "the task's twins are exact, so this further test is not needed."


class _CueEdit(Intervention):
    invents_values = False
    needs_cues = True


class TwinState(_CueEdit):
    """The state of the twin, which plays its own episode."""

    def edit(self, trial: Trial) -> HookFn:
        split = trial.lab.test
        yoke, tape = _yoke(split), StepStore(len(split.schedule))
        trial.keep_only(yoke.honoured)
        split.runner.play(split.twins.schedule, [Hook.always(STATE, tape.keep)])
        return tape.replace


class YokedState(_CueEdit):
    """Just after each sight of the cue, the state of a twin that has made the agent's own moves.

    It brings nothing but the cue: not the twin's place, nor anything else that the twin saw.
    """

    def edit(self, trial: Trial) -> HookFn:
        split = trial.lab.test
        yoke, tape = _yoke(split), StepStore(len(split.schedule))
        if yoke.exact:
            raise Unavailable(_SPARE)
        strayed = first_true(yoke.strays)
        clean = (strayed == NEVER) | (strayed > last_true(yoke.shown & yoke.shared))
        if split.control.shown is None:  # twins that never look alike may differ in anything
            clean &= yoke.cue_hidden
        if (yoke.honoured & clean).mean() < 0.25:
            raise Unavailable("twins differ in more than the cue before it is last seen.")
        trial.keep_only(yoke.honoured & clean)
        play_yoked(
            split.runner, split.twins.schedule, split.control, [Hook.always(STATE, tape.keep)]
        )
        after_sight = np.pad(yoke.shown & yoke.shared, [(0, 0), (1, 1)])

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            due = after_sight[episodes, min(step, after_sight.shape[1] - 1)]
            return tape.replace(values, np.where(due, episodes, -1), step)

        return hook_fn


class MatchedState(_CueEdit):
    """The state of another test episode: if there is one, of one that looks the same while the
    cue is hidden."""

    cue: Literal["same", "other"]

    def edit(self, trial: Trial) -> HookFn:
        split = trial.lab.test
        if split.yoke.exact:
            raise Unavailable(_SPARE)
        tape, donors = StepStore(len(split.schedule)), _matched(split)[int(self.cue == "other")]
        trial.keep_only(donors >= 0)
        split.observe([Hook.always(STATE, tape.keep)])
        return lambda values, episodes, step: tape.replace(values, donors[episodes], step)


def _yoke(split: EpisodeSet) -> Yoke:
    if not split.yoke.usable:
        raise Unavailable("reset(options={'cue': …}) does not set the cue that is asked for.")
    if not split.yoke.differs.any():
        raise Unavailable(
            "twins look alike at every step, so the agent never sees their cues.", "twins-alike"
        )
    return split.yoke


def _matched(split: EpisodeSet) -> np.ndarray:
    """[same or other cue, episode]: each one's donors; −1 for none."""
    control = split.control
    labels, seeds = split.labels_at(control.recall), control.seeds
    donors = np.array([partners(labels, seeds, same) for same in (True, False)])
    if control.shown is None:
        return donors
    steps = np.arange(control.views.shape[1])
    hidden = ~control.shown & (steps <= control.recall[:, None])
    looks = (chance.bits(control.views, steps) * hidden).sum(axis=1)
    for look in np.unique(looks):
        alike = np.flatnonzero(looks == look)
        found = np.array([partners(labels[alike], seeds[alike], same) for same in (True, False)])
        both = (found >= 0).all(axis=0)  # or the two donors would differ in more than their cue
        donors[:, alike[both]] = alike[found[:, both]]
    return donors
