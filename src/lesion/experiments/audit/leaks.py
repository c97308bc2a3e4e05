"""Does anything that reaches the agent tell the cue while `cue_visible` is false?

Twins that look alike under the same actions rule that out. Twins may differ and still tell
nothing, so then, or without twins, a probe has to read the cue. The agent is shown other
sightings (observations in which the cue is visible) than the true ones, or its own moves would give
the cue away.
"""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lesion.agents.hooks import ARRIVAL, TRANSITION, Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import Unavailable
from lesion.experiments.episodes import Activations, EpisodeSet
from lesion.methods.donors import NO_DONOR, draw_donors
from lesion.methods.probes import TwoWayProbe, best_kind
from lesion.results.records import Leak
from lesion.rollout.recorder import visible
from lesion.rollout.runner import Schedule, Transition
from lesion.rollout.store import StepStore
from lesion.rollout.trace import NEVER, Trace, first_true, last_true, widen
from lesion.tasks.base import Task
from lesion.tasks.spaces import channel_names, parts_of

Event = int | str
"""A step, or the name of a moment that each episode has at a step of its own."""
_PROBED_STEPS = 64  # each of an episode's first 64 steps is probed apart
_FEWEST_ROWS = 12
_WIDEST_WITH_MEAN = 512  # a probe is also given the running mean of up to this many columns
_KINDS = ("linear", "trees")
_SCORED_CANDIDATES = 3  # the best probes in validation, of which the first usable is scored


def find_leak(validation: EpisodeSet, test: EpisodeSet) -> Leak:
    """Looks for a leak along the paths of the policy that plays these episodes."""
    if not test.runner.task.cues:
        return Leak(method=None, reason="the task gives no info['cue'].", cause="no-cue")
    if test.control.shown is None:
        return Leak(method=None, reason="the task gives no info['cue_visible'].")
    if not (test.control.mask & ~test.control.shown).any():
        return Leak(method=None, reason="the cue is never hidden.")
    if not (test.has_twins and test.yoked_twins.usable and test.yoked_twins.complete):
        return _probe_for_leak(validation, test, paired=False)
    twins = test.yoked_twins
    compared = twins.comparable & twins.up_to_last_decision & ~twins.cue_shown
    differing = twins.differs_while_hidden & compared
    if not compared.any():
        return _probe_for_leak(validation, test, paired=False)
    if differing.any():
        leak = _probe_for_leak(validation, test, paired=True)
        leak.differing = int(differing.any(axis=1).sum())
        return leak
    leak = Leak(method="twins", episodes=int(compared.any(axis=1).sum()), steps=int(compared.sum()))
    if test.control.deciding is not None:
        leak.decisions = int((test.control.deciding & twins.comparable).any(axis=1).sum())
    return leak


def _probe_for_leak(validation: EpisodeSet, test: EpisodeSet, paired: bool) -> Leak:
    """Probes each event apart, so that a leak at one is not drowned by the rest.

    Validation episodes choose the event and the kind of probe, and test episodes score them. If
    `paired`, a probe has to tell each episode from its twin.
    """
    fitting = _ProbeData(validation, paired)
    merits: dict[tuple[Event, str], float] = {}
    for event in fitting.events:
        with suppress(Unavailable):
            rows = fitting.at(event)
            kind, score = best_kind(rows.values, rows.labels, _KINDS, trees=8, paired=paired)
            merits[event, kind] = round(score.value - score.count**-0.5, 6)
            if rows.after_choice:  # it is chosen only if it stands out
                merits[event, kind] -= 0.1
    best = sorted(merits, key=lambda key: -merits[key])[:_SCORED_CANDIDATES]  # of equals, earliest
    scoring = _ProbeData(test, paired, only=[event for event, _ in best])
    for event, kind in best:
        with suppress(Unavailable):
            test_rows, rows = scoring.at(event), fitting.at(event)
            probe = TwoWayProbe(rows.values, rows.labels, kind, paired=paired)
            score = probe.score(test_rows.values, test_rows.labels)
            return Leak(
                method="probe",
                channel=_column_names(test.runner.task)[probe.most_important_unit()],
                step=event,
                late=test_rows.after_choice,
                accuracy=score.value,
                episodes=score.count,
            )
    return Leak(method="too few")


class _Rows(NamedTuple):
    values: np.ndarray
    """[row, column], as `_HiddenViews` keeps them. Twins are in adjacent rows."""
    labels: np.ndarray
    after_choice: bool
    """Whether merely being still in play may tell the cue at this event."""


class _ProbeData:
    """Plays a split, with its twins if `paired`, and gives a probe's rows for each of `events`."""

    def __init__(self, split: EpisodeSet, paired: bool, only: list[Event] | None = None) -> None:
        self._split, self._paired = split, paired
        sightings, count = _record_sightings(split), len(split.schedule)
        if paired:
            moments = {"first difference": first_true(split.yoked_twins.differs_while_hidden)}
            as_original = _show_sightings(sightings, np.arange(count))
            self._plays = [
                _HiddenViews(split, split.schedule, [], moments, only),
                _HiddenViews(split, split.twins.schedule, as_original, moments, only),
            ]
        else:
            donors = draw_donors(np.zeros(count), [split.schedule.seeds], "same")
            as_donor = _show_sightings(sightings, donors)
            self._plays = [_HiddenViews(split, split.schedule, as_donor, {}, only)]
        self.events = sorted(self._plays[0].steps, key=lambda e: (isinstance(e, str), e))

    def at(self, event: Event) -> _Rows:
        """Returns the rows of the episodes that reach the event, or raises Unavailable."""
        plays = self._plays
        views = [play.values_at(event) for play in plays]
        steps = np.array([play.steps_of(event) for play in plays])  # [play, episode]
        labels = np.array([play.labels_at(at) for play, at in zip(plays, steps, strict=True)])
        kept = (steps != NEVER).all(axis=0) & (labels >= 0).all(axis=0)
        # By the earlier of a pair: a twin that always errs would make its second try look fair.
        last_fair_step = np.min([_last_fair_step(play.trace) for play in plays], axis=0)
        after_choice = steps.max(axis=0) > last_fair_step
        if self._paired and kept.any():
            kept &= (views[0] != views[1]).any(axis=1) & (labels[0] != labels[1])
            # After a choice, going on tells that it was wrong. Only what is shown then is a leak.
            look_alike = _look_alike(plays[0].trace, plays[1].trace, steps[0])
            kept &= ~(after_choice & ((steps[0] != steps[1]) | look_alike))
        if kept.sum() < _FEWEST_ROWS:
            raise Unavailable("too few episodes reach this point.")
        values = np.stack([view[kept] for view in views], axis=1)  # [episode, play, column]
        if self._paired:
            last_action = slice(-1 - self._split.runner.task.action_count, -1)
            values[after_choice[kept], :, last_action] = 0
        return _Rows(
            values.reshape(-1, values.shape[2]),
            labels[:, kept].T.ravel(),
            not self._paired and bool(after_choice[kept].any()),
        )


def _look_alike(trace: Trace, twin: Trace, steps: np.ndarray) -> np.ndarray:
    """Marks the episodes that show what their twins do at `steps` [episode]."""
    width, rows = max(trace.views.shape[1], twin.views.shape[1]), np.arange(len(steps))
    return widen(trace.views, width, 0)[rows, steps] == widen(twin.views, width, 0)[rows, steps]


def _last_fair_step(trace: Trace) -> np.ndarray:
    """Returns each episode's last step that its choices cannot have led to [episode]. After a
    choice, an episode may go on only because the choice was wrong."""
    if trace.deciding is None:
        return np.full(len(trace.seeds), trace.length.min() - 1)
    return np.where(trace.recall == NEVER, trace.length, trace.recall)


def _record_sightings(split: EpisodeSet) -> dict[str, StepStore]:
    """Returns what the control saw while the cue showed, by array of the observation."""
    if isinstance(split.runner.agent, UniformPolicy):  # it looks at nothing
        return {}
    sites = parts_of(split.runner.task.observation_space, ARRIVAL)
    sightings = {site: StepStore(len(split.schedule)) for site in sites}
    hooks = [Hook(site, _cue_visible, store.append) for site, store in sightings.items()]
    split.runner.replay(split.control, split.schedule, hooks)
    return sightings


def _show_sightings(sightings: dict[str, StepStore], donors: np.ndarray) -> list[Hook]:
    """Returns hooks that replace an episode's k-th view of the cue with its donor's. If the donor
    had none, they take the first episode that had any."""
    hooks = []
    for site, store in sightings.items():
        saw_cue = store.counts > 0
        if saw_cue.any():
            sources = np.where((donors != NO_DONOR) & saw_cue[donors], donors, saw_cue.argmax())
            hooks.append(Hook(site, _cue_visible, store.playback(sources, loop=True)))
    return hooks


class _HiddenViews:
    """Plays a schedule, and keeps a row of numbers at each event at which the cue is hidden.

    A row holds what is seen, the mean of all that has been seen with the cue hidden (unless that
    is too wide), the last action, and the step. The events are the first steps, the first decision,
    the last step, and the `moments`, each with its step [episode]. `only` may limit them.
    """

    def __init__(
        self,
        split: EpisodeSet,
        schedule: Schedule,
        hooks: list[Hook],
        moments: dict[str, np.ndarray],
        only: list[Event] | None,
    ) -> None:
        self._task, self._moments, self._only = split.runner.task, moments, only
        count, width = len(schedule), len(_visible_names(self._task))
        self._by_step = StepStore(count)
        self._by_name: dict[Event, Activations] = defaultdict(lambda: Activations(count))
        self.steps: dict[Event, np.ndarray] = defaultdict(lambda: np.full(count, NEVER))
        """The step of each event in each episode, or NEVER."""
        self._sums = np.zeros((count, width if width <= _WIDEST_WITH_MEAN else 0), np.float32)
        self._counts = np.zeros((count, 1), np.float32)
        self._last_actions = np.zeros((count, self._task.action_count), np.float32)
        self.trace = split.runner.play(schedule, [*hooks, Hook.always(TRANSITION, self._keep)])
        self.labels_at = EpisodeSet(split.runner, schedule, self.trace).labels_at

    def values_at(self, event: Event) -> np.ndarray:
        """Returns the rows [episode, column] at the event; 0 in an episode that lacks it."""
        if isinstance(event, str):
            return self._by_name[event].values
        rows = Activations(len(self.trace.seeds))
        episodes = np.flatnonzero(self.steps[event] != NEVER)
        if len(episodes):
            rows.keep(self._by_step.read(episodes, event), episodes, event)
        return rows.values

    def steps_of(self, event: Event) -> np.ndarray:
        """Returns the event's step [episode]; NEVER if it comes too late to help any decision."""
        steps = self.steps[event]
        if self.trace.deciding is None:
            return steps
        last_decision = last_true(self.trace.deciding)
        return np.where((last_decision != NEVER) & (steps > last_decision), NEVER, steps)

    def _keep(self, transition: Transition, *_: object) -> None:
        """Stores this step's row for each event that it is, in the episodes that hide the cue."""
        context, actions = transition.context, transition.actions
        hidden = context.active & ~_cue_visible(context)
        episodes, seen = context.episodes[hidden], visible(self._task, context)[hidden]
        self._sums[episodes] += seen[:, : self._sums.shape[1]]
        self._counts[episodes] += 1
        mean = self._sums[episodes] / self._counts[episodes]
        step = np.full((len(seen), 1), context.step)
        values = np.hstack([seen, mean, self._last_actions[episodes], step], dtype=np.float32)
        for event, rows in self._events(context, hidden).items():
            if rows.any() and (self._only is None or event in self._only):
                store = self._by_name[event] if isinstance(event, str) else self._by_step
                store.keep(values[rows], episodes[rows], context.step)
                self.steps[event][episodes[rows]] = context.step
        space = self._task.actions
        taken = np.eye(space.size)[actions] if space.single else space.for_network(actions)
        self._last_actions[context.episodes] = taken

    def _events(self, context: StepContext, hidden: np.ndarray) -> dict[Event, np.ndarray]:
        """For each event, marks which of the `hidden` rows have it at this step."""
        episodes = context.episodes[hidden]
        all_rows = np.ones(len(episodes), bool)
        events: dict[Event, np.ndarray] = {"last step": all_rows}
        if context.step < _PROBED_STEPS:
            events[context.step] = all_rows
        for name, steps in self._moments.items():
            events[name] = steps[episodes] == context.step
        if context.frame.decision is not None:
            undecided = self.steps["decision"][episodes] == NEVER
            events["decision"] = context.frame.decision[hidden] & undecided
            # Count no step after the last decision as the last: only some choices lead to one.
            events["last step"] = context.frame.decision[hidden] | undecided
        return events


def _cue_visible(context: StepContext) -> np.ndarray:
    shown = context.frame.cue_visible
    return np.zeros_like(context.active) if shown is None else shown


def _visible_names(task: Task) -> list[str]:
    """Returns a name for each column that `visible` gives."""
    names = task.channels or channel_names(task.observation_space)
    return [*names, *(f"action_mask[{i}]" for i in range(task.action_count))]


def _column_names(task: Task) -> list[str]:
    """Returns a name for each column of `_HiddenViews`. A mean has the name of its channel."""
    seen = _visible_names(task)
    means = seen if len(seen) <= _WIDEST_WITH_MEAN else []
    last_action = ["the last action"] * task.action_count
    return [*seen, *means, *last_action, "the time"]
