"""`do: twins`: how often the cue changes an agent's actions before its decision."""

from collections.abc import Iterator

from lesion.experiments.abilities import Abilities
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.lab import Lab
from lesion.rollout.trace import NEVER, first_difference
from lesion.study.metrics import Metric


class Twins(Analysis):
    """The share of twins whose actions `part_early`: before the decision.

    Such an agent may be carrying the cue in its own moves rather than in its memory.
    """

    metrics = (Metric.rate("part_early"),)
    needs_cues = True

    def check(self, abilities: Abilities) -> None:
        super().check(Abilities((self.site,), abilities.cues))  # it reads no site

    def measure(self, lab: Lab) -> Iterator[Measure]:
        honoured, control = lab.test.true_twins(), lab.test.control
        diverges_at = first_difference(control.actions, lab.test.twins.control.actions, NEVER)
        early = (diverges_at != NEVER) & (
            (diverges_at < control.decision) | (control.decision == NEVER)
        )
        yield Measure.rate({}, "part_early", early[honoured])
