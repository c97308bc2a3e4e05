"""How far a run of the workflow is, and how long it will take, from the lines that jobs write."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from lesion.pipeline.job import Job

WANTED = "LESION_PROGRESS"
"""With this set, the workflow first writes the jobs that are due."""
_DUE = "due: "
_SAID = re.compile(r"(\w+ \S+): (.*)")
_DONE = re.compile(r"done \(([\d.]+) s of CPU|done|already current|restored")
_TRAINED = re.compile(r"(\d+)% of the steps")
# First guesses, in seconds. They are scaled by what the rule's finished jobs took in that study.
_SECONDS = {"control": 4, "experiment": 2, "audit": 5, "figures": 8, "replay": 5, "pdf": 5}
_SECONDS_A_STEP = {"train": 1e-4, "pilot": 3e-5}
_OTHER, _START, _SUPERVISED = 0.3, 0.2, 0.2
_PLAYING = ("pilot", "train", "control", "experiment")
_SURE = 2  # percent of a training, from which its speed is known


def announcement(due: Iterable[Job]) -> str:
    """The line that a `Forecast` starts from."""

    def guess(job: Job) -> float:
        if job.rule in _SECONDS_A_STEP:
            training = job.settings["training"]
            share = _SUPERVISED if training.get("method") == "supervised" else 1
            return 1 + share * _SECONDS_A_STEP[job.rule] * training["steps"]
        return _SECONDS.get(job.rule, _OTHER)

    return _DUE + json.dumps({job.label: guess(job) for job in due})


class Forecast:
    """Expects of each job what the same took in another run of its agent. Times are in seconds."""

    def __init__(self, cores: int) -> None:
        self._cores, self._guesses = cores, dict[str, float]()
        self._took: dict[str, float] = {}
        self._training: dict[str, list[tuple[float, int]]] = {}
        """For each that is under way: when it first and last said how far it is, in percent."""
        self._changed = 0.0
        self.done: set[str] = set()
        self.latest = "planning"

    @property
    def total(self) -> int:
        return len(self._guesses)

    def hear(self, line: str, now: float) -> None:
        if line.startswith(_DUE):
            self._guesses, self._changed = json.loads(line.removeprefix(_DUE)), now
            self.latest = "starting"
        if not (said := _SAID.match(line)) or (job := said[1]) not in self._guesses:
            return
        self.latest = job
        if done := _DONE.match(said[2]):
            self.done.add(job)
            self._training.pop(job, None)
            self._took |= {job: float(done[1])} if done[1] else {}
            self._changed = now
        elif trained := _TRAINED.match(said[2]):
            first, last = self._training.get(job, [])[:1], (now, int(trained[1]))
            self._training[job], self._changed = [*first, last], now
            if first and last[1] - first[0][1] >= _SURE:
                self._took[job] = 100 * (now - first[0][0]) / (last[1] - first[0][1])

    def left(self, now: float) -> float | None:
        """None until a job that plays episodes has told its speed, if there are any."""
        playing = [job for job in self._guesses if job.startswith(_PLAYING)]
        if not self._took.keys() & (playing or self._guesses):
            return None
        alike, ratios = defaultdict(list), defaultdict[str, list[tuple[float, float]]](list)
        for job, seconds in self._took.items():
            alike[_kind(job)].append(seconds)
            ratios[_stage(job)].append((seconds, self._guesses[job]))
        scale = {
            stage: sum(took for took, _ in own) / sum(guess for _, guess in own)
            for stage, own in ratios.items()
        }
        waits = [0.0]
        for job in self._guesses.keys() - self.done:
            like = _stage(job).replace("experiment", "control", 1)  # it plays the same episodes
            guess = self._guesses[job] * scale.get(_stage(job), scale.get(like, 1))
            ahead = 1 - self._training.get(job, [(0, 0)])[-1][1] / 100
            waits.append(_START + ahead * fmean(alike.get(_kind(job), [guess])))
        expected = max(sum(waits) / self._cores, *waits)
        return max(expected / 2, expected - (now - self._changed))


def _stage(job: str) -> str:
    """Its rule and study. A step of one study's task tells nothing of another's."""
    return "/".join(job.split("/")[:2])


def _kind(job: str) -> str:
    """Its label without the run."""
    return re.sub(r"/\d+(?=/|$)", "", job)
