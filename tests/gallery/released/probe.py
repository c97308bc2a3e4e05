"""`do: probe`"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from lesion import chance
from lesion.experiments.abilities import Unavailable
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.probes import Probe
from lesion.experiments.timing import Timing
from lesion.study.conditions import Moment
from lesion.study.fields import ONE_OR_MORE

__all__ = ["CueProbe"]


class CueProbe(Analysis):
    """Reads the cue from a site over time: fitted on validation episodes, scored on test ones.

    `accuracy` is balanced. Its baselines are the same probe on `shuffled` labels,
    and on the `untrained` network.
    """

    at: Annotated[list[Moment], Field(min_length=1), ONE_OR_MORE] = Field(
        default=["0%", "10%", "25%", "50%", "75%", "decision"]
    )
    baselines: bool = True

    metrics = ("accuracy", "shuffled", "untrained")

    @property
    def needs_cues(self) -> bool:
        return True

    def levels(self) -> list[dict[str, Any]]:
        return [{"at": at} for at in dict.fromkeys(self.at)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        yield from self._scores(lab, ("accuracy", "shuffled") if self.baselines else ("accuracy",))
        if self.baselines:
            with suppress(Unavailable):  # an outside agent has no untrained form
                yield from self._scores(lab.variant(checkpoint="initial"), ("untrained",))

    def _scores(self, lab: Lab, metrics: tuple[str, ...]) -> Iterator[Measure]:
        timings = [Timing(**level) for level in self.levels()]
        fitting, scoring = (bench.read(self.site, timings) for bench in (lab.validation, lab.test))
        for level, fit, held_out in zip(self.levels(), fitting, scoring, strict=True):
            for metric in metrics:
                known, truth = lab.validation.labels[fit.found], lab.test.labels[held_out.found]
                if metric == "shuffled":
                    known, truth = map(
                        chance.generator("shuffle", lab.run).permutation, (known, truth)
                    )
                with suppress(Unavailable):  # too few episodes get this far
                    score = Probe(fit.flat, known).score(held_out.flat, truth)
                    yield Measure(level, metric, "rate", score.accuracy, score.count)
