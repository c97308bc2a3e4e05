"""`do: direction`: moves a site towards another cue, along a probe's direction."""

from typing import Literal

import numpy as np

from lesion.agents.hooks import HookFn
from lesion.experiments.intervention import Intervention, Trial
from lesion.methods.probes import Probe
from lesion.study.fields import Number


class Direction(Intervention):
    """Moves the site along a probe's cue direction, until it reads like another cue.

    The probe is fitted on validation episodes, where the timing first fires.
    """

    along: Literal["cue", "random"] = "cue"
    """`random` is the control: a step of the same norm in a random direction."""
    fit: Literal["probe", "means"] = "probe"
    """The probe's own direction, or the line between the two cues' mean values."""
    scale: Number = 1.0
    """The share of that step to take."""
    needs_cues = True

    def edit(self, trial: Trial) -> HookFn:
        validation, test = trial.lab.validation, trial.lab.test
        (reading,) = validation.read(self.site, [trial.timing])
        probe = Probe(reading.flat, validation.labels[reading.found])
        cues, goals = test.labels, test.twin_labels
        trial.keep_only(np.isin(cues, probe.classes) & np.isin(goals, probe.classes))

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            flat = values.reshape(len(values), -1)
            axes = probe.weights if self.fit == "probe" else probe.centres
            move = self.scale * probe.step_towards(flat, axes, cues[episodes], goals[episodes])
            if self.along == "random":
                move = trial.random_like(move, episodes, step)
            return values + move.reshape(values.shape)

        return hook_fn
