"""A whole study, after its preset is applied."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from lesion.errors import Keys, unknown
from lesion.study.agents import AgentSettings
from lesion.study.claims import Claim, Finding, Published
from lesion.study.comparison import Comparison
from lesion.study.conditions import CONTROL, AgentNames, AnalysisEntry, Condition, Point
from lesion.study.fields import (
    ONE_OR_MORE,
    Count,
    Index,
    KeyMistake,
    Name,
    Options,
    Settings,
    Share,
    mistakes_at,
)
from lesion.study.grid import points, suffix
from lesion.study.report import ReportSettings
from lesion.study.task import Evaluation, Splits, TaskSettings
from lesion.study.training import Selection, Training

MAX_RUNS = 1000
MAX_PRESETS = 50
STANDARD_PRESETS = ("smoke", "quick", "full", "paper")
_LONGEST_NAME = 120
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
    """A form of the task, or another task."""

    task: dict[str, Any] = {}
    """Task options under which every agent is trained and tested anew. With an `id` it is another
    task, and may have its own `options`, `wrappers`, `labels`, `parts` and `max_steps`."""
    training: dict[str, Any] = {}
    """Keys of the study's `training` that differ for this form, for all of its agents."""
    agents: AgentNames | None = None
    """Those that meet it; by default all. One that meets no variant meets the task itself."""


class Verdicts(Settings):
    """How the standard questions are judged."""

    margin: Share = 0.1
    """The smallest effect that counts."""


@dataclass(frozen=True)
class Subject:
    """One agent under one variant: what a row of the results calls `agent`."""

    base: str
    """Its entry in `agents`."""
    variant: str
    """Empty for the task itself."""
    agent: AgentSettings
    task: TaskSettings
    training: Training
    swept: Point

    @property
    def label(self) -> str:
        """The agent's name, with its swept settings."""
        return self.base + suffix(self.swept)

    @property
    def written(self) -> list[str]:
        """The dotted keys that the study sets, which a recipe leaves alone."""
        training = (f"training.{key}" for key in self.training.model_fields_set)
        return sorted([*(self.agent.model_extra or {}), *training])

    @property
    def name(self) -> str:
        return f"{self.label}.{self.variant}" if self.variant else self.label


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
    scaled_down: bool = False
    """It is too small to refute its source, so a finding that fails is not testable here."""
    limits: Annotated[list[str], ONE_OR_MORE] = []
    """Limits to state in the report, besides the computed ones."""
    task: TaskSettings = TaskSettings()
    inputs: Annotated[list[str], ONE_OR_MORE] = []
    """Files and folders that the task or an agent depends on, where no job could tell: those that
    a C library or another process finds by itself."""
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
    comparison: Comparison = Comparison()
    claims: dict[Name, Claim] = {}
    findings: dict[str, Finding] = {}
    """The source's findings, each under a sentence that states it."""
    report: ReportSettings = ReportSettings()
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

    @field_validator("presets")
    @classmethod
    def _few(cls, presets: dict[str, Any]) -> dict[str, Any]:
        if len(presets) > MAX_PRESETS:
            raise ValueError(f"there are {len(presets):,}; the limit is {MAX_PRESETS}.")
        return presets

    @model_validator(mode="after")
    def _names_differ_in_more_than_case(self) -> Self:
        """Names become folders, and macOS and Windows take `gru` and `GRU` for the same one."""
        folders = {
            "agents": [
                n + suffix(at) for n, one in self.agents.items() for at in points(one.sweep)
            ],
            "variants": list(self.variants),
            "presets": [*STANDARD_PRESETS, *self.presets],
            "conditions": [CONTROL, *(self.conditions or {})],
            "analyses": [CONTROL, *(self.conditions or {}), *(self.analyses or {})],
        }
        for section, names in folders.items():
            first: dict[str, str] = {}
            for name in names:
                if (other := first.setdefault(name.casefold(), name)) != name:
                    cause = f"this differs from '{other}' only in case, and would share its folder"
                    raise KeyMistake((section, name), f"{cause} on macOS. Rename one of them.")
        return self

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
    def _claims_exist(self) -> Self:
        named: dict[Keys, list[str]] = {}
        named |= {("findings", text, "claims"): one.claims for text, one in self.findings.items()}
        named |= {("claims", name, "given"): one.given for name, one in self.claims.items()}
        named["report", "answer"] = self.report.answer
        for keys, names in named.items():
            for name in (one for one in names if one not in self.claims):
                raise KeyMistake(keys, unknown("claim", name, self.claims))
        try:
            TopologicalSorter({name: one.given for name, one in self.claims.items()}).prepare()
        except CycleError as error:
            cause = f"a claim cannot be its own condition ({' → '.join(error.args[1])})."
            raise KeyMistake(("claims", error.args[1][0], "given"), cause) from None
        return self

    @model_validator(mode="after")
    def _variants_are_sound(self) -> Self:
        for name, variant in self.variants.items():
            for agent in (one for one in variant.agents or [] if one not in self.agents):
                raise KeyMistake(("variants", name, "agents"), unknown("agent", agent, self.agents))
            with mistakes_at("variants", name, "training"):
                self.training_under(name)
            with mistakes_at("variants", name, "task"):
                self.task.under(variant.task)
        for name in (name for name, task in self.tasks().items() if not task.id):
            also = f" The variant {name} has no id of its own." * bool(name)
            keys = ("task", "id") if "task" in self.model_fields_set else ("task",)
            raise KeyMistake(keys, f"this is required, and missing.{also}")
        return self

    @model_validator(mode="after")
    def _comparison_is_sound(self) -> Self:
        if isinstance(ends := self.comparison.normalize, dict):
            keys = "comparison", "normalize"
            for name in (name for name in ends if name not in self.variants):
                raise KeyMistake((*keys, name), unknown("variant", name, self.variants))
            for name in (name for name in self.variants if name not in ends):
                raise KeyMistake(keys, f"this gives no [low, high] for the variant {name}.")
        return self

    @model_validator(mode="after")
    def _agents_are_sound(self) -> Self:
        sized = [
            name
            for name, agent in self.agents.items()
            if agent.trained and not agent.match
            if all(key.startswith("training.") for key in (*agent.sweep, *agent.tune))
        ]
        labels = dict.fromkeys(name for name, agent in self.agents.items() if agent.sweep)
        for name, entry in self.agents.items():
            for point, agent in entry.swept():
                if (label := name + suffix(point)) in labels or len(label) > _LONGEST_NAME:
                    cause = "is taken already" if label in labels else "is too long for a folder"
                    raise KeyMistake(("agents", name, "sweep"), f"the name {label} {cause}.")
                labels[label] = None
                if agent.match and agent.match not in sized:
                    cause = unknown("agent of one size to match", agent.match, sized)
                    if agent.match in self.agents:
                        cause = (
                            f"{agent.match} has no one size. Match an agent that is trained here, "
                            "matches no other, and sweeps or tunes only keys of its training."
                        )
                    raise KeyMistake(("agents", name, "match"), cause)
                with mistakes_at("agents", name, "training"):
                    for variant in self._variants_of(name):
                        self.training_under(variant, agent.training)
        return self

    def subjects(self) -> dict[str, Subject]:
        tasks = self.tasks()
        subjects = [
            Subject(name, form, agent, tasks[form], self.training_under(form, agent.training), at)
            for name, entry in self.agents.items()
            for at, agent in entry.swept()
            for form in self._variants_of(name)
        ]
        return {subject.name: subject for subject in subjects}

    def tasks(self) -> dict[str, TaskSettings]:
        """The task under each variant; and with an empty name itself, if an agent meets it."""
        changed = {name: self.task.under(variant.task) for name, variant in self.variants.items()}
        plain = any(self._variants_of(agent) == [""] for agent in self.agents)
        return {"": self.task, **changed} if plain else changed

    def matched_by(self, agent: AgentSettings) -> AgentSettings | None:
        return self.agents[agent.match] if agent.match else None

    def environment_of(self, variant: str) -> str:
        """The variant, if it names an environment of its own; else empty, for the study's."""
        return variant if variant and self.task.is_replaced_by(self.variants[variant].task) else ""

    def environments(self) -> dict[str, list[str]]:
        """The variants of each."""
        found: dict[str, list[str]] = {}
        for variant in self.tasks():
            found.setdefault(self.environment_of(variant), []).append(variant)
        return found

    def training_under(self, variant: str, departures: Options | None = None) -> Training:
        """The protocol of a variant's agents, or that of one with its own `departures`."""
        own = self.variants[variant].training if variant else {}
        if isinstance(own.get("task"), dict):
            own = own | {"task": self.training.task | own["task"]}
        shared = self.training.model_dump(exclude_unset=True)
        if not self.training.curriculum:  # an empty one is as good as none, also to a pilot
            shared.pop("curriculum", None)
        return Training.parse({**shared, **own, **(departures or {})})

    def _variants_of(self, agent: str) -> list[str]:
        return [
            name for name, one in self.variants.items() if agent in (one.agents or [agent])
        ] or [""]
