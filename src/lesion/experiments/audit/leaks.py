"""Does anything that reaches the agent tell the cue while `cue_visible` is false?"""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from lesion.experiments.abilities import Unavailable
from lesion.experiments.bench import Bench, Reading
from lesion.experiments.probes import Probe
from lesion.rollout.hooks import Now
from lesion.rollout.log import visible
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import NEVER
from lesion.tasks.base import Frame, Task
from lesion.tasks.spaces import channel_names

Finding = dict[str, Any]
_PROBED_STEPS = 64
_FEWEST_ROWS = 20


def find_leak(validation: Bench, test: Bench) -> Finding:
    """Both benches hold the random policy."""
    task = test.player.task
    if not task.cues:
        return {"method": None, "reason": "the task gives no info['cue']."}
    if _first_frame(test).cue_visible is None:
        return {"method": None, "reason": "the task gives no info['cue_visible']."}
    if test.unrepeatable:
        return _by_probe(validation, test)  # twins of a task that does not repeat always differ
    return _by_twins(test) or _by_probe(validation, test)


def _by_twins(bench: Bench) -> Finding | None:
    """Give each episode's actions to its twin. None if no twin can share them."""
    task, control = bench.player.task, bench.control
    twins = bench.twins.schedule
    hidden: np.ndarray = np.zeros(control.actions.shape, bool)
    shared: np.ndarray = np.ones(len(twins), bool)

    def watch(now: Now, *_: Any) -> None:
        if now.step < hidden.shape[1]:
            rows = now.episodes
            hidden[rows, now.step] = now.active & shared[rows] & ~_cue_visible(now)
            if now.frame.mask is not None:  # an illegal action ends what the two have in common
                shared[rows] &= task.actions.allows(control.moves[rows, now.step], now.legal)

    trace = bench.player.play(twins, script=control.script(), watch=watch)
    steps = min(trace.views.shape[1], hidden.shape[1])
    honoured = np.array([a == b for a, b in zip(trace.cues, twins.cues, strict=True)])
    compared = (hidden & _hidden(bench) & honoured[:, None])[:, :steps]
    if not compared.any():
        return None
    differs = compared & (trace.views[:, :steps] != control.views[:, :steps])
    decided = honoured & (control.decision != NEVER)
    finding: Finding = {
        "method": "twins",
        "episodes": int(compared.any(axis=1).sum()),
        "steps": int(compared.sum()),
        "decisions": None if _first_frame(bench).decision is None else int(decided.sum()),
        "leaking_episodes": int(differs.any(axis=1).sum()),
    }
    for step, row in np.argwhere(differs.T)[:1]:
        one, other = (_view(bench, schedule, row, step) for schedule in (bench.schedule, twins))
        channel = _channel(task, int(np.flatnonzero(one != other)[0]))
        finding |= {"channel": channel, "step": int(step), "episode": int(control.seeds[row])}
    return finding


def _by_probe(validation: Bench, test: Bench) -> Finding:
    """Probe each step apart, so that a leak at one step is not drowned by the rest.

    Half of the validation episodes choose the step; the test episodes then score it.
    """
    fitting, scoring = _hidden_views(validation), _hidden_views(test)
    candidates = []
    for step, reading in fitting.items():
        values, labels = reading.flat, validation.labels[reading.found]
        half = len(values) // 2
        if half >= _FEWEST_ROWS // 2 and step in scoring:
            with suppress(Unavailable):
                score = Probe(values[:half], labels[:half]).score(values[half:], labels[half:])
                candidates.append((score.accuracy - score.count**-0.5, step))
    for _, step in sorted(candidates, key=lambda candidate: -candidate[0]):
        with suppress(Unavailable):
            probe = Probe(fitting[step].flat, validation.labels[fitting[step].found])
            score = probe.score(scoring[step].flat, test.labels[scoring[step].found])
            channel = _channel(test.player.task, int(np.abs(probe.weights).max(axis=0).argmax()))
            found = {"accuracy": score.accuracy, "episodes": score.count}
            return {"method": "probe", "channel": channel, "step": step, **found}
    return {"method": None, "reason": "too few steps hide the cue."}


def _hidden_views(bench: Bench) -> dict[int | str, Reading]:
    """What is seen while the cue is hidden: at each early step, and at the first decision."""
    readings: dict[int | str, Reading] = defaultdict(lambda: Reading(len(bench.schedule)))
    decided = np.zeros(len(bench.schedule), bool)

    def watch(now: Now, *_: Any) -> None:
        hidden = now.active & ~_cue_visible(now)
        events: dict[int | str, np.ndarray] = {now.step: hidden & (now.step < _PROBED_STEPS)}
        if now.frame.decision is not None:
            events["decision"] = hidden & now.frame.decision & ~decided[now.episodes]
            decided[now.episodes] |= now.frame.decision
        for event, rows in events.items():
            if rows.any():
                readings[event].keep(
                    visible(bench.player.task, now)[rows], now.episodes[rows], now.step
                )

    bench.player.play(bench.schedule, watch=watch)
    return dict(readings)


def _hidden(bench: Bench) -> np.ndarray:
    """[episode, step]: where the control's cue is hidden."""
    hidden = np.zeros(bench.control.actions.shape, bool)

    def watch(now: Now, *_: Any) -> None:
        hidden[now.episodes, now.step] = now.active & ~_cue_visible(now)

    bench.player.play(bench.schedule, script=bench.control.script(), watch=watch)
    return hidden


def _view(bench: Bench, schedule: Schedule, row: int, step: int) -> np.ndarray:
    seen: list[np.ndarray] = []
    script = bench.control.script().take(np.array([row]))
    bench.player.play(
        schedule.take(np.array([row])),
        script=script,
        watch=lambda now, *_: seen.append(visible(bench.player.task, now)[0]),
    )
    return seen[step]


def _first_frame(bench: Bench) -> Frame:
    first = bench.schedule.take(np.arange(min(len(bench.schedule), _FEWEST_ROWS)))
    return bench.player.task.start(first.seeds, first.cues).observe()


def _cue_visible(now: Now) -> np.ndarray:
    shown = now.frame.cue_visible
    return np.zeros_like(now.active) if shown is None else shown


def _channel(task: Task, column: int) -> str:
    names = task.channels or channel_names(task.observation_space)
    return names[column] if column < len(names) else f"action_mask[{column - len(names)}]"
