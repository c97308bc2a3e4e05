"""The edits behind `uses-cue`: each gives the agent, step by step, another episode's state.

An agent may decide at any time, and may keep a plan in place of the cue, so no single step will do.
Exact twins, which differ in nothing but the cue, settle the question. The other edits run only
where twins are missing or inexact.
"""

from typing import Literal

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.hooks import Hook, HookFn
from lesion.errors import Unavailable
from lesion.experiments.donors import lasting_playback
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.twins import YokedTwins, play_yoked
from lesion.methods.donors import NO_DONOR, draw_donors
from lesion.rollout.store import StepStore
from lesion.rollout.trace import NEVER, Trace, first_true, last_true
from lesion.study.metrics import Metric
from lesion.tasks.actions import Actions

_NOT_NEEDED = "the task's twins are exact, so this further test is not needed."
_ANOTHER_ACTION = 0.2  # how far a continuous action must move, where its Box runs from −1 to 1
OTHER_CHOICE = Metric.rate("other_choice", "share of episodes in which its choice changes")


class _CueEdit(Intervention):
    invents_values = False
    needs_cues = True
    metrics = (OTHER_CHOICE,)

    def hooks(self, trial: Trial) -> list[Hook]:
        test, actions = trial.lab.test, trial.lab.task.actions
        # A fresh episode may choose otherwise by chance, so then the control's own is shown again.
        again = test.replay(super().hooks(trial), test.control.recall) if test.unpaired else None
        trial.metrics[OTHER_CHOICE.name] = lambda fork: _chooses_otherwise(
            again or fork, test.control, actions
        )
        return super().hooks(trial)


class TwinState(_CueEdit):
    """Gives the agent the state of its twin, which plays its own episode."""

    def edit(self, trial: Trial) -> HookFn:
        split = trial.lab.test
        trial.keep_only(_usable_twins(split).has_other_cue)
        states = StepStore(len(split.schedule))
        split.runner.play(split.twins.schedule, [Hook.always(STATE, states.keep)])
        return states.overlay


class YokedState(_CueEdit):
    """After each step that shows the cue, gives the agent the state of its yoked twin.

    That brings nothing but the cue: not the twin's place, nor anything else that the twin saw.
    """

    def edit(self, trial: Trial) -> HookFn:
        split = trial.lab.test
        twins = _usable_twins(split)
        if twins.exact:
            raise Unavailable(_NOT_NEEDED)
        cue_steps = twins.cue_shown & twins.comparable
        other_difference = first_true(twins.differs_while_hidden)
        only_cue_differs = (other_difference == NEVER) | (other_difference > last_true(cue_steps))
        if split.control.shown is None:  # twins that never look alike may differ in anything
            only_cue_differs &= twins.decides_from_memory
        usable = twins.has_other_cue & only_cue_differs
        if usable.mean() < 0.25:
            raise Unavailable("twins differ in more than the cue before it is last seen.")
        trial.keep_only(usable)
        states = StepStore(len(split.schedule))
        keep_states = Hook.always(STATE, states.keep)
        play_yoked(split.runner, split.twins.schedule, split.control, [keep_states])
        # Shifted by one step. The last column stands for all later steps.
        after_cue = np.pad(cue_steps, [(0, 0), (1, 1)])

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            due = after_cue[episodes, min(step, after_cue.shape[1] - 1)]
            return states.overlay(values, np.where(due, episodes, NO_DONOR), step)

        return hook_fn


class MatchedState(_CueEdit):
    """Gives the agent the state of another test episode, with the same `cue` or another. Where it
    can, it takes one that looks the same while the cue is hidden."""

    cue: Literal["same", "other"]

    def edit(self, trial: Trial) -> HookFn:
        split = trial.lab.test
        if split.has_twins and split.yoked_twins.exact:
            raise Unavailable(_NOT_NEEDED)
        labels, seeds = split.labels_at(split.control.recall), split.control.seeds
        donors = _matched_donors(split.control, labels, self.cue)
        trial.keep_only(donors != NO_DONOR)
        states = StepStore(len(split.schedule))
        split.observe([Hook.always(STATE, states.append)])
        return lasting_playback(states, donors, labels, seeds, self.cue)


def _chooses_otherwise(fork: Trace, control: Trace, actions: Actions) -> np.ndarray:
    """Marks the episodes whose fork and control act otherwise where each has to recall the cue."""
    episodes = np.arange(len(control.seeds))
    decided = (fork.recall != NEVER) & (control.recall != NEVER)
    after, before = (trace.moves[episodes, trace.recall] for trace in (fork, control))
    if actions.counts:
        return decided & (actions.codes(after) != actions.codes(before))
    distances = np.abs(actions.for_network(after) - actions.for_network(before))
    return decided & (distances.max(axis=1) > _ANOTHER_ACTION)


def _usable_twins(split: EpisodeSet) -> YokedTwins:
    """Returns the yoked twins, or raises Unavailable if they do not show another cue."""
    if not split.yoked_twins.usable:
        raise Unavailable("reset(options={'cue': …}) does not set the cue that is asked for.")
    if not split.yoked_twins.differs.any():
        raise Unavailable(
            "twins look alike at every step, so the agent never sees their cues.", "twins-alike"
        )
    return split.yoked_twins


def _matched_donors(
    control: Trace, labels: np.ndarray, cue: Literal["same", "other"]
) -> np.ndarray:
    """Returns each episode's donor [episode], if possible from among its look-alikes."""
    seeds = control.seeds
    donors = draw_donors(labels, [seeds], cue)
    if control.shown is None:
        return donors
    steps = np.arange(control.views.shape[1])
    hidden = ~control.shown & (steps <= control.recall[:, None])
    checksums = (chance.bits(control.views, steps) * hidden).sum(axis=1)
    for checksum in np.unique(checksums):
        alike = np.flatnonzero(checksums == checksum)
        same = draw_donors(labels[alike], [seeds[alike]], "same")
        other = draw_donors(labels[alike], [seeds[alike]], "other")
        # Both are needed, or the two kinds of donor would differ in more than their cue.
        has_both = (same != NO_DONOR) & (other != NO_DONOR)
        chosen = same if cue == "same" else other
        donors[alike[has_both]] = alike[chosen[has_both]]
    return donors
