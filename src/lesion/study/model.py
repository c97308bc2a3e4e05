"""A whole study, after its preset is applied."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from lesion.errors import Keys, unknown
from lesion.study.agents import AgentSettings
from lesion.study.claims import Claim, Published, SourceFinding
from lesion.study.comparison import Comparison
from lesion.study.conditions import (
    CONTROL,
    AgentNames,
    AnalysisEntry,
    Condition,
    Point,
    QuestionEntry,
)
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
from lesion.study.witnesses import WitnessSettings

MAX_RUNS = 1000
MAX_PRESETS = 50
STANDARD_PRESETS = ("smoke", "quick", "full", "paper")
_LONGEST_NAME = 120  # characters, of an agent's name with its swept settings
RANDOM_POLICY = "lesion.agents.random_policy:RandomPolicy"
RESERVED_PREFIX = "verdict-"  # starts the names of the experiments behind the standard verdicts
Device = Literal["auto", "cpu", "cuda"]


def seed_list(value: Any, first: int = 0) -> Any:
    """Turns a count of runs into the list of their seeds, from `first`. A list stays as it is."""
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
    """The settings that its entry's `sweep` gives it, by dotted key."""

    @property
    def label(self) -> str:
        """The agent's name, with its swept settings."""
        return self.base + suffix(self.swept)

    @property
    def written(self) -> list[str]:
        """The dotted keys that the study sets, which `recipe: auto` does not pick for it."""
        training = (f"training.{key}" for key in self.training.model_fields_set)
        return sorted([*(self.agent.model_extra or {}), *training])

    @property
    def name(self) -> str:
        """Its name in the results, such as `gru` or `gru.long`."""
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
    over_training: Annotated[list[Name], ONE_OR_MORE] = []
    """Conditions that are also played at every checkpoint, once the selection is locked."""
    questions: dict[Name, QuestionEntry] = {}
    """Further questions, each from a class of the user's own."""
    witnesses: WitnessSettings = WitnessSettings()
    verdicts: Verdicts = Verdicts()
    comparison: Comparison = Comparison()
    claims: dict[Name, Claim] = {}
    findings: dict[str, SourceFinding] = {}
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
    def _presets_are_few(cls, presets: dict[str, Any]) -> dict[str, Any]:
        if len(presets) > MAX_PRESETS:
            raise ValueError(f"there are {len(presets):,}; the limit is {MAX_PRESETS}.")
        return presets

    @model_validator(mode="after")
    def _names_differ_in_more_than_case(self) -> Self:
        """Names become folders, and macOS and Windows take `gru` and `GRU` for the same one."""
        agents = []
        for name, entry in self.agents.items():
            agents += [name + suffix(point) for point in points(entry.sweep)]
        folders = {
            "agents": agents,
            "variants": list(self.variants),
            "presets": [*STANDARD_PRESETS, *self.presets],
            "conditions": [CONTROL, *(self.conditions or {})],
            "analyses": [CONTROL, *(self.conditions or {}), *(self.analyses or {})],
        }
        for section, names in folders.items():
            first_spelling: dict[str, str] = {}
            for name in names:
                other = first_spelling.setdefault(name.casefold(), name)
                if other != name:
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
        """Raises for a reference to an unknown claim or figure, and for claims whose `given`
        form a circle."""
        named: dict[Keys, list[str]] = {}
        for text, finding in self.findings.items():
            named["findings", text, "claims"] = finding.claims
        for name, claim in self.claims.items():
            named["claims", name, "given"] = claim.given
        named["report", "answer"] = self.report.answer
        for keys, names in named.items():
            for name in names:
                if name not in self.claims:
                    raise KeyMistake(keys, unknown("claim", name, self.claims))
        for text, finding in self.findings.items():
            for label in finding.published:
                if label not in self.published:
                    cause = unknown("published figure", label, self.published)
                    raise KeyMistake(("findings", text, "published"), cause)
        try:
            TopologicalSorter({name: claim.given for name, claim in self.claims.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1]
            cause = f"a claim cannot be its own condition ({' → '.join(cycle)})."
            raise KeyMistake(("claims", cycle[0], "given"), cause) from None
        return self

    @model_validator(mode="after")
    def _variants_are_sound(self) -> Self:
        """Raises for a variant with an unknown agent or invalid settings, and for a task with no
        id."""
        for name, variant in self.variants.items():
            for agent in variant.agents or []:
                if agent not in self.agents:
                    cause = unknown("agent", agent, self.agents)
                    raise KeyMistake(("variants", name, "agents"), cause)
            with mistakes_at("variants", name, "training"):
                self.training_under(name)
            with mistakes_at("variants", name, "task"):
                self.task.under(variant.task)
        for name, task in self.tasks().items():
            if not task.id:
                cause = "this is required, and missing."
                if name:
                    cause += f" The variant {name} has no id of its own."
                keys = ("task", "id") if "task" in self.model_fields_set else ("task",)
                raise KeyMistake(keys, cause)
        return self

    @model_validator(mode="after")
    def _comparison_is_sound(self) -> Self:
        """Raises unless a `normalize` that is given by variant names exactly the study's
        variants."""
        by_variant = self.comparison.normalize
        if not isinstance(by_variant, dict):
            return self
        keys = "comparison", "normalize"
        for name in by_variant:
            if name not in self.variants:
                raise KeyMistake((*keys, name), unknown("variant", name, self.variants))
        for name in self.variants:
            if name not in by_variant:
                raise KeyMistake(keys, f"this gives no [low, high] for the variant {name}.")
        return self

    @model_validator(mode="after")
    def _agents_are_sound(self) -> Self:
        """Raises for an agent whose swept name is taken or too long, or whose `match` or `training`
        is invalid."""
        taken = {name for name, entry in self.agents.items() if entry.sweep}
        for name, entry in self.agents.items():
            for point, agent in entry.swept():
                label = name + suffix(point)
                if label in taken or len(label) > _LONGEST_NAME:
                    cause = "is taken already" if label in taken else "is too long for a folder"
                    raise KeyMistake(("agents", name, "sweep"), f"the name {label} {cause}.")
                taken.add(label)
                if agent.match:
                    self._check_match(agent.match, ("agents", name, "match"))
                with mistakes_at("agents", name, "training"):
                    for variant in self._variants_of(name):
                        self.training_under(variant, agent.training)
        return self

    def _check_match(self, match: str, keys: Keys) -> None:
        """Raises unless the agent that is to be matched has one fixed parameter count."""
        of_one_size = [
            name
            for name, agent in self.agents.items()
            if agent.trained and not agent.match
            if all(key.startswith("training.") for key in (*agent.sweep, *agent.tune))
        ]
        if match not in self.agents:
            raise KeyMistake(keys, unknown("agent of one size to match", match, of_one_size))
        if match not in of_one_size:
            cause = (
                f"{match} has no one size. Match an agent that is trained here, matches no other, "
                "and sweeps or tunes only keys of its training."
            )
            raise KeyMistake(keys, cause)

    def subjects(self) -> dict[str, Subject]:
        """Returns each agent, for each point of its sweep and each variant it meets, by name."""
        tasks = self.tasks()
        subjects = {}
        for name, entry in self.agents.items():
            for point, agent in entry.swept():
                for variant in self._variants_of(name):
                    training = self.training_under(variant, agent.training)
                    subject = Subject(name, variant, agent, tasks[variant], training, point)
                    subjects[subject.name] = subject
        return subjects

    def tasks(self) -> dict[str, TaskSettings]:
        """Returns the task under each variant. The task itself is among them, under an empty name,
        if an agent meets it."""
        changed = {name: self.task.under(variant.task) for name, variant in self.variants.items()}
        meets_task_itself = any(self._variants_of(agent) == [""] for agent in self.agents)
        return {"": self.task, **changed} if meets_task_itself else changed

    def evaluation_of(self, agent: AgentSettings) -> Evaluation:
        return agent.evaluation or self.evaluation

    def tested_untrained(self, agent: str) -> list[str]:
        """Returns the conditions and analyses that a subject's untrained network has to play, for
        the claims behind the source's findings."""
        names = [name for finding in self.findings.values() for name in finding.claims]
        names += [premise for name in names for premise in self.claims[name].skills]
        gaps = [gap for name in names for gap in self.claims[name].gaps]
        # These are slow, and probe the untrained network by themselves.
        probes = [name for name, entry in (self.analyses or {}).items() if entry.do == "top-k"]
        sources = [gap.source for gap in gaps if agent in (gap.agent, gap.versus)]
        return [source for source in dict.fromkeys(sources) if source not in probes]

    def matched_by(self, agent: AgentSettings) -> AgentSettings | None:
        """Returns the agent whose parameter count this one is to have, if any."""
        return self.agents[agent.match] if agent.match else None

    def environment_of(self, variant: str) -> str:
        """Returns the variant's name if it has an environment of its own, and else an empty name,
        which stands for the study's environment."""
        return variant if variant and self.task.is_replaced_by(self.variants[variant].task) else ""

    @property
    def is_compared(self) -> bool:
        """Whether the report compares the agents, over tasks or swept settings."""
        is_swept = any(subject.swept for subject in self.subjects().values())
        return len(self.environments()) > 1 or "comparison" in self.model_fields_set or is_swept

    def environments(self) -> dict[str, list[str]]:
        """Returns the variants of each environment, by its name from `environment_of`."""
        variants_by_name: dict[str, list[str]] = {}
        for variant in self.tasks():
            variants_by_name.setdefault(self.environment_of(variant), []).append(variant)
        return variants_by_name

    def training_under(self, variant: str, departures: Options | None = None) -> Training:
        """Returns the training settings under a variant, with an agent's own `departures` on
        top."""
        of_variant = self.variants[variant].training if variant else {}
        if isinstance(of_variant.get("task"), dict):
            of_variant = of_variant | {"task": self.training.task | of_variant["task"]}
        shared = self.training.model_dump(exclude_unset=True)
        if not self.training.curriculum:  # an empty one is as good as none, also to a pilot
            shared.pop("curriculum", None)
        return Training.parse({**shared, **of_variant, **(departures or {})})

    def _variants_of(self, agent: str) -> list[str]:
        """Returns the variants that an agent meets; if none, the empty name of the task itself."""
        names = [
            name
            for name, variant in self.variants.items()
            if variant.agents is None or agent in variant.agents
        ]
        return names or [""]
