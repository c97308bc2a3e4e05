"""What the experiments and the task audit store beside their tables, for statistics to read."""

from typing import Any, Literal

from pydantic import Field

from lesion.errors import Cause
from lesion.files import Record
from lesion.rollout.trace import Scores
from lesion.study.conditions import Point
from lesion.study.metrics import HORIZON, Metric

Kind = Literal["condition", "analysis"]


def base_of(agent: str) -> str:
    """Returns `gru` for `gru.long`, which is the agent `gru` under the variant `long`."""
    return agent.partition(".")[0]


def variant_of(agent: str) -> str:
    """Returns `long` for `gru.long`, and an empty name for `gru`."""
    return agent.partition(".")[2]


class LevelRecord(Record):
    """One level of a condition or an analysis, as it was asked of an agent."""

    kind: Kind
    name: str
    """The name of the condition or the analysis."""
    do: str | None
    level: str
    """The level's label in the tables, such as `sigma=2`."""
    swept: Point
    """The settings that differ between the levels."""
    settings: Point
    unavailable: str | None
    """Why it has no result, if it has none."""
    cause: Cause = "other"
    trivial: float = 0.0
    """For a condition, the task's `trivial_success` at this level."""
    unpaired: bool = False
    """Whether its episodes are other ones than its control's, since the task does not repeat."""


Levels = dict[str, list[LevelRecord]]
"""For each agent, every level of every condition and analysis."""


class ExperimentRecord(Record):
    """A condition or an analysis, with what its intervention's or analysis's class declares."""

    kind: Kind
    entry: dict[str, Any]
    """The entry of the study file, from which that class can be made again."""
    metrics: list[Metric]
    edit_label: str = ""
    """What the report calls the edit, if all levels call it the same."""
    categorical_options: list[str] = []

    def metric(self, name: str) -> Metric:
        """Returns the declaration of a metric. One that has none is a plain number."""
        derived = [HORIZON] if self.entry.get("do") == "reset" else []
        declared = {metric.name: metric for metric in derived + self.metrics}
        return declared.get(name, Metric(name))


class Environment(Record):
    """The variants that share one environment: the study's, or one that a variant names."""

    variants: list[str]
    experiments: dict[str, ExperimentRecord]
    """The experiments that differ from those of the first environment, as in their parts."""


class Leak(Record):
    """Whether anything tells the cue while it should be hidden, along one policy's paths."""

    method: Literal["twins", "probe", "too few"] | None
    """How it was looked for. With None it could not be, for this `reason` and `cause`."""
    reason: str = ""
    cause: Cause = "other"
    episodes: int | float = 0
    steps: int = 0
    """If the twins were identical, the number of steps that were compared."""
    decisions: int | None = None
    """How many of those steps were decisions."""
    differing: int | None = None
    """The number of episodes whose twins differ although the cue is hidden."""
    accuracy: float = 0.0
    """The accuracy of the best probe, which reads this `channel` at this `step`."""
    channel: str = ""
    step: int | str = 0
    late: bool = False
    """Whether that step comes after a choice."""


class RunFacts(Record):
    """What the questions and the report need to know of a run, besides its tables."""

    state_size: int
    """The numbers in the agent's state, including a frame stack's older frames."""
    out_of_reach: float = 0.0
    """The share of test episodes whose cue lies further back than the agent's window."""
    cut: float = 0.0
    """The share of test episodes that `task.max_steps` ended."""
    unrepeatable: str | None = None
    """Why the agent does not act alike in the same episode, if it does not."""
    unpaired: str | None = None
    """Why the task does not give the same episode again, if it does not."""
    paired_by_slot: bool = False
    """Whether the task is seeded as a whole, and its episodes are paired by batch and slot."""
    hides_memory: bool = False
    """Whether the agent keeps memory outside the state that it returns."""
    singly: str | None = None
    """Why its episodes were played one at a time, if they were."""
    frames_only: bool = False
    """Whether its state is a frame stack and nothing else."""
    unreachable: str | None = None
    """A clause that names history in the observation, which no edit of the state can reach."""
    one_episode: bool = False
    """Whether all test episodes are the same one."""
    exact_twins: bool = False
    """Whether an episode and its twin differ in nothing but the cue."""
    complete_twins: bool = True
    """Whether twins keep their own cues at every decision."""
    open_loop: bool = False
    """Whether twins are exact, and no action changes what is seen later."""
    runs_user_code: bool = False
    """Whether the agent runs a user's code."""
    always_shown: bool = False
    """Whether the cue is labelled, and is in view at every decision."""
    leak: Leak = Field(default_factory=lambda: Leak(method=None))
    """The leak audit along the agent's own paths."""
    weights: str | None = None
    """For a run of another trainer, a hash that another run shares only with the same weights."""
    scaling: list[str] = []
    """How its training scaled observations, rewards and actions."""
    caveats: list[str] = []
    """Reasons to doubt that the agent was played as its user means it to be."""


class JobLevels(Record):
    """An experiment's `levels.json`."""

    tells_success: bool
    """Whether some episode gave info['is_success']."""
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
    """The half-width of the 95% interval of the random policy's return."""
    trivial: dict[str, Baseline]
    """For success and for return, the best of the policies that have learned nothing."""
    leak: Leak
    test_episodes: int = 0
    distinct: int = 0
    """How many of the test episodes differ from one another."""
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
    """A study's `audit.json`."""

    variants: dict[str, TaskAudit]
    pictures: list[Picture]
