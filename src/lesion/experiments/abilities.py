"""What an experiment needs, and what an agent on a task can offer."""

from dataclasses import dataclass

from lesion.agents.base import STATE
from lesion.errors import LesionError
from lesion.study.fields import Settings
from lesion.tasks.base import Task

HIDDEN = "it keeps memory outside the state that step() returns, which no edit can reach."
BROKE = "the edit broke the agent"


class Unavailable(LesionError):
    """The experiment does not apply to this agent or task, so its result is n/a."""


@dataclass(frozen=True)
class Abilities:
    sites: tuple[str, ...]
    cues: bool
    hides_memory: bool = False


class Method(Settings):
    """What interventions and analyses share. A subclass's fields are its options."""

    site: str = STATE
    """Where in the agent to work."""

    @property
    def needs_cues(self) -> bool:
        return False

    @property
    def used_sites(self) -> dict[str, str]:
        """Each with the key that names it."""
        return {self.site: "site"}

    def check_task(self, task: Task) -> None:
        """Raise a SettingError for an option that does not fit the task."""

    def check(self, abilities: Abilities) -> None:
        """Raise Unavailable if the agent or the task lacks something."""
        for site in self.used_sites:
            if site == STATE and abilities.hides_memory:
                raise Unavailable(HIDDEN)
            if site not in abilities.sites:
                lack = "state" if site == STATE else f"site '{site}'"
                raise Unavailable(f"the agent has no {lack}.")
        if self.needs_cues and not abilities.cues:
            raise Unavailable("the task gives no info['cue'] with two or more values.")
