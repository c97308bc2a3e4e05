"""`do: top-k`: how well a probe reads a target from the k best units of each site."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from lesion.errors import Unavailable
from lesion.experiments.analysis import Exhibit, LayerAnalysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.stimuli import Stimuli
from lesion.experiments.timing import Timing
from lesion.methods.probes import PENALTY, balanced_accuracy, r_squared_terms, shuffled_targets
from lesion.methods.top_k import logistic_predictions, ridge_predictions
from lesion.results.labels import short_site
from lesion.rollout.trace import NEVER
from lesion.study.conditions import Moment, Point
from lesion.study.fields import Counts
from lesion.study.metrics import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

_ERRORS_AT_K = 10  # the figure shows the errors of the probe whose k is nearest to this
# The score itself, on shuffled labels, and on the untrained network.
_ACCURACIES = ("accuracy", "shuffled", "untrained")
_R2S = ("r2", "r2_shuffled", "r2_untrained")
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
        """The target's name, as in "a probe for the …"."""
        return "target"

    @property
    @abstractmethod
    def is_amount(self) -> bool:
        """Whether the target is an amount, rather than classes numbered from 0."""

    @abstractmethod
    def rows(self, lab: Lab, splits: Sequence[str]) -> tuple[Stimuli, np.ndarray, np.ndarray]:
        """Returns the rows of `validation`, `test` or both: what to show, each row's target, and
        its group for the figure of errors (−1 for none)."""

    @property
    def penalties(self) -> Sequence[float]:
        """The penalties to try. A probe takes the best on the last quarter of its fitting rows."""
        return (PENALTY,)

    def levels(self) -> list[Point]:
        return [{"site": site, "k": k} for site, k in product(self.sites, dict.fromkeys(self.k))]

    def measure(self, lab: Lab) -> Iterator[Measure | Exhibit]:
        fit_stimuli, fit_targets, _ = self.rows(lab, ["validation"])
        all_stimuli, _, _ = self.rows(lab, ["validation", "test"])
        _, test_targets, groups = self.rows(lab, ["test"])
        if not len(test_targets):
            raise Unavailable("no episode is that long.", "too-short")
        if len(set(fit_targets)) < 2 or len(set(test_targets)) < 2:
            raise Unavailable("the target does not vary here.")
        trained, shuffled, untrained = self._metric_names
        targets = fit_targets, test_targets
        labels = {trained: targets, shuffled: shuffled_targets(lab.run, *targets)}
        shown_k = min(self.k, key=lambda k: abs(k - _ERRORS_AT_K))
        shown_groups = np.unique(groups[groups >= 0]).tolist()
        mean_errors = {}
        for score, units, errors in self._probe(lab, fit_stimuli, all_stimuli, labels):
            yield score
            if score.metric == trained:
                yield Measure.mean(score.level, "units", np.array([units]))
            if score.metric == trained and score.level["k"] == shown_k:
                means = [errors[groups == group].mean() for group in shown_groups]
                mean_errors[score.level["site"]] = [round(float(mean), 4) for mean in means]
        yield Exhibit({"k": shown_k, "groups": shown_groups, "errors": mean_errors})
        with suppress(Unavailable):  # an agent from outside has no untrained form
            initial = lab.variant(checkpoint="initial")
            for score, _, _ in self._probe(initial, fit_stimuli, all_stimuli, {untrained: targets}):
                yield score

    @property
    def _metric_names(self) -> tuple[str, str, str]:
        return _R2S if self.is_amount else _ACCURACIES

    def _probe(
        self, lab: Lab, fit_stimuli: Stimuli, all_stimuli: Stimuli, labels: Labels
    ) -> Iterator[tuple[Measure, int, np.ndarray]]:
        """For each site, metric and k, yields the score, the units used, and each test row's
        error. `all_stimuli` are the fitting rows and then the test rows. The first metric's targets
        choose the units."""
        fit_targets = np.column_stack([fit for fit, _ in labels.values()])
        ranks = fit_stimuli.rank_units(lab, self.sites, [self._to_correlate(fit_targets[:, 0])])
        best_units = {site: units[:, : max(self.k)] for site, units in ranks.items()}
        predict = ridge_predictions if self.is_amount else logistic_predictions
        for site, values in all_stimuli.gather_units(lab, best_units):
            fit, test = np.split(values[:, 0], [len(fit_targets)])
            used = {k: min(k, fit.shape[1]) for k in self.k}
            predictions = predict(fit, fit_targets, test, set(used.values()), self.penalties)
            for column, (metric, (_, targets)) in enumerate(labels.items()):
                for k, count in used.items():
                    score, errors = self._score(predictions[count][:, column], targets, metric)
                    yield replace(score, level={"site": site, "k": k}), count, errors

    def _to_correlate(self, target: np.ndarray) -> np.ndarray:
        """Returns what units are ranked against. Three or more classes have no order, so they
        become columns [class, row] that rank units by their variance between the classes."""
        classes, counts = np.unique(target, return_counts=True)
        if self.is_amount or len(classes) == 2:
            return target
        return (target == classes[:, None]) / np.sqrt(counts[:, None])

    def _score(
        self, predictions: np.ndarray, targets: np.ndarray, metric: str
    ) -> tuple[Measure, np.ndarray]:
        """Returns the score of these predictions, and the error of each."""
        if self.is_amount:
            r2 = Measure.mean({}, metric, r_squared_terms(predictions, targets))
            return r2, np.abs(predictions - targets)
        score = balanced_accuracy(predictions == targets, targets)
        return Measure({}, metric, "rate", score.value, score.count), predictions != targets

    def draw_figure(self, plot: "Plot") -> "Figure":
        """Draws a row for each agent: the scores by layer at three k, and where the probe errs."""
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
        trained, _, untrained = self._metric_names
        rows = result.estimates(trained).set_index(["agent", "level"])
        baselines = result.estimates(untrained).set_index(["agent", "level"])["estimate"]
        name, spec = ("an R²", ".2f") if self.is_amount else ("an accuracy", ".0%")
        if len(set(self.sites)) > 1:
            rows = rows[rows["site"] != "input"]
        for agent, scores in rows.groupby("agent", sort=False):
            key = scores["estimate"].idxmax()
            best = scores.loc[key]
            site = short_site(best["site"])
            text = f"In `{agent}`, the best probe for the {self.target_label} has "
            text += f"{name} of {best['estimate']:{spec}}, at {site}"
            if key in baselines.index:
                text += f"; in the untrained network that one has {baselines[key]:{spec}}"
            yield f"{text}.".replace(" -0", " −0")

    def _draw_scores(self, plot: "Plot", panel: "Axes", agent: str, k: int) -> None:
        """Draws the score and its two baselines at one k, for each site."""
        rows, metrics = plot.estimates(agent=agent).query("k == @k"), self._metric_names
        small_sites = rows[(rows["metric"] == "units") & (rows["estimate"] < k)]["site"]
        for metric, colour, shift in zip(metrics, _COLOURS.values(), (0, 0.2, -0.2), strict=True):
            scores = rows[rows["metric"] == metric]
            places = scores["site"].map(self.sites.index).astype(int) + shift
            values, small = scores["estimate"], scores["site"].isin(small_sites)
            panel.hlines(places, scores["low"], scores["high"], colour, lw=0.5, alpha=0.6)
            panel.plot(values, places, ".-", color=colour, lw=0.8, ms=4)
            panel.plot(values[small], places[small], "o", ms=3.2, mfc="white", mec=colour, mew=0.7)
        plot.label_sites(panel, self.sites)
        title = "1 unit" if k == 1 else f"{k:,} units"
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
        timing = Timing(at=self.at)
        targets, steps = [], []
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
