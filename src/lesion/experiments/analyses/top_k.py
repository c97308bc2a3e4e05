"""`do: top-k`"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from lesion import chance
from lesion.errors import Unavailable
from lesion.experiments.analysis import Exhibit, LayerAnalysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.probes import PENALTY, Probe, RidgeProbe
from lesion.experiments.stimuli import Stimuli
from lesion.experiments.timing import Timing
from lesion.rollout.trace import NEVER
from lesion.study.conditions import Moment, Point
from lesion.study.fields import Counts
from lesion.study.metrics import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

_ERRORS_AT_K = 10
# The score itself, on shuffled labels, and on the untrained network.
_ACCURACIES, _R2S = ("accuracy", "shuffled", "untrained"), ("r2", "r2_shuffled", "r2_untrained")
_COLOURS = {"trained": "#0072b2", "shuffled labels": "#aaaaaa", "untrained": "#e69f00"}
Labels = dict[str, tuple[np.ndarray, np.ndarray]]
"""By metric, the targets of the fitting rows and of the test rows."""


class TopKProbes(LayerAnalysis):
    """Probes on the k units of each site that are most correlated with a target.

    Classes get a logistic probe and its balanced `accuracy`; an amount gets a ridge probe and its
    `r2`. Each has a shuffled and an untrained baseline. `units` is less than k where the layer is
    smaller. Units are ranked and probes fitted on validation rows, and scored on test rows.
    A subclass says what the rows are.
    """

    k: Counts = [1, 10, 100, 1000]

    metrics = (*map(Metric.rate, _ACCURACIES), *_R2S, "units")
    grouped_by: ClassVar[str]
    """What the figure sorts the probe's errors by."""

    @property
    def target_label(self) -> str:
        """To follow "a probe for the"."""
        return "target"

    @property
    @abstractmethod
    def is_amount(self) -> bool:
        """Whether the target is an amount, rather than classes numbered from 0."""

    @abstractmethod
    def rows(self, lab: Lab, splits: Sequence[str]) -> tuple[Stimuli, np.ndarray, np.ndarray]:
        """Those of `validation`, `test` or both: what to show, each row's target, and its group
        for the figure of errors (−1 for none)."""

    @property
    def penalties(self) -> Sequence[float]:
        """Of several, a probe takes the best on the last quarter of its fitting rows."""
        return (PENALTY,)

    def levels(self) -> list[Point]:
        return [{"site": site, "k": k} for site, k in product(self.sites, dict.fromkeys(self.k))]

    def measure(self, lab: Lab) -> Iterator[Measure | Exhibit]:
        fit, known, _ = self.rows(lab, ["validation"])
        both = self.rows(lab, ["validation", "test"])[0]
        _, truth, groups = self.rows(lab, ["test"])
        if not len(truth):
            raise Unavailable("no episode is that long.", "too-short")
        if len(set(known)) < 2 or len(set(truth)) < 2:
            raise Unavailable("the target does not vary here.")
        own, shuffled, untrained = _R2S if self.is_amount else _ACCURACIES
        shuffle = chance.generator("shuffle", lab.run).permutation
        labels = {own: (known, truth), shuffled: (shuffle(known), shuffle(truth))}
        shown_k = min(self.k, key=lambda k: abs(k - _ERRORS_AT_K))
        steps, errors = np.unique(groups[groups >= 0]).tolist(), {}
        for score, units, misses in self._probe(lab, fit, both, labels):
            yield score
            if score.metric == own:
                yield Measure.mean(score.level, "units", np.array([units]))
            if score.metric == own and score.level["k"] == shown_k:
                means = (round(float(misses[groups == step].mean()), 4) for step in steps)
                errors[score.level["site"]] = list(means)
        yield Exhibit({"k": shown_k, "groups": steps, "errors": errors})
        with suppress(Unavailable):  # an agent from outside has no untrained form
            initial = lab.variant(checkpoint="initial")
            yield from (one[0] for one in self._probe(initial, fit, both, {untrained: labels[own]}))

    def _probe(
        self, lab: Lab, fit: Stimuli, both: Stimuli, labels: Labels
    ) -> Iterator[tuple[Measure, int, np.ndarray]]:
        """For each site, metric and k: the score, the units used, and each test row's error."""
        targets = [self._columns(known) for known, _ in labels.values()]
        ranks = fit.rank_units(lab, self.sites, targets)
        best = {site: units[:, : max(self.k)] for site, units in ranks.items()}
        for site, values in both.gather_units(lab, best):
            used = {k: min(k, values.shape[-1]) for k in self.k}
            # The shuffled labels take the penalty of the true ones, which come first.
            known = next(iter(labels.values()))[0]
            penalties = {
                n: self._penalty(values[: len(known), 0, :n], known) for n in {*used.values()}
            }
            for i, (metric, pair) in enumerate(labels.items()):
                scores = {
                    n: self._score(values[:, i, :n], *pair, metric, penalty)
                    for n, penalty in penalties.items()
                }
                for k, count in used.items():
                    score, misses = scores[count]
                    yield replace(score, level={"site": site, "k": k}), count, misses

    def _columns(self, target: np.ndarray) -> np.ndarray:
        """Three or more classes have no order, so units go by their variance between them."""
        classes, counts = np.unique(target, return_counts=True)
        if self.is_amount or len(classes) == 2:
            return target
        return (target == classes[:, None]) / np.sqrt(counts[:, None])

    def _penalty(self, values: np.ndarray, known: np.ndarray) -> float:
        if len(self.penalties) == 1:
            return self.penalties[0]
        fit, held = np.split(known, [len(known) * 3 // 4])
        return max(self.penalties, key=lambda one: self._score(values, fit, held, "", one)[0].value)

    def _score(
        self, values: np.ndarray, known: np.ndarray, truth: np.ndarray, metric: str, penalty: float
    ) -> tuple[Measure, np.ndarray]:
        fit, test = values[: len(known)], values[len(known) :]
        if self.is_amount:
            misses = np.abs(RidgeProbe(fit, known, penalty).predict(test) - truth)
            return Measure.mean({}, metric, 1 - misses**2 / truth.var()), misses
        probe = Probe(fit, known, logistic=True, penalty=penalty)
        score, misses = probe.score(test, truth), probe.predict(test) != truth
        return Measure({}, metric, "rate", score.accuracy, score.count), misses

    def draw_figure(self, plot: "Plot") -> "Figure":
        """A row per agent: the score and its baselines by layer, at three k; and where it errs."""
        import pandas as pd  # slow to import, and planning needs none

        ks = sorted(set(self.k))
        ks = sorted({ks[0], ks[(len(ks) - 1) // 2], ks[-1]})
        columns = len(ks) + 1
        figure, axes = plot.panels(columns * len(plot.exhibits), columns, 1.8)
        for row, (agent, runs) in enumerate(plot.exhibits.items()):
            *panels, last = axes[columns * row : columns * (row + 1)]
            for panel, k in zip(panels, ks, strict=True):
                self._draw_scores(plot, panel, agent, k)
            first = next(iter(runs.values()))
            errors = pd.concat(pd.DataFrame(run["errors"], run["groups"]) for run in runs.values())
            plot.heat_map(last, errors.groupby(level=0).mean().T)
            last.set(title=f"error, k = {first['k']:,}", xlabel=self.grouped_by)
            for panel in (*panels[1:], last):
                panel.tick_params(labelleft=False)
            panels[0].set_ylabel(agent)
        plot.key(figure, _COLOURS)
        return figure

    def figure_finding(self, result: "Result") -> Iterator[str]:
        own, _, untrained = _R2S if self.is_amount else _ACCURACIES
        rows, before = (
            result.estimates(one).set_index(["agent", "level"]) for one in (own, untrained)
        )
        shown = "an R² of {:.2f}" if self.is_amount else "an accuracy of {:.0%}"
        inner = rows[(rows["site"] != "input") | (len(set(self.sites)) == 1)]
        for agent, scores in inner.groupby("agent", sort=False):
            best = scores.loc[key := scores["estimate"].idxmax()]
            site = best["site"].removeprefix("embedder.").removesuffix(".resadd_out")
            text = f"In `{agent}`, the best probe for the {self.target_label} has "
            text += f"{shown.format(best['estimate'])}, at {site}"
            if key in before.index:
                score = shown.format(before["estimate"][key]).split()[-1]
                text += f"; in the untrained network that one has {score}"
            yield f"{text}.".replace(" -0", " −0")

    def _draw_scores(self, plot: "Plot", panel: "Axes", agent: str, k: int) -> None:
        rows = plot.estimates(agent=agent).query("k == @k")
        metrics = _R2S if self.is_amount else _ACCURACIES
        capped = rows[(rows["metric"] == "units") & (rows["estimate"] < k)]["site"]
        for metric, colour, shift in zip(metrics, _COLOURS.values(), (0, 0.2, -0.2), strict=True):
            own = rows[rows["metric"] == metric]
            places, values = own["site"].map(self.sites.index).astype(int) + shift, own["estimate"]
            panel.hlines(places, own["low"], own["high"], colour, lw=0.5, alpha=0.6)
            panel.plot(values, places, ".-", color=colour, lw=0.8, ms=4)
            small = own["site"].isin(capped)
            panel.plot(values[small], places[small], "o", ms=3.2, mfc="white", mec=colour, mew=0.7)
        plot.label_sites(panel, self.sites)
        title = f"{k:,} unit{'s' * (k > 1)}"
        panel.set(title=title, xlabel="R²" if self.is_amount else "accuracy")
        panel.set(ylim=(len(self.sites) - 0.5, -0.5))
        if self.is_amount:
            panel.set_xlim(-0.25, 1.05)
        else:
            plot.scale_rate(panel, across=True)
            if rows[rows["metric"].isin(metrics)]["estimate"].min() > 0.3:
                panel.set(xlim=(0.3, 1.04), xticks=[0.5, 0.75, 1])


class TopK(TopKProbes):
    """Probes on the k units of each site that are most correlated with the episode's `cue`, the
    `action` that the agent takes, or the episode's `return`."""

    target: Literal["cue", "action", "return"] = "cue"
    at: Moment = "50%"
    """The moment of each episode at which the sites are read."""

    grouped_by = "step"

    @property
    def needs_cues(self) -> bool:  # type: ignore[override]
        return self.target == "cue"

    @property
    def target_label(self) -> str:
        return self.target

    @property
    def is_amount(self) -> bool:
        return self.target == "return"

    def rows(self, lab: Lab, splits: Sequence[str]) -> tuple[Stimuli, np.ndarray, np.ndarray]:
        if self.target == "action" and not lab.task.actions.single:
            raise Unavailable("the target `action` needs Discrete actions.")
        timing, targets, steps = Timing(at=self.at), [], []
        for episodes in (getattr(lab, split) for split in splits):
            episodes.check_repeats()
            control = episodes.control
            first = timing.first(control)
            target = {
                "cue": episodes.labels_at(first),
                "action": control.actions[np.arange(len(first)), first],
                "return": control.returns,
            }[self.target]
            targets.append(target[first != NEVER])
            steps.append(first[first != NEVER])
        stimuli = Stimuli.of_episodes(lab, splits, timing)
        return stimuli, np.concatenate(targets), np.concatenate(steps)

    def figure_caption(self) -> str:
        return (
            f"Probes for the {self.target} at {self.at}, on each site's k most correlated units; "
            "beside them shuffled labels and the untrained network. Lines are means over "
            "runs, with 95% intervals. A hollow mark is a site with fewer than k units, all of "
            "which are used. Right: the probe's mean error, by the step at which it read."
        )
