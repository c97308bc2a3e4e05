"""Chooses a recorded episode and plays it again, keeping what went on inside the agent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lesion.agents.base import STATE
from lesion.agents.hooks import ARRIVAL, REMEMBERED, TRANSITION, Hook, StepContext
from lesion.errors import LesionError, Unavailable, unknown
from lesion.experiments.analyses.profile import Profile
from lesion.experiments.analyses.variables import Variables
from lesion.experiments.analysis import Analysis
from lesion.experiments.lab import Lab
from lesion.experiments.replay.rendering import (
    PICTURE_BYTES,
    View,
    action_names,
    as_seen,
    open_for_viewing,
    raw_text,
    views,
    with_ring,
)
from lesion.experiments.replay.stepwise import Probes, Readings, StepProfile, step_profile
from lesion.experiments.runner import Played, play_level
from lesion.rollout.runner import Transition
from lesion.rollout.selector import probabilities
from lesion.rollout.trace import NEVER, Trace
from lesion.study.conditions import Condition, label, levels
from lesion.tables import Groups, Key
from lesion.tasks.base import BatchedTask
from lesion.tasks.spaces import OBSERVATION

_CHECKED = ("length", "return", "control_return", "first_difference", "edit_step")


@dataclass(frozen=True)
class Request:
    """Which episode to replay. `choose` settles what is None."""

    agent: str | None = None
    condition: str | None = None
    level: str | None = None
    run: int | None = None
    episode: int | None = None


def choose(episodes: Groups, levels: list[Key], request: Request) -> pd.Series:
    """A row of episodes.parquet: of the level with the largest harm, in its first run, the
    first episode that the condition spoils."""
    keys = pd.DataFrame(levels, columns=["agent", "condition", "level"])
    for key in keys.columns:
        keys = _narrowed(keys, key, getattr(request, key))

    def harmed(key: Key, columns: list[str] | None = None) -> pd.DataFrame:
        rows = episodes.read(key, columns).to_pandas()
        score = "return" if rows["success"].isna().all() else "success"
        return rows.assign(harm=rows[f"control_{score}"].astype(float) - rows[score].astype(float))

    def harm(key: Key) -> float:
        rows = harmed(key, ["run", "success", "return", "control_success", "control_return"])
        own = rows if request.run is None else rows[rows["run"] == request.run]
        return float(np.nan_to_num(own["harm"].mean(), nan=-np.inf))

    rows = _narrowed(harmed(max(map(tuple, keys.to_numpy()), key=harm)), "run", request.run)
    rows = rows[rows["run"] == rows["run"].iloc[0]]
    if request.episode is None:
        return rows.loc[(2 * (rows["harm"] > 0) + rows["paired"]).idxmax()]
    if request.episode not in rows["episode"].to_numpy():
        first, last = rows["episode"].min(), rows["episode"].max()
        raise LesionError(
            f"unknown episode {request.episode}. The test seeds are {first} to {last}."
        )
    return rows[rows["episode"] == request.episode].iloc[0]


def _narrowed(rows: pd.DataFrame, key: str, wanted: str | int | None) -> pd.DataFrame:
    if wanted is None:
        return rows
    valid = list(rows[key].unique())
    if key == "level":  # `sigma=1` may be given as `1`
        wanted = next((one for one in valid if one.partition("=")[2] == wanted), wanted)
    if wanted not in valid:
        scope = "" if key == "agent" else " for this agent" if key == "condition" else " here"
        raise LesionError(unknown(f"{key}{scope}:" if scope else key, wanted, filter(str, valid)))
    return rows[rows[key] == wanted]


@dataclass(frozen=True)
class Side:
    """The control or the treatment."""

    views: list[View]
    actions: list[Any]
    """Indices into the recording's `action_names`; text where actions are not Discrete."""
    policy: list[list[float]] | None
    """[step][action]; None for an agent that gives only its choice."""
    values: list[float] | None
    """The critic's estimate at each step."""
    heat: np.ndarray | None
    """[step, unit]: the attention, or else the state, as the agent used it."""
    success: bool | None
    total: float
    readings: dict[str, dict[int, tuple[str, str]]] = field(default_factory=dict)
    """By variable and step: its value, and what a probe reads."""


@dataclass(frozen=True)
class Replay:
    """One episode, with and without a condition."""

    row: pd.Series
    """The episode's row of episodes.parquet."""
    action_names: list[str]
    heat_site: str
    control: Side
    treatment: Side
    profile: StepProfile | None = None
    probed_site: str = ""
    ring: str = ""
    """What a ring in the treatment's pictures marks."""
    into_memory: bool = False
    """The edited observation reached only the next state."""


class _Follower:
    """Hooks that follow one episode."""

    def __init__(self, lab: Lab, episode: int, site: str) -> None:
        self._task, self._episode, self._agent = lab.task, episode, lab.agent
        self.heat: list[np.ndarray] = []
        self.policy: list[list[float]] = []
        self.values: list[float] = []
        self.observations: list[str] = []
        self.edited: dict[int, np.ndarray | str] = {}
        """By step, what an edit made of the observation."""
        self.into_memory, self._room = False, PICTURE_BYTES
        self.hooks = [Hook(site, self._its_row, self._heat), Hook.always(TRANSITION, self._note)]

    def watch(self, site: str, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        stem, _, key = site.partition(".")
        if stem not in (OBSERVATION, ARRIVAL, REMEMBERED) or self._episode not in episodes:
            return
        self.into_memory, before = stem == REMEMBERED, self.edited.get(step, "")
        shown = as_seen(values[episodes == self._episode][0])
        if isinstance(shown, np.ndarray):
            self._room -= shown.size
            self.edited[step] = shown if self._room > 0 else "(too many pictures to keep)"
        elif isinstance(before, str):  # of several parts, a picture is the one shown
            self.edited[step] = f"{before}\n{key and f'{key}: '}{shown}".lstrip("\n")

    def _its_row(self, context: StepContext) -> np.ndarray:
        return context.episodes == self._episode

    def _note(self, transition: Transition, *_: object) -> None:
        context, output = transition[:2]
        if not (rows := self._its_row(context) & context.active).any():
            return
        if isinstance(self._task, BatchedTask):
            self.observations.append(
                raw_text(self._task.numbers(context.frame.observation)[rows][0])
            )
        if output.logits is not None and self._task.actions.single:
            legal = context.legal[rows] | (not self._agent.heeds_mask)
            self.policy.append(probabilities(output.logits[rows], legal)[0].round(4).tolist())
        if output.value is not None and self._agent.has_critic:
            self.values.append(float(f"{output.value[rows][0]:.4g}"))

    def _heat(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        self.heat.append(values[0].mean(axis=0) if values.ndim == 3 else values[0])


def record(
    lab: Lab, condition: Condition, row: pd.Series, analyses: Sequence[Analysis] = ()
) -> Replay:
    """All test episodes are played, since donors and fitted edits depend on the others. The
    study's `analyses` say whether to add a profile and the variables."""
    found = [level for level in levels(condition) if label(level.swept) == row["level"]]
    if not found or row["episode"] not in lab.test.schedule.seeds:
        raise _mismatch(row, "the study no longer has this level or test seed")
    episode = lab.test.schedule.seeds.tolist().index(row["episode"])
    site = "attention" if "attention" in lab.test.abilities.sites else STATE
    treated, untouched = _Follower(lab, episode, site), _Follower(lab, episode, site)
    probes = _probes(lab, analyses)
    splits = (lab.variant(found[0].task, condition.checkpoint) if probes else lab).test, lab.test
    readers = [Readings(probes, split, episode) for split in splits if probes]
    for follower, reader in zip((treated, untouched), readers, strict=False):
        follower.hooks += reader.hooks
    played = play_level(lab, row["condition"], condition, found[0], treated.hooks, treated.watch)
    _check(played, episode, row)
    played.baseline.test.observe(untouched.hooks)
    marks = [int(row[key]) for key in ("edit_step", "first_difference") if row[key] != NEVER]
    control = _side(played.baseline, played.baseline.test.control, episode, untouched, marks)
    count = lab.task.action_count if lab.task.actions.single else 0
    with open_for_viewing(lab.settings) as env:
        names = action_names(env, count)
    treatment = _side(played.lab, played.trace, episode, treated, marks)
    if probes and condition.checkpoint == "selected":  # the probes are of those weights
        treatment = replace(treatment, readings=readers[0].texts())
        control = replace(control, readings=readers[1].texts())
    profile = _profile(played.baseline, analyses, episode, marks[-1] if marks else 0)
    ring, places = (played.trial and played.trial.ring) or ("", None)
    if places is not None:
        treatment = replace(treatment, views=_ringed(treatment.views, places[episode]))
    extras = profile, probes.site if probes else "", ring, treated.into_memory
    return Replay(row, names, site, control, treatment, *extras)


def _ringed(shown: list[View], place: np.ndarray) -> list[View]:
    """Steps that share a picture still do."""
    worlds = {id(view.world): view.world for view in shown if view.world is not None}
    ringed = {key: with_ring(world, place) for key, world in worlds.items()}
    return [replace(view, world=ringed.get(id(view.world))) for view in shown]


def _probes(lab: Lab, analyses: Sequence[Analysis]) -> Probes | None:
    for one in analyses if lab.task.study_names.variables else ():
        if isinstance(one, Variables):
            with suppress(Unavailable):
                one.check(lab.test.abilities)
                return Probes(lab, one.site)
    return None


def _profile(lab: Lab, analyses: Sequence[Analysis], episode: int, step: int) -> StepProfile | None:
    for one in (one for one in analyses if isinstance(one, Profile)):
        with suppress(Unavailable):
            one.check(lab.test.abilities)
            return step_profile(lab, episode, one.lags, step)
    return None


def _check(played: Played, episode: int, row: pd.Series) -> None:
    columns = played.columns()
    now = {name: columns[name][episode] for name in _CHECKED}
    control = played.baseline.test.control
    for name, trace in (("success", played.trace), ("control_success", control)):
        if not pd.isna(row[name]):
            now[name] = trace.success is not None and trace.success[episode]
    for name, value in now.items():
        if not np.isclose(float(value), float(row[name])):
            raise _mismatch(row, f"its {name} is {value}, but {row[name]} was recorded")


def _mismatch(row: pd.Series, cause: str) -> LesionError:
    return LesionError(
        f"episode {row['episode']} does not play as episodes.parquet says: {cause}. "
        "Run the workflow to bring the results up to date."
    )


def _side(lab: Lab, trace: Trace, episode: int, seen: _Follower, marks: list[int]) -> Side:
    moves = trace.moves[episode, : trace.length[episode]]
    taken = [lab.task.actions.for_env(move) for move in moves]
    actions = moves.tolist() if lab.task.actions.single else [raw_text(one) for one in taken]
    seed, cue = int(trace.seeds[episode]), lab.test.schedule.cues[episode]
    with open_for_viewing(lab.settings) as env:
        texts = (View(None, text, None, i) for i, text in enumerate([*seen.observations, ""]))
        shown = list(texts if env is None else views(env, seed, cue, taken, marks))
    shown = [replace(view, edited=seen.edited.get(step)) for step, view in enumerate(shown)]
    heat = np.array(seen.heat) if seen.heat and seen.heat[0].size else None
    success = None if trace.success is None else bool(trace.success[episode])
    outputs = seen.policy or None, seen.values or None
    return Side(shown, actions, *outputs, heat, success, float(trace.returns[episode]))
