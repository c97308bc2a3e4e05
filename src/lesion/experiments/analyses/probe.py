"""`do: probe`"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from lesion import chance
from lesion.experiments.abilities import Unavailable
from lesion.experiments.analysis import MARKS, Analysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.probes import Probe
from lesion.experiments.timing import Timing
from lesion.study.conditions import Moment, Point
from lesion.study.fields import ONE_OR_MORE
from lesion.study.metrics import Metric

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

    metrics = (Metric.rate("accuracy"), Metric.rate("shuffled"), Metric.rate("untrained"))

    @property
    def needs_cues(self) -> bool:
        return True

    def levels(self) -> list[Point]:
        return [{"at": at} for at in dict.fromkeys(self.at)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        yield from self._scores(lab, ("accuracy", "shuffled") if self.baselines else ("accuracy",))
        if self.baselines:
            with suppress(Unavailable):  # an outside agent has no untrained form
                yield from self._scores(lab.variant(checkpoint="initial"), ("untrained",))

    def figure_caption(self) -> str:
        return (
            f"A linear probe reads the cue from the site {self.site}, as it is at each point of "
            "the episode. It is fitted on validation episodes; the panels show its balanced "
            "accuracy on test episodes, and that of any baseline: the probe on shuffled labels, "
            f"and on the untrained network. A readable cue need not be a used one. {MARKS}"
        )

    def _scores(self, lab: Lab, metrics: tuple[str, ...]) -> Iterator[Measure]:
        timings = [Timing(**level) for level in self.levels()]
        fitting, scoring = (
            episode_set.read(self.site, timings) for episode_set in (lab.validation, lab.test)
        )
        for timing, fit, held_out in zip(timings, fitting, scoring, strict=True):
            level = {"at": timing.at}
            for metric in metrics:
                known, truth = (
                    episode_set.labels_at(timing.first(episode_set.control))[reading.found]
                    for episode_set, reading in ((lab.validation, fit), (lab.test, held_out))
                )
                if metric == "shuffled":
                    known, truth = map(
                        chance.generator("shuffle", lab.run).permutation, (known, truth)
                    )
                with suppress(Unavailable):  # too few episodes get this far
                    score = Probe(fit.flat, known).score(held_out.flat, truth)
                    yield Measure(level, metric, "rate", score.accuracy, score.count)
