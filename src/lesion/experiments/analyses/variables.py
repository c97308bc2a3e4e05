"""`do: variables`: what a site holds of the task's variables, or else of past observations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lesion import chance
from lesion.errors import Unavailable
from lesion.experiments.analysis import Analysis, Measure, Missing, Yielded
from lesion.experiments.lab import Lab
from lesion.experiments.offline.recording import Recorded, Steps
from lesion.experiments.offline.samples import Samples, numbers_of
from lesion.experiments.offline.variables import in_random_play
from lesion.experiments.regression import CHEAP, EVERY_KIND, LINEAR, Fit, Regression
from lesion.experiments.subspaces import ALONG, Subspaces
from lesion.study.conditions import Point
from lesion.study.fields import Counts
from lesion.study.metrics import Metric
from lesion.tasks.base import Task
from lesion.tasks.parts import by_name, remembered_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

_SHARE = (None, 1)
GAIN = Metric("gain", "error removed by the site", bounds=_SHARE)
OWN_GAIN = Metric("own_gain", "error removed beyond shuffled", bounds=_SHARE)
LOCAL_GAIN = Metric("local_gain", "error removed where the site moves the probe", bounds=_SHARE)
R2 = Metric("r2", "site and observation", bounds=_SHARE)
R2_SEEN = Metric("r2_observation", "observation alone", bounds=_SHARE)
R2_SITE = Metric("r2_site", "site alone", bounds=_SHARE)
SHUFFLED = Metric("shuffled", "shuffled", bounds=_SHARE)
UNTRAINED = Metric("untrained", "untrained", bounds=_SHARE)
PLANTED = Metric("planted", "gain of a planted copy", bounds=_SHARE)
LEFT, KEPT = Metric("left", "left after its edit"), Metric("others_kept", "kept of the others")
PROBE_SIZE = Metric("probe_size", "norm of the edit along probe, to that along means")
OVER_TIME = {
    one: Metric(f"{one.name}_then", one.label, bounds=_SHARE)
    for one in (GAIN, OWN_GAIN, R2, R2_SEEN)
}
MOMENTS = ("25%", "50%", "75%", "100%", "decision")
"""The quarters of an episode, each by its end, and its decisions."""

_LEAST_ERROR = 0.1  # of the variance: next to nothing cannot be reduced by much
_MOVED, _FEWEST_MOVED = 0.25, 4  # of the variable's spread; episodes
_PAST_NUMBERS, _MOST_PANELS = 16, 12
_JITTER = 0.3  # of a unit's spread, or probes would read the variable from the edit's own error
_TOO_FEW = "it has a value that varies in too few episodes."
Pair = Sequence[np.ndarray]
"""For the validation samples, and for the test samples."""


class Variables(Analysis):
    """Probes a site for each of `task.variables`; with none, for each part of the observation as
    it was some steps ago. `gain` is the share of the error of a probe on the current observation
    that the site removes. The other metrics are R², and the controls behind the verdicts."""

    lags: Counts = [1, 2, 4, 8, 16]
    """For past observations."""
    uses: bool = True
    """Whether to test each variable's use too, by a condition `<this name>-uses`."""

    metrics = (
        *(GAIN, OWN_GAIN, R2, R2_SEEN, R2_SITE, SHUFFLED, UNTRAINED, PLANTED, LEFT, KEPT),
        *(LOCAL_GAIN, PROBE_SIZE, *OVER_TIME.values()),
    )
    categorical_options = ("variable", "part", "at")

    @property
    def names_read(self) -> tuple[str, ...]:
        return ("parts", "variables")

    def levels(self) -> list[Point]:
        return []

    def levels_on(self, task: Task) -> list[Point]:
        if not (named := task.study_names.variables):
            parts = by_name(remembered_parts(task), task)
            return [{"part": part, "lag": lag} for lag in self.lags for part in parts]
        moments: list[Point] = [{}, *({"at": at} for at in MOMENTS)]
        return [{"variable": name} | one for name in named for one in moments]

    def measure(self, lab: Lab) -> Iterator[Yielded]:
        probing = _Probing(lab, self.site)
        yield from probing.named(self.uses) if probing.fitting.log.values else ()
        for lag in () if probing.fitting.log.values else dict.fromkeys(self.lags):
            yield from probing.past(lag)

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        rows = plot.estimates()
        key = "variable" if "variable" in rows else "part"
        names = rows[key].unique()[:_MOST_PANELS]
        figure, panels = plot.panels(len(names), 4 if key == "part" else 3, 1.5, sharey=True)
        if key == "variable":
            moments = ["all", *(at for at in MOMENTS if at in set(rows.get("at", ())))]
            rows["place"] = [
                moments.index(at) if at in moments else 0 for at in rows.get("at", rows[key])
            ]
        for panel, name in zip(panels, names, strict=True):
            own = {m: one for m, one in rows[rows[key] == name].groupby("metric")}  # noqa: C416
            along = "lag" if key == "part" else "place"
            for metric in (R2, R2_SEEN):
                for one in filter(own.__contains__, (metric.name, OVER_TIME[metric].name)):
                    plot.line(panel, own[one], along, metric is R2_SEEN, doubling=key == "part")
            for metric, marker in ((UNTRAINED, "x"), (SHUFFLED, "+")):
                if (base := own.get(metric.name)) is not None:
                    beside = base[along] + 0.3 * (key == "variable")
                    panel.plot(beside, base["estimate"], marker, ms=4, c="#555555", mew=0.8)
            if key == "variable":
                panel.set_xticks(range(len(moments)), moments, size=6.5)
            panel.set(title=name, ylim=(-0.1, 1.05), xlabel="lag" if key == "part" else "")
        panels[0].set_ylabel("R²")
        if rows["agent"].nunique() > 1:
            plot.legend(figure)
        return figure

    def figure_finding(self, result: "Result") -> Iterator[str]:
        rows = result.estimates()
        key = "variable" if "variable" in rows else "part"
        scores = rows[rows["metric"].isin([R2.name, R2_SEEN.name])]
        for agent, own in scores.groupby("agent", sort=False):
            table = own.pivot_table("estimate", [key, "level"], "metric").dropna()
            if table.shape[1] == 2 and len(table):
                name, level = best = (table[R2.name] - table[R2_SEEN.name]).idxmax()
                lag = "".join(f" at lag {v}" for k, v in result.levels[level].items() if k == "lag")
                yield (
                    f"The {self.site} of `{agent}` adds most for {name}{lag}: an R² of "
                    f"{table[R2.name][best]:z.2f}, against {table[R2_SEEN.name][best]:z.2f} "
                    "without it."
                )

    def figure_caption(self) -> str:
        return (
            "How much of a variable's variance a probe explains in test episodes (R²): from the "
            f"site `{self.site}` and the current observation (solid), and from that observation "
            "alone (dashed, open marks). The baselines put in the untrained network's site (×), if "
            "there is one, or another episode's (+). A variable is shown for all steps and for "
            "each quarter of an episode; a part of the observation, as it was so many steps ago. "
            "Intervals are at 95%. What can be read need not be used."
        )


@dataclass(frozen=True)
class _Question:
    """Variables that have a value in the same `rows`, and so are fitted together."""

    samples: Sequence[Samples]
    targets: Pair
    blocks: dict[str, slice]
    kinds: Sequence[Fit]

    @cached_property
    def rows(self) -> Pair:
        return [~np.isnan(one[:, 0]) for one in self.targets]

    @cached_property
    def at(self) -> list[Steps]:
        return [one.at.take(rows) for one, rows in zip(self.samples, self.rows, strict=True)]

    def misses(self, *inputs: Pair, linear: bool = False) -> np.ndarray:
        """[test row, column]: what a probe on all of these reads, less the truth."""
        fitting, scoring = (np.hstack([x[i][self.rows[i]] for x in inputs]) for i in (0, 1))
        known, truth = (one[rows] for one, rows in zip(self.targets, self.rows, strict=True))
        probe = Regression(fitting, known, self.at[0], LINEAR if linear else self.kinds)
        return probe.predict(scoring, self.at[1].steps) - truth

    def squared(self, misses: np.ndarray) -> dict[str, np.ndarray]:
        """By variable, the squared error [test row]."""
        return {name: np.square(misses[:, own]).mean(axis=1) for name, own in self.blocks.items()}

    def errors(self, *inputs: Pair, linear: bool = False) -> dict[str, np.ndarray]:
        return self.squared(self.misses(*inputs, linear=linear))

    def local_gain(
        self, level: Point, misses: np.ndarray, baseline: np.ndarray
    ) -> Iterator[Measure]:
        """The gain in just those steps and columns where the site moves the reading. They are
        picked without the truth, so a probe that reads noise gains nothing there."""
        moved = np.abs(misses - baseline) > _MOVED
        if len(np.unique(self.at[1].episodes[rows := moved.any(axis=1)])) >= _FEWEST_MOVED:
            after, before = ((np.square(x) * moved).sum(axis=1) for x in (misses, baseline))
            below = max(before, after, key=np.sum)
            yield self.ratio(level, LOCAL_GAIN, before - after, below, rows)

    def variance(self, name: str) -> np.ndarray:
        """[test row]: the error of the mean."""
        truth = self.targets[1][self.rows[1], self.blocks[name]]
        return np.square(truth - truth.mean(axis=0)).mean(axis=1)

    def answerable(self, name: str) -> bool:
        enough = all(len(np.unique(one.episodes)) > 1 for one in self.at)
        return enough and self.variance(name).mean() > 1e-9

    def ratio(
        self,
        level: Point,
        metric: Metric,
        above: np.ndarray,
        below: np.ndarray,
        within: np.ndarray | slice = slice(None),
    ) -> Measure:
        """Of sums over the test rows. Only episodes are independent."""
        episodes = np.unique(self.at[1].episodes[within], return_inverse=True)[1]
        sums = (np.bincount(episodes, one[within]) for one in (above, below))
        return Measure.ratio(level, metric.name, next(sums), next(sums))


def _gain(
    error: np.ndarray, baseline: np.ndarray, variance: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The two sides of the ratio, for each row."""
    return baseline - error, max(baseline, _LEAST_ERROR * variance, key=lambda x: x[rows].sum())


class _Probing:
    def __init__(self, lab: Lab, site: str) -> None:
        self._lab, self._site_name = lab, site
        self.samples = [Samples.of(lab, split, site) for split in (lab.validation, lab.test)]
        self.fitting, self.scoring = self.samples
        self.site, self.seen = ([getattr(s, key) for s in self.samples] for key in ("site", "seen"))
        self.shuffled = [one.site[one.donors[0]] for one in self.samples]

    def named(self, edits: bool) -> Iterator[Yielded]:
        codings = self.fitting.codings()
        targets = [one.targets(codings) for one in self.samples]
        questions = {
            name: _Question(self.samples, [y[name] for y in targets], {name: np.s_[:]}, EVERY_KIND)
            for name in codings
        }
        subspaces = Subspaces(self.fitting, targets[0]) if edits else None
        for name in self.fitting.log.values:
            if name not in questions:
                yield Missing({"variable": name}, self._constant(name))
                continue
            yield from self._holds(questions[name])
            if subspaces and name in subspaces.columns and questions[name].answerable(name):
                yield from self._after_edit(name, questions, subspaces)

    def past(self, lag: int) -> Iterator[Yielded]:
        if any(one.at.steps.max() < lag for one in self.samples):
            return
        task, columns = self._lab.task, {}
        for name, part in by_name(remembered_parts(task), task).items():
            pair = []
            for one in self.samples:
                earlier = Steps(one.at.episodes, np.maximum(one.at.steps - lag, 0))
                values = one.part(part, earlier, _PAST_NUMBERS).astype(float)
                pair.append(np.where(one.at.steps[:, None] >= lag, values, np.nan))
            mean, spread = np.nanmean(pair[0], axis=0), np.nanstd(pair[0], axis=0)
            if (varies := spread > 1e-6 * np.abs(mean)).any():
                scale = np.sqrt(np.square(spread[varies]).mean())
                columns[name] = [(one - mean)[:, varies] / scale for one in pair]
        ends = np.cumsum([0, *(pair[0].shape[1] for pair in columns.values())])
        blocks = {name: slice(*ends[i : i + 2]) for i, name in enumerate(columns)}
        if columns:
            targets = [np.hstack([pair[i] for pair in columns.values()]) for i in (0, 1)]
            yield from self._holds(_Question(self.samples, targets, blocks, CHEAP), lag)

    def _holds(self, question: _Question, lag: int = 0) -> Iterator[Yielded]:
        """With a `lag`, of past observations. They are many, so they are not followed in time."""
        levels: dict[str, Point] = {}
        for name in question.blocks:
            level: Point = {"part": name, "lag": lag} if lag else {"variable": name}
            if question.answerable(name):
                levels[name] = level
            elif not lag:
                yield Missing(level, Unavailable(_TOO_FEW))
        if not levels:
            return
        misses = {R2: question.misses(self.site, self.seen), R2_SEEN: question.misses(self.seen)}
        errors = {metric: question.squared(one) for metric, one in misses.items()}
        errors |= {} if lag else {R2_SITE: question.errors(self.site)}
        errors[SHUFFLED] = question.errors(self.shuffled, self.seen)
        if self.untrained:
            errors[UNTRAINED] = question.errors(self.untrained, self.seen)
        planted = question.errors(self.site, self.seen, question.targets, linear=True)
        for name, level in levels.items():
            whole, seen = question.variance(name), errors[R2_SEEN][name]
            yield from question.local_gain(
                level, *(one[:, question.blocks[name]] for one in misses.values())
            )
            moments = {} if lag else self._moments(question)
            for at, rows in {"": np.ones(len(whole), bool), **moments}.items():
                if whole[rows].sum() < 1e-9 or len(np.unique(question.at[1].episodes[rows])) < 2:
                    continue
                ratios = {
                    GAIN: _gain(errors[R2][name], seen, whole, rows),
                    OWN_GAIN: _gain(errors[R2][name], errors[SHUFFLED][name], whole, rows),
                    PLANTED: _gain(planted[name], seen, whole, rows),
                }
                ratios |= {metric: (whole - error[name], whole) for metric, error in errors.items()}
                for metric, sums in ratios.items():
                    if not at:
                        yield question.ratio(level, metric, *sums)
                    elif metric in OVER_TIME:
                        yield question.ratio(level | {"at": at}, OVER_TIME[metric], *sums, rows)

    def _moments(self, question: _Question) -> dict[str, np.ndarray]:
        at, trace = question.at[1], self.scoring.recorded.trace
        quarters = np.ceil(4 * (at.steps + 1) / trace.length[at.episodes]) - 1
        found = {name: quarters == number for number, name in enumerate(MOMENTS[:4])}
        return found | ({} if trace.deciding is None else {MOMENTS[4]: trace.deciding[at]})

    def _after_edit(
        self, name: str, questions: dict[str, _Question], subspaces: Subspaces
    ) -> Iterator[Measure]:
        """Probes are fitted anew to edited values: is the variable gone after either edit, and
        are the others there after both?"""
        sides = list(zip(self.site, self.shuffled, strict=True))
        moves = {along: [subspaces.move(name, along, *side) for side in sides] for along in ALONG}
        draws = chance.generator("jitter")
        noise = [_JITTER * draws.normal(size=move.shape) for move in moves["probe"]]

        def moved(values: Pair, by: Sequence[np.ndarray | int] = (0, 0)) -> Pair:
            return [subspaces.moved(x, a + b) for x, a, b in zip(values, by, noise, strict=True)]

        level, own = {"variable": name}, questions[name]
        sizes = (np.linalg.norm(moves[one][1][own.rows[1]], axis=1) for one in ("probe", "means"))
        yield own.ratio(level, PROBE_SIZE, next(sizes), next(sizes))
        plain, edits = moved(self.site), [moved(self.site, move) for move in moves.values()]
        known = [[np.nan_to_num(y) for y in q.targets] for q in questions.values() if q is not own]
        blind, before, *after = (
            own.errors(values, *known)[name] for values in (moved(self.shuffled), plain, *edits)
        )
        if blind.sum() > before.sum():
            yield own.ratio(level, LEFT, blind - max(after, key=np.sum), blind - before)
        kept = []
        for other in (key for key in subspaces.columns if key != name):
            if (question := questions[other]).answerable(other):
                errors = (question.errors(x, linear=True)[other] for x in (plain, *edits))
                before, *after = (question.variance(other) - error for error in errors)
                kept += [
                    question.ratio(level, KEPT, one, before) for one in after if before.sum() > 0
                ]
        yield from sorted(kept, key=lambda one: one.value)[:1]

    @cached_property
    def untrained(self) -> Pair | None:
        """The site of the run's first checkpoint, which is made to take the same actions."""
        with suppress(Unavailable):  # an outside agent has no untrained form
            runner, found = self._lab.variant(checkpoint="initial").test.runner, []
            for one in self.samples:
                played = one.recorded
                again = Recorded(runner, played.count, self._site_name, played.stride)
                runner.play(one.split.schedule, again.hooks[1:], played.trace.forced_actions())
                if not again.site.has(*one.at).all():
                    return None
                found.append(numbers_of(again, one.at))
            return found
        return None

    def _constant(self, name: str) -> Unavailable:
        seeds = self._lab.validation.schedule.seeds.tolist()
        if (
            name
            not in in_random_play(self._lab.task, seeds, self._lab.settings.max_steps).constant()
        ):
            return Unavailable("it is constant in this agent's episodes.", "unchanged")
        return Unavailable(self.fitting.log.about(name, "is constant"), "constant")
