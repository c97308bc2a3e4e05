"""Estimates whose intervals cover both training runs and test episodes.

Outcomes come in one shape: an array [run, episode], with NaN where a pair is missing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from lesion.stats.intervals import Interval, clopper_pearson, student, tango, wilson

HalfWidths = Callable[[float], Interval]
"""alpha → how far an interval extends below and above the estimate."""
SMALLEST_P = 1e-12


def _no_width(alpha: float) -> Interval:
    return 0.0, 0.0


@dataclass(frozen=True)
class Term:
    """What one set of runs adds to an estimate: `values` [run]. The rest is as in Estimate."""

    origin: str
    seeds: tuple[int, ...]
    values: np.ndarray
    skew: HalfWidths


@dataclass(frozen=True)
class Estimate:
    """A mean over training runs, from its value in each: `per_run` [run]."""

    per_run: np.ndarray
    episodes: float
    sampling: HalfWidths
    """The uncertainty from test episodes alone."""
    skew: HalfWidths = _no_width
    """The least half-widths. Near a ceiling, runs fall further than they rise, which Student's
    interval misses."""
    limits: Interval = (-np.inf, np.inf)
    counts_runs: bool = False
    """Whether it is a share of runs (k of n), so that `sampling` is its whole interval."""
    seeds: tuple[int, ...] = ()
    """The runs' seeds."""
    origin: str = ""
    """The agent whose networks the runs are. Only runs of one origin are paired by their seeds."""
    summands: tuple[Term, ...] = ()
    """In a difference, a term for each origin. `per_run` is the first, plus the others' means."""
    undrawn: float = 0.0
    """How far off an episode may be that is so rare that none was drawn. The interval allows for as
    large a share of those as Wilson's does for an event that was never seen."""

    @property
    def value(self) -> float:
        return float(sum(term.values.mean() for term in self.terms))

    @property
    def sampling_covers_runs(self) -> bool:
        """Whether `sampling` is already the whole interval, with the spread over runs in it."""
        return self.counts_runs

    @property
    def scope(self) -> str:
        """What the interval covers, as the tables put it."""
        if self.counts_runs:
            return "runs"
        return "runs and episodes" if len(self.per_run) > 1 else "episodes only"

    @property
    def terms(self) -> list[Term]:
        """The independent terms whose means add up to the value."""
        return list(self.summands) or [Term(self.origin, self.seeds, self.per_run, self.skew)]

    def half_widths(self, alpha: float, runs: int | None = None) -> Interval:
        """Returns √(t² + w²) for each side: t from the interval over runs, w from the episodes.

        With `runs`, it returns what to expect from that many runs of the same mean and spread.
        """
        if self.sampling_covers_runs:
            return self.sampling(alpha)
        between, skew = _over_runs(self.terms, alpha, runs)
        down, up = np.maximum(np.hypot(between, self.sampling(alpha)), skew)
        if self.undrawn:
            down, up = np.maximum([down, up], self.undrawn * wilson(0, self.episodes, alpha)[1])
        return float(down), float(up)

    def interval(self, alpha: float = 0.05) -> Interval:
        down, up = self.half_widths(alpha)
        return max(self.limits[0], self.value - down), min(self.limits[1], self.value + up)

    def p_value(self, threshold: float, above: bool) -> float:
        """The one-sided p: half the smallest alpha whose interval lies beyond `threshold`."""
        lead = self.value - threshold if above else threshold - self.value

        def clearance(log_alpha: float) -> float:
            return lead - self.half_widths(np.exp(log_alpha))[0 if above else 1]

        bounds = np.log([2 * SMALLEST_P, 1 - 1e-9])
        if clearance(bounds[1]) <= 0:
            return 1.0
        return (
            SMALLEST_P
            if clearance(bounds[0]) > 0
            else float(np.exp(brentq(clearance, *bounds)) / 2)
        )

    def with_error(self, half_width: float) -> "Estimate":
        """Returns the estimate with a further, independent error of this 95% half-width."""

        def extra_error(alpha: float) -> Interval:
            return (float(half_width * ndtri(alpha / 2) / ndtri(0.025)),) * 2

        return replace(self, sampling=_combined(self.sampling, extra_error))

    def transformed(self, scale: float = 1.0, shift: float = 0.0) -> "Estimate":
        """Returns the estimate of `scale` × value + `shift`."""

        def scaled(widths: HalfWidths) -> HalfWidths:
            def result(alpha: float) -> Interval:
                down, up = widths(alpha)
                if scale <= 0:
                    down, up = up, down
                return down * abs(scale), up * abs(scale)

            return result

        terms = [replace(t, values=t.values * scale, skew=scaled(t.skew)) for t in self.summands]
        if terms:
            terms[0] = replace(terms[0], values=terms[0].values + shift)
        low, high = sorted(limit * scale + shift for limit in self.limits)
        return replace(
            self,
            per_run=self.per_run * scale + shift,
            sampling=scaled(self.sampling),
            skew=scaled(self.skew),
            limits=(low, high),
            summands=tuple(terms),
            undrawn=self.undrawn * abs(scale),
        )


def rate(per_run: np.ndarray, episodes: float) -> Estimate:
    """Estimates a rate from each run's. Runs share their test episodes, so those count once."""
    value = float(per_run.mean())
    return Estimate(
        per_run,
        episodes,
        sampling=lambda alpha: _around(value, wilson(value, episodes, alpha)),
        skew=lambda alpha: _logit_widths(per_run, episodes, alpha),
        limits=(0, 1),
    )


def share_of_runs(holds: np.ndarray) -> Estimate:
    """Estimates the share of `holds` [run] that are 1, with Clopper and Pearson's interval."""
    hits, value = int(holds.sum()), float(holds.mean())

    def sampling(alpha: float) -> Interval:
        return _around(value, clopper_pearson(hits, len(holds), alpha))

    return Estimate(holds, 0, sampling, limits=(0, 1), counts_runs=True)


def paired_change(treatment: np.ndarray, control: np.ndarray) -> Estimate:
    """Estimates the change of a rate, from paired outcomes of 0 and 1."""
    change = treatment - control
    # Going through `change` leaves out the pairs that lack either side.
    after = np.nanmean(control + change, axis=1)
    before = np.nanmean(treatment - change, axis=1)
    gained = np.nanmean(np.maximum(change, 0), axis=1)
    lost = np.nanmean(np.maximum(-change, 0), axis=1)
    episodes = episode_count(change)

    def sampling(alpha: float) -> Interval:
        gain, loss = float(gained.mean()), float(lost.mean())
        return _around(gain - loss, tango(gain, loss, episodes, alpha))

    def skew(alpha: float) -> Interval:
        # The change is after − before, and also gained − lost. Either reading overstates the
        # skew where its two terms move together over runs, so the smaller one holds.
        def widths(plus: np.ndarray, minus: np.ndarray) -> np.ndarray:
            added, subtracted = (_logit_widths(rates, episodes, alpha) for rates in (plus, minus))
            return np.maximum(added, subtracted[::-1])

        down, up = np.minimum(widths(after, before), widths(gained, lost))
        return float(down), float(up)

    return Estimate(np.nanmean(change, axis=1), episodes, sampling, skew, limits=(-1, 1))


def unpaired_change(treatment: np.ndarray, control: np.ndarray, binary: bool) -> Estimate:
    """Estimates a change between two samples of other episodes, of the same runs.

    The error from episodes is the two sides' own, added in quadrature. For a rate that is
    Newcombe's (1998) interval, from Wilson's of each side.
    """
    change = treatment - control
    sides = np.where(np.isnan(change), np.nan, [treatment, control])
    after, before = (
        rate(np.nanmean(side, axis=1), episode_count(side)) if binary else mean(side)
        for side in sides
    )
    over_runs = paired_change(treatment, control) if binary else mean(change)
    return replace(over_runs, sampling=_combined(after.sampling, before.transformed(-1).sampling))


def mean(outcomes: np.ndarray) -> Estimate:
    """Estimates the mean of `outcomes` [run, episode]. Runs share their episodes, so the error
    from episodes comes from each episode's mean over the runs."""
    per_episode = np.nanmean(outcomes[:, ~np.isnan(outcomes).all(axis=0)], axis=0)
    spread = float(per_episode.std(ddof=1)) if len(per_episode) > 1 else 0.0
    return mean_of_summaries(np.nanmean(outcomes, axis=1), spread, episode_count(outcomes))


def mean_of_summaries(per_run: np.ndarray, spread: float, episodes: float) -> Estimate:
    """Estimates a mean from each run's mean, and the standard deviation over episodes."""

    def sampling(alpha: float) -> Interval:
        half = float(-stdtrit(max(1, episodes - 1), alpha / 2) * spread / np.sqrt(episodes))
        return half, half

    return Estimate(per_run, episodes, sampling)


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Estimates `one` − `other`. The same runs are paired, and all others count as independent."""
    negated = other.transformed(-1)
    limits = (one.limits[0] + negated.limits[0], one.limits[1] + negated.limits[1])
    episodes = min(one.episodes, other.episodes)
    if one.sampling_covers_runs or other.sampling_covers_runs:
        many, few = sorted([one, negated], key=lambda estimate: -len(estimate.per_run))
        moved = many.transformed(shift=few.value)
        sampling = _combined(many.sampling, few.half_widths)
        return replace(moved, episodes=episodes, sampling=sampling, limits=limits)
    terms: dict[tuple[str, tuple[int, ...]], Term] = {}
    for term in (*one.terms, *negated.terms):
        runs = term.origin, term.seeds
        if same := terms.get(runs):
            terms[runs] = replace(same, values=same.values + term.values, skew=_no_width)
        else:
            terms[runs] = term
    first, *others = sorted(terms.values(), key=lambda term: -len(term.values))
    return Estimate(
        first.values + sum(term.values.mean() for term in others),
        episodes,
        _combined(one.sampling, negated.sampling),
        first.skew,
        limits,
        seeds=first.seeds,
        origin=first.origin,
        summands=(first, *others) if others else (),
        undrawn=max(one.undrawn, other.undrawn),
    )


def on_shared_episodes(one: np.ndarray, other: np.ndarray, binary: bool) -> HalfWidths:
    """The uncertainty that test episodes leave in `one` − `other`. Each is [run, episode], of runs
    of its own, so every run of the one is set against every run of the other."""
    first, second = np.nanmean(one, axis=0), np.nanmean(other, axis=0)
    if not binary:
        return mean((first - second)[None]).sampling
    gain, loss = float(np.mean(first * (1 - second))), float(np.mean(second * (1 - first)))
    return lambda alpha: _around(gain - loss, tango(gain, loss, len(first), alpha))


def episode_count(outcomes: np.ndarray) -> float:
    """How many episodes of `outcomes` [run, episode] have a value, in the mean run."""
    return float((~np.isnan(outcomes)).sum(axis=1).mean())


def _over_runs(terms: list[Term], alpha: float, runs: int | None) -> tuple[float, np.ndarray]:
    """Returns the half-width of Welch's interval (for one term, Student's), and the terms' skews
    (down, up) at as many standard errors. With `runs`, each term is taken to have that many."""
    terms = [term for term in terms if np.ptp(term.values) > 0]
    actual_counts = np.array([len(term.values) for term in terms])
    counts = np.full(len(terms), runs) if runs else actual_counts
    variances = np.array([term.values.var(ddof=1) for term in terms]) / counts
    if not variances.sum():
        return 0.0, np.zeros(2)
    degrees_of_freedom = 1 / np.sum(np.square(variances / variances.sum()) / (counts - 1))
    t_critical = -stdtrit(degrees_of_freedom, alpha / 2)
    term_alphas = 2 * stdtr(actual_counts - 1, -t_critical * np.sqrt(actual_counts / counts))
    skews = [term.skew(each) for term, each in zip(terms, term_alphas, strict=True)]
    return float(t_critical * np.sqrt(variances.sum())), np.linalg.norm(skews, axis=0)


def _combined(one: HalfWidths, other: HalfWidths) -> HalfWidths:
    """Adds two independent errors in quadrature."""

    def widths(alpha: float) -> Interval:
        down, up = np.hypot(one(alpha), other(alpha))
        return float(down), float(up)

    return widths


def _around(value: float, interval: Interval) -> Interval:
    """Returns how far the interval extends below and above the value."""
    return max(0, value - interval[0]), max(0, interval[1] - value)


def _logit_widths(rates: np.ndarray, episodes: float, alpha: float) -> Interval:
    """Student's interval on the runs' logits, and the same width around their mean rate's logit.

    The first alone is an interval for the median run, which near a ceiling lies above the mean.
    """
    if np.ptp(rates) == 0:
        return 0.0, 0.0
    # Two episodes each way keep the logits finite, and shrink the gap between 0 and 1 failure.
    finite = (rates * episodes + 2) / (episodes + 4)
    low, high = student(logit(finite), alpha)
    shift = logit(finite.mean()) - (low + high) / 2
    return _around(float(rates.mean()), (expit(low + min(0, shift)), expit(high + max(0, shift))))
