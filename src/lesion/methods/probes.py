"""Probes: scikit-learn models that read a target from activations, behind one interface.

scikit-learn is imported inside functions, as it is slow to import and planning needs none of it.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lesion import chance
from lesion.errors import Unavailable

PENALTY = 0.01  # the L2 penalty for each row, on standardised units
_ROUNDING = 1e-6  # a unit whose spread is this share of its size varies by rounding alone
_GOOD_ACCURACY = 0.9  # at which `best_kind` tries no further kind
_UNITS_PER_SPLIT = 100  # how many units a tree considers at each split


@dataclass(frozen=True)
class Score:
    """How well a probe does on some rows."""

    value: float
    """A classifier's accuracy, or a regression's R²."""
    count: float
    """The number of equally weighted rows that would give the same precision."""

    @property
    def accuracy(self) -> float:
        """The `value` of a classifier."""
        return self.value


def balanced_accuracy(correct: np.ndarray, labels: np.ndarray) -> Score:
    """The mean over the C classes of the share that is `correct` [row], for `labels` [row].

    With n_c rows in class c, its effective count is C² / Σ_c (1 / n_c). A label of −1 leaves a
    row out.
    """
    classes, counts = np.unique(labels[labels >= 0], return_counts=True)
    accuracy = np.mean([correct[labels == label].mean() for label in classes])
    return Score(float(accuracy), float(len(classes) ** 2 / (1 / counts).sum()))


def r_squared_terms(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """1 − (ŷ − y)² / Var(y) for each row, whose mean is R². All are [row] or [row, column]."""
    return 1 - (predictions - targets) ** 2 / targets.var(axis=0)


def shuffled_targets(run: int, fit: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The targets [row] of the fitting and the test rows, each permuted: a probe's chance level."""
    generator = chance.generator("shuffle", run)
    return generator.permutation(fit), generator.permutation(test)


def varying(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Marks the units that vary by more than rounding."""
    return spread > _ROUNDING * np.abs(mean)


class BaseProbe(ABC):
    """What all probes share. Making one fits it, on units that are standardised as
    z = (x − mean) / spread over the fitting rows. A constant unit counts for nothing."""

    def __init__(self, values: np.ndarray, targets: np.ndarray) -> None:
        self.fit(values, targets)

    def fit(self, values: np.ndarray, targets: np.ndarray) -> Self:
        """Fits it anew, from `values` [row, unit] to `targets` [row, …]."""
        self._mean = values.mean(axis=0, dtype=float)
        spread = values.std(axis=0, dtype=float)
        self._varies = varying(self._mean, spread)
        self._spread = np.where(self._varies, spread, 1)
        self._fit_standardised(self._standardise(values), targets)
        return self

    @abstractmethod
    def predict(self, values: np.ndarray) -> np.ndarray:
        """Returns the targets [row, …] that it reads from `values` [row, unit]."""

    def score(self, values: np.ndarray, targets: np.ndarray) -> Score:
        """Returns its R² on these rows. A classifier returns its accuracy instead."""
        return Score(float(r_squared_terms(self.predict(values), targets).mean()), len(targets))

    @abstractmethod
    def _fit_standardised(self, inputs: np.ndarray, targets: np.ndarray) -> None: ...

    def _standardise(self, values: np.ndarray) -> np.ndarray:
        inputs = values - self._mean
        inputs /= self._spread
        inputs *= self._varies
        return inputs


class RidgeProbe(BaseProbe):
    """A ridge regression from `values` [row, unit] to `amounts` [row]."""

    def __init__(self, values: np.ndarray, amounts: np.ndarray, penalty: float = PENALTY) -> None:
        self._penalty = penalty
        super().__init__(values, amounts)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Returns the amounts [row] that it reads from `values` [row, unit]."""
        return self._model.predict(self._standardise(values))

    def unit_step(self) -> np.ndarray:
        """Returns the move [unit] that raises the prediction by 1 and is shortest in standard
        deviations: w / ‖w‖² × spread, for the weights w."""
        weights = self._model.coef_
        return weights / max(weights @ weights, 1e-12) * self._spread

    def _fit_standardised(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        from sklearn.linear_model import Ridge

        self._model = Ridge(self._penalty * len(inputs)).fit(inputs, targets)


class _Classifier(BaseProbe):
    def fit(self, values: np.ndarray, targets: np.ndarray) -> Self:
        """Fits it anew, from `values` [row, unit] to labels [row]. −1 leaves a row out."""
        self.classes = _classes(targets, "validation")
        return super().fit(values[targets >= 0], targets[targets >= 0])


class Probe(_Classifier):
    """A ridge or logistic classifier from `values` [row, unit] to `labels` [row], from 0."""

    def __init__(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        logistic: bool = False,
        penalty: float = PENALTY,
    ) -> None:
        self._logistic, self._penalty = logistic, penalty
        super().__init__(values, labels)

    @property
    def weights(self) -> np.ndarray:
        """The weights [class, unit] on standardised units."""
        weights = np.atleast_2d(self._model.coef_)
        return np.vstack([-weights, weights]) if len(self.classes) == 2 else weights

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Returns the labels [row] that it reads from `values` [row, unit]."""
        return self._model.predict(self._standardise(values))

    def score(self, values: np.ndarray, labels: np.ndarray) -> Score:
        """Returns its balanced accuracy on these rows. A label of −1 leaves a row out."""
        _classes(labels, "test")
        return balanced_accuracy(self.predict(values) == labels, labels)

    def step_towards(
        self, values: np.ndarray, axes: np.ndarray, own: np.ndarray, other: np.ndarray
    ) -> np.ndarray:
        """Returns the moves [row, unit] that take `values` from the class `own` [row] to `other`.

        Each goes along axes[other] − axes[own] until it is level with the other class's centre.
        `axes` [class, unit] are the probe's `weights` or its `centres`.
        """
        start, goal = self.classes.searchsorted(own), self.classes.searchsorted(other)
        direction = axes[goal] - axes[start]
        direction /= np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), 1e-12)
        distance = ((self.centres[goal] - self._standardise(values)) * direction).sum(axis=1)
        return distance[:, None] * direction * self._spread

    def _fit_standardised(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression, RidgeClassifier

        strength = self._penalty * len(inputs)
        if self._logistic:  # a loose tolerance would stop short of what a weak penalty allows
            self._model = LogisticRegression(
                C=1 / strength, class_weight="balanced", tol=self._penalty / 10, max_iter=500
            )
            inputs = inputs.astype(np.float32)  # its time goes into reading them again and again
        else:
            self._model = RidgeClassifier(strength, class_weight="balanced")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._model.fit(inputs, targets)
        self.centres = np.stack([inputs[targets == label].mean(axis=0) for label in self.classes])
        """Each class's mean [class, unit], on standardised units."""


class TwoWayProbe(_Classifier):
    """A classifier that is scored by how often it prefers the true class to one other class, so
    that chance is 50% for any number of classes.

    Its `kind` is `linear`, `trees` or `quadratic`. It regresses 1[y = c] / P(c) − 1 for each class
    c, so that all classes count alike. If `paired`, rows 2i and 2i + 1 are twins, and each is
    judged against the other's class only.
    """

    def __init__(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        kind: str,
        trees: int = 40,
        paired: bool = False,
    ) -> None:
        self._kind, self._trees, self._paired = kind, trees, paired
        super().__init__(values, labels)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Returns the labels [row] that it reads from `values` [row, unit]."""
        return self.classes[self._evidence(values).argmax(axis=1)]

    def score(self, values: np.ndarray, labels: np.ndarray) -> Score:
        """Returns its two-way accuracy on these rows, in which a tie is half a win."""
        values, labels = values[labels >= 0], labels[labels >= 0]
        classes = _classes(labels, "test")
        evidence = np.zeros((len(labels), 1 + max(classes.max(), self.classes.max())))
        evidence[:, self.classes] = self._evidence(values)
        rows = np.arange(len(labels))
        wins = (np.sign(evidence[rows, labels, None] - evidence) + 1) / 2
        if self._paired:
            twin_labels = labels[rows ^ 1]
            return Score(float(wins[rows, twin_labels].mean()), len(labels) / 2)
        wins_over_others = wins[:, classes].sum(axis=1) - 0.5  # less the tie with itself
        return balanced_accuracy(wins_over_others / (len(classes) - 1), labels)

    def most_important_unit(self) -> int:
        """Returns the unit that a `linear` probe, or one of `trees`, relies on most."""
        if self._model is None:
            return 0
        if self._kind == "trees":
            importances = self._model.feature_importances_
        else:
            importances = np.abs(self._model.coef_).max(axis=0)
        return int(np.flatnonzero(self._varies)[importances.argmax()])

    def _evidence(self, values: np.ndarray) -> np.ndarray:
        """Returns the model's score [row, class]; all 0 if no unit varied in fitting."""
        if self._model is None:
            return np.zeros((len(values), len(self.classes)))
        return self._model.predict(self._standardise(values)[:, self._varies]).round(9)

    def _fit_standardised(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        from sklearn.ensemble import ExtraTreesRegressor
        from sklearn.kernel_ridge import KernelRidge
        from sklearn.linear_model import Ridge

        self._model: Any = None
        if not self._varies.any():
            return
        if self._kind == "trees":
            share = min(1.0, _UNITS_PER_SPLIT / int(self._varies.sum()))
            self._model = ExtraTreesRegressor(
                self._trees, min_samples_leaf=2, max_features=share, random_state=0
            )
        elif self._kind == "quadratic":
            self._model = KernelRidge(alpha=0.1, kernel="poly", degree=2)
        else:
            self._model = Ridge(PENALTY * len(inputs))
        one_hot = targets[:, None] == self.classes
        self._model.fit(inputs[:, self._varies], one_hot / one_hot.mean(axis=0) - 1)


def best_kind(
    values: np.ndarray,
    labels: np.ndarray,
    kinds: Sequence[str] = ("linear", "trees", "quadratic"),
    trees: int = 40,
    paired: bool = False,
) -> tuple[str, Score]:
    """Returns the best kind of `TwoWayProbe`, with its score. Each is fitted on the first half of
    the rows and scored on the rest, until one is good enough."""
    middle = len(labels) // 4 * 2  # even, so that twins stay together
    scores = {}
    for kind in kinds:
        probe = TwoWayProbe(values[:middle], labels[:middle], kind, trees, paired)
        scores[kind] = probe.score(values[middle:], labels[middle:])
        if scores[kind].value >= _GOOD_ACCURACY:
            break
    return max(scores.items(), key=lambda item: item[1].value)


def _classes(labels: np.ndarray, split: str) -> np.ndarray:
    """Returns the distinct labels from 0, or raises Unavailable if there are fewer than two."""
    classes = np.unique(labels[labels >= 0])
    if len(classes) < 2:
        raise Unavailable(f"fewer than two cues reach this point in {split} episodes.")
    return classes
