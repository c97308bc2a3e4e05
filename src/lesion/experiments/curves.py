"""How harm grows with the number of units, or the rank, that is replaced."""

from collections.abc import Callable, Iterator

import numpy as np

from lesion import chance
from lesion.experiments.analysis import Measure
from lesion.files import Record
from lesion.study.conditions import Point
from lesion.study.metrics import Metric

_HALVINGS, _RESAMPLES = 3, 200


class Ranking(Record):
    """An exhibit's `rankings` hold these, of which `units.csv` is made."""

    site: str
    part: str = ""
    units: list[int]
    effects: list[float]

    @classmethod
    def of(cls, site: str, order: np.ndarray, effects: np.ndarray, part: str = "") -> "Ranking":
        rounded = effects[order].astype(float).round(5) + 0.0
        return cls(site=site, part=part, units=order.tolist(), effects=rounded.tolist())


class Curve:
    """`loss(k)` gives each episode's loss with k replaced; with the `most`, that is `whole`."""

    def __init__(self, loss: Callable[[int], np.ndarray], whole: np.ndarray, most: int) -> None:
        self._loss, self.whole, self._most = loss, whole, most
        self._known = {most: whole}

    def at(self, count: int) -> np.ndarray:
        if count not in self._known:
            self._known[count] = self._loss(count)
        return self._known[count]

    def measure(self, level: Point, metric: Metric, count: int) -> Measure:
        """As a share of the whole loss."""
        return Measure.ratio(level, metric.name, self.at(count), self.whole)

    def smallest(self, share: float, bound: int | None = None) -> int:
        """The first count to reach that share, by doubling and then halving: exact up to 16. The
        `bound` is one that is known to reach it."""

        def reaches(count: int) -> bool:
            return count == bound or self.at(count).sum() >= share * self.whole.sum()

        high = next(filter(reaches, doublings(bound or self._most)))
        low = max((count for count in doublings(high) if count < high), default=0)
        for _ in range(_HALVINGS):
            if (middle := (low + high) // 2) > low:
                low, high = (low, middle) if reaches(middle) else (middle, high)
        return high

    def needed(
        self, level: Point, metric: Metric, share: float, bound: int | None = None
    ) -> Measure:
        """The same, with its spread as the episodes are resampled."""
        value, episodes = self.smallest(share, bound), len(self.whole)
        counts = sorted(self._known)
        drawn = chance.generator("curve").multinomial(
            episodes, [1 / episodes] * episodes, _RESAMPLES
        )
        sums = drawn @ np.column_stack([self._known[count] for count in counts])
        first = np.array(counts)[(sums >= share * sums[:, -1:]).argmax(axis=1)]
        spread = np.minimum(first, bound or self._most).std() * np.sqrt(episodes)
        return Measure(level, metric.name, "mean", value, episodes, spread)


def doublings(most: int) -> Iterator[int]:
    """1, 2, 4, … and then `most`."""
    yield from (2**power for power in range((most - 1).bit_length()))
    yield most
