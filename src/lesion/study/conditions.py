"""Entries of the `conditions`, `analyses` and `questions` sections, and the levels of a sweep."""

import json
import re
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from lesion.errors import SettingError
from lesion.study.fields import (
    ONE_OR_MORE,
    Counts,
    KeyMistake,
    PartName,
    PartSettings,
    Reference,
    as_list,
)

CONTROL = "control"
Point = dict[str, Any]
"""The settings that pick out one level of an experiment, such as `{"at": 8}`."""
MAX_LEVELS = 1000
Checkpoint = Literal["selected", "solved", "early", "initial", "stand-in", "stand-in-frames"]
STAND_INS = ("stand-in", "stand-in-frames")
WITNESS = "lesion.experiments.witnesses.locked:PlayWitness"
"""The intervention that plays a locked window or machine."""


def parse_moment(value: Any) -> int | str:
    """Returns a step, a percentage of the episode's length or `decision`, in one spelling."""
    text = str(value).strip().lower()
    if re.fullmatch(r"\d{1,9}(\.0)?", text):
        return int(float(text))
    percent = re.fullmatch(r"(\d+(?:\.\d+)?)\s*%", text)
    if percent and float(percent[1]) <= 100:
        return f"{float(percent[1]):g}%"
    if text == "decision":
        return text
    hint = " Did you mean 'decision'?" if text[:2] == "de" else ""
    raise ValueError(
        f"should be a step from 0, a percentage up to 100% or 'decision', but is '{value}'.{hint}"
    )


Moment = Annotated[int | str, PlainValidator(parse_moment, json_schema_input_type=int | str)]
Moments = Annotated[list[Moment], Field(min_length=1), ONE_OR_MORE]
AgentNames = Annotated[list[str], Field(min_length=1), ONE_OR_MORE]


class Condition(PartSettings):
    """An edit of the agent, a change of the task, or both. Any list is a sweep."""

    do: PartName | None = None
    """A built-in intervention or `module:Class`. Further keys are its options."""
    at: Moments | None = None
    """Edit once: at a step, at a percentage of the episode, or at the first `decision`."""
    every: Counts | None = None
    """Edit at steps k, 2k, 3k …"""
    during: Literal["decision", "all"] | None = None
    """Edit at every decision step, or at every step."""
    task: dict[str, Any] = {}
    """Task options to change; the agents are not retrained."""
    checkpoint: Checkpoint = "selected"
    """`solved` is the first with 95% validation success on each cue, `early` the first trained.
    `stand-in` puts the agent's stand-in in its place, and `stand-in-frames` the one that sees a few
    past steps."""
    agents: AgentNames | None = None
    """The agents to test; by default all that can take the condition."""

    @property
    def plays_a_witness(self) -> bool:
        return self.do == WITNESS or self.checkpoint in STAND_INS

    @model_validator(mode="after")
    def _complete(self) -> Self:
        """Raises unless the condition changes something, and has at most one timing."""
        timings = [key for key in ("at", "every", "during") if getattr(self, key) is not None]
        if len(timings) > 1:
            raise KeyMistake((timings[1],), f"give only one of {' and '.join(timings)}.")
        if self.do is None:
            self.refuse_part_options()
            if timings or not (self.task or self.checkpoint != "selected"):
                raise ValueError("say what to change: do, task or checkpoint is missing.")
        return self


class AnalysisEntry(PartSettings):
    """Something to measure of each run, other than the outcome of an edit."""

    do: PartName
    """A built-in analysis or `module:Class`. Further keys are its options."""
    agents: AgentNames | None = None
    """The agents to analyse; by default all that can take the analysis."""


class QuestionEntry(PartSettings):
    """A question of the study's own, which is put to each agent beside the built-in ones."""

    do: Reference
    """A subclass of `lesion.Question`, as `module:Class`. Further keys are its options."""


@dataclass(frozen=True)
class Level:
    """One combination of the values that a condition sweeps."""

    edit: Point
    """The timing and the intervention's options, one value each."""
    task: Point
    """The task options that it changes, one value each."""
    swept: Point
    """Those of the settings above that come from a list."""

    @property
    def settings(self) -> Point:
        """Everything that a claim's `where` can name."""
        return {**self.edit, **self.task, **self.swept}

    @property
    def options(self) -> Point:
        """The intervention's options, without the timing."""
        return {key: value for key, value in self.edit.items() if key not in ("at", "every")}


def levels(condition: Condition) -> list[Level]:
    """Returns every combination of the lists in a condition. The last list varies fastest."""
    edit = {}
    for key in ("at", "every"):
        if timing := getattr(condition, key):
            edit[key] = timing if len(timing) > 1 else timing[0]
    edit |= condition.model_extra or {}
    axes: dict[tuple[str, ...], Any] = {(key,): value for key, value in edit.items()}
    axes |= {("task", key): value for key, value in condition.task.items()}
    _check_axes(axes)
    combinations = []
    for values in product(*map(as_list, axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        swept = {}
        for keys, value in chosen.items():
            if isinstance(axes[keys], list):
                # A task option is called `task.<name>` only if the edit has that name too.
                swept[".".join(keys) if keys[-1] in edit else keys[-1]] = value
        task = {key: chosen["task", key] for key in condition.task}
        combinations.append(Level({key: chosen[key,] for key in edit}, task, swept))
    return combinations


def spell(value: Any) -> str:
    """Returns a setting as text, the same for 1 and 1.0, and for '50 %' and '50%'."""
    if isinstance(value, str):
        return value.replace(" %", "%")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value)


def label(swept: Point) -> str:
    """Returns a level's name in the result tables, such as `at=8, sigma=1`."""
    return ", ".join(f"{key}={spell(value)}" for key, value in swept.items())


def matches(settings: Point, where: Point) -> bool:
    """Whether each key of `where` has the value, or one of the values, given there."""
    return all(
        key in settings and spell(settings[key]) in map(spell, as_list(wanted))
        for key, wanted in where.items()
    )


def _check_axes(axes: dict[tuple[str, ...], Any]) -> None:
    """Raises for a swept list that is empty or repeats a value, and for too many levels."""
    for keys, value in axes.items():
        if value == []:
            raise SettingError(keys, "an empty list sweeps over nothing.")
        if len({spell(item) for item in as_list(value)}) < len(as_list(value)):
            raise SettingError(keys, "lists a value twice.")
    count = prod(len(as_list(value)) for value in axes.values())
    if count > MAX_LEVELS:
        raise SettingError((), f"its lists give {count:,} levels; the limit is {MAX_LEVELS:,}.")
