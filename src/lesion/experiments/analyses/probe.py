"""`do: probe`, and the analysis behind `stores-cue`: can a probe read the cue?"""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.hooks import Hook
from lesion.errors import Unavailable
from lesion.experiments.analysis import MARKS, Analysis, Measure
from lesion.experiments.episodes import Activations, EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.probes import Decoder, Probe, Rows, best_kind
from lesion.experiments.timing import RECALL, Timing
from lesion.experiments.twins import play_yoked
from lesion.study.conditions import Moments, Point
from lesion.study.metrics import Metric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

_EVIDENT = 0.75  # an accuracy at which there is no need to compare twins
_TRACE = 0.1  # of a unit's spread


class CueProbe(Analysis):
    """Reads the cue from a site over time: fitted on validation episodes, scored on test ones.

    `accuracy` is balanced. Its baselines are the same probe on `shuffled` labels,
    and on the `untrained` network.
    """

    at: Moments = ["0%", "10%", "25%", "50%", "75%", "decision"]
    baselines: bool = True

    metrics = (
        Metric.rate("accuracy"),
        Metric.rate("shuffled"),
        Metric.rate("untrained", "untrained accuracy"),
    )
    needs_cues = True

    def levels(self) -> list[Point]:
        return [{"at": at} for at in dict.fromkeys(self.at)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        yield from self._scores(lab, ("accuracy", "shuffled") if self.baselines else ("accuracy",))
        if self.baselines:
            with suppress(Unavailable):  # an outside agent has no untrained form
                yield from self._scores(lab.variant(checkpoint="initial"), ("untrained",))

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        """A panel for each agent, with its baselines."""
        rows, moments = plot.estimates(), [str(level["at"]) for level in plot.levels.values()]
        if len(moments) == 1:
            return None
        figure, axes = plot.panels(rows["agent"].nunique(), 3, 1.6, sharey=True)
        for panel, (agent, own) in zip(axes, rows.groupby("agent", sort=False), strict=True):
            plot.sweep(panel, "accuracy", [agent])
            places = {
                level: i for i, level in enumerate(own.query("metric == 'accuracy'")["level"])
            }
            for metric, line in (("untrained", "--"), ("shuffled", ":")):
                base = own[own["metric"] == metric]
                panel.plot(base["level"].map(places), base["estimate"], line, c="#555555", lw=0.9)
            panel.set(title=agent, xlabel="moment")
        axes[0].set_ylabel("accuracy")
        return figure

    def figure_finding(self, result: "Result") -> Iterator[str]:
        last = result.estimates("accuracy")["level"].iloc[-1]
        at, scores = result.levels[last]["at"], result.by_agent("accuracy", last)
        yield f"At the last moment ({at}), a probe's accuracy is {scores}."
        if untrained := result.by_agent("untrained", last):
            yield f"Before training it is {untrained}."

    def figure_caption(self) -> str:
        return (
            f"A linear probe reads the cue from the site {self.site}, as it is at each point of "
            "the episode. It is fitted on validation episodes; the panels show its balanced "
            "accuracy on test episodes, and any baseline: the untrained network (dashed), and "
            f"shuffled labels (dotted). A readable cue need not be a used one. {MARKS}"
        )

    def _scores(self, lab: Lab, metrics: tuple[str, ...]) -> Iterator[Measure]:
        timings = [Timing(**level) for level in self.levels()]
        fitting, scoring = (split.read(self.site, timings) for split in (lab.validation, lab.test))
        for timing, fit, held_out in zip(timings, fitting, scoring, strict=True):
            level = {"at": timing.at}
            for metric in metrics:
                known, truth = (
                    split.labels_at(timing.first(split.control))[reading.found]
                    for split, reading in ((lab.validation, fit), (lab.test, held_out))
                )
                if metric == "shuffled":
                    shuffle = chance.generator("shuffle", lab.run).permutation
                    known, truth = shuffle(known), shuffle(truth)
                with suppress(Unavailable):  # too few episodes get this far
                    score = Probe(fit.flat, known).score(held_out.flat, truth)
                    yield Measure(level, metric, "rate", score.accuracy, score.count)


class CueStorage(Analysis):
    """At the first decision from memory: `two_way` is how often the best of a linear and two
    non-linear probes prefers the true cue to another. Where they fail, `twins_differ` says
    whether the cue moves the state all the same."""

    metrics = (Metric.rate("two_way"), Metric.rate("twins_differ"))
    needs_cues = True

    def measure(self, lab: Lab) -> Iterator[Measure]:
        fitting, scoring = _rows(lab.validation), _rows(lab.test)
        score = Decoder(fitting, best_kind(fitting)[0]).score(scoring)
        yield Measure({}, "two_way", "rate", score.accuracy, score.count)
        if score.accuracy < _EVIDENT and lab.test.yoke.usable and not lab.test.yoke.strays.any():
            yield Measure.of_run({}, "twins_differ", _twins_differ(lab.test))


def _rows(split: EpisodeSet) -> Rows:
    (reading,) = split.read(STATE, [RECALL])
    return Rows(reading.flat, split.labels_at(split.control.recall)[reading.found])


def _twins_differ(split: EpisodeSet) -> bool:
    (own,), twin = split.read(STATE, [RECALL]), Activations(len(split.schedule))
    hook = Hook(STATE, RECALL.firing(split.control.recall), twin.keep)
    play_yoked(split.runner, split.twins.schedule, split.control, [hook])
    both = own.found & twin.found & split.yoke.honoured
    if not both.any():
        return False
    gaps = np.sqrt(np.square(own.values[both] - twin.values[both], dtype=float).mean(axis=0))
    rounding = 1e-5 * np.abs(own.flat).mean(axis=0)
    return bool((gaps > _TRACE * own.flat.std(axis=0, dtype=float) + rounding).any())
