"""Plays a run's locked windows and machine. Its stand-ins are played as checkpoints."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from lesion.agents.hooks import Hook, HookFn
from lesion.errors import Unavailable
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.lab import Lab
from lesion.experiments.timing import Timing
from lesion.experiments.witnesses.machines import Prototypes
from lesion.experiments.witnesses.search import after_the_start
from lesion.experiments.witnesses.windows import window_hooks
from lesion.results.witnesses import Arrays, WindowPick, Witnesses, named_under
from lesion.study.fields import Index

_OTHER_STATE = "the agent's state had another size in validation, so its witnesses do not fit."


@dataclass(frozen=True)
class LockedWitnesses:
    """A run's `picks` with their `arrays`."""

    picks: Witnesses
    arrays: Arrays

    @classmethod
    def of(cls, lab: Lab) -> Self:
        """Reads those of the lab's run, which must have a state."""
        assert lab.witnesses
        picks = Witnesses.in_folder(lab.witnesses)
        if picks.state_size != lab.test.initial_state.size:
            raise Unavailable(_OTHER_STATE)
        return cls(picks, picks.arrays(lab.witnesses))

    def window(self, kind: str, index: int) -> WindowPick:
        """Returns the window of that kind, or raises Unavailable. `index` picks a set of parts."""
        picks = self.picks
        window = picks.no_past if kind == "no-past" else picks.window
        if kind == "parts":
            window = picks.parts[index] if index < len(picks.parts) else None
        return window or picks.raise_missing(kind, "no further set of parts did as well.")

    def prototypes(self) -> Prototypes:
        """Returns the machine's, or raises Unavailable."""
        if self.picks.machine is None:
            self.picks.raise_missing("machine", "none was built.")
        return Prototypes(**named_under("machine", self.arrays))

    def name_state(self, state: np.ndarray) -> str:
        """Says which of the machine's states is nearest to the agent's `state` [unit], and what the
        agent does there."""
        (index,), machine = self.prototypes().index_of(state[None]), self.picks.machine
        assert machine
        does = f" ({machine.states[index].does})" if machine.states else ""
        return f"{index + 1} of {machine.size}{does}"


class PlayWitness(Intervention):
    """Makes the agent one of its locked witnesses, throughout each episode."""

    kind: Literal["no-past", "window", "parts", "machine"]
    choice: Index = 0
    """For `parts`: which of the locked sets of parts."""
    site: Literal["state"] = "state"

    default_timing = Timing(during="all")

    def edit(self, trial: Trial) -> HookFn:
        """Returns the machine's edit. A window takes two hooks, which `hooks` makes."""
        return LockedWitnesses.of(trial.lab).prototypes().snap

    def hooks(self, trial: Trial) -> list[Hook]:
        if self.kind == "machine":
            return [after_the_start(self.edit(trial))]
        locked = LockedWitnesses.of(trial.lab)
        window = locked.window(self.kind, self.choice)
        return window_hooks(trial.lab.test.runner, window, locked.arrays.get("mean state"))
