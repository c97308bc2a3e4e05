"""Entries of the `claims`, `findings` and `published` sections.

An agent's lead over another is its metric less the other's. To register a study is to freeze its
claims in a file before they are tested.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from lesion.study.conditions import CONTROL
from lesion.study.fields import ONE_OR_MORE, KeyMistake, Number, Settings
from lesion.study.metrics import HISTORY, WINDOW


class Gap(Settings):
    """One agent's metric, or its lead over another agent's."""

    agent: str
    versus: str | None = None
    """Subtract this agent's value."""
    condition: str = CONTROL
    analysis: str | None = None
    """Take the metric from this analysis instead of from a condition."""
    where: dict[str, Any] = {}
    """Swept values to keep; a statement must hold at each one that is left."""
    metric: str = "success"
    cue: str = ""
    """Keep only the episodes with this cue."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.analysis and self.condition != CONTROL:
            raise KeyMistake(("analysis",), "give a condition or an analysis, not both.")
        if self.versus == self.agent:
            raise KeyMistake(("versus",), "an agent cannot be compared with itself.")
        return self

    @property
    def source(self) -> str:
        """The name of the condition or the analysis that the metric comes from."""
        return self.analysis or self.condition

    @property
    def is_history(self) -> bool:
        """Whether it is the fewest past steps that suffice, which every study measures."""
        return (self.source, self.metric) == (WINDOW, HISTORY.name)


class Quantity(Gap):
    """A gap, or the difference of two."""

    minus: Gap | None = None
    """Subtract a second quantity: a difference of two gaps."""

    @property
    def agents(self) -> list[str]:
        """All agents that it names."""
        gaps = [self, self.minus] if self.minus else [self]
        return [agent for gap in gaps for agent in (gap.agent, gap.versus) if agent]


class Claim(Quantity):
    """That a quantity lies above or below a threshold, or between two."""

    says: str = ""
    """The claim in plain words, as it would follow "It is not settled whether"."""
    above: Number | None = None
    below: Number | None = None
    each: Annotated[list[Literal["cue", "run"]], ONE_OR_MORE] = []
    """It must hold for each cue, or in each run, and not just in their mean."""
    primary: bool = False
    """Correct its p for the other primary claims only."""
    given: Annotated[list[str], ONE_OR_MORE] = []
    """It is contradicted only if these claims are supported: that the agent has learned, say, or
    that a positive control works."""

    @model_validator(mode="after")
    def _has_threshold(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("a claim needs a threshold: above, below or both.")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise KeyMistake(("below",), f"nothing is above {self.above} and below {self.below}.")
        if "cue" in self.each and (self.cue or (self.minus and self.minus.cue)):
            raise KeyMistake(("each",), "give one cue or each cue, not both.")
        return self


class SourceFinding(Settings):
    """Something that a source reports, and the claims that test it here."""

    claims: Annotated[list[str], ONE_OR_MORE] = []
    """It is replicated if all of these are supported."""
    untestable: str = ""
    """Why this study cannot test it, in place of claims."""

    @model_validator(mode="after")
    def _tested_or_not(self) -> Self:
        if bool(self.claims) == bool(self.untestable.strip()):
            raise ValueError("a finding needs either its claims, or a reason as `untestable`.")
        return self


class Published(Quantity):
    """A source's value of a quantity, to be shown beside ours."""

    value: Number
    interval: tuple[Number, Number] | None = None
    note: str = ""
    """What a reader should know when comparing."""


class Status(StrEnum):
    """How a claim or a finding stands to the registration, in the words of the report."""

    REGISTERED = "registered"
    REWORDED = "reworded after registration"
    """The claim's test is as registered, but its `says` is not."""
    CHANGED = "exploratory: changed after registration"
    NEW = "exploratory"
    """It was not registered before its test seeds were played."""

    @property
    def is_registered(self) -> bool:
        return self in (Status.REGISTERED, Status.REWORDED)


@dataclass(frozen=True)
class Standing:
    """How a study under one preset stands to its registration."""

    claims: dict[str, Status]
    findings: dict[str, Status]
    withdrawn: list[str] = field(default_factory=list)
    """Registered claims that the study no longer makes."""
    withdrawn_findings: list[str] = field(default_factory=list)
    changed_code: list[str] = field(default_factory=list)
    """The modules and files of the task that differ from the registered ones."""
    after_results: bool = False
    """Whether this preset's test seeds had been played when it was last registered."""
    covers_code: bool = True
    """False for a registration of format 1, which holds no code and no wording."""

    @property
    def registered(self) -> list[str]:
        return [name for name, status in self.claims.items() if status.is_registered]
