"""Fits the number of episodes, and the standard battery, to the time that there is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, log2
from time import perf_counter
from timeit import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from lesion.agents.hooks import TRANSITION, Hook
from lesion.errors import LesionError
from lesion.experiments.analyses.units import MOST_EPISODES, curve_episodes
from lesion.experiments.battery import OF_LAYERS, OF_MEMORY, STANDARD_ANALYSES, Entries
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import Trace
from lesion.study.conditions import Condition, levels
from lesion.tasks.base import Task

_SIZES = (4, 6, 8, 12, 16, 20, 30, 50, 100, 200, 500, 1000)
_ENOUGH, _USUAL = 20, 50
"""The fewest episodes: before questions are given up, and where no time is set."""
_SECONDS, _PLAIN_SECONDS = 200, 10  # of CPU; the second is for an agent with no memory and no cue
_OVERHEAD, _SAFETY = 25, 1.15  # seconds for starting, statistics and the PDF; a factor on the rest
_CUE_PLAYS, _REPLAY_PLAYS, _CHECK_EPISODES, _JOB_RESETS = 12, 2, 7, 14
# The most important first. The first few are worth more than further episodes.
_ORDER = (
    *("donor", "profile", "wiped", "swap", "remembers", "opposite", "probes", "layers"),
    *("occlude", "periods", "variables", "units", "reset", "noise"),
)
_CORE, _COARSE = 4, [4, 32]
_ANALYSES = STANDARD_ANALYSES | OF_MEMORY | OF_LAYERS
_FIT_SECONDS, _PROFILE_STEPS = 4, 40_000  # for one variable's probes; the least that it takes
_LEFT_OUT = {
    "donor": "another episode's state (donor)",
    "profile": "the effect of each past observation (profile)",
    "remembers": "which memories the score depends on (remembers)",
    "layers": "which layers and units carry each part (layers)",
    "variables": "probes of past observations (variables)",
    "units": "which units carry the memory (units)",
    "wiped": "how far back its memory matters (wiped)",
    "swap": "swapping each part of the observation (swap)",
    "opposite": "the twin's state at the decision (opposite)",
    "probes": "probes of the cue over time (probes)",
    "occlude": "hiding each part of the observation (occlude)",
    "periods": "wiping at periods other than 4 and 32 steps",
    "reset": "a single reset of the state (reset)",
    "noise": "noise in the state (noise)",
}


@dataclass(frozen=True)
class Pace:
    """How long a policy takes to play: seconds for each step of a batch and of an episode, and
    for a reset."""

    per_batch: float
    per_episode: float
    per_reset: float
    batch_size: int
    lengths: np.ndarray

    @classmethod
    def of(cls, runner: Runner, schedule: Schedule, steps: int, reset: float) -> Self:
        """Timed on the first `steps` of the episodes. A few then play on, for their length."""
        rows, size = np.arange(len(schedule)), 1 if runner.singly else runner.task.batch_size
        first, alone = _timed(runner, schedule.take(rows[:1]))
        short, together = _timed(replace(runner, max_steps=steps), schedule)
        count, lengths = min(size, len(rows)), short.length
        # A step takes per_batch + per_episode alone, and per_batch + count × per_episode together.
        per_episode = max((together - alone) / max(1, count - 1), together / count / 2)
        if short.cut.any() and steps < runner.max_steps:
            more = rows[1 : int(min(4, 1 / (alone * first.length[0])))]
            traces = [first, runner.play(schedule.take(more))] if len(more) else [first]
            lengths = np.concatenate([trace.length for trace in traces])
        return cls(max(0, alone - per_episode), per_episode, reset, size, lengths)

    def seconds(self, episodes: float, singly: bool = False) -> float:
        batches = ceil(episodes / self.batch_size) * self.lengths.max()
        steps = episodes * self.lengths.mean()
        stepping = (steps if singly else batches) * self.per_batch + steps * self.per_episode
        return stepping + episodes * self.per_reset


def _timed(runner: Runner, schedule: Schedule) -> tuple[Trace, float]:
    """With the usual seconds of a step, apart from the resets."""
    times = [(-1, perf_counter())]
    hook = Hook.always(TRANSITION, lambda _, __, step: times.append((step, perf_counter())))
    trace = runner.play(schedule, [hook])
    gaps = {True: list[float](), False: list[float]()}
    for (_, before), (step, now) in pairwise(times):
        gaps[step > 0].append(now - before)
    return trace, float(np.median(gaps[True] or gaps[False]))


def reset_seconds(task: Task) -> float:
    """The least of a few, as the first may make the environment."""
    return min(repeat(lambda: task.start(np.arange(1), [None]), number=1, repeat=3))


class _Job(NamedTuple):
    playing: float
    fixed: float = 0
    """Seconds that do not grow with the episodes."""


class Fit(NamedTuple):
    """What to write into the study."""

    episodes: int
    sections: Mapping[str, object] = {}
    """Its keys for a battery that is not whole."""


class Sizes(NamedTuple):
    """What the cost of the analyses depends on."""

    state: int
    ranking_steps: float
    variables: int = 0
    """How many the study names. Those are never left out."""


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
        """The most episodes that a few minutes of CPU time allow for the whole battery. What
        takes as long with any number of them is not counted."""
        allowed = _SECONDS if self.sizes.state or self.cues else _PLAIN_SECONDS

        def seconds(episodes: int) -> float:
            playing = sum(job.playing for job in self._jobs(self._questions(), episodes))
            return self.runs * (playing + self._control_plays * self._play(episodes))

        return max([_USUAL, *(n for n in _SIZES if seconds(n) <= allowed)])

    def within(self, seconds: float, cores: int, episodes: int | None, minutes: float) -> Fit:
        """All questions on as many episodes as fit; failing that, the first questions."""
        questions = self._questions()
        core = sum(name in _ORDER[:_CORE] for name in questions)
        sizes = [episodes] if episodes else _SIZES[::-1]
        enough, few = min(n for n in sizes if n >= (episodes or _ENOUGH)), sizes[-1]
        plans = [(n, len(questions)) for n in sizes if n >= enough]
        plans += [(enough, count) for count in range(len(questions), core - 1, -1)]
        plans += [(n, core) for n in sizes if n < enough]
        plans += [(few, count) for count in range(core, -1, -1)]
        for size, count in plans:
            if self.seconds(size, questions[:count], cores) <= seconds:
                return Fit(size, self._sections(questions, count, minutes))
        needed = ceil(minutes + (self.seconds(few, [], cores) - seconds) / 60)
        raise LesionError(
            f"the control and the verdicts alone, on {few} episodes, need about {needed} minutes "
            "here. Allow that many, or shorten the episodes with --max-steps."
        )

    def seconds(self, episodes: int, questions: list[str], cores: int) -> float:
        """On the clock. A run's control comes before its conditions, and the replay after all."""
        play, jobs = self._play(episodes), [*map(sum, self._jobs(questions, episodes))]
        opening = (episodes + _JOB_RESETS) * self.agent.per_reset
        checks = self.agent.seconds(_CHECK_EPISODES, singly=True) + 6 * opening
        control = self._control_plays * play + checks
        audit = self.random.seconds(3 * episodes + 40)
        first = max(control, (self.runs * control + audit) / cores)
        # Jobs are not cut up, so the cores are not all busy to the end.
        longest = max(jobs, default=0)
        conditions = longest + (self.runs * (sum(jobs) + len(jobs) * opening) - longest) / cores
        shown = _PROFILE_STEPS * self._step * ("profile" in questions) + play * bool(
            self.sizes.variables
        )
        replay = (opening + play * _REPLAY_PLAYS + shown) * bool(jobs)
        return _OVERHEAD + _SAFETY * (first + conditions + replay)

    @property
    def _control_plays(self) -> int:
        return 2 + bool(self.sizes.state) + _CUE_PLAYS * self.cues

    def _play(self, episodes: int) -> float:
        """A harmed agent's episodes may last as long as a random policy's."""
        lengths = max(self.agent.lengths, self.random.lengths, key=np.mean)
        return replace(self.agent, lengths=lengths).seconds(episodes)

    @property
    def _step(self) -> float:
        """Seconds for one of the agent's steps, with no task."""
        return max(self.agent.per_episode - self.random.per_episode, self.agent.per_episode / 10)

    def _questions(self) -> list[str]:
        asked = self.battery.keys() - {"variables"} if self.sizes.variables else self.battery
        return [name for name in _ORDER if name.replace("periods", "wiped") in asked]

    def _kept(self, questions: list[str]) -> Entries:
        kept = {name: entry for name, entry in self.battery.items() if name in questions}
        if "wiped" in kept and "periods" not in questions:
            kept["wiped"] = {**kept["wiped"], "every": _COARSE}
        return kept

    def _jobs(self, questions: list[str], episodes: int) -> list[_Job]:
        """Donors and spreads take a play of their own."""
        play, few = self._play(episodes), self._play(min(episodes, MOST_EPISODES))
        length = self.agent.lengths.mean()
        stepping = self._step * episodes * length
        ranking, curves = self._step * self.sizes.ranking_steps, 2 * log2(1 + self.sizes.state) + 12
        analyses = {
            "probes": _Job(2 * play),
            "profile": _Job(play + 2 * stepping, self._step * _PROFILE_STEPS),
            "variables": _Job(2 * play, 2 * _FIT_SECONDS),
            "units": _Job(curves * self._play(min(episodes, curve_episodes(length))), 2 * ranking),
            "layers": _Job(2 * few, 3 * ranking),
        }
        jobs = []
        for name, entry in self._kept(questions).items():
            if name in analyses:
                jobs.append(analyses[name])
                continue
            count = len(levels(Condition.parse(entry)))
            twice = count * stepping * ("into" in entry)
            jobs.append(_Job(play * (count + (entry["do"] in ("swap", "patch", "noise"))) + twice))
        if named := self.sizes.variables * bool(self.sizes.state):
            jobs += [_Job(2 * play, named * _FIT_SECONDS), _Job((5 * named + 4) * play)]
        return jobs

    def _sections(self, questions: list[str], count: int, minutes: float) -> dict[str, Any]:
        kept = questions[:count]
        missing = [name for name in questions[count:] if name != "periods" or "wiped" in kept]
        if not missing:
            return {}
        listed = "; ".join(_LEFT_OUT[name] for name in missing)
        return {
            "scale": f"To fit into {minutes:g} minute{'s' * (minutes != 1)}, these were left out: "
            f"{listed}.",
            "conditions": {n: e for n, e in self._kept(kept).items() if n not in _ANALYSES},
            "analyses": {n: e for n, e in self._kept(kept).items() if n in _ANALYSES},
        }
