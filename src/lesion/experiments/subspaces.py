"""The subspace in which a site holds each variable, and how to replace it with a donor's.

All is fitted on differences between two episodes at the same step, which a clock has no part in,
and with each unit scaled by the spread of its differences.
"""

from typing import Literal

import numpy as np

from lesion.errors import Unavailable
from lesion.experiments.offline.samples import Samples
from lesion.experiments.regression import held_out, ridge

Along = Literal["means", "probe"]
ALONG: tuple[Along, ...] = ("means", "probe")
_PENALTY, _ROBUST_PENALTY, _READABLE, _MOST_RANK = 0.01, 1, 0.1, 16


class Subspaces:
    """With Δ the donor's site less the agent's own, an edit adds D Wᵀ Δ, where Wᵀ D = 1. So the
    probe W then reads the donor's value. There are two, as a trained network holds a variable many
    times over, and may read any of the copies:

    - `probe` is the shortest move for an exact probe that leaves the other variables' probes be;
    - `means` moves the site as its mean moves with the variable while the others are held fixed.
      Its probe is a robust one, which leans on the largest copies.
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
        if not read:
            return
        self.probes, robust = (
            np.hstack(
                [ridge(self._change[given[n]], y[given[n]], penalty) for n, y in read.items()]
            )
            for penalty in (_PENALTY, _ROBUST_PENALTY)
        )
        means = self._means(np.hstack(list(read.values())))
        shortest = self.probes @ np.linalg.pinv(self.probes.T @ self.probes, 1e-3)
        self.edits: dict[tuple[str, Along], tuple[np.ndarray, np.ndarray]] = {}
        """W and D, each [varying unit, rank]."""
        for name, own in self.columns.items():
            direction = means[:, own] @ np.linalg.pinv(robust[:, own].T @ means[:, own], 1e-2)
            self.edits[name, "means"] = robust[:, own], direction
            self.edits[name, "probe"] = self.probes[:, own], shortest[:, own]

    def move(self, name: str, along: Along, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
        """[row, varying unit], in spreads, for flat values [row, unit]."""
        change = np.nan_to_num((donor - own)[:, self.varies], posinf=0, neginf=0) / self.spread
        probe, direction = self.edits[name, along]
        return change @ probe @ direction.T

    def moved(self, own: np.ndarray, move: np.ndarray) -> np.ndarray:
        """Flat values [row, unit] after such a move."""
        values = own.astype(float)
        values[:, self.varies] += move * self.spread
        return values

    def _means(self, targets: np.ndarray) -> np.ndarray:
        """[unit, column]. What lies outside the probes' span is shrunk by the share of it that two
        halves of the episodes do not agree on: that is error, and would disturb all else."""
        whole, one, other = (
            ridge(targets[rows], self._change[rows], 1e-4).T
            for rows in (slice(None), self._out, ~self._out)
        )
        outside, one, other = (_outside(self.probes, x) for x in (whole, one, other))
        agreed = (one * other).sum(axis=0) / (np.square(outside).sum(axis=0) + 1e-12)
        return whole - outside * (1 - np.clip(agreed, 0, 1))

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


def _outside(span: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """What of the columns of `vectors` is orthogonal to those of `span`."""
    basis = np.linalg.qr(span)[0]
    return vectors - basis @ (basis.T @ vectors)
