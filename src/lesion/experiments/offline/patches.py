"""Patches a site on recorded observations, ranks its units by their effect, and counts how many
of them carry it.

To patch is to put in a donor's value. A window is a stretch of recorded steps that starts with the
patch, and a lag counts the steps since then.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook
from lesion.experiments.analysis import Measure
from lesion.experiments.offline.rerun import OfflineRunner, Windows, at_start
from lesion.files import Record
from lesion.methods.attribution import Subspace, candidate_bases, draw_coalitions, shapley_values
from lesion.methods.estimators import bootstrap_counts, smallest_count
from lesion.methods.units import by_unit, replace_units
from lesion.study.conditions import Point
from lesion.study.metrics import Metric

_FEWEST_TRIALS = 100
_MOST_DRAWS = 30_000_000  # trials times units
_LARGEST_EFFECT = 4  # a trial's effect is capped at this multiple of that of patching all units
_MOST_SUBSPACE_COLUMNS = 512
_MOST_OUTPUTS = 512  # how many numbers of each trial's change of action are kept


@dataclass(frozen=True)
class Patches:
    """Windows at whose start a site's `values` [window, …] can be replaced with a `donor`'s."""

    offline: OfflineRunner
    site: str
    windows: Windows
    values: np.ndarray
    donor: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        windows = self.windows.take(rows)
        return replace(self, windows=windows, values=self.values[rows], donor=self.donor[rows])

    @cached_property
    def differs(self) -> np.ndarray:
        """Marks the units in which the donor differs [window, unit]."""
        return (np.nan_to_num(by_unit(self.donor - self.values)) != 0).any(axis=2)

    @cached_property
    def full_effect(self) -> np.ndarray:
        """The change of action [window, lag] when all units are replaced."""
        return self.effect(lambda values, donor: donor)

    def effect(self, patch: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Returns the change of action [window, lag] when the site is `patch(values, donor)`."""
        hook = Hook(self.site, at_start, lambda values, rows, _: patch(values, self.donor[rows]))
        return self.offline.distances(self.windows, [hook])

    def with_effect(self) -> Self:
        """Keeps the windows that have a `full_effect`, and cuts each once 95% of it is over."""
        sums = self.full_effect.cumsum(axis=1)
        lengths = 1 + (sums >= 0.95 * sums[:, -1:]).argmax(axis=1)
        shortened = replace(self, windows=Windows(self.windows.start, lengths))
        return shortened.take(np.flatnonzero(sums[:, -1]))


class Attribution:
    """Ranks the units of a site by their Shapley values, in `patches` that all have an effect.

    It spends a `budget` of the agent's steps on trials. Each patches a random set of units in one
    window, which is drawn in proportion to its full effect.
    """

    def __init__(self, patches: Patches, budget: float) -> None:
        self._patches = patches
        unit_count = patches.differs.shape[1]
        full_effects = patches.full_effect.sum(axis=1, dtype=float) + 1e-12
        chances = full_effects / full_effects.sum()
        mean_length = chances @ patches.windows.lengths
        trials = int(np.clip(budget / mean_length, _FEWEST_TRIALS, _MOST_DRAWS // unit_count))
        generator = chance.generator("attribution", patches.site)
        self._window_of_trial = generator.choice(len(patches), trials, p=chances)
        self._coalitions = draw_coalitions(generator, trials, unit_count)
        self._changes: list[tuple[np.ndarray, np.ndarray]] = []
        """For each batch, its trials and their changes of action [trial, output]."""
        shares_of_full = self._run_trials() / full_effects[self._window_of_trial]
        self._effects = np.minimum(shares_of_full, _LARGEST_EFFECT)

        differs = patches.differs[self._window_of_trial]
        self.shares = shapley_values(self._effects, self._coalitions, differs)
        """Each unit's share of the full effect [unit]."""
        self.order = np.lexsort((~patches.differs.any(axis=0), -self.shares.round(9)))
        """The units, from the largest share. Of equal shares, a constant unit's comes last."""

    def subspaces(self) -> list[Subspace]:
        """Returns guesses at the directions that actions depend on, within the top units. Each
        basis has its strongest direction first."""
        patches = self._patches
        differences = np.nan_to_num(patches.donor - patches.values).reshape(len(patches), -1)
        unit_size = differences.shape[1] // len(self.order)
        columns = (self.order[:, None] * unit_size + np.arange(unit_size)).ravel()
        columns = columns[differences[:, columns].any(axis=0)][:_MOST_SUBSPACE_COLUMNS]
        spread = np.sqrt(np.square(differences[:, columns], dtype=float).mean(axis=0))
        differences = differences[:, columns] / spread
        moves = differences[self._window_of_trial] * self._coalitions[:, columns // unit_size]
        widest = max(change.shape[1] for _, change in self._changes)
        cross_products = np.zeros((len(columns), widest))
        for trials, change in self._changes:
            cross_products[:, : change.shape[1]] += moves[trials].T @ change
        bases = candidate_bases(differences, moves, self._effects, cross_products)
        return [Subspace(columns, spread, basis) for basis in bases]

    def _run_trials(self) -> np.ndarray:
        """Returns each trial's change of action, summed over its lags [trial]."""
        patches, offline = self._patches, self._patches.offline

        def patch(values: np.ndarray, trials: np.ndarray, lag: int) -> np.ndarray:
            donor = patches.donor[self._window_of_trial[trials]]
            return replace_units(values, donor, self._coalitions[trials])

        windows = patches.windows.take(self._window_of_trial)
        effects = np.zeros(len(windows.lengths))
        for trials, change in offline.changes(windows, [Hook(patches.site, at_start, patch)]):
            effects[trials] = offline.distance(change).sum(axis=1)
            self._changes.append((trials, change.reshape(len(trials), -1)[:, :_MOST_OUTPUTS]))
        return effects


class Ranking(Record):
    """A site's units from the strongest, with their effects. An exhibit's `rankings` hold these,
    and `units.csv` is made of them."""

    site: str
    part: str = ""
    units: list[int]
    effects: list[float]

    @classmethod
    def of(cls, site: str, order: np.ndarray, effects: np.ndarray, part: str = "") -> "Ranking":
        """Makes one from the units in `order`, and the `effects` [unit]."""
        rounded = effects[order].astype(float).round(5) + 0.0  # −0 becomes 0
        return cls(site=site, part=part, units=order.tolist(), effects=rounded.tolist())


class HarmCurve:
    """How harm grows with the number of units, or the rank, that is replaced.

    `loss(k)` returns each episode's loss [episode] with k replaced, and is called once for each k.
    With the `most` replaced, the loss is `full_loss`.
    """

    def __init__(self, loss: Callable[[int], np.ndarray], full_loss: np.ndarray, most: int) -> None:
        self._loss, self._full_loss, self._most = loss, full_loss, most
        self._losses = {most: full_loss}

    def share_at(self, level: Point, metric: Metric, count: int) -> Measure:
        """Measures the loss with `count` replaced, as a share of the full loss."""
        return Measure.ratio(level, metric.name, self._loss_at(count), self._full_loss)

    def count_for(self, share: float, bound: int | None = None) -> int:
        """Returns the smallest count that does this share of the harm. `bound` is a count that is
        known to do so."""
        return smallest_count(
            lambda count: self._loss_at(count).sum() >= share * self._full_loss.sum(),
            bound or self._most,
        )

    def measure_count(
        self, level: Point, metric: Metric, share: float, bound: int | None = None
    ) -> Measure:
        """Measures `count_for`, with its spread over bootstrap resamples of the episodes."""
        count, episodes = self.count_for(share, bound), len(self._full_loss)
        tried = sorted(self._losses)
        losses = np.column_stack([self._losses[k] for k in tried])
        sums = bootstrap_counts("curve", episodes) @ losses
        resampled = np.array(tried)[(sums >= share * sums[:, -1:]).argmax(axis=1)]
        spread = np.minimum(resampled, bound or self._most).std() * np.sqrt(episodes)
        return Measure(level, metric.name, "mean", count, episodes, spread)

    def _loss_at(self, count: int) -> np.ndarray:
        if count not in self._losses:
            self._losses[count] = self._loss(count)
        return self._losses[count]
