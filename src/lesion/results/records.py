"""What the experiments and the task audit store beside their tables, for statistics to read."""

from typing import Any, Literal

from pydantic import Field

from lesion.errors import Cause
from lesion.files import Record
from lesion.rollout.trace import Scores
from lesion.study.conditions import Point
from lesion.study.metrics import HORIZON, Metric

Kind = Literal["condition", "analysis"]


class LevelRecord(Record):
    """One level of a condition or an analysis, as it was asked for."""

    kind: Kind
    name: str
    do: str | None
    level: str
    """Its label in the tables."""
    swept: Point
    settings: Point
    unavailable: str | None
    """Why it is n/a, if it is."""
    cause: Cause = "other"
    trivial: float = 0.0
    """For a condition, the task's `trivial_success` at this level."""


class Source(Record):
    """A condition or an analysis, with what its part declares."""

    kind: Kind
    entry: dict[str, Any]
    """As the study gives it, from which the report makes the part again."""
    metrics: list[Metric]

    def metric(self, name: str) -> Metric:
        """Its declaration; a metric without one is a plain number."""
        derived = [HORIZON] if self.entry.get("do") == "reset" else []
        return next((one for one in self.metrics + derived if one.name == name), Metric(name))


class Environment(Record):
    """The study's own, or one that a variant names."""

    variants: list[str]
    sources: dict[str, Source]
    """Those that differ here from the study's first, as the battery's parts do."""


class Leak(Record):
    """Whether anything tells the cue while it should be hidden, along one policy's paths."""

    method: Literal["twins", "probe", "too few"] | None
    """None if it could not be looked for, for this `reason` and `cause`."""
    reason: str = ""
    cause: Cause = "other"
    episodes: int | float = 0
    steps: int = 0
    """With identical twins: how many steps were compared, and in how many a decision was."""
    decisions: int | None = None
    differing: int | None = None
    """The episodes whose twins differ although the cue is hidden."""
    accuracy: float = 0.0
    """Of a probe, which reads this `channel` best, at this `step`."""
    channel: str = ""
    step: int | str = 0
    late: bool = False
    """That step comes after a choice."""


class RunFacts(Record):
    """What the verdicts and the report need to know of a run, besides its tables."""

    state_size: int
    """With a frame stack's older frames."""
    out_of_reach: float = 0.0
    """The share of test episodes whose cue lies further back than the agent's window."""
    cut: float = 0.0
    """The share that `task.max_steps` ended."""
    unrepeatable: str | None = None
    hides_memory: bool = False
    singly: str | None = None
    """Why its episodes were played one at a time."""
    frames_only: bool = False
    """Its state is a frame stack, and nothing else."""
    unreachable: str | None = None
    """Names history in the observation that no edit of the state can reach."""
    one_episode: bool = False
    """All test episodes are the same one."""
    exact_twins: bool = False
    complete_twins: bool = True
    """They keep their own cues at every decision."""
    opaque: bool = False
    """It runs a user's code."""
    always_shown: bool = False
    """The cue is labelled, and no decision is made without it."""
    leak: Leak = Field(default_factory=lambda: Leak(method=None))
    """Along the agent's own paths."""
    scaling: list[str] = []
    """That of its training."""
    doubts: list[str] = []
    """That it was played as its user means it to be."""


class JobLevels(Record):
    """An experiment's `levels.json`"""

    tells_success: bool
    """Some episode gave info['is_success']."""
    levels: list[LevelRecord]
    exhibits: dict[str, Any]
    """Each analysis's data for its figure."""


class RunLevels(JobLevels, RunFacts):
    """The `levels.json` of a run's control, and of the whole run."""


class Baseline(Record):
    """A trivial policy's score, with the half-width of its 95% interval."""

    value: float
    half_width: float


class TaskAudit(Record):
    """The task under one variant, as a random policy finds it."""

    variant: str
    cues: list[str]
    random: Scores
    random_half_width: float = Field(alias="random_reach")
    """Of the 95% interval of its return."""
    trivial: dict[str, Baseline]
    """For success and for return: the best of the policies that have learned nothing."""
    leak: Leak
    test_episodes: int = 0
    distinct: int = 0
    in_training: int = 0
    """How many of them also occur among the train seeds that were scanned."""
    train_seeds_scanned: int = 0


class Picture(Record):
    """A frame of one episode, in a file beside `audit.json`."""

    file: str
    step: int
    decision: bool
    variant: str = ""


class StudyAudit(Record):
    """`audit.json`"""

    variants: dict[str, TaskAudit]
    pictures: list[Picture]
