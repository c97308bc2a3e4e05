"""What an experiment needs, and what an agent on a task can offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lesion.agents.base import STATE, is_state
from lesion.errors import NO_STATE, Unavailable
from lesion.study.fields import Settings, as_list
from lesion.study.metrics import Metric
from lesion.tasks.base import Task

if TYPE_CHECKING:
    from lesion.results.result import Result

HIDDEN = "it keeps memory outside the state that step() returns, which no edit can reach."


@dataclass(frozen=True)
class Abilities:
    """An agent's sites, whether its task has cues, and whether it has memory outside its state."""

    sites: tuple[str, ...]
    cues: bool
    hides_memory: bool = False


class Method(Settings):
    """What interventions and analyses share. A subclass's fields are its options."""

    site: str = STATE
    """Where in the agent to work."""

    metrics: ClassVar[tuple[Metric | str, ...]] = ()
    """What it measures. A plain name stands for a number with no unit or bounds."""
    needs_cues: ClassVar[bool] = False
    categorical_options: ClassVar[tuple[str, ...]] = ()
    """The options whose values are names even if they look like amounts, so no line joins them."""

    @classmethod
    def declared_metrics(cls) -> list[Metric]:
        """Returns `metrics`, with each plain name made a Metric."""
        return [Metric(m) if isinstance(m, str) else m for m in as_list(cls.metrics)]

    def state_findings(self, result: "Result") -> Iterable[str]:
        """Returns sentences for the report's first page. A name in `backticks` is set as code."""
        return ()

    def state_notes(self, result: "Result") -> Iterable[str]:
        """Returns paragraphs for the study's chapter, written as `state_findings` are."""
        return ()

    @property
    def used_sites(self) -> dict[str, str]:
        """The sites that the agent must have, each with the option that names it."""
        return {self.site: "site"}

    @property
    def names_read(self) -> tuple[str, ...]:
        """Which of `task.parts` and `task.variables` its results depend on."""
        return ()

    def check_task(self, task: Task) -> None:
        """Raises a SettingError for an option that does not fit the task."""

    def check(self, abilities: Abilities) -> None:
        """Raises Unavailable if the agent or the task lacks something."""
        for site in self.used_sites:
            if is_state(site) and abilities.hides_memory:
                raise Unavailable(HIDDEN)
            if site not in abilities.sites:
                if site == STATE:
                    raise Unavailable(NO_STATE, "stateless")
                raise Unavailable(f"the agent has no site '{site}'.", "no-site")
        if self.needs_cues and not abilities.cues:
            raise Unavailable("the task gives no info['cue'] with two or more values.", "no-cue")
