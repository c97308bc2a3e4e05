"""The `agents` section of a study file: the agents to train, and those to load."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from lesion.study import fields
from lesion.study.command import Command, placeholders
from lesion.study.conditions import Point
from lesion.study.fields import Count, KeyMistake, Positive
from lesion.study.grid import Grid, dotted, points, with_point
from lesion.study.task import Evaluation

# The keys that apply only to an agent that is trained here.
_TRAINED_ONLY = ("encoder", "width", "match", "times", "training", "tune")
# The keys that `tune` may not vary.
_SAME_IN_PILOTS = (
    *("memory", "encoder", "encoder.name", "match", "times", "tune", "sweep", "training"),
    *("training.steps", "training.checkpoints", "training.method", "training.recipe"),
    "training.task",
)


class EncoderSettings(fields.PartSettings):
    """What turns an observation into features."""

    name: fields.PartName = "mlp"
    """A built-in encoder or `module:Class`. Further keys are its options."""


def _named(value: Any) -> Any:
    """Lets `encoder: conv` stand for `encoder: {name: conv}`."""
    return {"name": value} if isinstance(value, str) else value


class AgentSettings(fields.PartSettings):
    """An agent that lesion trains (`memory`), that the user's own trainer does (`train`), or that
    exists already (`adapter`, `load`)."""

    memory: fields.PartName | None = None
    """A built-in memory or `module:Class`. Further keys are that memory's options."""
    encoder: Annotated[
        EncoderSettings, BeforeValidator(_named, json_schema_input_type=str | EncoderSettings)
    ] = EncoderSettings()
    width: Count = 64
    match: fields.Name | None = None
    """Choose the width that gives this other agent's parameter count."""
    times: Positive = 1
    """With `match`: this many times that parameter count."""
    training: dict[str, Any] = {}
    """Departures from the study's training protocol; the report discloses them."""
    evaluation: Evaluation | None = None
    """In place of the study's `evaluation`, for this agent alone."""
    sweep: Grid = {}
    """Lists of values by dotted key. Each combination is an agent of its own."""
    tune: Grid = {}
    """Lists of values by dotted key. A pilot run tries each combination, and the best on
    validation episodes is locked."""
    train: Command | None = None
    """The command of the user's own trainer, which is run once for each seed. `{seed}` and `{out}`
    stand for that seed and the folder to write to; `{train_start}` and `{train_stop}` for the train
    seeds; `{task.key}` and `{options.key}` for options; and `{key}` for any further key here."""
    checkpoints: str | None = None
    """A glob pattern of one run's checkpoints, within `{out}` or within each folder of `load`. One
    of them is selected on the validation episodes."""
    adapter: fields.Reference | None = None
    """`module:build`, a function that returns an outside agent."""
    options: dict[str, Any] = {}
    """Keyword arguments of the adapter's function, or the source's fields. For ONNX and
    TorchScript: `state`, `observation`, `action`, `rescale`, `clip` and `mask`, where the file does
    not reveal them."""
    load: str | None = None
    """A file, an RL Zoo run folder or a glob pattern, from the project folder: one run each. With
    `checkpoints`, the runs' folders."""
    source: fields.PartName | None = None
    """`module:Class`, a `lesion.Source` that loads those files. By default, the built-in one that
    recognises them."""
    normalize: str | None = None
    """For Stable-Baselines3: saved VecNormalize statistics, one file for all runs or for each.
    Where there are checkpoints, a pattern within the run's folder, with a file for each."""
    frame_stack: Count | None = None
    """For Stable-Baselines3: VecFrameStack's `n_stack`; by default what the spaces suggest."""
    trust: bool = False
    """Whether the files of `load` and `normalize` may run code of their own when loaded."""

    @property
    def trained(self) -> bool:
        """Whether lesion trains this agent, as opposed to loading it."""
        return self.memory is not None

    @property
    def has_checkpoints(self) -> bool:
        """Whether lesion selects each run's checkpoint among several."""
        return bool(self.trained or self.train or self.checkpoints)

    @property
    def built_by_user(self) -> bool:
        """Whether an adapter or a user's source builds it, and so picks its device and actions."""
        return bool(self.adapter) or ":" in (self.source or "")

    def command_values(self, task: fields.Options) -> Point:
        """Returns the values that the command may name, given the options of the agent's task."""
        own = self.model_dump(include={"width", "times"} & self.model_fields_set)
        options = {f"options.{key}": value for key, value in self.options.items()}
        of_task = {f"task.{key}": value for key, value in task.items()}
        return own | dotted(self.model_extra or {}) | options | of_task

    def varied(self, point: Point) -> Self:
        """Returns this agent without its sweep, and with the settings that `point` gives by dotted
        key."""
        written = self.model_dump(exclude_unset=True, exclude={"sweep"})
        return self.parse(with_point(written, point))

    def swept(self) -> list[tuple[Point, Self]]:
        """Returns each agent that this entry stands for, with the swept settings that pick it
        out."""
        if not self.sweep:
            return [({}, self)]
        return [(point, self.varied(point)) for point in points(self.sweep)]

    @model_validator(mode="after")
    def _grids_are_sound(self) -> Self:
        """Raises for a key that cannot be swept or tuned, and for a swept agent that is invalid."""
        for key in self.tune:
            if key in self.sweep:
                raise KeyMistake(("tune", key), "a setting is swept or tuned, not both.")
            if key in _SAME_IN_PILOTS or key.startswith("training.task."):
                cause = "this is alike in all pilots. To compare its values, use sweep."
                raise KeyMistake(("tune", key), cause)
        for key in self.sweep:
            if key.partition(".")[0] in ("sweep", "tune"):
                raise KeyMistake(("sweep", key), "this cannot be swept.")
        with fields.mistakes_at():
            self.swept()
        return self

    @model_validator(mode="after")
    def _keys_fit_its_kind(self) -> Self:
        """Raises for a key that does not apply to this kind of agent: trained, adapted or
        loaded."""
        if self.sweep:  # each of its agents has been checked
            return self
        files = self.load or self.train
        outside = self.adapter or files
        if self.trained and outside:
            raise KeyMistake(("memory",), "an agent is trained here or comes from outside.")
        if not self.trained:
            if not self.train:  # or else they are values for its command
                self.refuse_part_options()
            if not outside:
                raise ValueError("an agent needs one of the keys memory, train, adapter and load.")
            for key in _TRAINED_ONLY:
                if key in self.model_fields_set and key not in placeholders(self.train or []):
                    raise KeyMistake((key,), "this applies only to an agent trained here.")
        if self.options and self.trained:
            raise KeyMistake(("options",), "this applies only to an adapter or an exported file.")
        for key in ("normalize", "frame_stack"):
            if getattr(self, key) and (self.adapter or not files):
                raise KeyMistake((key,), "this applies only to a loaded Stable-Baselines3 zip.")
        if self.trust and not files:
            raise KeyMistake(("trust",), "this applies only to an agent that is loaded from files.")
        if self.source and (self.adapter or not files):
            raise KeyMistake(("source",), "this applies only with load, and without an adapter.")
        if self.train and self.load:
            raise KeyMistake(("load",), "with train, name the trainer's files under checkpoints.")
        if self.checkpoints and not files:
            raise KeyMistake(("checkpoints",), "this applies only with train or load.")
        if "curriculum" in self.training:
            cause = "all agents take the same curriculum; give it under the study's `training`."
            raise KeyMistake(("training", "curriculum"), cause)
        if self.times != 1 and not self.match:
            raise KeyMistake(("times",), "this applies only with match.")
        if self.match and "width" in self.model_fields_set:
            raise KeyMistake(("match",), "match chooses the width, so give only one of the two.")
        return self
