"""Summarises a run's control (its untouched test episodes), and stores it so that no experiment
plays it again."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from lesion.agents.base import STATE
from lesion.errors import LesionError
from lesion.experiments.ambiguities import check_score_is_settled
from lesion.experiments.audit.leaks import find_leak
from lesion.experiments.audit.task import distinct_episodes
from lesion.experiments.episodes import EpisodeSet, Stored
from lesion.experiments.lab import Lab, PlayMode
from lesion.files import Record, data_hash
from lesion.results.records import RunFacts
from lesion.rollout.trace import NEVER, Trace, first_difference

_METRIC_PREFIX = "metric:"
_SAMPLE_EPISODES, _SAMPLE_STEPS = 4, 32  # how much play `_play_hash` covers


def run_facts(lab: Lab) -> RunFacts:
    """Returns what the verdicts and the report need to know of a run, from its control."""
    check_score_is_settled(lab)
    test, control = lab.test, lab.test.control
    frames = test.state_columns.get(f"{STATE}.frames", ())
    exact_twins = test.has_twins and test.yoked_twins.exact
    caveats = list(lab.agent.caveats)
    for name in lab.task.drifting_wrappers:
        caveats.append(
            f"{name} updates its statistics as it plays, so the score depends on what was played "
            "before. Set its update_running_mean to False, or leave it out."
        )
    if not lab.task.actions.clips:
        caveats.append("its actions leave the task's Box, and were passed on unclipped.")
    if control.success_lost is not None:
        caveats.append(
            "some episodes had success at an earlier step but not at the last step, and count as "
            "failures. To count them, give task.success: any (--success)."
        )
    return RunFacts(
        state_size=test.initial_state.size,
        out_of_reach=float(control.cue_further_back_than(lab.agent.reach or np.inf).mean()),
        cut=float(control.cut.mean()),
        unrepeatable=test.unrepeatable,
        unpaired=test.unpaired,
        paired_by_slot=lab.task.seeded_as_a_whole and not test.unpaired,
        hides_memory=test.hides_memory,
        singly=lab.mode.singly,
        frames_only=test.initial_state.size == len(frames) > 0,
        unreachable=lab.mode.unreachable,
        one_episode=distinct_episodes(control) == 1,
        exact_twins=exact_twins,
        open_loop=exact_twins and _is_open_loop(test),
        complete_twins=not test.has_twins or test.yoked_twins.complete,
        runs_user_code=lab.agent.runs_user_code,
        always_shown=control.shown is not None and bool(control.shown[control.asked].all()),
        leak=find_leak(lab.validation, test),
        caveats=caveats,
    )


def critic_hash(control: Trace) -> str | None:
    """Returns a hash of the critic's estimates, if they vary. Equal weights give the same hash even
    where their files differ, as by a date in a zip."""
    values = np.concatenate([control.value, control.mean_value])
    values = values[~np.isnan(values)]
    return data_hash(values.tolist()) if len(set(values)) > 1 else None


def _is_open_loop(test: EpisodeSet) -> bool:
    """Whether random actions show the same observations as the agent's, and win no episode early.
    A policy can then keep nothing in the world, as it could in its position or its last action."""
    control = test.control
    random = test.at_random().control
    shared_steps = np.minimum(control.length, random.length)
    differs_at = first_difference(control.views, random.views, 0)
    may_have_won = np.ones(len(shared_steps), bool) if control.success is None else random.success
    wins_early = may_have_won is not None and may_have_won[random.length < control.length].any()
    return bool(((differs_at == NEVER) | (differs_at >= shared_steps)).all() and not wins_early)


class _ControlNotes(Record):
    """The contents of `control.json`."""

    mode: PlayMode
    sample: str
    """A hash of the first steps of a few episodes."""
    other_cues: list[str]
    """The cues of the episodes whose cue is too rare to be among the task's."""


def save_control(lab: Lab, folder: Path) -> None:
    """Writes the trace as `control.npz`, and how it was played as `control.json`."""
    test, control = lab.test, lab.test.control
    arrays = {field.name: getattr(control, field.name) for field in fields(Trace)}
    arrays |= {f"{_METRIC_PREFIX}{name}": values for name, values in control.metrics.items()}
    arrays |= {"labels": test.labels, "cue_hidden": test.cue_hidden}
    tables = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
    np.savez_compressed(folder / "control.npz", allow_pickle=False, **tables)
    others = []
    if any(cue is not None for cue in control.cues):
        others = [str(control.cues[row]) for row in np.flatnonzero(test.labels < 0)]
    notes = _ControlNotes(mode=lab.mode, sample=_play_hash(test), other_cues=others)
    notes.save(folder / "control.json")


def read_mode(folder: Path) -> PlayMode:
    """Returns how the control in that folder had to be played."""
    return _ControlNotes.load(folder / "control.json").mode


def restore_control(lab: Lab, folder: Path) -> None:
    """Gives the lab the control in that folder. Raises an error if this process's task or agent
    is not the one that played it."""
    notes = _ControlNotes.load(folder / "control.json")
    repeats = not (notes.mode.unrepeatable or notes.mode.unpaired)
    if repeats and _play_hash(lab.test) != notes.sample:
        raise LesionError(
            "the task or the agent plays otherwise here than in the process that played the "
            "control. Seed whatever it draws when it is made, and name any file that it reads "
            "from outside the project under `inputs`."
        )
    with np.load(folder / "control.npz") as stored:
        arrays = dict(stored)
    cues = [lab.task.cues[label] if label >= 0 else None for label in arrays["labels"]]
    for row, cue in zip(np.flatnonzero(arrays["labels"] < 0), notes.other_cues, strict=False):
        cues[row] = cue
    metrics = {
        k.removeprefix(_METRIC_PREFIX): v for k, v in arrays.items() if k.startswith(_METRIC_PREFIX)
    }
    columns = {field.name: arrays.get(field.name) for field in fields(Trace)}
    control = Trace(**columns | {"cues": cues, "metrics": metrics})  # type: ignore[arg-type]
    lab.test = replace(lab.test, stored=Stored(control, arrays.get("cue_hidden")))


def _play_hash(split: EpisodeSet) -> str:
    """Plays the first steps of a few episodes, and returns a hash of what was seen and done."""
    few = split.first_episodes(_SAMPLE_EPISODES).schedule
    steps = min(_SAMPLE_STEPS, split.runner.max_steps)
    trace = replace(split.runner, max_steps=steps).play(few)
    # A continuous action may round otherwise on another node, and then so does all that follows.
    kept = (trace.views, trace.actions) if split.runner.task.actions.counts else [trace.views[:, 0]]
    return data_hash([table.tolist() for table in kept])
