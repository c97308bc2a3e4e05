"""Probes: models that read a label from activations, scored on other episodes than their own."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesion.errors import Unavailable

PENALTY = 0.01  # for each row, on standardised units
_CONSTANT = 1e-6  # a unit whose spread is this share of its size varies by rounding alone
KINDS = ("linear", "trees", "quadratic")
_GOOD_ENOUGH = 0.9
_WIDE = 100  # with more units than this, a tree tries only some at each split


@dataclass(frozen=True)
class _Score:
    accuracy: float
    """Balanced: the mean over classes of the share that is read correctly."""
    count: float
    """The number of episodes that would give a plain rate this precision."""


def _balanced(right: np.ndarray, labels: np.ndarray) -> _Score:
    classes, counts = np.unique(labels[labels >= 0], return_counts=True)
    accuracy = np.mean([right[labels == c].mean() for c in classes])
    return _Score(float(accuracy), float(len(classes) ** 2 / (1 / counts).sum()))


def _classes(labels: np.ndarray, split: str) -> np.ndarray:
    if len(classes := np.unique(labels[labels >= 0])) < 2:
        raise Unavailable(f"fewer than two cues reach this point in {split} episodes.")
    return classes


class Standardised:
    """Units in standard deviations of the fitting data; constant ones are left out."""

    def __init__(self, values: np.ndarray) -> None:
        self._mean, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        self._varies = spread > _CONSTANT * np.abs(self._mean)
        self._spread = np.where(self._varies, spread, 1)

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self._mean) / self._spread * self._varies


class RidgeProbe(Standardised):
    """A ridge regression from `values` [row, unit] to `amounts` [row]."""

    def __init__(self, values: np.ndarray, amounts: np.ndarray, penalty: float = PENALTY) -> None:
        from sklearn.linear_model import Ridge  # slow to import, and planning needs none

        super().__init__(values)
        self._model = Ridge(penalty * len(values)).fit(self._standard(values), amounts)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """[row, unit] → amounts [row]"""
        return self._model.predict(self._standard(values))

    def unit_step(self) -> np.ndarray:
        """The shortest move, in standard deviations, that raises the prediction by 1."""
        weights = self._model.coef_
        return weights / max(weights @ weights, 1e-12) * self._spread


class Probe(Standardised):
    """A ridge or logistic classifier from `values` [row, unit] to `labels` [row], from 0."""

    def __init__(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        logistic: bool = False,
        penalty: float = PENALTY,
    ) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression, RidgeClassifier

        values, labels = values[labels >= 0], labels[labels >= 0]
        self.classes = _classes(labels, "validation")
        super().__init__(values)
        standard, strength = self._standard(values), penalty * len(values)
        if logistic:  # a loose tolerance would stop short of what a weak penalty allows
            self._model = LogisticRegression(
                C=1 / strength, class_weight="balanced", tol=penalty / 10, max_iter=500
            )
        else:
            self._model = RidgeClassifier(strength, class_weight="balanced")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._model.fit(standard, labels)
        self.centres = np.stack([standard[labels == c].mean(axis=0) for c in self.classes])

    @property
    def weights(self) -> np.ndarray:
        """[class, unit], on standardised units."""
        weights = np.atleast_2d(self._model.coef_)
        return np.vstack([-weights, weights]) if len(self.classes) == 2 else weights

    def predict(self, values: np.ndarray) -> np.ndarray:
        """[row, unit] → labels [row]"""
        return self._model.predict(self._standard(values))

    def score(self, values: np.ndarray, labels: np.ndarray) -> _Score:
        """Its balanced accuracy on these rows; a label of −1 leaves one out."""
        _classes(labels, "test")
        return _balanced(self.predict(values) == labels, labels)

    def step_towards(
        self, values: np.ndarray, axes: np.ndarray, own: np.ndarray, other: np.ndarray
    ) -> np.ndarray:
        """The move along axes[other] − axes[own] to the other class's mean projection on it."""
        own, other = self.classes.searchsorted(own), self.classes.searchsorted(other)
        direction = axes[other] - axes[own]
        direction /= np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), 1e-12)
        distance = ((self.centres[other] - self._standard(values)) * direction).sum(axis=1)
        return distance[:, None] * direction * self._spread


@dataclass(frozen=True)
class Rows:
    """What a probe is fitted or scored on."""

    values: np.ndarray
    labels: np.ndarray
    """Indices of cues; −1 leaves a row out."""
    paired: bool = False
    """Rows 2i and 2i + 1 are twins, and each is judged against the other's cue only."""

    def halves(self) -> tuple["Rows", "Rows"]:
        middle = len(self.labels) // 4 * 2
        first, second = (
            Rows(self.values[at], self.labels[at], self.paired) for at in np.s_[:middle, middle:]
        )
        return first, second


class Decoder(Standardised):
    """Regresses each cue's indicator, divided by that cue's share so that all count alike."""

    def __init__(self, rows: Rows, kind: str, trees: int = 40) -> None:
        values, labels = rows.values[rows.labels >= 0], rows.labels[rows.labels >= 0]
        self._classes = _classes(labels, "validation")
        super().__init__(values)
        hot = labels[:, None] == self._classes
        self._model: Any = None
        if self._varies.any():
            self._model = _model(kind, len(values), int(self._varies.sum()), trees)
            self._model.fit(self._inputs(values), hot / hot.mean(axis=0) - 1)

    def score(self, rows: Rows) -> _Score:
        values, labels = rows.values[rows.labels >= 0], rows.labels[rows.labels >= 0]
        classes = _classes(labels, "test")
        evidence = np.zeros((len(labels), 1 + max(classes.max(), self._classes.max())))
        if self._model:
            evidence[:, self._classes] = self._model.predict(self._inputs(values)).round(9)
        places = np.arange(len(labels))
        wins = (np.sign(evidence[places, labels, None] - evidence) + 1) / 2  # a tie is half a win
        if rows.paired:
            return _Score(float(wins[places, labels[places ^ 1]].mean()), len(labels) / 2)
        return _balanced((wins[:, classes].sum(axis=1) - 0.5) / (len(classes) - 1), labels)

    def telling_unit(self) -> int:
        """The one that a linear probe or the trees lean on most."""
        if not self._model:
            return 0
        weights = getattr(self._model, "feature_importances_", None)
        weights = np.abs(self._model.coef_).max(axis=0) if weights is None else weights
        return int(np.flatnonzero(self._varies)[weights.argmax()])

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._standard(values)[:, self._varies]


def best_kind(rows: Rows, kinds: Sequence[str] = KINDS, trees: int = 40) -> tuple[str, _Score]:
    """Fits each on half of the rows and scores it on the rest, until one is good enough."""
    fitting, scoring = rows.halves()
    scores = {}
    for kind in kinds:
        scores[kind] = Decoder(fitting, kind, trees).score(scoring)
        if scores[kind].accuracy >= _GOOD_ENOUGH:
            break
    return max(scores.items(), key=lambda item: item[1].accuracy)


def _model(kind: str, rows: int, units: int, trees: int) -> Any:
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import, and planning needs none
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.linear_model import Ridge

    if kind == "trees":
        features = min(1.0, _WIDE / units)
        return ExtraTreesRegressor(trees, min_samples_leaf=2, max_features=features, random_state=0)
    if kind == "quadratic":
        return KernelRidge(alpha=0.1, kernel="poly", degree=2)
    return Ridge(0.01 * rows)
