"""Shares the effect of patching a whole site out among its units, and among its directions.

A unit's share is its Shapley value: what patching it adds, on average over the sets of other units
that are patched with it. So units that stand in for one another, or act only together, count too.
"""

from dataclasses import dataclass

import numpy as np

_CHANCES = np.arange(0.05, 1, 0.1)  # the chances q with which a trial patches each unit


def draw_coalitions(generator: np.random.Generator, trials: int, units: int) -> np.ndarray:
    """Draws which units each trial patches [trial, unit]. A trial patches every unit with one
    chance q, and the trials take q = 0.05, 0.15, … 0.95 in turn."""
    return generator.random((trials, units), np.float32) < _CHANCES[_strata(trials), None]


def centred_effects(effects: np.ndarray) -> np.ndarray:
    """Returns y − E[y | q]: `effects` [trial] less the mean of the trials with the same chance."""
    strata = _strata(len(effects))
    return effects - (np.bincount(strata, effects) / np.bincount(strata))[strata]


def shapley_values(effects: np.ndarray, coalitions: np.ndarray, differs: np.ndarray) -> np.ndarray:
    """Estimates each unit's Shapley value, after Owen (1972), "Multilinear extensions of games":

        φ_j = E[(y − E[y | q]) (z_j − q) / (q (1 − q))].

    Args:
        effects: each trial's effect y [trial].
        coalitions: z [trial, unit], from `draw_coalitions`.
        differs: [trial, unit], whether patching changes the unit. If not, it would only add noise.

    Returns:
        φ [unit], which sums to about the effect of patching all units.
    """
    q = _CHANCES[_strata(len(effects))]
    deviations = (coalitions - q[:, None].astype(np.float32)) * differs
    weights = (centred_effects(effects) / (q * (1 - q))).astype(np.float32)
    return weights @ deviations / len(effects)


def candidate_bases(
    differences: np.ndarray, moves: np.ndarray, effects: np.ndarray, cross_products: np.ndarray
) -> list[np.ndarray]:
    """Returns three guesses at the directions that actions depend on.

    Each is an orthonormal basis [column, column] with the strongest direction first. They are the
    eigenvectors of

    - B Bᵀ, where B is the ridge regression of the changes of action on the moves;
    - Mᵀ diag(y − E[y | q]) M: the directions along which a move has much effect;
    - ΔᵀΔ: the directions of most variance.

    Args:
        differences: Δ [window, column], the donors' values less the agent's own.
        moves: M [trial, column], what each trial added.
        effects: y [trial].
        cross_products: Mᵀ times the trials' changes of action [column, output].
    """
    penalty = 1e-3 * len(moves) * np.eye(moves.shape[1])
    slopes = np.linalg.solve(moves.T @ moves + penalty, cross_products)
    matrices = (
        slopes @ slopes.T,
        (moves.T * centred_effects(effects)) @ moves,
        differences.T @ differences,
    )
    return [np.linalg.eigh(matrix)[1][:, ::-1] for matrix in matrices]


@dataclass(frozen=True)
class Subspace:
    """The span of an orthonormal `basis` [column, rank], within some `columns` of a flattened
    activation that are each scaled by their `spread`."""

    columns: np.ndarray
    spread: np.ndarray
    basis: np.ndarray

    def replace(self, values: np.ndarray, donor: np.ndarray) -> np.ndarray:
        """Returns x + B Bᵀ (d − x): `values` [row, …] with the `donor`'s within the subspace."""
        flat = values.reshape(len(values), -1).astype(float)
        difference = (donor.reshape(flat.shape) - flat)[:, self.columns] / self.spread
        flat[:, self.columns] += np.nan_to_num(difference) @ self.basis @ self.basis.T * self.spread
        return flat.reshape(values.shape)


def _strata(trials: int) -> np.ndarray:
    """Returns each trial's index into `_CHANCES` [trial]."""
    return np.arange(trials) % len(_CHANCES)
