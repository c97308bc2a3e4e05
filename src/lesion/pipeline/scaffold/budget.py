"""Fits the number of episodes, and the standard battery, to the time that there is.

The cost of a job is counted in plays, where a play is one pass over all test episodes. The counts
here are rough ones, for an estimate.

The battery is the set of standard conditions and analyses. Each is called a question here, and
`_LEFT_OUT` says what each one asks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, log2
from time import perf_counter
from timeit import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from lesion.agents.hooks import TRANSITION, Hook
from lesion.builtin import PARTS
from lesion.errors import LesionError
from lesion.experiments.analyses.units import MOST_EPISODES, curve_episodes
from lesion.questions.question import Entries
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import Trace
from lesion.study.conditions import Condition, levels
from lesion.study.witnesses import WitnessKind, WitnessSettings, search_episodes
from lesion.tasks.base import Task

_EPISODE_COUNTS = (4, 6, 8, 12, 16, 20, 30, 50, 100, 200, 500, 1000)
_ENOUGH_EPISODES = 20  # questions are given up to keep this many
_FEWEST_BY_DEFAULT = 50  # episodes, where no time is set
_DEFAULT_SECONDS = 200  # of CPU, where no time is set
_DEFAULT_SECONDS_IF_PLAIN = 10  # for an agent with no memory, on a task with no cue
_OVERHEAD_SECONDS = 25  # for starting, the statistics and the PDF
_SAFETY_FACTOR = 1.15  # by which an estimate is raised
_CUE_PLAYS = 12  # that the control's job adds if the task has a cue
_REPLAY_PLAYS = 2
_CHECK_EPISODES = 7  # that the control plays one at a time, as a check
_JOB_RESETS = 14  # that a job makes before it plays
_PROBE_SECONDS = 4  # to fit one variable's probes
_PROFILE_STEPS = 40_000  # the fewest that the profile takes
_FITTING_SECONDS = 10  # to fit a stand-in
_LEAST_EFFORT = 40  # of the search for a witness, where time is short
_USUAL_WINDOW = 16  # the agent's steps for each step of a window's test, at most
# The most important first. `effort` stands for the witnesses' full searches.
_BY_IMPORTANCE = (
    *("donor", "profile", "shortest", "swap", "remembers", "stand-in", "opposite", "probes"),
    *("layers", "occlude", "parts", "machine", "effort", "window", "variables", "units"),
)
_CORE_QUESTIONS = 4  # the first questions, which are worth more than further episodes
_WITNESSES: dict[str, WitnessKind] = {
    "shortest": "window",
    "parts": "parts",
    "stand-in": "stand-in",
    "machine": "machine",
}
_ANALYSES = PARTS["analysis"]
# How the report names each question that was left out.
_LEFT_OUT = {
    "donor": "another episode's state (donor)",
    "profile": "the effect of each past observation (profile)",
    "remembers": "which memories the score depends on (remembers)",
    "layers": "which layers and units carry each part (layers)",
    "variables": "probes of past observations (variables)",
    "units": "which units carry the memory (units)",
    "window": "its score with a few fixed windows (window)",
    "shortest": "the shortest window that suffices",
    "parts": "the fewest parts that it has to remember",
    "stand-in": "a stand-in without memory",
    "machine": "a state machine",
    "effort": "a longer search for witnesses",
    "swap": "swapping each part of the observation (swap)",
    "opposite": "the twin's state at the decision (opposite)",
    "probes": "probes of the cue over time (probes)",
    "occlude": "hiding each part of the observation (occlude)",
}


@dataclass(frozen=True)
class Pace:
    """How long a policy takes to play. A step takes `per_batch` seconds, plus `per_episode` for
    each episode in the batch. `lengths` are those of a few episodes."""

    per_batch: float
    per_episode: float
    per_reset: float
    batch_size: int
    lengths: np.ndarray

    @classmethod
    def of(cls, runner: Runner, schedule: Schedule, steps: int, reset: float) -> Self:
        """Times one whole episode alone, and then the first `steps` of all episodes together."""
        rows = np.arange(len(schedule))
        batch_size = 1 if runner.singly else runner.task.batch_size
        first, alone = _timed(runner, schedule.take(rows[:1]))
        short, together = _timed(replace(runner, max_steps=steps), schedule)
        # A step takes per_batch + per_episode alone, and per_batch + count × per_episode together.
        count = min(batch_size, len(rows))
        per_episode = max((together - alone) / max(1, count - 1), together / count / 2)
        lengths = short.length
        if short.cut.any() and steps < runner.max_steps:
            # For their lengths, a few episodes are played to the end: as many as a second allows.
            more = rows[1 : int(min(4, 1 / (alone * first.length[0])))]
            traces = [first, runner.play(schedule.take(more))] if len(more) else [first]
            lengths = np.concatenate([trace.length for trace in traces])
        return cls(max(0, alone - per_episode), per_episode, reset, batch_size, lengths)

    def seconds(self, episodes: float, singly: bool = False) -> float:
        """Returns how long that many episodes take, in batches or `singly`."""
        batches = ceil(episodes / self.batch_size) * self.lengths.max()
        steps = episodes * self.lengths.mean()
        stepping = (steps if singly else batches) * self.per_batch + steps * self.per_episode
        return stepping + episodes * self.per_reset


def _timed(runner: Runner, schedule: Schedule) -> tuple[Trace, float]:
    """Plays the episodes, and returns their trace with the median seconds of a step."""
    times = [(-1, perf_counter())]
    hook = Hook.always(TRANSITION, lambda _, __, step: times.append((step, perf_counter())))
    trace = runner.play(schedule, [hook])
    gaps = [(step, now - before) for (_, before), (step, now) in pairwise(times)]
    # A first step includes the reset, so it counts only if there are no others.
    seconds = [gap for step, gap in gaps if step > 0] or [gap for _, gap in gaps]
    return trace, float(np.median(seconds))


def reset_seconds(task: Task) -> float:
    """Returns how long a reset takes. It is the least of a few, as the first may make the
    environment."""
    return min(repeat(lambda: task.start(np.arange(1), [None]), number=1, repeat=3))


class _Cost(NamedTuple):
    """A job's seconds: those that grow with the number of episodes, and those that do not."""

    playing: float
    fixed: float = 0


class Fit(NamedTuple):
    """What to write into the study."""

    episodes: int
    sections: Mapping[str, object] = {}
    """The study's keys that cut the battery down, if it does not fit whole."""


class Sizes(NamedTuple):
    """What the cost of the analyses depends on."""

    state: int
    """How many numbers the agent's state holds."""
    ranking_steps: float
    """How many of the agent's steps a ranking of units may take."""
    variables: int = 0
    """How many variables the study names. Those are never left out."""


@dataclass(frozen=True)
class Work:
    """What examining an agent takes. `battery` has the conditions and analyses that apply to it."""

    agent: Pace
    random: Pace
    battery: Entries
    runs: int
    cues: bool
    sizes: Sizes

    def by_default(self) -> int:
        """Returns the most episodes that a few minutes of CPU time allow for the whole battery.
        What takes as long with any number of them is not counted."""
        allowed = _DEFAULT_SECONDS if self.sizes.state or self.cues else _DEFAULT_SECONDS_IF_PLAIN

        def seconds(episodes: int) -> float:
            playing = sum(cost.playing for cost in self._costs(self._questions(), episodes))
            return self.runs * (playing + self._control_plays * self._play_seconds(episodes))

        return max([_FEWEST_BY_DEFAULT, *(n for n in _EPISODE_COUNTS if seconds(n) <= allowed)])

    def within(self, seconds: float, cores: int, episodes: int | None, minutes: float) -> Fit:
        """Returns the fullest study that fits into the `seconds` that are left of the user's
        `minutes`. If `episodes` are given, only questions are given up."""
        questions = self._questions()
        core = sum(name in _BY_IMPORTANCE[:_CORE_QUESTIONS] for name in questions)
        counts = [episodes] if episodes else _EPISODE_COUNTS[::-1]
        enough = episodes or _ENOUGH_EPISODES
        fewest = counts[-1]
        # Each plan is a number of episodes and of questions. What is given up first is episodes,
        # then the lesser questions, then more episodes, and last the core questions.
        plans = [(count, len(questions)) for count in counts if count >= enough]
        plans += [(enough, asked) for asked in range(len(questions), core - 1, -1)]
        plans += [(count, core) for count in counts if count < enough]
        plans += [(fewest, asked) for asked in range(core, -1, -1)]
        for count, asked in plans:
            if self.seconds(count, questions[:asked], cores) <= seconds:
                return Fit(count, self._sections(questions, asked, minutes))
        needed = ceil(minutes + (self.seconds(fewest, [], cores) - seconds) / 60)
        raise LesionError(
            f"the control and the verdicts alone, on {fewest} episodes, need about {needed} "
            "minutes here. Allow that many, or shorten the episodes with --max-steps."
        )

    def seconds(self, episodes: int, questions: list[str], cores: int) -> float:
        """Returns how long the whole study takes on the clock. First come the controls and the
        audit, then the conditions and analyses, and last the replay. The search for witnesses
        starts beside the controls, and may outlast the conditions."""
        play = self._play_seconds(episodes)
        opening = (episodes + _JOB_RESETS) * self.agent.per_reset
        checks = self.agent.seconds(_CHECK_EPISODES, singly=True) + 6 * opening
        control = self._control_plays * play + checks
        audit = self.random.seconds(3 * episodes + 40)
        controls = max(control, (self.runs * control + audit) / cores)

        # Jobs are not cut up, so the cores are not all busy to the end.
        jobs = [cost.playing + cost.fixed for cost in self._costs(questions, episodes)]
        witnesses, *others = jobs if self.sizes.state else [0, *jobs]
        longest = max(others, default=0)
        conditions = longest + (self.runs * (sum(jobs) + len(jobs) * opening) - longest) / cores
        playing = max(controls + conditions, witnesses + 2 * opening)

        replay = 0.0
        if jobs:
            replay = opening + play * _REPLAY_PLAYS
            if "profile" in questions:
                replay += _PROFILE_STEPS * self._step_seconds
            if self.sizes.variables:
                replay += play
        return _OVERHEAD_SECONDS + _SAFETY_FACTOR * (playing + replay)

    @property
    def _control_plays(self) -> int:
        """How many plays the control's job takes, with the verdicts' battery."""
        plays = 3 if self.sizes.state else 2
        return plays + _CUE_PLAYS if self.cues else plays

    def _play_seconds(self, episodes: int) -> float:
        """Returns the seconds of one play. A harmed agent's episodes may last as long as a random
        policy's."""
        lengths = max(self.agent.lengths, self.random.lengths, key=np.mean)
        return replace(self.agent, lengths=lengths).seconds(episodes)

    @property
    def _step_seconds(self) -> float:
        """The seconds of one of the agent's steps, without the task's share."""
        return max(self.agent.per_episode - self.random.per_episode, self.agent.per_episode / 10)

    def _questions(self) -> list[str]:
        """Returns the names in the battery that could be given up, the most important first."""
        asked = self.battery.keys() - {"variables"} if self.sizes.variables else self.battery
        witnesses = [*_WITNESSES, "effort"] if self.sizes.state else []
        return [name for name in _BY_IMPORTANCE if name in asked or name in witnesses]

    def _kept(self, questions: list[str]) -> Entries:
        """Returns the part of the battery that these questions need."""
        return {name: entry for name, entry in self.battery.items() if name in questions}

    def _costs(self, questions: list[str], episodes: int) -> list[_Cost]:
        """Returns the cost of each job that one run needs for these questions. If the agent has a
        state, its witnesses come first."""
        play = self._play_seconds(episodes)
        length = self.agent.lengths.mean()
        stepping = self._step_seconds * episodes * length  # a play without the task
        ranking = self._step_seconds * self.sizes.ranking_steps  # one ranking of the state's units
        # The analysis of units plays once for each point of its curves, on fewer episodes.
        curve_points = 2 * log2(1 + self.sizes.state) + 12
        curves = curve_points * self._play_seconds(min(episodes, curve_episodes(length)))
        analyses = {
            "probes": _Cost(2 * play),
            "profile": _Cost(play + 2 * stepping, self._step_seconds * _PROFILE_STEPS),
            "variables": _Cost(2 * play, 2 * _PROBE_SECONDS),
            "units": _Cost(curves, 2 * ranking),
            "layers": _Cost(2 * self._play_seconds(min(episodes, MOST_EPISODES)), 3 * ranking),
        }
        costs = [self._witnesses_cost(questions, episodes)] if self.sizes.state else []
        for name, entry in self._kept(questions).items():
            if name in analyses:
                costs.append(analyses[name])
                continue
            level_count = len(levels(Condition.parse(entry)))
            seconds = level_count * play
            if entry["do"] in ("swap", "patch", "noise"):  # donors and spreads take a play too
                seconds += play
            if "into" in entry:  # the agent is stepped twice
                seconds += level_count * stepping
            if entry["do"] == "window":
                seconds += sum(k + 4 for k in entry["k"]) * stepping
            costs.append(_Cost(seconds))
        # The study's own variables take one job to probe for them, and one to edit them.
        if self.sizes.variables and self.sizes.state:
            costs.append(_Cost(2 * play, self.sizes.variables * _PROBE_SECONDS))
            costs.append(_Cost((5 * self.sizes.variables + 4) * play))
        return costs

    def _witnesses_cost(self, questions: list[str], episodes: int) -> _Cost:
        """Returns the cost of testing one run's witnesses, and as `fixed` that of finding them."""
        length = self.agent.lengths.mean()
        searched = min(episodes, search_episodes(length))
        search, test = self._play_seconds(searched), self._play_seconds(episodes)
        searching, testing = (self._stepping_seconds(count) for count in (searched, episodes))
        effort = min(_settings(questions).effort, 2 * length + 20)
        window = _Cost(
            test + min(length / 4, _USUAL_WINDOW) * testing, 4 * search + effort * searching
        )
        by_kind = {
            "window": window,
            "parts": window,
            "stand-in": _Cost(test, 8 * search + _FITTING_SECONDS),
            "machine": _Cost(test, 8 * search),
        }
        # With no kind, the job still checks the agent, plays trivial policies and denies its past.
        checks = self.agent.seconds(_CHECK_EPISODES, singly=True) + self.random.seconds(
            searched + 24
        )
        costs = [_Cost(test + 4 * testing, checks + 6 * search + 24 * searching)]
        costs += [by_kind[kind] for kind in _settings(questions).kinds]
        return _Cost(*np.sum(costs, axis=0))

    def _stepping_seconds(self, episodes: int) -> float:
        """Returns the seconds that the agent alone takes for a play of that many episodes."""
        whole = self.agent.seconds(episodes)
        task = replace(self.random, lengths=self.agent.lengths).seconds(episodes)
        return max(whole - task, whole / 10)

    def _sections(self, questions: list[str], count: int, minutes: float) -> dict[str, Any]:
        """Returns the study's keys for asking only the first `count` questions, and saying so."""
        kept, missing = questions[:count], questions[count:]
        if not _settings(kept).kinds:
            missing = [name for name in missing if name != "effort"]
        if not missing:
            return {}
        listed = "; ".join(_LEFT_OUT[name] for name in missing)
        unit = "minute" if minutes == 1 else "minutes"
        entries = self._kept(kept).items()
        witnesses = _settings(kept).model_dump(exclude_defaults=True) if self.sizes.state else {}
        return {
            **({"witnesses": witnesses} if witnesses else {}),
            "scale": f"To fit into {minutes:g} {unit}, these were left out: {listed}.",
            "conditions": {name: entry for name, entry in entries if entry["do"] not in _ANALYSES},
            "analyses": {name: entry for name, entry in entries if entry["do"] in _ANALYSES},
        }


def _settings(questions: list[str]) -> WitnessSettings:
    """Returns the study's section `witnesses` for asking these questions."""
    kinds = [kind for name, kind in _WITNESSES.items() if name in questions]
    effort = {} if "effort" in questions or not kinds else {"effort": _LEAST_EFFORT}
    return WitnessSettings.parse({"kinds": kinds, **effort})
