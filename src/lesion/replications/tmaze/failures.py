"""`do: failures`: whether a wrong choice failed to store the cue, or to read it out."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

import lesion
from lesion import DECISION, NEVER, NO_ANSWER, Lab, Measure, Metric, Point, Unavailable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion import Plot

# Parts of a whole. Their colours are not among the agents'.
_COLOURS = {
    Metric.rate("type_1", "Type I (readout)"): "#ddcc77",
    Metric.rate("type_2", "Type II (aggregation)"): "#882255",
    Metric.rate("unreached", "no decision"): "#332288",
}
Checkpoint = Literal["selected", "early", "initial"]


class Failures(lesion.Analysis):
    """Sorts each cue's episodes by where the choice went wrong. The four shares sum to 1.

    `type_1` (readout): the choice is wrong, though a probe reads the cue from the site in both
    the episode and its twin. `type_2` (aggregation): it is wrong, and the probe does not.
    `unreached`: the episode had no decision. The rest are `right`.
    """

    checkpoint: Annotated[list[Checkpoint], Field(min_length=1), lesion.ONE_OR_MORE] = [
        "early",
        "selected",
    ]

    metrics = (Metric.rate("right"), *_COLOURS)
    needs_cues = True

    def levels(self) -> list[Point]:
        return [{"checkpoint": name} for name in dict.fromkeys(self.checkpoint)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        lab.test.true_twins()  # without twins, say so rather than skip every level
        for level in self.levels():
            with suppress(Unavailable):  # an outside agent has one checkpoint
                version = lab.variant(checkpoint=level["checkpoint"])
                for metric, outcome in zip(self.metrics, self._outcomes(version), strict=True):
                    yield Measure.rate(level, metric.name, outcome)
                    labels = version.test.labels
                    for label in np.unique(labels[labels >= 0]):
                        cue = str(lab.task.cues[label])
                        yield Measure.rate(level, metric.name, outcome[labels == label], cue)

    def _outcomes(self, lab: Lab) -> list[np.ndarray]:
        """For each of the `metrics`, marks the test episodes that have that outcome."""
        control = lab.test.control
        reached = control.decision != NEVER
        right = control.choices() == control.answer
        if control.success is not None:  # for a task that names no correct action
            right = np.where(control.answer == NO_ANSWER, control.success, right)
        elif (control.answer == NO_ANSWER).all():
            raise Unavailable("the task gives neither info['answer'] nor info['is_success'].")
        wrong, readable = reached & ~right, self._cue_is_readable(lab)
        return [reached & right, wrong & readable, wrong & ~readable, ~reached]

    def _cue_is_readable(self, lab: Lab) -> np.ndarray:
        """Marks the episodes in which a probe reads the cue at the decision. It must read the
        twin's too, or a probe that always says one cue would pass."""
        readable = np.zeros(len(lab.test.schedule), bool)
        (fit,) = lab.validation.read(self.site, [DECISION])
        with suppress(Unavailable):  # too few decisions to fit on: nothing is shown to be stored
            probe = lesion.Probe(fit.flat, lab.validation.labels[fit.found])
            original, twin, paired = lab.test.read_twins(self.site)
            readable = paired
            for values, episodes in ((original.values, lab.test), (twin.values, lab.test.twins)):
                readable &= probe.predict(values.reshape(len(paired), -1)) == episodes.labels
        return readable

    def figure_finding(self, result: lesion.Result) -> Iterator[str]:
        """Yields a sentence for each agent and checkpoint, on how often and how it fails."""
        shares = result.estimates().pivot_table(
            "estimate", ["agent", "checkpoint"], "metric", sort=False
        )
        for (agent, checkpoint), row in shares.iterrows():
            kinds = ""
            if row["right"] < 0.995:
                kinds = f": {row['type_1']:.0%} by Type I, and {row['type_2']:.0%} by Type II"
            share = f"{1 - row['right']:.0%} of the episodes"
            yield f"At its {checkpoint} checkpoint, `{agent}` fails in {share}{kinds}."

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        """Draws a bar for each run and cue, at each checkpoint that has any failure."""
        rows = plot.per_run(by_cue=True).query("metric != 'right'")
        rows = rows[rows.groupby("checkpoint")["value"].transform("max") > 0]
        checkpoints = list(rows["checkpoint"].unique())
        if not checkpoints:
            return None
        bars = list(dict.fromkeys(zip(rows["agent"], rows["run"], rows["cue"], strict=True)))
        figure, axes = plot.panels(len(checkpoints), 3, 0.75 + 0.115 * len(bars), sharey=True)
        for panel, checkpoint in zip(axes, checkpoints, strict=True):
            shares = rows[rows["checkpoint"] == checkpoint]
            shares = shares.set_index(["metric", "agent", "run", "cue"])
            left = np.zeros(len(bars))
            for metric, colour in _COLOURS.items():
                widths = np.array([shares["value"].get((metric.name, *bar), 0) for bar in bars])
                panel.barh(range(len(bars)), widths, left=left, color=colour)
                left += widths
            panel.set(title=f"{checkpoint} checkpoint", xlabel="share of episodes")
            panel.grid(visible=False)
            plot.scale_rate(panel, across=True)
        names = [f"{agent} {run}, {cue}" for agent, run, cue in bars]
        axes[0].set_yticks(range(len(bars)), names, size=7)
        axes[0].set_ylim(len(bars) - 0.4, -0.6)
        plot.key(figure, {metric.label: colour for metric, colour in _COLOURS.items()})
        return figure

    def figure_caption(self) -> str:
        return (
            "Each run's failures, by cue. A wrong choice is of Type I if a probe reads the "
            f"cue from the site {self.site} in both the episode and its twin, and else of Type II."
        )
