"""Plays a chosen episode again, keeping what went on inside the agent, and checks it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lesion.agents.base import STATE
from lesion.errors import LesionError
from lesion.experiments.lab import Lab
from lesion.experiments.playing import Played, play_level
from lesion.experiments.replay.views import View, action_names, open_for_viewing, raw_text, views
from lesion.rollout.choice import probabilities
from lesion.rollout.hooks import POLICY, Hook, Now
from lesion.rollout.trace import Trace
from lesion.study.conditions import Condition
from lesion.study.sweeps import label, levels

_CHECKED = ("length", "return", "control_return", "first_difference", "edit_step")


@dataclass(frozen=True)
class Side:
    """The control or the treatment."""

    views: list[View]
    actions: list[Any]
    """Indices into the recording's `action_names`; text where actions are not Discrete."""
    policy: list[list[float]] | None
    """[step][action]; None for an agent that gives only its choice."""
    heat: np.ndarray | None
    """[step, unit]: the attention, or else the state, as the agent used it."""
    success: bool | None
    total: float


@dataclass(frozen=True)
class Recording:
    row: dict[str, Any]
    """The episode's row of episodes.parquet."""
    action_names: list[str]
    heat_site: str
    control: Side
    treatment: Side


class _Tape:
    """Hooks that follow one episode."""

    def __init__(self, lab: Lab, episode: int, site: str) -> None:
        self._task, self._episode = lab.task, episode
        self.heat: list[np.ndarray] = []
        self.policy: list[list[float]] = []
        self.observations: list[str] = []
        self.hooks = [Hook(site, self._its_row, self._heat), Hook(POLICY, self._note, self._policy)]

    def _its_row(self, now: Now) -> np.ndarray:
        return now.episodes == self._episode

    def _note(self, now: Now) -> np.ndarray:
        rows = self._its_row(now) & now.active
        if rows.any():
            self._mask = now.legal[rows]
            self.observations.append(raw_text(self._task.numbers(now.frame.observation)[rows][0]))
        return rows

    def _heat(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        self.heat.append(values[0].mean(axis=0) if values.ndim == 3 else values[0])

    def _policy(self, logits: np.ndarray, episodes: np.ndarray, step: int) -> None:
        if self._task.actions.single:
            self.policy.append(probabilities(logits, self._mask)[0].round(4).tolist())


def record(lab: Lab, condition: Condition, row: dict[str, Any]) -> Recording:
    """All test episodes are played, since donors and fitted edits depend on the others."""
    found = [level for level in levels(condition) if label(level.swept) == row["level"]]
    if not found or row["episode"] not in lab.test.schedule.seeds:
        raise _mismatch(row, "the study no longer has this level or test seed")
    episode = lab.test.schedule.seeds.tolist().index(row["episode"])
    site = "attention" if "attention" in lab.test.abilities.sites else STATE
    treated, untouched = _Tape(lab, episode, site), _Tape(lab, episode, site)
    played = play_level(lab, row["condition"], condition, found[0], treated.hooks)
    _check(played, episode, row)
    played.baseline.test.observe(untouched.hooks)
    control = _side(played.baseline, played.baseline.test.control, episode, untouched)
    count = lab.task.action_count if lab.task.actions.single else 0
    names = action_names(open_for_viewing(lab.settings), count)
    return Recording(row, names, site, control, _side(played.lab, played.trace, episode, treated))


def _check(played: Played, episode: int, row: dict[str, Any]) -> None:
    columns = played.columns()
    now = {name: columns[name][episode] for name in _CHECKED}
    for name, trace in (
        ("success", played.trace),
        ("control_success", played.baseline.test.control),
    ):
        if not pd.isna(row[name]):
            now[name] = trace.success is not None and trace.success[episode]
    for name, value in now.items():
        if not np.isclose(float(value), float(row[name])):
            raise _mismatch(row, f"its {name} is {value}, but {row[name]} was recorded")


def _mismatch(row: dict[str, Any], cause: str) -> LesionError:
    return LesionError(
        f"episode {row['episode']} does not play as episodes.parquet says: {cause}. "
        "Run the workflow to bring the results up to date."
    )


def _side(lab: Lab, trace: Trace, episode: int, tape: _Tape) -> Side:
    moves = trace.moves[episode, : trace.length[episode]]
    taken = [lab.task.actions.for_env(move) for move in moves]
    actions = moves.tolist() if lab.task.actions.single else [raw_text(one) for one in taken]
    env = open_for_viewing(lab.settings)
    if env is None:
        shown = [View(None, text, None) for text in [*tape.observations, ""]]
    else:
        shown = list(views(env, int(trace.seeds[episode]), lab.test.schedule.cues[episode], taken))
    heat = np.array(tape.heat) if tape.heat and tape.heat[0].size else None
    success = None if trace.success is None else bool(trace.success[episode])
    return Side(shown, actions, tape.policy or None, heat, success, float(trace.returns[episode]))
