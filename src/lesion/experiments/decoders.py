"""Probes that need not be linear, for where a failed probe would be taken for absence.

Each is scored on a two-way choice between the true cue and another. Chance is then ½ however many
cues there are, and a probe that reads only part of a cue still gets credit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesion.experiments.abilities import Unavailable
from lesion.experiments.probes import Score, Standardised

KINDS = ("linear", "trees", "quadratic")
_GOOD_ENOUGH = 0.9
_WIDE = 100  # with more units than this, a tree tries only some at each split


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
        self._classes = np.unique(labels)
        if len(self._classes) < 2:
            raise Unavailable("fewer than two cues reach this point in validation episodes.")
        super().__init__(values)
        hot = labels[:, None] == self._classes
        self._model: Any = None
        if self._varies.any():
            self._model = _model(kind, len(values), int(self._varies.sum()), trees)
            self._model.fit(self._inputs(values), hot / hot.mean(axis=0) - 1)

    def score(self, rows: Rows) -> Score:
        values, labels = rows.values[rows.labels >= 0], rows.labels[rows.labels >= 0]
        classes, counts = np.unique(labels, return_counts=True)
        if len(classes) < 2:
            raise Unavailable("fewer than two cues reach this point in test episodes.")
        evidence = np.zeros((len(labels), 1 + max(classes.max(), self._classes.max())))
        if self._model:
            evidence[:, self._classes] = self._model.predict(self._inputs(values)).round(9)
        places = np.arange(len(labels))
        wins = (np.sign(evidence[places, labels, None] - evidence) + 1) / 2  # a tie is half a win
        if rows.paired:
            return Score(float(wins[places, labels[places ^ 1]].mean()), len(labels) / 2)
        wins = (wins[:, classes].sum(axis=1) - 0.5) / (len(classes) - 1)
        accuracy = np.mean([wins[labels == c].mean() for c in classes])
        return Score(float(accuracy), float(len(classes) ** 2 / (1 / counts).sum()))

    def telling_unit(self) -> int:
        """The one that a linear probe or the trees lean on most."""
        if not self._model:
            return 0
        weights = getattr(self._model, "feature_importances_", None)
        weights = np.abs(self._model.coef_).max(axis=0) if weights is None else weights
        return int(np.flatnonzero(self._varies)[weights.argmax()])

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._standard(values)[:, self._varies]


def best_kind(rows: Rows, kinds: Sequence[str] = KINDS, trees: int = 40) -> tuple[str, Score]:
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
