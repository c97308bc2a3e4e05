"""The `task`, `splits` and `evaluation` sections of a study file: the environment, its ranges of
episode seeds, and how agents choose their actions."""

from collections.abc import Collection
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    model_validator,
)

from lesion.errors import SettingError
from lesion.study import fields
from lesion.study.fields import ONE_OR_MORE, Count, Index, KeyMistake, Name, Reference, Settings


def _wrapper(value: Any) -> Any:
    """Validates a wrapper: `module:Class`, or a mapping from that to its arguments."""
    reference = TypeAdapter(Reference).validate_python
    if not isinstance(value, dict):
        return reference(value)
    if len(value) != 1 or not all(isinstance(options, dict) for options in value.values()):
        raise ValueError("should be module:Class, or that as the one key over its arguments.")
    return {reference(name): options for name, options in value.items()}


def _part(value: Any) -> Any:
    """Returns a part of the observation as text, such as `2:5`."""
    if isinstance(value, list) and any(":" in str(axis) for axis in value):  # YAML's [0:3, 1]
        return ", ".join(map(str, value))
    if type(value) not in (int, str) or not str(value).strip():
        raise ValueError(f"should be like '2:5', a key or 'key[2:5]', but is {value!r}.")
    return str(value).strip()


def _label(value: str) -> str:
    if not (0 < len(value.strip()) <= 64 and value.isprintable()):
        raise ValueError(f"{value!r} cannot be a name: use 1 to 64 characters, on one line.")
    return value


def _distinct(keys: list[str]) -> list[str]:
    return list(dict.fromkeys(keys))


MOST_PARTS, MOST_VARIABLES = 64, 32
Wrapper = Annotated[str | dict[str, fields.Options], BeforeValidator(_wrapper)]
Label = Annotated[str, AfterValidator(_label)]
PartText = Annotated[str, BeforeValidator(_part, json_schema_input_type=str | int)]


class TaskSettings(Settings):
    """The environment, and how it is wrapped and labelled."""

    id: str = ""
    """A Gymnasium id, `module:Id` or `module:factory`; not needed if each variant has its own. A
    factory may also return a VectorEnv, or a gymnax-style `(env, params)`."""
    options: dict[str, Any] = {}
    """Keyword arguments of the environment."""
    wrappers: Annotated[list[Wrapper], ONE_OR_MORE] = []
    """Gymnasium wrappers, innermost first: `module:Class`, or `{module:Class: {key: value}}`."""
    labels: str | None = None
    """`module:function` of (env, observation, info), whose dict is merged into `info`; for a
    gymnax-style task, of (state, params). Or the ready labels `minigrid-memory`."""
    metrics: Annotated[list[Name], ONE_OR_MORE] = []
    """Keys of an episode's last `info` to report as metrics."""
    success: Literal["last", "any"] | None = None
    """Whether an episode succeeds at its last step, or at any; by default as in its benchmark."""
    parts: Annotated[dict[Label, PartText], Field(max_length=MOST_PARTS)] = {}
    """Names for parts of the observation, each as `2:5`, `key` or `key[2:5]`."""
    variables: Annotated[
        list[Label], Field(max_length=MOST_VARIABLES), ONE_OR_MORE, AfterValidator(_distinct)
    ] = []
    """Keys of `info` to look for in the agent: numbers, vectors or categories."""
    max_steps: Count = 5000
    """An episode still running after this many steps is cut."""
    instances: Count | None = None
    """How many environments may exist at once. Jobs that make any then run one at a time."""

    @property
    def wrapping(self) -> list[tuple[str, fields.Options]]:
        """Each wrapper's name and arguments, innermost first."""
        pairs: list[tuple[str, fields.Options]] = []
        for wrapper in self.wrappers:
            pairs += [(wrapper, {})] if isinstance(wrapper, str) else wrapper.items()
        return pairs

    @property
    def wrapped(self) -> bool:
        return bool(self.wrappers or self.labels)

    def without_names(self, keep: Collection[str] = ()) -> Self:
        """Returns the task without its `parts` and `variables`, but for those keys in `keep`. They
        only name things, so a job that does not read them should not run again when they change."""
        blank: dict[str, object] = {"parts": {}, "variables": []}
        return self.model_copy(update={key: blank[key] for key in blank if key not in keep})

    def changed(self, options: fields.Options) -> Self:
        """Returns the task with these options on top of its own."""
        return self.model_copy(update={"options": {**self.options, **options}})

    def is_replaced_by(self, variant: fields.Options) -> bool:
        """Whether a variant's `task` names an environment, and not an option called `id`."""
        return isinstance(variant.get("id"), str) and "id" not in self.options

    def under(self, variant: fields.Options) -> Self:
        """Returns the task as a variant changes it.

        A variant's `task` holds options. With an `id` it may hold keys of this section too, and the
        options of another environment are then left behind.
        """
        if not self.is_replaced_by(variant):
            return self.changed(variant)
        for key in ("metrics", "variables", "instances"):
            if key in variant:
                cause = "this holds for all variants; give it under the study's task."
                raise SettingError((key,), cause)
        section_keys = {
            key: value for key, value in variant.items() if key in type(self).model_fields
        }
        task = self.parse(self.model_dump(exclude={"options"}) | section_keys)
        inherited = self.options if self.id in ("", task.id) else {}
        options = {key: value for key, value in variant.items() if key not in section_keys}
        return task.changed({**inherited, **task.options, **options})


def _not_empty(bounds: tuple[int, int]) -> tuple[int, int]:
    if bounds[0] >= bounds[1]:
        raise ValueError(f"{list(bounds)} holds no seed: write [first, one past the last].")
    return bounds


SeedRange = Annotated[tuple[Index, Index], AfterValidator(_not_empty)]
Seeds = tuple[int, int]
"""A range of episode seeds: the first, and one past the last."""


def overlap(one: Seeds, other: Seeds) -> bool:
    """Whether two ranges share a seed."""
    return one[0] < other[1] and other[0] < one[1]


class Splits(Settings):
    """Half-open, disjoint ranges of episode seeds."""

    train: SeedRange = (0, 100_000)
    validation: SeedRange = (100_000, 100_400)
    test: SeedRange = (200_000, 201_000)

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        for (one, a), (other, b) in combinations(self, 2):
            if overlap(a, b):
                written = other if other in self.model_fields_set else one
                cause = f"{other} {list(b)} overlaps {one} {list(a)}; splits must share no seed."
                raise KeyMistake((written,), cause)
        return self


class Evaluation(Settings):
    """How agents are played outside training."""

    actions: Literal["greedy", "sampled"] = "greedy"
    """How agents choose in validation and test episodes. Unless this is given, an RL Zoo run on
    Atari or MiniGrid is sampled, as the Zoo plays it."""
