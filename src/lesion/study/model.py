"""A whole study, after its preset is applied."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from lesion.errors import SettingError, unknown
from lesion.study.agents import AgentSettings, Selection, Training
from lesion.study.claims import Claim, Published
from lesion.study.conditions import CONTROL, AnalysisEntry, Condition
from lesion.study.fields import ONE_OR_MORE, Count, Index, KeyMistake, Name, Settings, Share
from lesion.study.task import Evaluation, Splits, TaskSettings

MAX_RUNS = 1000
RANDOM_POLICY = "lesion.agents.random_policy:RandomPolicy"
RESERVED_PREFIX = "verdict-"
Device = Literal["auto", "cpu", "cuda"]


def seed_list(value: Any, first: int = 0) -> Any:
    """A count of runs as the list of their seeds; a list as it is."""
    if isinstance(value, list):
        return value
    try:
        count = TypeAdapter(Count).validate_python(value)
    except ValueError:
        raise ValueError(f"should be a count or a list of seeds, but is {value!r}.") from None
    if count > MAX_RUNS:
        raise ValueError(f"asks for {count} runs; the limit is {MAX_RUNS}. A seed goes in a list.")
    return list(range(first, first + count))


class Variant(Settings):
    """A form of the task."""

    task: dict[str, Any] = {}
    """Task options under which every agent is trained and tested anew."""


class Verdicts(Settings):
    """How the standard questions are judged."""

    margin: Share = 0.1
    """The smallest effect that counts."""


@dataclass(frozen=True)
class Subject:
    """One agent under one variant: what a row of the results calls `agent`."""

    base: str
    variant: str
    """Empty in a study without variants."""
    agent: AgentSettings
    task: TaskSettings
    training: Training

    @property
    def name(self) -> str:
        return f"{self.base}.{self.variant}" if self.variant else self.base


class Study(Settings):
    """A question about some agents on a task, and the experiments that answer it."""

    format: Literal[1] = 1
    """The version of the study format."""
    title: str = ""
    """The study's question."""
    description: str = ""
    """The set-up, for the report."""
    source: str = ""
    """Where the published figures come from."""
    scale: str = ""
    """How it differs in scale from its source; stated beside the answer and the claims."""
    limits: Annotated[list[str], ONE_OR_MORE] = []
    """Limits to state in the report, besides the computed ones."""
    task: TaskSettings
    inputs: Annotated[list[str], ONE_OR_MORE] = []
    """Files and folders that the task or an agent depends on, where no job could tell: those that
    a C library or another process reads, and those outside the project folder."""
    splits: Splits = Splits()
    seeds: Annotated[
        list[Index],
        Field(min_length=1, max_length=MAX_RUNS),
        BeforeValidator(seed_list, json_schema_input_type=int | list[int]),
    ] = [0, 1, 2]
    """Training runs per agent: a count or a list."""
    device: Device = "cpu"
    """Where networks are trained and tested; `auto` takes a GPU if there is one."""
    training: Training = Training()
    selection: Selection = Selection()
    evaluation: Evaluation = Evaluation()
    agents: Annotated[dict[Name, AgentSettings], Field(min_length=1)]
    variants: dict[Name, Variant] = {}
    """Each agent is trained once per variant, as `<agent>.<variant>`."""
    conditions: dict[Name, Condition] | None = None
    """Without this key the standard battery runs."""
    analyses: dict[Name, AnalysisEntry] | None = None
    """Without this key the cue is probed over time."""
    verdicts: Verdicts = Verdicts()
    claims: dict[Name, Claim] = {}
    published: dict[str, Published] = {}
    """Figures to show beside ours, by label."""
    presets: dict[Name, dict[str, Any]] = {}
    """Named overrides of the keys above."""

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("lists a seed twice; a repeated run is no new evidence.")
        return sorted(seeds)

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        for section in ("conditions", "analyses"):
            for name in getattr(self, section) or {}:
                if name == CONTROL or name.startswith(RESERVED_PREFIX):
                    cause = f"'{CONTROL}' and names starting '{RESERVED_PREFIX}' are reserved."
                    raise KeyMistake((section, name), cause)
                if section == "analyses" and name in (self.conditions or {}):
                    raise KeyMistake((section, name), "a condition has this name already.")
        return self

    @model_validator(mode="after")
    def _agents_are_sound(self) -> Self:
        sized = [name for name, agent in self.agents.items() if agent.trained and not agent.match]
        for name, agent in self.agents.items():
            if agent.match and agent.match not in sized:
                cause = unknown("agent to match", agent.match, sized)
                raise KeyMistake(("agents", name, "match"), cause)
            try:
                self._training_of(agent)
            except SettingError as error:
                raise KeyMistake(("agents", name, "training", *error.keys), error.cause) from None
        return self

    def subjects(self) -> dict[str, Subject]:
        subjects = [
            Subject(name, variant, agent, task, self._training_of(agent))
            for name, agent in self.agents.items()
            for variant, task in self.tasks().items()
        ]
        return {subject.name: subject for subject in subjects}

    def tasks(self) -> dict[str, TaskSettings]:
        """The task under each variant; a study without variants has one, with an empty name."""
        changed = {name: self.task.changed(variant.task) for name, variant in self.variants.items()}
        return changed or {"": self.task}

    def _training_of(self, agent: AgentSettings) -> Training:
        return Training.parse({**self.training.model_dump(), **agent.training})
