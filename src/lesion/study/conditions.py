"""Entries of the `conditions` and `analyses` sections."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from lesion.errors import unknown
from lesion.study.fields import ONE_OR_MORE, Count, KeyMistake, PartName, PartSettings

CONTROL = "control"
STANDARD_METRICS = ("success", "smin", "return", "success_change", "return_change")
# The built-in metrics that are shares of episodes or of runs, and so lie between 0 and 1.
RATES = (
    *("success", "smin", "p_correct", "as_donor", "as_twin", "accuracy", "shuffled", "untrained"),
    *(
        "right",
        "type_1",
        "type_2",
        "unreached",
        "part_early",
        "flips",
        "at_target",
        "fades",
        "to_cheese",
        "controlled",
        "without",
    ),
    *("on_cue", "on_others", "on_padding"),
    *("solved", "signature", "disagrees"),
)
# The columns of episodes.parquet, before those of swept settings and further metrics.
EPISODE_COLUMNS = (
    *("agent", "run", "condition", "level", "episode", "cue", "paired", "edit_step"),
    *("edit_changed", "cue_hidden", "choice_changed", "answered", "control_answered"),
    *("first_difference", "length", "success", "return", "control_success", "control_return"),
)


def parse_moment(value: Any) -> int | str:
    """A step, a percentage of the episode's length or `decision`, in one spelling."""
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
AgentNames = Annotated[list[str], Field(min_length=1), ONE_OR_MORE]


class Condition(PartSettings):
    """An edit of the agent, a change of the task, or both. Any list is a sweep."""

    do: PartName | None = None
    """A built-in intervention or `module:Class`. Further keys are its options."""
    at: Annotated[list[Moment], Field(min_length=1), ONE_OR_MORE] | None = None
    """Edit once: at a step, at a percentage of the episode, or at the first `decision`."""
    every: Annotated[list[Count], Field(min_length=1), ONE_OR_MORE] | None = None
    """Edit at steps k, 2k, 3k …"""
    during: Literal["decision", "all"] | None = None
    """Edit at every decision step, or at every step."""
    task: dict[str, Any] = {}
    """Task options to change; the agents are not retrained."""
    checkpoint: Literal["selected", "early", "initial"] = "selected"
    agents: AgentNames | None = None
    """The agents to test; by default all that can take the condition."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        timings = [key for key in ("at", "every", "during") if getattr(self, key) is not None]
        if len(timings) > 1:
            raise KeyMistake((timings[1],), f"give only one of {' and '.join(timings)}.")
        if self.do is None:
            for key in self.model_extra or {}:
                raise KeyMistake((key,), unknown("key", key, type(self).model_fields))
            if timings or not (self.task or self.checkpoint != "selected"):
                raise ValueError("say what to change: do, task or checkpoint is missing.")
        return self


class Analysis(PartSettings):
    do: PartName
    """A built-in analysis or `module:Class`. Further keys are its options."""
    agents: AgentNames | None = None
    """The agents to analyse; by default all that can take the analysis."""
