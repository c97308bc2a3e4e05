"""Entries of the `claims`, `findings` and `published` sections.

An agent's lead over another is its metric less the other's. To register a study is to freeze its
claims in a file before they are tested.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from lesion.study.conditions import CONTROL, spell
from lesion.study.fields import ONE_OR_MORE, KeyMistake, Number, Positive, Settings, as_list
from lesion.study.metrics import HISTORY, UNTRAINED, WINDOW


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
        return [agent for gap in self.gaps for agent in (gap.agent, gap.versus) if agent]

    @property
    def gaps(self) -> list[Gap]:
        return [self, self.minus] if self.minus else [self]

    def terms(self, sign: int = 1) -> set[tuple[int, str, Hashable]]:
        """Returns it, times `sign`, as a sum of single agents' metrics, each with its own sign."""
        terms: set[tuple[int, str, Hashable]] = set()
        for gap, of_gap in zip(self.gaps, (sign, -sign), strict=False):
            where = frozenset((key, spell(x)) for key in gap.where for x in as_list(gap.where[key]))
            measured = gap.source, where, gap.metric, gap.cue
            terms.add((of_gap, gap.agent, measured))
            if gap.versus:
                terms.add((-of_gap, gap.versus, measured))
        return terms

    def for_untrained_probes(self) -> Self | None:
        """Returns it for the untrained network, if it is about probes that score that too."""
        if not all(gap.analysis and gap.metric in UNTRAINED for gap in self.gaps):
            return None
        minus = self.minus and self.minus.model_copy(
            update={"metric": UNTRAINED[self.minus.metric]}
        )
        return self.model_copy(update={"metric": UNTRAINED[self.metric], "minus": minus})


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

    @property
    def skills(self) -> list[str]:
        """The claims that an untrained network has to meet as well. A score under a condition
        presupposes the skill that is `given`, whereas an analysis reads any network."""
        return [] if self.analysis else self.given

    def implies(self, other: "Claim") -> bool:
        """Whether the other claim is about the same quantity, and asks no more of it."""
        (low, high), (other_low, other_high) = self._range, other._range
        if set(self.each) != set(other.each):
            return False
        if self.terms() == other.terms():
            return other_low <= low and high <= other_high
        return self.terms(-1) == other.terms() and other_low <= -high and -low <= other_high

    @property
    def _range(self) -> tuple[float, float]:
        return -inf if self.above is None else self.above, inf if self.below is None else self.below


class SourceFinding(Settings):
    """Something that a source reports, and the claims that test it here."""

    claims: Annotated[list[str], ONE_OR_MORE] = []
    """It is replicated if all of these are supported."""
    published: Annotated[list[str], ONE_OR_MORE] = []
    """The published figures that give its size, by their labels."""
    needs_training: bool = True
    """False if it says nothing of what training built, as when a baseline is said to guess."""
    untestable: str = ""
    """Why this study cannot test it, in place of claims."""

    @model_validator(mode="after")
    def _tested_or_not(self) -> Self:
        if bool(self.claims) == bool(self.untestable.strip()):
            raise ValueError("a finding needs either its claims, or a reason as `untestable`.")
        if self.published and not self.claims:
            raise KeyMistake(("published",), "an untestable finding has no size to compare.")
        return self


class Published(Quantity):
    """A source's value of a quantity, to be shown beside ours."""

    value: Number
    interval: tuple[Number, Number] | None = None
    tolerance: Positive | None = None
    """Ours agrees in size if it lies no further than this from the value or its interval. By
    default it is 0.1, or a tenth of a value beyond ±1."""
    note: str = ""
    """What a reader should know when comparing."""

    @model_validator(mode="after")
    def _interval_is_in_order(self) -> Self:
        if self.interval and self.interval[0] > self.interval[1]:
            raise KeyMistake(("interval",), "should be [low, high].")
        return self

    @property
    def margin(self) -> float:
        """The `tolerance`, or its default."""
        return self.tolerance or 0.1 * max(1, abs(self.value))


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
