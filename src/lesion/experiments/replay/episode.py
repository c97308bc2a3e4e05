"""Chooses a recorded episode and plays it again, keeping what went on inside the agent."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lesion.agents.base import STATE
from lesion.agents.hooks import ARRIVAL, REMEMBERED, TRANSITION, Hook, StepContext
from lesion.errors import LesionError, Unavailable, unknown
from lesion.experiments.analyses.profile import Profile
from lesion.experiments.analyses.variables.analysis import Variables
from lesion.experiments.analysis import Analysis
from lesion.experiments.lab import Lab
from lesion.experiments.replay.rendering import (
    PICTURE_BYTES,
    View,
    action_names,
    as_seen,
    named_text,
    open_for_viewing,
    raw_text,
    views,
    with_ring,
)
from lesion.experiments.replay.stepwise import (
    ProbeReadings,
    StepProfile,
    VariableProbes,
    step_profile,
)
from lesion.experiments.runner import Played, play_level
from lesion.rollout.runner import Transition
from lesion.rollout.selector import probabilities
from lesion.rollout.trace import NEVER, Trace
from lesion.study.conditions import Condition, label, levels
from lesion.tables import Groups, Key
from lesion.tasks.spaces import OBSERVATION, Observation
from lesion.tasks.trees import map_with_path

StateNamer = Callable[[np.ndarray], str]
"""An agent's state [unit] → the nearest state of its machine, in words."""
_TOO_MANY = "(too many pictures to keep)"
_CHECKED_COLUMNS = ("length", "return", "control_return", "first_difference", "edit_step")


@dataclass(frozen=True)
class Request:
    """Which episode to replay. `choose` settles what is None."""

    agent: str | None = None
    condition: str | None = None
    level: str | None = None
    run: int | None = None
    episode: int | None = None


def choose(episodes: Groups, levels: list[Key], request: Request) -> pd.Series:
    """Returns the row of episodes.parquet to replay. Where the request leaves it open, that is in
    the level with the largest harm, in its first run, the first episode that the condition spoils.
    """
    keys = pd.DataFrame(levels, columns=["agent", "condition", "level"])
    for key in keys.columns:
        keys = _narrowed(keys, key, getattr(request, key))

    def rows_with_harm(key: Key, columns: list[str] | None = None) -> pd.DataFrame:
        rows = episodes.read(key, columns).to_pandas()
        score = "return" if rows["success"].isna().all() else "success"
        return rows.assign(harm=rows[f"control_{score}"].astype(float) - rows[score].astype(float))

    def mean_harm(key: Key) -> float:
        columns = ["run", "success", "return", "control_success", "control_return"]
        rows = rows_with_harm(key, columns)
        if request.run is not None:
            rows = rows[rows["run"] == request.run]
        return float(np.nan_to_num(rows["harm"].mean(), nan=-np.inf))

    most_harmful = max(map(tuple, keys.to_numpy()), key=mean_harm)
    rows = _narrowed(rows_with_harm(most_harmful), "run", request.run)
    rows = rows[rows["run"] == rows["run"].iloc[0]]
    if request.episode is None:
        preference = 2 * (rows["harm"] > 0) + rows["paired"]  # spoiled, or else at least edited
        return rows.loc[preference.idxmax()]
    if request.episode not in rows["episode"].to_numpy():
        first, last = rows["episode"].min(), rows["episode"].max()
        raise LesionError(
            f"unknown episode {request.episode}. The test seeds are {first} to {last}."
        )
    return rows[rows["episode"] == request.episode].iloc[0]


def _narrowed(rows: pd.DataFrame, key: str, wanted: str | int | None) -> pd.DataFrame:
    """Keeps the rows whose `key` is `wanted`, unless that is None. It is an error if none is."""
    if wanted is None:
        return rows
    valid = list(rows[key].unique())
    if key == "level":  # `sigma=1` may be given as `1`
        wanted = next((level for level in valid if level.partition("=")[2] == wanted), wanted)
    if wanted not in valid:
        kind = {"agent": "agent", "condition": "condition for this agent:"}.get(key, f"{key} here:")
        raise LesionError(unknown(kind, wanted, filter(str, valid)))
    return rows[rows[key] == wanted]


@dataclass(frozen=True)
class Side:
    """What the replay shows of one play of the episode: the control, or the treatment."""

    views: list[View]
    actions: list[Any]
    """Indices into the replay's `action_names`; text where actions are not Discrete."""
    policy: list[list[float]] | None
    """The probabilities [step][action]; None for an agent that gives only its choice."""
    values: list[float] | None
    """The critic's estimate at each step."""
    heat: np.ndarray | None
    """[step, unit]: the attention, or else the state, as the agent used it."""
    success: bool | None
    total: float
    """The episode's return."""
    readings: dict[str, dict[int, tuple[str, str]]] = field(default_factory=dict)
    """By variable and step: its value, and what a probe reads."""
    machine_states: list[str] = field(default_factory=list)
    """For each step, the state of the run's machine that the agent's own is nearest to."""


@dataclass(frozen=True)
class Replay:
    """One episode, with and without a condition."""

    row: pd.Series
    """The episode's row of episodes.parquet."""
    action_names: list[str]
    heat_site: str
    """The site that the heat map shows."""
    control: Side
    treatment: Side
    profile: StepProfile | None = None
    probed_site: str = ""
    ring: str = ""
    """What a ring in the treatment's pictures marks."""
    into_memory: bool = False
    """Whether the edited observation reached only the next state."""


class _Follower:
    """Its `hooks` keep what the agent saw and gave at each step of one episode, and in `heat` the
    values of `site`, for the replay's heat map."""

    def __init__(self, lab: Lab, episode: int, site: str) -> None:
        self._task, self._episode, self._agent = lab.task, episode, lab.agent
        self.heat: list[np.ndarray] = []
        self.policy: list[list[float]] = []
        self.values: list[float] = []
        self.observations: list[np.ndarray | str] = []
        """What it saw, in a task that has no Gymnasium form to draw that."""
        self.edited: dict[int, np.ndarray | str] = {}
        """By step, what an edit made of the observation."""
        self.into_memory = False
        self.machine_states: list[str] = []
        self._bytes_left = PICTURE_BYTES
        self.hooks = [
            Hook(site, self._in_episode, self._keep_heat),
            Hook.always(TRANSITION, self._keep_step),
        ]

    def follow_machine(self, name_state: StateNamer) -> None:
        """Adds a hook that keeps the machine's state at each step."""

        def keep(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
            self.machine_states.append(name_state(values[0]) if step else "the start")

        self.hooks.append(Hook(STATE, self._in_episode, keep))

    def watch(self, site: str, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        """Is shown what each edit leaves, and keeps that if it is this episode's observation."""
        stem, _, key = site.partition(".")
        if stem not in (OBSERVATION, ARRIVAL, REMEMBERED) or self._episode not in episodes:
            return
        self.into_memory = stem == REMEMBERED
        before = self.edited.get(step, "")
        shown = self._shown(values[episodes == self._episode], is_whole=not key)
        if isinstance(shown, np.ndarray) or shown == _TOO_MANY:
            self.edited[step] = shown
        elif isinstance(before, str):  # of several parts, a picture is the one shown
            line = f"{key}: {shown}" if key else shown
            self.edited[step] = f"{before}\n{line}".lstrip("\n")

    def _shown(self, observation: Observation, is_whole: bool = True) -> np.ndarray | str:
        """A batch of one observation, or of one of its arrays, as a picture or else as text."""
        shown = as_seen(map_with_path(lambda _, part: part[0], observation))
        if isinstance(shown, str):
            return (is_whole and named_text(self._task, observation)) or shown
        self._bytes_left -= shown.size
        return shown if self._bytes_left > 0 else _TOO_MANY

    def _in_episode(self, context: StepContext) -> np.ndarray:
        return context.episodes == self._episode

    def _keep_step(self, transition: Transition, *_: object) -> None:
        """Keeps this step's observation as text, action probabilities and value, where known."""
        context, output = transition.context, transition.output
        rows = self._in_episode(context) & context.active
        if not rows.any():
            return
        if self._task.gymnasium_env is None:
            seen = map_with_path(lambda _, part: part[rows], context.frame.observation)
            self.observations.append(self._shown(seen))
        if output.logits is not None and self._task.actions.single:
            legal = context.legal[rows] | (not self._agent.heeds_mask)
            self.policy.append(probabilities(output.logits[rows], legal)[0].round(4).tolist())
        if output.value is not None and self._agent.has_critic:
            self.values.append(float(f"{output.value[rows][0]:.4g}"))

    def _keep_heat(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        """Keeps the site's value. Attention [row, head, slot] is averaged over its heads."""
        self.heat.append(values[0].mean(axis=0) if values.ndim == 3 else values[0])


def record(
    lab: Lab,
    condition: Condition,
    row: pd.Series,
    analyses: Sequence[Analysis] = (),
    machine_state: StateNamer | None = None,
) -> Replay:
    """Plays the episode of that `row` again, with and without the condition.

    All test episodes are played, since donors and fitted edits depend on the others. The study's
    `analyses` say whether to add a profile and the variables. `machine_state` is given if the run
    has a machine that does as well.
    """
    level = next((each for each in levels(condition) if label(each.swept) == row["level"]), None)
    if level is None or row["episode"] not in lab.test.schedule.seeds:
        raise _mismatch(row, "the study no longer has this level or test seed")
    episode = lab.test.schedule.seeds.tolist().index(row["episode"])
    site = "attention" if "attention" in lab.test.abilities.sites else STATE
    treated, untouched = _Follower(lab, episode, site), _Follower(lab, episode, site)
    if machine_state and condition.checkpoint == "selected":
        treated.follow_machine(machine_state)
        untouched.follow_machine(machine_state)
    probes = _variable_probes(lab, analyses)
    if probes:
        treated_split = lab.variant(level.task, condition.checkpoint).test
        treated_readings = ProbeReadings(probes, treated_split, episode)
        untouched_readings = ProbeReadings(probes, lab.test, episode)
        treated.hooks += treated_readings.hooks
        untouched.hooks += untouched_readings.hooks

    played = play_level(lab, row["condition"], condition, level, treated.hooks, treated.watch)
    _check_as_stored(played, episode, row)
    played.baseline.test.observe(untouched.hooks)
    key_steps = [int(row[key]) for key in ("edit_step", "first_difference") if row[key] != NEVER]
    control = _side(played.baseline, played.baseline.test.control, episode, untouched, key_steps)
    with open_for_viewing(lab.settings, lab.task) as env:
        names = action_names(env, lab.task.action_count if lab.task.actions.single else 0)
    treatment = _side(played.lab, played.trace, episode, treated, key_steps)
    if probes and condition.checkpoint == "selected":  # the probes are of those weights
        treatment = replace(treatment, readings=treated_readings.texts())
        control = replace(control, readings=untouched_readings.texts())
    ring = ""
    if played.trial and played.trial.ring:
        ring, places = played.trial.ring
        treatment = replace(treatment, views=_ringed(treatment.views, places[episode]))
    return Replay(
        row,
        action_names=names,
        heat_site=site,
        control=control,
        treatment=treatment,
        profile=_profile(played.baseline, analyses, episode, key_steps[-1] if key_steps else 0),
        probed_site=probes.site if probes else "",
        ring=ring,
        into_memory=treated.into_memory,
    )


def _ringed(shown: list[View], place: np.ndarray) -> list[View]:
    """Draws a ring on the task's pictures. Steps that share a picture still do."""
    worlds = {id(view.world): view.world for view in shown if view.world is not None}
    ringed = {key: with_ring(world, place) for key, world in worlds.items()}
    return [replace(view, world=ringed.get(id(view.world))) for view in shown]


def _variable_probes(lab: Lab, analyses: Sequence[Analysis]) -> VariableProbes | None:
    """Fits probes at the site of the first `variables` analysis that applies to this agent."""
    for analysis in analyses:
        if isinstance(analysis, Variables) and lab.task.study_names.variables:
            with suppress(Unavailable):
                analysis.check(lab.test.abilities)
                return VariableProbes(lab, analysis.site)
    return None


def _profile(lab: Lab, analyses: Sequence[Analysis], episode: int, step: int) -> StepProfile | None:
    """Returns the episode's profile around that step, if a `profile` analysis applies."""
    for analysis in analyses:
        if isinstance(analysis, Profile):
            with suppress(Unavailable):
                analysis.check(lab.test.abilities)
                return step_profile(lab, episode, analysis.lags, step)
    return None


def _check_as_stored(played: Played, episode: int, row: pd.Series) -> None:
    """Raises an error if the episode has turned out otherwise than its stored `row` says."""
    columns = played.columns()
    now = {name: columns[name][episode] for name in _CHECKED_COLUMNS}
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


def _side(lab: Lab, trace: Trace, episode: int, follower: _Follower, key_steps: list[int]) -> Side:
    """Renders one episode of the trace, and joins that with what the follower kept of it. The
    steps around `key_steps` are drawn even in a long episode."""
    moves = trace.moves[episode, : trace.length[episode]]
    actions = [lab.task.actions.for_env(move) for move in moves]
    seed, cue = int(trace.seeds[episode]), lab.test.schedule.cues[episode]
    with open_for_viewing(lab.settings, lab.task) as env:
        if env is None:
            texts = [*follower.observations, ""]
            shown = [View(None, text, None, step) for step, text in enumerate(texts)]
        else:
            shown = list(views(lab.task, env, seed, cue, actions, key_steps))
    return Side(
        views=[replace(view, edited=follower.edited.get(step)) for step, view in enumerate(shown)],
        actions=moves.tolist() if lab.task.actions.single else list(map(raw_text, actions)),
        policy=follower.policy or None,
        values=follower.values or None,
        heat=np.array(follower.heat) if follower.heat and follower.heat[0].size else None,
        success=None if trace.success is None else bool(trace.success[episode]),
        total=float(trace.returns[episode]),
        machine_states=follower.machine_states,
    )
