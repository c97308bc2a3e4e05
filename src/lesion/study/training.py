"""The `training` and `selection` sections of a study file: how agents are trained, and how a run's
checkpoint is chosen."""

import re
from dataclasses import dataclass
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, TypeAdapter, model_serializer, model_validator

from lesion.study import fields
from lesion.study.fields import Count, KeyMistake, NonNegative, Positive, Settings, Share

Method = Literal["ppo", "supervised", "imitation"]
MOST_STAGES = 100
FEWEST_EPISODES = 8  # that an update plays, however small `batch_size` is
COUNT_FOR_SIZE = {"batch_size": "episodes", "minibatch_size": "minibatches"}
"""Each setting in steps, and the count that it is an alternative to."""


def _length(value: Any) -> int | str:
    """Validates a stage's length: a number of steps, or a percentage such as `20%`."""
    percent = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", str(value))
    if percent and 0 < float(percent[1]) < 100:
        return f"{float(percent[1]):g}%"
    try:
        return TypeAdapter(Count).validate_python(value)
    except ValueError:
        cause = f"should be a number of steps or a percentage below 100%, but is {value!r}."
        raise ValueError(cause) from None


Length = Annotated[int | str, PlainValidator(_length, json_schema_input_type=int | str)]


class Stage(Settings):
    """A stage of a curriculum. What it does not set is as in `training`."""

    steps: Length | None = None
    """A count, or a percentage of `training.steps`. Stages without one share what the others
    leave with the last stage, which is `training` itself."""
    task: dict[str, Any] = {}
    """Task options, on top of `training.task`."""
    method: Method | None = None
    learning_rate: Positive | None = None
    episodes: Count | None = None
    epochs: Count | None = None
    minibatches: Count | None = None

    @model_serializer(mode="wrap")
    def _only_what_it_sets(self, dump: Any) -> Any:
        return {key: value for key, value in dump(self).items() if value}

    @property
    def changes(self) -> dict[str, Any]:
        """The keys of `training` that it sets, other than the task's options."""
        return self.model_dump(exclude={"steps", "task"})


@dataclass(frozen=True)
class Span:
    """The `steps` of a run that one stage takes, with all the settings that hold in it."""

    steps: range
    settings: "Training"


class Training(Settings):
    """How agents are trained: the method, its budget and its hyper-parameters."""

    method: Method = "ppo"
    """The other two learn the task's info["answer"] by cross-entropy. In `supervised` a random
    policy plays. In `imitation` the answers are played, and the critic learns their return."""
    recipe: Literal["auto"] | None = None
    """With `auto`, short pilots on validation seeds pick the settings that are not written."""
    steps: Count = 60_000
    """Environment steps to train for; the last update may go past it."""
    optimizer: Literal["adam", "soap"] = "adam"
    """`soap` is Adam in the eigenbasis of each matrix's inputs."""
    learning_rate: Positive = 2e-3
    decay: bool = False
    """Lower the learning rate linearly to 0 over the run, or over each method's part of it."""
    episodes: Count = 128
    """Whole episodes per update; with `batch_size`, the most."""
    batch_size: Count | None = None
    """Steps per update, roughly: it plays as many episodes as that takes, and at least 8."""
    epochs: Count = 4
    minibatches: Count = 2
    minibatch_size: Count | None = None
    """Steps per minibatch, roughly, in place of `minibatches`."""
    chunk: Count | None = None
    """PPO learns on chunks of so many steps, each from the state that it was played with."""
    normalize: bool | None = None
    """Measure the units of observations, rewards and actions, and learn in standard ones. By
    default it holds unless the task declares that it has those already, as the built-in ones do."""
    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    clip: Positive = 0.2
    entropy: NonNegative = 0.01
    """Weight of the entropy bonus."""
    value_weight: NonNegative = 0.5
    max_gradient_norm: Positive = 0.5
    checkpoints: Count = 8
    """Evenly spaced checkpoints to save and validate, besides the untrained one."""
    task: dict[str, Any] = {}
    """Task options that hold in training and validation only."""
    curriculum: Annotated[list[Stage], Field(max_length=MOST_STAGES)] = []
    """Stages that come first, within `steps`. Validation is always on the last stage's task."""

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        """Raises unless each stage, and the training after them, gets at least one step."""
        lengths = self._lengths()
        if min(lengths) < 1:
            taken = sum(self._given_lengths().values())
            starved = "the task itself" if lengths[-1] < 1 else "one of them"
            cause = (
                f"its stages take {taken:,} of the {self.steps:,} steps, which leaves none for "
                f"{starved}. `steps` counts the stages too."
            )
            raise KeyMistake(("curriculum",), cause)
        return self

    def shown(self) -> dict[str, Any]:
        """Returns the settings for a report to list. It leaves out those that have no value or that
        a recipe picks, and names the optimizer only if the study does."""
        settings = self.model_dump(exclude_none=True, exclude_unset=bool(self.recipe))
        if "optimizer" not in self.model_fields_set:
            settings.pop("optimizer", None)
        return settings

    def episodes_per_update(self, length: float | None) -> int:
        """Returns how many episodes the next update plays. `length` is the mean length of the last
        update's episodes."""
        if not self.batch_size:
            return self.episodes
        return min(self.episodes, max(FEWEST_EPISODES, round(self.batch_size / (length or inf))))

    def minibatches_per_update(self, steps: int) -> int:
        size = self.minibatch_size
        return max(1, round(steps / size)) if size else self.minibatches

    def spans(self) -> list[Span]:
        """Returns the curriculum's stages in order, and last the training on the task itself."""
        spans = []
        start = 0
        for stage, length in zip([*self.curriculum, Stage()], self._lengths(), strict=True):
            changes = {**stage.changes, "task": self.task | stage.task, "curriculum": []}
            for size, count in COUNT_FOR_SIZE.items():
                if count in changes:  # the stage's count replaces the training's size
                    changes[size] = None
            spans.append(Span(range(start, start + length), self.model_copy(update=changes)))
            start += length
        return spans

    def _given_lengths(self) -> dict[int, int]:
        """Returns the steps of each stage that states its own, by its place in the curriculum."""
        lengths = {}
        for place, stage in enumerate(self.curriculum):
            if isinstance(stage.steps, int):
                lengths[place] = stage.steps
            elif stage.steps:
                lengths[place] = round(self.steps * float(stage.steps.removesuffix("%")) / 100)
        return lengths

    def _lengths(self) -> list[int]:
        """Returns the steps of each stage, and last those of the training on the task itself."""
        given = self._given_lengths()
        count = len(self.curriculum)
        share = (self.steps - sum(given.values())) // (count + 1 - len(given))
        lengths = [given.get(i, share) for i in range(count)]
        return [*lengths, self.steps - sum(lengths)]


class Selection(Settings):
    """How a run's checkpoint is chosen."""

    by: Annotated[list[Literal["smin", "success", "return"]], fields.ONE_OR_MORE] = [
        "smin",
        "return",
    ]
    """Validation scores to maximise, in order; the latest checkpoint wins a tie."""
