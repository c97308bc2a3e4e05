"""How far a run of the workflow is, and how long it will take, from the lines that jobs write."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from lesion.pipeline.job import Job

WANTED = "LESION_PROGRESS"
"""With this environment variable set, the workflow first writes the jobs that are due."""
TRAINER_SAYS = "> "
"""Comes before each line of a user's trainer, so that none is taken for lesion's own."""
_DUE = "due: "
# A job's line is its label and a text. The text may say that it is done, or how far it has trained.
_JOB_LINE = re.compile(r"(\w+ \S+): (.*)")
_DONE = re.compile(r"done \(([\d.]+) s of CPU|done|already current|restored")
_TRAINED = re.compile(r"(\d+)% of the steps")
# First guesses, by rule. They are scaled by what the rule's finished jobs took in that study.
_SECONDS = {"control": 4, "witness": 4, "suffices": 2, "experiment": 2, "audit": 5}
_SECONDS |= {"validate": 4, "over_training": 6, "untrained": 2, "figures": 8, "replay": 5, "pdf": 5}
_SECONDS_A_STEP = {"train": 1e-4, "pilot": 3e-5}  # for each environment step
_SECONDS_OF_OTHER_RULES = 0.3
_SECONDS_OF_A_COMMAND = 60
_SECONDS_TO_START = 0.2
_SUPERVISED_SHARE = 0.2  # of the time that a step of PPO takes
_PLAYING = ("pilot", "train", "witness", "control", "suffices", "experiment")  # these play episodes
_PERCENT_TO_KNOW_SPEED = 2


def announcement(due: Iterable[Job]) -> str:
    """Returns the line that a `Forecast` starts from: each job, with a guess of its seconds."""
    return _DUE + json.dumps({job.label: _first_guess(job) for job in due})


def _first_guess(job: Job) -> float:
    if job.runs_a_command:
        return _SECONDS_OF_A_COMMAND
    if job.rule not in _SECONDS_A_STEP:
        return _SECONDS.get(job.rule, _SECONDS_OF_OTHER_RULES)
    training = job.settings["training"]
    share = _SUPERVISED_SHARE if training["method"] == "supervised" else 1
    return 1 + share * _SECONDS_A_STEP[job.rule] * training["steps"]


class Forecast:
    """Follows the workflow's output, and expects of each job what the same job took in another run
    of its agent. Jobs go by their labels, and times are in seconds."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._guesses: dict[str, float] = {}
        self._took: dict[str, float] = {}
        self._first_heard: dict[str, tuple[float, int]] = {}
        """For each training: when it first said how far it is, and that percentage."""
        self._percent_trained: dict[str, int] = {}
        self._last_news = 0.0
        self.done: set[str] = set()
        self.latest = "planning"
        self.trainer_says = ""
        """The latest line of a user's trainer that is still running, with its job."""

    @property
    def total(self) -> int:
        return len(self._guesses)

    def read_line(self, line: str, now: float) -> None:
        """Takes in a line of the workflow's output, which was written at the time `now`."""
        if line.startswith(_DUE):
            self._guesses = json.loads(line.removeprefix(_DUE))
            self._last_news = now
            self.latest = "starting"
        match = _JOB_LINE.match(line)
        if not match or match[1] not in self._guesses:
            return
        job, text = match.groups()
        self.latest = job
        self.trainer_says = f"{job}: {text}" if text.startswith(TRAINER_SAYS) else self.trainer_says
        if done := _DONE.match(text):
            self.done.add(job)
            if self.trainer_says.startswith(f"{job}: "):
                self.trainer_says = ""
            self._last_news = now
            if done[1]:
                self._took[job] = float(done[1])
        elif trained := _TRAINED.match(text):
            percent = self._percent_trained[job] = int(trained[1])
            self._last_news = now
            then, percent_then = self._first_heard.setdefault(job, (now, percent))
            if percent - percent_then >= _PERCENT_TO_KNOW_SPEED:
                self._took[job] = 100 * (now - then) / (percent - percent_then)

    def seconds_left(self, now: float) -> float | None:
        """Returns the seconds that are left. That is None until a job has told its speed, which
        must be a job that plays episodes if there are any."""
        if self.trainer_says and not any(job.startswith("train ") for job in self._took):
            return None
        playing = [job for job in self._guesses if job.startswith(_PLAYING)]
        if not self._took.keys() & (playing or self._guesses):
            return None
        took_in_other_runs = defaultdict(list)
        for job, seconds in self._took.items():
            took_in_other_runs[_without_run(job)].append(seconds)
        scales = self._scales()
        waits = [0.0]
        for job in self._guesses.keys() - self.done:
            control = _stage(job).replace("experiment", "control", 1)  # it plays the same episodes
            guess = self._guesses[job] * scales.get(_stage(job), scales.get(control, 1))
            seconds = fmean(took_in_other_runs.get(_without_run(job), [guess]))
            share_left = 1 - self._percent_trained.get(job, 0) / 100
            waits.append(_SECONDS_TO_START + share_left * seconds)
        expected = max(sum(waits) / self._cores, *waits)
        # It counts down between two lines of news, but by no more than half.
        return max(expected / 2, expected - (now - self._last_news))

    def _scales(self) -> dict[str, float]:
        """Returns, for each stage, how many times longer than guessed its jobs have taken."""
        took: dict[str, float] = defaultdict(float)
        guessed: dict[str, float] = defaultdict(float)
        for job, seconds in self._took.items():
            took[_stage(job)] += seconds
            guessed[_stage(job)] += self._guesses[job]
        return {stage: took[stage] / guessed[stage] for stage in took}


def _stage(job: str) -> str:
    """Returns a job's rule and study. The speed of one study's task tells nothing of another's."""
    return "/".join(job.split("/")[:2])


def _without_run(job: str) -> str:
    """Returns a job's label without the run's number, so that an agent's runs share it."""
    return re.sub(r"/\d+(?=/|$)", "", job)
