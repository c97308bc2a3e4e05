"""Does anything that reaches the agent tell the cue while `cue_visible` is false?

Twins that look alike under the same actions rule that out. Twins may differ and still tell
nothing, so then, or without twins, a probe has to read the cue. The agent is shown other
sightings of the cue than the true ones, or an agent's own moves would give the cue away.
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial

import numpy as np

from lesion.agents.hooks import ARRIVAL, TRANSITION, Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import Unavailable
from lesion.experiments.donors import partners
from lesion.experiments.episodes import Activations, EpisodeSet
from lesion.experiments.probes import Decoder, Rows, best_kind
from lesion.experiments.store import StepStore
from lesion.results.records import Leak
from lesion.rollout.recorder import visible
from lesion.rollout.runner import Schedule, Transition
from lesion.rollout.trace import NEVER, Trace, first_true, last_true, widen
from lesion.tasks.base import Task
from lesion.tasks.spaces import channel_names, parts_of

Event = int | str
"""A step, or the name of a moment that each episode has at a step of its own."""
_PROBED_STEPS = 64
_FEWEST_ROWS = 12
_WIDEST_WITH_MEAN = 512
_KINDS = ("linear", "trees")


def find_leak(validation: EpisodeSet, test: EpisodeSet) -> Leak:
    """Along the paths of the policy that plays these episodes."""
    if not test.runner.task.cues:
        return Leak(method=None, reason="the task gives no info['cue'].", cause="no-cue")
    if test.control.shown is None:
        return Leak(method=None, reason="the task gives no info['cue_visible'].")
    if not (test.control.mask & ~test.control.shown).any():
        return Leak(method=None, reason="the cue is never hidden.")
    # The twins of a task that does not repeat always differ.
    if test.unrepeatable or not (test.yoke.usable and test.yoke.complete):
        return _by_probe(validation, test, paired=False)
    compared = test.yoke.shared & test.yoke.in_time & ~test.yoke.shown
    strays = test.yoke.strays & compared
    if not compared.any():
        return _by_probe(validation, test, paired=False)
    if strays.any():
        leak = _by_probe(validation, test, paired=True)
        leak.differing = int(strays.any(axis=1).sum())
        return leak
    decided = test.control.deciding
    return Leak(
        method="twins",
        episodes=int(compared.any(axis=1).sum()),
        steps=int(compared.sum()),
        decisions=None if decided is None else int((decided & test.yoke.shared).any(1).sum()),
    )


def _by_probe(validation: EpisodeSet, test: EpisodeSet, paired: bool) -> Leak:
    """Each step is probed apart, so that a leak at one is not drowned by the rest.

    Validation episodes choose the step and the probe, and test episodes score them.
    """
    task, fitting = test.runner.task, _HiddenRows(validation, paired)
    candidates: list[tuple[float, int, Event, str]] = []
    for event in fitting.events:
        with suppress(Unavailable):
            rows, late = fitting.at(event)
            kind, score = best_kind(rows, _KINDS, trees=8)
            # Of equals, the earliest; and one that comes after a choice only if it stands out.
            merit = round(score.accuracy - score.count**-0.5, 6) - 0.1 * late
            candidates.append((-merit, len(candidates), event, kind))
    scoring = _HiddenRows(test, paired, [event for *_, event, _ in sorted(candidates)[:3]])
    for *_, event, kind in sorted(candidates)[:3]:
        with suppress(Unavailable):
            (rows, late), decoder = scoring.at(event), Decoder(fitting.at(event)[0], kind)
            score, channel = decoder.score(rows), _channel(task, decoder.telling_unit())
            leak = Leak(method="probe", channel=channel, step=event, late=late)
            leak.accuracy, leak.episodes = score.accuracy, score.count
            return leak
    return Leak(method="too few")


class _HiddenRows:
    """Plays a split, and gives a probe's rows for one event at a time."""

    def __init__(self, split: EpisodeSet, paired: bool, only: list[Event] | None = None) -> None:
        self._split, self._paired = split, paired
        sightings, everyone = _Sightings(split), np.arange(len(split.schedule))
        if paired:
            plays = [(split.schedule, []), (split.twins.schedule, sightings.hooks(everyone))]
        else:
            donors = partners(np.zeros_like(everyone), split.schedule.seeds, same=True)
            plays = [(split.schedule, sightings.hooks(donors))]
        moments = {"first difference": first_true(split.yoke.strays)} if paired else {}
        self._views = [_Views(split, *play, moments, only) for play in plays]
        self.events = sorted(self._views[0].steps, key=lambda one: (isinstance(one, str), one))

    def at(self, event: Event) -> tuple[Rows, bool]:
        """Its rows, and whether merely being still in play may tell the cue there."""
        split, paired, views = self._split, self._paired, self._views
        readings, steps = zip(*(one.at(event) for one in views), strict=True)
        pairs = [(one.trace, at) for one, at in zip(views, steps, strict=True)]
        labels = np.array([_labels(split, trace, at) for trace, at in pairs])
        kept = np.all([at != NEVER for at in steps], axis=0) & (labels >= 0).all(axis=0)
        # By the earlier of a pair: a twin that always errs would make its second try look fair.
        late = np.max(steps, axis=0) > np.min([_last_fair_step(one.trace) for one in views], axis=0)
        if paired and kept.any():
            kept &= (readings[0].values != readings[1].values).any(axis=1)
            # After a choice, going on tells that it was wrong. Only what is shown then is a leak.
            nothing_new = (steps[0] != steps[1]) | _look_alike(views, steps[0])
            kept &= (labels[0] != labels[1]) & ~(late & nothing_new)
        if kept.sum() < _FEWEST_ROWS:
            raise Unavailable("too few episodes reach this point.")
        values = np.stack([reading.values[kept] for reading in readings], axis=1)
        if paired:
            values[late[kept], :, -1 - split.runner.task.action_count : -1] = 0
        rows = Rows(values.reshape(-1, values.shape[2]), labels[:, kept].T.ravel(), paired)
        return rows, not paired and bool(late[kept].any())


def _look_alike(views: list["_Views"], steps: np.ndarray) -> np.ndarray:
    """Whether each episode shows, at its step, what its twin does."""
    width, rows = max(one.trace.views.shape[1] for one in views), np.arange(len(steps))
    own, twin = (widen(one.trace.views, width, 0)[rows, steps] for one in views)
    return own == twin


def _labels(split: EpisodeSet, trace: Trace, steps: np.ndarray) -> np.ndarray:
    return EpisodeSet(split.runner, split.schedule, trace).labels_at(steps)


def _last_fair_step(trace: Trace) -> np.ndarray:
    """After a choice, an episode may go on only because the choice was wrong."""
    if trace.deciding is None:
        return np.full(len(trace.seeds), trace.length.min() - 1)
    return np.where(trace.recall == NEVER, trace.length, trace.recall)


class _Sightings:
    """What the control saw while the cue showed, to be shown in place of other sightings."""

    def __init__(self, split: EpisodeSet) -> None:
        count, parts = len(split.schedule), parts_of(split.runner.task.observation_space, ARRIVAL)
        sites = [] if isinstance(split.runner.agent, UniformPolicy) else list(parts)
        self._seen = {site: (StepStore(count), np.zeros(count, int)) for site in sites}
        """By part, the sightings and each episode's count of them."""
        if sites:
            hooks = [Hook(site, _cue_visible, partial(self._keep, site)) for site in sites]
            split.runner.play(split.schedule, hooks, split.control.forced_actions())

    def hooks(self, donors: np.ndarray) -> list[Hook]:
        """An episode's k-th sighting becomes its donor's, or failing that any episode's."""
        hooks = []
        for site, (_, counts) in self._seen.items():
            if counts.any():
                own = np.where((donors >= 0) & (counts[donors] > 0), donors, (counts > 0).argmax())
                show = partial(self._show, site, own, np.zeros_like(donors))
                hooks.append(Hook(site, _cue_visible, show))
        return hooks

    def _keep(self, site: str, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        tape, counts = self._seen[site]
        tape.keep(values, episodes, counts[episodes])
        counts[episodes] += 1

    def _show(
        self,
        site: str,
        donors: np.ndarray,
        shown: np.ndarray,
        values: np.ndarray,
        episodes: np.ndarray,
        step: int,
    ) -> np.ndarray:
        tape, counts = self._seen[site]
        shown[episodes] += 1
        return tape.read(donors[episodes], (shown[episodes] - 1) % counts[donors[episodes]])


class _Views:
    """Plays, and keeps at each event with the cue hidden: what is seen, the mean of all that has
    been seen so, the action before, and the step."""

    def __init__(
        self,
        split: EpisodeSet,
        schedule: Schedule,
        hooks: list[Hook],
        moments: dict[str, np.ndarray],
        only: list[Event] | None,
    ) -> None:
        self._task, self._moments, self._only = split.runner.task, moments, only
        count, width = len(schedule), len(_names(self._task))
        self._by_step = StepStore(count)
        self._by_name: dict[Event, Activations] = defaultdict(lambda: Activations(count))
        self.steps: dict[Event, np.ndarray] = defaultdict(lambda: np.full(count, NEVER))
        self._sums = np.zeros((count, width * (width <= _WIDEST_WITH_MEAN)), np.float32)
        self._counts = np.zeros((count, 1), np.float32)
        self._actions = np.zeros((count, self._task.action_count), np.float32)
        self.trace = split.runner.play(schedule, [*hooks, Hook.always(TRANSITION, self._keep)])

    def at(self, event: Event) -> tuple[Activations, np.ndarray]:
        """With each episode's step. What follows the last decision can help no choice."""
        steps, deciding = self.steps[event], self.trace.deciding
        last = np.full(len(steps), NEVER) if deciding is None else last_true(deciding)
        reading = self._by_name[event] if isinstance(event, str) else Activations(len(steps))
        if isinstance(event, int) and len(episodes := np.flatnonzero(steps != NEVER)):
            reading.keep(self._by_step.read(episodes, event), episodes, event)
        return reading, np.where((last != NEVER) & (steps > last), NEVER, steps)

    def _keep(self, transition: Transition, *_: object) -> None:
        context, actions = transition.context, transition.actions
        hidden, space = context.active & ~_cue_visible(context), self._task.actions
        episodes, seen = context.episodes[hidden], visible(self._task, context)[hidden]
        self._sums[episodes] += seen[:, : self._sums.shape[1]]
        self._counts[episodes] += 1
        mean, step = self._sums[episodes] / self._counts[episodes], np.full(len(seen), context.step)
        values = np.hstack([seen, mean, self._actions[episodes], step[:, None]], dtype=np.float32)
        for event, rows in self._events(context, hidden).items():
            if rows.any() and (self._only is None or event in self._only):
                store = self._by_name[event] if isinstance(event, str) else self._by_step
                store.keep(values[rows], episodes[rows], context.step)
                self.steps[event][episodes[rows]] = context.step
        taken = np.eye(space.size)[actions] if space.single else space.for_network(actions)
        self._actions[context.episodes] = taken

    def _events(self, context: StepContext, hidden: np.ndarray) -> dict[Event, np.ndarray]:
        episodes, everyone = context.episodes[hidden], np.ones(hidden.sum(), bool)
        events: dict[Event, np.ndarray] = {"last step": everyone}
        events |= {context.step: everyone} if context.step < _PROBED_STEPS else {}
        events |= {name: steps[episodes] == context.step for name, steps in self._moments.items()}
        if context.frame.decision is not None:
            first = self.steps["decision"][episodes] == NEVER
            events["decision"] = context.frame.decision[hidden] & first
            # Or those that go on after their last decision would drop out, by their choice.
            events["last step"] = context.frame.decision[hidden] | first
        return events


def _cue_visible(context: StepContext) -> np.ndarray:
    shown = context.frame.cue_visible
    return np.zeros_like(context.active) if shown is None else shown


def _names(task: Task) -> list[str]:
    """Of the columns that `visible` gives."""
    names = task.channels or channel_names(task.observation_space)
    return [*names, *(f"action_mask[{i}]" for i in range(task.action_count))]


def _channel(task: Task, column: int) -> str:
    names = _names(task)
    names *= 1 + (len(names) <= _WIDEST_WITH_MEAN)
    return [*names, *["the last action"] * task.action_count, "the time"][column]
