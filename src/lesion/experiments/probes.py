"""Linear probes. They are always scored on other episodes than they were fitted on."""

from dataclasses import dataclass

import numpy as np

from lesion.experiments.abilities import Unavailable

_PENALTY_PER_ROW = 0.01  # the ridge penalty, on standardised units
_CONSTANT = 1e-6  # a unit whose spread is this share of its size varies by rounding alone


@dataclass(frozen=True)
class Score:
    accuracy: float
    """Balanced: the mean over classes of the share that is read correctly."""
    count: float
    """The number of episodes that would give a plain rate this precision."""


class Standardised:
    """Units in standard deviations of the fitting data; constant ones are left out."""

    def __init__(self, values: np.ndarray) -> None:
        self._mean, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        self._varies = spread > _CONSTANT * np.abs(self._mean)
        self._spread = np.where(self._varies, spread, 1)

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self._mean) / self._spread * self._varies


class Gauge(Standardised):
    """A ridge regression."""

    def __init__(self, values: np.ndarray, amounts: np.ndarray) -> None:
        from sklearn.linear_model import Ridge  # slow to import, and planning needs none

        super().__init__(values)
        self._model = Ridge(_PENALTY_PER_ROW * len(values)).fit(self._standard(values), amounts)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self._model.predict(self._standard(values))

    def unit_step(self) -> np.ndarray:
        """The shortest move, in standard deviations, that raises the prediction by 1."""
        weights = self._model.coef_
        return weights / max(weights @ weights, 1e-12) * self._spread


class Probe(Standardised):
    """A ridge or logistic classifier, with a row per episode."""

    def __init__(self, values: np.ndarray, labels: np.ndarray, logistic: bool = False) -> None:
        from sklearn.linear_model import LogisticRegression, RidgeClassifier

        values, labels = values[labels >= 0], labels[labels >= 0]
        self.classes = np.unique(labels)
        if len(self.classes) < 2:
            raise Unavailable("fewer than two cues reach this point in validation episodes.")
        super().__init__(values)
        standard, penalty = self._standard(values), _PENALTY_PER_ROW * len(values)
        if logistic:
            self._model = LogisticRegression(
                C=1 / penalty, class_weight="balanced", tol=1e-3, max_iter=500
            )
        else:
            self._model = RidgeClassifier(penalty, class_weight="balanced")
        self._model.fit(standard, labels)
        self.centres = np.stack([standard[labels == c].mean(axis=0) for c in self.classes])

    @property
    def weights(self) -> np.ndarray:
        """[class, unit], on standardised units."""
        weights = np.atleast_2d(self._model.coef_)
        return np.vstack([-weights, weights]) if len(self.classes) == 2 else weights

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self._model.predict(self._standard(values))

    def score(self, values: np.ndarray, labels: np.ndarray) -> Score:
        classes, counts = np.unique(labels[labels >= 0], return_counts=True)
        if len(classes) < 2:
            raise Unavailable("fewer than two cues reach this point in test episodes.")
        right = self.predict(values) == labels
        accuracy = np.mean([right[labels == c].mean() for c in classes])
        return Score(float(accuracy), float(len(classes) ** 2 / (1 / counts).sum()))

    def step_towards(
        self, values: np.ndarray, axes: np.ndarray, own: np.ndarray, other: np.ndarray
    ) -> np.ndarray:
        """The move along axes[other] − axes[own] to the other class's mean projection on it."""
        own, other = self.classes.searchsorted(own), self.classes.searchsorted(other)
        direction = axes[other] - axes[own]
        direction /= np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), 1e-12)
        distance = ((self.centres[other] - self._standard(values)) * direction).sum(axis=1)
        return distance[:, None] * direction * self._spread
