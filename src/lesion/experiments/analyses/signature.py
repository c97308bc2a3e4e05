"""`do: signature`"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lesion.agents.memory import SOURCES
from lesion.experiments.analyses.attribution import Attribution
from lesion.experiments.analysis import Measure
from lesion.experiments.intervention import Trial
from lesion.experiments.interventions.exchange import Exchange
from lesion.experiments.lab import Lab
from lesion.experiments.timing import DECISION
from lesion.rollout.scores import scores
from lesion.rollout.trace import NEVER
from lesion.study.fields import Share

__all__ = ["Signature"]


class Signature(Attribution):
    """Sets each source's attributed `share` beside the choices that exchanging it `flips`.

    Of the runs that are `solved`, it counts those with the `signature`: exchanging the real source
    flips most choices for each cue, and exchanging padding for none. A run `disagrees` if a source
    holds a notable share, yet exchanging it flips most choices for no cue.
    """

    solved: Share = 0.95
    """The least `smin` of a solved run."""
    notable: Share = 0.33

    metrics = ("share", "flips", "solved", "signature", "disagrees")

    def levels(self) -> list[dict[str, Any]]:
        return [{"source": source} for source in (*SOURCES, "both")]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        both = self.levels()[-1]
        solved = (scores(lab.test.control)["smin"] or 0) >= self.solved
        yield Measure.of_run(both, "solved", solved)
        if not solved:
            return
        shares = list(Attribution().measure(lab))
        yield from shares
        most: dict[str, list[bool]] = {}
        for source in SOURCES:
            flipped, labels = _flips(lab, source)
            yield Measure.rate({"source": source}, "flips", flipped)
            most[source] = [flipped[labels == label].mean() > 0.5 for label in np.unique(labels)]
        yield Measure.of_run(both, "signature", all(most["real"]) and not any(most["padding"]))
        idle = [share for share in shares if not any(most[share.level["source"]])]
        yield Measure.of_run(both, "disagrees", any(share.value >= self.notable for share in idle))


def _flips(lab: Lab, source: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each pair that has a decision: whether the exchange changed the choice, and its cue."""
    trial = Trial(lab, "signature", DECISION)
    fork = lab.test.fork(Exchange(source=source).hooks(trial), trial.first)
    paired = trial.first != NEVER
    flipped = trial.metrics["as_donor"](fork) & (fork.choices() != lab.test.control.choices())
    return flipped[paired], lab.test.labels[paired]
