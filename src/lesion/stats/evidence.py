"""One agent as the verdicts see it: its tables, its task's audit, and the facts of its runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lesion.results.records import RunFacts, TaskAudit
from lesion.stats.harm import Answer, Contrast
from lesion.stats.measurements import Key, Measurements
from lesion.stats.skill import Skill

ONE_EPISODE = (
    "all test episodes are one and the same, which is no sample. Let the seed of reset() vary them."
)


@dataclass(frozen=True)
class Evidence:
    """One agent under one variant, over all its `runs`; `margin` is the least effect to count."""

    data: Measurements
    name: str
    audit: TaskAudit
    runs: Sequence[RunFacts]
    margin: float
    aimless: bool = False
    """It is the random policy."""

    @cached_property
    def skill(self) -> Skill:
        return Skill.of(self.data, self.name, self.audit, self.margin)

    @property
    def stateful(self) -> bool:
        return any(run.state_size for run in self.runs)

    @property
    def hides_memory(self) -> bool:
        return any(run.hides_memory for run in self.runs)

    @property
    def unchecked(self) -> bool:
        """Whether the check for hidden memory could not be made."""
        return any(run.opaque and run.unrepeatable for run in self.runs)

    @property
    def one_episode(self) -> bool:
        return all(run.one_episode for run in self.runs)

    @property
    def unreachable(self) -> str | None:
        return next((run.unreachable for run in self.runs if run.unreachable), None)

    def key(self, source: str, level: str = "") -> Key:
        return self.name, source, level

    def harm(self, after: Key, before: Key | None = None, gains_count: bool = True) -> Answer:
        return Contrast(self.data, after, before, self.skill, self.margin).judge(gains_count)

    def unchanged(self, key: Key) -> bool:
        """Whether the edit was made, and left every value as it was."""
        outcomes = self.data.outcomes(key)
        return outcomes is not None and outcomes.unchanged
