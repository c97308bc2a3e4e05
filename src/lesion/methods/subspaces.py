"""Finds the subspace in which activations hold each variable, and replaces it with a donor's.

Everything is fitted on differences between two episodes at the same step, in which a clock has no
part. Each unit is scaled by the spread of its differences.
"""

from typing import Literal

import numpy as np

from lesion.errors import Unavailable
from lesion.methods.regression import held_out, ridge

Along = Literal["means", "probe"]
ALONG: tuple[Along, ...] = ("means", "probe")
_PENALTY, _ROBUST_PENALTY = 0.01, 1  # the ridge penalties of the exact probe and of the robust one
_LEAST_R2 = 0.1  # the share of a direction's variance that a probe must explain to read it
_MOST_RANK = 16


class Subspaces:
    """Edits that give one variable a donor's value, and spare the other variables.

    With Δ the donor's activations less the agent's own, an edit adds D Wᵀ Δ, where Wᵀ D = I, so
    that the linear probe W then reads the donor's value. A trained network holds a variable many
    times over, and may read any of the copies. So there are two edits:

    - `probe` is the shortest move for an exact probe that leaves the other variables' probes be;
    - `means` moves the activations as their mean moves with the variable while the others are
      held fixed. Its probe is a robust one, which leans on the largest copies.

    Args:
        values: the activations [row, unit].
        targets: each variable [row, column], with NaN where it has no value.
        episodes: each row's episode [row].
        donors, same_step: [row], as `step_donors` returns them.
    """

    def __init__(
        self,
        values: np.ndarray,
        targets: dict[str, np.ndarray],
        episodes: np.ndarray,
        donors: np.ndarray,
        same_step: np.ndarray,
    ) -> None:
        differences = (values[donors] - values)[same_step]
        spread = np.sqrt(np.square(differences).sum(axis=0) / max(1, len(differences)))
        self._varies = spread > 1e-6 * np.abs(values).mean(axis=0)
        self._spread = spread[self._varies]
        self._differences = differences[:, self._varies] / self._spread
        self._first_half = held_out(episodes[same_step], 2)
        self.missing: dict[str, Unavailable] = {}
        """For each variable that has no subspace, the reason."""
        self.edits: dict[tuple[str, Along], tuple[np.ndarray, np.ndarray]] = {}
        """For each other variable and edit, W and D. Both are [varying unit, rank]."""

        changes = {name: (target[donors] - target)[same_step] for name, target in targets.items()}
        has_value = {name: ~np.isnan(change[:, 0]) for name, change in changes.items()}
        changes = {name: np.nan_to_num(change) for name, change in changes.items()}
        readable = {}
        for name, change in changes.items():
            others = [changes[other] for other in changes if other != name]
            try:
                readable[name] = self._readable_part(change, others, has_value[name])
            except Unavailable as error:
                self.missing[name] = error
        self.columns = column_slices(readable)
        """For each variable that has a subspace, its columns of `probes`."""
        if readable:
            self._fit_edits(readable, has_value)

    def move(self, name: str, along: Along, values: np.ndarray, donor: np.ndarray) -> np.ndarray:
        """Returns D Wᵀ Δ [row, varying unit], in spreads, for `values` and `donor` [row, unit]."""
        difference = np.nan_to_num((donor - values)[:, self._varies], posinf=0, neginf=0)
        probe, direction = self.edits[name, along]
        return (difference / self._spread) @ probe @ direction.T

    def apply(self, values: np.ndarray, move: np.ndarray) -> np.ndarray:
        """Returns a copy of `values` [row, unit] with a `move` [row, varying unit] added."""
        moved = values.astype(float)
        moved[:, self._varies] += move * self._spread
        return moved

    def _fit_edits(self, readable: dict[str, np.ndarray], has_value: dict[str, np.ndarray]) -> None:
        """Sets `probes`, and both `edits` of each variable, from its `readable` differences."""

        def fit_probes(penalty: float) -> np.ndarray:
            weights = [
                ridge(self._differences[has_value[name]], change[has_value[name]], penalty)
                for name, change in readable.items()
            ]
            return np.hstack(weights)

        self.probes = fit_probes(_PENALTY)
        """The exact probes of all variables, side by side [varying unit, column]."""
        robust = fit_probes(_ROBUST_PENALTY)
        means = self._mean_directions(np.hstack(list(readable.values())))
        shortest = self.probes @ np.linalg.pinv(self.probes.T @ self.probes, 1e-3)
        for name, columns in self.columns.items():
            scaling = np.linalg.pinv(robust[:, columns].T @ means[:, columns], 1e-2)
            self.edits[name, "means"] = robust[:, columns], means[:, columns] @ scaling
            self.edits[name, "probe"] = self.probes[:, columns], shortest[:, columns]

    def _mean_directions(self, targets: np.ndarray) -> np.ndarray:
        """Returns how the activations' mean moves with each target [varying unit, column].

        What lies outside the probes' span is shrunk to the share on which two halves of the
        episodes agree. The rest is error, and would disturb everything else.
        """

        def directions(rows: np.ndarray | slice) -> np.ndarray:
            return ridge(targets[rows], self._differences[rows], 1e-4).T

        overall = directions(slice(None))
        outside = orthogonal_part(overall, self.probes)
        first = orthogonal_part(directions(self._first_half), self.probes)
        second = orthogonal_part(directions(~self._first_half), self.probes)
        agreement = (first * second).sum(axis=0) / (np.square(outside).sum(axis=0) + 1e-12)
        return overall - outside * (1 - np.clip(agreement, 0, 1))

    def _readable_part(
        self, change: np.ndarray, others: list[np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """Whitens a variable's differences [row, column], and keeps the directions [row, rank] that
        a linear probe reads. `rows` marks those that have a value."""
        if not change.any():
            reason = "it is the same in every episode at each step, so no donor can change it."
            raise Unavailable(reason, "unchanged")
        _, singular_values, axes = np.linalg.svd(change[rows], full_matrices=False)
        kept = singular_values > 1e-3 * singular_values[0]
        whitened = change @ axes[kept].T / singular_values[kept] * np.sqrt(rows.sum())
        residuals = self._residuals(self._differences, whitened, rows)
        errors, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        rank = min(_MOST_RANK, int((errors < 1 - _LEAST_R2).sum()))
        if rank == 0:
            raise Unavailable("no linear probe reads it from the site.", "unread")
        readable = whitened @ axes[:, :rank]
        if others:
            with_site = np.hstack([*others, self._differences])
            before = np.square(self._residuals(np.hstack(others), readable, rows)).mean()
            after = np.square(self._residuals(with_site, readable, rows)).mean()
            if before - after < _LEAST_R2 * max(before, 0.05):
                reason = "the site tells no more of it than the other variables do."
                raise Unavailable(reason, "entangled")
        return readable

    def _residuals(self, inputs: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Returns a ridge regression's errors in `rows`, by two-fold cross-validation."""
        first, second = rows & self._first_half, rows & ~self._first_half
        if not (inputs.size and first.any() and second.any()):
            return targets[rows]
        residuals = []
        for test, train in ((first, second), (second, first)):
            weights = ridge(inputs[train], targets[train], _PENALTY)
            residuals.append(targets[test] - inputs[test] @ weights)
        return np.vstack(residuals)


def orthogonal_part(vectors: np.ndarray, span: np.ndarray) -> np.ndarray:
    """Returns V − Q QᵀV, where Q is an orthonormal basis of the columns of `span` [unit, rank].

    `vectors` V and the result are [unit, column].
    """
    basis = np.linalg.qr(span)[0]
    return vectors - basis @ (basis.T @ vectors)


def column_slices(blocks: dict[str, np.ndarray]) -> dict[str, slice]:
    """Returns the columns that each block [row, column] takes when all are set side by side."""
    slices, start = {}, 0
    for name, block in blocks.items():
        slices[name] = slice(start, start + block.shape[1])
        start += block.shape[1]
    return slices
