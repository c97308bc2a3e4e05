"""The subspace in which a site holds each variable, and how to replace it with a donor's.

All is fitted on differences between two episodes at the same step, which a clock has no part in,
and with each unit scaled by the spread of its differences.
"""

from typing import Literal

import numpy as np

from lesion.experiments.abilities import Unavailable
from lesion.experiments.regression import held_out, ridge
from lesion.experiments.samples import Samples

Along = Literal["means", "probe"]
_PENALTY, _READABLE, _MOST_RANK = 0.01, 0.1, 16


class Subspaces:
    """With Δ the donor's site less the agent's own, W the probes of all variables and D the
    directions to move along, the edit adds D (WᵀD)⁻¹ Wᵀ Δ for one variable's columns of W. So its
    probe reads the donor's value, and the others read what they did.

    D is W itself (`probe`), which is the shortest such move; or how the site's mean depends on
    each variable (`means`), which moves every copy of it.
    """

    def __init__(self, samples: Samples, targets: dict[str, np.ndarray]) -> None:
        donors, rows = samples.donors
        change = (samples.site[donors] - samples.site)[rows]
        spread = np.sqrt(np.square(change).sum(axis=0) / max(1, len(change)))
        self.varies = spread > 1e-6 * np.abs(samples.site).mean(axis=0)
        self.spread = spread[self.varies]
        self._change = change[:, self.varies] / self.spread
        self._out = held_out(samples.at.episodes[rows], 2)
        self.missing: dict[str, Unavailable] = {}
        """Why a variable has no subspace."""
        wanted = {name: np.nan_to_num((y[donors] - y)[rows]) for name, y in targets.items()}
        given = {name: ~np.isnan((y[donors] - y)[rows, 0]) for name, y in targets.items()}
        read = {}
        for name, own in wanted.items():
            try:
                others = [one for key, one in wanted.items() if key != name]
                read[name] = self._readable(own, others, given[name])
            except Unavailable as error:
                self.missing[name] = error
        ends = np.cumsum([0, *(one.shape[1] for one in read.values())])
        self.columns = {name: slice(*ends[i : i + 2]) for i, name in enumerate(read)}
        if read:
            fitted = (ridge(self._change[given[n]], y[given[n]], _PENALTY) for n, y in read.items())
            self.probes = np.hstack(list(fitted))
            means = ridge(np.hstack(list(read.values())), self._change, 1e-4).T
            self.directions = {
                along: one @ np.linalg.pinv(self.probes.T @ one, 1e-3)
                for along, one in (("means", means), ("probe", self.probes))
            }

    def move(self, name: str, along: Along, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
        """[row, varying unit], in spreads, for flat values [row, unit]."""
        change = np.nan_to_num((donor - own)[:, self.varies], posinf=0, neginf=0) / self.spread
        columns = self.columns[name]
        return change @ self.probes[:, columns] @ self.directions[along][:, columns].T

    def moved(self, own: np.ndarray, move: np.ndarray) -> np.ndarray:
        """Flat values [row, unit] after such a move."""
        values = own.astype(float)
        values[:, self.varies] += move * self.spread
        return values

    def _readable(self, own: np.ndarray, others: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
        """[row, rank]: the directions of a variable's differences that a linear probe reads."""
        if not own.any():
            cause = "it is the same in every episode at each step, so no donor can change it."
            raise Unavailable(cause, "unchanged")
        _, sizes, axes = np.linalg.svd(own[rows], full_matrices=False)
        kept = sizes > 1e-3 * sizes[0]
        own = own @ axes[kept].T / sizes[kept] * np.sqrt(rows.sum())
        left = self._left(self._change, own, rows)
        errors, axes = np.linalg.eigh(left.T @ left / len(left))
        if not (rank := min(_MOST_RANK, int((errors < 1 - _READABLE).sum()))):
            raise Unavailable("no linear probe reads it from the site.", "unread")
        own = own @ axes[:, :rank]
        if others:
            inputs = np.hstack(others), np.hstack([*others, self._change])
            before, after = (np.square(self._left(x, own, rows)).mean() for x in inputs)
            if before - after < _READABLE * max(before, 0.05):
                cause = "the site tells no more of it than the other variables do."
                raise Unavailable(cause, "entangled")
        return own

    def _left(self, values: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """What a probe leaves of `targets`, in the half of the episodes that it did not see."""
        halves = rows & self._out, rows & ~self._out
        if not (values.size and all(half.any() for half in halves)):
            return targets[rows]
        weights = [ridge(values[half], targets[half], _PENALTY) for half in halves[::-1]]
        pairs = zip(halves, weights, strict=True)
        return np.vstack([targets[half] - values[half] @ own for half, own in pairs])
